defmodule ExArrow.Delta.WriteTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Dataset, Delta, Query}
  alias ExArrow.Test.Scan

  require Query

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "creates, appends and overwrites, and keeps each version", %{table: table} do
        assert write(table, [ids(1..2), ids(3..3)]) == {:ok, %{version: 0, rows: 3}}
        assert {:error, message} = write(table, ids(9..9))
        assert message =~ "already exists"
        assert append(table, ids(4..5)) == {:ok, %{version: 1, rows: 2}}
        assert write(table, ids(7..8), mode: :overwrite) == {:ok, %{version: 2, rows: 2}}

        assert open(table).format == :delta
        assert read_ids(table) == [7, 8]
        assert read_ids(table, version: 0) == [1, 2, 3]
        assert read_ids(table, version: 1) == [1, 2, 3, 4, 5]
        assert {:error, message} = Dataset.open(table.path, version: 3, storage: table.storage)
        assert message =~ "version 3 does not exist; the newest is 2"
      end

      test "partition values of any text read back unchanged", %{table: table} do
        keys =
          [nil, "NULL", "a/b", "..", "007", "a b", "50%", "a%2Fb", "é#?", "x:y=[z]"] ++
            ["__HIVE_DEFAULT_PARTITION__"]

        rows = batch([{"_k", :utf8, keys}, {"id", :int64, 1..length(keys)}])
        assert {:ok, _} = write(table, rows, partition_by: "_k")
        assert {:ok, %{rows: 1}} = delete(table, {:eq, "_k", "a/b"})
        assert {:ok, %{files: []}} = vacuum(table, retention: 0, force: true)

        expected = List.keydelete(Enum.zip(1..length(keys), keys), "a/b", 1)
        [{"id", ids}, {"_k", read}] = Scan.columns(open(table))
        assert Enum.sort(Enum.zip(ids, read)) == expected
        assert [{"_k", read}, {"id", ids}] = polars(table)
        assert Enum.zip(ids, read) == expected
      end

      test "the table's own path may hold any character" do
        table = new(unquote(place), "a b/50%20é#?[x]")
        assert {:ok, _} = append(table, ids(1..3))
        assert {:ok, _} = append(table, ids(4..4))
        assert {:ok, _} = delete(table, {:eq, "id", 2})
        assert {:ok, _} = compact(table)
        assert {:ok, %{files: [_, _, _]}} = vacuum(table, retention: 0, force: true)
        ExArrow.clear_cache()
        assert read_ids(table) == [1, 3, 4]
      end

      test "a source that fails leaves no file and no commit", %{table: table} do
        failing = Stream.map([1, 2], &if(&1 == 1, do: ids(1..100_000), else: raise("broken")))
        assert_raise RuntimeError, fn -> write(table, failing) end
        assert files(table) == []

        assert {:ok, %{version: 0}} = write(table, ids(1..3))
        before = files(table)
        assert_raise RuntimeError, fn -> write(table, failing, mode: :overwrite) end
        assert files(table) == before
      end

      test "plain datasets and tables do not mix", %{table: table} do
        {:ok, _} = write(table, ids(1..3))

        for mode <- [:error, :append, :overwrite] do
          opts = [mode: mode, storage: table.storage]
          assert {:error, message} = Dataset.write([ids(4..4)], table.path, opts)
          assert message =~ "Delta"
        end

        plain = %{table | path: table.path <> "-plain"}
        {:ok, _} = Dataset.write([ids(1..3)], plain.path, storage: plain.storage)
        assert {:error, message} = write(plain, ids(4..4), mode: :overwrite)
        assert message =~ "not a Delta table"
        assert read_ids(plain) == [1, 2, 3]
        assert read_ids(table) == [1, 2, 3]
      end
    end
  end

  test "rows keep their order across checkpoints, which stand in for the commits before them" do
    table = new()
    for id <- 0..104, do: assert({:ok, %{version: ^id}} = append(table, ids([-id])))
    assert "_delta_log/00000000000000000100.checkpoint.parquet" in files(table)

    for file <- Path.wildcard(table.path <> "/_delta_log/000000000000000000??.json"),
        do: File.rm!(file)

    assert {:ok, %{version: 105}} = append(table, ids([-105]))
    ExArrow.clear_cache()
    assert read_ids(table) == Enum.to_list(0..-105//-1)
    assert polars(table) == [{"id", Enum.to_list(-105..0)}]
    assert {:error, message} = Dataset.open(table.path, version: 50)
    assert message =~ "version 50 can no longer be read"
  end

  test "rows keep their order after a writer whose clock is ahead" do
    table = new()
    {:ok, _} = append(table, ids([1]))
    commit = Path.join(table.path, "_delta_log/00000000000000000000.json")
    future = ~S("\1":9000000000000)

    File.write!(
      commit,
      Regex.replace(~r/"(modificationTime|version)":\d+/, File.read!(commit), future)
    )

    ExArrow.clear_cache()

    for id <- 2..4, do: {:ok, _} = append(table, ids([id]))
    assert read_ids(table) == [1, 2, 3, 4]
  end

  test "a table that is removed and made again starts afresh" do
    table = new()
    for id <- 1..3, do: {:ok, _} = append(table, ids([id]))
    old = open(table)

    other = new()
    for name <- ~w(a b c), do: {:ok, _} = append(other, batch([{"name", :utf8, [name]}]))
    File.rm_rf!(table.path)
    File.rename!(other.path, table.path)

    assert {:ok, %{version: 3}} = append(table, batch([{"name", :utf8, ["d"]}]))
    assert Scan.columns(open(table)) == [{"name", ~w(a b c d)}]
    assert {:error, message} = Delta.delete(old, rows: [0])
    assert message =~ "created again"
  end

  test "a table is changed through a link, and ignores a killed creator's claim" do
    table = new()
    File.mkdir_p!(table.path <> "/_delta_log")
    File.touch!(table.path <> "/_delta_log/.creating-0")
    linked = %{table | path: table.path <> "-link"}
    File.ln_s!(table.path, linked.path)

    assert {:ok, %{version: 0}} = write(linked, ids(1..3))
    assert {:ok, %{rows: 1}} = delete(linked, {:eq, "id", 2})
    assert {:ok, %{files: []}} = vacuum(linked, retention: 0, force: true)
    assert read_ids(table) == [1, 3]
    assert polars(table) == [{"id", [1, 3]}]
  end

  test "a table is overwritten from a query of itself" do
    table = new()
    {:ok, _} = write(table, ids(1..5))
    query = table |> open() |> Query.from() |> Query.filter(id > 3) |> Query.mutate(id: id * 10)
    assert write(table, query, mode: :overwrite) == {:ok, %{version: 1, rows: 2}}
    assert read_ids(table) == [40, 50]
  end

  test "no rows make an empty table, append nothing, and overwrite everything" do
    table = new()
    assert {:error, message} = write(table, [])
    assert message =~ ":schema"
    assert write(table, [], schema: [{"id", :int64}]) == {:ok, %{version: 0, rows: 0}}
    assert Query.dim(Query.from(open(table))) == {0, 1}
    assert append(table, ids(1..2)) == {:ok, %{version: 1, rows: 2}}
    assert append(table, []) == {:ok, %{version: 1, rows: 0}}
    assert write(table, [], mode: :overwrite) == {:ok, %{version: 2, rows: 0}}
    assert Scan.columns(open(table)) == [{"id", []}]
  end

  test "rows of another schema are refused by the column's name" do
    table = new()
    {:ok, _} = write(table, batch([{"id", :int64, [1]}, {"note", :utf8, ["a"]}]))
    before = files(table)

    for mode <- [:append, :overwrite],
        {columns, name} <- [
          {[{"id", :int64, [2]}], "note"},
          {[{"id", :int64, [2]}, {"note", :utf8, ["b"]}, {"more", :int8, [1]}], "more"},
          {[{"id", :float64, [2.0]}, {"note", :utf8, ["b"]}], "id"},
          {[{"id", :int32, [2]}, {"note", :utf8, ["b"]}], "id"}
        ] do
      assert {:error, message} = write(table, batch(columns), mode: mode)
      assert message =~ "schema mismatch"
      assert message =~ inspect(name)
    end

    reordered = batch([{"note", :null, [nil]}, {"id", :int64, [2]}])
    assert {:error, message} = write(table, reordered, mode: :append, partition_by: "id")
    assert message =~ ":partition_by"
    assert files(table) == before

    assert {:ok, _} = append(table, reordered)
    assert Scan.columns(open(table)) == [{"id", [1, 2]}, {"note", ["a", nil]}]
  end

  test "a type that Delta cannot hold is refused by the column's name" do
    for type <-
          [:uint64, :null, :date64, {:timestamp, :nanosecond, "UTC"}, {:time64, :microsecond}] ++
            [{:duration, :second}, {:decimal256, 50, 2}, {:list, {:struct, [{"n", :uint64}]}}] do
      table = new()
      assert {:error, message} = write(table, batch([{"id", :int64, [1]}, {"odd", type, [nil]}]))
      assert message =~ ~s(column "odd")
      assert message =~ "without loss"
      assert files(table) == []
    end
  end

  test "other types are stored as wider ones" do
    table = new()

    rows =
      batch([
        {"a", :uint8, [255]},
        {"b", :uint32, [4_294_967_295]},
        {"c", {:timestamp, :second, "Pacific/Auckland"}, [~U[1969-12-31 23:59:59Z]]},
        {"d", {:fixed_size_list, :float16, 2}, [[0.5, 1.0]]},
        {"e", {:fixed_size_binary, 2}, [<<0, 255>>]}
      ])

    for _ <- 1..2, do: assert({:ok, _} = append(table, rows))

    assert Enum.map(Scan.types(open(table)), &elem(&1, 1)) ==
             [:int16, :int64, {:timestamp, :microsecond, "UTC"}, {:list, :float32}, :binary]

    assert for({_name, [value, value]} <- Scan.columns(open(table)), do: value) ==
             [255, 4_294_967_295, ~U[1969-12-31 23:59:59.000000Z], [0.5, 1.0], <<0, 255>>]
  end

  test "partition keys that would not read back are refused by name" do
    for {type, value} <- [{:utf8, ""}, {:binary, <<255>>}, {{:list, :int8}, [1]}] do
      table = new()
      rows = batch([{"id", :int64, [1]}, {"key", type, [value]}])
      assert {:error, message} = write(table, rows, partition_by: "key")
      assert message =~ ~s("key")
      assert files(table) == []
    end
  end
end
