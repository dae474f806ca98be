defmodule ExArrow.Query.Run do
  @moduledoc false
  # Runs a plan, through the same stream process as a scan.

  alias ExArrow.{Error, Native, Options, RecordBatch, Schema}
  alias ExArrow.Query.Plan

  @options [
    memory_limit: [
      type: :pos_integer,
      doc: """
      Bytes that sorts, groups, joins and windows may hold before they spill to disk.
      By default all queries share the node's `:memory_limit`.
      """
    ],
    spill_dir: [type: :path, doc: "Where to spill. By default, the node's `:spill_dir`."]
  ]

  @spec options() :: Options.description()
  def options, do: @options

  @spec to_stream(Plan.t(), keyword()) :: Error.result(ExArrow.Stream.t())
  def to_stream(plan, opts) do
    with {:ok, opts} <- Options.validate(opts, @options),
         {:ok, plan} <- Plan.local(plan),
         {:ok, resource, schema} <- Native.query_stream(plan, opts.memory_limit, opts.spill_dir) do
      roots = Plan.roots(plan)
      metadata = Map.merge(opts, %{roots: roots, verbs: Plan.verbs(plan)})

      ExArrow.Stream.start(
        resource,
        schema,
        {:query, roots},
        [:ex_arrow, :query],
        metadata,
        Plan.datasets(plan)
      )
    end
  end

  @doc "A lazy enumerable of the batches, which cleans up however a pass ends."
  @spec batches(Plan.t(), keyword()) :: Enumerable.t()
  def batches(plan, opts),
    do: &ExArrow.Stream.reduce_once(fn -> to_stream(plan, opts) end, &1, &2)

  @doc "Like `batches/2`, for a consumer that will take them all."
  @spec all_batches(Plan.t(), keyword()) :: Enumerable.t()
  def all_batches(plan, opts) do
    start = fn ->
      with {:ok, stream} <- to_stream(plan, opts), do: {:ok, ExArrow.Stream.expect_all(stream)}
    end

    &ExArrow.Stream.reduce_once(start, &1, &2)
  end

  @spec collect(Plan.t(), Schema.t(), keyword()) :: RecordBatch.t()
  def collect(plan, schema, opts) do
    case Enum.to_list(all_batches(plan, opts)) do
      [] ->
        Error.unwrap!(RecordBatch.from_lists(Enum.map(schema.fields, &{&1.name, &1.type, []})))

      [batch] ->
        batch

      batches ->
        Error.unwrap!(RecordBatch.concat(batches))
    end
  end
end
