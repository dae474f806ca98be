defmodule ExArrow.Node.SharingTest do
  # Each test has a VM with one worker and little memory, which anything that held on would stop.
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.Query
  alias ExArrow.Test.ChildVM
  require Query

  @limit 8 * 1024 * 1024
  @ids Enum.to_list(0..199_999)

  defp in_small_vm(code) do
    # Small batches, so that a paused scan is sure to hold the rest of what it has decoded.
    scanner = scanner!(path("big.parquet"), batch_size: 2_000)
    sorted = Query.arrange(scanner, desc: id)
    vm = [config: [threads: 1, memory_limit: @limit]]
    source = "import ExArrow.Test.Samples\nalias ExArrow.{Query, Scanner}\n" <> code
    elem(ChildVM.call(vm, Code, :eval_string, [source, [scanner: scanner, sorted: sorted]]), 0)
  end

  test "paused streams that hold all the memory block nobody, and resume" do
    assert {held, scan, sort, resumed} =
             in_small_vm("""
             paused =
               for _pair <- 1..40,
                   {:ok, stream} <- [Scanner.to_stream(scanner), Query.to_stream(sorted)],
                   do: {stream, ids(Enum.take(stream, if(stream.backend == :query, do: 1, else: 5)))}

             held = ExArrow.memory()
             {scan, sort} = {ids(scanner), ids(sorted)}
             {held, scan, sort, for({stream, taken} <- Enum.take(paused, 2), do: taken ++ ids(stream))}
             """)

    assert held.readahead >= @limit / 4
    assert held.batches <= 2 * @limit
    assert [scan, sort] == [@ids, Enum.reverse(@ids)]
    assert resumed == [scan, sort]
  end

  test "scans and queries that run at once each give their answer" do
    assert in_small_vm("""
           List.flatten(List.duplicate([scanner, scanner, sorted], 8))
           |> Task.async_stream(&ids/1, max_concurrency: 24, timeout: :infinity)
           |> Enum.frequencies()
           """) == %{{:ok, @ids} => 16, {:ok, Enum.reverse(@ids)} => 8}
  end

  # Whether a scan may read ahead flips all the time here, also just as a worker leaves it.
  test "no consumer is left waiting while the node's memory comes and goes" do
    assert in_small_vm("""
           List.flatten(List.duplicate([scanner, scanner, sorted], 800))
           |> Task.async_stream(&Enum.reduce(&1, 0, fn batch, rows -> rows + batch.num_rows end),
             max_concurrency: 24,
             timeout: 60_000,
             on_timeout: :kill_task
           )
           |> Enum.frequencies()
           """) == %{{:ok, length(@ids)} => 2_400}
  end

  test "processes that pull from one query get each batch once" do
    shares =
      in_small_vm("""
      {:ok, stream} = Query.to_stream(sorted)
      Task.await_many(for(_ <- 1..4, do: Task.async(fn -> ids(stream) end)), :infinity)
      """)

    assert Enum.all?(shares, &(&1 == Enum.sort(&1, :desc)))
    assert Enum.sort(Enum.concat(shares)) == @ids
  end
end
