defmodule Bench.Spills do
  @moduledoc "Queries over lineitem under a memory limit, and closing one while it runs."

  alias Bench.{Inputs, Result}
  alias ExArrow.{Query, RecordBatch}
  require Query

  @spec spill_sort(Inputs.request()) :: Result.t()
  def spill_sort(request),
    do: request |> Inputs.query() |> Query.arrange(l_comment) |> run(request)

  @spec spill_group(Inputs.request()) :: Result.t()
  def spill_group(request) do
    Inputs.query(request)
    |> Query.group_by([:l_orderkey, :l_partkey])
    |> Query.summarise(quantity: sum(l_quantity), comment: max(l_comment), n: n())
    |> run(request)
  end

  @spec spill_join(Inputs.request()) :: Result.t()
  def spill_join(request) do
    {lineitem, keys} = {Inputs.query(request), [:l_orderkey, :l_linenumber]}

    again =
      lineitem
      |> Query.select(keys ++ [:l_extendedprice, :l_comment])
      |> Query.rename(l_extendedprice: :price, l_comment: :comment)

    lineitem |> Query.join(again, on: keys) |> run(request)
  end

  @spec spill_window(Inputs.request()) :: Result.t()
  def spill_window(request) do
    Inputs.query(request)
    |> Query.group_by([:l_returnflag])
    |> Query.mutate(
      place: rank(l_extendedprice),
      centred: l_extendedprice - mean(l_extendedprice)
    )
    |> run(request)
  end

  defp run(query, request) do
    options = [memory_limit: request.memory_limit, spill_dir: request.spill_dir]
    stream = query |> Query.to_stream(options) |> Result.ok!()

    case request do
      %{close_after: milliseconds} -> close_midway(stream, milliseconds)
      _whole -> {:batches, stream}
    end
  end

  defp close_midway(stream, milliseconds) do
    consumer = Task.async(fn -> drain(stream) end)

    if Task.yield(consumer, milliseconds), do: raise("the query ended before it could be closed")

    began = System.monotonic_time(:nanosecond)
    :ok = ExArrow.Stream.close(stream)
    Task.await(consumer)
    {:timed, System.monotonic_time(:nanosecond) - began, 0}
  end

  defp drain(stream), do: with(%RecordBatch{} <- ExArrow.Stream.next(stream), do: drain(stream))
end
