defmodule Load.Fairness do
  @moduledoc "A small scan must not wait for large work that was started before it."

  alias ExArrow.{Dataset, Query, RecordBatch}
  alias Load.{Data, Gauges}
  require Query

  @copies 100
  @small_ids 0..999
  @runs_alone 200
  @bound_ms 25

  @spec run(Data.t(), number()) :: [Load.Main.line()]
  def run(%{directory: directory, dataset: dataset, ids: ids}, _scale) do
    Data.write(Path.join(directory, "small.parquet"), @small_ids)
    small = Data.scanner(Dataset.open!(Path.join(directory, "small.parquet")))
    large = Data.scanner(repeated(dataset, Path.join(directory, "large")))
    rows = @copies * Enum.count(ids)
    groups = large |> Query.group_by(:key) |> Query.summarise(rows: n(), last: max(label))
    alone = for _run <- 1..@runs_alone, do: scan_ms(small)

    [
      {"**A scan of #{Gauges.count(Enum.count(@small_ids))} rows**, alone: median and p99",
       spread(alone), "", nil},
      beside(small, "scan", rows, fn -> Enum.map(large, &RecordBatch.num_rows/1) end),
      beside(small, "query", rows, fn -> Query.pull(groups, :rows) end)
    ]
  end

  defp beside(small, kind, rows, counts) do
    stop = Gauges.sample(fn -> scan_ms(small) end)
    {ms, ^rows} = Gauges.timed(fn -> Enum.sum(counts.()) end)
    times = stop.()

    {"Beside a #{kind} of #{Gauges.count(rows)} rows, which took #{Gauges.ms(ms)}", spread(times),
     "#{@bound_ms} ms", Gauges.percentile(times, 99) < @bound_ms}
  end

  defp repeated(dataset, root) do
    File.mkdir_p!(root)

    for copy <- 1..@copies, %{path: path} <- Dataset.fragments(dataset) do
      File.ln!(path, Path.join(root, "#{copy}-#{Path.basename(path)}"))
    end

    Dataset.open!(root)
  end

  # The pause spreads the readings over the large work, whatever each one takes.
  defp scan_ms(scanner) do
    Process.sleep(1)
    expected = Data.checksum(@small_ids)
    {ms, ^expected} = Gauges.timed(fn -> Data.checksum(scanner, "id") end)
    ms
  end

  defp spread(times), do: Enum.map_join([50, 99], ", ", &Gauges.ms(Gauges.percentile(times, &1)))
end
