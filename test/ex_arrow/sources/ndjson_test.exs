defmodule ExArrow.Sources.NdjsonTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Dataset, Query, RecordBatch}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  test "types come from all values, and keys keep their first order", %{tmp_dir: dir} do
    path =
      put(dir, "a.ndjson", ~S"""
      {"z": 1, "x": 1, "s": "12", "day": "2026-01-02", "tags": [], "user": {"id": 1}}

      {"user": {"name": "\u00e9\n", "id": null}, "tags": [[1.5], null], "x": NaN, "ok": true}
      {}
      """)

    assert Scan.types(path) == [
             {"z", :int64},
             {"x", :float64},
             {"s", :utf8},
             {"day", :date32},
             {"tags", {:list, {:list, :float64}}},
             {"user", {:struct, [{"id", :int64}, {"name", :utf8}]}},
             {"ok", :boolean}
           ]

    assert read(path) === [
             {"z", [1, nil, nil]},
             {"x", [1.0, :nan, nil]},
             {"s", ["12", nil, nil]},
             {"day", [~D[2026-01-02], nil, nil]},
             {"tags", [[], [[1.5], nil], nil]},
             {"user", [%{"id" => 1, "name" => nil}, %{"id" => nil, "name" => "é\n"}, nil]},
             {"ok", [nil, true, nil]}
           ]

    assert Scan.column(path, "z", E.eq(E.field(["user", "id"]), E.scalar(1))) == [1]
    assert path |> Dataset.open!() |> Query.from() |> Query.dim() == {nil, 7}
  end

  test "values of different kinds are kept as text, and no number is rounded", %{tmp_dir: dir} do
    path = values_file(dir, ["1.50", ~s("a"), "true", ~s({"k": [1]}), "null"])
    assert Scan.column(path, "x") == ["1.50", "a", "true", ~s({"k": [1]}), nil]

    path = values_file(dir, ["18446744073709551615", "9007199254740993"])
    assert Scan.column(path, "x") == [18_446_744_073_709_551_615, 9_007_199_254_740_993]
  end

  test ":types reads a value exactly or refuses it", %{tmp_dir: dir} do
    for {type, good, value, bad} <- [
          {:int8, ~s("12"), 12, "1.5"},
          {:boolean, "false", false, "[]"},
          {{:decimal128, 4, 2}, "0.1", %{__struct__: Decimal, sign: 1, coef: 10, exp: -2},
           "0.001"},
          {{:map, :int64, :utf8}, ~s({"1": "a"}), %{1 => "a"}, ~s({"k": "a"})},
          {{:fixed_size_list, :int8, 2}, "[1, 2]", [1, 2], "[1]"},
          {{:struct, [{"a", :int8}]}, ~s({"a": 1, "b": 2}), %{"a" => 1}, "1"}
        ] do
      opts = [types: %{"x" => type}]
      assert read(values_file(dir, [good, "null"]), opts) === [{"x", [value, nil]}]
      assert Scan.error(values_file(dir, [good, bad]), opts) =~ ~s(line 2, column "x")
    end
  end

  test "what inspection of a large source missed is an error, not a loss", %{tmp_dir: dir} do
    filler = String.duplicate(~s({"u":{"n":1},"s":"#{String.duplicate("a", 79)}"}\n), 10_000)

    for {line, expected} <- [
          {~s({"u":{"n":1.5}}), ~s(line 10001, column "u.n": 1.5 does not fit :int64)},
          {~s({"u":{"n":"1"}}), ~s(line 10001, column "u.n": "1" does not fit :int64)},
          {~s({"u":{"m":1}}), ~s(line 10001 has a key "u.m")},
          {~s({"late":1}), ~s(line 10001 has a key "late")}
        ] do
      message = Scan.error(put(dir, "a.jsonl", [filler, line, "\n", List.duplicate(filler, 17)]))
      assert message =~ expected
      assert message =~ ":types"
    end

    dataset = Dataset.open!(dir, types: %{"late" => :int8})
    assert Scan.column(dataset, "late", {:eq, "late", 1}) == [1]
    File.rm_rf!(dir)
  end

  test "files may differ in their keys, and partition keys fill in", %{tmp_dir: dir} do
    put(dir, "k=1/a.jsonl", ~s(\uFEFF{"a": 1}\r\n))
    put(dir, "k=2/a.jsonl", ~s({"b": "x", "a": 2.5}))
    assert read(dir) === [{"a", [1.0, 2.5]}, {"b", [nil, "x"]}, {"k", [1, 2]}]
  end

  test "sparse objects come in batches of bounded size", %{tmp_dir: dir} do
    path = put(dir, "a.jsonl", Enum.map(1..2000, &~s({"k#{&1}": #{&1}}\n)))
    result = Scan.run!(path)
    assert Enum.all?(result.batches, &(RecordBatch.num_rows(&1) < 500))
    assert Scan.values(result, "k2000") == List.duplicate(nil, 1999) ++ [2000]
  end

  test "a bad line is named, also when the fault is in a column that is not read",
       %{tmp_dir: dir} do
    deep = String.duplicate("[", 100_000)

    for {line, expected} <- [
          {~s({"a": 1), "line 2 is not valid JSON"},
          {~s({"a": 1,}), "line 2 is not valid JSON"},
          {~s({"a": 1} 2), "line 2 is not valid JSON"},
          {~s({"b": 01}), "line 2 is not valid JSON"},
          {~s({"b": [1,,2]}), "line 2 is not valid JSON"},
          {~s({"b": "\\ud80"}), "line 2 is not valid JSON"},
          {~s({"b": "x\\), "line 2 is not valid JSON"},
          {~s([{"a": 1}]), "line 2 is not a JSON object"},
          {~s({"b": #{deep}}), "limit of 64 levels"},
          {<<"{\"b\": \"", 0xE9, "\"}">>, "line 2 is not UTF-8"}
        ] do
      dataset = Dataset.open!(put(dir, "a.jsonl", ~s({"a": 1}\n)))
      path = put(dir, "a.jsonl", [~s({"a": 1}\n), line, "\n"])
      assert Scan.error(path) =~ expected
      assert %{ending: {:error, message}} = Scan.run(dataset, columns: ["a"])
      assert message =~ expected
    end
  end

  test "keys that are data are refused with the type that reads them", %{tmp_dir: dir} do
    path = values_file(dir, Enum.map(1..10_001, &~s({"k#{&1}": 1})))
    assert Scan.error(path) =~ ~r/limit of 10000 different keys.*:map/
    [{"x", maps}] = read(path, types: %{"x" => {:map, :utf8, :int8}})
    assert List.last(maps) == %{"k10001" => 1}
  end

  test "options of CSV are refused", %{tmp_dir: dir} do
    assert Scan.error(values_file(dir, ["1"]), delimiter: ";") =~ ":delimiter does not apply"
  end

  defp values_file(dir, values), do: put(dir, "a.jsonl", Enum.map(values, &~s({"x": #{&1}}\n)))
end
