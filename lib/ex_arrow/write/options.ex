defmodule ExArrow.Write.Options do
  @moduledoc false
  # The options that writers pick theirs from. Native code knows which go with which format.

  alias ExArrow.{Options, Schema, Storage}

  @codecs [:none, :snappy, :zstd, :lz4, :gzip]

  @options [
    partition_by: [
      type: {:custom, __MODULE__, :names, "a column name or a list of them"},
      default: [],
      doc: "Columns that become `key=value` directories, outermost first."
    ],
    mode: [
      type: {:in, [:error, :append, :overwrite]},
      default: :error,
      doc: "What to do if there is data already: `:error`, `:append` or `:overwrite`."
    ],
    compression: [
      type:
        {:custom, __MODULE__, :codec,
         "one of :none, :snappy, :zstd, {:zstd, level} with a level from 1 to 22, :lz4, :gzip"},
      doc: """
      `:none` (or `:uncompressed`), `:gzip` (Parquet and text), `:lz4` (Parquet and IPC), `:snappy`
      (Parquet), `:zstd` or `{:zstd, level}`. By default `:snappy` for Parquet, and otherwise `:none`.
      """
    ],
    row_group_size: [
      type: :pos_integer,
      doc: "The most rows in a Parquet row group (262,144) or an IPC record batch (65,536)."
    ],
    dictionary: [
      type: :boolean,
      doc: "Parquet's dictionary encoding. By default it is used where values repeat."
    ],
    bloom_filters: [
      type: {:custom, __MODULE__, :names, "a column name or a list of them"},
      default: [],
      doc: "Parquet columns that get a bloom filter, with 1% false positives."
    ],
    spreadsheet: [
      type: :boolean,
      doc: """
      CSV: `true` writes it for people to open, and escapes every text that a spreadsheet would run
      as a formula. `false` keeps every text as it is. Without the option, such a text in a single
      file is an error that names the cell, and a dataset's files stay exact.
      """
    ],
    table: [type: :name, doc: "The SQLite table. By default it is named after the file."],
    schema: [
      type: {:custom, Schema, :cast, "a schema"},
      doc: """
      The columns to write, as an `ExArrow.Schema` or `[{name, type}]`. By default those of the
      scanner, query or stream, or else of the first batch.
      """
    ],
    storage: Storage.option()
  ]

  @unset Map.new([format: []] ++ @options, fn {key, spec} -> {key, spec[:default]} end)

  @spec description([atom()]) :: Options.description()
  def description(keys), do: Enum.map(keys, &{&1, Keyword.fetch!(@options, &1)})

  @doc "Adds the defaults of the options that a writer does not have."
  @spec complete(map()) :: map()
  def complete(opts), do: Map.merge(@unset, opts)

  @spec names(term()) :: {:ok, [String.t()]} | :error
  def names(names) do
    with {:error, _message} <- Options.argument(List.wrap(names), {:list, :name}, ""), do: :error
  end

  @spec codec(term()) :: {:ok, atom() | {:zstd, 1..22}} | :error
  def codec(:uncompressed), do: {:ok, :none}
  def codec(codec) when codec in @codecs, do: {:ok, codec}
  def codec({:zstd, level} = codec) when level in 1..22, do: {:ok, codec}
  def codec(_other), do: :error
end
