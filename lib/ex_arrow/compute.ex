defmodule ExArrow.Compute do
  @moduledoc """
  Eager operations on one batch. For anything larger or longer, see `ExArrow.Query`.
  """
  alias ExArrow.{Error, Field, Native, Options, RecordBatch, Scanner}
  alias ExArrow.Compute.Filter

  @sort_options [ascending: [type: :boolean, default: true, doc: "Smallest first."]]

  @doc """
  Keeps the rows for which an expression, or a tuple filter, is true.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, nil, 3]})
      iex> {:ok, kept} = Compute.filter(batch, {:gt, "x", 1})
      iex> RecordBatch.column(kept, "x")
      [3]

  The filter may also be a mask: a batch of one boolean column, with as many rows. A `nil` in it
  drops the row.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2, 3]})
      iex> {:ok, mask} = RecordBatch.from_map(%{"keep" => [true, nil, false]})
      iex> {:ok, kept} = Compute.filter(batch, mask)
      iex> RecordBatch.column(kept, "x")
      [1]
  """
  @spec filter(RecordBatch.t(), Scanner.filter() | RecordBatch.t()) ::
          Error.result(RecordBatch.t())
  def filter(batch, %RecordBatch{} = mask) do
    with {:ok, resource} <- RecordBatch.resource(batch),
         {:ok, mask} <- RecordBatch.resource(mask),
         do: RecordBatch.tracked(Native.batch_mask(resource, mask))
  end

  def filter(batch, filter) do
    with {:ok, resource} <- RecordBatch.resource(batch),
         {:ok, tree} <- Filter.to_tree(filter),
         do: RecordBatch.tracked(Native.batch_filter(resource, tree))
  end

  @doc """
  Keeps the named columns, in that order.

      iex> {:ok, batch} = RecordBatch.from_map(%{"a" => [1], "b" => [2], "c" => [3]})
      iex> {:ok, narrow} = Compute.project(batch, ["c", "a"])
      iex> RecordBatch.column_names(narrow)
      ["c", "a"]
  """
  @spec project(RecordBatch.t(), [Field.name()]) :: Error.result(RecordBatch.t())
  def project(batch, names) do
    with {:ok, resource} <- RecordBatch.resource(batch),
         {:ok, names} <- Options.argument(names, {:nonempty_list, :name}, "the columns"),
         do: RecordBatch.tracked(Native.batch_project(resource, names))
  end

  @doc """
  Sorts by one column. The sort is stable, and `nil` is last in both directions.

  #{Options.docs(@sort_options)}

  ## Example

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [2, nil, 3, 1]})
      iex> {:ok, sorted} = Compute.sort(batch, "x", ascending: false)
      iex> RecordBatch.column(sorted, "x")
      [3, 2, 1, nil]
  """
  @spec sort(RecordBatch.t(), Field.name(), keyword()) :: Error.result(RecordBatch.t())
  def sort(batch, name, opts \\ []) do
    with {:ok, resource} <- RecordBatch.resource(batch),
         {:ok, name} <- Options.argument(name, :name, "the column"),
         {:ok, %{ascending: ascending?}} <- Options.validate(opts, @sort_options),
         do: RecordBatch.tracked(Native.batch_sort(resource, name, ascending?))
  end
end
