defmodule ExArrow.Peers.SparkParquetTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Property.Values, only: [decimal: 2]
  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.Dataset
  alias ExArrow.Test.{EveryType, Releases, Scan, Spark}

  @moduletag :tmp_dir

  test "we read Spark's types, in its standard and its Hive layout", %{tmp_dir: dir} do
    sql = """
    SELECT 1Y AS byte, double('NaN') AS x, -8.70BD AS price, 'é' AS s, X'00FF' AS bytes,
      DATE '2026-01-17' AS day, TIMESTAMP_NTZ '2026-01-17 12:00:00' AS naive,
      array(1, NULL) AS list, map('a', array(1)) AS map, named_struct('a', 1) AS struct
    """

    for hive <- ["false", "true"] do
      settings = %{"spark.sql.parquet.writeLegacyFormat" => hive}

      assert Scan.columns(Spark.write!("#{dir}/#{hive}", sql, settings: settings)) === [
               {"byte", [1]},
               {"x", [:nan]},
               {"price", [decimal(-870, -2)]},
               {"s", ["é"]},
               {"bytes", [<<0, 255>>]},
               {"day", [~D[2026-01-17]]},
               {"naive", [~N[2026-01-17 12:00:00.000000]]},
               {"list", [[1, nil]]},
               {"map", [%{"a" => [1]}]},
               {"struct", [%{"a" => 1}]}
             ]
    end
  end

  test "Spark reads our types, old dates included", %{tmp_dir: dir} do
    # Spark has no time of day, and gives the largest unsigned integers as decimals.
    columns =
      Enum.reject(Releases.columns(), &(elem(&1, 1) in [:uint64, {:time64, :microsecond}])) ++
        Enum.filter(EveryType.columns(), &match?({_, {:map, _, _}, _}, &1))

    for codec <- [:snappy, :zstd, :lz4], path = "#{dir}/#{codec}.parquet" do
      {:ok, _} = ExArrow.write(batch(columns), path, compression: codec)
      got = Spark.read!(path)
      assert length(got) == length(columns)
      for {got, expected} <- Enum.zip(got, EveryType.terms(columns)), do: assert(got === expected)
    end
  end

  test "Spark prunes by our keys, statistics, page index and bloom filters", %{tmp_dir: dir} do
    ids = 0..99_999
    city = &Enum.at(["a/b", "São Paulo", nil], rem(&1, 3))

    rows =
      batch(
        id: ids,
        x: Enum.map(ids, &(&1 / 2)),
        word: Enum.map(ids, &"é#{&1}"),
        city: Enum.map(ids, city)
      )

    {:ok, _} = Dataset.write(rows, "#{dir}/out", partition_by: ["city"], bloom_filters: ["word"])

    for {where, id} <- [
          {"x > 49998.5 AND city IS NULL", 99_998},
          {"word = 'é70000' AND city = 'São Paulo'", 70_000},
          {"id < 3 AND city = 'a/b'", 0}
        ] do
      assert Spark.read!("#{dir}/out", where) ==
               [{"id", [id]}, {"x", [id / 2]}, {"word", ["é#{id}"]}, {"city", [city.(id)]}]
    end
  end
end
