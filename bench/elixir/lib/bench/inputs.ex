defmodule Bench.Inputs do
  @moduledoc "A request's tables and filter as ExArrow values. Repeats keep what they open."

  import Bench.Result, only: [ok!: 1]

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.{Dataset, Query, RecordBatch, Scanner}

  @type request :: map()

  @spec dataset(request(), atom()) :: Dataset.t()
  def dataset(request, name \\ :source) do
    %{path: path, format: format} = Map.fetch!(request.tables, name)

    keep(request, path, fn ->
      options = request |> Map.take([:version]) |> Keyword.new()
      Dataset.open!(path, [format: String.to_atom(format)] ++ options)
    end)
  end

  @spec scanner(request()) :: Scanner.t()
  def scanner(request) do
    filter = request.filter && expression(request.filter)
    request |> dataset() |> Dataset.scanner(columns: request.columns, filter: filter) |> ok!()
  end

  @doc "The request's scan, as one batch in memory."
  @spec batch(request()) :: RecordBatch.t()
  def batch(request) do
    keep(request, :batch, fn ->
      request |> scanner() |> Enum.to_list() |> RecordBatch.concat() |> ok!()
    end)
  end

  @spec query(request(), atom()) :: Query.t()
  def query(request, name \\ :source)
  def query(%{in_memory: true} = request, :source), do: request |> batch() |> Query.from()
  def query(request, name), do: request |> dataset(name) |> Query.from()

  @spec expression(list()) :: E.t()
  def expression(["and", parts]),
    do: parts |> Enum.map(&expression/1) |> Enum.reduce(&E.and_(&2, &1))

  def expression(["or", parts]),
    do: parts |> Enum.map(&expression/1) |> Enum.reduce(&E.or_(&2, &1))

  def expression(["in", name, values]), do: E.in_(E.field(name), values)

  def expression([op, name, value]),
    do: E.call(String.to_atom(op), [E.field(name), E.scalar(value)])

  @doc "Makes a value once for all repeats. A persistent term is read without being copied."
  @spec keep(request(), term(), (-> value)) :: value when value: term()
  def keep(%{repeat: false}, _key, make), do: make.()

  def keep(_request, key, make) do
    with nil <- :persistent_term.get({__MODULE__, key}, nil) do
      :persistent_term.put({__MODULE__, key}, make.())
      :persistent_term.get({__MODULE__, key})
    end
  end

  @spec forget() :: :ok
  def forget do
    for {{__MODULE__, _} = key, _value} <- :persistent_term.get(), do: :persistent_term.erase(key)
    :ok
  end
end
