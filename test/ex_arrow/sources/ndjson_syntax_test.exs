defmodule ExArrow.Sources.NdjsonSyntaxTest do
  # What loggers write, and strict parsers refuse.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Scanner
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  describe "objects with no line break between them" do
    test "are rows", %{tmp_dir: dir} do
      path = put(dir, "a.jsonl", ~s({"id":1}{"id":2,"s":"}{"} {"id":3}\n{"id":4}\t{}))

      assert read(path) == [{"id", [1, 2, 3, 4, nil]}, {"s", [nil, "}{", nil, nil, nil]}]
      assert path |> Scan.scanner!([]) |> Scanner.count_rows() == {:ok, 5}
    end

    test "may fill a long file, plain or compressed", %{tmp_dir: dir} do
      text = for id <- 1..100_000, do: ~s({"id":#{id},"o":{"s":"}{"}})

      for path <- [put(dir, "a.jsonl", text), put(dir, "a.jsonl.gz", :zlib.gzip(text))],
          do: assert(Scan.column(path, "id") == Enum.to_list(1..100_000))
    end

    test "are an error if the last is cut short or is no object", %{tmp_dir: dir} do
      for rest <- [~s({"id":), "3", "x"] do
        path = put(dir, "a.jsonl", [~s({"id":1}\n{"id":2}), rest, "\n"])
        assert Scan.error(path) =~ "line 2"
      end
    end
  end

  describe "a lone surrogate" do
    test "is the replacement character", %{tmp_dir: dir} do
      for {escaped, text} <- [
            {~S(cut \ud83d), "cut \uFFFD"},
            {~S(\ude00 rest), "\uFFFD rest"},
            {~S(\ud83dx), "\uFFFDx"},
            {~S(\ud83d\n), "\uFFFD\n"},
            {~S(\ud83d\u0041), "\uFFFDA"},
            {~S(\ud83d\ud83d\ude00), "\uFFFD😀"},
            {~S(\ude00\ud83d), "\uFFFD\uFFFD"}
          ] do
        path = put(dir, "a.jsonl", ~s({"s":"#{escaped}","id":1}\n))

        assert read(path) == [{"s", [text]}, {"id", [1]}]
        assert path |> Scan.run!(columns: ["id"]) |> Scan.values("id") == [1]
      end
    end

    test "may be in a key or in a list", %{tmp_dir: dir} do
      path = put(dir, "a.jsonl", ~S({"k\ud83d":["\udc00"]}))
      assert read(path) == [{"k\uFFFD", [["\uFFFD"]]}]
    end
  end

  describe "of a repeated key" do
    test "the last value wins", %{tmp_dir: dir} do
      path =
        put(dir, "a.jsonl", """
        {"a":1,"b":"x","a":2}
        {"a":3,"a":4,"a":5,"b":"y"}
        {"a":6,"b":"z","a":null}
        {"a":null,"a":7}
        """)

      assert read(path) == [{"a", [2, 5, nil, 7]}, {"b", ["x", "y", "z", nil]}]
      assert Scan.column(path, "b", {:eq, "a", 1}) == []
      assert path |> Scan.run!(columns: ["b"]) |> Scan.values("b") == ["x", "y", "z", nil]
    end

    test "the last list or object wins whole", %{tmp_dir: dir} do
      path =
        put(dir, "a.jsonl", """
        {"xs":[1,2],"o":{"p":1,"q":2},"xs":[3],"o":{"q":4}}
        {"xs":[5],"o":{"p":6,"q":7}}
        """)

      assert read(path) == [
               {"xs", [[3], [5]]},
               {"o", [%{"p" => nil, "q" => 4}, %{"p" => 6, "q" => 7}]}
             ]
    end

    test "the last value wins inside an object or a map", %{tmp_dir: dir} do
      path = put(dir, "a.jsonl", ~s({"o":{"k":1,"k":2},"os":[{"k":3,"k":4},{"k":5}]}\n))
      expected = [{"o", [%{"k" => 2}]}, {"os", [[%{"k" => 4}, %{"k" => 5}]]}]

      assert read(path) == expected
      assert read(path, types: %{"o" => {:map, :utf8, :int64}}) == expected
    end

    test "an earlier value need not fit the column", %{tmp_dir: dir} do
      path = put(dir, "a.jsonl", ~s({"a":"soon","a":2}\n))
      assert read(path, types: %{"a" => :int64}) == [{"a", [2]}]
    end
  end
end
