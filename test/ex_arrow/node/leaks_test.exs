defmodule ExArrow.Node.LeaksTest do
  # Processes, descriptors and native memory are counted for the whole node.
  use ExUnit.Case, async: false

  import ExArrow.Test.Samples

  alias ExArrow.{Query, Scanner}
  require Query

  @moduletag :tmp_dir
  @batches [0, 1, 5]

  # Both are far from their end after five batches: one reads ahead, and the other has spilled.
  setup %{tmp_dir: dir} do
    scanner = scanner!(path("big.parquet"), batch_size: 1000)
    sorted = [scanner, scanner, scanner] |> Query.bind_rows() |> Query.arrange(desc: id)

    opens = [
      fn -> Scanner.to_stream(scanner) end,
      fn -> Query.to_stream(sorted, memory_limit: 2_000_000, spill_dir: dir) end
    ]

    # The node's threads open what they need at their first use.
    for open <- opens, do: ExArrow.Stream.close(in_process(fn -> advanced(open, 1) end))
    %{opens: opens, start: steady()}
  end

  test "paused streams hold memory and spill files until they are closed", context do
    streams = in_process(fn -> all_streams(context) end)
    assert %{readahead: readahead, descriptors: descriptors} = holdings()
    assert readahead > context.start.readahead and descriptors > context.start.descriptors

    Enum.each(streams, &ExArrow.Stream.close/1)
    assert_returns_to(context.start)
    assert Enum.uniq(Enum.map(streams, &ExArrow.Stream.next/1)) == [{:error, "stream is closed"}]
  end

  test "streams that a living process drops leave nothing", context do
    assert length(all_streams(context)) == 6
    assert_returns_to(context.start)
  end

  test "nor do those of a consumer that is killed, while waiting or reading", context do
    test = self()

    for open <- context.opens, batches <- @batches do
      {pid, monitor} =
        spawn_monitor(fn ->
          stream = advanced(open, batches)
          send(test, :now)
          Enum.each(stream, fn _batch -> Process.sleep(:infinity) end)
        end)

      assert_receive :now
      Process.exit(pid, :kill)
      assert_receive {:DOWN, ^monitor, _, _, :killed}
    end

    assert_returns_to(context.start)
  end

  test "nor an enumeration that is suspended and never resumed", context do
    suspend = &Enumerable.reduce(&1, {:cont, nil}, fn _batch, nil -> {:suspend, nil} end)
    scanner = scanner!(path("big.parquet"))

    for batches <- [scanner, Query.arrange(scanner, desc: id)] do
      assert {:suspended, nil, _continuation} = suspend.(batches)
    end

    assert_returns_to(context.start)
  end

  defp all_streams(%{opens: opens}),
    do: for(open <- opens, batches <- @batches, do: advanced(open, batches))

  defp advanced(open, batches) do
    {:ok, stream} = open.()
    assert length(Enum.take(stream, batches)) == batches
    stream
  end

  defp in_process(fun), do: fun |> Task.async() |> Task.await(:infinity)

  defp holdings do
    Enum.each(Process.list(), &:erlang.garbage_collect/1)

    ExArrow.memory()
    |> Map.take([:batches, :readahead, :queries, :writers])
    |> Map.put(:descriptors, length(File.ls!("/dev/fd")))
    |> Map.put(:processes, length(Process.list()))
  end

  # What earlier work held is freed by other threads, a little later.
  defp steady(last \\ nil) do
    Process.sleep(50)
    with now when now != last <- holdings(), do: steady(now)
  end

  defp assert_returns_to(start, tries \\ 1000) do
    excess = for {what, count} <- holdings(), count > start[what], do: {what, count - start[what]}

    if excess != [] and tries > 0 do
      Process.sleep(10)
      assert_returns_to(start, tries - 1)
    else
      assert excess == []
    end
  end
end
