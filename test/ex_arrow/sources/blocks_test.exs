defmodule ExArrow.Sources.BlocksTest do
  # Text is cut into blocks that are parsed in parallel. No row may depend on where the cuts fall.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  setup_all do
    dir =
      fixtures(~S"""
      import csv, gzip, json, random
      import pyarrow as pa, pyarrow.parquet as pq

      random.seed(5)
      pieces = ['"', '""', ",", "\n", "\r\n", "\r", '",\n"', "\n7,0.5,x\n", " ", "é", "😀", "\\", "word"]
      rows = [(id, random.uniform(-1, 1) * 10 ** random.randint(-20, 20),
               "s" + "".join(random.choices(pieces, k=random.randint(0, 24))))
              for id in range(25_000)]
      rows[9_000] = (9_000, 0.5, "long\n" * 300_000)
      names = ["id", "x", "text"]
      pq.write_table(pa.table(list(zip(*rows)), names=names), "expected.parquet")

      for name, dialect in {"minimal": {}, "all": dict(quoting=csv.QUOTE_ALL, delimiter="\t"),
                            "text": dict(quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r")}.items():
          with open(name + ".csv", "w", newline="", encoding="utf-8") as file:
              csv.writer(file, **dialect).writerows([names, *rows])
      with open("lines.ndjson", "w", encoding="utf-8") as file:
          for row in rows:
              print(json.dumps(dict(zip(names, row)), ensure_ascii=row[0] % 2), file=file)

      for name in ["minimal.csv", "lines.ndjson"]:
          text = open(name, "rb").read()
          members = [text[at : at + 700_001] for at in range(0, len(text), 700_001)]
          for suffix, pack in [(".gz", lambda part: gzip.compress(part, 1)),
                               (".zst", lambda part: pa.compress(part, "zstd", asbytes=True))]:
              packed = b"".join(map(pack, members))
              open(name + suffix, "wb").write(packed)
              open("cut-" + name + suffix, "wb").write(packed[:-5])
      open("wide.csv", "wb").write(open("minimal.csv", "rb").read().decode().encode("utf-16"))
      """)

    %{dir: dir}
  end

  for name <- ~w(minimal.csv all.csv text.csv wide.csv lines.ndjson
                 minimal.csv.gz minimal.csv.zst lines.ndjson.gz lines.ndjson.zst) do
    test "#{name} has the rows that Python wrote", %{dir: dir} do
      result = Scan.run!(Path.join(dir, unquote(name)))
      assert length(result.batches) > 2

      for {name, values} <- read(Path.join(dir, "expected.parquet")) do
        assert Scan.values(result, name) === values
      end

      assert open_files(Path.join(dir, unquote(name))) == []
    end
  end

  test "a truncated compressed file is an error", %{dir: dir} do
    for name <- ~w(minimal.csv.gz minimal.csv.zst lines.ndjson.gz lines.ndjson.zst) do
      assert Scan.error(Path.join(dir, "cut-" <> name)) =~ "truncated"
    end
  end

  test "a CRLF at a cut is one line break", %{tmp_dir: dir} do
    for header <- ~w(a ab abc) do
      path = put(dir, "a.csv", [header, "\r\n", String.duplicate("1\r\n", 400_000)])
      assert path |> Scan.scanner!([]) |> Scanner.count_rows() == {:ok, 400_000}
    end
  end

  test "the first rows of a large file are read without the rest", %{tmp_dir: dir} do
    path = put(dir, "a.csv", ["a,b\n", String.duplicate("1,some text\n", 1_500_000)])
    result = Scan.measure!(path, limit: 3, readahead: 0)
    assert Scan.values(result, "a") == [1, 1, 1]
    assert result.measurements.bytes_read < 1_000_000
    File.rm!(path)
  end

  test "a record over the limit is refused", %{tmp_dir: dir} do
    endless = :zlib.gzip(String.duplicate("x", 1_048_576))

    for {name, start} <- [{"a.csv.gz", ~s(a,b\n1,2\n3,")}, {"a.ndjson.gz", ~s({"a":1}\n\n{"a":")}] do
      path = put(dir, name, [:zlib.gzip(start) | List.duplicate(endless, 65)])
      assert Scan.error(path) =~ "line 3 is longer than the limit of 64 MiB"
    end
  end

  test "a file that changes during a scan is an error", %{tmp_dir: dir} do
    path = put(dir, "a.csv", ["a\n", String.duplicate("1\n", 500_000)])
    {:ok, stream} = path |> Dataset.open!() |> Scan.scanner!(readahead: 0) |> Scanner.to_stream()
    assert %ExArrow.RecordBatch{} = ExArrow.Stream.next(stream)
    File.write!(path, "2\n", [:append])
    assert {_, {:error, message}} = Scan.drain(stream)
    assert message =~ "changed"
  end
end
