defmodule ExArrow.Delta.ClusteringTest do
  # The protocol wants statistics for a clustering column, whatever its values are.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Test.Scan

  defp rows(type, ids, values), do: batch([{"id", :int64, ids}, {"x", type, values}])

  defp clustered(type, value) do
    table = new()
    {:ok, _} = write(table, rows(type, [1], [value]))
    add_writer_features(table, ["domainMetadata", "clustering"])

    python!(table, """
    import json
    columns = json.dumps({"clusteringColumns": [["x"]]})
    domain = {"domain": "delta.clustering", "configuration": columns, "removed": False}
    with open(path + "/_delta_log/00000000000000000000.json", "a") as file:
        print(json.dumps({"domainMetadata": domain}), file=file)
    """)

    ExArrow.clear_cache()
    table
  end

  for type <- [:float64, :float32],
      {values, above} <- [
        {[2.0, :nan], [3]},
        {[:nan, :nan], [2, 3]},
        {[nil, :nan], [3]},
        {[:neg_infinity, :infinity], [3]}
      ] do
    test "a #{type} clustering column takes #{inspect(values)}, and no bound hides them" do
      table = clustered(unquote(type), 1.0)
      assert {:ok, %{rows: 2}} = append(table, rows(unquote(type), [2, 3], unquote(values)))

      check = fn ->
        assert Scan.column(open(table), "x") == [1.0 | unquote(values)]
        assert Scan.column(open(table), "id", {:gt, "x", 5.0}) == unquote(above)
        assert hd(polars(table, ~s|pl.col("x") > 5|)) == {"id", unquote(above)}
      end

      check.()
      assert {:ok, %{rows: 3}} = compact(table)
      check.()
      assert {:ok, %{rows: 1}} = delete(table, {:eq, "id", 1})
      assert hd(polars(table, ~s|pl.col("x") > 5|)) == {"id", unquote(above)}
    end
  end

  test "a clustering column takes only nils" do
    table = clustered(:float64, 1.0)
    assert {:ok, _} = append(table, rows(:float64, [2], [nil]))
    assert polars(table) == [{"id", [1, 2]}, {"x", [1.0, nil]}]
  end

  test "a clustering column takes the last microsecond of the year 9999" do
    {type, last} = {{:timestamp, :microsecond, "UTC"}, ~U[9999-12-31 23:59:59.999999Z]}
    table = clustered(type, ~U[2026-01-01 00:00:00.000000Z])
    assert {:ok, _} = append(table, rows(type, [2], [last]))
    assert Scan.column(open(table), "id", {:eq, "x", last}) == [2]
  end
end
