defmodule ExArrow.Delta.MissingStatisticsTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Delta, Query}

  setup do
    table = new()

    python!(table, """
    for ids in [[1, 2, 3], [4, 5, 6]]:
        deltalake.write_deltalake(path, pa.table({"id": ids}), mode="append",
                                  configuration={"delta.enableDeletionVectors": "true"})
    """)

    edit_actions(
      table,
      "add",
      ~s|action["modificationTime"] = json.loads(action["stats"])["minValues"]["id"]|
    )

    %{table: table}
  end

  defp assert_deletes(table) do
    assert {:ok, %{rows: 1}} = delete(table, {:eq, "id", 2})
    assert {:ok, %{rows: 2}} = Delta.delete(open(table), rows: [0, 3])
    assert read_ids(table) == [3, 4, 6]
    assert Query.dim(Query.from(open(table))) == {3, 1}
    assert polars(table) == [{"id", [3, 4, 6]}]

    # The protocol asks for the number of stored rows beside each deletion vector.
    assert python!(table, """
           import glob, json
           lines = [json.loads(line) for name in glob.glob(path + "/_delta_log/*.json") for line in open(name)]
           adds = [line["add"] for line in lines if line.get("add", {}).get("deletionVector")]
           result = [json.loads(add["stats"])["numRecords"] for add in adds]
           """) == [3, 3, 3]

    assert {:ok, %{rows: 3}} = compact(table)
    assert polars(table) == [{"id", [3, 4, 6]}]
  end

  for {name, edit} <- [
        {"are absent", ~s|del action["stats"]|},
        {"are null", ~s|action["stats"] = None|},
        {"are an empty object", ~s|action["stats"] = "{}"|},
        {"lack the row count", ~s|action["stats"] = action["stats"].replace("numRecords", "n")|}
      ] do
    test "deletes from files whose statistics #{name}", %{table: table} do
      edit_actions(table, "add", unquote(edit))
      assert_deletes(table)
    end
  end

  test "deletes from files whose statistics are only a struct in a checkpoint", %{table: table} do
    put_property(table, "delta.checkpoint.writeStatsAsJson", "false")
    put_property(table, "delta.checkpoint.writeStatsAsStruct", "true")

    assert python!(table, """
           import glob
           deltalake.DeltaTable(path).create_checkpoint()
           [checkpoint] = glob.glob(path + "/_delta_log/*.checkpoint.parquet")
           adds = [add for add in pq.read_table(checkpoint)["add"].to_pylist() if add]
           result = [[add.get("stats"), add["stats_parsed"]["numRecords"]] for add in adds]
           """) == [[nil, 3], [nil, 3]]

    assert_deletes(table)
  end

  test "deletes from files that a checkpoint lists without statistics", %{table: table} do
    edit_actions(table, "add", ~s|del action["stats"]|)
    python!(table, "deltalake.DeltaTable(path).create_checkpoint()")
    assert_deletes(table)
  end
end
