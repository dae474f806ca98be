defmodule ExArrow.Parquet.Reader do
  @moduledoc """
  Reads one Parquet file, or its bytes, with the same scanner as `ExArrow.Dataset`.
  The examples use that module's files.

      iex> path = Path.join(sales(), "year=2026/part-0.parquet")
      iex> {:ok, stream} = Parquet.Reader.from_file(path, columns: ["id"], filters: {:gt, "total", 45})
      iex> stream |> ExArrow.rows() |> Enum.to_list()
      [%{"id" => 5}, %{"id" => 6}]
  """
  alias ExArrow.{Dataset, Error, Options, Scanner, Storage}

  @scan_options [
    columns: [type: {:nonempty_list, :name}, doc: "The columns to give, in this order."],
    filters: [type: :any, doc: "A filter: see `t:ExArrow.Scanner.filter/0`."],
    batch_size: [type: :pos_integer, doc: "The most rows in a batch."]
  ]
  @file_options @scan_options ++ [storage: Storage.option()]
  @one_file [format: :parquet, partitioning: :none]

  @doc """
  Reads the footer, and gives an `ExArrow.Stream` of the file's batches.

  #{Options.docs(@file_options)}
  """
  @spec from_file(String.t(), keyword()) :: Error.result(ExArrow.Stream.t())
  def from_file(path, opts \\ []) do
    with {:ok, path} <- Options.argument(path, :location, "the file"),
         {:ok, valid} <- Options.validate(opts, @file_options),
         do: stream({:files, [path]}, [storage: opts[:storage]] ++ @one_file, valid)
  end

  @doc """
  Like `from_file/2`, for a file that is in memory.

      iex> bytes = File.read!(Path.join(sales(), "year=2025/part-0.parquet"))
      iex> {:ok, stream} = Parquet.Reader.from_binary(bytes)
      iex> stream |> ExArrow.Stream.next() |> RecordBatch.column("total")
      [10.0, 20.0, 30.0]
  """
  @spec from_binary(binary(), keyword()) :: Error.result(ExArrow.Stream.t())
  def from_binary(binary, opts \\ [])

  def from_binary(binary, opts) when is_binary(binary) do
    with {:ok, valid} <- Options.validate(opts, @scan_options),
         do: stream({:bytes, binary}, @one_file, valid)
  end

  def from_binary(other, _opts), do: Error.expected("a binary of Parquet", other)

  @doc """
  How many row groups the filter keeps and skips. If nothing has been read yet, this starts the
  scan; it takes no batch from it.

      iex> path = Path.join(sales(), "year=2025/part-0.parquet")
      iex> {:ok, stream} = Parquet.Reader.from_file(path, filters: {:gt, "id", 100})
      iex> Parquet.Reader.read_stats(stream)
      %{row_groups_total: 1, row_groups_selected: 0, row_groups_skipped: 1}
  """
  @spec read_stats(ExArrow.Stream.t()) ::
          %{
            row_groups_total: non_neg_integer(),
            row_groups_selected: non_neg_integer(),
            row_groups_skipped: non_neg_integer()
          }
          | {:error, String.t()}
  def read_stats(stream) do
    stats =
      with %{fragments_scanned: 0} <- Scanner.stats(stream),
           do: ExArrow.Stream.call(stream, :opened_stats)

    with %{row_groups_selected: selected, row_groups_skipped: skipped} <- stats do
      %{
        row_groups_total: selected + skipped,
        row_groups_selected: selected,
        row_groups_skipped: skipped
      }
    end
  end

  defp stream(source, open_opts, opts) do
    scan_opts = [columns: opts.columns, filter: opts.filters, batch_size: opts.batch_size]

    with {:ok, dataset} <- Dataset.open_source(source, open_opts),
         {:ok, scanner} <- Scanner.new(dataset, scan_opts),
         do: Scanner.to_stream(scanner)
  end
end
