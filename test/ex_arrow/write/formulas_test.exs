defmodule ExArrow.Write.FormulasTest do
  # One CSV file is likely to be opened in a spreadsheet, so its writer must choose what becomes
  # of a text that would run there.
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  @formulas [
    "=1+1",
    "=A1",
    ~s[=HYPERLINK("x","y")],
    "+SUM(A1:A2)",
    "-2+ABS(1)",
    "@SUM(A1)",
    "+app|topic!A1",
    "-1+app|topic!A1",
    "@app|topic!A1",
    "+SUM (1)",
    ~s[-hyperlink ("x")],
    " =1+1",
    "\t=1+1"
  ]

  @harmless [
    "-5",
    "+4915112345678",
    "@alice",
    "- item (new)",
    "-",
    "-1.5e3",
    "a=b",
    "f(x)",
    "a|b"
  ]

  defp python_rows(path) do
    code = "import csv\nresult = list(csv.reader(open(path, newline='', encoding='utf-8-sig')))"
    Peers.eval!(code, path: path)
  end

  defp refused(rows, path, opts \\ []) do
    before = snapshot(Path.dirname(path))
    assert {:error, message} = ExArrow.write(rows, path, opts)
    assert message =~ "spreadsheet: true" and message =~ "spreadsheet: false"
    assert snapshot(Path.dirname(path)) == before
    message
  end

  test "a formula is an error that names its cell and both choices", %{tmp_dir: dir} do
    for formula <- @formulas do
      message = refused(batch(id: 1..3, note: ["a", nil, formula]), "#{dir}/a.csv")
      assert message =~ ~s("note")
      assert message =~ ~r/row 3\b/
    end
  end

  test "the row counts from the start of the file", %{tmp_dir: dir} do
    plain = batch(note: List.duplicate("a", 70_000))
    rows = [plain, plain, batch(note: ["a", "=1+1"])]
    assert refused(rows, "#{dir}/a.csv") =~ ~r/row 140,?002\b/
  end

  test "a formula in the header is an error that names it", %{tmp_dir: dir} do
    assert refused(batch([{"id", [1]}, {"=1+1", [2]}]), "#{dir}/a.csv") =~ "=1+1"
    assert refused([], "#{dir}/a.csv", schema: [{"@SUM(A1)", :int64}]) =~ "@SUM(A1)"
  end

  test "the old file stays, and the rule holds for each kind of CSV file", %{tmp_dir: dir} do
    File.write!("#{dir}/a.csv", "old")
    rows = batch(note: ["=1+1"])
    refused(rows, "#{dir}/a.csv", mode: :overwrite)
    refused(rows, "#{dir}/a.tsv")
    refused(rows, "#{dir}/a.txt", format: :csv)
  end

  test "a formula is found in a scan of a dictionary column", %{tmp_dir: dir} do
    code =
      ~s|pq.write_table(pa.table({"note": pa.array(["a", "=1+1"]).dictionary_encode()}), path)|

    Peers.eval!(code, path: "#{dir}/a.parquet")
    assert refused(Dataset.open!("#{dir}/a.parquet"), "#{dir}/a.csv") =~ ~r/row 2\b/
  end

  test "spreadsheet: true escapes formulas, and false keeps them", %{tmp_dir: dir} do
    rows = batch([{"=name", @formulas}])
    texts = ["=name" | @formulas]

    assert {:ok, _} = ExArrow.write(rows, "#{dir}/escaped.csv", spreadsheet: true)
    assert python_rows("#{dir}/escaped.csv") == Enum.map(texts, &["'" <> &1])
    assert {:ok, _} = ExArrow.write(rows, "#{dir}/exact.csv", spreadsheet: false)
    assert python_rows("#{dir}/exact.csv") == Enum.map(texts, &[&1])
  end

  test "harmless texts, names and numbers are written as they are", %{tmp_dir: dir} do
    rows = batch([{"@handle", @harmless}, {"-n", Enum.map(@harmless, fn _ -> :neg_infinity end)}])
    assert {:ok, _} = ExArrow.write(rows, "#{dir}/a.csv")
    assert python_rows("#{dir}/a.csv") == [["@handle", "-n"] | Enum.map(@harmless, &[&1, "-inf"])]
  end

  test "a dataset's files stay exact", %{tmp_dir: dir} do
    rows = batch([{"=name", @formulas}])
    assert {:ok, %{files: [file]}} = Dataset.write(rows, "#{dir}/out", format: :csv)
    assert python_rows(file) == Enum.map(["=name" | @formulas], &[&1])
  end

  test "other formats, and a list that holds a formula, are written", %{tmp_dir: dir} do
    assert {:ok, _} = ExArrow.write(batch(note: @formulas), "#{dir}/a.ndjson")
    assert Scan.column("#{dir}/a.ndjson", "note") == @formulas
    assert {:ok, _} = ExArrow.write(batch(notes: [["=1+1"]]), "#{dir}/a.csv")
  end
end
