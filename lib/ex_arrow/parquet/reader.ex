defmodule ExArrow.Parquet.Reader do
  @moduledoc """
  Reads one Parquet file, or its bytes, with the same scanner as `ExArrow.Dataset`.
  The examples use that module's files.

      iex> path = Path.join(sales(), "year=2026/part-0.parquet")
      iex> {:ok, stream} = Parquet.Reader.from_file(path, columns: ["id"], filters: {:gt, "total", 45})
      iex> stream |> ExArrow.rows() |> Enum.to_list()
      [%{"id" => 5}, %{"id" => 6}]
  """
  alias ExArrow.{Error, Options, Scanner}
  alias ExArrow.Stream.Open

  @doc """
  Reads the footer, and gives an `ExArrow.Stream` of the file's batches.

  #{Options.docs(Open.options(:parquet, :file))}
  """
  @spec from_file(String.t(), keyword()) :: Error.result(ExArrow.Stream.t())
  def from_file(path, opts \\ []), do: Open.stream(:parquet, :file, path, opts)

  @doc """
  Like `from_file/2`, for a file that is in memory.

      iex> bytes = File.read!(Path.join(sales(), "year=2025/part-0.parquet"))
      iex> {:ok, stream} = Parquet.Reader.from_binary(bytes)
      iex> stream |> ExArrow.Stream.next() |> RecordBatch.column("total")
      [10.0, 20.0, 30.0]
  """
  @spec from_binary(binary(), keyword()) :: Error.result(ExArrow.Stream.t())
  def from_binary(binary, opts \\ []), do: Open.stream(:parquet, :binary, binary, opts)

  @doc """
  How many row groups the filter and `:row_groups` keep and skip. If nothing has been read yet,
  this starts the scan; it takes no batch from it.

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
end
