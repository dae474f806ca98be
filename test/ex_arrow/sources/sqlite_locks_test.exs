defmodule ExArrow.Sources.SqliteLocksTest do
  # SQLite's locks belong to the OS process, which loses them all when it closes any descriptor of
  # the file. Here an application has the database open through its own copy of SQLite.
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Dataset
  alias ExArrow.Test.{AppSQLite, ChildVM, LiveDatabase, Peers, Python, Scan}

  @moduletag :tmp_dir

  @every_commit [[1, 2], [1, 2, 3]]
  @writing "BEGIN IMMEDIATE; INSERT INTO events VALUES (2)"
  @reading "BEGIN; SELECT * FROM events"

  setup_all do
    %{library: AppSQLite.build!()}
  end

  setup %{tmp_dir: dir} do
    data = Path.join(dir, "data")
    File.mkdir!(data)
    rows = Dataset.open!(put(dir, "rows.csv", "id\n100\n"))
    %{data: data, path: Path.join(data, "app.db"), rows: rows}
  end

  describe "a database in WAL mode" do
    test "is opened and scanned 1,000 times during inserts", context do
      %{committed: committed, scanned: scanned, seen: seen} =
        run(context, :scan_during_inserts, [1000])

      assert length(scanned) > 1
      assert scanned == Enum.to_list(1..length(scanned))
      assert seen == Enum.to_list(1..committed)
    end

    test "keeps the commits that follow a scan", context do
      assert run(context, :commit_after, [{Scan, :columns, [context.path]}]) ==
               %{result: [{"id", [1]}], seen: @every_commit}
    end

    test "keeps the commits that follow a scan of its directory", context do
      assert run(context, :commit_after, [{Scan, :columns, [context.data]}]) ==
               %{result: [{"id", [1]}], seen: @every_commit}
    end

    test "keeps the commits that follow a scan that is closed early", context do
      assert run(context, :commit_after, [{LiveDatabase, :abandon_scan, [context.path]}]) ==
               %{result: :ok, seen: @every_commit}
    end

    test "keeps the commits that follow a failure to open it", context do
      open = {Dataset, :open, [context.path, [table: "absent"]]}
      assert %{result: {:error, _}, seen: @every_commit} = run(context, :commit_after, [open])
    end

    test "has its file of locks refused", context do
      for opts <- [[], [format: :csv]] do
        Enum.each(Path.wildcard(context.path <> "*"), &File.rm!/1)
        open = {Dataset, :open, [context.path <> "-shm", opts]}

        assert %{result: {:error, message}, seen: @every_commit} =
                 run(context, :commit_after, [open])

        assert message =~ "holds the locks"
      end
    end

    test "keeps the commits that follow a write to it", context do
      assert %{result: {:ok, %{rows: 1}}, seen: [[1, 2, 100], [1, 2, 3, 100]]} =
               run(context, :commit_after, [append(context)])
    end

    test "keeps the commits that follow a refused write", context do
      write = {ExArrow, :write, [context.rows, context.path, [table: "events"]]}
      assert %{result: {:error, _}, seen: @every_commit} = run(context, :commit_after, [write])
    end
  end

  describe "a database with a rollback journal" do
    for {holder, transaction} <- [writer: @writing, reader: @reading] do
      test "stays locked by its #{holder} after a scan", context do
        scan = {Scan, :columns, [context.path]}

        assert run(context, :lock_after, [unquote(transaction), scan]) ==
                 %{result: [{"id", [1]}], lock: "database is locked"}
      end
    end
  end

  for mode <- ["WAL", "DELETE"] do
    test "a write waits for the application's transaction, in #{mode} mode", context do
      assert %{result: {:ok, %{rows: 1}}, seen: [1, 2, 100]} =
               run(context, :call_during_transaction, [unquote(mode), append(context)])
    end
  end

  for name <- ["layers.gpkg", "store"] do
    describe "a database named #{name}" do
      setup %{data: data}, do: %{path: Path.join(data, unquote(name))}

      test "keeps its commits when it is recognised by its first bytes", context do
        assert run(context, :commit_after, [{Scan, :columns, [context.path]}]) ==
                 %{result: [{"id", [1]}], seen: @every_commit}
      end

      test "keeps its commits when Parquet beside it is read", context do
        put_parquet(context)

        assert run(context, :commit_after, [{Scan, :error, [context.data]}]) ==
                 %{result: nil, seen: @every_commit}
      end

      test "keeps its commits when CSV beside it is opened", context do
        put(context.data, "a.csv", "id\n7\n")

        assert %{seen: @every_commit} =
                 run(context, :commit_after, [{Scan, :error, [context.data]}])
      end

      test "keeps its commits when Parquet beside it is appended to", context do
        put_parquet(context)
        write = {Dataset, :write, [context.rows, context.data, [mode: :append]]}
        assert %{seen: @every_commit} = run(context, :commit_after, [write])
      end

      test "stays locked when an overwrite of its directory is refused", context do
        put_parquet(context)
        write = {Dataset, :write, [context.rows, context.data, [mode: :overwrite]]}

        # A reader has no journal, so the database itself is the only reason to refuse.
        assert %{result: {:error, message}, lock: "database is locked"} =
                 run(context, :lock_after, [@reading, write])

        assert String.replace(message, context.data, "") =~ Path.basename(context.path)
      end
    end
  end

  test "a scan keeps its snapshot while its file is looked into", %{data: data} do
    path = Path.join(data, "layers.gpkg")

    execute = """
    import sqlite3, sys
    try:
        sqlite3.connect(sys.argv[1], timeout=0).executescript(sys.argv[2])
    except sqlite3.OperationalError as error:
        print(error, end="")
    """

    Python.run!(execute, [
      path,
      "CREATE TABLE t(v INT); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 400000) INSERT INTO t SELECT 5 FROM n"
    ])

    {:ok, stream} = path |> Scan.scanner!(readahead: 0) |> ExArrow.Scanner.to_stream()
    assert %ExArrow.RecordBatch{} = ExArrow.Stream.next(stream)
    Dataset.open!(path)
    assert Python.run!(execute, [path, "UPDATE t SET v = 6"]) == "database is locked"
    ExArrow.Stream.close(stream)
  end

  defp run(context, scenario, args),
    do: ChildVM.call([], LiveDatabase, scenario, [{context.library, context.path} | args])

  defp append(context),
    do: {ExArrow, :write, [context.rows, context.path, [table: "events", mode: :append]]}

  defp put_parquet(context),
    do: Peers.write!(Path.join(context.data, "a.parquet"), [{"id", :int64, [7]}])
end
