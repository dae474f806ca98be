defmodule Load.Gauges do
  @moduledoc "Readings of the VM and of its process, and their wording."

  # Threads for work that waits are kept for ten seconds after their last task.
  @spare_threads_end_ms 11_000

  @doc "Milliseconds, and the function's result."
  @spec timed((-> result)) :: {float(), result} when result: term()
  def timed(fun) do
    {microseconds, result} = :timer.tc(fun)
    {microseconds / 1000, result}
  end

  @spec resident_bytes() :: non_neg_integer()
  def resident_bytes do
    [_line, kib] = Regex.run(~r/VmRSS:\s+(\d+)/, File.read!("/proc/self/status"))
    String.to_integer(kib) * 1024
  end

  @doc "What a leak would raise, once spare threads, garbage and caches are gone."
  @spec holdings() :: keyword(non_neg_integer())
  def holdings do
    Enum.each(Process.list(), &:erlang.garbage_collect/1)
    Process.sleep(@spare_threads_end_ms)
    ExArrow.clear_cache()

    [
      processes: length(Process.list()),
      descriptors: length(File.ls!("/proc/self/fd")),
      threads: length(File.ls!("/proc/self/task")),
      "native bytes": ExArrow.memory().total
    ]
  end

  @doc "Calls `probe` over and over in another process. The function that it gives ends that."
  @spec sample((-> reading)) :: (-> [reading]) when reading: term()
  def sample(probe) do
    task = Task.async(fn -> repeat(probe, [probe.()]) end)

    fn ->
      send(task.pid, :stop)
      Task.await(task, :infinity)
    end
  end

  @spec percentile([number(), ...], 0..99) :: number()
  def percentile(readings, percent),
    do: Enum.at(Enum.sort(readings), div(length(readings) * percent, 100))

  @spec ms(number()) :: String.t()
  def ms(ms), do: "#{Float.round(ms / 1, 1)} ms"

  @spec mib(integer()) :: String.t()
  def mib(bytes), do: "#{round(bytes / 1024 / 1024)} MiB"

  @spec count(non_neg_integer()) :: String.t()
  def count(n), do: Regex.replace(~r/\B(?=(\d{3})+$)/, Integer.to_string(n), ",")

  defp repeat(probe, readings) do
    receive do
      :stop -> readings
    after
      0 -> repeat(probe, [probe.() | readings])
    end
  end
end
