defmodule ExArrow.Delta.UpkeepTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  @day 24 * 3600

  defp paths(table), do: table |> open() |> Dataset.fragments() |> Enum.map(& &1.path)

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "compaction leaves large files alone and keeps the order", %{table: table} do
        large = Enum.map(1..20_000, &:erlang.phash2/1)
        parts = [[5], [4], large, [3], [-2], [1], large]
        for part <- parts, do: {:ok, _} = append(table, ids(part))
        {:ok, _} = delete(table, {:eq, "id", -2})
        [_, _, first, _, _, second] = paths(table)

        assert compact(table, target_size: 20_000) == {:ok, %{version: 8, rows: 4}}
        assert [_, ^first, _, ^second] = paths(table)
        assert compact(table, target_size: 20_000) == {:ok, %{version: 8, rows: 0}}
        {:ok, _} = append(table, ids([0]))
        assert read_ids(table) == [5, 4] ++ large ++ [3, 1] ++ large ++ [0]
      end

      test "vacuum removes only what no kept version needs", %{table: table} do
        rows = batch([{"id", :int64, 1..4}, {"k", :int64, [1, 1, 2, 2]}])
        for _ <- 1..2, do: {:ok, _} = write(table, rows, mode: :append, partition_by: "k")
        {:ok, _} = delete(table, {:eq, "id", 1})
        {:ok, %{rows: 6}} = compact(table)
        {:ok, _} = delete(table, {:eq, "id", 3})
        before = files(table)

        assert {:ok, %{files: [], bytes: 0}} = vacuum(table)
        assert {:error, message} = vacuum(table, retention: 3600)
        assert message =~ "force: true"
        assert {:ok, planned} = vacuum(table, retention: 0, force: true, dry_run: true)
        assert files(table) == before

        assert vacuum(table, retention: 0, force: true) == {:ok, planned}
        assert length(planned.files) == 5
        assert Enum.map(before -- files(table), &"#{table.path}/#{&1}") == planned.files
        assert Scan.columns(open(table)) == [{"id", [2, 2, 4, 4]}, {"k", [1, 1, 2, 2]}]
        assert {:error, message} = Scan.run(open(table, version: 0)).ending
        assert message =~ "does not exist"
      end
    end
  end

  test "by default an old file stays for a week after it was replaced" do
    table = new()
    {:ok, _} = write(table, ids([0]))
    [first] = paths(table)
    backdate(table, 30)
    {:ok, _} = write(table, ids([1]), mode: :overwrite)
    backdate(table, 6)
    assert {:ok, %{files: []}} = vacuum(table)
    assert read_ids(table, version: 0) == [0]

    backdate(table, 2)
    assert {:ok, %{files: []}} = vacuum(table, retention: 10 * @day)
    assert {:ok, %{files: [^first]}} = vacuum(table)
    assert read_ids(table) == [1]
  end

  test "a retention longer than the table's outlasts what checkpoints remember" do
    table = new()
    {:ok, _} = write(table, ids([0]))
    backdate(table, 60)
    {:ok, _} = write(table, ids([1]), mode: :overwrite)
    backdate(table, 10)
    python!(table, "deltalake.DeltaTable(path).create_checkpoint(); result = None")

    assert {:ok, %{files: []}} = vacuum(table, retention: 30 * @day)
    assert {:ok, %{files: [_]}} = vacuum(table)
  end

  test "vacuum removes strays, but not other files, other tables, or what a link leads to" do
    table = new()
    {:ok, _} = write(table, ids([1]))
    inner = %{table | path: Path.join(table.path, "inner")}
    elsewhere = new()
    {:ok, _} = write(elsewhere, ids([2]))
    File.cp_r!(elsewhere.path, inner.path)
    File.ln_s!(elsewhere.path, Path.join(table.path, "link"))

    for name <- ~w(stray.parquet notes.txt _keep.parquet),
        do: File.write!(Path.join(table.path, name), "text")

    stray = Path.join(table.path, "stray.parquet")
    assert {:ok, %{files: []}} = vacuum(table)
    assert {:ok, %{files: [^stray], bytes: 4}} = vacuum(table, retention: 0, force: true)
    assert Enum.map([table, inner, elsewhere], &read_ids/1) == [[1], [2], [2]]
  end
end
