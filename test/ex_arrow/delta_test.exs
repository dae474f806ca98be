defmodule ExArrow.DeltaTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables, only: [ids: 1, path: 0]

  alias ExArrow.{Dataset, Delta, Query}

  doctest Delta

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/delta.md")
  end

  test "bad arguments are errors that name the fault, and change nothing" do
    table = path()
    {:ok, _} = Delta.write(ids(1..3), table)
    dataset = Dataset.open!(table)
    [fragment] = Dataset.fragments(dataset)
    copy = Path.join(Path.dirname(table), "copy.parquet")
    File.cp!(fragment.path, copy)

    for {result, text} <- [
          {Delta.write(ids(1..3), 7), "path"},
          {Delta.write(:batches, table, mode: :append), "batches"},
          {Delta.write(ids(1..3), table, mod: :append), "unknown option"},
          {Delta.write(ids(1..3), table, mode: :merge), ":mode"},
          {Delta.delete(table, []), "exactly one"},
          {Delta.delete(table, where: nil), "exactly one"},
          {Delta.delete(dataset, where: {:eq, "id", 1}, rows: [0]), "exactly one"},
          {Delta.delete(table, rows: [0]), "dataset"},
          {Delta.delete(table, where: "id = 1"), "filter"},
          {Delta.delete(table, where: {:eq, "idd", 1}), "unknown field"},
          {Delta.delete(table, where: {:eq, "id", "1"}), "type mismatch"},
          {Delta.delete(dataset, rows: 0), ":rows"},
          {Delta.delete(dataset, rows: [1.0]), ":rows"},
          {Delta.delete(Dataset.open!(copy), rows: [0]), "Delta table"},
          {Delta.compact(table, target_size: 0), ":target_size"},
          {Delta.vacuum(table, retention: -1), ":retention"},
          {Delta.delete(path(), where: {:eq, "id", 1}), "does not exist"},
          {Delta.compact(path()), "does not exist"},
          {Delta.vacuum(Path.dirname(table)), "does not exist"}
        ] do
      assert {:error, message} = result
      assert message =~ text
    end

    assert_raise ArgumentError, ~r/Delta table/, fn -> Delta.version(Dataset.open!(copy)) end
    assert Delta.version(Dataset.open!(table)) == 0
  end
end
