defmodule ExArrow.Dataset.OpenOptions do
  @moduledoc false
  # The options of `ExArrow.Dataset.open/2`, and their form for native code.

  alias ExArrow.{Error, Options, Schema, Storage}

  @general [
    format: [
      type: {:in, [:parquet, :ipc, :csv, :ndjson, :sqlite, :tiff, :delta]},
      doc: """
      `:parquet`, `:ipc`, `:csv`, `:ndjson`, `:sqlite`, `:tiff` or `:delta`. By default it comes
      from the files' names or first bytes, or else is `:parquet`; a directory with `_delta_log`
      is a Delta table. When it is given, the files of other known formats are passed over.
      """
    ],
    partitioning: [
      type:
        {:custom, __MODULE__, :partitioning, ":hive, :none or {:hive, schema: [{name, type}]}"},
      default: :hive,
      doc: """
      `:hive` infers keys and their types from `key=value` directories,
      `{:hive, schema: [{name, type}]}` declares them, and `:none` ignores them.
      """
    ],
    schema: [
      type: {:or, [{:in, [:union]}, {:struct, Schema}]},
      doc: """
      By default, the first file's. With an `ExArrow.Schema` no footer is read; `:union` reads
      every footer, or every line of NDJSON, and widens the types.
      """
    ],
    ignore_hidden: [
      type: :boolean,
      default: true,
      doc: "Skip names below the root that start with `.` or `_`."
    ],
    root: [
      type: :location,
      doc: "Where Hive keys start, for globs and lists. Inferred by default."
    ],
    storage: Storage.option(),
    version: [type: :non_neg_integer, doc: "Delta: the snapshot. By default, the newest."],
    types: [
      type: :columns,
      default: [],
      doc: "CSV, NDJSON, SQLite: `%{name => type}`, over the inferred types."
    ]
  ]

  # Each format checks its own options, and refuses those of the others.
  @setting {:or, [:boolean, :non_neg_integer, :name, {:list, :name}]}
  @reader [
    delimiter: [type: @setting, doc: "CSV: the separator. `,` `;` tab and `|` are recognised."],
    header: [type: @setting, doc: "CSV: whether the first line names the columns."],
    quote: [
      type: {:or, [{:in, [nil]}, :string]},
      check_nil: true,
      doc:
        ~S(CSV: the character around a field, `"\""` by default. `nil` for a file without quoting.)
    ],
    escape: [
      type: @setting,
      doc:
        "CSV: the character before a quote within quotes. A backslash is chosen if only that parses."
    ],
    comment: [type: @setting, doc: "CSV: lines that start with this are skipped."],
    keep_empty_rows: [
      type: @setting,
      doc: "CSV: whether a line of bare delimiters is a row of nils, and not skipped."
    ],
    nulls: [
      type: @setting,
      doc: "CSV, NDJSON: the strings that mean `nil`, in place of `NA`, `null` and the like."
    ],
    skip: [type: @setting, doc: "CSV: lines to skip above the header."],
    encoding: [type: @setting, doc: "CSV, NDJSON: the text encoding, if it is not UTF-8."],
    decimal: [type: @setting, doc: "CSV: the decimal separator, where the values leave it open."],
    date_format: [
      type: @setting,
      doc: "CSV, NDJSON, SQLite: how dates are written, if not as in ISO 8601."
    ],
    table: [type: :name, doc: "SQLite: the table, if there are several."]
  ]

  @options @general ++ @reader

  @spec docs() :: String.t()
  def docs, do: Options.docs(@options)

  @spec validate(term()) :: Error.result(map())
  def validate(opts) do
    with {:ok, valid} <- Options.validate(opts, @options) do
      {reader, general} = Map.split(valid, Keyword.keys(@reader))
      # Elsewhere nil means the default, so native code takes `false` for no quoting.
      reader =
        if Keyword.fetch(opts, :quote) == {:ok, nil}, do: %{reader | quote: false}, else: reader

      given = for {key, value} <- reader, value != nil, do: {Atom.to_string(key), value}
      {:ok, Map.put(general, :reader, given)}
    end
  end

  @spec partitioning(term()) :: Error.result(:hive | :none | [{String.t(), term()}]) | :error
  def partitioning(kind) when kind in [:hive, :none], do: {:ok, kind}

  def partitioning({:hive, schema: %Schema{fields: fields}}),
    do: partitioning({:hive, schema: Enum.map(fields, &{&1.name, &1.type})})

  def partitioning({:hive, schema: []}),
    do: {:error, "the schema of option :partitioning is empty; use :hive to infer it, or :none"}

  def partitioning({:hive, schema: keys}) when is_list(keys),
    do: Options.argument(keys, :columns, "the schema of option :partitioning")

  def partitioning(_other), do: :error
end
