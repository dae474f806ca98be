defmodule ExArrow.S3.EnvironmentTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.Test.{Proxy, S3}

  @moduletag :s3
  @moduletag skip: S3.skip()

  @names [
    endpoint: "AWS_ENDPOINT_URL",
    region: "AWS_REGION",
    access_key_id: "AWS_ACCESS_KEY_ID",
    secret_access_key: "AWS_SECRET_ACCESS_KEY"
  ]

  # Writes and reads in a new VM. The settings in `given` go in `:storage`, and the others in the
  # environment, so the keys and the loopback endpoint are always there.
  defp assert_works(empty, given) do
    server = S3.server()
    proxy = start_supervised!({Proxy, server.port})
    {storage, exported} = Keyword.split(S3.storage(proxy), given)

    exports =
      for({key, value} <- exported, do: "#{@names[key]}=#{value}") ++ Enum.map(empty, &"#{&1}=")

    inherited = for {"AWS_" <> _ = name, _value} <- System.get_env(), do: "unset #{name}; "

    code = """
    {[url], opts} = {System.argv(), [storage: #{inspect(storage)}]}
    {:ok, _} = ExArrow.write(ExArrow.Test.Written.events(1..3, 1), url, opts)
    IO.write(inspect(ExArrow.Test.Scan.column(ExArrow.Dataset.open!(url, opts), "id")))
    """

    shell = "#{inherited}export #{Enum.join(exports, " ")}"
    assert in_new_vm(code, [S3.bucket(server) <> "/a.parquet"], shell) == {"[1, 2, 3]", 0}

    # MinIO overlooks an empty region or token, so the requests themselves are checked.
    for %{headers: headers} <- Proxy.requests(proxy) do
      assert headers["authorization"] =~ "/us-east-1/s3/"
      refute headers["x-amz-security-token"]
    end
  end

  test "an empty token beside keys in the environment is unset" do
    assert_works(~w(AWS_SESSION_TOKEN), [:endpoint])
  end

  test "an empty region is unset" do
    assert_works(~w(AWS_REGION AWS_DEFAULT_REGION), [
      :endpoint,
      :access_key_id,
      :secret_access_key
    ])
  end

  test "empty switches are unset" do
    assert_works(
      ~w(AWS_SKIP_SIGNATURE AWS_VIRTUAL_HOSTED_STYLE_REQUEST AWS_TIMEOUT),
      Keyword.keys(@names)
    )
  end

  test "an empty endpoint does not hide the one that is set" do
    assert_works(~w(AWS_ENDPOINT_URL_S3 AWS_ENDPOINT), [:access_key_id, :secret_access_key])
  end
end
