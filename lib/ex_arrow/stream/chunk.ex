defmodule ExArrow.Stream.Chunk do
  @moduledoc false
  # The batches of one native pull, behind one atomic cursor. The stream process and any number
  # of consumers may hold the same chunk, and each batch is still claimed exactly once. So small
  # batches cost no message each, and a consumer that halts or dies leaves the rest for others.

  alias ExArrow.RecordBatch

  @type item :: {RecordBatch.t(), fragment_path :: String.t() | nil}
  @opaque t :: {:atomics.atomics_ref(), tuple()}

  @spec new([item()]) :: t()
  def new(items), do: {:atomics.new(1, []), List.to_tuple(items)}

  @doc "Takes the next batch, or gives `nil` when all are taken."
  @spec claim(t()) :: item() | nil
  def claim({cursor, items}) do
    position = :atomics.add_get(cursor, 1, 1)
    if position <= tuple_size(items), do: elem(items, position - 1)
  end

  @spec spent?(t()) :: boolean()
  def spent?({cursor, items}), do: :atomics.get(cursor, 1) >= tuple_size(items)

  @doc "The rows claimed so far."
  @spec claimed_rows(t()) :: non_neg_integer()
  def claimed_rows({cursor, items}), do: rows(items, :atomics.get(cursor, 1))

  @doc "Refuses all further claims, and gives the rows that were claimed."
  @spec revoke(t()) :: non_neg_integer()
  def revoke({cursor, items}), do: rows(items, :atomics.exchange(cursor, 1, tuple_size(items)))

  defp rows(items, claims) do
    for index <- 0..(min(claims, tuple_size(items)) - 1)//1, reduce: 0 do
      sum -> sum + elem(elem(items, index), 0).num_rows
    end
  end
end
