defmodule ExArrow.Native do
  @moduledoc false
  # The functions of native/nif. Each failure is `{:error, message}`, with a final message.
  # Those whose first argument is a reference are jobs: see `ExArrow.Native.Job`.

  alias ExArrow.{RecordBatch, Schema}

  # The library is loaded at first use, when the configuration is known, not while compiling.
  @compile {:autoload, false}
  @on_load :load

  @type resource :: reference()
  @type result(value) :: ExArrow.Error.result(value)
  @type job :: result(resource())
  @type batch :: result(RecordBatch.t())
  @type expression :: ExArrow.Compute.Expression.tree()
  @type plan :: tuple()

  # A failed hook would only leave "module is not available", so the stubs raise the cause.
  # Public, because Elixir 1.14 drops the functions that only a private hook calls.
  @spec load() :: :ok | :already_loaded
  def load do
    result =
      if :code.get_mode() == :embedded and elem(:init.get_status(), 0) == :starting,
        do: {:error, "the :ex_arrow application is not started"},
        else: load_library()

    with {:error, message} <- result, do: :persistent_term.put(__MODULE__, message)
  end

  # `ExArrow.Application` calls this in a release.
  @spec load_library() :: :ok | :already_loaded | {:error, String.t()}
  def load_library do
    # Only one version of this module can have the library. A deleted one, which is what
    # recompiling leaves, must let go of it. A current one keeps it, and the new one is refused.
    :code.soft_purge(__MODULE__)
    path = Application.app_dir(:ex_arrow, "priv/libex_arrow_nif")

    with {:ok, config} <- ExArrow.Config.read() do
      case :erlang.load_nif(String.to_charlist(path), config) do
        :ok -> :ok
        {:error, {:reload, _already_loaded}} -> :ok
        {:error, {:upgrade, _text}} -> :already_loaded
        {:error, {_reason, text}} -> {:error, "ExArrow's native library did not load: #{text}"}
      end
    end
  end

  defp missing do
    message = :persistent_term.get(__MODULE__, "ExArrow's native library is of another version")
    ExArrow.Error.exception(message)
  end

  @spec schema_new([{String.t(), term()}]) :: result(Schema.t())
  def schema_new(_fields), do: :erlang.nif_error(missing())

  @spec expression_check(expression(), Schema.t()) :: result(ExArrow.Field.type())
  def expression_check(_node, _schema), do: :erlang.nif_error(missing())

  @spec dataset_open(reference(), tuple(), map()) :: job()
  def dataset_open(_ref, _source, _opts), do: :erlang.nif_error(missing())

  @spec fragment_metadata(reference(), String.t(), ExArrow.Storage.t()) :: job()
  def fragment_metadata(_ref, _path, _storage), do: :erlang.nif_error(missing())

  @spec job_cancel(resource()) :: :ok
  def job_cancel(_job), do: :erlang.nif_error(missing())

  @spec scanner_new(tuple()) ::
          {:ok, resource(), Schema.t(), non_neg_integer()} | {:error, String.t()}
  def scanner_new(_scan), do: :erlang.nif_error(missing())

  @spec scanner_selected(resource()) :: result([non_neg_integer()])
  def scanner_selected(_scanner), do: :erlang.nif_error(missing())

  @spec scanner_stream(resource()) :: result(resource())
  def scanner_stream(_scanner), do: :erlang.nif_error(missing())

  @spec scanner_count(reference(), resource()) :: job()
  def scanner_count(_ref, _scanner), do: :erlang.nif_error(missing())

  @spec query_shape(plan()) :: {:ok, Schema.t(), [String.t()]} | {:error, String.t()}
  def query_shape(_plan), do: :erlang.nif_error(missing())

  @spec query_explain(plan()) :: result(String.t())
  def query_explain(_plan), do: :erlang.nif_error(missing())

  @spec query_stream(plan(), non_neg_integer() | nil, String.t() | nil) ::
          {:ok, resource(), Schema.t()} | {:error, String.t()}
  def query_stream(_plan, _memory_limit, _spill_dir), do: :erlang.nif_error(missing())

  @spec query_rows(reference(), plan()) :: job()
  def query_rows(_ref, _plan), do: :erlang.nif_error(missing())

  @spec stream_pull(resource()) ::
          {:batches, [{RecordBatch.t(), String.t() | nil}]}
          | :pending
          | :done
          | {:error, String.t()}
  def stream_pull(_stream), do: :erlang.nif_error(missing())

  @spec stream_counters(resource()) :: %{atom() => non_neg_integer()}
  def stream_counters(_stream), do: :erlang.nif_error(missing())

  @spec stream_close(resource()) :: :ok
  def stream_close(_stream), do: :erlang.nif_error(missing())

  @spec guard_new(pid()) :: resource()
  def guard_new(_pid), do: :erlang.nif_error(missing())

  @spec batch_schema(resource()) :: result(Schema.t())
  def batch_schema(_batch), do: :erlang.nif_error(missing())

  @spec batch_from_lists([{String.t(), term(), list()}]) :: batch()
  def batch_from_lists(_columns), do: :erlang.nif_error(missing())

  @spec batch_from_rows([map()], Schema.t() | [{String.t(), term()}] | nil) :: batch()
  def batch_from_rows(_maps, _schema), do: :erlang.nif_error(missing())

  @spec batch_from_columns([String.t()], [binary()], [term()], non_neg_integer()) :: batch()
  def batch_from_columns(_names, _binaries, _types, _rows), do: :erlang.nif_error(missing())

  @spec batch_from_ipc(binary()) :: batch()
  def batch_from_ipc(_binary), do: :erlang.nif_error(missing())

  @spec batch_concat([resource()]) :: batch()
  def batch_concat(_batches), do: :erlang.nif_error(missing())

  @spec batch_slice(resource(), non_neg_integer(), non_neg_integer()) :: batch()
  def batch_slice(_batch, _offset, _length), do: :erlang.nif_error(missing())

  @spec batch_project(resource(), [String.t()]) :: batch()
  def batch_project(_batch, _names), do: :erlang.nif_error(missing())

  @spec batch_filter(resource(), expression()) :: batch()
  def batch_filter(_batch, _node), do: :erlang.nif_error(missing())

  @spec batch_sort(resource(), String.t(), boolean()) :: batch()
  def batch_sort(_batch, _name, _ascending?), do: :erlang.nif_error(missing())

  @spec batch_to_maps(resource(), non_neg_integer(), non_neg_integer(), :strings | :atoms) ::
          result([map()])
  def batch_to_maps(_batch, _offset, _length, _keys), do: :erlang.nif_error(missing())

  @spec batch_to_columns(resource()) :: result(%{String.t() => list()})
  def batch_to_columns(_batch), do: :erlang.nif_error(missing())

  @spec batch_column(resource(), String.t()) :: result(list())
  def batch_column(_batch, _name), do: :erlang.nif_error(missing())

  @spec batch_column_binary(resource(), String.t()) :: result(binary())
  def batch_column_binary(_batch, _name), do: :erlang.nif_error(missing())

  @spec batch_to_ipc(resource()) :: result(binary())
  def batch_to_ipc(_batch), do: :erlang.nif_error(missing())

  @spec write_format(String.t()) :: result(atom())
  def write_format(_path), do: :erlang.nif_error(missing())

  @spec write_open(reference(), atom(), String.t() | nil, Schema.t(), map()) :: job()
  def write_open(_ref, _kind, _path, _schema, _opts), do: :erlang.nif_error(missing())

  @spec write_push(reference(), resource(), [resource()]) :: job()
  def write_push(_ref, _writer, _batches), do: :erlang.nif_error(missing())

  @spec write_drain(reference(), resource(), resource()) :: job()
  def write_drain(_ref, _writer, _stream), do: :erlang.nif_error(missing())

  @spec write_finish(reference(), resource()) :: job()
  def write_finish(_ref, _writer), do: :erlang.nif_error(missing())

  @spec write_abort(reference(), resource()) :: job()
  def write_abort(_ref, _writer), do: :erlang.nif_error(missing())

  @spec delta_writer(reference(), String.t(), Schema.t(), map()) :: job()
  def delta_writer(_ref, _path, _schema, _opts), do: :erlang.nif_error(missing())

  @spec delta_delete_where(reference(), String.t(), ExArrow.Storage.t(), expression()) :: job()
  def delta_delete_where(_ref, _path, _storage, _node), do: :erlang.nif_error(missing())

  @spec delta_delete_from(reference(), ExArrow.Dataset.t(), tuple()) :: job()
  def delta_delete_from(_ref, _dataset, _selection), do: :erlang.nif_error(missing())

  @spec delta_compact(reference(), String.t(), map()) :: job()
  def delta_compact(_ref, _path, _opts), do: :erlang.nif_error(missing())

  @spec delta_vacuum(reference(), String.t(), map()) :: job()
  def delta_vacuum(_ref, _path, _opts), do: :erlang.nif_error(missing())

  @spec delta_version(binary()) :: result(non_neg_integer())
  def delta_version(_settings), do: :erlang.nif_error(missing())

  @spec memory() :: %{atom() => non_neg_integer()}
  def memory, do: :erlang.nif_error(missing())

  @spec clear_cache() :: :ok
  def clear_cache, do: :erlang.nif_error(missing())

  @spec settings() :: %{atom() => term()}
  def settings, do: :erlang.nif_error(missing())
end
