defmodule ExArrow.Write.ColumnarTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{IPC, Parquet, RecordBatch}
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  doctest Parquet.Writer

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/writing.md")
  end

  setup %{tmp_dir: dir} do
    Process.put(:scratch, dir)
    :ok
  end

  def scratch(name), do: Path.join(Process.get(:scratch), name)

  defp chunks(path, expression) do
    code = """
    footer = pq.read_metadata(path)
    groups = [footer.row_group(n) for n in range(footer.num_row_groups)]
    result = [[#{expression} for c in map(g.column, range(g.num_columns))] for g in groups]
    """

    Peers.eval!(code, path: path)
  end

  test "row groups have the size asked for, statistics and a page index" do
    rows = events(1..250, 2)
    batches = for start <- 0..200//50, do: RecordBatch.slice(rows, start, 50)

    :ok =
      Parquet.Writer.to_file(scratch("a"), RecordBatch.schema(rows), batches, row_group_size: 120)

    bounds = for [id | _] <- chunks(scratch("a"), "[c.statistics.min, c.statistics.max]"), do: id
    assert bounds == [[1, 120], [121, 240], [241, 250]]

    assert Enum.uniq(
             List.flatten(chunks(scratch("a"), "c.has_column_index and c.has_offset_index"))
           ) == [true]
  end

  test "each codec is used, and to_binary gives the same bytes as to_file" do
    rows = events(1..100, 2)
    schema = RecordBatch.schema(rows)

    for {codec, name} <- [
          {nil, "SNAPPY"},
          {:none, "UNCOMPRESSED"},
          {:gzip, "GZIP"},
          {{:zstd, 9}, "ZSTD"},
          {:lz4, "LZ4"}
        ] do
      assert Parquet.Writer.to_file(scratch("a"), schema, [rows], compression: codec) == :ok
      assert [[^name, ^name, ^name]] = chunks(scratch("a"), "c.compression.removesuffix('_RAW')")

      assert Parquet.Writer.to_binary(schema, [rows], compression: codec) ==
               File.read(scratch("a"))
    end
  end

  test "a dictionary is used where values repeat, unless the option decides" do
    ids = 1..40_000

    rows =
      batch(
        unique: ids,
        runs: Enum.map(ids, &div(&1, 8)),
        text: Enum.map(ids, &"text number #{&1}"),
        few: Enum.map(ids, &"#{rem(&1, 900)}")
      )

    for {option, expected} <- [
          {nil, [false, true, false, true]},
          {true, [true, true, true, true]},
          {false, [false, false, false, false]}
        ] do
      {:ok, _} = ExArrow.write(rows, scratch("#{option}a.parquet"), dictionary: option)
      assert chunks(scratch("#{option}a.parquet"), "c.has_dictionary_page") == [expected]
    end
  end

  test "DuckDB skips row groups by our bloom filters" do
    rows = batch(id: Enum.map(0..299, &(rem(&1 * 7, 300) * 2)))

    {:ok, _} =
      ExArrow.write(rows, scratch("a.parquet"), bloom_filters: [:id], row_group_size: 100)

    code = """
    sql = "SELECT bloom_filter_excludes FROM parquet_bloom_probe(?, 'id', 14) ORDER BY row_group_id"
    result = [row[0] for row in files.database().execute(sql, [path]).fetchall()]
    """

    assert Peers.eval!(code, path: scratch("a.parquet")) == [false, true, true]
  end

  test "other readers see plain strings and binaries, at any depth" do
    rows =
      batch([
        {"s", :utf8, ["a"]},
        {"b", :binary, [<<1>>]},
        {"l", {:list, {:struct, [{"s", :utf8}]}}, [[%{"s" => "a"}]]}
      ])

    for name <- ~w(a.parquet a.arrow), do: {:ok, _} = ExArrow.write(rows, scratch(name))

    code = """
    schemas = [pq.read_schema(root + "/a.parquet"), pa.ipc.open_file(root + "/a.arrow").schema]
    result = [[str(t) for t in [s[0].type, s[1].type, s[2].type.value_type]] for s in schemas]
    """

    assert Peers.eval!(code, root: scratch("")) ==
             List.duplicate(["string", "binary", "struct<s: string>"], 2)
  end

  test "a slice brings only its own rows into an IPC file" do
    texts = for n <- 1..5000, do: String.duplicate("#{n} ", 20)
    rows = batch(text: texts, list: Enum.map(texts, &[&1]))

    :ok =
      IPC.File.write(scratch("a.arrow"), RecordBatch.schema(rows), [
        RecordBatch.slice(rows, 2500, 1)
      ])

    assert File.stat!(scratch("a.arrow")).size < 4000
    text = Enum.at(texts, 2500)
    assert Peers.read!(scratch("a.arrow"), :ipc_file) == [{"text", [text]}, {"list", [[text]]}]
  end

  test "IPC is compressed on request" do
    rows = batch(id: List.duplicate(7, 10_000))

    for codec <- [:lz4, :zstd] do
      :ok =
        IPC.File.write(scratch("a.arrow"), RecordBatch.schema(rows), [rows], compression: codec)

      assert File.stat!(scratch("a.arrow")).size < 8000
      assert Peers.read!(scratch("a.arrow"), :ipc_file) == [{"id", List.duplicate(7, 10_000)}]
    end
  end

  test "no batches give a file with the columns" do
    schema = RecordBatch.schema(events(1..1, 1))
    :ok = Parquet.Writer.to_file(scratch("a.parquet"), schema, [])
    :ok = IPC.File.write(scratch("a.arrow"), schema, [])
    assert Peers.read!(scratch("a.parquet")) == [{"id", []}, {"k", []}, {"text", []}]
    assert Peers.read!(scratch("a.arrow"), :ipc_file) == [{"id", []}, {"k", []}, {"text", []}]
  end

  test "a type that Parquet lacks is refused by column, and IPC holds it" do
    rows = batch([{"span", {:interval, :month_day_nano}, [{1, 2, 3}]}])
    assert {:error, message} = ExArrow.write(rows, scratch("a.parquet"))
    assert message =~ ~s("span") and message =~ "IPC"
    assert {:ok, _} = ExArrow.write(rows, scratch("a.arrow"))
    assert Scan.column(scratch("a.arrow"), "span") == [{1, 2, 3}]
  end

  test "a name that tells no format, or contradicts the options, is refused" do
    for {name, opts, expected} <- [
          {"a.xlsx", [], ":format"},
          {"a.tif", [], ":format"},
          {"a.parquet.gz", [], ":compression"},
          {"a.csv", [compression: :gzip], ".gz"},
          {"a.csv", [table: "t"], ":table"}
        ] do
      assert {:error, message} = ExArrow.write(events(1..1, 1), scratch(name), opts)
      assert message =~ name and message =~ expected
    end

    assert tree(scratch("")) == []
  end
end
