defmodule ExArrow.Delta.PruningTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.Scan

  @long String.duplicate("x", 80)

  defp decimal(coef), do: %{__struct__: Decimal, sign: 1, coef: coef, exp: -2}

  # The ids that match, and how many files were opened to find them.
  defp search(table, filter) do
    result = Scan.run!(open(table), filter: filter)
    {Scan.values(result, "id"), result.stats.fragments_scanned}
  end

  defp one_file_each(type, values) do
    table = new()

    for {value, id} <- Enum.with_index(values),
        do: {:ok, _} = append(table, batch([{"id", :int64, [id]}, {"x", type, [value]}]))

    table
  end

  test "the log's statistics drop files unopened" do
    for {type, values} <- [
          {:int64, [2 ** 53, 2 ** 53 + 1]},
          {:float32, [500.2, 600.0]},
          {:utf8, ["a", "b"]},
          {:date32, [~D[1969-12-31], ~D[1970-01-01]]},
          {{:decimal128, 12, 2}, [decimal(1999), decimal(2000)]},
          {{:timestamp, :microsecond, nil},
           [~N[1969-01-01 00:00:00.000501], ~N[2026-01-01 00:00:00.000501]]}
        ] do
      table = one_file_each(type, values ++ [nil])

      for {value, id} <- Enum.with_index(values),
          do: assert({type, search(table, {:eq, "x", value})} == {type, {[id], 1}})

      assert search(table, E.is_null(E.field("x"))) == {[2], 1}
    end
  end

  test "fields of structs have their own statistics" do
    table = one_file_each({:struct, [{"id", :int64}]}, [%{"id" => 1}, %{"id" => 0}, nil])
    assert search(table, E.eq(E.field(["x", "id"]), E.scalar(0))) == {[1], 1}
    assert search(table, E.is_null(E.field(["x", "id"]))) == {[2], 1}
  end

  test "our statistics hide no row from us or from Polars" do
    table = new()

    rows =
      batch([
        {"id", :int64, 1..3},
        {"f", :float64, [1.0, :nan, 1.0]},
        {"s", :utf8, ["a", @long <> "😀", "a"]},
        {"t", {:timestamp, :microsecond, nil}, [nil, ~N[2026-01-01 00:00:00.000999], nil]},
        {"d", {:decimal128, 38, 2}, [nil, decimal(10 ** 30 + 1), nil]}
      ])

    {:ok, _} = write(table, rows)
    {:ok, _} = delete(table, {:eq, "id", 3})

    for {ours, theirs} <- [
          {{:gt, "f", 2.0}, ~s|pl.col("f") > 2|},
          {{:gt, "s", @long}, ~s|pl.col("s") > "#{@long}"|},
          {{:gt, "t", ~N[2026-01-01 00:00:00.000500]},
           ~s|pl.col("t") > pl.datetime(2026, 1, 1, 0, 0, 0, 500)|},
          {{:gt, "d", 10 ** 28}, ~s|pl.col("d") > __import__("decimal").Decimal(10**28)|}
        ] do
      assert {ours, search(table, ours)} == {ours, {[2], 1}}
      assert {ours, hd(polars(table, theirs))} == {ours, {"id", [2]}}
    end
  end

  test "statistics that another writer has cut or rounded hide no row" do
    table = new()

    python!(table, """
    import datetime, decimal, glob, json
    deltalake.write_deltalake(path, pa.table({
        "id": [1, 2],
        "f": [1.0, float("nan")],
        "s": ["a", "#{@long}😀"],
        "cut": ["a", "abc😀"],
        "t": [None, datetime.datetime(2026, 1, 1, 0, 0, 0, 999)],
        "d": pa.array([None, decimal.Decimal("10000000000000000000.01")], pa.decimal128(38, 2)),
    }))
    [commit] = glob.glob(path + "/_delta_log/*.json")
    actions = [json.loads(line) for line in open(commit)]
    [add] = [action["add"] for action in actions if "add" in action]
    stats = json.loads(add["stats"])
    stats["maxValues"].update(f=1.0, s="x" * 32, cut="abc\\ufffd", t="2026-01-01T00:00:00.000", d=1e19)
    add["stats"] = json.dumps(stats)
    with open(commit, "w") as file:
        file.writelines(json.dumps(action) + "\\n" for action in actions)
    result = None
    """)

    for filter <- [
          {:gt, "f", 2.0},
          {:gt, "s", @long},
          {:eq, "cut", "abc😀"},
          {:gt, "t", ~N[2026-01-01 00:00:00.000500]},
          {:gt, "d", 10 ** 19}
        ] do
      assert {filter, search(table, filter)} == {filter, {[2], 1}}
    end

    assert search(table, {:gt, "s", "y"}) == {[], 0}
    assert search(table, {:gt, "d", 10 ** 20}) == {[], 0}
  end
end
