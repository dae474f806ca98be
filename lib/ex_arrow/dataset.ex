defmodule ExArrow.Dataset do
  @moduledoc """
  A set of files that is read as one table.

  Opening lists the files once and reads one footer. The result is plain data: it holds no
  file or process, needs no closing, and works on any node that sees the same files. Files
  added later are seen by opening it again.

  In the examples, `sales()` is the path of a directory that has three rows of `id` and `total`
  in each of `year=2025/part-0.parquet` and `year=2026/part-0.parquet`.

      iex> {:ok, dataset} = Dataset.open(sales())
      iex> {:ok, scanner} = Dataset.scanner(dataset, columns: ["id"], filter: {:eq, "year", 2026})
      iex> scanner |> ExArrow.rows() |> Enum.to_list()
      [%{"id" => 4}, %{"id" => 5}, %{"id" => 6}]
  """
  alias ExArrow.{Error, Native, Options, Scanner, Schema, Storage}
  alias ExArrow.Dataset.{Fragment, OpenOptions}

  defstruct [
    :root,
    :format,
    :fragments,
    :schema,
    :partition_schema,
    :stored_keys,
    :inferred,
    :settings,
    :storage,
    :bytes
  ]

  @type format :: :parquet | :ipc | :csv | :ndjson | :sqlite | :tiff | :delta

  @type t :: %__MODULE__{
          root: String.t(),
          format: format(),
          fragments: [Fragment.t()],
          schema: Schema.t(),
          partition_schema: Schema.t(),
          stored_keys: [String.t()],
          inferred: boolean(),
          settings: binary(),
          storage: Storage.t(),
          bytes: binary() | nil
        }

  @doc """
  Opens a directory (walked recursively), one file, a glob or a list of files, local or `s3://`.
  A path that exists is never read as a glob. A file that may be data is read, or is an error that
  names it; [Scanning](scanning.md#which-files-are-read) lists those that are passed over.

  ## Options

  #{OpenOptions.docs()}

  ## Example

      iex> {:error, message} = Dataset.open("no/such/directory")
      iex> message =~ "does not exist"
      true
  """
  @spec open(String.t() | [String.t()], keyword()) :: Error.result(t())
  def open(source, opts \\ []) do
    with {:ok, source} <- source(source), do: open_source(source, opts)
  end

  @doc "Like `open/2`, but gives the dataset or raises `ExArrow.Error`."
  @spec open!(String.t() | [String.t()], keyword()) :: t()
  def open!(source, opts \\ []), do: Error.unwrap!(open(source, opts))

  @doc """
  The files, sorted bytewise by path.

      iex> for fragment <- Dataset.fragments(Dataset.open!(sales())), do: fragment.partition_values
      [%{"year" => 2025}, %{"year" => 2026}]
  """
  @spec fragments(t()) :: [Fragment.t()]
  def fragments(%__MODULE__{fragments: fragments}), do: fragments
  def fragments(other), do: Error.expected!("an %ExArrow.Dataset{}", other)

  @doc """
  The files' columns, followed by the partition keys.

      iex> sales() |> Dataset.open!() |> Dataset.schema() |> ExArrow.Schema.field_names()
      ["id", "total", "year"]
  """
  @spec schema(t()) :: Schema.t()
  def schema(%__MODULE__{schema: schema}), do: schema
  def schema(other), do: Error.expected!("an %ExArrow.Dataset{}", other)

  @doc "Describes a scan of the dataset. See `ExArrow.Scanner.new/2`."
  @spec scanner(t(), keyword()) :: Error.result(Scanner.t())
  defdelegate scanner(dataset, opts \\ []), to: Scanner, as: :new

  @doc """
  Streams a scanner, a query, a stream or any enumerable of batches into a directory, local or
  `s3://`, and gives the row count and the new files' paths.

  Nothing shows until every file is whole. [Writing](writing.md) has the guarantees and limits.

  ## Options

  #{Options.docs(ExArrow.Write.options(:dataset))}
  """
  @spec write(Enumerable.t() | ExArrow.RecordBatch.t() | t(), String.t(), keyword()) ::
          Error.result(%{rows: non_neg_integer(), files: [String.t()]})
  def write(batches, path, opts \\ []), do: ExArrow.Write.to_path(:dataset, batches, path, opts)

  @doc false
  @spec open_source({:path, String.t()} | {:files, [String.t()]} | {:bytes, binary()}, keyword()) ::
          Error.result(t())
  def open_source(source, opts) do
    with {:ok, opts} <- OpenOptions.validate(opts),
         do: Native.Job.run(&Native.dataset_open(&1, source, opts))
  end

  defp source([]), do: {:error, "the list of files is empty"}

  defp source(paths) when length(paths) > 0 do
    with {:ok, paths} <- Error.map_ok(paths, &Options.argument(&1, :location, "each file")),
         do: {:ok, {:files, paths}}
  end

  defp source(path) do
    with {:ok, path} <- Options.argument(path, :location, "the source"), do: {:ok, {:path, path}}
  end
end

defimpl Inspect, for: ExArrow.Dataset do
  # Only these fields: `:storage` holds secrets, and `:bytes` a whole file.
  def inspect(dataset, opts) do
    entries = [
      root: dataset.root,
      format: dataset.format,
      fragments: dataset.fragments && length(dataset.fragments),
      columns: dataset.schema
    ]

    ExArrow.Summary.doc(@for, entries, opts)
  end
end
