defmodule Load.Churn do
  @moduledoc "Streams that end badly, at seeded random points, must leave nothing behind."

  alias ExArrow.{Query, Scanner}
  alias Load.{Data, Gauges, Schedulers}
  require Query

  @streams 10_000
  @at_once 32
  @most_batches 8

  @spec run(Data.t(), number()) :: [Load.Main.line()]
  def run(%{dataset: dataset}, scale) do
    streams = round(@streams * scale)
    scanner = Data.scanner(dataset, batch_size: 4096)
    query = dataset |> Data.scanner(limit: 20_000) |> Query.from() |> Query.arrange(value)

    # The node's fixed threads start at their first use.
    Enum.each([scanner, query], &Stream.run/1)

    start = Gauges.holdings()
    churn = fn -> Gauges.timed(fn -> churn(streams, scanner, query) end) end
    {{ms, :ok}, schedulers} = Schedulers.watch(churn)
    finish = Gauges.holdings()

    lines =
      for {what, count} <- start do
        {"Afterwards, #{what}", Gauges.count(finish[what]), "#{Gauges.count(count)}, as before",
         finish[what] == count}
      end

    title = "**#{Gauges.count(streams)} streams** abandoned, closed or killed"
    [{title, Gauges.ms(ms), "", nil} | lines] ++ schedulers
  end

  defp churn(streams, scanner, query) do
    1..streams
    |> Task.async_stream(&one(&1, scanner, query),
      max_concurrency: @at_once,
      ordered: false,
      timeout: :infinity
    )
    |> Stream.run()
  end

  defp one(seed, scanner, query) do
    :rand.seed(:exsss, seed)

    open = fn ->
      if rem(seed, 10) == 0, do: Query.to_stream(query), else: Scanner.to_stream(scanner)
    end

    batches = Enum.random(0..@most_batches)

    case Enum.random([:abandon, :close, :kill]) do
      :abandon -> take(open, batches)
      :close -> ExArrow.Stream.close(take(open, batches))
      :kill -> kill(open, batches)
    end

    :ok
  end

  defp take(open, batches) do
    {:ok, stream} = open.()
    Enum.take(stream, batches)
    stream
  end

  # The consumer goes on reading, so the signal finds it opening, waiting or holding a batch.
  defp kill(open, batches) do
    killer = self()

    {pid, monitor} =
      spawn_monitor(fn ->
        if batches == 0, do: send(killer, :now)
        stream = take(open, batches)
        send(killer, :now)
        Stream.run(stream)
        Process.sleep(:infinity)
      end)

    receive do: (:now -> Process.exit(pid, :kill))
    receive do: ({:DOWN, ^monitor, _, _, reason} -> :killed = reason)
  end
end
