defmodule Load.Crowd do
  @moduledoc "Many scans and queries at once, beside a process that must not notice them."

  alias ExArrow.Query
  alias Load.{Data, Gauges, Schedulers}
  require Query

  @scans 200
  @timer_bound_ms 25

  @spec run(Data.t(), number()) :: [Load.Main.line()]
  def run(data, _scale) do
    # Working out the answers takes much memory, which has to be gone before the first reading.
    {scans, queries} =
      fn -> {scans(data), queries(data)} end |> Task.async() |> Task.await(:infinity)

    jobs = queries ++ queries ++ Enum.take(Stream.cycle(scans), @scans)
    small_file = Path.join(data.directory, "small")
    File.write!(small_file, "small")

    resident = Gauges.resident_bytes()
    stop_memory = Gauges.sample(&memory/0)
    stop_timer = Gauges.sample(fn -> tick(small_file) end)

    {ms, right} = Gauges.timed(fn -> race(jobs) end)
    {ticks, readings} = {stop_timer.(), stop_memory.()}
    # Tracing loads the schedulers itself, so it has a race of its own.
    {_right, schedulers} = Schedulers.watch(fn -> race(jobs) end)

    peak = fn key -> readings |> Enum.map(& &1[key]) |> Enum.max() end
    limit = ExArrow.settings().memory_limit
    p99 = Gauges.percentile(ticks, 99)

    [
      {"**#{@scans} scans and #{2 * length(queries)} queries at once**, each over " <>
         "#{Gauges.count(Enum.count(data.ids))} rows: right answers",
       "#{right}, in #{Gauges.ms(ms)}", "#{length(jobs)}", right == length(jobs)},
      {"Peak of read-ahead and query state", Gauges.mib(peak.(:budgeted)), Gauges.mib(limit),
       peak.(:budgeted) <= limit},
      {"Peak of batches that the consumers hold", Gauges.mib(peak.(:batches)), "", nil},
      {"Peak of `ExArrow.memory().total`", Gauges.mib(peak.(:total)), "", nil},
      {"Resident memory of the VM, before and at its peak",
       "#{Gauges.mib(resident)}, #{Gauges.mib(peak.(:resident))}", "", nil},
      {"A 1 ms timer and a small `File.read`, p99 of #{Gauges.count(length(ticks))}",
       Gauges.ms(p99), "#{@timer_bound_ms} ms", p99 < @timer_bound_ms}
      | schedulers
    ]
  end

  defp race(jobs) do
    jobs
    |> Enum.map(fn {batches, column, expected} ->
      Task.async(fn -> Data.checksum(batches, column) == expected end)
    end)
    |> Task.await_many(:infinity)
    |> Enum.count(& &1)
  end

  defp scans(%{dataset: dataset, ids: ids}) do
    for {filter, keep?} <- [
          {nil, fn _id -> true end},
          {{:lt, "key", 100}, &(Data.key(&1) < 100)},
          {{:gte, "value", 5000}, &(Data.value(&1) >= 5000)},
          {{:gt, "id", div(ids.last, 2)}, &(&1 > div(ids.last, 2))}
        ] do
      {Data.scanner(dataset, filter: filter), "id", Data.checksum(Stream.filter(ids, keep?))}
    end
  end

  defp queries(%{dataset: dataset, ids: ids}) do
    events = Query.from(dataset)
    sorted = Query.arrange(events, value)
    grouped = events |> Query.group_by(:key) |> Query.summarise(total: sum(value))
    window = events |> Query.group_by(:key) |> Query.mutate(place: row_number())

    joined =
      events
      |> Query.join(Query.select(events, [:id, :value]), on: [:id])
      |> Query.summarise(total: sum(key * value_right))

    totals = for key <- 0..999, do: sum(key..ids.last//1000, &Data.value/1)

    [
      {sorted, "id", Data.checksum(Enum.sort_by(ids, &Data.value/1))},
      {grouped, "total", Data.checksum(totals)},
      {window, "place", Data.checksum(Stream.map(ids, &(div(&1, 1000) + 1)))},
      {joined, "total", Data.checksum([sum(ids, &(Data.key(&1) * Data.value(&1)))])}
    ]
  end

  defp sum(ids, fun), do: Enum.reduce(ids, 0, &(fun.(&1) + &2))

  defp memory do
    Process.sleep(5)
    uses = ExArrow.memory()
    Map.merge(uses, %{budgeted: uses.readahead + uses.queries, resident: Gauges.resident_bytes()})
  end

  defp tick(file) do
    {ms, "small"} =
      Gauges.timed(fn ->
        Process.sleep(1)
        File.read!(file)
      end)

    ms
  end
end
