defmodule Bench.S3Latency do
  @moduledoc "Times ExArrow and Polars through a proxy that delays each request to a local MinIO."

  alias ExArrow.{Dataset, RecordBatch}
  alias ExArrow.Test.{Peers, Proxy, S3}

  @latency_ms 20
  @runs 5

  @prelude """
  import time, numpy as np, polars as pl
  options = {"aws_" + key: value for key, value in storage} | {"aws_allow_http": "true"}
  options["aws_endpoint_url"] = options.pop("aws_endpoint")
  """

  @generate """
  random = np.random.default_rng(1)
  for name, count, length in [("events", 12, rows), ("small", small_files, 400)]:
      for n in range(count):
          frame = pl.DataFrame({
              "id": np.arange(n * length, (n + 1) * length),
              "user": random.integers(0, 10**6, length),
              "amount": random.random(length),
          }).with_columns(url=pl.format("/items/{}/reviews", "user"))
          path = f"{bucket}/{name}/part={n}/data.parquet"
          frame.write_parquet(path, compression="snappy", row_group_size=rows // 4, storage_options=options)
  result = pl.__version__
  """

  @polars """
  start = time.perf_counter()
  plan = pl.scan_parquet(root + "/", storage_options=options, hive_partitioning=True)
  for name, low, high in bounds:
      plan = plan.filter(pl.col(name) >= low, pl.col(name) < high)
  plan = plan.select(columns or pl.all())
  if target:
      plan.sink_parquet(pl.PartitionBy(target, key="part", include_key=False), compression="snappy", storage_options=options)
  else:
      frame = plan.collect(engine="streaming")
  seconds = time.perf_counter() - start
  result = [seconds, None if target else [frame.height, frame["id"].sum()]]
  """

  @spec main([String.t()]) :: :ok
  def main([]), do: main(["1"])

  def main([scale]) do
    if reason = S3.skip(), do: raise(reason)
    {scale, ""} = Float.parse(scale)
    rows = max(round(250_000 * scale), 1_000)
    server = S3.server()
    bucket = S3.bucket(server)
    {:ok, proxy} = Proxy.start_link(server.port)
    Proxy.rule(proxy, fn _request -> {:delay, @latency_ms} end)
    small_files = max(round(300 * scale), 2)
    version = python(@generate, server, bucket: bucket, rows: rows, small_files: small_files)

    IO.puts("| Workload | ExArrow ms | Requests | Polars ms | Requests | Polars ÷ ExArrow |")
    IO.puts("|---|--:|--:|--:|--:|--:|")

    for {name, work} <- workloads(bucket, rows, small_files) do
      [{ours, our_requests}, {theirs, their_requests}] = compare(work, server, proxy)
      cells = [name, round(ours * 1000), our_requests, round(theirs * 1000), their_requests]
      IO.puts("| #{Enum.join(cells, " | ")} | #{Float.round(theirs / ours, 2)} |")
    end

    IO.puts("""

    Medians of #{@runs} first runs, with #{@latency_ms} ms added to each request. *events* is 12 files \
    of #{rows} rows. Polars #{version}, #{ExArrow.settings().threads} threads, shared with the server.\
    """)
  end

  defp workloads(bucket, rows, small_files) do
    events = %{root: bucket <> "/events", columns: nil, bounds: [], target: nil}

    [
      {"All columns", events},
      {"Two columns", %{events | columns: ["id", "amount"]}},
      {"One partition, two columns",
       %{events | columns: ["id", "amount"], bounds: [["part", 3, 4]]}},
      {"100 rows by sorted id", %{events | bounds: [["id", 5 * rows, 5 * rows + 100]]}},
      {"#{small_files} small files", %{events | root: bucket <> "/small"}},
      {"Read and write partitioned", %{events | target: bucket <> "/copies"}}
    ]
  end

  # The first round warms both up, and is left out.
  defp compare(work, server, proxy) do
    [_warm_up | rounds] =
      for _round <- 0..@runs do
        [ours, theirs] = Enum.map([&ex_arrow/2, &polars/2], &measure(&1, work, server, proxy))
        if ours.answer != theirs.answer, do: raise("answers differ: #{inspect([ours, theirs])}")
        [ours, theirs]
      end

    Enum.zip_with(rounds, fn runs ->
      median = runs |> Enum.sort_by(& &1.seconds) |> Enum.at(div(@runs, 2))
      {median.seconds, median.requests}
    end)
  end

  defp measure(engine, work, server, proxy) do
    target = work.target && "#{work.target}/#{System.unique_integer([:positive])}"
    Proxy.reset(proxy)
    [seconds, answer] = engine.(%{work | target: target}, proxy)
    requests = length(Proxy.requests(proxy))

    [_seconds, answer] =
      if target, do: polars(%{work | root: target, target: nil}, server), else: [seconds, answer]

    %{seconds: seconds, requests: requests, answer: answer}
  end

  defp ex_arrow(work, proxy) do
    ExArrow.clear_cache()
    storage = S3.storage(proxy)

    terms =
      for [name, low, high] <- work.bounds,
          term <- [{:gte, name, low}, {:lt, name, high}],
          do: term

    {microseconds, result} =
      :timer.tc(fn ->
        dataset = Dataset.open!(work.root, storage: storage)

        {:ok, scanner} =
          Dataset.scanner(dataset,
            columns: work.columns,
            filter: if(terms != [], do: {:and, terms})
          )

        if work.target,
          do:
            {:ok, _} = Dataset.write(scanner, work.target, partition_by: "part", storage: storage),
          else: scanner |> ExArrow.Scanner.to_stream() |> elem(1) |> ExArrow.Stream.to_list()
      end)

    [microseconds / 1.0e6, if(is_list(result), do: summary(result))]
  end

  defp summary(batches) do
    sums = Enum.map(batches, &Enum.sum(RecordBatch.column(&1, "id")))
    [Enum.sum(Enum.map(batches, &RecordBatch.num_rows/1)), Enum.sum(sums)]
  end

  defp polars(work, endpoint), do: python(@polars, endpoint, Map.to_list(work))

  defp python(code, endpoint, bindings) do
    storage = for {key, value} <- S3.storage(endpoint), do: ["#{key}", value]
    Peers.eval!(@prelude <> code, [storage: storage] ++ bindings)
  end
end

Bench.S3Latency.main(System.argv())
