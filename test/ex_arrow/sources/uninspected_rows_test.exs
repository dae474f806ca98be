defmodule ExArrow.Sources.UninspectedRowsTest do
  # Of more than 16 MiB of text, only a sample is inspected. A row outside the sample is read
  # rightly or is an error, and is never misread.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  require ExArrow.Query, as: Query

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  @padding String.duplicate("a", 1000)
  @rows_per_part 1000
  @parts 18
  @filler_rows @rows_per_part * @parts

  setup %{tmp_dir: dir} do
    on_exit(fn -> File.rm_rf!(dir) end)
  end

  for suffix <- ["", ".gz"] do
    describe "deep in a long #{if suffix == "", do: "plain", else: "gzip"} file," do
      @describetag suffix: suffix

      test "stray quotes merge no rows", context do
        late = ~s(1\t"big\ta\n2\tplain\ta\n3\t12"\ta\n)
        path = long_file(context, "a.tsv", "id\tx\tpad\n", "0\tplain\t#{@padding}\n", late)
        values = [~s("big), "plain", ~s(12")]

        assert_right_or_error(path, values, "quote: nil")
        assert_right(Dataset.open!(path, quote: nil), values)
      end

      test "a backslash escape does not stay in the text", context do
        path = long_csv(context, "plain", ~S(1,"say \"hi\"",a) <> "\n")

        assert_right_or_error(path, [~S(say "hi")], ~r/:escape|escape:/)
        assert_right(Dataset.open!(path, escape: "\\"), [~S(say "hi")])
      end

      test "n/a among numbers is nil", context do
        assert_right(Dataset.open!(long_csv(context, "2.5", "1,n/a,a\n")), [nil])
      end

      test "a sign among numbers is an error that names it", context do
        message = "#{Scan.error(long_csv(context, "2.5", "1,-,a\n"))}"
        assert message =~ ~s("-")
        assert message =~ ~r/:nulls|nulls:/
      end

      test "a line of bare delimiters is no row", context do
        assert_right(Dataset.open!(long_csv(context, "2.5", ",,\n1,3.5,a\n")), [3.5])
      end

      test "a date in the other order is an error", context do
        assert Scan.error(long_csv(context, "17/01/2026", "1,01/18/2026,a\n")) =~ "01/18/2026"
      end

      test "a comma that the sample does not explain is not guessed", context do
        path = long_csv(context, "7", ~s(1,"1,500",a\n2,"2,25",a\n))
        assert_right_or_error(path, [1.5, 2.25], "1,500")
      end

      test "a key in another case is not lost", context do
        row = ~s({"id":0,"x":1,"pad":"#{@padding}"}\n)
        path = long_file(context, "a.jsonl", "", row, ~s({"id":1,"X":2}\n))
        assert_right_or_error(path, [2], "schema mismatch")
      end

      test "a new key is found by schema: :union", context do
        row = ~s({"id":0,"pad":"#{@padding}"}\n)
        path = long_file(context, "a.jsonl", "", row, ~s({"id":1,"x":"late"}\n))

        if message = Scan.error(path), do: assert(message =~ "schema: :union")
        assert Scan.error(path, schema: :union) == nil
        assert_right(Dataset.open!(path, schema: :union), ["late"])
      end

      test "a new field of a struct is found by schema: :union", context do
        dataset = Dataset.open!(long_structs(context), schema: :union)
        assert_right(dataset, [%{"n" => 5, "late" => true}])
      end

      test "a new field of a struct does no harm to a query of the others", context do
        dataset = Dataset.open!(long_structs(context))

        assert dataset |> Query.summarise(all: sum(x.n)) |> Query.pull(:all) == [@filler_rows + 5]
        assert dataset |> Query.filter(x.n > 1) |> Query.pull(:id) == [1]
      end
    end
  end

  defp long_csv(context, cell, late),
    do: long_file(context, "a.csv", "id,x,pad\n", "0,#{cell},#{@padding}\n", late)

  defp long_structs(context) do
    row = ~s({"id":0,"x":{"n":1},"pad":"#{@padding}"}\n)
    long_file(context, "a.jsonl", "", row, ~s({"id":1,"x":{"n":5,"late":true}}\n))
  end

  # The late rows have ids above 0. They lie beyond the first 16 MiB, and well before the end.
  defp long_file(%{tmp_dir: dir, suffix: suffix}, name, header, row, late) do
    pack = if suffix == ".gz", do: &:zlib.gzip/1, else: & &1
    part = pack.(String.duplicate(row, @rows_per_part))
    put(dir, name <> suffix, [pack.(header), List.duplicate(part, @parts - 1), pack.(late), part])
  end

  defp assert_right(dataset, values) do
    result = Scan.run!(dataset, columns: ["x"], filter: {:gt, "id", 0})
    assert Scan.values(result, "x") === values

    assert dataset |> Scan.scanner!([]) |> Scanner.count_rows() ==
             {:ok, @filler_rows + length(values)}
  end

  defp assert_right_or_error(path, values, cause) do
    with {:ok, dataset} <- Dataset.open(path),
         :done <- Scan.run(dataset, columns: ["id", "x"]).ending do
      assert_right(dataset, values)
    else
      {:error, message} -> assert message =~ cause
    end
  end
end
