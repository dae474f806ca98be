defmodule ExArrow.Peers.OldWritersTest do
  @moduledoc "Reads what old releases of Polars, DuckDB and pyarrow write."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Test.{EveryType, Releases, Scan}

  @moduletag :tmp_dir

  @plain [
    {"id", :int64, [1, 2, 3, 4]},
    {"x", :float64, [1.5, nil, -0.25, 1.0e300]},
    {"name", :utf8, ["a, \"b\"", nil, "two\nlines", "naïve, \\"]},
    {"ok", :boolean, [true, false, nil, true]},
    {"day", :date32, [~D[2026-01-17], nil, ~D[1969-12-31], nil]}
  ]

  defp assert_reads(release, path, form, columns) do
    got = Scan.columns(Releases.write!(release, path, form, columns))
    assert Enum.map(got, &elem(&1, 0)) == Enum.map(columns, &elem(&1, 0))
    for {got, expected} <- Enum.zip(got, EveryType.terms(columns)), do: assert(got === expected)
  end

  for {_peer, library} = release <- Releases.old() do
    @release release

    describe Releases.name(release) do
      test "writes Parquet that we read", %{tmp_dir: dir} do
        assert_reads(@release, "#{dir}/t.parquet", :parquet, Releases.columns())
      end

      test "writes statistics that lose no row", %{tmp_dir: dir} do
        columns = [
          {"id", :int64, [1, 2, 3, 4]},
          {"x", :float64, [2.0, :nan, nil, 1.0]},
          {"u", :uint64, [1, 2 ** 63 + 1, nil, 5]},
          {"s", :utf8, ["z", "é", nil, "a"]}
        ]

        path = Releases.write!(@release, "#{dir}/t.parquet", :parquet, columns)

        for {filter, ids} <- [
              {expr(x > 5), [2]},
              {expr(x < 2), [4]},
              {expr(u > 5), [2]},
              {expr(u == 1), [1]},
              {expr(s > "z"), [2]},
              {expr(s == "a"), [4]},
              {expr(is_nil(x) and is_nil(u) and is_nil(s)), [3]}
            ] do
          assert {to_string(filter), Scan.column(path, "id", filter)} == {to_string(filter), ids}
        end
      end

      test "writes CSV that we read", %{tmp_dir: dir} do
        assert_reads(@release, "#{dir}/t.csv", :csv, @plain)
      end

      if library != :pyarrow do
        test "writes NDJSON that we read", %{tmp_dir: dir} do
          assert_reads(@release, "#{dir}/t.ndjson", :ndjson, @plain)
        end
      end

      if library != :duckdb do
        test "writes IPC files that we read", %{tmp_dir: dir} do
          assert_reads(@release, "#{dir}/t.arrow", :ipc_file, Releases.columns())
        end

        test "writes IPC streams that we read", %{tmp_dir: dir} do
          assert_reads(@release, "#{dir}/t.arrows", :ipc_stream, Releases.columns())
        end
      end
    end
  end
end
