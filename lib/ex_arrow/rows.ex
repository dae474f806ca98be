defmodule ExArrow.Rows do
  @moduledoc false
  # Turns batches into maps a slice at a time, so that the first row comes at once and the
  # consumer's heap holds only one slice. The workers build the next few slices of the same batch.

  alias ExArrow.{Error, Native, RecordBatch}

  @cells_per_slice 16_384
  @slices_ahead 6

  @spec stream(Enumerable.t(), :strings | :atoms) :: Enumerable.t()
  def stream(batches, keys) do
    batches
    |> Stream.flat_map(&slices(&1, keys))
    |> Stream.flat_map(&Error.unwrap!/1)
  end

  defp slices(batch, keys) do
    resource = RecordBatch.resource!(batch)
    step = max(div(@cells_per_slice, max(batch.num_columns, 1)), 1)

    if batch.num_rows <= step do
      [Native.batch_to_maps(resource, keys)]
    else
      prepare = &Error.unwrap!(Native.rows_prepare(resource, &1, step, keys))
      Stream.unfold({[], Enum.to_list(0..(batch.num_rows - 1)//step)}, &next(&1, prepare))
    end
  end

  defp next({[], []}, _prepare), do: nil

  defp next({prepared, offsets}, prepare) do
    {due, offsets} = Enum.split(offsets, @slices_ahead - length(prepared))
    [slice | prepared] = prepared ++ Enum.map(due, prepare)
    {take(slice), {prepared, offsets}}
  end

  defp take(slice) do
    ref = make_ref()

    with :ok <- Native.rows_take(slice, ref) do
      receive do
        {^ref, rows} ->
          ExArrow.Stream.hold(slice)
          rows
      end
    end
  end
end
