defmodule Load.Data do
  @moduledoc "A dataset whose columns are functions of `id`, so that Elixir knows every answer."

  alias ExArrow.{Dataset, RecordBatch, Scanner}

  @files 16
  @rows 2_000_000

  @type t :: %{directory: String.t(), dataset: Dataset.t(), ids: Range.t()}

  @spec make(String.t(), number()) :: t()
  def make(directory, scale) do
    length = round(@rows * scale / @files)
    root = Path.join(directory, "events")

    for file <- 0..(@files - 1) do
      path = Path.join(root, "part-#{String.pad_leading("#{file}", 2, "0")}.parquet")
      write(path, (file * length)..((file + 1) * length - 1))
    end

    %{directory: directory, dataset: Dataset.open!(root), ids: 0..(@files * length - 1)}
  end

  @spec write(String.t(), Range.t()) :: :ok
  def write(path, ids) do
    {:ok, batch} =
      RecordBatch.from_lists([
        {"id", :int64, Enum.to_list(ids)},
        {"key", :int64, Enum.map(ids, &key/1)},
        {"value", :int64, Enum.map(ids, &value/1)},
        {"label", :utf8, Enum.map(ids, &"event #{&1}")}
      ])

    File.mkdir_p!(Path.dirname(path))
    {:ok, _written} = ExArrow.write(batch, path, row_group_size: 16_384)
    :ok
  end

  @spec key(integer()) :: integer()
  def key(id), do: rem(id, 1000)

  @spec value(integer()) :: integer()
  def value(id), do: rem(id * 7919, 10_007)

  @spec scanner(Dataset.t(), keyword()) :: Scanner.t()
  def scanner(dataset, opts \\ []) do
    {:ok, scanner} = Scanner.new(dataset, opts)
    scanner
  end

  @doc "A checksum of an integer column. It depends on the rows' order, and not on the batches."
  @spec checksum(Enumerable.t(), String.t()) :: non_neg_integer()
  def checksum(batches, name),
    do: Enum.reduce(batches, 0, &:erlang.crc32(&2, RecordBatch.column_binary(&1, name)))

  @doc "The same, of integers."
  @spec checksum(Enumerable.t()) :: non_neg_integer()
  def checksum(integers), do: :erlang.crc32(for n <- integers, into: <<>>, do: <<n::little-64>>)
end
