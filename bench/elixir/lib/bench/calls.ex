defmodule Bench.Calls do
  @moduledoc "Single calls: metadata, conversion to and from terms, windows and joins."

  import Bench.Result, only: [ok!: 1]

  alias Bench.{Inputs, Result}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.{Dataset, Query, RecordBatch, Schema}
  require Query

  @spec open_schema(Inputs.request()) :: Result.t()
  def open_schema(request),
    do: {:count, request |> Inputs.dataset() |> Dataset.schema() |> Schema.fields() |> length()}

  @spec dim(Inputs.request()) :: Result.t()
  def dim(request) do
    {rows, _columns} = request |> Inputs.query() |> Query.dim()
    {:count, rows}
  end

  @spec from_lists(Inputs.request()) :: Result.t()
  def from_lists(request) do
    lists =
      Inputs.keep(request, :lists, fn ->
        {:columns, columns, schema} = to_columns(request)
        Result.typed_lists(columns, schema)
      end)

    {:batches, [ok!(RecordBatch.from_lists(lists))]}
  end

  @spec from_rows(Inputs.request()) :: Result.t()
  def from_rows(request) do
    {:maps, maps} = Inputs.keep(request, :maps, fn -> to_maps(request) end)
    {:batches, [ok!(RecordBatch.from_rows(maps))]}
  end

  @spec to_columns(Inputs.request()) :: Result.t()
  def to_columns(request) do
    batch = Inputs.batch(request)
    {:columns, RecordBatch.to_columns(batch), RecordBatch.schema(batch)}
  end

  @spec to_maps(Inputs.request()) :: Result.t()
  def to_maps(request), do: {:maps, request |> Inputs.batch() |> RecordBatch.to_maps()}

  @spec small_query(Inputs.request()) :: Result.t()
  def small_query(request) do
    batch =
      Inputs.query(request)
      |> Query.filter(x > 0.25)
      |> Query.group_by([:label])
      |> Query.summarise(total: sum(x), n: n())
      |> Query.arrange(desc: total)
      |> Query.collect()

    {:batches, [batch]}
  end

  @spec window(Inputs.request()) :: Result.t()
  def window(%{function: function, argument: argument} = request) do
    column = if function == "row_number", do: [], else: [E.field("x")]
    call = E.call(String.to_atom(function), column ++ Enum.map(List.wrap(argument), &E.scalar/1))

    {:batches,
     request |> Inputs.query() |> Query.group_by([:label]) |> Query.mutate(result: ^call)}
  end

  @spec join(Inputs.request()) :: Result.t()
  def join(request) do
    source = Inputs.query(request)
    {left, right} = {Query.select(source, [:key, :x]), Query.select(source, [:id, :label])}

    case String.to_atom(request.how) do
      :cross -> {:batches, Query.join(left, Query.head(right, 2), how: :cross)}
      how -> {:batches, Query.join(left, right, on: [{:key, :id}], how: how)}
    end
  end
end
