defmodule ExArrow.Native do
  @moduledoc false
  # The functions of native/nif. Each failure is `{:error, message}`, with a final message.
  # Those whose first argument is a reference are jobs: see `ExArrow.Native.Job`.

  import ExArrow.Native.Loader, only: [first_call: 2]

  alias ExArrow.{RecordBatch, Schema}

  # The library takes its configuration once, so the first call loads it, and not this module's
  # own loading: a release, and Mix for a path dependency, do that before config/runtime.exs.
  @compile {:autoload, false}
  @on_load :check_replacement

  @type resource :: reference()
  @type result(value) :: ExArrow.Error.result(value)
  @type job :: result(resource())
  @type batch :: result(RecordBatch.t())
  @type expression :: ExArrow.Compute.Expression.tree()
  @type plan :: tuple()

  # Only one version of this module can have the library, so a current one that has it refuses
  # its replacement. Public, because Elixir 1.14 drops the functions that only a private hook calls.
  @spec check_replacement() :: :ok | :already_loaded
  def check_replacement do
    if :erlang.module_loaded(__MODULE__) and match?({:error, {:upgrade, _text}}, load_library()),
      do: :already_loaded,
      else: :ok
  end

  # The VM loads a library into the module that asks for it. See `ExArrow.Native.Loader`.
  @spec load_library() :: :ok | {:error, String.t() | {atom(), charlist()}}
  def load_library do
    path = Application.app_dir(:ex_arrow, "priv/libex_arrow_nif")

    with {:ok, config} <- ExArrow.Config.read(),
         do: :erlang.load_nif(String.to_charlist(path), config)
  end

  @spec schema_new([{String.t(), term()}]) :: result(Schema.t())
  def schema_new(fields), do: first_call(:schema_new, [fields])

  @spec expression_check(expression(), Schema.t()) :: result(ExArrow.Field.type())
  def expression_check(node, schema), do: first_call(:expression_check, [node, schema])

  @spec dataset_open(reference(), tuple(), map()) :: job()
  def dataset_open(ref, source, opts), do: first_call(:dataset_open, [ref, source, opts])

  @spec fragment_metadata(reference(), String.t(), ExArrow.Storage.t()) :: job()
  def fragment_metadata(ref, path, storage),
    do: first_call(:fragment_metadata, [ref, path, storage])

  @spec job_cancel(resource()) :: :ok
  def job_cancel(job), do: first_call(:job_cancel, [job])

  @spec scanner_new(tuple()) ::
          {:ok, resource(), Schema.t(), non_neg_integer()} | {:error, String.t()}
  def scanner_new(scan), do: first_call(:scanner_new, [scan])

  @spec scanner_selected(resource()) :: result([non_neg_integer()])
  def scanner_selected(scanner), do: first_call(:scanner_selected, [scanner])

  @spec scanner_stream(resource()) :: result(resource())
  def scanner_stream(scanner), do: first_call(:scanner_stream, [scanner])

  @spec scanner_count(reference(), resource()) :: job()
  def scanner_count(ref, scanner), do: first_call(:scanner_count, [ref, scanner])

  @spec query_shape(plan()) :: {:ok, Schema.t(), [String.t()]} | {:error, String.t()}
  def query_shape(plan), do: first_call(:query_shape, [plan])

  @spec query_explain(plan()) :: result(String.t())
  def query_explain(plan), do: first_call(:query_explain, [plan])

  @spec query_stream(plan(), non_neg_integer() | nil, String.t() | nil) ::
          {:ok, resource(), Schema.t()} | {:error, String.t()}
  def query_stream(plan, memory_limit, spill_dir),
    do: first_call(:query_stream, [plan, memory_limit, spill_dir])

  @spec query_rows(reference(), plan()) :: job()
  def query_rows(ref, plan), do: first_call(:query_rows, [ref, plan])

  @spec stream_pull(resource()) ::
          {:batches, [{RecordBatch.t(), String.t() | nil}]}
          | :pending
          | :done
          | {:error, String.t()}
  def stream_pull(stream), do: first_call(:stream_pull, [stream])

  @spec stream_counters(resource()) :: %{atom() => non_neg_integer()}
  def stream_counters(stream), do: first_call(:stream_counters, [stream])

  @spec stream_expect_all(resource()) :: :ok
  def stream_expect_all(stream), do: first_call(:stream_expect_all, [stream])

  @spec stream_close(resource()) :: :ok
  def stream_close(stream), do: first_call(:stream_close, [stream])

  @spec guard_new(pid()) :: resource()
  def guard_new(pid), do: first_call(:guard_new, [pid])

  @spec batch_schema(resource()) :: result(Schema.t())
  def batch_schema(batch), do: first_call(:batch_schema, [batch])

  @spec batch_from_lists([{String.t(), term(), list()}]) :: batch()
  def batch_from_lists(columns), do: first_call(:batch_from_lists, [columns])

  @spec batch_from_rows([map()], Schema.t() | [{String.t(), term()}] | nil) :: batch()
  def batch_from_rows(maps, schema), do: first_call(:batch_from_rows, [maps, schema])

  @spec batch_from_columns([String.t()], [binary()], [term()], non_neg_integer()) :: batch()
  def batch_from_columns(names, binaries, types, rows),
    do: first_call(:batch_from_columns, [names, binaries, types, rows])

  @spec batch_from_ipc(binary()) :: batch()
  def batch_from_ipc(binary), do: first_call(:batch_from_ipc, [binary])

  @spec batch_concat([resource()]) :: batch()
  def batch_concat(batches), do: first_call(:batch_concat, [batches])

  @spec batch_slice(resource(), non_neg_integer(), non_neg_integer()) :: batch()
  def batch_slice(batch, offset, length), do: first_call(:batch_slice, [batch, offset, length])

  @spec batch_project(resource(), [String.t()]) :: batch()
  def batch_project(batch, names), do: first_call(:batch_project, [batch, names])

  @spec batch_filter(resource(), expression()) :: batch()
  def batch_filter(batch, node), do: first_call(:batch_filter, [batch, node])

  @spec batch_mask(resource(), resource()) :: batch()
  def batch_mask(batch, mask), do: first_call(:batch_mask, [batch, mask])

  @spec batch_sort(resource(), String.t(), boolean()) :: batch()
  def batch_sort(batch, name, ascending?), do: first_call(:batch_sort, [batch, name, ascending?])

  @spec batch_to_maps(resource(), non_neg_integer(), non_neg_integer(), :strings | :atoms) ::
          result([map()])
  def batch_to_maps(batch, offset, length, keys),
    do: first_call(:batch_to_maps, [batch, offset, length, keys])

  @spec batch_to_columns(resource()) :: result(%{String.t() => list()})
  def batch_to_columns(batch), do: first_call(:batch_to_columns, [batch])

  @spec batch_column(resource(), String.t()) :: result(list())
  def batch_column(batch, name), do: first_call(:batch_column, [batch, name])

  @spec batch_column_binary(resource(), String.t()) :: result(binary())
  def batch_column_binary(batch, name), do: first_call(:batch_column_binary, [batch, name])

  @spec batch_to_ipc(resource()) :: result(binary())
  def batch_to_ipc(batch), do: first_call(:batch_to_ipc, [batch])

  @spec write_format(String.t()) :: result(atom())
  def write_format(path), do: first_call(:write_format, [path])

  @spec write_open(reference(), atom(), String.t() | nil, Schema.t(), map()) :: job()
  def write_open(ref, kind, path, schema, opts),
    do: first_call(:write_open, [ref, kind, path, schema, opts])

  @spec write_push(reference(), resource(), [resource()]) :: job()
  def write_push(ref, writer, batches), do: first_call(:write_push, [ref, writer, batches])

  @spec write_drain(reference(), resource(), resource()) :: job()
  def write_drain(ref, writer, stream), do: first_call(:write_drain, [ref, writer, stream])

  @spec write_finish(reference(), resource()) :: job()
  def write_finish(ref, writer), do: first_call(:write_finish, [ref, writer])

  @spec write_abort(reference(), resource()) :: job()
  def write_abort(ref, writer), do: first_call(:write_abort, [ref, writer])

  @spec delta_writer(reference(), String.t(), Schema.t(), map()) :: job()
  def delta_writer(ref, path, schema, opts),
    do: first_call(:delta_writer, [ref, path, schema, opts])

  @spec delta_delete_where(reference(), String.t(), ExArrow.Storage.t(), expression()) :: job()
  def delta_delete_where(ref, path, storage, node),
    do: first_call(:delta_delete_where, [ref, path, storage, node])

  @spec delta_delete_from(reference(), ExArrow.Dataset.t(), tuple()) :: job()
  def delta_delete_from(ref, dataset, selection),
    do: first_call(:delta_delete_from, [ref, dataset, selection])

  @spec delta_compact(reference(), String.t(), map()) :: job()
  def delta_compact(ref, path, opts), do: first_call(:delta_compact, [ref, path, opts])

  @spec delta_vacuum(reference(), String.t(), map()) :: job()
  def delta_vacuum(ref, path, opts), do: first_call(:delta_vacuum, [ref, path, opts])

  @spec delta_version(binary()) :: result(non_neg_integer())
  def delta_version(settings), do: first_call(:delta_version, [settings])

  @spec memory() :: %{atom() => non_neg_integer()}
  def memory, do: first_call(:memory, [])

  @spec clear_cache() :: :ok
  def clear_cache, do: first_call(:clear_cache, [])

  @spec settings() :: %{atom() => term()}
  def settings, do: first_call(:settings, [])
end
