defmodule Bench.Queries do
  @moduledoc "The queries over the events."

  import Bench.Inputs, only: [query: 1, query: 2]

  alias Bench.{Inputs, Result}
  alias ExArrow.Query
  require Query

  @spec count(Inputs.request()) :: Result.t()
  def count(request) do
    [rows] = request |> query() |> Query.count() |> Query.pull("n")
    {:count, rows}
  end

  @spec group(Inputs.request()) :: Result.t()
  def group(request), do: {:batches, request |> query() |> totals(request.key)}

  @spec top(Inputs.request()) :: Result.t()
  def top(request),
    do: {:batches, request |> query() |> Query.arrange(desc: amount) |> Query.head(10)}

  @spec join_group(Inputs.request()) :: Result.t()
  def join_group(request) do
    joined = Query.join(query(request), query(request, :members), on: [:user_id])
    {:batches, totals(joined, :segment)}
  end

  @spec sort(Inputs.request()) :: Result.t()
  def sort(request),
    do: {:batches, request |> query() |> Query.select([:id, :amount]) |> Query.arrange(amount)}

  @spec grouped_window(Inputs.request()) :: Result.t()
  def grouped_window(request) do
    {:batches,
     query(request)
     |> Query.filter(^Inputs.expression(request.filter))
     |> Query.select([:id, :country, :amount])
     |> Query.group_by([:country])
     |> Query.mutate(place: rank(amount), centred: amount - mean(amount))}
  end

  defp totals(query, key),
    do: query |> Query.group_by([key]) |> Query.summarise(total: sum(amount), n: n())
end
