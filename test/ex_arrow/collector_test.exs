defmodule ExArrow.CollectorTest do
  # Native memory is counted for the whole node, so nothing else may run meanwhile.
  use ExUnit.Case, async: false

  import ExArrow.Test.Samples

  alias ExArrow.RecordBatch

  @mib 1024 * 1024
  @moduletag :tmp_dir

  # 640 MB once it is decoded, at 32 bytes a row.
  setup %{tmp_dir: dir} do
    for i <- 1..20, do: File.cp!(path("ones.parquet"), "#{dir}/#{i}.parquet")
    Enum.each(Process.list(), &:erlang.garbage_collect/1)
    %{scanner: scanner!(dir), idle: held()}
  end

  defp held, do: ExArrow.memory().batches

  # The process starts with a roomy heap, which the little that it allocates would never fill.
  defp in_process(heap_words, fun) do
    {_pid, monitor} =
      Process.spawn(fn -> exit({:ok, fun.()}) end, [:monitor, min_heap_size: heap_words])

    assert_receive {:DOWN, ^monitor, _, _, {:ok, result}}, 60_000
    result
  end

  defp peak(batches, fun \\ & &1) do
    Enum.reduce(batches, 0, fn batch, peak ->
      fun.(batch)
      max(peak, held())
    end)
  end

  test "batches that are kept are counted", %{tmp_dir: dir, idle: idle} do
    kept = Enum.to_list(scanner!(dir, limit: 2_000_000))
    assert held() - idle >= 60 * @mib
    assert Enum.sum(Enum.map(kept, &RecordBatch.num_rows/1)) == 2_000_000
  end

  test "a consumer that allocates nothing keeps no dead batches", %{scanner: scanner, idle: idle} do
    assert in_process(10_000, fn -> peak(scanner) end) - idle < 32 * @mib
  end

  test "nor does one with a large heap, even if they were promoted", %{
    scanner: scanner,
    idle: idle
  } do
    promote = fn batch ->
      for _ <- 1..2, do: :erlang.garbage_collect(self(), type: :minor)
      RecordBatch.num_rows(batch)
    end

    for fun <- [& &1, promote] do
      assert in_process(1_000_000, fn -> peak(scanner, fun) end) - idle < 192 * @mib
    end
  end

  test "nor a process that is sent batches", %{scanner: scanner, idle: idle} do
    agent =
      start_supervised!(%{
        id: Agent,
        start: {Agent, :start_link, [fn -> 0 end, [spawn_opt: [min_heap_size: 10_000]]]}
      })

    count = fn batch -> Agent.update(agent, &(&1 + RecordBatch.num_rows(batch))) end
    assert in_process(233, fn -> peak(scanner, count) end) - idle < 48 * @mib
    assert Agent.get(agent, & &1) == 20_000_000
  end

  test "nor one that computes them", %{scanner: scanner, idle: idle} do
    [batch] = Enum.take(scanner, 1)
    copy = fn _ -> {:ok, _twice} = RecordBatch.concat([batch, batch]) end
    assert in_process(10_000, fn -> peak(1..50, copy) end) - idle < 48 * @mib
  end

  test "clear_cache/0 empties the caches", %{tmp_dir: dir} do
    for _pass <- 1..3, do: Stream.run(scanner!(dir, limit: 1))
    assert ExArrow.memory().footer_cache > 0
    assert ExArrow.clear_cache() == :ok
    assert %{footer_cache: 0, page_cache: 0} = ExArrow.memory()
  end
end
