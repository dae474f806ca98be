defmodule ExArrow.Sources.SpreadsheetTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  @clean [
    {"id", [1, 2, 3]},
    {"name", ["Zoë", "a, b; c", "two\nlines"]},
    {"price", [1234.5, 2.25, -3.75]},
    {"day", [~D[2026-12-31], ~D[2026-01-02], ~D[2026-03-04]]},
    {"paid", [true, false, true]}
  ]

  setup_all do
    dir =
      fixtures(~S"""
      import csv, datetime

      def save(name, number=str, date="%Y-%m-%d", truth=("TRUE", "FALSE"), above=(), top="",
               pad=0, encoding="utf-8", **dialect):
          rows = [(1, "Zoë", 1234.5, (12, 31), 0), (2, "a, b; c", 2.25, (1, 2), 1),
                  (3, "two\nlines", -3.75, (3, 4), 0)]
          with open(name + ".csv", "w", newline="", encoding=encoding) as file:
              file.write(top)
              out = csv.writer(file, **dialect)
              out.writerows(above)
              out.writerow(["id", "name", "price", "day", "paid"] + [""] * pad)
              for id, text, price, day, paid in rows:
                  day = datetime.date(2026, *day).strftime(date)
                  out.writerow([id, text, number(price), day, truth[paid]] + [""] * pad)

      def local(thousands, mark):
          return lambda x: f"{x:,}".translate({ord(","): thousands, ord("."): mark})

      save("crlf")
      save("cr", lineterminator="\r", quoting=csv.QUOTE_ALL)
      save("bom-quoted", encoding="utf-8-sig", quoting=csv.QUOTE_ALL)
      save("blank-lines", top="\n\n", lineterminator="\n \n\n")
      save("unicode-text", encoding="utf-16", delimiter="\t")
      save("pipes", delimiter="|")
      save("sep-line", top="sep=;\r\n", delimiter=";")
      save("empty-columns", pad=2)
      save("german", local(".", ","), truth=("WAHR", "FALSCH"), delimiter=";")
      save("french", local("\u202f", ","), truth=("VRAI", "FAUX"), delimiter=";")
      save("swedish", lambda x: local("\xa0", ",")(x).replace("-", "\u2212"), delimiter=";")
      save("swiss", local("’", "."), delimiter=";")
      save("thousands", local(",", "."))
      save("accounts", lambda x: f"({-x})" if x < 0 else str(x))
      save("commas-everywhere", local("", ","))
      save("commas-and-tabs", local("", ","), delimiter="\t")
      save("title", above=[["Sales, 2026"], []], delimiter=";")
      save("padded-title", above=[["Sales"] + [""] * 4, [""] * 5])
      save("details", above=[["Exported", "2026-01-01"], ["By", "me"], []])
      save("groups", above=[["", "Item", "", "When", ""]])
      save("windows", encoding="cp1252")
      save("mac", encoding="mac-roman")
      save("no-mark", encoding="utf-16-le")
      for index, date in enumerate(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d",
                                    "%d-%b-%y", "%B %d, %Y", "%Y年%m月%d日"]):
          save(f"date-{index}", date=date)
      """)

    %{saved: &Path.join(dir, "#{&1}.csv")}
  end

  for name <- ~w(crlf cr bom-quoted blank-lines unicode-text pipes sep-line empty-columns
                 german french swedish swiss thousands accounts commas-everywhere
                 commas-and-tabs date-0 date-1 date-2 date-4 date-6 date-7) do
    test "#{name} reads as the clean file", %{saved: saved} do
      assert read(saved.(unquote(name))) === @clean
    end
  end

  for {name, cause, option} <- [
        {"title", "title", skip: 2},
        {"padded-title", "title", skip: 2},
        {"details", "title", skip: 3},
        {"groups", "title", skip: 1},
        {"windows", "line 2 is not UTF-8", encoding: "windows-1252"},
        {"date-3", "31.12.26", date_format: "%d.%m.%y"},
        {"date-5", "31-Dec-26", date_format: "%d-%b-%y"}
      ] do
    test "#{name} gets a message with the option that reads it", %{saved: saved} do
      [{key, value}] = option = unquote(option)
      message = Scan.error(saved.(unquote(name)))
      assert message =~ unquote(cause)
      assert message =~ "#{key}: #{inspect(value)}"
      assert read(saved.(unquote(name)), option) === @clean
    end
  end

  test "other encodings are read by name", %{saved: saved, tmp_dir: dir} do
    for {name, encoding} <- [{"mac", "macintosh"}, {"no-mark", "utf-16le"}, {"windows", :latin1}] do
      assert Scan.error(saved.(name)) =~ ":encoding"
      assert read(saved.(name), encoding: encoding) === @clean
    end

    path = put(dir, "a.csv", <<"a\nb\n", 0x82, 0x20, "\n">>)
    assert Scan.error(path, encoding: "shift_jis") =~ "line 3 is not Shift_JIS"
  end

  test "a value with two readings is never guessed", %{tmp_dir: dir} do
    for {cell, point, comma} <- [{"1.234", 1.234, 1234}, {"1,234", 1234, 1.234}] do
      path = put(dir, "a.csv", "a;x\nu;#{cell}\n")
      assert Scan.error(path) =~ ":decimal"
      assert {"x", [point]} in read(path, decimal: ".")
      assert {"x", [comma]} in read(path, decimal: ",")
      assert {"x", [cell]} in read(path, types: %{"x" => :utf8})
    end

    message = Scan.error(put(dir, "a.csv", "day\n01/02/2026\n"))
    assert message =~ ~s(date_format: "%d/%m/%Y" or date_format: "%m/%d/%Y")
  end

  test "another column settles what a point means", %{tmp_dir: dir} do
    assert read(put(dir, "a.csv", "a;b\n1.234;0,5\n")) === [{"a", [1234]}, {"b", [0.5]}]
    assert read(put(dir, "a.csv", "a;b\n1.234;0.5\n")) === [{"a", [1.234]}, {"b", [0.5]}]
  end

  test "one column of decimal commas is not two columns", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "x\n1,5\n2,25\n")
    assert Scan.error(path) =~ ":decimal"
    assert read(path, decimal: ",") == [{"x", [1.5, 2.25]}]
  end

  test ":date_format also reads times, and never takes 26 for the year 26", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "t\n12/31/2026 1:05 PM\n1/2/2026 0:30:10\n")
    times = [~N[2026-12-31 13:05:00.000000], ~N[2026-01-02 00:30:10.000000]]
    assert read(path, date_format: "%m/%d/%Y") == [{"t", times}]

    path = put(dir, "a.csv", "t\n12/31/26\n")
    assert Scan.error(path, date_format: "%m/%d/%Y") =~ ~s(date_format: "%m/%d/%y")
  end

  test "spaces after delimiters and around names are not data", %{tmp_dir: dir} do
    path = put(dir, "a.csv", ~s(a , b, c\n1, "x, y", z\n))
    assert read(path) == [{"a", [1]}, {"b", ["x, y"]}, {"c", ["z"]}]
  end

  test "a row of totals is not taken for data", %{tmp_dir: dir} do
    path = put(dir, "a.csv", "id,n\n1,2\nTotal,2\n")
    assert Scan.error(path) =~ ~r/column "id".*row of totals.*types: /
    assert read(path, types: %{"id" => :utf8}) == [{"id", ["1", "Total"]}, {"n", [2, 2]}]
  end

  test "a data frame's unnamed index is a column", %{tmp_dir: dir} do
    assert read(put(dir, "a.csv", ",a\nx,u\ny,v\n")) ==
             [{"column1", ["x", "y"]}, {"a", ["u", "v"]}]
  end
end
