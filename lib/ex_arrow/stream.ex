defmodule ExArrow.Stream do
  @moduledoc """
  A running scan or query: one cursor over its batches.

  The stream is `Enumerable`. Halting does not close it, and a later call resumes where the
  last one stopped. Several processes may take from it, and each batch goes to one of them.
  The examples use the dataset of `ExArrow.Dataset`.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), batch_size: 2)
      iex> {:ok, stream} = Scanner.to_stream(scanner)
      iex> stream |> Enum.take(1) |> Enum.map(&RecordBatch.column(&1, "id"))
      [[1, 2]]
      iex> Enum.map(stream, &RecordBatch.column(&1, "id"))
      [[3], [4, 5], [6]]
      iex> ExArrow.Stream.next(stream)
      nil
      iex> ExArrow.Stream.close(stream)
      :ok
      iex> ExArrow.Stream.next(stream)
      {:error, "stream is closed"}

  Behind it is a process, the `:resource`, which is linked to nothing. It lives, also after the
  last batch, until `close/1`, or until no process on its node holds the struct any more.
  No call has a timeout.
  """
  alias ExArrow.{Collector, Error, Native, Options, RecordBatch, Schema, Telemetry}
  alias ExArrow.Stream.{Chunk, Open, Server}

  @enforce_keys [:backend, :resource, :source, :schema, :guard, :snapshots]
  defstruct @enforce_keys

  @type t :: %__MODULE__{
          backend: atom(),
          snapshots: [{String.t(), binary()}],
          resource: pid(),
          source: {atom(), term()},
          schema: Schema.t(),
          guard: reference()
        }

  @fragment_counts [:fragments_discovered, :fragments_pruned_partition, :fragments_selected]
  @stream "an %ExArrow.Stream{}"

  @doc """
  Streams one Parquet file, local or `s3://`. It is `ExArrow.Parquet.Reader.from_file/2`.

  #{Options.docs(Open.options(:parquet, :file))}
  """
  @spec from_parquet(String.t(), keyword()) :: Error.result(t())
  def from_parquet(path, opts \\ []), do: Open.stream(:parquet, :file, path, opts)

  @doc "Like `from_parquet/2`, for a file that is in memory."
  @spec from_parquet_binary(binary(), keyword()) :: Error.result(t())
  def from_parquet_binary(binary, opts \\ []), do: Open.stream(:parquet, :binary, binary, opts)

  @doc "Like `from_parquet/2`, for several files, in the order given. Options apply to each."
  @spec from_parquet_files([String.t(), ...], keyword()) :: Error.result(t())
  def from_parquet_files(paths, opts \\ []), do: Open.stream(:parquet, :files, paths, opts)

  @doc """
  Like `from_parquet_files/2`, for the Parquet files below a directory, in path order. The columns
  are the files' own; `ExArrow.Dataset.open/2` also gives those of `key=value` directories.

      iex> {:ok, stream} = ExArrow.Stream.from_parquet_dir(sales(), columns: ["id"])
      iex> Enum.map(stream, &RecordBatch.column(&1, "id"))
      [[1, 2, 3], [4, 5, 6]]
  """
  @spec from_parquet_dir(String.t(), keyword()) :: Error.result(t())
  def from_parquet_dir(path, opts \\ []), do: Open.stream(:parquet, :directory, path, opts)

  @doc """
  Streams one Arrow IPC file, local or `s3://`, in the file format or the stream format.

  #{Options.docs(Open.options(:ipc, :file))}
  """
  @spec from_ipc_file(String.t(), keyword()) :: Error.result(t())
  def from_ipc_file(path, opts \\ []), do: Open.stream(:ipc, :file, path, opts)

  @doc """
  Like `from_ipc_file/2`, for Arrow IPC that is in memory.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2]})
      iex> {:ok, stream} = batch |> RecordBatch.to_ipc() |> ExArrow.Stream.from_ipc()
      iex> Enum.map(stream, &RecordBatch.column(&1, "x"))
      [[1, 2]]
  """
  @spec from_ipc(binary(), keyword()) :: Error.result(t())
  def from_ipc(binary, opts \\ []), do: Open.stream(:ipc, :binary, binary, opts)

  @doc """
  Waits for the next batch. Gives `nil` at the end, and ever after.

  The rows before a bad file are delivered first. An error is final: later calls repeat it.
  """
  @spec next(t()) :: RecordBatch.t() | nil | {:error, String.t()}
  def next(%__MODULE__{} = stream) do
    with {:batch, item, _lease} <- request(stream, :next), do: deliver(stream, item)
  end

  def next(other), do: Error.expected!(@stream, other)

  @doc """
  The columns of every batch, also when there is none.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), columns: ["id"], limit: 0)
      iex> {:ok, stream} = Scanner.to_stream(scanner)
      iex> {:ok, schema} = ExArrow.Stream.schema(stream)
      iex> {ExArrow.Schema.field_names(schema), ExArrow.Stream.to_list(stream)}
      {["id"], []}
  """
  @spec schema(t()) :: {:ok, Schema.t()}
  def schema(%__MODULE__{schema: schema}), do: {:ok, schema}
  def schema(other), do: Error.expected!(@stream, other)

  @doc "The remaining batches, read ahead at once. Raises `ExArrow.Error`, as enumerating does."
  @spec to_list(t()) :: [RecordBatch.t()]
  def to_list(%__MODULE__{} = stream), do: stream |> expect_all() |> Enum.to_list()
  def to_list(other), do: Error.expected!(@stream, other)

  # A consumer that will take everything needs no file kept closed for it.
  @doc false
  @spec expect_all(t()) :: t()
  def expect_all(stream) do
    GenServer.cast(stream.resource, :expect_all)
    stream
  end

  @doc """
  Cancels the work under way and stops the process. Closing again does nothing. Consumers that
  are waiting get `{:error, "stream is closed"}`; batches already taken stay valid.
  """
  @spec close(t()) :: :ok
  def close(%__MODULE__{resource: pid} = stream) do
    monitor = Process.monitor(pid)
    call(stream, :close)
    receive do: ({:DOWN, ^monitor, _, _, _} -> :ok)
  end

  def close(other), do: Error.expected!(@stream, other)

  # Emits `prefix ++ [:start]` and puts a process behind a native stream, which emits the stop.
  # The source's tag is the backend. It is also the source of batches that have no path.
  @doc false
  @spec start(Native.resource(), Schema.t(), {atom(), term()}, [atom()], map(), term()) ::
          {:ok, t()}
  def start(resource, schema, {backend, _} = source, prefix, metadata, plan) do
    span = Telemetry.start(prefix, metadata)
    {pid, guard} = Server.start(resource, span, Map.take(metadata, @fragment_counts))

    {:ok,
     %__MODULE__{
       backend: backend,
       resource: pid,
       source: source,
       schema: schema,
       guard: guard,
       snapshots: ExArrow.Delta.Snapshots.in_source(plan)
     }}
  end

  @doc false
  @spec call(t(), Server.request()) :: term()
  def call(%__MODULE__{resource: pid, guard: guard}, request) do
    GenServer.call(pid, request, :infinity)
  catch
    :exit, {reason, _call} when reason != :calling_self -> {:error, "stream is closed"}
  after
    # Without a later use, the guard could be collected, and the stream stop, while we wait.
    __MODULE__.hold(guard)
  end

  # Called by its full name, so that the compiler cannot see that it does nothing.
  @doc false
  @spec hold(reference()) :: :ok
  def hold(_guard), do: :ok

  # `Enumerable.reduce/3` over a stream that `start` opens and that is closed however it ends.
  @doc false
  @spec reduce_once((-> Error.result(t())), Enumerable.acc(), Enumerable.reducer()) ::
          Enumerable.result()
  def reduce_once(_start, {:halt, acc}, _fun), do: {:halted, acc}

  def reduce_once(start, {:suspend, acc}, fun),
    do: {:suspended, acc, &reduce_once(start, &1, fun)}

  def reduce_once(start, acc, fun) do
    stream = Error.unwrap!(start.())
    closing(stream, &reduce(stream, nil, &1, fun), acc)
  end

  @doc false
  @spec reduce(t(), Chunk.t() | nil, Enumerable.acc(), Enumerable.reducer()) ::
          Enumerable.result()
  def reduce(_stream, _lease, {:halt, acc}, _fun), do: {:halted, acc}

  def reduce(stream, lease, {:suspend, acc}, fun),
    do: {:suspended, acc, &reduce(stream, lease, &1, fun)}

  def reduce(stream, nil, {:cont, acc}, fun) do
    case request(stream, :lease) do
      {:batch, item, lease} -> reduce(stream, lease, fun.(deliver(stream, item), acc), fun)
      nil -> {:done, acc}
      {:error, message} -> raise Error, message
    end
  end

  def reduce(stream, lease, {:cont, acc}, fun) do
    case Chunk.claim(lease) do
      nil -> reduce(stream, nil, {:cont, acc}, fun)
      item -> reduce(stream, lease, fun.(deliver(stream, item), acc), fun)
    end
  end

  defp closing(stream, continue, acc) do
    continue.(acc)
  catch
    kind, reason ->
      close(stream)
      :erlang.raise(kind, reason, __STACKTRACE__)
  else
    {:suspended, acc, continue} ->
      {:suspended, acc, &closing(stream, continue, &1)}

    result ->
      close(stream)
      result
  end

  defp request(stream, request) do
    Collector.settle()
    call(stream, request)
  end

  defp deliver(stream, {batch, path}) do
    Telemetry.emit(
      [:ex_arrow, :stream, :batch],
      %{rows: batch.num_rows, columns: batch.num_columns, batch_count: 1, bytes: batch.bytes},
      %{source: if(path, do: {:dataset, path}, else: stream.source)}
    )

    Collector.track(batch)
  end

  defimpl Enumerable do
    def reduce(stream, acc, fun), do: @for.reduce(stream, nil, acc, fun)
    def count(_stream), do: {:error, __MODULE__}
    def member?(_stream, _batch), do: {:error, __MODULE__}
    def slice(_stream), do: {:error, __MODULE__}
  end

  defimpl Inspect do
    def inspect(stream, opts) do
      entries = [source: stream.source, resource: stream.resource, columns: stream.schema]
      ExArrow.Summary.doc(@for, entries, opts)
    end
  end
end
