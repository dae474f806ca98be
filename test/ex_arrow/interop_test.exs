defmodule ExArrow.InteropTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.{Dataset, IPC, Parquet, RecordBatch}
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir

  # The types that all four peers hold without changing a value.
  defp common do
    Enum.reject(EveryType.columns(), fn {_name, type, _values} ->
      type in [:null, :float16, :date64] or
        (is_tuple(type) and
           (elem(type, 0) in [:decimal256, :duration, :time32] or elem(type, 1) == :second))
    end)
  end

  defp batch(columns) do
    {:ok, batch} = RecordBatch.from_lists(columns)
    batch
  end

  defp assert_same(got, expected) do
    assert Enum.map(got, &elem(&1, 0)) == Enum.map(expected, &elem(&1, 0))
    for {got, expected} <- Enum.zip(got, expected), do: assert(got === expected)
  end

  describe "we read" do
    test "DuckDB's Parquet, in both of its versions", %{tmp_dir: dir} do
      # DuckDB writes milliseconds, but reads them back as microseconds.
      columns = Enum.reject(common(), &match?({_, {:timestamp, :millisecond, nil}, _}, &1))

      for version <- ["v1", "v2"] do
        path =
          Peers.write!("#{dir}/#{version}.parquet", columns,
            writer: :duckdb,
            parquet_version: version
          )

        assert_same(Scan.columns(path), Peers.read!(path, :duckdb))
      end
    end

    test "DuckDB's own types", %{tmp_dir: dir} do
      select = """
      SELECT '00000000-0000-0000-0000-0000000000ff'::UUID AS uuid, 'b'::ENUM('a', 'b') AS enum,
        '{"a":1}'::JSON AS json, INTERVAL '14 months 2 days 3 milliseconds' AS span, [1, 2]::INT[2] AS pair
      """

      Peers.eval!("files.database().sql(select).write_parquet(path)",
        select: select,
        path: "#{dir}/t.parquet"
      )

      assert Scan.columns("#{dir}/t.parquet") == [
               {"uuid", [<<255::128>>]},
               {"enum", ["b"]},
               {"json", [~s({"a":1})]},
               {"span", [{14, 2, 3_000_000}]},
               {"pair", [[1, 2]]}
             ]
    end

    test "no interval inside a list, rather than lose its months", %{tmp_dir: dir} do
      code = "files.database().sql('SELECT [INTERVAL 14 MONTH] AS spans').write_parquet(path)"
      Peers.eval!(code, path: "#{dir}/t.parquet")
      assert Scan.error("#{dir}/t.parquet") =~ "spans"
    end

    test "Polars's Parquet and IPC, with categories and enums", %{tmp_dir: dir} do
      words = ["b", nil, "a", "b"]

      Peers.eval!(
        """
        import polars as pl
        frame = pl.from_arrow(table(data)).with_columns(
            pl.Series("category", words, pl.Categorical), pl.Series("enum", words, pl.Enum(["b", "a"])))
        frame.write_parquet(f"{dir}/t.parquet", row_group_size=2)
        frame.write_ipc(f"{dir}/t.arrow", compression="zstd")
        frame.write_ipc_stream(f"{dir}/t.arrows", compression="lz4")
        """,
        data: common(),
        words: words,
        dir: dir
      )

      for extension <- ~w(parquet arrow arrows), path = "#{dir}/t.#{extension}" do
        assert_same(
          Scan.columns(path),
          EveryType.terms(common()) ++ [{"category", words}, {"enum", words}]
        )

        assert Scan.column(path, "enum", expr(enum < "b")) == ["a"]
        assert Scan.column(path, "float64", expr(float64 > 1)) == [:nan]
      end
    end

    test "pandas's Parquet and Feather, with an index, categories and missing values", %{
      tmp_dir: dir
    } do
      Peers.eval!(
        """
        import pandas as pd
        frame = pd.DataFrame({
            "count": pd.array([1, None], "Int64"),
            "ratio": [0.5, float("nan")],
            "grade": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "at": pd.to_datetime(["2026-01-01 09:00", None]).tz_localize("Asia/Tokyo").as_unit("ns"),
        }, pd.Index(["x", "y"], name="key"))
        frame.to_parquet(f"{dir}/t.parquet")
        frame.to_feather(f"{dir}/t.feather")
        """,
        dir: dir
      )

      for name <- ["t.parquet", "t.feather"] do
        assert Scan.columns(Path.join(dir, name)) == [
                 {"count", [1, nil]},
                 {"ratio", [0.5, nil]},
                 {"grade", ["b", nil]},
                 {"at", [~U[2026-01-01 00:00:00.000000Z], nil]},
                 {"key", ["x", "y"]}
               ]
      end
    end

    for {peer, code} <- [
          pyarrow: "pq.write_to_dataset(rows, root, keys)",
          pandas: "rows.to_pandas().to_parquet(root, partition_cols=keys)",
          Polars: "import polars; polars.from_arrow(rows).write_parquet(root, partition_by=keys)",
          DuckDB: "files.database().from_arrow(rows).write_parquet(root, partition_by=keys)"
        ] do
      test "a dataset that #{peer} partitioned", %{tmp_dir: dir} do
        columns = [
          {"id", :int64, [0, 1, 2, 3]},
          {"day", :date32, [~D[2025-12-31], ~D[2026-01-01], ~D[2026-01-01], ~D[2026-01-02]]},
          {"city", :utf8, ["São Paulo", "a/b=c", nil, "100%+"]}
        ]

        root = Path.join(dir, "out")

        Peers.eval!("rows = table(data)\n" <> unquote(code),
          data: columns,
          root: root,
          keys: ["day", "city"]
        )

        rows = fn batches -> batches |> ExArrow.rows() |> Enum.sort_by(& &1["id"]) end
        assert rows.(Scan.run!(root).batches) == rows.([batch(columns)])
        assert Scan.column(root, "id", expr(day >= ~D[2026-01-01] and city == "a/b=c")) == [1]
        assert Scan.column(root, "id", expr(is_nil(city))) == [2]
      end
    end
  end

  describe "our files are read" do
    test "by pyarrow and by us, in every type", %{tmp_dir: dir} do
      columns = EveryType.columns()
      batch = batch(columns)
      :ok = IPC.File.write("#{dir}/t.arrow", RecordBatch.schema(batch), [batch])
      :ok = Parquet.Writer.to_file("#{dir}/t.parquet", RecordBatch.schema(batch), [batch])

      assert_same(Peers.read!("#{dir}/t.arrow", :ipc_file), EveryType.terms(columns))
      assert_same(Scan.columns("#{dir}/t.arrow"), EveryType.terms(columns))

      # Parquet has no unit of seconds, so the answer is what becomes of pyarrow's own file.
      expected = Peers.read!(Peers.write!("#{dir}/theirs.parquet", columns))
      assert_same(Peers.read!("#{dir}/t.parquet"), expected)
      assert_same(Scan.columns("#{dir}/t.parquet"), expected)
    end

    for reader <- [:parquet, :duckdb, :polars_parquet, :pandas] do
      test "by the reader #{reader} as pyarrow's are, under every codec", %{tmp_dir: dir} do
        batch = batch(common())
        expected = Peers.read!(Peers.write!("#{dir}/theirs.parquet", common()), unquote(reader))

        for {codec, n} <- Enum.with_index([:none, :snappy, :zstd, {:zstd, 9}, :lz4, :gzip]) do
          opts = [compression: codec, dictionary: rem(n, 2) == 0, row_group_size: 3]

          :ok =
            Parquet.Writer.to_file(
              "#{dir}/#{n}.parquet",
              RecordBatch.schema(batch),
              [batch],
              opts
            )

          assert_same(Peers.read!("#{dir}/#{n}.parquet", unquote(reader)), expected)
        end
      end
    end

    test "by Polars, as IPC", %{tmp_dir: dir} do
      batch = batch(common())
      :ok = IPC.File.write("#{dir}/t.arrow", RecordBatch.schema(batch), [batch])
      assert_same(Peers.read!("#{dir}/t.arrow", :polars_ipc), EveryType.terms(common()))
    end

    test "with the right rows when peers prune by our keys, statistics and bloom filters", %{
      tmp_dir: dir
    } do
      ids = Enum.to_list(0..999)

      batch =
        batch([
          {"id", :int64, ids},
          {"word", :utf8, for(id <- ids, do: "é#{rem(id * 37, 1000)}")},
          {"price", {:decimal128, 19, 2}, for(id <- ids, do: decimal(id - 500, -2))},
          {"city", :utf8, for(id <- ids, do: Enum.at(["a/b", "São Paulo"], rem(id, 2)))}
        ])

      root = Path.join(dir, "out")

      {:ok, _} =
        Dataset.write([batch], root,
          partition_by: ["city"],
          row_group_size: 100,
          bloom_filters: ["word"]
        )

      code = """
      from decimal import Decimal
      import polars as pl
      sql = "SELECT id FROM read_parquet(?) WHERE word = 'é74' AND price < -4 AND city = 'a/b'"
      filters = [("word", "=", "é74"), ("price", "<", Decimal(-4)), ("city", "=", "a/b")]
      lazy = pl.scan_parquet(root).filter(pl.col("price") < -4, word="é74", city="a/b")
      result = [
          [id for (id,) in files.database().execute(sql, [f"{root}/*/*.parquet"]).fetchall()],
          pq.read_table(root, filters=filters)["id"].to_pylist(),
          lazy.collect()["id"].to_list(),
      ]
      """

      assert Peers.eval!(code, root: root) == [[2], [2], [2]]
    end
  end
end
