defmodule ExArrow.Dataset.ColumnNamesTest do
  # Files that spell a column's name in different ways.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  require ExArrow.Query, as: Query

  alias ExArrow.{Dataset, Scanner, Schema}
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  for format <- [:parquet, :arrow, :csv, :ndjson] do
    describe "in #{format} files," do
      @describetag format: format

      test "names that differ in case are one column", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, Total: 20], [TOTAL: 30, ID: 3]])

        assert total(dir) == {:ok, 60}
        assert read(dir) == [{"id", [1, 2, 3]}, {"total", [10, 20, 30]}]
      end

      test "names that differ in outer spaces are one column", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, "total ": 20], [id: 3, " Total": 30]])

        assert total(dir) == {:ok, 60}
        assert read(dir) == [{"id", [1, 2, 3]}, {"total", [10, 20, 30]}]
      end

      test "letters outside ASCII have a case too", context do
        dir = write(context, [[id: 1, année: 2025], [id: 2, ANNÉE: 2026]])
        assert read(dir) == [{"id", [1, 2]}, {"année", [2025, 2026]}]
      end

      test "a filter finds the column under either spelling", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, Total: 20]])

        for {filter, ids} <- [{{:gt, "total", 15}, [2]}, {{:lt, "total", 15}, [1]}] do
          assert dir |> Scan.run!(columns: ["id"], filter: filter) |> Scan.values("id") == ids
          assert dir |> Scan.scanner!(filter: filter) |> Scanner.count_rows() == {:ok, 1}
        end
      end

      test "the spellings are one column of a union or of a given schema", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, Total: 20]])

        for schema <- [:union, Schema.new([{"id", :int64}, {"total", :int64}])],
            do: assert(read(dir, schema: schema) == [{"id", [1, 2]}, {"total", [10, 20]}])
      end

      test "spellings that one file has side by side stay apart", context do
        dir = write(context, [[total: 1, Total: 2], [Total: 20, total: 10], [Total: 200]])
        assert read(dir) == [{"total", [1, 10, nil]}, {"Total", [2, 20, 200]}]
      end

      test "a name with two matches is a schema mismatch", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, Total: 20, TOTAL: 30]])
        assert {:error, message} = total(dir)
        assert message =~ "schema mismatch"
      end

      test "a column that may have been renamed is a schema mismatch", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, amount: 20]])

        assert {:error, message} = total(dir)
        assert message =~ "schema mismatch"

        assert total(dir, schema: :union) == {:ok, 10}

        assert read(dir, schema: :union) ==
                 [{"id", [1, 2]}, {"total", [10, nil]}, {"amount", [nil, 20]}]
      end

      test "a filter on a column that may have been renamed is a schema mismatch", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, amount: 20]])
        scanner = Scan.scanner!(dir, columns: ["id"], filter: {:gt, "total", 5})

        assert {:error, message} = Scanner.count_rows(scanner)
        assert message =~ "schema mismatch"
      end

      test "a renamed column does no harm to a scan of the others", context do
        dir = write(context, [[id: 1, total: 10], [id: 2, amount: 20]])
        assert dir |> Scan.run!(columns: ["id"]) |> Scan.values("id") == [1, 2]
      end

      test "a column that is only missing is nil", context do
        dir = write(context, [[id: 1, total: 10], [id: 2]])
        assert total(dir) == {:ok, 10}
      end
    end
  end

  describe "within one NDJSON file," do
    test "keys on one line that differ in case are two", %{tmp_dir: dir} do
      put(dir, "a.jsonl", ~s({"t":1}\n))
      put(dir, "b.jsonl", ~s({"T":99}\n{"t":2,"T":98}\n{"T":97,"t":3}\n))
      assert dir |> Scan.run!(columns: ["t"]) |> Scan.values("t") == [1, nil, 2, 3]
    end

    test "a renamed key need not be on every line", %{tmp_dir: dir} do
      put(dir, "a.jsonl", ~s({"id":1,"total":2}\n{"id":2}\n))
      put(dir, "b.jsonl", ~s({"id":3,"amount":5}\n{"id":4}\n))
      assert {:error, message} = total(dir)
      assert message =~ "schema mismatch"
    end

    test "NaN among words is a word", %{tmp_dir: dir} do
      assert read(put(dir, "a.jsonl", ~s({"a":"NaN"}\n{"a":"NA"}\n{"a":"?"}\n))) == [
               {"a", ["NaN", "NA", "?"]}
             ]
    end
  end

  test "text that starts like a binary format is read", %{tmp_dir: dir} do
    for {text, index} <- Enum.with_index(["ANN,1\n", "PAREDES,2\n", "PAR1,3\n"]),
        do: put(dir, "00000#{index}_0", text)

    assert [_names, {"column2", [1, 2, 3]}] = read(dir, format: :csv, header: false)
  end

  describe "a field of a struct" do
    test "that may have been renamed is a mismatch", %{tmp_dir: dir} do
      for {name, field} <- [a: "total", b: "amount"] do
        column = {"m", {:struct, [{field, :int64}]}, [%{field => 10}]}
        Peers.write!(Path.join(dir, "#{name}.parquet"), [column])
      end

      query = dir |> Dataset.open!() |> Query.summarise(all: sum(m.total))
      assert_raise ExArrow.Error, ~r/schema mismatch/, fn -> Query.pull(query, :all) end
    end

    test "matches in another letter case in NDJSON", %{tmp_dir: dir} do
      put(dir, "a.jsonl", ~s({"m":{"total":10}}\n))
      put(dir, "b.jsonl", ~s({"m":{"Total":20}}\n))
      query = dir |> Dataset.open!() |> Query.summarise(all: sum(m.total))
      assert Query.pull(query, :all) == [30]
    end
  end

  # Writes one file for each row.
  defp write(%{tmp_dir: dir, format: format}, rows) do
    for {row, index} <- Enum.with_index(rows),
        do: write_row(format, dir, "#{index}.#{format}", row)

    dir
  end

  defp write_row(:csv, dir, name, row) do
    header = Enum.map_join(row, ",", fn {key, _value} -> ~s("#{key}") end)
    put(dir, name, [header, "\n", Enum.join(Keyword.values(row), ","), "\n"])
  end

  defp write_row(:ndjson, dir, name, row) do
    members = Enum.map_join(row, ",", fn {key, value} -> ~s("#{key}":#{value}) end)
    put(dir, name, "{#{members}}\n")
  end

  defp write_row(format, dir, name, row) do
    columns = for {key, value} <- row, do: {"#{key}", :int64, [value]}
    writer = if format == :arrow, do: :ipc_file, else: :parquet
    Peers.write!(Path.join(dir, name), columns, writer: writer)
  end

  defp total(dir, opts \\ []) do
    [sum] = dir |> Dataset.open!(opts) |> Query.summarise(all: sum(total)) |> Query.pull(:all)
    {:ok, sum}
  rescue
    error in ExArrow.Error -> {:error, Exception.message(error)}
  end
end
