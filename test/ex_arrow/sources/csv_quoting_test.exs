defmodule ExArrow.Sources.CsvQuotingTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.{Peers, Scan, Written}

  @moduletag :tmp_dir

  describe "a file without quoting" do
    @unquoted ~s(id\tname\tn\n1\t"big\t10\n2\tplain\t20\n3\t12"\t30\n4\tlast\t40\n)
    @rows [
      {"id", [1, 2, 3, 4]},
      {"name", [~s("big), "plain", ~s(12"), "last"]},
      {"n", [10, 20, 30, 40]}
    ]

    for {name, delimiter} <- [{"a.tsv", "\t"}, {"a.psv", "|"}, {"a.tsv.gz", "\t"}] do
      test "does not merge the rows between two stray quotes: #{name}", %{tmp_dir: dir} do
        text = String.replace(@unquoted, "\t", unquote(delimiter))
        content = if Path.extname(unquote(name)) == ".gz", do: :zlib.gzip(text), else: text
        path = put(dir, unquote(name), content)

        assert "#{Scan.error(path)}" =~ "quote: nil"
        assert read(path, quote: nil) == @rows
      end
    end

    test "does not merge neighbouring rows at their last column", %{tmp_dir: dir} do
      path = put(dir, "a.tsv", ~s(id\tname\r\n1\t"big\r\n2\t12"\r\n3\tlast\r\n))

      assert "#{Scan.error(path)}" =~ "quote: nil"
      assert read(path, quote: nil) == [{"id", [1, 2, 3]}, {"name", [~s("big), ~s(12"), "last"]}]
    end

    test "names the option when a stray quote is never closed", %{tmp_dir: dir} do
      path = put(dir, "a.tsv", ~s(id\tname\n1\t"big\n2\tplain\n))

      assert Scan.error(path) =~ "quote: nil"
      assert read(path, quote: nil) == [{"id", [1, 2]}, {"name", [~s("big), "plain"]}]
    end

    test "keeps every quote under quote: nil", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(a,b\n"12","x""y"\n"","\n))

      assert read(path, quote: nil) ==
               [{"a", [~s("12"), ~s("")]}, {"b", [~s("x""y"), ~s(")]}]
    end
  end

  describe "a file with quoting" do
    test "may have line breaks and tabs in a field", %{tmp_dir: dir} do
      path = put(dir, "a.tsv", ~s(id\tnote\tn\n1\t"two\nlines"\t10\n2\t"a\tb"\t20\n3\tc\t30\n))
      assert {"note", ["two\nlines", "a\tb", "c"]} in read(path)
    end

    test "that ExArrow wrote may have fields that look like rows", %{tmp_dir: dir} do
      columns = [{"id", [1, 4]}, {"note", ["big\n2\tplain\n3\t12", "last"]}]
      path = Path.join(dir, "a.tsv")
      assert {:ok, _} = ExArrow.write(Written.batch(columns), path)
      assert read(path) == columns
    end

    test "may use another character", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(id,note\n1,'a, b'\n2,'it''s\nhere'\n3,"big\n))

      assert read(path, quote: "'") ==
               [{"id", [1, 2, 3]}, {"note", ["a, b", "it's\nhere", ~s("big)]}]
    end
  end

  describe "backslash escapes" do
    for {field, value} <- [
          {~S("say \"hi\", now"), ~S(say "hi", now)},
          {~S("say \"hi\""), ~S(say "hi")},
          {~S("\"hi\" there"), ~S("hi" there)},
          {~S("5\" disk"), ~S(5" disk)},
          {~S("{\"a\":\"b\",\"c\":1}"), ~S({"a":"b","c":1})}
        ] do
      test "are chosen when nothing else parses: #{field}", %{tmp_dir: dir} do
        path = put(dir, "a.csv", "id,note\n1,#{unquote(field)}\n2,plain\n")
        expected = [{"id", [1, 2]}, {"note", [unquote(value), "plain"]}]

        assert read(path) == expected
        assert read(path, escape: "\\") == expected
      end
    end

    test "are chosen by a row below the first hundreds", %{tmp_dir: dir} do
      rows = List.duplicate("1,plain\n", 5_000)
      path = put(dir, "a.csv", ["id,note\n", rows, ~S(2,"say \"hi\", now"), "\n"])
      assert Scan.column(path, "note", {:eq, "id", 2}) == [~S(say "hi", now)]
    end

    test "are chosen by a later file, and hold for the others", %{tmp_dir: dir} do
      put(dir, "part-0.csv", ["id,note\n", ~S(1,"a\\b, c"), "\n"])
      put(dir, "part-1.csv", ["id,note\n", ~S(2,"say \"hi\", now"), "\n"])
      assert Scan.column(dir, "note") == [~S(a\b, c), ~S(say "hi", now)]
    end

    test "apply inside quotes only, as Spark writes them", %{tmp_dir: dir} do
      path =
        put(dir, "a.csv", ~S"""
        id,note
        1,"C:\\temp, D:\\"
        2,C:\temp\
        3,""
        4,
        """)

      assert read(path, escape: "\\") ==
               [{"id", [1, 2, 3, 4]}, {"note", ["C:\\temp, D:\\", "C:\\temp\\", "", nil]}]
    end

    test "give the rows that Python wrote, wherever the blocks are cut", %{tmp_dir: dir} do
      path = Path.join(dir, "a.csv")

      notes =
        Peers.eval!(
          ~S"""
          import csv, random
          pick = random.Random(5)
          pieces = ['"', "\\", '\\"', ",", "\n", '",\n"', "word " * 4]
          result = ["s" + "".join(pick.choices(pieces, k=20)) for _ in range(25_000)]
          with open(path, "w", newline="") as file:
              out = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, doublequote=False, escapechar="\\")
              out.writerows([("id", "note"), *enumerate(result)])
          """,
          path: path
        )

      for opts <- [[escape: "\\"], []],
          do: assert(read(path, opts) == [{"id", Enum.to_list(0..24_999)}, {"note", notes}])
    end

    test "are not chosen where doubled quotes parse", %{tmp_dir: dir} do
      for note <- ["C:\\temp\\", ~S(\\server\share), ~S(a\"b), ~S({"k":"a\"b"})] do
        columns = [{"id", [1, 2]}, {"note", [note, "plain"]}]
        path = Path.join(dir, "a.csv")
        assert {:ok, _} = ExArrow.write(Written.batch(columns), path, mode: :overwrite)
        assert read(path) == columns
      end
    end
  end

  test "a bad :quote or :escape is refused by name", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "a,b\n1,2\n")

    for name <- [:quote, :escape],
        value <- ["ab", "", "\n", 1],
        do: assert("#{Scan.error(path, [{name, value}])}" =~ ":#{name}")
  end
end
