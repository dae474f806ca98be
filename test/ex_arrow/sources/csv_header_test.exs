defmodule ExArrow.Sources.CsvHeaderTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  describe "a first row of data" do
    test "asks for :header, with or without :date_format", %{tmp_dir: dir} do
      path = put(dir, "bank.csv", "13/01/2024,-4.50,Bakery\n14/01/2024,-12.00,Grocer\n")

      assert "#{Scan.error(path, date_format: "%d/%m/%Y")}" =~ ":header"
      assert "#{Scan.error(path)}" =~ ":header"

      assert read(path, header: false, date_format: "%d/%m/%Y") == [
               {"column1", [~D[2024-01-13], ~D[2024-01-14]]},
               {"column2", [-4.5, -12.0]},
               {"column3", ["Bakery", "Grocer"]}
             ]
    end

    for {kind, text, opts} <- [
          {"a named month", "5 Jan 2024,Bakery\n6 Jan 2024,Grocer\n", date_format: "%d %b %Y"},
          {"a date in a form of its own", "2024_13_01,Bakery\n2024_14_01,Grocer\n",
           date_format: "%Y_%d_%m"},
          {"a decimal comma", "-4,50;Bakery\n-12,25;Grocer\n", []},
          {"text before a date", "Bakery,2024-01-13,-4.50\nGrocer,2024-01-14,-12.00\n", []},
          {"text before a fraction", "Bakery,-4.50\nGrocer,-12.25\n", []},
          {"a year above years", "Ann,1990\nBo,1985\n", []},
          {"two numbers that count up", "Ann,1,2\nBo,7,3\n", []},
          {"quotes on every text", ~s("2024-01-13","7-Eleven",2000\n"2024-01-14","Gas",4\n), []},
          {"quotes on every field",
           ~s("2024-01-13","-4.50","Bakery"\n"2024-01-14","-12.00","Grocer"\n), []}
        ] do
      test "asks for :header when it has #{kind}", %{tmp_dir: dir} do
        path = put(dir, "a.csv", unquote(text))
        assert "#{Scan.error(path, unquote(opts))}" =~ ":header"
        assert [{"column1", [_, _]} | _] = read(path, [header: false] ++ unquote(opts))
      end
    end

    test "is not confused with names that are years", %{tmp_dir: dir} do
      assert read(put(dir, "a.csv", "country,2025,2026\nNZ,1.5,2.5\n")) ==
               [{"country", ["NZ"]}, {"2025", [1.5]}, {"2026", [2.5]}]
    end

    test "asks for :header when it is the only row", %{tmp_dir: dir} do
      assert "#{Scan.error(put(dir, "a.csv", "Bakery,-4.50\n"))}" =~ ":header"
    end

    test "is not confused with the names of a pivot table", %{tmp_dir: dir} do
      for {text, last} <- [
            {",0\na,15\n", "0"},
            {"sample,400,410,420\ns1,1,2,15\n", "420"},
            {"store,202611,202612,202701\na,1,2,15\n", "202701"},
            {"id,name,1099\n1,a,15\n", "1099"},
            {~s("gear","4","7"\n"a",1,15\n), "7"}
          ] do
        assert List.last(read(put(dir, "a.csv", text))) == {last, [15]}
      end
    end

    test "does not replace a header that starts with #", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "#,name,,\nA1,ann,x,y\nA2,bob,x,y\n")
      assert "#{Scan.error(path)}" =~ ":skip"
    end

    test "is not the header below a comment that has a comma", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "# exported today, by me\nid,name\n1,a\n2,b\n")
      assert read(path) == [{"id", [1, 2]}, {"name", ["a", "b"]}]

      assert read(put(dir, "b.csv", "# of items,name\n1,a\n")) == [
               {"# of items", [1]},
               {"name", ["a"]}
             ]
    end

    test "is no row of units for one odd word", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "gene,chromosome\nDMD,X\nTP53,17\nBRCA2,13\n")
      assert List.last(read(path)) == {"chromosome", ["X", "17", "13"]}
      assert "#{Scan.error(put(dir, "b.csv", "a,b\n1/s,cm-1\n1,2\n3,4\n"))}" =~ "units"
    end

    test "is the header for one who says so", %{tmp_dir: dir} do
      assert read(put(dir, "a.csv", "13/01/2024,14/01/2024\n1,2\n"), header: true) ==
               [{"13/01/2024", [1]}, {"14/01/2024", [2]}]
    end
  end

  describe "header: false" do
    test "refuses a narrower file", %{tmp_dir: dir} do
      put(dir, "a.csv", "1,x,10\n")
      second = put(dir, "b.csv", "2,20\n")
      assert "#{Scan.error(dir, header: false)}" =~ second
    end

    test "refuses a file of another width, whichever columns are read", %{tmp_dir: dir} do
      for row <- ["2,20\n", "2,7,8,20\n"], columns <- [["column2"], ["column3"]] do
        put(dir, "a.csv", "1,5,10\n")
        second = put(dir, "b.csv", row)

        ending =
          with {:ok, dataset} <- Dataset.open(dir, header: false),
               do: Scan.run(dataset, columns: columns).ending

        assert {:error, message} = ending
        assert message =~ second
      end
    end

    test "reads files of one width", %{tmp_dir: dir} do
      put(dir, "a.csv", "1,x\n")
      put(dir, "b.csv", "2,\n")
      assert read(dir, header: false) == [{"column1", [1, 2]}, {"column2", ["x", nil]}]
    end
  end

  describe "a repeated name" do
    test "gets a suffix", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "name,id,name,name\na,1,b,2.5\n")

      assert read(path) ==
               [{"name", ["a"]}, {"id", [1]}, {"name_2", ["b"]}, {"name_3", [2.5]}]

      result = Scan.run!(path, columns: ["name_3"], filter: {:eq, "name_2", "b"})
      assert Scan.values(result, "name_3") == [2.5]
    end

    test "does not take the name of another column", %{tmp_dir: dir} do
      assert [{"n", [1]}, {second, [2]}, {"n_2", [3]}] =
               read(put(dir, "a.csv", "n,n,n_2\n1,2,3\n"))

      refute second in ["n", "n_2"]
    end

    test "has the same suffix in every file, and in :types", %{tmp_dir: dir} do
      put(dir, "a.csv", "id,n,n\n1,10,100\n")
      put(dir, "b.csv", "n,n,id\n20,200,2\n")

      assert read(dir, types: %{"n_2" => :utf8}) ==
               [{"id", [1, 2]}, {"n", [10, 20]}, {"n_2", ["100", "200"]}]
    end
  end
end
