defmodule ExArrow.Delta.VoidTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, Scan}

  @void ~s|{"name": "nothing", "type": "void", "nullable": True, "metadata": {}}|

  # `fields` is Python that leads from the schema to the list that gains the void field.
  defp with_void(rows, fields \\ ~s|schema["fields"]|) do
    table = new()
    {:ok, _} = write(table, rows)

    edit_actions(table, "metaData", """
    schema = json.loads(action["schemaString"])
    #{fields}.insert(0, #{@void})
    action["schemaString"] = json.dumps(schema)
    """)

    table
  end

  defp rows(id), do: batch([{"nothing", :null, [nil]}, {"id", :int64, [id]}])

  # The leaf columns of each live file, as pyarrow sees them.
  defp stored(table) do
    for %{path: path} <- Dataset.fragments(open(table)),
        do:
          Peers.eval!("result = [leaf.path for leaf in pq.ParquetFile(path).schema]", path: path)
  end

  test "an append leaves a void column out of its file" do
    table = with_void(ids([1]))
    assert {:ok, _} = append(table, rows(2))
    assert stored(table) == [["id"], ["id"]]
    assert Scan.columns(open(table)) == [{"nothing", [nil, nil]}, {"id", [1, 2]}]
  end

  test "an overwrite leaves it out" do
    table = with_void(ids([1]))
    assert {:ok, _} = write(table, rows(2), mode: :overwrite)
    assert stored(table) == [["id"]]
  end

  test "a compaction leaves it out" do
    table = with_void(ids(1..3))
    {:ok, _} = delete(table, {:eq, "id", 2})
    assert {:ok, %{rows: 2}} = compact(table)
    assert stored(table) == [["id"]]
    assert Scan.columns(open(table)) == [{"nothing", [nil, nil]}, {"id", [1, 3]}]
  end

  test "a void field of a struct is left out too" do
    first = batch([{"s", {:struct, [{"a", :int64}]}, [%{"a" => 1}]}])
    table = with_void(first, ~s|schema["fields"][0]["type"]["fields"]|)
    values = [%{"nothing" => nil, "a" => 2}, nil]
    type = {:struct, [{"nothing", :null}, {"a", :int64}]}

    assert {:ok, _} = append(table, batch([{"s", type, values}]))
    assert stored(table) == [["s.a"], ["s.a"]]
    assert {:ok, %{rows: 3}} = compact(table)
    assert stored(table) == [["s.a"]]
    assert Scan.column(open(table), "s") == [%{"nothing" => nil, "a" => 1} | values]
  end
end
