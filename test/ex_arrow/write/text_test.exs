defmodule ExArrow.Write.TextTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.Dataset
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir
  @texts [
    "plain",
    "",
    nil,
    "a,b",
    "a;b",
    ~s(say "hi"),
    "two\nlines",
    "cr\r\nlf",
    " padded ",
    "NA",
    "NULL",
    "=1+1",
    "é🙂",
    "\uFEFFmark",
    "#1",
    "\\"
  ]

  defp python_rows(path, encoding \\ "utf-8") do
    Peers.eval!(
      "import csv\nresult = list(csv.reader(open(path, newline='', encoding=encoding)))",
      path: path,
      encoding: encoding
    )
  end

  for name <- ~w(a.csv a.tsv a.csv.gz a.csv.zst a.ndjson a.jsonl.gz a.ndjson.zst) do
    test "#{name} reads back exactly", %{tmp_dir: dir} do
      cycle = &Enum.take(Stream.cycle(&1), length(@texts))

      columns = [
        {"text", @texts},
        {"integer", cycle.([-(2 ** 63), nil, 2 ** 63 - 1])},
        {"float",
         cycle.([0.1, 1.0, 5.0e-324, 1.7976931348623157e308, nil, :nan, :infinity, :neg_infinity])},
        {"whole", cycle.([1.0, 2.0])},
        {"flag", cycle.([true, nil, false])},
        {"digits", cycle.(["7", "12"])},
        {"word", cycle.(["true", "false"])},
        {"a,\"b\"", cycle.(["1.5"])}
      ]

      path = Path.join(dir, unquote(name))
      assert {:ok, _} = ExArrow.write(batch(columns), path, spreadsheet: false)
      assert Scan.columns(path) === columns
    end
  end

  test "every type reads back, given its type", %{tmp_dir: dir} do
    columns =
      Enum.reject(
        EveryType.columns(),
        &(&1 |> elem(0) |> String.starts_with?(["map_int32", "fixed_size"]))
      )

    for name <- ~w(a.csv a.ndjson) do
      assert {:ok, _} = ExArrow.write(batch(columns), "#{dir}/#{name}")

      dataset =
        Dataset.open!("#{dir}/#{name}", types: for({name, type, _} <- columns, do: {name, type}))

      assert Scan.columns(dataset) == EveryType.terms(columns)
    end
  end

  test "a single column keeps its nils", %{tmp_dir: dir} do
    for {values, n} <- Enum.with_index([[nil, 1, nil], [nil, "a", "", nil]]) do
      {:ok, _} = ExArrow.write(batch(only: values), "#{dir}/#{n}.csv")
      assert Scan.column("#{dir}/#{n}.csv", "only") == values
    end
  end

  test "Python's csv and json read the same values", %{tmp_dir: dir} do
    ids = Enum.to_list(1..length(@texts))
    {:ok, _} = ExArrow.write(batch(id: ids, text: @texts), "#{dir}/a.csv", spreadsheet: false)

    assert python_rows("#{dir}/a.csv") == [
             ["id", "text"] | Enum.zip_with(ids, @texts, &["#{&1}", &2 || ""])
           ]

    nested = [%{"tags" => @texts, "n" => 1}, nil]
    {:ok, _} = ExArrow.write(batch(item: nested, day: [~D[2026-01-31], nil]), "#{dir}/a.ndjson")

    code =
      "import json\nresult = [[row['item'] and row['item']['tags'], row['day']] for row in map(json.loads, open(path))]"

    assert Peers.eval!(code, path: "#{dir}/a.ndjson") == [[@texts, "2026-01-31"], [nil, nil]]
  end

  test "the peers read compressed files of several groups whole", %{tmp_dir: dir} do
    rows = batch(id: 1..140_000, k: List.duplicate("a", 140_000))

    code = """
    import polars as pl, pyarrow.csv
    ours = files.database().execute("SELECT sum(id) FROM read_csv(?)", [path]).fetchall()[0][0]
    result = [ours, pl.read_csv(path)["id"].sum(), sum(pyarrow.csv.read_csv(path)["id"].to_pylist())]
    """

    for codec <- [:gzip, :zstd] do
      {:ok, %{files: [path]}} =
        Dataset.write(rows, "#{dir}/#{codec}", format: :csv, compression: codec)

      assert Peers.eval!(code, path: path) == List.duplicate(Enum.sum(1..140_000), 3)
      assert Scan.column("#{dir}/#{codec}", "id") == Enum.to_list(1..140_000)
    end
  end

  test "no rows give the header alone", %{tmp_dir: dir} do
    assert {:ok, %{rows: 0}} = ExArrow.write([], "#{dir}/a.csv", schema: [a: :int64, b: :utf8])
    assert File.read!("#{dir}/a.csv") == "a,b\n"
  end

  test "for a spreadsheet, no cell or header starts a formula, and numbers stay numbers", %{
    tmp_dir: dir
  } do
    formulas = [
      "=1+1",
      "+1",
      "-1+1",
      "@SUM(A1)",
      "\t=1",
      "\r=1",
      "  =1",
      "＝1",
      ~s[=HYPERLINK("x","y")]
    ]

    count = length(formulas)

    rows =
      batch([
        {"=name", formulas},
        {"n", List.duplicate(-5, count)},
        {"at", List.duplicate(~U[2026-01-31 10:00:00Z], count)},
        {"text", List.duplicate("a-b", count)}
      ])

    assert {:ok, _} = ExArrow.write(rows, "#{dir}/a.csv", spreadsheet: true)

    assert <<0xEF, 0xBB, 0xBF, _::binary>> = File.read!("#{dir}/a.csv")
    expected = for formula <- formulas, do: ["'" <> formula, "-5", "2026-01-31 10:00:00", "a-b"]
    assert python_rows("#{dir}/a.csv", "utf-8-sig") == [["'=name", "n", "at", "text"] | expected]
  end

  test "what would not read back is refused by column", %{tmp_dir: dir} do
    for {name, type, value} <- [
          {"a.csv", {:interval, :year_month}, 1},
          {"a.ndjson", {:map, :int64, :int64}, %{1 => 2}}
        ] do
      assert {:error, message} = ExArrow.write(batch([{"odd", type, [value]}]), "#{dir}/#{name}")
      assert message =~ ~s("odd") and message =~ "cannot hold"
    end

    {:ok, far} =
      ExArrow.RecordBatch.from_columns(["odd"], [<<2 ** 31 - 1::little-32>>], ["date32"], 1)

    for name <- ~w(a.csv a.ndjson) do
      assert {:error, message} = ExArrow.write(far, "#{dir}/#{name}")
      assert message =~ ~s("odd")
    end

    assert tree(dir) == []
  end
end
