defmodule Load.Schedulers do
  @moduledoc """
  How long each NIF call holds a normal scheduler: from the call until it returns, or until the
  process leaves for a dirty scheduler.

  The clock is the scheduler thread's CPU time. On a full machine the wall clock, which the system
  monitor's `long_schedule` reads, mostly shows how long the kernel ran other threads instead.
  """

  alias Load.Gauges

  @bound_us 1000
  @traced {ExArrow.Native, :_, :_}
  @flags [:call, :arity, :running, :timestamp]

  @doc "The function's result, and a line on the NIF calls of the processes that it starts."
  @spec watch((-> result)) :: {result, [Load.Main.line()]} when result: term()
  def watch(fun) do
    tracer = Task.async(fn -> record(%{}, 0, {0, nil}) end)
    Code.ensure_loaded!(ExArrow.Native)
    :erlang.trace_pattern(@traced, [{:_, [], [{:return_trace}]}])
    :erlang.trace(:all, true, [:cpu_timestamp])
    :erlang.trace(:new_processes, true, [{:tracer, tracer.pid} | @flags])

    result = fun.()

    :erlang.trace(:processes, false, @flags)
    :erlang.trace(:all, false, [:cpu_timestamp])
    :erlang.trace_pattern(@traced, false)
    delivered = :erlang.trace_delivered(:all)
    receive do: ({:trace_delivered, :all, ^delivered} -> send(tracer.pid, :stop))
    {calls, {longest, name}} = Task.await(tracer, :infinity)

    {result,
     [
       {"Longest of #{Gauges.count(calls)} NIF calls on a normal scheduler, in CPU time",
        "#{Float.round(longest / 1000, 2)} ms (`#{name}`)", "1 ms",
        calls > 0 and longest <= @bound_us}
     ]}
  end

  defp record(inside, calls, longest) do
    receive do
      {:trace_ts, pid, :call, {_module, name, _arity}, time} ->
        record(Map.put(inside, pid, {name, time}), calls, longest)

      # The process's next event, a return or a switch, ends the call's time on this scheduler.
      event when is_map_key(inside, elem(event, 1)) ->
        {{name, start}, inside} = Map.pop!(inside, elem(event, 1))
        held = :timer.now_diff(elem(event, tuple_size(event) - 1), start)
        record(inside, calls + 1, max(longest, {held, name}))

      :stop ->
        {calls, longest}

      _outside_a_call ->
        record(inside, calls, longest)
    end
  end
end
