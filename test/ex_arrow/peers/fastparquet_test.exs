defmodule ExArrow.Peers.FastparquetTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir

  @columns [
    {"id", :int64, [1, 2, 3, 4]},
    {"small", :uint8, [0, 1, 128, 255]},
    {"x", :float64, [1.5, -2.0, :infinity, 0.1]},
    {"name", :utf8, ["a", nil, "", "naïve"]},
    {"ok", :boolean, [true, false, false, true]},
    {"at", {:timestamp, :microsecond, "UTC"},
     [~U[1969-12-31 23:59:59.999999Z], nil, ~U[2026-01-01 00:00:00.000001Z], nil]}
  ]

  defp run(code, bindings),
    do: Peers.eval_in!(:fastparquet, "import fastparquet, pandas as pd\n" <> code, bindings)

  defp read(path, filters \\ []) do
    code = """
    frame = fastparquet.ParquetFile(path).to_pandas(filters=filters)
    result = columns(pa.Table.from_pandas(frame, preserve_index=False))
    """

    run(code, path: path, filters: filters)
  end

  describe "we read fastparquet's" do
    test "files", %{tmp_dir: dir} do
      for codec <- [nil, "SNAPPY", "GZIP", "ZSTD"], path = "#{dir}/t#{codec}.parquet" do
        run(
          "fastparquet.write(path, table(data).to_pandas(), 2, codec, stats=True)",
          path: path,
          data: @columns,
          codec: codec
        )

        assert Scan.columns(path) === EveryType.terms(@columns)
        assert Scan.column(path, "id", expr(small >= 128 and name > "a")) == [4]
      end
    end

    test "partitioned directory, beside its _metadata files", %{tmp_dir: dir} do
      run(
        ~s|fastparquet.write(path, table(data).to_pandas(), file_scheme="hive", partition_on=["small"])|,
        path: "#{dir}/out",
        data: @columns
      )

      assert Scan.column("#{dir}/out", "id") == [1, 2, 3, 4]
      assert Scan.column("#{dir}/out", "id", expr(small == 128)) == [3]
    end
  end

  describe "a categorical, whose bounds fastparquet writes in the order of its categories," do
    defp categorical(path, values, categories, rows \\ 100) do
      run(
        """
        frame = pd.DataFrame({"x": pd.Categorical(values, categories, ordered=True)})
        fastparquet.write(path, frame, rows, stats=True)
        """,
        path: path,
        values: values,
        categories: categories,
        rows: rows
      )

      path
    end

    defp assert_compares(path, values) do
      for value <- Enum.uniq(values),
          value != nil,
          {op, holds?} <- [eq: &==/2, ne: &!=/2, lt: &</2, gte: &>=/2] do
        filter = apply(E, op, [E.field("x"), E.scalar(value)])
        kept = Enum.filter(values, &(&1 != nil and holds?.(&1, value)))
        assert {op, value, Scan.column(path, "x", filter)} == {op, value, kept}
        assert Scanner.count_rows(Scan.scanner!(path, filter: filter)) == {:ok, length(kept)}
      end
    end

    test "keeps the right integers", %{tmp_dir: dir} do
      path = categorical("#{dir}/t.parquet", [10, 20, 30, 50], [20, 10, 50, 30])
      assert Scan.column(path, "x", expr(x == 50)) == [50]
      assert Scan.column(path, "x", expr(x > 10)) == [20, 30, 50]
    end

    test "keeps the right strings", %{tmp_dir: dir} do
      values = ["low", "high", nil, "mid", "top", "low", "zero", "top"]

      assert_compares(
        categorical("#{dir}/t.parquet", values, ~w(low zero high top mid), 4),
        values
      )
    end

    test "keeps the right floats", %{tmp_dir: dir} do
      values = [0.5, 1.5, 2.5, 3.5]
      assert_compares(categorical("#{dir}/t.parquet", values, [1.5, 3.5, 0.5, 2.5]), values)
    end
  end

  describe "fastparquet reads our" do
    test "files", %{tmp_dir: dir} do
      # It takes a zone only from the metadata that pandas writes.
      naive = [~N[1969-12-31 23:59:59.999999], nil, ~N[2026-01-01 00:00:00.000001], nil]
      expected = List.keyreplace(EveryType.terms(@columns), "at", 0, {"at", naive})

      for codec <- [:none, :snappy, :zstd, :gzip, :lz4], path = "#{dir}/#{codec}.parquet" do
        opts = [compression: codec, dictionary: codec != :none, row_group_size: 3]
        {:ok, _} = ExArrow.write(batch(@columns), path, opts)
        assert read(path) === expected
      end
    end

    test "bounds, by which it skips row groups", %{tmp_dir: dir} do
      rows = batch(id: 1..6, x: [1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
      {:ok, _} = ExArrow.write(rows, "#{dir}/t.parquet", row_group_size: 2)
      assert [{"id", [3, 4]}, _x] = read("#{dir}/t.parquet", [{"x", "==", 3.0}])
      assert [{"id", [5, 6]}, _x] = read("#{dir}/t.parquet", [{"id", ">", 4}])
    end

    test "partitioned directory", %{tmp_dir: dir} do
      rows = batch(id: [1, 2, 3], x: [0.5, 1.5, 2.5], year: [2025, 2026, 2026])
      {:ok, _} = Dataset.write(rows, "#{dir}/out", partition_by: ["year"])

      assert read("#{dir}/out") ===
               [{"id", [1, 2, 3]}, {"x", [0.5, 1.5, 2.5]}, {"year", [2025, 2026, 2026]}]
    end
  end
end
