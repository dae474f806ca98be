defmodule ExArrow.Dataset.ChosenFilesTest do
  # Which files of a directory or a glob are read. One that may be data is never left out in silence.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  describe "rotated logs" do
    test "are all read from their directory", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl app.jsonl.1 app.jsonl.2.gz))
      assert ids(dir) == [1, 2, 3]
    end

    test "are all read through a glob", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl app.jsonl.1 app.jsonl.2.gz other.jsonl))
      assert ids("#{dir}/app.jsonl*") == [1, 2, 3]
    end

    test "may be named by date", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl app.jsonl-20260116.gz app.jsonl.2026-01-17))
      assert ids(dir) == [1, 2, 3]
    end

    test "may be named .log", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.log app.log.1 app.log.2.gz))
      assert ids(dir) == [1, 2, 3]
      assert ids(dir, format: :ndjson) == [1, 2, 3]
    end

    test "are read without the current one", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl.1 app.jsonl.2.gz))
      assert ids(dir) == [1, 2]
    end

    test "may be CSV", %{tmp_dir: dir} do
      put(dir, "sales.csv", "id\n1\n")
      put(dir, "sales.csv.1", "id\n2\n")
      put(dir, "sales.csv.2.gz", :zlib.gzip("id\n3\n"))
      assert ids(dir) == [1, 2, 3]
    end
  end

  describe "a file that may be data" do
    test "is read although its name starts like that of a document", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl changelog.json license.json notice.json))
      assert ids(dir) == [1, 2, 3, 4]
    end

    test "is read if it starts as the dataset's binary format does", %{tmp_dir: dir} do
      for {name, id} <- Enum.with_index(~w(a.parquet b.parquet.1 notice sales-journal), 1),
          do: put_parquet(dir, name, id)

      assert ids(dir) == [1, 2, 3, 4]
    end

    for name <- ~w(b.txt b.dat b.csv.bak b.export notice.txt sales-journal) do
      test "is read or named: #{name} beside CSV", %{tmp_dir: dir} do
        put(dir, "a.csv", "id\n1\n")
        path = put(dir, unquote(name), "id\n2\n")

        case Scan.error(dir) do
          nil -> assert ids(dir) == [1, 2]
          message -> assert message =~ path
        end
      end
    end

    test "is named if it cannot be read as text", %{tmp_dir: dir} do
      {:ok, {_name, zip}} = :zip.create(~c"b.zip", [{~c"b.csv", "id\n2\n"}], [:memory])
      lz4 = Peers.eval!(~S|result = pa.compress(b"id\n2\n", "lz4", asbytes=True)|)

      for {name, content} <- [{"b.zip", zip}, {"b.xlsx", zip}, {"b.csv.lz4", lz4}],
          {first, text} <- [{"a.csv", "id\n1\n"}, {"a.jsonl", ~s({"id":1}\n)}] do
        root = Path.join(dir, "#{System.unique_integer([:positive])}")
        put(root, first, text)
        put(root, name, content)
        assert "#{Scan.error(root)}" =~ name
      end
    end

    test "is named if it is JSON beside CSV", %{tmp_dir: dir} do
      put(dir, "a.csv", "id\n1\n")
      put(dir, "b.json", ~s({"id":2}\n))
      assert "#{Scan.error(dir)}" =~ "b.json"
    end

    test "is named if it has the format's extension and other bytes", %{tmp_dir: dir} do
      put_parquet(dir, "a.parquet", 1)
      put(dir, "b.parquet", "<html>Access denied</html>")
      assert "#{Scan.error(dir)}" =~ "b.parquet"
    end
  end

  describe "what is passed over:" do
    test "known side files", %{tmp_dir: dir} do
      put(dir, "csv/a.csv", "id\n1\n")
      put_logs("#{dir}/ndjson", ["a.jsonl"])
      put_parquet(dir, "parquet/a.parquet", 1)

      for format <- ~w(csv ndjson parquet), root = Path.join(dir, format) do
        put(root, "_SUCCESS", "")
        put(root, "README.md", "# Sales\n\nOne row for each order.\n")
        put(root, ".a.crc", "crc\0")
        put(root, "a.crc", "crc\0")
        assert {format, ids(root), ids(root <> "/*")} == {format, [1], [1]}
      end
    end

    test "a file that does not start as the dataset's binary format does", %{tmp_dir: dir} do
      for {writer, name} <- [parquet: "a.parquet", ipc_file: "a.arrow"] do
        root = Path.join(dir, "#{writer}")
        Peers.write!(Path.join(root, name), [{"id", :int64, [1]}], writer: writer)
        put(root, "notes.txt", "Exported on Monday.\n")
        put(root, "plot.png", <<0x89, "PNG\r\n", 0x1A, "\n">>)
        put(root, "Dockerfile", "FROM scratch\n")
        assert ids(root) == [1]
      end
    end

    test "a file of another known format, when :format is given", %{tmp_dir: dir} do
      put_logs(dir, ~w(app.jsonl app.jsonl.1))
      put(dir, "b.csv", "id\n3\n")
      put(dir, "b.csv.1.gz", :zlib.gzip("id\n4\n"))
      put_parquet(dir, "c.parquet", 5)

      assert Scan.error(dir) =~ ":format"
      assert ids(dir, format: :ndjson) == [1, 2]
      assert ids(dir, format: :csv) == [3, 4]
      assert ids(dir, format: :parquet) == [5]
    end
  end

  # Each file has one line, whose id is the file's position in `names`.
  defp put_logs(dir, names) do
    for {name, id} <- Enum.with_index(names, 1) do
      line = ~s({"id":#{id}}\n)
      put(dir, name, if(Path.extname(name) == ".gz", do: :zlib.gzip(line), else: line))
    end
  end

  defp put_parquet(dir, name, id), do: Peers.write!(Path.join(dir, name), [{"id", :int64, [id]}])

  defp ids(source, opts \\ []) do
    [{"id", ids}] = read(source, opts)
    ids
  end
end
