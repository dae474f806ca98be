defmodule ExArrow.Stream.Open do
  @moduledoc false
  # Opens files or bytes, and starts their scan, in one call. The columns are the files' own.

  alias ExArrow.{Dataset, Error, Options, Scanner, Storage}

  @type kind :: :file | :files | :directory | :binary

  @scan [
    columns: [type: {:nonempty_list, :name}, doc: "The columns to give, in this order."],
    filters: [type: :any, doc: "A filter: see `t:ExArrow.Scanner.filter/0`."],
    batch_size: [type: :pos_integer, doc: "The most rows in a batch."]
  ]

  @row_groups [
    type: {:list, :non_neg_integer},
    doc: "The row groups to read, counted from 0, in this order. By default, all."
  ]

  @spec options(:parquet | :ipc, kind()) :: Options.description()
  def options(:ipc, :binary), do: @scan
  def options(:parquet, :binary), do: @scan ++ [row_groups: @row_groups]
  def options(format, _path), do: options(format, :binary) ++ [storage: Storage.option()]

  @spec stream(:parquet | :ipc, kind(), term(), term()) :: Error.result(ExArrow.Stream.t())
  def stream(format, kind, source, opts) do
    with {:ok, source} <- source(kind, source),
         {:ok, valid} <- Options.validate(opts, options(format, kind)),
         open_opts = [format: format, partitioning: :none] ++ Keyword.take(opts, [:storage]),
         {:ok, dataset} <- Dataset.open_source(source, open_opts),
         {:ok, dataset} <- dataset |> in_order(source) |> only_row_groups(valid[:row_groups]),
         scan_opts = [columns: valid.columns, filter: valid.filters, batch_size: valid.batch_size],
         {:ok, scanner} <- Scanner.new(dataset, scan_opts),
         do: Scanner.to_stream(scanner)
  end

  defp source(:binary, bytes) when is_binary(bytes), do: {:ok, {:bytes, bytes}}
  defp source(:binary, other), do: Error.expected("a file's contents as a binary", other)

  defp source(:file, path) do
    with {:ok, path} <- Options.argument(path, :location, "the file"), do: {:ok, {:files, [path]}}
  end

  defp source(:files, paths) do
    with {:ok, paths} <- Options.argument(paths, {:nonempty_list, :location}, "the files"),
         do: {:ok, {:files, paths}}
  end

  defp source(:directory, path) do
    with {:ok, path} <- Options.argument(path, :location, "the directory"),
         do: {:ok, {:path, path}}
  end

  # A dataset's files are sorted by path.
  defp in_order(dataset, {:files, paths}) do
    by_path = Map.new(dataset.fragments, &{&1.path, &1})
    %{dataset | fragments: Enum.map(paths, &Map.fetch!(by_path, &1))}
  end

  defp in_order(dataset, _source), do: dataset

  defp only_row_groups(dataset, nil), do: {:ok, dataset}

  # Counting reads only footers, and finds an index that is out of range before any row is given.
  defp only_row_groups(dataset, indexes) do
    dataset = %{dataset | fragments: Enum.map(dataset.fragments, &%{&1 | part: indexes})}

    with {:ok, scanner} <- Scanner.new(dataset),
         {:ok, _rows} <- Scanner.count_rows(scanner),
         do: {:ok, dataset}
  end
end
