defmodule ExArrow.Sources.CsvTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Dataset, Query, Scanner, Schema}
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  describe "inference" do
    test "gives the narrowest type that loses nothing", %{tmp_dir: dir} do
      utc = {:timestamp, :microsecond, "UTC"}

      for {cells, type, values} <- [
            {~w(true FALSE), :boolean, [true, false]},
            {~w(1 -9223372036854775808), :int64, [1, -9_223_372_036_854_775_808]},
            {~w(1 18446744073709551615), :uint64, [1, 18_446_744_073_709_551_615]},
            {~w(1 2.5 1e3 .5), :float64, [1.0, 2.5, 1000.0, 0.5]},
            {~w(NaN inf -Infinity), :float64, [:nan, :infinity, :neg_infinity]},
            {~w(0.10000000000000000555), :float64, [0.1]},
            {[" 1", "2 ", "NA", "NULL", ""], :int64, [1, 2, nil, nil, nil]},
            {~w(2026-12-31 0001-01-01), :date32, [~D[2026-12-31], ~D[0001-01-01]]},
            {["2026-01-02", "1969-12-31 23:59:59.5"], {:timestamp, :microsecond, nil},
             [~N[2026-01-02 00:00:00.000000], ~N[1969-12-31 23:59:59.500000]]},
            {~w(2026-01-02T03:04:05Z 2026-01-02T03:04:05+02:30), utc,
             [~U[2026-01-02 03:04:05.000000Z], ~U[2026-01-02 00:34:05.000000Z]]},
            {~w(2026-01-02T03:04:05.123456789), {:timestamp, :nanosecond, nil},
             [~N[2026-01-02 03:04:05.123456]]},
            {["", ""], :utf8, [nil, nil]}
          ] do
        path = column_file(dir, cells)
        assert {cells, Scan.types(path)} == {cells, [{"id", :int64}, {"x", type}]}
        assert Scan.column(path, "x") === values
      end
    end

    test "keeps as text what a number or a date would change", %{tmp_dir: dir} do
      for cells <- [
            ~w(007 12),
            ~w(00.5),
            ~w(+4915112345678),
            ~w(1 true),
            ~w(1e999),
            ~w(1e-999),
            ~w(2026-02-30),
            ~w(2026-01-01T00:00:00 2026-01-01T00:00:00Z),
            ~w(1.2.10 1.2.11),
            ~w(NA NULL x)
          ] do
        assert Scan.column(column_file(dir, cells), "x") == cells
      end
    end

    test "numbers with more digits than a float has are decimals", %{tmp_dir: dir} do
      path = column_file(dir, ~w(9007199254740993 0.5))
      assert {"x", {:decimal128, 38, 1}} in Scan.types(path)
      assert [%{coef: 90_071_992_547_409_930, exp: -1}, %{coef: 5}] = Scan.column(path, "x")

      path = column_file(dir, ~w(12345678901234567890.12))
      assert [%{coef: 1_234_567_890_123_456_789_012, exp: -2}] = Scan.column(path, "x")
    end

    test "200,000 integers and then another value are read as a wider type", %{tmp_dir: dir} do
      for {last, type, value} <- [{"1.5", :float64, 1.5}, {"soon", :utf8, "soon"}] do
        path = put(dir, "a.csv", ["x\n", Enum.map(1..200_000, &"#{&1}\n"), last, "\n"])
        assert Scan.types(path) == [{"x", type}]
        assert List.last(Scan.column(path, "x")) == value
      end
    end

    test "a misfit in a source too large to inspect names file, line, column and fix",
         %{tmp_dir: dir} do
      filler = String.duplicate("1," <> String.duplicate("a", 97) <> "\n", 10_000)

      for {cell, fix} <- [{"1.5", ":float64"}, {"soon", ":utf8"}, {"007", ":utf8"}] do
        rest = List.duplicate(filler, 17)
        path = put(dir, "a.csv", ["x,s\n", filler, "1,\"a\nb\"\n", cell, ",a\n", rest])
        assert %{ending: {:error, message}, batches: [_ | _]} = Scan.run(path)
        assert message =~ ~s(#{path}: line 10004, column "x": "#{cell}" does not fit :int64)
        assert message =~ ~s(types: %{"x" => #{fix}})
      end

      dataset = Dataset.open!(Path.join(dir, "a.csv"), types: %{"x" => :int64})
      assert Scan.column(dataset, "x", {:gt, "x", 1}) == [7]
      File.rm_rf!(dir)
    end
  end

  describe "quotes" do
    test "mark text, and tell an empty string from nil", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s(n,s,d,e\n1,"12","31/12/2026",""\n2,"NA","1,5",\n))

      assert Scan.columns(path) == [
               {"n", [1, 2]},
               {"s", ["12", "NA"]},
               {"d", ["31/12/2026", "1,5"]},
               {"e", ["", nil]}
             ]
    end

    test "say nothing when every field has them", %{tmp_dir: dir} do
      path = put(dir, "a.csv", ~s("n","z"\n"1","007"\n"","12"\n))
      assert Scan.columns(path) == [{"n", [1, nil]}, {"z", ["007", "12"]}]
    end

    test "inside a bare field are characters", %{tmp_dir: dir} do
      path = put(dir, "a.tsv", ~s(s\tn\n5" disk\t1\n"Weird Al" Y\t2\n))
      assert Scan.columns(path) == [{"s", [~s(5" disk), ~s("Weird Al" Y)]}, {"n", [1, 2]}]
    end

    test "a blank line in a file of one column is nil", %{tmp_dir: dir} do
      assert Scan.column(put(dir, "a.csv", ~s(s\n\n""\n"a"\n\n)), "s") == [nil, "", "a", nil]
      assert Scan.column(put(dir, "a.csv", ~s(n\r\n1\r\n\r\n""\r\n2)), "n") == [1, nil, nil, 2]
    end
  end

  describe "options" do
    test ":types reads each type exactly or refuses the value", %{tmp_dir: dir} do
      for {type, good, value, bad} <- [
            {:int8, "-128", -128, "128"},
            {:uint16, "007", 7, "-1"},
            {:int64, "12.0", 12, "12.5"},
            {:float32, "0.5", 0.5, "1e39"},
            {:float64, "1e3", 1000.0, "9007199254740993"},
            {:boolean, "1", true, "2"},
            {:binary, "00ff", <<0, 255>>, "0g"},
            {:date32, "2026-01-02 00:00:00", ~D[2026-01-02], "2026-01-02 00:00:01"},
            {{:time32, :second}, "1:02:03 PM", ~T[13:02:03], "01:02:03.5"},
            {{:duration, :second}, "90", 90, "1.5"},
            {{:decimal128, 5, 2}, "1.500", %{__struct__: Decimal, sign: 1, coef: 150, exp: -2},
             "1.005"},
            {{:timestamp, :second, "Europe/Paris"}, "2026-07-01 12:00", ~U[2026-07-01 10:00:00Z],
             "2026-10-25 02:30:00.5"},
            {{:list, :int8}, ~s("[1,null]"), [1, nil], "[1.5]"}
          ] do
        opts = [types: %{"x" => type}]
        dataset = Dataset.open!(column_file(dir, [good, ""]), opts)
        assert Scan.column(dataset, "x") === [value, nil]
        assert Scan.error(column_file(dir, [good, bad]), opts) =~ ~s(line 3, column "x": "#{bad}")
      end
    end

    test ":header, :skip, :delimiter and :nulls", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "# it's \"free\n1:-\n-999:NA\n")
      opts = [skip: 1, delimiter: ":", nulls: ["-", "-999"]]

      assert read(path, [header: false] ++ opts) ==
               [{"column1", [1, nil]}, {"column2", [nil, "NA"]}]

      assert read(path, [header: ["a", "b"]] ++ opts) == [{"a", [1, nil]}, {"b", [nil, "NA"]}]
      assert Scan.error(path, opts) =~ ":header option"
      assert read(path, [header: true] ++ opts) == [{"1", [nil]}, {"-", ["NA"]}]
    end

    test "a bad one is refused by name", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "amount\n1\n")

      for {name, _} = option <- [
            delimiter: "ab",
            delimiter: "\"",
            header: 1,
            skip: true,
            skip: 5,
            encoding: "klingon",
            decimal: ";",
            date_format: "dd/mm/yyyy",
            table: "t"
          ] do
        assert Scan.error(path, [option]) =~ ":#{name}"
      end

      assert Scan.error(path, types: %{"amuont" => :int8}) =~ ~s(did you mean "amount")
    end

    test "travel with the dataset", %{tmp_dir: dir} do
      dataset = Dataset.open!(put(dir, "a.csv", "t\na;b\n1,5;-\n"), skip: 1, nulls: ["-"])
      copy = dataset |> :erlang.term_to_binary() |> :erlang.binary_to_term()
      assert Scan.columns(copy) == [{"a", [1.5]}, {"b", [nil]}]
    end

    test "a given schema is read without inference", %{tmp_dir: dir} do
      schema = Schema.new([{"b", :int8}, {"c", :utf8}])
      path = put(dir, "a.csv", "a,b\nx,007\n")
      assert read(path, schema: schema) == [{"b", [7]}, {"c", [nil]}]
    end
  end

  describe "several files" do
    test "are matched by header, with types from all of them", %{tmp_dir: dir} do
      put(dir, "k=1/a.csv", "a,b\n1,\n")
      put(dir, "k=2/a.csv", "b;a\ntrue;2.5\n")
      put(dir, "k=3/a.csv", "a\n")
      assert read(dir) == [{"a", [1.0, 2.5]}, {"b", [nil, true]}, {"k", [1, 2]}]
    end

    test "an extra column needs schema: :union", %{tmp_dir: dir} do
      put(dir, "1.csv", "a\n1\n")
      second = put(dir, "2.csv", "c,a\nx,2\n")
      assert Scan.error(dir) =~ ~r/#{Regex.escape(second)}: schema mismatch.*"c".*schema: :union/
      assert read(dir, schema: :union) == [{"a", [1, 2]}, {"c", [nil, "x"]}]
    end

    test "one without a header is not read as nil", %{tmp_dir: dir} do
      put(dir, "1.csv", "a,b\nx,y\n")
      put(dir, "2.csv", "p,q\nr,s\n")
      assert %{ending: {:error, message}} = Scan.run(dir, columns: ["a"])
      assert message =~ "names no column of the dataset"
    end

    test "a damaged one in a pruned partition does no harm", %{tmp_dir: dir} do
      put(dir, "k=1/a.csv", "a\n1\n")
      put(dir, "k=2/a.csv", <<0x1F, 0x8B, 0, 0>>)
      assert %{stats: %{fragments_scanned: 1}} = result = Scan.run!(dir, filter: {:eq, "k", 1})
      assert Scan.values(result, "a") == [1]
    end
  end

  test "filters, projection and counts work, and dim has no row count", %{tmp_dir: dir} do
    dataset = Dataset.open!(put(dir, "a.csv", "a,b,c\n1,x,?\n2,y,?\n"), types: %{"c" => :int8})
    result = Scan.run!(dataset, columns: ["b"], filter: {:gt, "a", 1})
    assert Scan.values(result, "b") == ["y"]
    assert dataset |> Scan.scanner!([]) |> Scanner.count_rows() == {:ok, 2}
    assert dataset |> Query.from() |> Query.dim() == {nil, 3}
  end

  test "damaged text is an error that names the line", %{tmp_dir: dir} do
    for {text, expected} <- [
          {"a,b\n1,2\n3\n", "line 3 has 1 field separated"},
          {"a,b\r1,2\r3,4,5\r", "line 3 has 3 fields"},
          {~s(a,b\n1,"x\n2,y\n), "line 2: a quote is never closed"},
          {~s(a,b\n1,"x, "y" z"\n), "line 2: text follows the closing quote"},
          {"\n\n", "no header and no rows"},
          {"PK\x03\x04....", "Excel workbook"},
          {"a" <> String.duplicate(",", 100_000), "limit of 100000 fields"}
        ] do
      assert Scan.error(put(dir, "a.csv", text)) =~ expected
    end
  end

  defp column_file(dir, cells),
    do: put(dir, "a.csv", ["id,x\n" | Enum.map(cells, &"1,#{&1}\n")])
end
