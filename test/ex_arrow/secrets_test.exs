defmodule ExArrow.SecretsTest do
  # Every path here is local, or leads to the test's own server.
  use ExUnit.Case, async: true

  import ExUnit.CaptureLog

  alias ExArrow.{Dataset, Delta, Parquet, Query, RecordBatch, Scanner}
  alias ExArrow.Test.{S3, Samples, Telemetry, Written}

  @moduletag :tmp_dir

  @secret "hunter2"
  @storage [access_key_id: "id-#{@secret}", secret_access_key: @secret]
  @upload "name,password\n" <> String.duplicate("ada,#{@secret}\n", 1_000)

  defp batch, do: Written.batch(id: [1])

  # All that a failure could put in a log, without the help of any `Inspect` implementation.
  defp failure(call) do
    case call.() do
      {:error, message} -> message
      _success -> nil
    end
  catch
    _kind, reason -> raw({reason, __STACKTRACE__})
  end

  defp raw(term), do: inspect(term, structs: false, limit: :infinity, printable_limit: :infinity)

  defp public_functions do
    for module <- Application.spec(:ex_arrow, :modules),
        not String.starts_with?(inspect(module), ["ExArrow.Test.", "Mix."]),
        {:docs_v1, _, _, _, %{}, _, entries} <- [Code.fetch_docs(module)],
        {{:function, name, arity}, _, _, %{}, metadata} <- entries,
        arity <- (arity - Map.get(metadata, :defaults, 0))..arity,
        arity > 0,
        do: {module, name, arity}
  end

  defp lists(_items, 0), do: [[]]

  defp lists(items, count),
    do: for(item <- items, rest <- lists(items, count - 1), do: [item | rest])

  test "a write with its path forgotten says so, without the settings" do
    for write <- [&Dataset.write/2, &ExArrow.write/2, &Delta.write/2] do
      assert {:error, message} = write.(batch(), storage: @storage)
      assert message =~ ~r/path.*got: a keyword list/
      refute message =~ @secret
    end
  end

  test "no public function shows an argument that is in the wrong place", %{tmp_dir: dir} do
    dataset = Dataset.open!(Samples.sales(), storage: @storage)
    others = [batch(), dataset, RecordBatch.schema(batch()), "#{dir}/none/a.parquet", 1]

    private = [
      [storage: @storage],
      @storage,
      %{storage: Map.new(@storage)},
      {:ok, dataset},
      dataset,
      Query.from(dataset),
      @upload,
      [@upload]
    ]

    functions = public_functions()
    assert {Dataset, :write, 2} in functions

    leaks =
      for {module, name, arity} <- functions,
          rest <- lists(others, arity - 1),
          position <- 0..(arity - 1),
          value <- private,
          shown = failure(fn -> apply(module, name, List.insert_at(rest, position, value)) end),
          shown =~ @secret,
          # A string in the place of a column's name or type is one, and is named if it is unknown.
          not (shown =~ ~r/unknown (field|type)/),
          uniq: true,
          do: {module, name, arity, position}

    assert leaks == []
  end

  test "a file's contents are refused as a path, and not shown", %{tmp_dir: dir} do
    {:ok, parquet} = RecordBatch.from_map(%{password: [@secret]})

    for contents <- [
          @upload,
          "name,password\r\nada,#{@secret}",
          "day,password\n1/2/2026,#{@secret}\n",
          "ada\t#{@secret}",
          ~s({"password": "#{@secret}"}),
          String.duplicate(@secret, 100),
          RecordBatch.to_ipc(parquet)
        ],
        call <- [
          &Dataset.open/1,
          &Dataset.open([&1]),
          &Dataset.open(dir, root: &1),
          &Parquet.Reader.from_file/1,
          &Delta.vacuum/1,
          &Dataset.write(batch(), Path.join(dir, &1)),
          &Query.to_stream(batch(), spill_dir: Path.join(dir, &1))
        ] do
      assert {:error, message} = call.(contents)
      assert message =~ "contents"
      refute message =~ @secret
    end

    assert File.ls!(dir) == []
  end

  test "a name that exists is a path, however odd", %{tmp_dir: dir} do
    odd = ~s(#{dir}/two\nlines":\t)
    File.mkdir!(odd)
    assert {:ok, _} = ExArrow.write(batch(), "#{odd}/7.parquet")

    for source <- [odd, "#{odd}/{7,8}.parquet"],
        do: assert(Query.pull(Dataset.open!(source), :id) == [1])
  end

  test "the report of a crashed process shows neither" do
    dataset = Dataset.open!(Samples.sales(), storage: @storage)
    {:ok, scanner} = Scanner.new(dataset)

    for crash <- [
          &Dataset.schema({:ok, &1}),
          &Dataset.open!(@upload, storage: &1.storage),
          fn _dataset -> Dataset.open!(storage: @storage) end
        ] do
      log =
        capture_log(fn ->
          {:ok, agent} = Agent.start(fn -> [dataset, scanner, Query.from(dataset)] end)
          {reason, _call} = catch_exit(Agent.get(agent, &crash.(hd(&1))))
          refute raw(reason) =~ @secret
        end)

      assert log =~ "terminating"
      refute log =~ @secret
    end
  end

  describe "credentials in a URL" do
    @describetag :s3
    @describetag skip: S3.skip()

    test "show in no error and no event", %{tmp_dir: dir} do
      storage = S3.storage(S3.server())
      events = [[:ex_arrow, :write, :start], [:ex_arrow, :write, :stop]]
      Telemetry.forward(events, &(raw(&1) =~ @secret))

      for url <- [
            "s3://key:#{@secret}@bucket/a.csv",
            "s3://key:x/#{@secret}@bucket/a.csv",
            "s3://bucket/a.csv?X-Amz-Signature=#{@secret}",
            "s3://bucket/a.csv?region=x&secret_access_key=#{@secret}",
            "s3:/key:#{@secret}@bucket/a.csv",
            "s3a://key:#{@secret}@bucket/a.csv",
            "https://user:#{@secret}@127.0.0.1/a.csv"
          ] do
        for result <- [
              Dataset.open(url, storage: storage),
              Dataset.open(dir, root: url),
              Dataset.write(Written.failing([]), url, storage: storage),
              Delta.write(Written.failing([]), url, storage: storage)
            ] do
          assert {:error, message} = result
          assert message =~ "s3://"
          refute message =~ @secret
        end
      end

      refute_received {[:ex_arrow, :write, _event], _measurements, _metadata}
    end

    test "are refused in an endpoint" do
      storage = S3.storage(S3.server())
      endpoint = String.replace(storage[:endpoint], "//", "//user:#{@secret}@")

      assert {:error, message} =
               Dataset.open("s3://bucket/a", storage: Keyword.put(storage, :endpoint, endpoint))

      assert message =~ ":endpoint"
      refute message =~ @secret
    end
  end
end
