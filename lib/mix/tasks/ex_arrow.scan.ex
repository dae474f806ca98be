defmodule Mix.Tasks.ExArrow.Scan do
  @shortdoc "Shows, filters or converts a dataset"

  @moduledoc """
  Shows a dataset's schema, its first rows, its dimensions and what a filter prunes.

      mix ex_arrow.scan sales
      mix ex_arrow.scan sales --columns id,total --filter 'year == 2026 and total > 40'
      mix ex_arrow.scan orders.csv --output orders.parquet

  The path is a file, a directory, a glob or an `s3://` URL. Several paths are a list of files.

  If metadata gives the row count, only the first rows are read. Otherwise the scan runs to its
  end, or to `--limit`. Errors and progress go to standard error, and after an error the exit
  status is 1. The project's configuration is loaded, but its application is not started.

  ## Options

  #{Mix.ExArrow.Scan.Arguments.docs()}
  """
  use Mix.Task

  alias ExArrow.{Dataset, Error, Query, RecordBatch, Scanner}
  alias Mix.ExArrow.Scan.{Arguments, Progress, Report, Terminal}

  @requirements ["app.config"]

  @impl true
  def run(argv) do
    if "--help" in argv, do: Mix.Tasks.Help.run(["ex_arrow.scan"]), else: scan(argv)
  rescue
    error in Error -> Mix.raise(Terminal.escape(error.message))
  end

  defp scan(argv) do
    args = Error.unwrap!(Arguments.parse(argv))
    dataset = await(args, "Opening", fn -> Dataset.open!(args.source, args.open) end)
    scanner = Error.unwrap!(Scanner.new(dataset, args.scan))
    print(Report.dataset(dataset))

    stream = Error.unwrap!(Scanner.to_stream(scanner))

    try do
      head = await(args, stream, fn -> head(stream, args.rows) end)
      print(Report.rows(head, args.rows, Terminal.width()))
      finish(args, scanner, stream, head)
    after
      ExArrow.Stream.close(stream)
    end
  end

  defp head(_stream, wanted) when wanted <= 0, do: []

  defp head(stream, wanted) do
    case ExArrow.Stream.next(stream) do
      nil -> []
      {:error, message} -> raise Error, message
      batch -> [batch | head(stream, wanted - RecordBatch.num_rows(batch))]
    end
  end

  defp finish(%{output: nil} = args, scanner, stream, _head) do
    known = await(args, "Counting", fn -> Query.nrow(scanner) end)
    if known == nil, do: await(args, stream, fn -> Stream.run(stream) end)
    stats = Scanner.stats(stream)
    print(Report.totals(scanner, known || stats.rows_emitted, stats))
  end

  # The writer gets the stream, not the scanner, so that one pass also gives the statistics.
  defp finish(%{output: {writer, path, opts}} = args, scanner, stream, head) do
    batches = Stream.concat(head, stream)
    opts = [schema: Scanner.schema(scanner)] ++ opts
    written = await(args, stream, fn -> Error.unwrap!(writer.(batches, path, opts)) end)
    print(Report.totals(scanner, written.rows, Scanner.stats(stream)))
    print(Report.written(written, path))
  end

  defp await(args, %ExArrow.Stream{} = stream, work),
    do: Progress.during(work, fn -> Report.progress(Scanner.stats(stream)) end, args.progress)

  defp await(args, label, work), do: Progress.during(work, fn -> label end, args.progress)

  defp print(lines), do: Enum.each(lines, &Mix.shell().info(Terminal.escape(&1)))
end
