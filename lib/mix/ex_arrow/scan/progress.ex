defmodule Mix.ExArrow.Scan.Progress do
  @moduledoc false
  # A status line on standard error while work goes on. A terminal has one line, which is redrawn
  # and at last erased. A log gets a new line now and then.

  alias Mix.ExArrow.Scan.Terminal

  @delay 1_000
  @terminal_interval 200
  @log_interval 5_000
  @erase "\r\e[K"

  @doc """
  Runs `work` in the caller, and shows what `status` gives from `:delay` milliseconds on.
  `:device` and `:width` stand for standard error and its columns.
  """
  @spec during((-> result), (-> String.t()), keyword()) :: result when result: term()
  def during(work, status, opts \\ []) do
    device = Keyword.get(opts, :device, :standard_error)
    width = Keyword.get_lazy(opts, :width, fn -> Terminal.width(device) end)
    line = %{status: status, device: device, width: width, started: now(), shown: false}
    reporter = Task.async(fn -> wait(line, Keyword.get(opts, :delay, @delay)) end)

    try do
      work.()
    after
      send(reporter.pid, :done)
      Task.await(reporter, :infinity)
    end
  end

  defp wait(line, 0), do: show(line)

  defp wait(line, timeout) do
    receive do
      :done -> if line.shown and line.width != :infinity, do: IO.write(line.device, @erase)
    after
      timeout -> show(line)
    end
  end

  defp show(%{width: :infinity} = line) do
    IO.puts(line.device, text(line))
    wait(%{line | shown: true}, @log_interval)
  end

  # A line that wrapped could not be erased.
  defp show(line) do
    IO.write(line.device, [@erase, String.slice(text(line), 0, max(line.width - 1, 0))])
    wait(%{line | shown: true}, @terminal_interval)
  end

  defp text(line), do: "#{line.status.()} (#{div(now() - line.started, 1_000)} s)"
  defp now, do: System.monotonic_time(:millisecond)
end
