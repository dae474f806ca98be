defmodule Bench.Result do
  @moduledoc "What a task gives, and how it is consumed: against the clock, or for the check."

  alias ExArrow.{RecordBatch, Schema}

  @type t ::
          {:batches | :first_batch | :rows, Enumerable.t()}
          | {:maps, [map()]}
          | {:columns, %{String.t() => list()}, Schema.t()}
          | {:count, non_neg_integer()}
          | {:timed, nanoseconds :: non_neg_integer(), rows :: non_neg_integer()}

  @doc "Gives the nanoseconds that the task and its consumer took, and the rows."
  @spec time((-> t())) :: {non_neg_integer(), non_neg_integer()}
  def time(task) do
    began = System.monotonic_time(:nanosecond)
    elapsed = fn -> System.monotonic_time(:nanosecond) - began end

    case task.() do
      {:batches, batches} ->
        rows = Enum.reduce(batches, 0, &(RecordBatch.num_rows(&1) + &2))
        {elapsed.(), rows}

      {:first_batch, batches} ->
        batches |> Stream.map(&{elapsed.(), RecordBatch.num_rows(&1)}) |> Enum.at(0, {0, 0})

      {:rows, maps} ->
        rows = Enum.reduce(maps, 0, fn %{}, count -> count + 1 end)
        {elapsed.(), rows}

      {:maps, maps} ->
        {elapsed.(), length(maps)}

      {:columns, columns, _schema} ->
        {elapsed.(), columns |> Map.values() |> hd() |> length()}

      {:count, rows} ->
        {elapsed.(), rows}

      {:timed, nanoseconds, rows} ->
        {nanoseconds, rows}
    end
  end

  @doc "Hands each batch to `emit`. Terms are made into batches again, so they are checked too."
  @spec emit(t(), (RecordBatch.t() -> any())) :: non_neg_integer()
  def emit({:count, rows}, _emit), do: rows

  def emit(result, emit) do
    Enum.reduce(batches(result), 0, fn batch, rows ->
      emit.(batch)
      rows + RecordBatch.num_rows(batch)
    end)
  end

  @spec ok!({:ok, value} | {:error, String.t()}) :: value when value: term()
  def ok!({:ok, value}), do: value
  def ok!({:error, message}), do: raise(message)

  @doc "The argument of `RecordBatch.from_lists/1`."
  @spec typed_lists(%{String.t() => list()}, Schema.t()) :: [{String.t(), term(), list()}]
  def typed_lists(columns, schema) do
    for field <- Schema.fields(schema), do: {field.name, field.type, columns[field.name]}
  end

  defp batches({:batches, batches}), do: batches
  defp batches({:first_batch, batches}), do: Enum.take(batches, 1)

  defp batches({:columns, columns, schema}),
    do: [columns |> typed_lists(schema) |> RecordBatch.from_lists() |> ok!()]

  defp batches({terms, maps}) when terms in [:rows, :maps],
    do: maps |> Stream.chunk_every(10_000) |> Stream.map(&ok!(RecordBatch.from_rows(&1)))
end
