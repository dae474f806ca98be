defmodule ExArrow.Write.Feed do
  @moduledoc false
  # Moves batches into a native writer, and emits the `:write` events. However this ends, the
  # writer is finished or aborted on return. If the process is killed, dropping it aborts.

  alias ExArrow.{Error, Native, Query, RecordBatch, Scanner, Schema, Telemetry}
  alias ExArrow.Native.Job

  @type open :: (Schema.t() -> Error.result(Native.resource()))
  @type outcome :: %{
          rows: non_neg_integer(),
          bytes: non_neg_integer(),
          files: [String.t()],
          version: non_neg_integer() | nil,
          binary: binary() | nil
        }

  @nothing %{rows: 0, bytes: 0, files: 0, spilled_bytes: 0}

  # Small batches travel together, since each hand-over wakes two threads.
  @chunk_batches 64
  @chunk_bytes 256 * 1024

  @doc """
  Writes a batch, a scanner, a query, a stream or any enumerable of batches.

  `open` is called once, with `schema`, or else the source's, or else the first batch's. For an
  empty enumerable of unknown columns it gets a schema without fields.
  """
  @spec run(term(), Schema.t() | nil, map(), open()) :: Error.result(outcome())
  def run(batches, schema, metadata, open) do
    span = Telemetry.start([:ex_arrow, :write], metadata)

    try do
      write(batches, schema, open)
    rescue
      error in Error -> stop(span, {:error, error.message})
    catch
      kind, reason ->
        # The exception is the caller's own, and may hold anything, so it stays out of the event.
        stop(span, {:error, "the batches could not be enumerated"})
        :erlang.raise(kind, reason, __STACKTRACE__)
    else
      result -> stop(span, result)
    end
  end

  defp stop(span, {:ok, outcome, spilled}) do
    counts = %{rows: outcome.rows, bytes: outcome.bytes, files: length(outcome.files)}
    Telemetry.stop(span, Map.put(counts, :spilled_bytes, spilled), %{status: :ok})
    {:ok, outcome}
  end

  defp stop(span, {:error, message} = error) do
    Telemetry.stop(span, @nothing, %{status: :error, error: message})
    error
  end

  defp write(%Scanner{} = scanner, schema, open) do
    with {:ok, resource, own, _selected} <- Native.scanner_new(Scanner.plan(scanner)),
         {:ok, stream} <- Native.scanner_stream(resource),
         do: drain(stream, schema || own, open)
  end

  defp write(%Query{plan: plan}, schema, open) do
    with {:ok, plan} <- Query.Plan.local(plan),
         {:ok, stream, own} <- Native.query_stream(plan, nil, nil),
         do: drain(stream, schema || own, open)
  end

  defp write(%ExArrow.Dataset{} = dataset, schema, open) do
    with {:ok, scanner} <- Scanner.new(dataset), do: write(scanner, schema, open)
  end

  defp write(%RecordBatch{} = batch, schema, open), do: write([batch], schema, open)
  defp write(%ExArrow.Stream{} = stream, nil, open), do: write(stream, stream.schema, open)

  defp write(batches, schema, open) do
    if Enumerable.impl_for(batches) do
      enumerate(batches, schema, open)
    else
      Error.expected("a scanner, a query, a stream or an enumerable of batches", batches)
    end
  end

  # The writer pulls from the native stream itself, so no batch passes through Elixir.
  defp drain(stream, schema, open) do
    with {:ok, writer} <- open.(schema) do
      try do
        with {:ok, _} <- Job.run(&Native.write_drain(&1, writer, stream)),
             do: finish(writer, Native.stream_counters(stream).spilled_bytes)
      after
        abort(writer)
      end
    end
  after
    Native.stream_close(stream)
  end

  # The writer may be opened within the enumeration, where an exception would lose the
  # accumulator. So it is kept in the process dictionary, from where it can always be aborted.
  defp enumerate(batches, schema, open) do
    key = {__MODULE__, make_ref()}

    writer = fn schema ->
      with nil <- Process.get(key),
           do: tap(Error.unwrap!(open.(schema.())), &Process.put(key, &1))
    end

    try do
      if schema, do: writer.(fn -> schema end)

      rest =
        Enum.reduce(batches, [], fn batch, chunk ->
          resource = RecordBatch.resource!(batch)
          add(writer.(fn -> nullable(batch) end), chunk, {resource, batch.bytes})
        end)

      writer = writer.(fn -> %Schema{fields: []} end)
      push(writer, rest)
      finish(writer, 0)
    after
      abort(Process.delete(key))
    end
  end

  # The first batch cannot promise that the others have no nil.
  defp nullable(batch),
    do: %Schema{fields: Enum.map(RecordBatch.schema(batch).fields, &%{&1 | nullable: true})}

  defp add(writer, chunk, entry) do
    chunk = [entry | chunk]
    bytes = chunk |> Enum.map(&elem(&1, 1)) |> Enum.sum()

    if bytes < @chunk_bytes and length(chunk) < @chunk_batches,
      do: chunk,
      else: push(writer, chunk)
  end

  defp push(_writer, []), do: []

  defp push(writer, chunk) do
    resources = chunk |> Enum.reverse() |> Enum.map(&elem(&1, 0))
    Error.unwrap!(Job.run(&Native.write_push(&1, writer, resources)))
    []
  end

  defp finish(writer, spilled) do
    with {:ok, outcome} <- Job.run(&Native.write_finish(&1, writer)), do: {:ok, outcome, spilled}
  end

  # A finished writer has nothing left to abort.
  defp abort(nil), do: :ok
  defp abort(writer), do: Job.run(&Native.write_abort(&1, writer))
end
