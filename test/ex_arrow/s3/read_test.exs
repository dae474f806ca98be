defmodule ExArrow.S3.ReadTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, Query, RecordBatch, Scanner}
  alias ExArrow.Test.{Peers, Proxy, S3, Scan, Telemetry}

  @moduletag :s3
  @moduletag skip: S3.skip()

  # Three years of four row groups each, written by Polars.
  @fixture """
  import hashlib, polars as pl
  options = {"aws_" + key: value for key, value in storage} | {"aws_allow_http": "true"}
  options["aws_endpoint_url"] = options.pop("aws_endpoint")
  ids = range(40_000)
  frame = pl.DataFrame({"id": ids, "text": [hashlib.md5(b"%d" % n).hexdigest() for n in ids]})
  for year in [2024, 2025, 2026]:
      path = f"{root}/year={year}/part.parquet"
      frame.write_parquet(path, row_group_size=10_000, compression="uncompressed", storage_options=options)
  frame.head(1).write_parquet(root + "/_temporary/part.parquet", storage_options=options)
  frame.head(1).write_parquet(root + "-other/part.parquet", storage_options=options)
  import io
  copy = io.BytesIO()
  frame.write_parquet(copy, row_group_size=10_000, compression="uncompressed")
  chunk = pq.read_metadata(copy).row_group(2).column(0)
  start = chunk.dictionary_page_offset or chunk.data_page_offset
  result = [start, start + chunk.total_compressed_size]
  """

  setup_all do
    server = S3.server()
    root = S3.bucket(server) <> "/events"
    storage = for {key, value} <- S3.storage(server), do: ["#{key}", value]
    [from, to] = Peers.eval!(@fixture, root: root, storage: storage)
    %{server: server, root: root, third_id_chunk: from..(to - 1)}
  end

  setup %{server: server} do
    proxy = start_supervised!({Proxy, server.port})
    %{proxy: proxy, storage: S3.storage(proxy)}
  end

  defp years(source, storage),
    do:
      for(
        file <- Dataset.open!(source, storage: storage).fragments,
        do: file.partition_values["year"]
      )

  # The first `count` range requests meet `action`, and the others pass.
  defp break(proxy, count, action) do
    seen = :atomics.new(1, [])

    Proxy.rule(
      proxy,
      &if(&1.range && :atomics.add_get(seen, 1, 1) <= count, do: action, else: :pass)
    )

    seen
  end

  test "a prefix, a glob, a list and one object", %{root: root, storage: storage} do
    assert years(root, storage) == [2024, 2025, 2026]
    assert years(root <> "/", storage) == [2024, 2025, 2026]
    assert years(root <> "/year=202[56]/*.parquet", storage) == [2025, 2026]

    assert years(for(year <- [2026, 2024], do: "#{root}/year=#{year}/part.parquet"), storage) == [
             2024,
             2026
           ]

    one = Dataset.open!(root <> "/year=2025/part.parquet", storage: storage)
    assert Scan.column(one, "id") == Enum.to_list(0..39_999)
    assert root |> Dataset.open!(storage: storage) |> Query.from() |> Query.dim() == {120_000, 3}
  end

  test "what is missing is named", %{root: root, storage: storage} do
    for url <- [root <> "/year=1999", "s3://no-such-bucket/events"] do
      assert {:error, message} = Dataset.open(url, storage: storage)
      assert message =~ url
      assert message =~ "does not exist"
    end
  end

  test "a pruned scan fetches one file's footer and one column chunk", context do
    %{root: root, proxy: proxy, third_id_chunk: chunk} = context
    dataset = Dataset.open!(root, storage: context.storage)
    size = List.last(dataset.fragments).size
    Proxy.reset(proxy)

    filter = {:and, [{:eq, "year", 2026}, {:gte, "id", 25_000}, {:lt, "id", 25_003}]}

    assert Scan.values(Scan.run!(dataset, columns: ["id"], filter: filter), "id") == [
             25_000,
             25_001,
             25_002
           ]

    requests = Proxy.requests(proxy)
    assert length(requests) in 1..3

    for request <- requests do
      assert request.path =~ "year=2026"

      case String.split(request.range, ["=", "-"]) do
        ["bytes", "", tail] ->
          assert String.to_integer(tail) <= 65_536

        ["bytes", from, to] ->
          [from, to] = Enum.map([from, to], &String.to_integer/1)
          assert (from in chunk and to in chunk) or from >= size - 65_536
      end
    end
  end

  test "requests overlap", %{root: root, proxy: proxy, storage: storage} do
    dataset = Dataset.open!(root, storage: storage)
    {test, active} = {self(), :atomics.new(1, [])}

    Proxy.rule(proxy, fn _request ->
      if :atomics.add_get(active, 1, 1) > 2, do: send(test, :overlap)
      Process.sleep(50)
      :atomics.sub(active, 1, 1)
      :pass
    end)

    assert length(Scan.column(dataset, "id")) == 120_000
    assert_received :overlap
  end

  test "a dropped connection is retried", %{root: root, proxy: proxy, storage: storage} do
    dataset = Dataset.open!(root <> "/year=2024", storage: storage)
    expected = Scan.columns(dataset)

    for action <- [:drop, :drop_response, {:cut, 3000}] do
      seen = break(proxy, 2, action)
      assert Scan.columns(dataset) == expected
      assert :atomics.get(seen, 1) > 2
    end
  end

  test "a connection that keeps dropping is an error with the path", %{
    root: root,
    proxy: proxy,
    storage: storage
  } do
    dataset = Dataset.open!(root <> "/year=2024", storage: storage)
    break(proxy, 1_000, :drop)
    assert {:error, message} = Scan.run(dataset).ending
    assert message =~ root <> "/year=2024/part.parquet"
  end

  test "an object that changes during a scan is an error, and then reads anew", %{
    server: server,
    storage: storage
  } do
    url = S3.bucket(server) <> "/a.parquet"

    write =
      &({:ok, _} =
          ExArrow.write(events(&1, 1), url,
            mode: :overwrite,
            row_group_size: 2000,
            storage: storage
          ))

    write.(1..20_000)
    dataset = Dataset.open!(url, storage: storage)
    {:ok, stream} = Scanner.to_stream(Scan.scanner!(dataset, readahead: 0))
    assert [1 | _] = RecordBatch.column(ExArrow.Stream.next(stream), "id")

    write.(20_001..40_000)
    assert {batches, {:error, message}} = Scan.drain(stream)
    assert message =~ url and message =~ "changed"
    assert Enum.all?(Scan.values(%{batches: batches}, "id"), &(&1 <= 20_000))
    assert Scan.column(Dataset.open!(url, storage: storage), "id") == Enum.to_list(20_001..40_000)
  end

  test "credentials come from the environment", %{root: root, storage: storage} do
    code = "IO.write(length(ExArrow.Dataset.open!(hd(System.argv())).fragments))"

    names = [
      endpoint: "ENDPOINT_URL",
      region: "REGION",
      access_key_id: "ACCESS_KEY_ID",
      secret_access_key: "SECRET_ACCESS_KEY"
    ]

    exports = Enum.map_join(names, " ", fn {key, name} -> "AWS_#{name}=#{storage[key]}" end)
    assert in_new_vm(code, [root], "unset AWS_SESSION_TOKEN; export " <> exports) == {"3", 0}
  end

  test "credentials never show in inspect, errors or telemetry", %{root: root, storage: storage} do
    events =
      for span <- [[:dataset, :scan], [:query], [:write]],
          edge <- [:start, :stop],
          do: [:ex_arrow | span] ++ [edge]

    Telemetry.forward(events, &(inspect(&1) =~ root))

    dataset = Dataset.open!(root, storage: storage)
    scanner = Scan.scanner!(dataset, limit: 1)
    query = Query.from(scanner)
    {:ok, stream} = Scanner.to_stream(scanner)
    Enum.each([stream, query], &Stream.run/1)

    errors =
      for wrong <- [
            [access_key_id: "wrong-key-id"],
            [secret_access_key: "wrong-secret"],
            [session_token: "wrong-token"],
            [anonymous: true]
          ],
          storage = Keyword.merge(storage, wrong),
          result <- [
            Dataset.open(root, storage: storage),
            Dataset.write(query, root <> "-copy", storage: storage),
            ExArrow.write(query, root <> ".csv", storage: storage, mode: :overwrite)
          ] do
        assert {:error, message} = result
        assert message =~ root
        message
      end

    {:messages, emitted} = Process.info(self(), :messages)
    assert length(emitted) >= 20

    shown =
      inspect(
        [
          dataset,
          dataset.fragments,
          scanner,
          query,
          stream,
          Query.explain(query),
          errors,
          emitted
        ],
        limit: :infinity,
        printable_limit: :infinity
      )

    for secret <- [storage[:access_key_id], storage[:secret_access_key], "wrong-"],
        do: refute(shown =~ secret)
  end
end
