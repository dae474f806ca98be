defmodule ExArrow.Write.ReleasedFilesTest do
  @moduledoc "Reads the files in `test/fixtures/format_1`, which the first release wrote."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.{Dataset, Delta}
  alias ExArrow.Test.{DeltaTables, EveryType, Scan}

  @dir Path.expand("../../fixtures/format_1", __DIR__)

  defp path(name), do: Path.join(@dir, name)

  defp rows(source) do
    source |> Scan.columns() |> Enum.map(&elem(&1, 1)) |> Enum.zip() |> Enum.sort()
  end

  for name <- ~w(every_type.parquet every_type.arrow every_type.arrows) do
    test name do
      {columns, _bindings} = Code.eval_file(path("every_type.exs"))
      assert Scan.types(path(unquote(name))) == for({name, type, _} <- columns, do: {name, type})
      assert Scan.columns(path(unquote(name))) === EveryType.terms(columns)
    end
  end

  for name <- ~w(floats.parquet floats.arrow) do
    test name do
      path = path(unquote(name))

      assert Scan.columns(path) === [
               {"id", [1, 2, 3, 4, 5, 6, 7, 8]},
               {"x", [1.0, 2.0, 3.0, :nan, :nan, :nan, nil, :neg_infinity]}
             ]

      assert Scan.column(path, "id", expr(x > 3)) == [4, 5, 6]
      assert Scan.column(path, "id", expr(x < 2)) == [1, 8]
      assert Scan.column(path, "id", expr(is_nil(x))) == [7]
      assert Scan.column(path, "x", expr(id == 3)) == [3.0]
    end
  end

  test "the float bounds of floats.parquet skip row groups" do
    result = Scan.run!(path("floats.parquet"), filter: expr(x > 3))
    assert result.stats.row_groups_skipped == 2
  end

  for name <- ~w(numbers.csv numbers.tsv numbers.csv.gz numbers.ndjson) do
    test name do
      assert Scan.columns(path(unquote(name))) === [
               {"n", [nil, 1, nil, -3, nil]},
               {"x", [nil, 1.5, nil, :nan, nil]},
               {"day", [nil, ~D[2026-01-17], nil, ~D[0001-01-01], nil]}
             ]
    end
  end

  for name <- ~w(mixed.csv mixed.csv.gz mixed.ndjson mixed.ndjson.zst mixed.sqlite) do
    test name do
      assert Scan.columns(path(unquote(name))) === [
               {"id", [1, nil, 3, 4]},
               {"name", ["a, \"b\"\r\nc", nil, "", "naïve"]},
               {"ok", [true, nil, false, nil]},
               {"x", [0.1, nil, :infinity, -2.0]},
               {"day", [~D[2026-01-17], nil, ~D[9999-12-31], nil]},
               {"at", [~U[2026-01-17 12:00:00.000001Z], nil, nil, nil]}
             ]
    end
  end

  test "one_number.csv" do
    assert Scan.columns(path("one_number.csv")) === [{"n", [nil, 1, nil, 2, nil]}]
  end

  test "one_text.csv" do
    assert Scan.columns(path("one_text.csv")) === [{"s", [nil, "a", "", nil, "b", nil]}]
  end

  for name <- ~w(lookalikes.csv lookalikes.ndjson) do
    test name do
      assert Scan.columns(path(unquote(name))) === [
               {"missing", ["n/a", "NULL", "\\N"]},
               {"price", ["n/a", "1249.5", "75"]},
               {"dash", ["-", "1", "2"]},
               {"formula", ["=1+1", "@SUM(A1)", "#N/A"]},
               {"flag", ["t", "f", "t"]},
               {"day", ["17/01/2026", "18/01/2026", nil]},
               {"amount", ["(225.0)", "1,500", "1,249.5"]},
               {"path", ["C:\\dir\\", "a\\\"b", "\\\\host\\new"]}
             ]
    end
  end

  test "backslashes.csv" do
    assert Scan.columns(path("backslashes.csv")) === [{"s", ["a\\", ",b\\\\c"]}, {"n", [1, 2]}]
  end

  for {name, year} <- [{"partitioned_parquet", :int32}, {"partitioned_csv", :int64}] do
    test name do
      path = path(unquote(name))

      assert Scan.types(path) ==
               [{"id", :int64}, {"x", :float64}, {"year", unquote(year)}, {"city", :utf8}]

      assert rows(path) === [
               {1, 1.5, 2025, "a/b=c"},
               {2, nil, 2025, "São Paulo"},
               {3, :nan, 2026, "7"},
               {4, 4.0, 2026, nil},
               {5, 5.0, nil, "100%"}
             ]
    end
  end

  describe "the Delta table" do
    @newest [
      {3, 1.5, nil},
      {4, :nan, "a/b"},
      {5, 2.5, nil},
      {8, 4.0, "a/b"},
      {9, 4.5, nil},
      {10, 5.0, "a/b"},
      {11, 5.5, nil}
    ]

    defp copy do
      table = DeltaTables.path()
      File.mkdir_p!(table)
      File.cp_r!(path("delta"), table)
      table
    end

    test "has every version" do
      assert rows(path("delta")) === @newest

      for {version, ids} <- [
            {0, [1, 2, 3, 4, 5, 6]},
            {1, [3, 4, 5, 6]},
            {2, [3, 4, 5, 6, 7, 8, 9, 10]},
            {3, [3, 4, 5, 6, 8, 9, 10]},
            {4, [3, 4, 5, 8, 9, 10]}
          ] do
        dataset = Dataset.open!(path("delta"), version: version)
        assert {version, Enum.sort(Scan.column(dataset, "id"))} == {version, ids}
      end
    end

    test "needs no commit before its checkpoint" do
      table = copy()
      for version <- 0..2, do: File.rm!("#{table}/_delta_log/0000000000000000000#{version}.json")
      assert rows(table) === @newest
    end

    test "takes further changes" do
      table = copy()
      assert {:ok, %{version: 6, rows: 1}} = Delta.delete(table, where: {:eq, "id", 3})
      assert {:ok, %{version: 7}} = Delta.compact(table)
      assert {:ok, _} = Delta.vacuum(table, retention: 0, force: true)
      assert rows(table) === tl(@newest)
    end
  end
end
