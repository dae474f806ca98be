defmodule ExArrow.Sources.MissingValuesTest do
  # Words and signs that stand for a missing value among numbers, dates or booleans.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  require ExArrow.Query, as: Query

  alias ExArrow.Dataset
  alias ExArrow.Test.{Scan, Written}

  @moduletag :tmp_dir

  @words ["n/a", "N/A", "null", "None", "\\N", "#N/A", "NA", "NULL"]
  @signs ["-", "?", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"]
  @option ~r/:nulls|nulls:/

  @columns [
    [1249.5, 75.0],
    [7, -3],
    [true, false],
    [~D[2026-01-17], ~D[2026-12-31]],
    [~N[2026-01-17 10:30:00.000000], ~N[2026-12-31 23:59:59.500000]]
  ]

  for format <- [:csv, :ndjson] do
    describe "in #{format}," do
      @describetag format: format

      test "the largest price is not n/a", context do
        dataset = Dataset.open!(column_file(context, ["n/a", 1249.5, 75.0]))
        assert dataset |> Query.summarise(most: max(price)) |> Query.pull(:most) == [1249.5]
      end

      test "a word for a missing value is nil among numbers, dates and booleans", context do
        for word <- @words, [first, last] <- @columns do
          path = column_file(context, [word, first, word, last])
          assert {word, Scan.column(path, "price")} === {word, [nil, first, nil, last]}
        end
      end

      test "several such words may share a column", context do
        path = column_file(context, [1 | @words])
        assert Scan.column(path, "price") == [1 | Enum.map(@words, fn _ -> nil end)]
      end

      test "such a word is nil in a column of a given type", context do
        path = column_file(context, ["n/a", 7])
        assert {"price", [nil, 7]} in read(path, types: %{"price" => :int8})
      end

      test "such a word is nil when the numbers are in another file", context do
        column_file(context, ["n/a"], "a")
        column_file(context, [7], "b")
        assert Scan.column(context.tmp_dir, "price") == [nil, 7]
      end

      test "words and signs are text among text", context do
        cells = ["Bakery" | @words ++ @signs]
        assert Scan.column(column_file(context, cells), "price") == cells
      end

      test "a sign among numbers, dates or booleans is an error that names it", context do
        for sign <- @signs, [first, last] <- @columns do
          path = column_file(context, [first, sign, last])
          message = "#{Scan.error(path)}"

          assert message =~ ~s("#{sign}")
          assert message =~ @option
          assert {"price", [first, nil, last]} in read(path, nulls: [sign])
        end
      end

      test "a sign above the numbers is an error too, unless they are read as text", context do
        path = column_file(context, ["-", 7, 8])

        assert "#{Scan.error(path)}" =~ @option
        assert {"price", ["-", "7", "8"]} in read(path, types: %{"price" => :utf8})
      end

      test "strings that ExArrow wrote read back as they were", %{tmp_dir: dir, format: format} do
        columns = [{"a", ["12", "n/a", "7"]}, {"b", ["1.5", "-", "2"]}, {"c", ["None", nil, ""]}]
        path = Path.join(dir, "a.#{format}")
        assert {:ok, _} = ExArrow.write(Written.batch(columns), path)
        assert read(path) == columns
      end
    end
  end

  test "a word is nil in quotes among bare numbers, and with spaces around it", %{tmp_dir: dir} do
    path = put(dir, "a.csv", ~s(id,price\n1,"n/a"\n2,2.5\n3, N/A \n))
    assert Scan.column(path, "price") == [nil, 2.5, nil]
  end

  test "a word is nil inside a list or an object of NDJSON", %{tmp_dir: dir} do
    path = put(dir, "a.jsonl", ~s({"xs":[1,"n/a"],"o":{"x":"None"}}\n{"xs":[],"o":{"x":2.5}}\n))
    assert read(path) == [{"xs", [[1, nil], []]}, {"o", [%{"x" => nil}, %{"x" => 2.5}]}]
  end

  describe "a row of units" do
    test "is an error that names the cell", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "animal,mass\n,kg\ncat,4.5\ndog,21.0\nhen,2.25\n")
      message = "#{Scan.error(path)}"

      assert message =~ ~s("kg")
      assert message =~ @option
      assert {"mass", masses} = List.last(read(path, nulls: ["kg"]))
      assert Enum.reject(masses, &is_nil/1) == [4.5, 21.0, 2.25]
    end

    test "is an error in any notation", %{tmp_dir: dir} do
      for units <- [~w(s °C), ~w([s] [m/s]), ["(ms)", "%"], ~w(pcs EUR)] do
        rows = for n <- 1..5, do: "#{n},#{n}.5\n"
        path = put(dir, "a.csv", ["x,y\n", Enum.join(units, ","), "\n", rows])
        message = "#{Scan.error(path)}"

        assert message =~ @option
        assert Enum.any?(units, &(message =~ ~s("#{&1}")))
      end
    end

    test "is not seen in codes of which some are digits", %{tmp_dir: dir} do
      path = put(dir, "a.csv", "seats,row\n4,A7\n6,12\n2,9\n8,14\n")
      assert Scan.column(path, "row") == ["A7", "12", "9", "14"]
    end
  end

  defp column_file(%{tmp_dir: dir, format: format}, cells, name \\ "a") do
    lines =
      case format do
        :csv -> ["id,price\n" | Enum.map(cells, &"1,#{&1}\n")]
        :ndjson -> Enum.map(cells, &~s({"id":1,"price":#{json(&1)}}\n))
      end

    put(dir, "#{name}.#{format}", lines)
  end

  defp json(cell) when is_number(cell) or is_boolean(cell), do: to_string(cell)
  defp json(cell), do: ~s("#{String.replace(to_string(cell), "\\", "\\\\")}")
end
