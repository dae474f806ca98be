defmodule ExArrow.Delta.PropertiesTest do
  # Spark reads booleans and the names of modes in any case, and keeps them as they were typed.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  # A name with a space turns column mapping on.
  defp mapped(mode) do
    table = new()
    for id <- 1..2, do: {:ok, _} = append(table, priced(id))
    put_property(table, "delta.columnMapping.mode", mode)
    table
  end

  defp priced(id), do: batch([{"id", :int64, [id]}, {"unit price", :int64, [id * 10]}])

  defp with_property(name, value, features \\ []) do
    table = new()
    {:ok, _} = write(table, ids(1..2))
    add_writer_features(table, features)
    put_property(table, name, value)
    table
  end

  defp refused(table, change) do
    before = files(table)
    assert {:error, message} = change.(table)
    assert files(table) == before
    message
  end

  defp overwrite(table), do: write(table, ids([9]), mode: :overwrite)
  defp delete_one(table), do: delete(table, {:eq, "id", 1})

  defp commit(table, version),
    do: File.read!("#{table.path}/_delta_log/#{String.pad_leading("#{version}", 20, "0")}.json")

  for mode <- ~w(Name NAME Id ID) do
    test "delta.columnMapping.mode=#{mode} finds the columns" do
      table = mapped(unquote(mode))
      assert Scan.column(open(table), "unit price") == [10, 20]
      assert Scan.column(open(table), "id", {:eq, "unit price", 20}) == [2]
    end

    test "delta.columnMapping.mode=#{mode} keeps the values through an append and a compaction" do
      table = mapped(unquote(mode))
      assert {:ok, _} = append(table, priced(3))
      assert {:ok, %{rows: 3}} = compact(table)

      put_property(table, "delta.columnMapping.mode", String.downcase(unquote(mode)))
      assert Scan.column(open(table), "unit price") == [10, 20, 30]
    end
  end

  test "a spelling is understood from a checkpoint too" do
    table = mapped("Name")
    python!(table, "deltalake.DeltaTable(path).create_checkpoint()")
    File.rm!("#{table.path}/_delta_log/00000000000000000000.json")
    assert Scan.column(open(table), "unit price") == [10, 20]
  end

  test "delta.columnMapping.mode=None maps nothing" do
    table = with_property("delta.columnMapping.mode", "None")
    assert {:ok, _} = append(table, ids([3]))
    assert read_ids(table) == [1, 2, 3]
  end

  for value <- ~w(True TRUE) do
    test "delta.appendOnly=#{value} allows only appends" do
      table = with_property("delta.appendOnly", unquote(value), ["appendOnly"])
      assert refused(table, &overwrite/1) =~ ~r/append.?only/i
      assert refused(table, &delete_one/1) =~ ~r/append.?only/i
      assert {:ok, _} = append(table, ids([3]))
      assert read_ids(table) == [1, 2, 3]
    end
  end

  test "delta.appendOnly=True holds in a table of writer version 2" do
    table = new()
    python!(table, ~s|deltalake.write_deltalake(path, pa.table({"id": [1]}))|)
    put_property(table, "delta.appendOnly", "True")
    assert refused(table, &overwrite/1) =~ ~r/append.?only/i
  end

  test "delta.appendOnly=False allows an overwrite" do
    assert {:ok, _} = overwrite(with_property("delta.appendOnly", "False", ["appendOnly"]))
  end

  test "delta.enableDeletionVectors=True allows a delete" do
    table = with_property("delta.enableDeletionVectors", "True")
    assert {:ok, %{rows: 1}} = delete_one(table)
    assert polars(table) == [{"id", [2]}]
  end

  test "delta.enableChangeDataFeed=True refuses what true refuses" do
    for value <- ~w(true True) do
      table = with_property("delta.enableChangeDataFeed", value, ["changeDataFeed"])
      refused(table, &overwrite/1)
    end
  end

  test "delta.enableRowTracking=True refuses a compaction" do
    table = new()
    for id <- 1..2, do: {:ok, _} = append(table, ids([id]))
    add_writer_features(table, ["rowTracking", "domainMetadata"])
    put_property(table, "delta.enableRowTracking", "True")
    assert refused(table, &compact/1) =~ "rowTracking"
  end

  test "delta.enableInCommitTimestamps=True puts the time in each commit" do
    table = with_property("delta.enableInCommitTimestamps", "True", ["inCommitTimestamp"])
    edit_actions(table, "commitInfo", ~s|action["inCommitTimestamp"] = action["timestamp"]|)
    assert {:ok, %{version: 1}} = append(table, ids([3]))
    assert commit(table, 1) =~ ~r/"inCommitTimestamp":\d+/
  end

  describe "a value that cannot be parsed is an error that names the property:" do
    test "delta.columnMapping.mode" do
      table = mapped("physical")
      assert {:error, message} = Dataset.open(table.path)
      assert message =~ "delta.columnMapping.mode"
      assert refused(table, &compact/1) =~ "delta.columnMapping.mode"
      assert refused(table, &append(&1, priced(3))) =~ "delta.columnMapping.mode"
    end

    for {name, value, features} <- [
          {"delta.appendOnly", "yes", ["appendOnly"]},
          {"delta.appendOnly", "1", ["appendOnly"]},
          {"delta.enableChangeDataFeed", "on", ["changeDataFeed"]},
          {"delta.checkpointInterval", "often", []}
        ] do
      test "#{name}=#{value}" do
        table = with_property(unquote(name), unquote(value), unquote(features))
        assert refused(table, &overwrite/1) =~ unquote(name)
      end
    end
  end

  test "a property that is not Delta's may hold anything" do
    table = with_property("team.appendOnly", "Sometimes")
    assert {:ok, _} = overwrite(table)
    assert read_ids(table) == [9]
  end
end
