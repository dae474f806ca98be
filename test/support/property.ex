defmodule ExArrow.Test.Property do
  @moduledoc """
  Checks that scans of random tables, layouts and filters give the oracle's rows, in order.

  A case is one scan. Each table serves many, so its later scans also come from the page cache.
  A table and its cases depend only on the seed and the table's number.
  """

  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  alias ExArrow.{RecordBatch, Scanner}
  alias ExArrow.Test.Property.{Filter, Layout, Oracle, Table}
  alias ExArrow.Test.Scan

  @cases_per_table 100
  @cases_per_long_table 12
  @counters [:rows_emitted, :row_groups_skipped, :pages_skipped, :cache_hits]

  @doc "Gives the numbers of enough tables for this many cases."
  @spec tables(pos_integer) :: [pos_integer]
  def tables(cases) do
    Stream.iterate(1, &(&1 + 1))
    |> Enum.reduce_while({[], 0}, fn
      _number, {numbers, total} when total >= cases -> {:halt, Enum.reverse(numbers)}
      number, {numbers, total} -> {:cont, {[number | numbers], total + elem(plan(number), 1)}}
    end)
  end

  defp plan(number) when rem(number, 50) == 5, do: {:long, @cases_per_long_table}
  defp plan(_number), do: {:short, @cases_per_table}

  @doc """
  Gives a description of each table's first failure, and sums that show what the scans did.
  Only the files of a table that failed are kept.
  """
  @spec run(integer, [pos_integer], Path.t()) :: {[String.t()], %{atom => integer}}
  def run(seed, tables, dir) do
    results =
      tables
      |> Task.async_stream(&check_table(seed, &1, Path.join(dir, "#{&1}")), timeout: :infinity)
      |> Enum.map(fn {:ok, result} -> result end)

    {for({:error, text} <- results, do: text), sum(for {:ok, counts} <- results, do: counts)}
  end

  @spec sum([%{atom => integer}]) :: %{atom => integer}
  def sum(counts), do: Enum.reduce(counts, %{}, &Map.merge(&1, &2, fn _, a, b -> a + b end))

  defp check_table(seed, number, dir) do
    :rand.seed(:exsss, {seed, number, 0})
    {length, cases} = plan(number)
    table = Table.random(length)
    {dataset, layouts} = Layout.write(table, dir)

    try do
      counts = sum(for _ <- 1..cases, do: check_case(table, dataset))
      File.rm_rf!(dir)
      {:ok, counts}
    rescue
      error ->
        {:error,
         """
         EX_ARROW_PROPERTY_SEED=#{seed} EX_ARROW_PROPERTY_TABLE=#{number}, files in #{dir}
         #{Exception.message(error)}
         types: #{inspect(Scan.types(dataset))}
         layouts: #{inspect(layouts)}
         """}
    end
  end

  defp check_case(table, dataset) do
    filter = if chance?(0.97), do: Filter.random(table)
    columns = projection(table)

    opts = [
      filter: filter && Filter.for_scanner(filter),
      columns: columns && Enum.map(columns, & &1.name),
      batch_size: pick([nil, nil, nil, div(table.rows, pick([1, 3, 17])) + 1]),
      limit: if(chance?(0.15), do: between(0, pick([3, table.rows + 1]))),
      readahead: pick([nil, nil, nil, 0, 1, 20_000])
    ]

    rows =
      table |> Oracle.rows(filter || {:constant, true}) |> Enum.take(opts[:limit] || table.rows)

    try do
      check_scan(dataset, opts, columns || table.columns ++ table.keys, rows)
    rescue
      error ->
        reraise "#{Exception.message(error)}\nscan: #{inspect(opts, limit: 200)}", __STACKTRACE__
    end
  end

  defp projection(table) do
    all = table.columns ++ table.keys
    if chance?(0.7), do: all |> Enum.shuffle() |> Enum.take(between(1, 3))
  end

  defp check_scan(dataset, opts, columns, rows) do
    result = Scan.measure!(dataset, opts)
    names = Enum.map(columns, & &1.name)

    for batch <- result.batches do
      size = RecordBatch.num_rows(batch)
      if size not in 1..(opts[:batch_size] || max(size, 1)), do: raise("a batch has #{size} rows")
      same!("column names", RecordBatch.column_names(batch), names)
    end

    for column <- columns do
      same!(
        column.name,
        Scan.values(result, column.name),
        Enum.map(rows, &elem(column.terms, &1))
      )
    end

    if chance?(0.2) do
      count = dataset |> Scan.scanner!(opts) |> Scanner.count_rows()
      same!("count_rows", [count], [{:ok, length(rows)}])
    end

    result.measurements
    |> Map.take(@counters)
    |> Map.merge(%{cases: 1, fragments_pruned: result.stats.fragments_pruned_partition})
  end

  defp same!(_what, same, same), do: :ok

  defp same!(what, got, expected) do
    at = Enum.zip(got, expected) |> Enum.take_while(fn {a, b} -> a === b end) |> length()

    raise "#{what}: got #{length(got)} values and expected #{length(expected)}; from index #{at}, " <>
            "got #{inspect(Enum.slice(got, at, 5))} and expected #{inspect(Enum.slice(expected, at, 5))}"
  end
end
