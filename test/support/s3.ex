defmodule ExArrow.Test.S3 do
  @moduledoc """
  One MinIO server on loopback, started at first use and stopped with the VM. Modules that use
  it have `@moduletag :s3` and `@moduletag skip: S3.skip()`.
  """

  @type server :: %{port: :inet.port_number(), directory: Path.t()}

  @access_key "exarrowtestkey"
  @secret_key "exarrowtestsecret"

  # The shell ends the server, and removes its data, when the VM closes its standard input.
  @script ~S"""
  "$0" server --quiet --address "127.0.0.1:$1" --certs-dir "$2/certs" "$2/data" >"$2/log" 2>&1 &
  read _
  kill -9 $!
  wait
  rm -rf "$2"
  """

  @environment [
    MINIO_ROOT_USER: @access_key,
    MINIO_ROOT_PASSWORD: @secret_key,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
    MINIO_CALLHOME_ENABLE: "off",
    MINIO_CI_CD: "on"
  ]

  @spec skip() :: String.t() | false
  def skip, do: System.get_env("EX_ARROW_MINIO") in [nil, ""] && "EX_ARROW_MINIO is not set"

  @spec server() :: server()
  def server do
    with {:error, reason} <- Agent.start(&start/0, name: __MODULE__) do
      unless match?({:already_started, _pid}, reason), do: exit(reason)
    end

    Agent.get(__MODULE__, & &1, :infinity)
  end

  @doc "Makes an empty bucket, and gives its URL."
  @spec bucket(server()) :: String.t()
  def bucket(server) do
    name = "bucket-#{System.unique_integer([:positive])}"
    File.mkdir!(Path.join([server.directory, "data", name]))
    "s3://" <> name
  end

  @doc "The `:storage` option that leads to a server or an `ExArrow.Test.Proxy`."
  @spec storage(server() | pid()) :: keyword()
  def storage(proxy) when is_pid(proxy), do: storage(%{port: ExArrow.Test.Proxy.port(proxy)})

  def storage(%{port: port}) do
    [
      endpoint: "http://127.0.0.1:#{port}",
      region: "us-east-1",
      access_key_id: @access_key,
      secret_access_key: @secret_key
    ]
  end

  @doc "Stores an object under exactly this key, even one that ExArrow would never write."
  @spec put(server(), String.t(), binary()) :: :ok
  def put(server, "s3://" <> path, bytes) do
    ExArrow.Test.Peers.eval!(
      "import s3_objects; s3_objects.put(port, key, secret, path, bytes.fromhex(digits))",
      port: server.port,
      key: @access_key,
      secret: @secret_key,
      path: path,
      digits: Base.encode16(bytes)
    )

    :ok
  end

  @doc "The keys in a bucket, as the server's own disk shows them."
  @spec keys(server(), String.t()) :: [String.t()]
  def keys(server, "s3://" <> bucket) do
    root = Path.join([server.directory, "data", bucket])

    for path <- Path.wildcard(root <> "/**/xl.meta", match_dot: true),
        do: path |> Path.dirname() |> Path.relative_to(root)
  end

  defp start do
    directory = Path.join(System.tmp_dir!(), "ex_arrow_s3_#{System.pid()}")
    File.mkdir_p!(directory)
    {:ok, probe} = :gen_tcp.listen(0, ip: {127, 0, 0, 1})
    {:ok, port} = :inet.port(probe)
    :ok = :gen_tcp.close(probe)

    Port.open({:spawn_executable, "/bin/sh"}, [
      :stderr_to_stdout,
      args: ["-c", @script, System.fetch_env!("EX_ARROW_MINIO"), "#{port}", directory],
      env: for({name, value} <- @environment, do: {to_charlist(name), to_charlist(value)})
    ])

    Enum.find(1..1200, fn _attempt -> Process.sleep(50) == :ok and ready?(port) end) ||
      raise "MinIO did not start:\n#{File.read!(Path.join(directory, "log"))}"

    %{port: port, directory: directory}
  end

  defp ready?(port) do
    case :gen_tcp.connect({127, 0, 0, 1}, port, [:binary, active: false]) do
      {:ok, socket} ->
        :gen_tcp.send(socket, "GET /minio/health/cluster HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n")
        answer = :gen_tcp.recv(socket, 0, 5_000)
        :gen_tcp.close(socket)
        match?({:ok, "HTTP/1.1 200" <> _}, answer)

      {:error, _reason} ->
        false
    end
  end
end
