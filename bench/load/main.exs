for part <- ~w(gauges schedulers data crowd fairness churn pause files),
    do: Code.require_file("#{part}.exs", __DIR__)

defmodule Load.Main do
  @moduledoc "Runs the parts of `bench/stress`, and prints their table."

  alias Load.{Churn, Crowd, Data, Fairness, Files, Gauges, Pause}

  @config [memory_limit: 256 * 1024 * 1024, cache_bytes: 64 * 1024 * 1024]
  @parts [Crowd, Fairness, Churn, Pause, Files]
  @deadline_s 300
  @page "docs/production.md"
  @place ~r/(?<=<!-- stress -->\n).*(?=<!-- \/stress -->)/s

  @typedoc "What was measured, its figure, the bound, and whether it held (nil without a bound)."
  @type line :: {String.t(), String.t(), String.t(), boolean() | nil}

  @spec main([String.t()]) :: :ok
  def main(arguments) do
    {directory, scale, update?} = options(arguments)
    Application.put_all_env(ex_arrow: @config)
    spawn(&give_up/0)

    {ms, lines} =
      Gauges.timed(fn ->
        data = step(Data, fn -> Data.make(directory, scale) end)
        for part <- @parts, do: step(part, fn -> part.run(data, scale) end)
      end)

    lines = Enum.concat(lines)
    text = table(lines) <> "\n" <> setting(ms)
    IO.write(text)

    if update?, do: File.write!(@page, Regex.replace(@place, File.read!(@page), fn _ -> text end))
    if Enum.any?(lines, &(elem(&1, 3) == false)), do: Mix.raise("a bound did not hold")
    :ok
  end

  defp options(arguments) do
    switches = [directory: :string, scale: :float, update_docs: :boolean]

    with {opts, [], []} <- OptionParser.parse(arguments, strict: switches),
         scale when scale >= 0.01 and scale <= 1 <- Keyword.get(opts, :scale, 1),
         update? when scale == 1 or not update? <- Keyword.get(opts, :update_docs, false) do
      {opts[:directory], scale, update?}
    else
      _ -> Mix.raise("usage: bench/stress [--scale 0.01..1 | --update-docs]")
    end
  end

  defp give_up do
    Process.sleep(@deadline_s * 1000)
    IO.puts(:stderr, "not done after #{@deadline_s} s; try a smaller --scale")
    System.halt(1)
  end

  # In a process of its own, so that no part's garbage is counted against the next.
  defp step(part, fun) do
    {ms, result} = Gauges.timed(fn -> fun |> Task.async() |> Task.await(:infinity) end)
    IO.puts(:stderr, "#{inspect(part)}: #{Gauges.ms(ms)}")
    result
  end

  defp table(lines) do
    rows =
      for {what, figure, bound, held?} <- lines do
        verdict = %{true => "yes", false => "**no**", nil => ""}[held?]
        "| #{what} | #{figure} | #{bound} | #{verdict} |\n"
      end

    Enum.join(["| | Measured | Bound | Held |\n|---|---|---|---|\n" | rows])
  end

  defp setting(ms) do
    %{threads: threads, memory_limit: limit, cache_bytes: cache} = ExArrow.settings()
    model = Regex.run(~r/^model name\s*: (.*)$/m, File.read!("/proc/cpuinfo"))
    cpu = List.last(model || [:erlang.system_info(:system_architecture)])

    """
    #{cpu}, #{threads} threads, OTP #{System.otp_release()}, `ulimit -n 256`,
    `memory_limit` #{Gauges.mib(limit)}, `cache_bytes` #{Gauges.mib(cache)}. \
    The run took #{round(ms / 1000)} s.
    """
  end
end

Load.Main.main(System.argv())
