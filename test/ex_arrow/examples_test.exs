defmodule ExArrow.ExamplesTest do
  # The examples attach global handlers and empty the caches.
  use ExUnit.Case, async: false

  import ExArrow.Test.Samples, only: [sales: 0]
  import ExUnit.CaptureIO

  alias ExArrow.{Compute, Dataset, Parquet, RecordBatch, Scanner}

  doctest ExArrow, only: [rows: 2, memory: 0, clear_cache: 0, settings: 0]
  doctest ExArrow.Compute
  doctest ExArrow.Compute.Expression
  doctest ExArrow.Dataset, only: [:moduledoc, open: 2, fragments: 1, schema: 1]
  doctest ExArrow.Parquet.Reader
  doctest ExArrow.RecordBatch
  doctest ExArrow.Scanner
  doctest ExArrow.Schema
  doctest ExArrow.Stream

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/scanning.md")
    ExUnit.DocTest.doctest_file("docs/telemetry.md")
  end

  describe "examples/scan.exs" do
    test "makes a dataset, scans it, and prints rows and statistics" do
      output = example([])
      assert output =~ "Wrote 400000 rows"
      assert output =~ ~s("id" => 280001)
      assert output =~ "Scanned 120000 rows"
      assert output =~ "fragments_pruned_partition: 2"
      assert output =~ "row_groups_skipped: 3"
    end

    test "scans a named directory" do
      assert example([sales()]) =~ "Scanned 6 rows in 2 batches"
    end
  end

  defp example(arguments) do
    {:__block__, _, [module, _main]} =
      "examples/scan.exs" |> File.read!() |> Code.string_to_quoted!()

    unless Code.ensure_loaded?(Example.Scan), do: Code.compile_quoted(module)
    capture_io(fn -> apply(Example.Scan, :main, [arguments]) end)
  end
end
