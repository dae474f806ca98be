# Makes a partitioned dataset and scans it, or scans the one that is named:
#
#     mix run examples/scan.exs [PATH]
defmodule Example.Scan do
  alias ExArrow.{Dataset, RecordBatch, Scanner}
  alias ExArrow.Compute.Expression, as: E

  @rows_per_year 100_000

  def main([path]), do: report(path, [])

  def main([]) do
    path = Path.join(System.tmp_dir!(), "ex_arrow_sales_#{System.pid()}")

    recent =
      E.and_(E.gte(E.field("year"), E.scalar(2026)), E.gt(E.field("id"), E.scalar(280_000)))

    try do
      make(path)
      report(path, columns: ["id", "country", "total", "year"], filter: recent)
    after
      File.rm_rf!(path)
    end
  end

  defp make(path) do
    batches = Stream.map(Enum.with_index(2024..2027), &sales/1)
    written = ok!(Dataset.write(batches, path, partition_by: ["year"], row_group_size: 25_000))
    IO.puts("Wrote #{written.rows} rows to #{path}\n")
  end

  defp sales({year, index}) do
    ids = (index * @rows_per_year + 1)..((index + 1) * @rows_per_year)

    ok!(
      RecordBatch.from_lists([
        {"id", :int64, Enum.to_list(ids)},
        {"day", :date32, Enum.map(ids, &Date.add(Date.new!(year, 1, 1), rem(&1, 365)))},
        {"country", :utf8, Enum.map(ids, &elem({"NZ", "AU", "JP"}, rem(&1, 3)))},
        {"total", :float64, Enum.map(ids, &(rem(&1 * 7919, 50_000) / 100))},
        {"year", :int32, List.duplicate(year, @rows_per_year)}
      ])
    )
  end

  defp report(path, opts) do
    dataset = ok!(Dataset.open(path))
    scanner = ok!(Dataset.scanner(dataset, opts))
    IO.inspect(scanner)

    IO.puts("\nFirst rows:")
    scanner |> ExArrow.rows() |> Enum.take(5) |> Enum.each(&IO.inspect/1)

    stream = ok!(Scanner.to_stream(scanner))
    {time, sizes} = :timer.tc(fn -> Enum.map(stream, &RecordBatch.num_rows/1) end)

    IO.puts(
      "\nScanned #{Enum.sum(sizes)} rows in #{length(sizes)} batches, in #{time / 1000} ms:"
    )

    for {name, count} <- Enum.sort(Scanner.stats(stream)), do: IO.puts("  #{name}: #{count}")
    ExArrow.Stream.close(stream)
  end

  defp ok!({:ok, value}), do: value
  defp ok!({:error, message}), do: raise(ExArrow.Error, message)
end

try do
  Example.Scan.main(System.argv())
rescue
  error in ExArrow.Error ->
    IO.puts(:stderr, "error: " <> error.message)
    exit({:shutdown, 1})
end
