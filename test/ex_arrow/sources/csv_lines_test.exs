defmodule ExArrow.Sources.CsvLinesTest do
  # Lines that are not rows, and rows with a delimiter too many.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{EveryType, Scan, Written}

  @moduletag :tmp_dir

  @rows [{"id", [1, 2]}, {"name", ["Ann", "Bo"]}, {"total", [2.5, nil]}]

  describe "a line of bare delimiters" do
    for {place, text} <- [
          {"between rows", "id,name,total\n1,Ann,2.5\n,,\n2,Bo,\n"},
          {"below the header", "id,name,total\n,,\n1,Ann,2.5\n2,Bo,\n"},
          {"at the end", "id,name,total\r\n1,Ann,2.5\r\n2,Bo,\r\n,,\r\n,,"},
          {"of semicolons", "id;name;total\n1;Ann;2,5\n;;\n2;Bo;\n;;\n"},
          {"of tabs", "id\tname\ttotal\n1\tAnn\t2.5\n\t\t\n2\tBo\t\n"},
          {"under empty last columns", "id,name,total,,\n1,Ann,2.5,,\n,,,,\n2,Bo,,,\n"}
        ] do
      test "is skipped: #{place}", %{tmp_dir: dir} do
        assert_rows(put(dir, "a.csv", unquote(text)), [], @rows)
      end
    end

    test "is kept or skipped as :keep_empty_rows says", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "id,name\r\n1,Ann\r\n,\r\n")
      assert_rows(path, [keep_empty_rows: true], [{"id", [1, nil]}, {"name", ["Ann", nil]}])
      path = put(dir, "b.csv", "x,y\n1,2\n,\n")
      assert_rows(path, [keep_empty_rows: false], [{"x", [1]}, {"y", [2]}])
    end

    test "is skipped in a file that quotes only where it must", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(id,name\n1,"Lee, Ann"\n,\n2,Bo\n))
      assert_rows(path, [], [{"id", [1, 2]}, {"name", ["Lee, Ann", "Bo"]}])
    end

    test "is skipped when a spreadsheet has saved a great many", %{tmp_dir: dir} do
      text = ["id,name,total\n1,Ann,2.5\n2,Bo,\n", String.duplicate(",,\n", 1_000_000)]
      path = put(dir, "a.csv", text)
      assert path |> Scan.scanner!([]) |> Scanner.count_rows() == {:ok, 2}
      assert read(path) == @rows
    end

    test "is text inside quotes", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(id,name\n1,"a\n,\nb"\n2,Bo\n))
      assert_rows(path, [], [{"id", [1, 2]}, {"name", ["a\n,\nb", "Bo"]}])
    end

    test "is a row of nils in a file that quotes every string", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(id,name\n1,"Ann"\n,\n2,"Bo"\n))
      assert_rows(path, [], [{"id", [1, nil, 2]}, {"name", ["Ann", nil, "Bo"]}])
    end
  end

  describe "a row of nils that ExArrow wrote" do
    test "reads back in columns of every type", %{tmp_dir: dir} do
      # CSV holds no map whose keys are not strings.
      for {name, type, values} <- EveryType.columns(), not match?({:map, :int32, _}, type) do
        path = Path.join(dir, name <> ".csv")
        batch = Written.batch([{"a", type, values}, {"b", type, values}])
        assert {:ok, _} = ExArrow.write(batch, path)

        read_as = if match?({:fixed_size_binary, _}, type), do: :binary, else: type
        opts = if type == :null, do: [], else: [types: %{"a" => read_as, "b" => read_as}]
        assert {name, read(path, opts)} === {name, [{"a", values}, {"b", values}]}
      end
    end

    test "reads back wherever it is, with inferred types", %{tmp_dir: dir} do
      for {columns, index} <-
            Enum.with_index([
              [{"n", :int64, [nil, 1, nil]}, {"x", :float64, [nil, 2.5, nil]}],
              [{"s", :utf8, [nil, "", nil]}, {"ok", :boolean, [nil, true, nil]}],
              [{"s", :utf8, [nil, "a, b", nil]}, {"t", :utf8, [nil, "c\nd", nil]}],
              [{"s", :utf8, [nil, nil]}, {"day", :date32, [~D[2026-01-17], nil]}],
              [{"s", :utf8, [nil, nil]}, {"t", :utf8, [nil, nil]}],
              [{"n", :int64, [nil]}, {"m", :int64, [nil]}]
            ]),
          extension <- ~w(csv tsv csv.gz) do
        path = Path.join(dir, "#{index}.#{extension}")
        assert {:ok, _} = ExArrow.write(Written.batch(columns), path)
        assert_rows(path, [], EveryType.terms(columns))
      end
    end

    test "reads back from a partition that has nothing else", %{tmp_dir: dir} do
      columns = [{"id", [1, nil]}, {"name", ["Ann", nil]}, {"k", [1, 2]}]
      opts = [format: :csv, partition_by: ["k"]]
      assert {:ok, _} = Dataset.write(Written.batch(columns), dir, opts)
      assert_rows(dir, [], columns)
    end
  end

  describe "a delimiter after every data row" do
    for {kind, text} <- [
          {"commas", "id,name,total\n1,Ann,2.5,\n2,Bo,,\n"},
          {"pipes", "id|name|total\n1|Ann|2.5|\n2|Bo||"},
          {"tabs and CRLF", "id\tname\ttotal\r\n1\tAnn\t2.5\t\r\n2\tBo\t\t\r\n"},
          {"quotes", ~s("id","name","total"\n"1","Ann","2.5",\n"2","Bo","",\n)}
        ] do
      test "adds no column: #{kind}", %{tmp_dir: dir} do
        assert_rows(put(dir, "a.csv", unquote(text)), [], @rows)
      end
    end

    test "may be in some files only", %{tmp_dir: dir} do
      put(dir, "a.csv", "id,name,total\n1,Ann,2.5\n")
      put(dir, "b.csv", "id,name,total\n2,Bo,,\n")
      assert_rows(dir, [], @rows)
    end

    test "does not hide a value beyond the last column", %{tmp_dir: dir} do
      rows = List.duplicate("1,Ann,\n", 100)
      path = put(dir, "a.csv", ["id,name\n", rows, "2,Lee,Bo\n"])
      assert Scan.error(path) =~ "line 102"
    end
  end

  describe ":comment" do
    test "skips the lines that start with it, anywhere in the file", %{tmp_dir: dir} do
      text = """
      # Exported; by | me, "today
      #
      id,name,total
      # id,name,total
      1,Ann,2.5
      #3,Cy,"1
      2,Bo,
      # the end\
      """

      for {name, content} <- [
            {"lf.csv", text},
            {"crlf.csv", String.replace(text, "\n", "\r\n")},
            {"mark.csv", "\uFEFF" <> text},
            {"a.csv.gz", :zlib.gzip(text)}
          ] do
        assert_rows(put(dir, name, content), [comment: "#"], @rows)
      end
    end

    test "may be several characters", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "// paths\npath,n\n/usr,1\n//old,2\n")
      assert_rows(path, [comment: "//"], [{"path", ["/usr"]}, {"n", [1]}])
    end

    test "is text within a line or inside quotes", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(tag,note\n"#1",#2\na#,"b\n# c"\n))
      assert_rows(path, [comment: "#"], [{"tag", ["#1", "a#"]}, {"note", ["#2", "b\n# c"]}])
    end

    test "gives no nil in a file of one column, and no row without a header", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "# a, b\n1\n# c\n2\n")
      assert_rows(path, [comment: "#", header: false], [{"column1", [1, 2]}])
    end

    test "skips a long preamble, and quotes in comments wherever the blocks are cut",
         %{tmp_dir: dir} do
      preamble = List.duplicate("# a line of the licence\n", 5_000)
      rows = for id <- 1..60_000, do: ~s(#{id},"a\n#b"\n# note,"about #{id}\n)
      path = put(dir, "a.csv", [preamble, "id,note\n", rows])

      assert_rows(path, [comment: "#"], [
        {"id", Enum.to_list(1..60_000)},
        {"note", List.duplicate("a\n#b", 60_000)}
      ])
    end

    test "counts in the line number of an error", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "# one\nid,name\n# three\n1,Ann\n2\n")
      assert Scan.error(path, comment: "#") =~ "line 5"
    end

    test "is off by default", %{tmp_dir: dir} do
      assert_rows(put(dir, "a.csv", "colour,n\n#fff,1\n"), [], [{"colour", ["#fff"]}, {"n", [1]}])
    end

    test "cannot be empty", %{tmp_dir: dir} do
      assert Scan.error(put(dir, "a.csv", "id\n1\n"), comment: "") =~ ":comment"
    end
  end

  # A count converts no column, so it finds its rows apart from a scan.
  defp assert_rows(path, opts, [{_name, values} | _] = columns) do
    dataset = Dataset.open!(path, opts)
    assert Scan.columns(dataset) === columns
    assert dataset |> Scan.scanner!([]) |> Scanner.count_rows() == {:ok, length(values)}
  end
end
