defmodule ExArrow.Delta.InteropTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Dataset, Delta, Query, Scanner}
  alias ExArrow.Test.Scan

  defp decimal(coef, exp),
    do: %{__struct__: Decimal, sign: if(coef < 0, do: -1, else: 1), coef: abs(coef), exp: exp}

  defp scalars do
    [
      {"id", :int64, [1, 2, 3, 4]},
      {"flag", :boolean, [true, true, nil, false]},
      {"tiny", :int8, [-128, 0, nil, 127]},
      {"text", :utf8, ["é", "gone", nil, String.duplicate("z", 100)]},
      {"day", :date32, [~D[1969-12-31], ~D[2000-01-01], nil, ~D[2026-01-01]]},
      {"money", {:decimal128, 9, 2}, [decimal(150, -2), decimal(1, -2), nil, decimal(0, -2)]},
      {"at", {:timestamp, :microsecond, "UTC"},
       [~U[1969-12-31 23:59:59.999999Z], nil, nil, ~U[2026-01-01 00:00:00.000001Z]]},
      {"naive", {:timestamp, :microsecond, nil}, [~N[2026-01-01 00:00:00.000001], nil, nil, nil]},
      {"ratio", :float64, [-0.5, 1.0, nil, 1.0e10]}
    ]
  end

  defp others do
    [
      {"odd", :float32, [:nan, 0.0, nil, :neg_infinity]},
      {"bytes", :binary, [<<255>>, "", nil, <<0>>]},
      {"list", {:list, :utf8}, [["a", nil], [], nil, []]},
      {"tags", {:map, :utf8, :int64}, [%{"a" => 1}, %{}, nil, %{"b" => nil}]},
      {"pair", {:struct, [{"a", :int32}]}, [%{"a" => 1}, nil, nil, %{"a" => nil}]}
    ]
  end

  defp without_second(columns),
    do: Map.new(columns, fn {name, _type, values} -> {name, List.delete_at(values, 1)} end)

  defp edit_first_commit(table, pattern, replacement) do
    commit = Path.join(table.path, "_delta_log/00000000000000000000.json")
    assert File.read!(commit) =~ pattern
    File.write!(commit, String.replace(File.read!(commit), pattern, replacement))
    ExArrow.clear_cache()
  end

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "Polars reads every type, without the deleted rows", %{table: table} do
        {:ok, _} = write(table, batch(scalars() ++ others()))
        {:ok, _} = delete(table, {:eq, "id", 2})
        expected = without_second(scalars() ++ others())

        assert Map.new(Scan.columns(open(table))) == expected
        assert Map.new(polars(table)) == expected
        {:ok, %{rows: 3}} = compact(table)
        assert Map.new(polars(table)) == expected
      end

      test "reads and extends a table that deltalake has changed", %{table: table} do
        python!(table, """
        def write(mode="append", schema_mode=None, **columns):
            deltalake.write_deltalake(path, pa.table(columns), mode=mode, schema_mode=schema_mode,
                                      partition_by=["k"], storage_options=storage)
        write(id=[1, 2, 3], k=["a b", "a b", None])
        write(id=[4], k=["c/d%"])
        deltalake.DeltaTable(path, storage_options=storage).delete("id = 2")
        deltalake.DeltaTable(path, storage_options=storage).create_checkpoint()
        write(schema_mode="merge", id=[5], k=["a b"], added=[0.5])
        result = None
        """)

        assert Scan.columns(open(table)) == [
                 {"id", [3, 1, 5, 4]},
                 {"added", [nil, nil, 0.5, nil]},
                 {"k", [nil, "a b", "a b", "c/d%"]}
               ]

        assert Query.dim(Query.from(open(table))) == {4, 3}

        assert Scan.columns(open(table, version: 0)) == [
                 {"id", [3, 1, 2]},
                 {"k", [nil, "a b", "a b"]}
               ]

        rows = batch([{"id", :int64, [6]}, {"k", :utf8, ["a b"]}, {"added", :float64, [1.5]}])
        assert {:ok, %{version: 4}} = append(table, rows)
        assert {:ok, %{version: 5, rows: 3}} = compact(table)
        assert {:error, message} = delete(table, {:eq, "id", 1})
        assert message =~ "deletionVectors"
        assert Map.new(polars(table))["added"] == [nil, nil, nil, 0.5, 1.5]
      end
    end
  end

  test "every type of partition key reads back, here and in Polars" do
    table = new()
    keys = for {name, _type, _values} <- tl(scalars()), do: name
    {:ok, _} = write(table, batch(scalars()), partition_by: keys)
    {:ok, _} = delete(table, {:eq, "id", 2})

    read = table |> open() |> Scan.scanner!([]) |> ExArrow.rows()
    expected = without_second(scalars())
    rows = Enum.sort_by(read, & &1["id"])
    assert Map.new(expected, fn {name, _} -> {name, Enum.map(rows, & &1[name])} end) == expected
    assert Map.new(polars(table)) == expected
  end

  test "deletes from a table that deltalake made, and keeps nil out of its required column" do
    table = new()

    python!(table, """
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    deltalake.write_deltalake(path, pa.table({"id": range(10)}, schema),
                              configuration={"delta.enableDeletionVectors": "true"})
    result = None
    """)

    assert {:ok, %{rows: 5}} = delete(table, {:gte, "id", 5})
    assert polars(table) == [{"id", [0, 1, 2, 3, 4]}]
    assert {:error, message} = append(table, ids([nil]))
    assert message =~ ~s(column "id")
  end

  test "names that need column mapping get it, and survive a rename by another engine" do
    table = new()
    inner = {:list, {:struct, [{"a b", :int64}]}}

    columns = [
      {"id", :int64, [1, 2, 3]},
      {"Unit price", :int64, [10, 20, 30]},
      {"items", inner, [[%{"a b" => 1}], nil, []]},
      {"k=v", :utf8, ["x", "x", "y"]}
    ]

    {:ok, _} = write(table, batch(columns), partition_by: "k=v")
    {:ok, _} = delete(table, {:eq, "Unit price", 20})
    assert Map.new(Scan.columns(open(table))) == without_second(columns)

    # Polars lacks column mapping.
    assert python!(table, """
           rows = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
           result = columns(pa.table(rows.execute("select * from t order by id").read_all()))
           """)
           |> Map.new() == without_second(columns)

    edit_first_commit(table, ~S(\"name\":\"Unit price\"), ~S(\"name\":\"cost\"))
    edit_first_commit(table, ~S(\"name\":\"a b\"), ~S(\"name\":\"c\"))
    result = Scan.run!(open(table), filter: {:lt, "cost", 15})
    assert {Scan.values(result, "cost"), Scan.values(result, "items")} == {[10], [[%{"c" => 1}]]}
    assert result.stats.fragments_scanned == 1
  end

  test "mapping by id finds columns whatever the files call them" do
    table = new()
    {:ok, _} = write(table, batch([{"id", :int64, [1]}, {"a b", :utf8, ["x"]}]))
    edit_first_commit(table, ~S(\"a%20b\"), ~S(\"another\"))
    assert Scan.columns(open(table)) == [{"id", [1]}, {"a b", [nil]}]
    edit_first_commit(table, ~S(.mode":"name"), ~S(.mode":"id"))
    assert Scan.columns(open(table)) == [{"id", [1]}, {"a b", ["x"]}]
  end

  test "reads INT96 times, and counts files that have no statistics" do
    table = new()
    time = ~U[2026-01-01 12:00:00.000001Z]
    type = {:timestamp, :microsecond, "UTC"}
    {:ok, _} = write(table, batch([{"at", type, [time]}, {"all", {:list, type}, [[time]]}]))

    python!(table, """
    import glob, pyarrow.parquet as pq
    [file] = glob.glob(path + "/*.parquet")
    pq.write_table(pq.read_table(file), file, use_deprecated_int96_timestamps=True, store_schema=False)
    result = None
    """)

    edit_first_commit(table, ~S("stats":), ~S("ignored":))
    assert Scan.column(open(table), "at", {:gte, "at", time}) == [time]
    assert Scan.column(open(table), "all") == [[time]]
    assert Scanner.count_rows(Scan.scanner!(open(table), [])) == {:ok, 1}
  end

  test "a feature that we lack is refused by name" do
    table = new()
    {:ok, _} = write(table, ids([1]))

    edit_first_commit(table, ~S("writerFeatures":[), ~S("writerFeatures":["timeWarp",))
    assert read_ids(table) == [1]
    dataset = open(table)

    for result <-
          [append(table, ids([2])), Delta.delete(dataset, rows: [0])] ++
            [compact(table), vacuum(table)] do
      assert {:error, message} = result
      assert message =~ "timeWarp"
    end

    edit_first_commit(table, ~S("readerFeatures":[), ~S("readerFeatures":["timeWarp",))
    assert {:error, message} = Dataset.open(table.path)
    assert message =~ "timeWarp"
  end

  test "a table's rules are kept, or else it is only read" do
    [append_only, constrained] = [new(), new()]
    create = ~s|deltalake.write_deltalake(path, pa.table({"id": [1]})|
    python!(append_only, create <> ~s|, configuration={"delta.appendOnly": "true"}); result = 0|)

    python!(constrained, """
    #{create})
    deltalake.DeltaTable(path).alter.add_constraint({"positive": "id > 0"})
    result = None
    """)

    assert {:ok, _} = append(append_only, ids([2]))
    assert {:ok, %{rows: 2}} = compact(append_only)
    before = files(append_only)
    assert {:error, message} = write(append_only, ids([3]), mode: :overwrite)
    assert message =~ "Append-only"
    assert {files(append_only), read_ids(append_only)} == {before, [1, 2]}

    assert {:error, message} = append(constrained, ids([-1]))
    assert message =~ "checkConstraints"
    assert read_ids(constrained) == [1]
  end

  test "a widened column is read, pruned and compacted in its new type" do
    table = new()
    {:ok, _} = write(table, batch([{"id", :int32, [1]}, {"x", :float32, [0.1]}]))
    edit_first_commit(table, ~S(Features":[), ~S(Features":["typeWidening",))
    edit_first_commit(table, ~S(\"integer\"), ~S(\"long\"))
    edit_first_commit(table, ~S(\"float\"), ~S(\"double\"))
    <<widened::float-32>> = <<0.1::float-32>>

    assert Scan.column(open(table), "id", {:eq, "x", widened}) == [1]
    {:ok, _} = append(table, batch([{"id", :int64, [2 ** 40]}, {"x", :float64, [0.1]}]))
    assert {:ok, %{rows: 2}} = compact(table)
    assert Scan.columns(open(table)) == [{"id", [1, 2 ** 40]}, {"x", [widened, 0.1]}]
  end

  test "row tracking allows all but compaction" do
    table = new()
    {:ok, _} = write(table, ids([0]))
    {:ok, _} = write(table, [], mode: :overwrite)
    features = ~S("writerFeatures":[)
    edit_first_commit(table, features, features <> ~S("rowTracking","domainMetadata",))
    properties = ~S("configuration":{)
    edit_first_commit(table, properties, properties <> ~S("delta.enableRowTracking":"true",))

    assert {:ok, _} = append(table, ids(1..3))
    assert {:ok, %{rows: 1}} = delete(table, {:eq, "id", 2})
    assert {:error, message} = compact(table)
    assert message =~ "rowTracking"
    assert read_ids(table) == [1, 3]
  end

  test "a damaged log is an error that names the table" do
    table = new()
    for id <- 1..3, do: {:ok, _} = append(table, ids([id]))
    middle = Path.join(table.path, "_delta_log/00000000000000000001.json")

    for damage <- [&File.write!(&1, binary_part(File.read!(&1), 0, 300)), &File.rm!/1] do
      damage.(middle)
      ExArrow.clear_cache()
      assert {:error, message} = Dataset.open(table.path)
      assert message =~ table.path
    end
  end
end
