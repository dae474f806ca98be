defmodule ExArrow.Write.PartitionsTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, RecordBatch}
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir
  @awkward [
    nil,
    "",
    "NULL",
    "a/b",
    "..",
    "007",
    "../../up",
    "a=b",
    "100%",
    "%41",
    " a+b ",
    "café",
    "__HIVE_DEFAULT_PARTITION__"
  ]

  setup %{tmp_dir: dir}, do: %{out: Path.join(dir, "out")}

  defp by_id(source, name) do
    result = Scan.run!(source)

    Scan.values(result, "id")
    |> Enum.zip(Scan.values(result, name))
    |> Enum.sort()
    |> Enum.map(&elem(&1, 1))
  end

  for format <- [:parquet, :ipc, :csv, :ndjson] do
    test "string keys read back unchanged from #{format}, and stay inside", %{tmp_dir: dir} do
      sets = [
        ["a\\b\n\0" | @awkward],
        ["7", "12"],
        ["007"],
        ["-1", nil],
        ["true"],
        ["2026-01-01"],
        [""]
      ]

      for {keys, n} <- Enum.with_index(sets) do
        rows = batch([{"id", :int64, 1..length(keys)}, {"k", :utf8, keys}])
        opts = [format: unquote(format), partition_by: "k"]
        assert {:ok, %{files: files}} = Dataset.write(rows, "#{dir}/#{n}", opts)
        assert Enum.uniq(for file <- files, do: Path.expand("../..", file)) == ["#{dir}/#{n}"]
        assert by_id("#{dir}/#{n}", "k") == keys
        assert Scan.types("#{dir}/#{n}") == [{"id", :int64}, {"k", :utf8}]
      end

      assert length(File.ls!(dir)) == length(sets)
    end
  end

  test "keys of every type read back with that type, or are refused by name", %{tmp_dir: dir} do
    refused = [:binary, :fixed_size_binary, :duration, :list, :fixed_size_list, :struct, :map]

    for {name, type, values} <- EveryType.columns(),
        type not in [:null, :utf8],
        format <- [:parquet, :ipc] do
      out = "#{dir}/#{name}-#{format}"
      rows = batch([{"id", :int64, 1..4}, {"k", type, values}])
      result = Dataset.write(rows, out, partition_by: "k", format: format)

      if if(is_tuple(type), do: elem(type, 0), else: type) in refused do
        assert {:error, message} = result
        assert message =~ ~s("k") and message =~ "cannot be a partition key"
      else
        assert {^type, {:ok, _}} = {type, result}
        assert {Scan.types(out), by_id(out, "k")} == {[{"id", :int64}, {"k", type}], values}
      end
    end
  end

  test "any column name is a key", %{tmp_dir: dir} do
    for {name, n} <- Enum.with_index(["_id", ".hidden", "../up", "a=b", "naïve key"]) do
      assert {:ok, _} =
               Dataset.write(batch([{"id", [1]}, {name, ["x"]}]), "#{dir}/#{n}",
                 partition_by: name
               )

      assert Scan.columns("#{dir}/#{n}") == [{"id", [1]}, {name, ["x"]}]
    end
  end

  test "a value too long for a directory is refused by its key", %{tmp_dir: dir, out: out} do
    rows = batch(id: [1], k: [String.duplicate("x", 300)])
    assert {:error, message} = Dataset.write(rows, out, partition_by: "k")
    assert message =~ ~s("k") and message =~ "255 bytes"
    assert tree(dir) == []
  end

  test "pyarrow, DuckDB and Polars read the same rows", %{out: out} do
    ids = Enum.to_list(1..52)
    keys = for id <- ids, do: Enum.at(@awkward -- ["", "__HIVE_DEFAULT_PARTITION__"], rem(id, 11))
    years = for id <- ids, do: 2025 + rem(id, 2)
    names = for id <- ids, do: "a name that is long, #{id}"
    rows = batch(id: ids, year: years, k: keys, name: names)
    assert {:ok, _} = Dataset.write(rows, out, partition_by: [:year, :k], compression: :zstd)

    code = """
    import polars as pl, pyarrow.dataset as ds
    sql = "SELECT * FROM read_parquet(?, hive_partitioning = true)"
    database = files.database()
    tables = [
        ds.dataset(root, partitioning="hive").to_table(),
        pa.table(database.sql(sql, params=[root + "/**/*.parquet"])),
        pl.scan_parquet(root).collect().to_arrow(),
    ]
    result = [[t.sort_by("id")[n].to_pylist() for n in ["id", "year", "k", "name"]] for t in tables]
    """

    for columns <- Peers.eval!(code, root: out), do: assert(columns == [ids, years, keys, names])
  end

  test "rows keep their order within a partition, however they are batched", %{tmp_dir: dir} do
    :rand.seed(:exsss, 5)
    ids = 1..150_000

    keys =
      for _ <- ids,
          do: {Enum.random([nil, 1, 2]), Enum.random(["a", "longer than a view holds", nil])}

    all = batch(id: ids, a: Enum.map(keys, &elem(&1, 0)), b: Enum.map(keys, &elem(&1, 1)))
    expected = Enum.group_by(Enum.zip(keys, ids), &elem(&1, 0), &elem(&1, 1))

    for {size, group} <- [{150_000, nil}, {9_000, 1_000}, {333, 7_001}] do
      batches =
        for start <- 0..149_999//size,
            do: RecordBatch.slice(all, start, min(size, 150_000 - start))

      {:ok, _} =
        Dataset.write(batches, "#{dir}/#{size}", partition_by: [:a, :b], row_group_size: group)

      [{"id", ids}, {"a", a}, {"b", b}] = Scan.columns("#{dir}/#{size}")
      assert Enum.group_by(Enum.zip(Enum.zip(a, b), ids), &elem(&1, 0), &elem(&1, 1)) == expected
    end
  end

  test "more interleaved partitions than descriptors or memory allow keep every row", %{out: out} do
    code = """
    import ExArrow.Test.Written
    Application.put_env(:ex_arrow, :memory_limit, 1_000_000)
    batches = Stream.map(0..59, &events((&1 * 3000)..(&1 * 3000 + 2999), 300))
    watched = Stream.each(batches, fn _ -> IO.puts(ExArrow.memory().writers) end)
    {:ok, _} = ExArrow.Dataset.write(watched, hd(System.argv()), partition_by: "k")
    """

    assert {output, 0} = in_new_vm(code, [out], "ulimit -n 96")
    peak = output |> String.split() |> Enum.map(&String.to_integer/1) |> Enum.max()
    assert peak in 4_000_000..16_000_000

    [{"id", ids}, _text, {"k", keys}] = Scan.columns(out)

    assert Enum.group_by(Enum.zip(keys, ids), &elem(&1, 0), &elem(&1, 1)) ==
             Enum.group_by(0..179_999, &rem(&1, 300))
  end

  test "a partition goes on in a new file when the footers grow too large", %{out: out} do
    wide = batch([{"k", List.duplicate(1, 400)} | for(n <- 1..150, do: {"c#{n}", 1..400})])
    assert {:ok, %{files: files}} = Dataset.write(wide, out, partition_by: "k", row_group_size: 1)
    assert length(files) == 2
    ids = Scan.values(Scan.run!(out, columns: ["c150"]), "c150")
    assert ids == Enum.to_list(1..400)
  end
end
