defmodule ExArrow.Write do
  @moduledoc false
  # What the public writers have in common: their options, and the call to native code.

  alias ExArrow.{Error, Native, Options, Schema, Write}

  @shared [:mode, :compression, :row_group_size, :dictionary, :bloom_filters, :spreadsheet]

  @dataset [
             format: [
               type: {:in, [:parquet, :ipc, :csv, :ndjson]},
               default: :parquet,
               doc: "`:parquet`, `:ipc`, `:csv` or `:ndjson`."
             ]
           ] ++ Write.Options.description([:partition_by] ++ @shared ++ [:schema, :storage])

  @single [
            format: [
              type: {:in, [:parquet, :ipc, :csv, :ndjson, :sqlite]},
              doc: "`:parquet`, `:ipc`, `:csv`, `:ndjson` or `:sqlite`, whatever the extension."
            ]
          ] ++ Write.Options.description(@shared ++ [:table, :schema, :storage])

  @type kind :: :dataset | :file
  @type summary :: %{rows: non_neg_integer(), files: [String.t()]}

  @spec options(kind()) :: Options.description()
  def options(:dataset), do: @dataset
  def options(:file), do: @single

  @doc "`Dataset.write/3` and `ExArrow.write/3`."
  @spec to_path(kind(), term(), term(), term()) :: Error.result(summary())
  def to_path(kind, batches, path, opts) do
    with {:ok, path} <- Options.argument(path, :location, "the path"),
         {:ok, opts} <- Options.validate(opts, options(kind)),
         {:ok, outcome} <- run(kind, path, batches, opts),
         do: {:ok, Map.take(outcome, [:rows, :files])}
  end

  @doc "The writers of one format, which take a schema and replace a file that is there."
  @spec with_schema(:file | :binary, term(), term(), term(), map()) ::
          Error.result(Write.Feed.outcome())
  def with_schema(kind, path, schema, batches, opts) do
    with {:ok, path} <- location(kind, path),
         {:ok, schema} <- Schema.cast(schema),
         do: run(kind, path, batches, Map.merge(opts, %{schema: schema, mode: :overwrite}))
  end

  defp location(:binary, nil), do: {:ok, nil}
  defp location(:file, path), do: Options.argument(path, :location, "the path")

  defp run(kind, path, batches, opts) do
    opts = Write.Options.complete(opts)

    with {:ok, format} <- format(path, opts) do
      opts = %{opts | format: format}

      Write.Feed.run(
        batches,
        opts.schema,
        %{path: path, format: format, mode: opts.mode},
        fn schema ->
          Native.Job.run(&Native.write_open(&1, kind, path, schema, opts))
        end
      )
    end
  end

  defp format(path, %{format: nil}), do: Native.write_format(path)
  defp format(_path, %{format: format}), do: {:ok, format}
end
