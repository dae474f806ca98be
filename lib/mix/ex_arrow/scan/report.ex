defmodule Mix.ExArrow.Scan.Report do
  @moduledoc false
  # The lines that `mix ex_arrow.scan` prints.

  alias ExArrow.{Dataset, Error, RecordBatch, Scanner, Schema}
  alias ExArrow.RecordBatch.Preview
  alias Mix.ExArrow.Scan.Terminal

  @type lines :: [String.t()]

  @indent "  "

  @spec dataset(Dataset.t()) :: lines()
  def dataset(%Dataset{fragments: fragments} = dataset) do
    size = fragments |> Enum.map(& &1.size) |> Enum.sum() |> bytes()
    title = "#{dataset.root}: #{dataset.format}, #{count(length(fragments), "file")}, #{size}"
    [title, "", "Schema" | indent(schema(dataset))]
  end

  @doc "A table of the first `wanted` rows of the batches."
  @spec rows([RecordBatch.t()], non_neg_integer(), pos_integer() | :infinity) :: lines()
  def rows([], _wanted, _width), do: []

  def rows(batches, wanted, width) do
    head = batches |> RecordBatch.concat() |> Error.unwrap!() |> RecordBatch.slice(0, wanted)
    # The table's own mark for the columns that it leaves out needs a place too.
    width = with columns when is_integer(columns) <- width, do: max(columns - 4, 1)
    ["", "First rows" | indent(Preview.lines(head, wanted, width))]
  end

  @spec totals(Scanner.t(), non_neg_integer(), Scanner.stats()) :: lines()
  def totals(scanner, rows, stats) do
    columns = length(Scanner.schema(scanner).fields)
    limited = if rows == scanner.limit, do: " (the limit)"

    [
      "",
      "Dimensions: #{count(rows, "row")}#{limited}, #{count(columns, "column")}",
      "Files: #{number(stats.fragments_discovered)} found, " <>
        "#{number(stats.fragments_pruned_partition)} pruned, " <>
        "#{number(stats.fragments_scanned)} scanned"
      | row_groups(stats)
    ]
  end

  @spec written(%{rows: non_neg_integer(), files: [String.t()]}, String.t()) :: lines()
  def written(%{rows: rows, files: files}, path),
    do: ["Wrote #{count(rows, "row")} to #{path} (#{count(length(files), "file")})"]

  @spec progress(Scanner.stats()) :: String.t()
  def progress(stats) do
    "Scanning: #{number(stats.fragments_scanned)} of #{count(stats.fragments_selected, "file")} " <>
      "opened, #{count(stats.rows_emitted, "row")}"
  end

  defp schema(dataset) do
    keys = Schema.field_names(dataset.partition_schema)
    fields = Dataset.schema(dataset).fields
    names = Enum.map(fields, &Terminal.escape(&1.name))
    width = names |> Enum.map(&String.length/1) |> Enum.max(fn -> 0 end)

    Enum.zip_with(fields, names, fn field, name ->
      "#{String.pad_trailing(name, width)}  #{inspect(field.type, limit: :infinity)}" <>
        if(field.name in keys, do: "  (partition key)", else: "")
    end)
  end

  defp row_groups(%{row_groups_selected: 0, row_groups_skipped: 0}), do: []

  defp row_groups(%{row_groups_selected: selected, row_groups_skipped: skipped}),
    do: ["Row groups in those: #{number(skipped)} skipped, #{number(selected)} selected"]

  defp indent(lines), do: Enum.map(lines, &(@indent <> &1))

  defp count(1, noun), do: "1 #{noun}"
  defp count(n, noun), do: "#{number(n)} #{noun}s"

  defp number(n), do: String.replace(Integer.to_string(n), ~r/\B(?=(\d{3})+$)/, ",")

  defp bytes(size) when size < 1_000, do: count(size, "byte")
  defp bytes(size), do: bytes(size / 1_000, ~w(kB MB GB TB))

  defp bytes(size, [_unit, next | larger]) when size >= 999.95,
    do: bytes(size / 1_000, [next | larger])

  defp bytes(size, [unit | _larger]), do: "#{:erlang.float_to_binary(size, decimals: 1)} #{unit}"
end
