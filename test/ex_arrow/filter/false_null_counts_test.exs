defmodule ExArrow.Filter.FalseNullCountsTest do
  @moduledoc "Before 6.0, Arrow's C++ writer gave every dictionary column a null count of zero."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Scanner
  alias ExArrow.Test.{Forge, Peers, Scan}

  @moduletag :tmp_dir

  # Field ids in parquet.thrift: of Statistics, and of FileMetaData.
  @null_count 3
  @created_by 6

  @words ["b", nil, "c", nil, "d", "e", nil, "f"]

  defp write(dir, writer, type, values, opts \\ []) do
    "#{dir}/t.parquet"
    |> Peers.write!([{"x", {:dictionary, :int32, type}, values}], [row_group_size: 4] ++ opts)
    |> Forge.statistics(&Map.put(&1, @null_count, {:i64, 0}))
    |> Forge.footer(&Map.put(&1, @created_by, writer))
  end

  defp assert_keeps(path, filter, kept) do
    assert Scan.column(path, "x", filter) == kept
    assert Scanner.count_rows(Scan.scanner!(path, filter: filter)) == {:ok, length(kept)}
  end

  # The writer called itself parquet-cpp until Arrow 4.0.
  for writer <- [
        "parquet-cpp version 1.5.1-SNAPSHOT",
        "parquet-cpp-arrow version 4.0.1",
        "parquet-cpp-arrow version 5.0.0"
      ] do
    test "is_nil finds the nils of #{writer}", %{tmp_dir: dir} do
      assert_keeps(write(dir, unquote(writer), :utf8, @words), expr(is_nil(x)), [nil, nil, nil])
    end

    test "a filter that every value meets drops the nils of #{writer}", %{tmp_dir: dir} do
      path = write(dir, unquote(writer), :utf8, @words)

      for filter <- [expr(x >= "a"), expr(x != "z"), expr(not is_nil(x))],
          do: assert_keeps(path, filter, ~w(b c d e f))
    end
  end

  test "the counts of numbers are as false, also without the Arrow schema", %{tmp_dir: dir} do
    path = write(dir, "parquet-cpp-arrow version 5.0.0", :int64, [7, nil, 7], store_schema: false)
    assert_keeps(path, expr(is_nil(x)), [nil])
    assert_keeps(path, expr(x == 7), [7, 7])
  end

  test "the counts of later versions still skip row groups", %{tmp_dir: dir} do
    for version <- ~w(6.0.0 10.0.1 27.0.0) do
      path = write(dir, "parquet-cpp-arrow version #{version}", :utf8, ~w(a b c d e))
      assert Scan.run!(path, filter: expr(is_nil(x))).stats.row_groups_skipped == 2
    end
  end
end
