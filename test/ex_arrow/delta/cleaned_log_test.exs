defmodule ExArrow.Delta.CleanedLogTest do
  # Not async: another test's `ExArrow.clear_cache/0` would drop the snapshot that goes stale here.
  use ExUnit.Case

  import ExArrow.Test.DeltaTables

  alias ExArrow.Test.Written

  # With no retention, deltalake removes every log file before its checkpoint.
  defp create(table) do
    python!(table, """
    deltalake.write_deltalake(path, pa.table({"id": [1]}), storage_options=storage, configuration={
        "delta.logRetentionDuration": "interval 0 seconds",
        "delta.enableExpiredLogCleanup": "false",
        "delta.enableDeletionVectors": "true",
    })
    """)

    append_elsewhere(table, 2)
  end

  defp append_elsewhere(table, id) do
    python!(table, """
    deltalake.write_deltalake(path, pa.table({"id": [#{id}]}), mode="append", storage_options=storage)
    """)
  end

  defp clean(table) do
    python!(table, """
    deltalake.DeltaTable(path, storage_options=storage).create_checkpoint()
    deltalake.DeltaTable(path, storage_options=storage).cleanup_metadata()
    """)

    refute "_delta_log/00000000000000000000.json" in files(table)
  end

  defp assert_ids(table, expected) do
    assert Enum.sort(read_ids(table)) == expected
    assert polars(table) == [{"id", expected}]
  end

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: tap(new(unquote(place)), &create/1)}

      test "appends land after the log of a table that was read is cleaned", %{table: table} do
        assert_ids(table, [1, 2])
        clean(table)
        assert append(table, ids([3])) == {:ok, %{version: 2, rows: 1}}
        assert append(table, ids([4])) == {:ok, %{version: 3, rows: 1}}
        assert_ids(table, [1, 2, 3, 4])
      end

      test "an append lands when the log is cleaned between two", %{table: table} do
        {:ok, _} = append(table, ids([3]))
        clean(table)
        assert append(table, ids([4])) == {:ok, %{version: 3, rows: 1}}
        assert_ids(table, [1, 2, 3, 4])
      end

      test "an append lands when the log is cleaned during it", %{table: table} do
        rows = Written.meanwhile([ids([3])], fn -> clean(table) end)
        assert {:ok, %{version: 2}} = write(table, rows, mode: :append, schema: [id: :int64])
        assert_ids(table, [1, 2, 3])
      end

      test "an append never takes a version that was cleaned away", %{table: table} do
        {:ok, _} = append(table, ids([3]))
        for id <- 4..6, do: append_elsewhere(table, id)
        clean(table)
        assert append(table, ids([7])) == {:ok, %{version: 6, rows: 1}}
        assert_ids(table, Enum.to_list(1..7))
      end

      for {name, expected} <- [delete: [2], compact: [1, 2], overwrite: [9], vacuum: [1, 2]] do
        test "#{name} works after the log is cleaned", %{table: table} do
          assert_ids(table, [1, 2])
          clean(table)
          assert {:ok, _} = change(unquote(name), table)
          assert_ids(table, unquote(expected))
        end
      end
    end
  end

  defp change(:delete, table), do: delete(table, {:eq, "id", 1})
  defp change(:compact, table), do: compact(table)
  defp change(:overwrite, table), do: write(table, ids([9]), mode: :overwrite)
  defp change(:vacuum, table), do: vacuum(table, retention: 0, force: true)
end
