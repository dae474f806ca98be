defmodule ExArrow.Delta.DeleteTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Dataset, Delta, Query, Scanner}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.Scan

  defp data_files(table), do: Enum.filter(files(table), &String.ends_with?(&1, ".parquet"))

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "deletes accumulate and rewrite no data", %{table: table} do
        for range <- [0..9, 10..19], do: {:ok, _} = append(table, ids(range))
        before = data_files(table)

        assert delete(table, {:lt, "id", 3}) == {:ok, %{version: 2, rows: 3}}
        assert delete(table, {:lt, "id", 5}) == {:ok, %{version: 3, rows: 2}}
        assert delete(table, {:lt, "id", 5}) == {:ok, %{version: 3, rows: 0}}
        assert Delta.delete(open(table), rows: [14, 0, 5, 0]) == {:ok, %{version: 4, rows: 3}}

        assert read_ids(table) == Enum.to_list(6..18) -- [10]
        assert polars(table) == [{"id", read_ids(table)}]
        assert read_ids(table, version: 2) == Enum.to_list(3..19)
        assert data_files(table) == before
      end

      test "an open dataset is a snapshot, and its positions keep their meaning", %{table: table} do
        {:ok, _} = write(table, ids(0..5))
        snapshot = table |> open() |> :erlang.term_to_binary() |> :erlang.binary_to_term()
        {:ok, _} = delete(table, {:lt, "id", 2})
        {:ok, _} = append(table, ids([0]))

        assert Delta.delete(snapshot, rows: [1, 2]) == {:ok, %{version: 3, rows: 1}}
        assert Delta.delete(snapshot, where: {:lt, "id", 4}) == {:ok, %{version: 4, rows: 1}}
        assert read_ids(table) == [4, 5, 0]

        {:ok, %{version: 5}} = compact(table)
        assert {:error, message} = Delta.delete(snapshot, rows: [5])
        assert message =~ "conflict"
        assert read_ids(table) == [4, 5, 0]
        assert Scan.column(snapshot, "id") == Enum.to_list(0..5)
      end
    end
  end

  test "a row for which the filter is nil stays" do
    table = new()
    {:ok, _} = write(table, batch([{"id", :int64, 1..3}, {"x", :int64, [1, nil, 3]}]))
    assert {:ok, %{rows: 1}} = delete(table, E.not_(E.eq(E.field("x"), E.scalar(1))))
    assert read_ids(table) == [1, 2]
    assert {:ok, %{rows: 2}} = delete(table, E.scalar(true))
    assert read_ids(table) == []
    assert polars(table) == [{"id", []}, {"x", []}]
  end

  test "a position out of range is an error that changes nothing" do
    table = new()
    {:ok, _} = write(table, ids(0..4))
    {:ok, _} = delete(table, {:eq, "id", 0})
    before = files(table)

    for rows <- [[0, 4], [-1], 0..(10 ** 15), 0..(10 ** 15)//2, [10 ** 30]] do
      assert {:error, message} = Delta.delete(open(table), rows: rows)
      assert message =~ "out of range"
    end

    assert Delta.delete(open(table), rows: [1..0//1]) == {:ok, %{version: 1, rows: 0}}
    assert files(table) == before
    assert {:ok, %{rows: 2}} = Delta.delete(open(table), rows: 3..0//-2)
    assert read_ids(table) == [1, 3]
  end

  test "deleted rows are skipped under filters, limits and splits, in many row groups" do
    table = new()
    {:ok, _} = write(table, ids(0..199_999), row_group_size: 30_000)
    {:ok, _} = Delta.delete(open(table), rows: [0..199_999//100, 25_000..95_000])
    {:ok, _} = delete(table, {:and, [{:gte, "id", 149_990}, {:lt, "id", 150_020}]})

    gone? = &(rem(&1, 100) == 0 or &1 in 25_000..95_000 or &1 in 149_990..150_019)
    kept = Enum.reject(0..199_999, gone?)
    dataset = open(table)
    assert Scan.column(dataset, "id") == kept
    assert polars(table) == [{"id", kept}]

    late = Scan.scanner!(dataset, filter: {:gte, "id", 90_000})
    assert Scanner.count_rows(late) == {:ok, Enum.count(kept, &(&1 >= 90_000))}
    assert Scan.values(Scan.run!(dataset, limit: 30_000), "id") == Enum.take(kept, 30_000)

    assert dataset |> Query.from() |> Query.slice_tail(2) |> Query.pull(:id) ==
             Enum.take(kept, -2)

    parts = dataset |> Scan.scanner!([]) |> Scanner.split(3)
    assert Enum.flat_map(parts, &Scan.values(%{batches: Enum.to_list(&1)}, "id")) == kept
  end

  test "counts come from the log, without a data file or a deletion vector" do
    table = new()
    rows = batch([{"id", :int64, 1..10}, {"odd", :boolean, Enum.map(1..10, &(rem(&1, 2) == 1))}])
    {:ok, _} = write(table, rows, partition_by: "odd")
    {:ok, _} = delete(table, {:lte, "id", 3})

    for file <- files(table), not String.starts_with?(file, "_delta_log") do
      File.rm!(Path.join(table.path, file))
    end

    dataset = open(table)
    assert Query.dim(Query.from(dataset)) == {7, 2}
    assert Scanner.count_rows(Scan.scanner!(dataset, [])) == {:ok, 7}
    assert Scanner.count_rows(Scan.scanner!(dataset, filter: {:eq, "odd", true})) == {:ok, 3}
    assert Scan.error(table.path) =~ "does not exist"
  end

  test "a damaged or missing deletion vector is an error, never the deleted rows" do
    table = new()
    {:ok, _} = write(table, ids(1..10))
    {:ok, _} = delete(table, {:eq, "id", 5})
    [vector] = Path.wildcard(table.path <> "/deletion_vector_*.bin")
    bytes = File.read!(vector)

    File.write!(vector, binary_part(bytes, 0, byte_size(bytes) - 6) <> <<9, 0, 0, 0, 0, 0>>)
    assert Scan.error(table.path) =~ "checksum"
    File.rm!(vector)
    assert Scan.error(table.path) =~ Path.basename(vector)
  end

  test "a table's files are never read as plain Parquet" do
    table = new()
    {:ok, _} = write(table, ids(1..3))
    {:ok, _} = delete(table, {:eq, "id", 2})

    for {source, opts} <- [
          {table.path, [format: :parquet]},
          {table.path <> "/*.parquet", []},
          {Path.dirname(table.path), []}
        ] do
      assert {:error, message} = Dataset.open(source, opts)
      assert message =~ "Delta"
    end

    assert Scan.column(table.path <> "/", "id") == [1, 3]
  end
end
