defmodule Load.Pause do
  @moduledoc "Streams that nobody reads must cost no CPU, and be in nobody's way."

  alias ExArrow.Scanner
  alias Load.{Data, Gauges}

  @streams 1000
  # Enough for read-ahead to have begun.
  @batches 5
  # Longer than a stream's process takes to hibernate.
  @settle_ms 2000
  @cpu_bound_ms 20
  @slowdown_bound 5

  @spec run(Data.t(), number()) :: [Load.Main.line()]
  def run(%{dataset: dataset, ids: ids}, scale) do
    scanner = Data.scanner(dataset)
    expected = Data.checksum(ids)
    alone = scan_ms(scanner, expected)

    streams = for _ <- 1..round(@streams * scale), do: paused(dataset)
    :erlang.garbage_collect()
    Process.sleep(@settle_ms)
    cpu = cpu_ms_in_a_second()
    held = ExArrow.memory().readahead
    beside = scan_ms(scanner, expected)
    Enum.each(streams, &ExArrow.Stream.close/1)

    [
      {"**#{Gauges.count(length(streams))} paused streams**: CPU time of the VM in a second",
       "#{cpu} ms", "#{@cpu_bound_ms} ms", cpu <= @cpu_bound_ms},
      {"Read-ahead that they hold", Gauges.mib(held), "", nil},
      {"A new scan, alone and beside them", "#{Gauges.ms(alone)}, #{Gauges.ms(beside)}",
       "#{@slowdown_bound} times", beside <= alone * @slowdown_bound}
    ]
  end

  defp paused(dataset) do
    {:ok, stream} = Scanner.to_stream(Data.scanner(dataset, batch_size: 4096))
    @batches = length(Enum.take(stream, @batches))
    stream
  end

  defp cpu_ms_in_a_second do
    {before, _} = :erlang.statistics(:runtime)
    Process.sleep(1000)
    elem(:erlang.statistics(:runtime), 0) - before
  end

  # The median of three, each without the caches.
  defp scan_ms(scanner, expected) do
    times =
      for _run <- 1..3 do
        ExArrow.clear_cache()
        {ms, ^expected} = Gauges.timed(fn -> Data.checksum(scanner, "id") end)
        ms
      end

    Enum.at(Enum.sort(times), 1)
  end
end
