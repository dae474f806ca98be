defmodule ExArrow.Delta do
  @moduledoc """
  Keeps a table that changes, in the Delta Lake format, on a local disk or in S3.

  Each change is one atomic commit, and is durable when the call returns. Any number of processes
  and nodes may write at once. `ExArrow.Dataset.open/2` reads the table, as a snapshot that later
  commits do not alter. See [Delta tables](delta.md).

  In the examples, `path()` is a new directory, and `ids(range)` a batch with one column, `"id"`.

      iex> table = path()
      iex> {:ok, %{version: 0, rows: 3}} = Delta.write(ids(1..3), table)
      iex> {:ok, %{version: 1, rows: 2}} = Delta.write(ids(4..5), table, mode: :append)
      iex> {:ok, %{version: 2, rows: 1}} = Delta.delete(table, where: {:eq, "id", 2})
      iex> table |> Dataset.open!() |> Query.from() |> Query.pull(:id)
      [1, 3, 4, 5]
  """
  alias ExArrow.{Dataset, Error, Native, Options, Storage, Write}
  alias ExArrow.Compute.Filter
  alias ExArrow.Delta.{Positions, Snapshots}
  alias ExArrow.Native.Job

  @typedoc """
  The version that the call made, and how many rows it wrote, deleted or rewrote. A call with
  nothing to do commits nothing, and gives the newest version.
  """
  @type commit :: %{version: non_neg_integer(), rows: non_neg_integer()}

  @type vacuumed :: %{
          version: non_neg_integer(),
          rows: 0,
          files: [String.t()],
          bytes: non_neg_integer()
        }

  @layout Write.Options.description([:compression, :row_group_size, :bloom_filters, :storage])
  @write Write.Options.description([:mode, :partition_by, :schema]) ++ @layout

  @delete [
    where: [
      type: {:custom, Filter, :to_tree, "a filter"},
      doc: "An expression or a filter tuple. The rows for which it is `true` are deleted."
    ],
    rows: [
      type: {:custom, Positions, :cast, "a range, or a list of positions and ranges"},
      doc: "Positions from 0 in the dataset's scan order: a range, or integers and ranges."
    ],
    storage: Storage.option()
  ]

  @compact [
             target_size: [
               type: :pos_integer,
               default: 128 * 1024 * 1024,
               doc: "Files under half this many bytes are merged, up to this size."
             ]
           ] ++ @layout

  @vacuum [
    retention: [
      type: :non_neg_integer,
      doc: """
      Keeps every version that was the newest within this many seconds. By default the table's
      `delta.deletedFileRetentionDuration`, or else seven days.
      """
    ],
    force: [
      type: :boolean,
      default: false,
      doc: "Allows a `:retention` below that default. Only for when nobody else uses the table."
    ],
    dry_run: [type: :boolean, default: false, doc: "Lists the files, and removes none."],
    storage: Storage.option()
  ]

  @doc """
  Creates the table at `path`, appends to it, or replaces its rows.

  `batches` is a batch, a scanner, a query or any enumerable of batches. To append or overwrite,
  it must have the table's columns and types, in any order. An overwrite from the table's own rows
  fails with "conflict" if another commit has changed them since they were opened.

  ## Options

  #{Options.docs(@write)}

  ## Example

      iex> table = path()
      iex> Delta.write(ids(1..3), table, mode: :append)
      {:ok, %{version: 0, rows: 3}}
      iex> Delta.write(ids(7..8), table, mode: :overwrite)
      {:ok, %{version: 1, rows: 2}}
  """
  @spec write(Enumerable.t() | ExArrow.RecordBatch.t() | Dataset.t(), String.t(), keyword()) ::
          Error.result(commit())
  def write(batches, path, opts \\ []) do
    with {:ok, path, opts} <- arguments(path, opts, @write),
         snapshots = if(opts.mode == :overwrite, do: Snapshots.in_source(batches), else: []),
         open = &open_writer(path, &1, Map.put(native(opts), :snapshots, snapshots)),
         metadata = %{path: path, format: :delta, mode: opts.mode},
         {:ok, outcome} <- Write.Feed.run(batches, opts.schema, metadata, open),
         do: {:ok, Map.take(outcome, [:version, :rows])}
  end

  @doc """
  Deletes rows by recording them in deletion vectors. No data file is rewritten.

  Given a path, `:where` selects rows of the newest version. Given a dataset, `:where` or `:rows`
  selects rows of that snapshot, which are then deleted from the newest version. `rows` in the
  result counts those that were not deleted already.

  ## Options

  #{Options.docs(@delete)}

  ## Example

      iex> table = path()
      iex> {:ok, _} = Delta.write(ids(10..14), table)
      iex> table |> Dataset.open!() |> Delta.delete(rows: [0, 0, 3..4])
      {:ok, %{version: 1, rows: 3}}
      iex> table |> Dataset.open!() |> Query.from() |> Query.pull(:id)
      [11, 12]
  """
  @spec delete(String.t() | Dataset.t(), keyword()) :: Error.result(commit())
  def delete(%Dataset{format: :delta} = dataset, opts) do
    with {:ok, opts} <- Options.validate(opts, @delete),
         {:ok, selection} <- selection(opts) do
      dataset = if opts.storage == [], do: dataset, else: %{dataset | storage: opts.storage}
      Job.run(&Native.delta_delete_from(&1, dataset, selection))
    end
  end

  def delete(%Dataset{} = dataset, _opts), do: not_delta(dataset)

  def delete(path, opts) do
    with {:ok, path, opts} <- arguments(path, opts, @delete) do
      case selection(opts) do
        {:ok, {:where, node}} -> Job.run(&Native.delta_delete_where(&1, path, opts.storage, node))
        {:ok, {:rows, _}} -> {:error, "option :rows counts in a snapshot: pass the open dataset"}
        error -> error
      end
    end
  end

  @doc """
  Merges small files, and rewrites files that have deleted rows. The rows and their order stay
  the same. The old files remain, for older versions, until `vacuum/2` removes them.

  ## Options

  #{Options.docs(@compact)}

  ## Example

      iex> table = path()
      iex> for id <- 1..3, do: Delta.write(ids(id..id), table, mode: :append)
      iex> Delta.compact(table)
      {:ok, %{version: 3, rows: 3}}
      iex> table |> Dataset.open!() |> Dataset.fragments() |> length()
      1
  """
  @spec compact(String.t(), keyword()) :: Error.result(commit())
  def compact(path, opts \\ []) do
    with {:ok, path, opts} <- arguments(path, opts, @compact),
         do: Job.run(&Native.delta_compact(&1, path, native(opts)))
  end

  @doc """
  Removes the data files and deletion vectors that no kept version needs, and gives their paths
  and size. It commits nothing, and leaves the log and all other files alone.

  ## Options

  #{Options.docs(@vacuum)}

  ## Example

      iex> table = path()
      iex> for _ <- 1..2, do: Delta.write(ids(1..3), table, mode: :overwrite)
      iex> Delta.vacuum(table)
      {:ok, %{version: 1, rows: 0, files: [], bytes: 0}}
      iex> {:ok, %{files: files}} = Delta.vacuum(table, retention: 0, force: true)
      iex> length(files)
      1
  """
  @spec vacuum(String.t(), keyword()) :: Error.result(vacuumed())
  def vacuum(path, opts \\ []) do
    with {:ok, path, opts} <- arguments(path, opts, @vacuum),
         do: Job.run(&Native.delta_vacuum(&1, path, opts))
  end

  @doc """
  The version that an open dataset is a snapshot of. Raises for a dataset of another format.

      iex> table = path()
      iex> for _ <- 1..2, do: Delta.write(ids(1..3), table, mode: :append)
      iex> table |> Dataset.open!() |> Delta.version()
      1
  """
  @spec version(Dataset.t()) :: non_neg_integer()
  def version(%Dataset{format: :delta, settings: settings}),
    do: Error.unwrap!(Native.delta_version(settings))

  def version(other) do
    {:error, message} = not_delta(other)
    raise ArgumentError, message
  end

  defp arguments(path, opts, description) do
    with {:ok, path} <- Options.argument(path, :location, "the table's path"),
         {:ok, opts} <- Options.validate(opts, description),
         do: {:ok, path, opts}
  end

  defp native(opts), do: Write.Options.complete(Map.put(opts, :format, :parquet))

  defp open_writer(path, schema, opts), do: Job.run(&Native.delta_writer(&1, path, schema, opts))

  defp selection(%{where: node, rows: nil}) when node != nil, do: {:ok, {:where, node}}
  defp selection(%{where: nil, rows: spans}) when spans != nil, do: {:ok, {:rows, spans}}
  defp selection(_opts), do: {:error, "give exactly one of the options :where and :rows"}

  defp not_delta(other), do: Error.expected("a dataset that is a Delta table", other)
end
