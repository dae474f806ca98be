defmodule ExArrow.Sources.CsvSpellingsTest do
  # Dates, numbers and booleans need no option where only one reading fits.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  test "IP addresses are no numbers with thousands separators", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "ip\n192.168.100.200\n10.200.100.101\n")
    assert read(path) == [{"ip", ["192.168.100.200", "10.200.100.101"]}]
  end

  test "commas that may separate a list are not guessed to be decimal marks", %{tmp_dir: dir} do
    for text <- [
          ~s(price,tags\n9.5,"1,2"\n3.25,"3,10"\n),
          ~s(quantity,sizes\n"1,500","8,10"\n"2,000","6,8"\n),
          ~s(k,v\na,1.250\nb,"1,5"\n)
        ] do
      assert {:error, message} = ExArrow.Dataset.open(put(dir, "a.csv", text))
      assert message =~ ":decimal"
    end
  end

  test "columns whose names differ in case have a reading each", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "d,D\n13/01/2026,01/13/2026\n")
    assert read(path) == [{"d", [~D[2026-01-13]]}, {"D", [~D[2026-01-13]]}]
  end

  test "a plus sign, month names and times as servers write them", %{tmp_dir: dir} do
    text =
      ~s(n;a;b;c;d\n+1,500.5;17/Jan/2026;Jan. 17, 2026;1/17/2026 9:30PM;Sat, 17 Jan 2026 09:30:00 GMT\n)

    assert for({_name, [value]} <- read(put(dir, "a.csv", text)), do: value) ==
             [
               1500.5,
               ~D[2026-01-17],
               ~D[2026-01-17],
               ~N[2026-01-17 21:30:00.000000],
               ~U[2026-01-17 09:30:00.000000Z]
             ]
  end

  describe "dates" do
    for cells <- [
          ["2026/01/05", "2026/01/17"],
          ["5 Jan 2026", "17 Jan 2026"],
          ["05/01/2026", "17/01/2026"],
          ["1/5/2026", "1/17/2026"],
          ["05.01.2026", "17.01.2026"],
          ["05-01-2026", "17-01-2026"],
          ["05-Jan-2026", "17-Jan-2026"],
          ["5 January 2026", "17 January 2026"],
          [~s("Jan 5, 2026"), ~s("Jan 17, 2026")],
          ["2026年1月5日", "2026年1月17日"]
        ] do
      test "are read from #{List.last(cells)}", %{tmp_dir: dir} do
        assert values(dir, unquote(cells) ++ [""]) == [~D[2026-01-05], ~D[2026-01-17], nil]
      end
    end

    test "need no day above 12 where the order is plain", %{tmp_dir: dir} do
      for cell <- ["2026/01/05", "5 Jan 2026"],
          do: assert(values(dir, [cell]) == [~D[2026-01-05]])
    end

    test "may have a time of day", %{tmp_dir: dir} do
      times = [~N[2026-01-05 13:05:00.000000], ~N[2026-01-17 00:30:10.000000]]
      assert values(dir, ["1/5/2026 1:05 PM", "1/17/2026 12:30:10 AM"]) == times
      assert values(dir, ["05/01/2026 13:05", "17/01/2026 00:30:10"]) == times
    end

    test "have a form for each column", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "eu,us\n02/03/2026,02/03/2026\n17/01/2026,01/17/2026\n")

      assert read(path) == [
               {"eu", [~D[2026-03-02], ~D[2026-01-17]]},
               {"us", [~D[2026-02-03], ~D[2026-01-17]]}
             ]
    end

    test "take their form from any file, and keep it in a filter", %{tmp_dir: dir} do
      put(dir, "a.csv", "id,day\n1,02/03/2026\n")
      put(dir, "b.csv", "id,day\n2,01/17/2026\n")

      assert Scan.column(dir, "day") == [~D[2026-02-03], ~D[2026-01-17]]
      assert Scan.column(dir, "id", {:eq, "day", ~D[2026-02-03]}) == [1]
    end

    test "are an error where day and month could be swapped", %{tmp_dir: dir} do
      assert Scan.error(column_file(dir, ~w(01/02/2026 12/11/2026))) =~ ":date_format"
    end

    test "are not read in two orders in one column", %{tmp_dir: dir} do
      cells = ~w(17/01/2026 01/17/2026 02/03/2026)
      unless Scan.error(column_file(dir, cells)), do: assert(values(dir, cells) == cells)
    end

    test "follow :date_format where it is given", %{tmp_dir: dir} do
      path = column_file(dir, ["01/02/2026"])
      assert {"x", [~D[2026-01-02]]} in read(path, date_format: "%m/%d/%Y")
    end
  end

  describe "seven fraction digits" do
    # Nanoseconds do not reach these years, and microseconds do not hold the seventh digit.
    for {far, time} <- [
          {"9999-12-31", ~N[9999-12-31 00:00:00.000000]},
          {"9999-12-31 23:59:59.9999999", ~N[9999-12-31 23:59:59.999999]},
          {"0001-01-01 00:00:00.0000000", ~N[0001-01-01 00:00:00.000000]}
        ] do
      test "are read beside #{far}", %{tmp_dir: dir} do
        cells = ["2026-01-17 10:30:00.1234561", unquote(far)]
        times = [~N[2026-01-17 10:30:00.123456], unquote(Macro.escape(time))]
        assert values(dir, cells) in [times, cells]
      end
    end

    test "are nanoseconds where those reach", %{tmp_dir: dir} do
      path = column_file(dir, ["2026-01-17 10:30:00.1234561", "2200-01-01"])
      assert {"x", {:timestamp, :nanosecond, nil}} in Scan.types(path)
    end
  end

  describe "numbers" do
    for {cells, numbers} <- [
          {["(225.0)", "75.5"], [-225.0, 75.5]},
          {[~s("1,500"), ~s("1,249.5")], [1500.0, 1249.5]},
          {[~s("1,249.5"), "75", ~s["(1,500.25)"]], [1249.5, 75.0, -1500.25]},
          {[~s("1,500"), ~s("1,234,567")], [1500, 1_234_567]},
          {[~s("1,500"), "2.25"], [1500.0, 2.25]},
          {["1.500", ~s("1.249,5")], [1500.0, 1249.5]},
          {[~s("1,500"), ~s("2,25")], [1.5, 2.25]},
          {["1’249.5", "3.75-"], [1249.5, -3.75]}
        ] do
      test "are read from #{Enum.join(cells, " and ")}", %{tmp_dir: dir} do
        assert values(dir, unquote(cells)) === unquote(numbers)
      end
    end

    test "take their separators from any file", %{tmp_dir: dir} do
      put(dir, "a.csv", ~s(id,x\n1,"1,500"\n))
      put(dir, "b.csv", ~s(id,x\n2,"1,249.5"\n))
      assert Scan.column(dir, "x") === [1500.0, 1249.5]
    end

    test "may have a word for a missing value among them", %{tmp_dir: dir} do
      assert values(dir, [~s("1,249.5"), "n/a", "(2.5)"]) === [1249.5, nil, -2.5]
    end

    test "are an error where a comma has two readings", %{tmp_dir: dir} do
      assert Scan.error(column_file(dir, [~s("1,500"), ~s("2,250"), "75"])) =~ ":decimal"
    end
  end

  describe "t and f" do
    test "are booleans", %{tmp_dir: dir} do
      assert values(dir, ["t", "f", "", "\\N"]) == [true, false, nil, nil]
    end

    test "are booleans in capitals", %{tmp_dir: dir} do
      assert values(dir, ~w(T F)) == [true, false]
    end

    test "are text among other letters, or in quotes", %{tmp_dir: dir} do
      assert values(dir, ~w(f m f)) == ~w(f m f)
      assert values(dir, ~w(T F A)) == ~w(T F A)
      assert values(dir, [~s("t"), ~s("f")]) == ~w(t f)
    end
  end

  defp column_file(dir, cells),
    do: put(dir, "a.csv", ["id,x\n" | Enum.map(cells, &"1,#{&1}\n")])

  defp values(dir, cells), do: Scan.column(column_file(dir, cells), "x")
end
