defmodule Mix.ExArrow.Scan.ProgressTest do
  use ExUnit.Case, async: true

  alias Mix.ExArrow.Scan.Progress

  setup do
    {:ok, device} = StringIO.open("")
    %{device: device, output: fn -> StringIO.flush(device) end}
  end

  test "a terminal's line is redrawn while work goes on, and then erased", context do
    test = self()
    status = fn -> tap("a long status", fn _text -> send(test, :drawn) end) end
    work = fn -> for _time <- 1..2, do: assert_receive(:drawn) end

    Progress.during(work, status, device: context.device, width: 7, delay: 1)
    assert context.output.() =~ ~r/\A(\r\e\[Ka long){2,}\r\e\[K\z/
  end

  test "the line is erased before an error is reported", context do
    assert_raise RuntimeError, "failed", fn ->
      opts = [device: context.device, width: 80, delay: 0]
      Progress.during(fn -> raise "failed" end, fn -> "Opening" end, opts)
    end

    assert context.output.() =~ ~r/Opening \(\d+ s\)\r\e\[K\z/
  end

  test "a log gets plain lines", context do
    assert Progress.during(fn -> 42 end, fn -> "Opening" end, device: context.device, delay: 0) ==
             42

    assert context.output.() =~ ~r/\A(Opening \(\d+ s\)\n)+\z/
  end

  test "work that ends before the delay shows nothing", context do
    opts = [device: context.device, width: 80, delay: 600_000]
    assert Progress.during(fn -> 42 end, fn -> "Opening" end, opts) == 42
    assert context.output.() == ""
  end
end
