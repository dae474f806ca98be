defmodule ExArrow.Node.ReloadTest do
  # Each test has its own VM, with a batch, a paused stream and scans that keep running.
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.Test.ChildVM

  @ids Enum.to_list(0..599)

  # Gives what a new scan, the old stream and the old batch hold afterwards.
  defp after_each_of_three(reload) do
    source = """
    import ExArrow.Test.Samples
    :logger.set_primary_config(:level, :none)
    Code.put_compiler_option(:ignore_module_conflict, true)

    try_ids = fn batches ->
      try do
        ids(batches)
      rescue
        error in ExArrow.Error -> error.message
      end
    end

    busy = fn -> spawn_monitor(fn -> Enum.each(Stream.cycle([1]), fn _ -> ids(large) end) end) end

    for _round <- 1..3, uniq: true do
      {:ok, stream} = ExArrow.Scanner.to_stream(small)
      batch = ExArrow.Stream.next(stream)
      {pid, _monitor} = busy.()
      ids(large)

      #{reload}

      answers = Enum.map([small, stream, [batch]], try_ids)
      Process.exit(pid, :kill)
      Enum.each(Process.list(), &:erlang.garbage_collect/1)
      answers
    end
    """

    binding = [small: scanner!(path("events")), large: scanner!(path("big.parquet"))]
    elem(ChildVM.call([], Code, :eval_string, [source, binding]), 0)
  end

  test "loading the native module over itself changes nothing" do
    assert after_each_of_three("IEx.Helpers.l(ExArrow.Native)") ==
             [[@ids, Enum.drop(@ids, 25), Enum.take(@ids, 25)]]
  end

  test "recompiling it ends the old streams and batches, and new ones work" do
    # What Mix does to a stale module.
    assert [[@ids, "stream is closed", message]] =
             after_each_of_three("""
             :code.purge(ExArrow.Native)
             :code.delete(ExArrow.Native)
             """)

    assert message =~ "an earlier load of the library"
  end
end
