defmodule ExArrow.Rows do
  @moduledoc false
  # Turns batches into maps a slice at a time, so that the first row comes at once and the
  # consumer's heap holds only one slice.

  alias ExArrow.{Error, Native, RecordBatch}

  @cells_per_slice 8_192

  @spec stream(Enumerable.t(), :strings | :atoms) :: Enumerable.t()
  def stream(batches, keys) do
    batches
    |> Stream.flat_map(&slices/1)
    |> Stream.flat_map(fn {resource, offset, length} ->
      Error.unwrap!(Native.batch_to_maps(resource, offset, length, keys))
    end)
  end

  defp slices(batch) do
    resource = RecordBatch.resource!(batch)
    step = max(div(@cells_per_slice, max(batch.num_columns, 1)), 1)

    for offset <- 0..(batch.num_rows - 1)//step,
        do: {resource, offset, min(step, batch.num_rows - offset)}
  end
end
