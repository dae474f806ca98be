defmodule ExArrow.Scanner do
  @moduledoc """
  A description of one scan: which columns and rows of a dataset, in batches of what size.

  A scanner is plain data and can be run any number of times. Enumerating it scans afresh and
  cleans up after itself; `to_stream/1` gives a cursor that has statistics and can be shared.
  The examples use the dataset of `ExArrow.Dataset`.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), filter: {:gt, "id", 2})
      iex> Enum.map(scanner, &RecordBatch.column(&1, "id"))
      [[3], [4, 5, 6]]

  Batches come in path order, then file order. None is empty and none spans two files.

  A filter is applied in steps: Hive keys drop files unopened; footer statistics, bloom filters
  and dictionaries drop row groups; the page index drops pages; and what remains is evaluated
  on rows. The steps change the cost and never the rows.
  """
  alias ExArrow.{Dataset, Error, Field, Native, Options, Schema}
  alias ExArrow.Compute.{Expression, Filter}
  alias ExArrow.Scanner.Split

  defstruct [:dataset, :columns, :filter, :batch_size, :partition_keys, :limit, :readahead]

  @type t :: %__MODULE__{
          dataset: Dataset.t(),
          columns: [String.t()] | nil,
          filter: filter() | nil,
          batch_size: pos_integer() | nil,
          partition_keys: [String.t()],
          limit: non_neg_integer() | nil,
          readahead: non_neg_integer() | nil
        }

  @type filter ::
          Expression.t()
          | {:eq | :ne | :gt | :gte | :lt | :lte, Field.name(), Expression.value()}
          | {:and | :or, [filter()]}

  @type stats :: %{
          fragments_discovered: non_neg_integer(),
          fragments_pruned_partition: non_neg_integer(),
          fragments_selected: non_neg_integer(),
          fragments_scanned: non_neg_integer(),
          row_groups_selected: non_neg_integer(),
          row_groups_skipped: non_neg_integer(),
          rows_emitted: non_neg_integer()
        }

  @options [
    columns: [
      type: {:nonempty_list, :name},
      doc: "The columns to give, in this order. The filter may use others. By default, all."
    ],
    filter: [type: :any, doc: "An `ExArrow.Compute.Expression` or a tuple: see `t:filter/0`."],
    batch_size: [
      type: :pos_integer,
      doc: "The most rows in a batch. By default a batch is a row group, cut if it is large."
    ],
    limit: [type: :non_neg_integer, doc: "Stop after this many rows."],
    readahead: [
      type: :non_neg_integer,
      doc: "Bytes to decode ahead of the consumer. `0` opens nothing ahead."
    ]
  ]

  @unstarted %{
    fragments_scanned: 0,
    row_groups_selected: 0,
    row_groups_skipped: 0,
    rows_emitted: 0
  }

  @doc """
  Checks the options against the dataset's schema, without IO.

  ## Options

  #{Options.docs(@options)}

  ## Example

      iex> {:error, message} = Scanner.new(Dataset.open!(sales()), columns: ["totl"])
      iex> message =~ "unknown field"
      true
  """
  @spec new(Dataset.t(), keyword()) :: Error.result(t())
  def new(dataset, opts \\ [])

  def new(%Dataset{} = dataset, opts) do
    keys = Schema.field_names(dataset.partition_schema)

    with {:ok, opts} <- Options.validate(opts, @options),
         {:ok, _tree} <- tree(opts.filter),
         scanner = struct!(%__MODULE__{dataset: dataset, partition_keys: keys}, opts),
         {:ok, _schema} <- check(scanner),
         do: {:ok, scanner}
  end

  def new(other, _opts), do: Error.expected("an %ExArrow.Dataset{}", other)

  @doc """
  The columns that the scan gives.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), columns: ["year", "id"])
      iex> scanner |> Scanner.schema() |> ExArrow.Schema.field_names()
      ["year", "id"]
  """
  @spec schema(t()) :: Schema.t()
  def schema(%__MODULE__{} = scanner), do: Error.unwrap!(check(scanner))
  def schema(other), do: Error.expected!("an %ExArrow.Scanner{}", other)

  @doc """
  Starts a scan, and gives its `ExArrow.Stream`. No file is opened until a batch is asked for.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()))
      iex> {:ok, stream} = Scanner.to_stream(scanner)
      iex> stream |> ExArrow.Stream.next() |> RecordBatch.column("id")
      [1, 2, 3]
      iex> ExArrow.Stream.close(stream)
      :ok
  """
  @spec to_stream(t()) :: Error.result(ExArrow.Stream.t())
  def to_stream(scanner) do
    with {:ok, resource, schema, selected} <- prepare(scanner),
         {:ok, stream} <- Native.scanner_stream(resource) do
      %Dataset{root: root, format: format} = scanner.dataset
      metadata = Map.merge(fragment_counts(scanner, selected), %{root: root, format: format})

      ExArrow.Stream.start(
        stream,
        schema,
        {:dataset, root},
        [:ex_arrow, :dataset, :scan],
        metadata,
        scanner.dataset
      )
    end
  end

  @doc """
  What a scan's stream has done so far, or, for a scanner, a preview without IO.

    * `:fragments_discovered` - files in the dataset.
    * `:fragments_pruned_partition` - those that the filter drops unopened.
    * `:fragments_selected` - the rest.
    * `:fragments_scanned` - files really opened.
    * `:row_groups_selected`, `:row_groups_skipped` - summed over the opened Parquet files.
    * `:rows_emitted` - rows handed to consumers.

  A closed stream gives `{:error, "stream is closed"}`.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), filter: {:eq, "year", 2026})
      iex> Scanner.stats(scanner)
      %{
        fragments_discovered: 2,
        fragments_pruned_partition: 1,
        fragments_selected: 1,
        fragments_scanned: 0,
        row_groups_selected: 0,
        row_groups_skipped: 0,
        rows_emitted: 0
      }
  """
  @spec stats(t() | ExArrow.Stream.t()) :: stats() | {:error, String.t()}
  def stats(%__MODULE__{} = scanner) do
    with {:ok, _resource, _schema, selected} <- prepare(scanner),
         do: Map.merge(@unstarted, fragment_counts(scanner, selected))
  end

  def stats(%ExArrow.Stream{backend: :dataset} = stream), do: ExArrow.Stream.call(stream, :stats)
  def stats(other), do: Error.expected("an %ExArrow.Scanner{} or the stream of one", other)

  @doc """
  Counts the rows that the scan would give, from metadata wherever that settles it.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()), filter: {:gte, "total", 20})
      iex> Scanner.count_rows(scanner)
      {:ok, 5}
  """
  @spec count_rows(t()) :: Error.result(non_neg_integer())
  def count_rows(scanner) do
    with {:ok, resource, _schema, _selected} <- prepare(scanner),
         do: Native.Job.run(&Native.scanner_count(&1, resource))
  end

  @doc """
  Divides the scan into at most `n` scanners of similar byte size, without IO. One after the
  other, they give each of its rows once, in order.

  Only the files that survive partition pruning count. Large Parquet files are divided between
  row groups, so a share of a file that has few of them may be empty. A scanner with a `:limit`
  stays whole, since what one share may give depends on the shares before it.

      iex> {:ok, scanner} = Scanner.new(Dataset.open!(sales()))
      iex> for share <- Scanner.split(scanner, 2), do: Enum.map(ExArrow.rows(share), & &1["id"])
      [[1, 2, 3], [4, 5, 6]]
  """
  @spec split(t(), pos_integer()) :: [t(), ...]
  def split(%__MODULE__{dataset: dataset} = scanner, n) do
    n = Options.argument!(n, :pos_integer, "the number of shares")

    with %{limit: nil} <- scanner,
         [_ | _] = fragments <- Error.unwrap!(selected_fragments(scanner)) do
      for share <- Split.shares(fragments, n, dataset.format == :parquet),
          do: %{scanner | dataset: %{dataset | fragments: share}}
    else
      _indivisible -> [scanner]
    end
  end

  def split(other, _n), do: Error.expected!("an %ExArrow.Scanner{}", other)

  # The scan as native code takes it.
  @doc false
  @spec plan(t()) :: tuple()
  def plan(%__MODULE__{} = scanner) do
    tree = Error.unwrap!(tree(scanner.filter), ArgumentError)
    {scanner.dataset, scanner.columns, tree, scanner.batch_size, scanner.limit, scanner.readahead}
  end

  defp tree(nil), do: {:ok, nil}
  defp tree(filter), do: Filter.to_tree(filter)

  defp prepare(%__MODULE__{} = scanner), do: Native.scanner_new(plan(scanner))
  defp prepare(other), do: Error.expected("an %ExArrow.Scanner{}", other)

  # Names and types do not depend on the files, so this costs the same for any number of them.
  defp check(scanner) do
    with {:ok, _resource, schema, _selected} <- prepare(put_in(scanner.dataset.fragments, [])),
         do: {:ok, schema}
  end

  defp selected_fragments(scanner) do
    with {:ok, resource, _schema, _count} <- prepare(scanner),
         {:ok, indexes} <- Native.scanner_selected(resource) do
      fragments = List.to_tuple(scanner.dataset.fragments)
      {:ok, Enum.map(indexes, &elem(fragments, &1))}
    end
  end

  defp fragment_counts(scanner, selected) do
    discovered = length(scanner.dataset.fragments)

    %{
      fragments_discovered: discovered,
      fragments_pruned_partition: discovered - selected,
      fragments_selected: selected
    }
  end

  defimpl Enumerable do
    def reduce(scanner, acc, fun),
      do: ExArrow.Stream.reduce_once(fn -> @for.to_stream(scanner) end, acc, fun)

    def count(_scanner), do: {:error, __MODULE__}
    def member?(_scanner, _batch), do: {:error, __MODULE__}
    def slice(_scanner), do: {:error, __MODULE__}
  end

  defimpl Inspect do
    def inspect(scanner, opts) do
      keys = [:dataset, :columns, :filter, :batch_size, :limit, :readahead]
      ExArrow.Summary.doc(@for, Enum.map(keys, &{&1, Map.fetch!(scanner, &1)}), opts)
    end
  end
end
