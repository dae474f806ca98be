defmodule ExArrow.Sources.SqliteTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.{Compute, Dataset, Query, RecordBatch, Scanner}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.Scan

  setup_all do
    dir =
      fixtures(~S'''
      import itertools, shutil, sqlite3

      def make(name, script, insert=None, rows=()):
          db = sqlite3.connect(name + ".db")
          db.executescript(script)
          if insert:
              db.executemany(insert, rows)
          db.commit()
          return db

      make("types", """
          CREATE TABLE t(id INTEGER PRIMARY KEY AUTOINCREMENT, x DOUBLE, s VARCHAR(9), b BLOB, ok BOOLEAN,
                         day DATE, at DATETIME, price DECIMAL(9, 2), loose, twice AS (id * 2));
          INSERT INTO t VALUES (7, 1, 'é', x'00ff', 1, '2026-01-02', '2026-01-02 03:04:05', 3, 1);
          INSERT INTO t(id, loose) VALUES (-2, 'a');""")
      make("several", """
          CREATE TABLE "a""b"("c""; --" INT, rowid TEXT); INSERT INTO "a""b" VALUES (2, 'z'), (1, 'a');
          CREATE TABLE keyed(k TEXT, n INT, PRIMARY KEY(k DESC)) WITHOUT ROWID;
          CREATE INDEX by_n ON keyed(n); INSERT INTO keyed VALUES ('a', 1), ('c', 2), ('b', 3);
          CREATE VIEW doubled AS SELECT k, n * 2 AS n FROM keyed ORDER BY k;""")
      make("bad", """
          CREATE TABLE t(id INTEGER PRIMARY KEY, n INTEGER, r INTEGER, s TEXT); CREATE INDEX by_n ON t(n);
          INSERT INTO t VALUES (1, 5, 1, 'a'), (42, 'n/a', 2.5, x'ff');""")
      make("endless", "CREATE VIEW v AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c")
      make("long", "CREATE TABLE t(n INTEGER)", "INSERT INTO t VALUES (?)", zip(range(100_000)))

      values = [[None, 3, -2**63, 2**53 + 1, 0, 2], [None, 2.5, -0.0, float("inf"), "NaN", 2],
                [None, "a", "A", "", "10", "é", "\uffee", "😀", "a ", "' OR 1 --"], [None, 1, 0]]
      for encoding in ["UTF-8", "UTF-16le"]:
          make(encoding, f"""PRAGMA encoding = '{encoding}';
              CREATE TABLE t(id INTEGER PRIMARY KEY, n INTEGER, x REAL, s TEXT COLLATE NOCASE, ok BOOLEAN);
              CREATE INDEX by_n ON t(n); CREATE INDEX by_s ON t(s, x);""",
              "INSERT INTO t VALUES (NULL, ?, ?, ?, ?)", itertools.product(*values))

      writer = make("live", "PRAGMA journal_mode = WAL; CREATE TABLE t(n INT); INSERT INTO t VALUES (1), (2)")
      os.mkdir("wal")
      for suffix in ["", "-wal"]:
          shutil.copy("live.db" + suffix, "wal/a.db" + suffix)
      for key in "12":
          os.makedirs(f"parts/k={key}")
          make(f"parts/k={key}/a", f"CREATE TABLE t(n INT); INSERT INTO t VALUES ({key}0)")
      open("text.db", "w").write("not a database, but long enough to have a header" * 9)
      ''')

    %{dir: dir, db: &Path.join(dir, "#{&1}.db")}
  end

  test "types follow the declarations, and an INTEGER PRIMARY KEY has its ids", %{db: db} do
    assert read(db.("types")) === [
             {"id", [-2, 7]},
             {"x", [nil, 1.0]},
             {"s", [nil, "é"]},
             {"b", [nil, <<0, 255>>]},
             {"ok", [nil, true]},
             {"day", [nil, ~D[2026-01-02]]},
             {"at", [nil, ~N[2026-01-02 03:04:05.000000]]},
             {"price", [nil, 3.0]},
             {"loose", ["a", "1"]},
             {"twice", [-4, 14]}
           ]

    assert db.("types") |> Dataset.open!() |> Query.from() |> Query.dim() == {nil, 10}
  end

  test ":table chooses a table or a view, whatever its name", %{db: db} do
    path = db.("several")
    assert Scan.error(path) =~ ~r/several tables.*"keyed".*:table/
    assert Scan.error(path, table: "keyed; DROP TABLE keyed") =~ "does not exist"
    assert read(path, table: ~s(a"b)) == [{~s(c"; --), [2, 1]}, {"rowid", ["z", "a"]}]
    assert Scan.column(Dataset.open!(path, table: "doubled"), "k", {:gt, "n", 2}) == ["b", "c"]
  end

  test "an index does not change the order of rows", %{db: db} do
    dataset = Dataset.open!(db.("several"), table: "keyed")

    for filter <- [nil, {:gt, "n", 0}] do
      assert dataset |> Scan.run!(columns: ["n"], filter: filter) |> Scan.values("n") == [2, 3, 1]
    end
  end

  test "rows that are still in the WAL are read, and nothing is written", %{dir: dir} do
    files = fn -> Enum.map(~w(a.db a.db-wal), &File.read!(Path.join([dir, "wal", &1]))) end
    before = files.()
    assert read(Path.join(dir, "wal")) == [{"n", [1, 2]}]
    assert files.() == before
  end

  test "databases can be partitions", %{dir: dir} do
    filter = {:or, [{:eq, "k", 2}, {:eq, "n", 0}]}
    assert Scan.column(Path.join(dir, "parts"), "n", filter) == [20]
  end

  test "a cell that does not fit is named, also under a filter on its column", %{db: db} do
    for {column, shown, filter} <- [
          {"n", ~s("n/a"), nil},
          {"n", ~s("n/a"), {:lt, "n", 9}},
          {"n", ~s("n/a"), {:eq, "n", 5}},
          {"r", "2.5", {:gt, "r", 2.2}},
          {"s", "the cell holds bytes", {:eq, "s", "a"}}
        ] do
      assert %{ending: {:error, message}} =
               Scan.run(db.("bad"), columns: [column], filter: filter)

      assert message =~ ~s(table "t", rowid 42, column "#{column}": #{shown})
      assert message =~ ":types"
    end

    assert read(db.("bad"), types: %{"n" => :utf8, "r" => :float64, "s" => :binary}) ==
             [{"id", [1, 42]}, {"n", ["5", "n/a"]}, {"r", [1.0, 2.5]}, {"s", ["a", <<255>>]}]
  end

  test "a filter is sent to SQLite, so the rows that it drops are not converted", %{db: db} do
    assert Scan.column(db.("bad"), "n", {:lt, "id", 42}) == [5]
  end

  test "a filter gives the rows that it gives in memory", %{db: db} do
    :rand.seed(:exsss, {5, 5, 5})

    for name <- ["UTF-8", "UTF-16le"] do
      dataset = Dataset.open!(db.(name))
      {:ok, all} = RecordBatch.concat(Scan.run!(dataset).batches)
      many = Enum.reduce(Enum.map(1..3000, &E.gt(E.field("id"), E.scalar(&1 + 500))), &E.or_/2)
      long = E.in_(E.field("id"), Enum.to_list(1..80_000//2))

      for filter <- [many, long | for(_ <- 1..200, do: random_filter(3))] do
        {:ok, kept} = Compute.filter(all, filter)
        got = Scan.column(dataset, "id", filter)
        assert got == RecordBatch.column(kept, "id"), E.to_string(filter)
      end
    end
  end

  @tag skip: not File.dir?("/proc/self/fd")
  test "the connection is closed at the end, at an error and at close", %{db: db} do
    start = fn name ->
      {:ok, stream} = db.(name) |> Scan.scanner!(readahead: 0) |> Scanner.to_stream()
      stream
    end

    stream = start.("long")
    first = ExArrow.Stream.next(stream)
    assert open_files(db.("long")) == [db.("long")]
    {rest, :done} = Scan.drain(stream)
    assert Scan.values(%{batches: [first | rest]}, "n") == Enum.to_list(0..99_999)
    assert open_files(db.("long")) == []

    assert {[], {:error, _}} = Scan.drain(start.("bad"))
    assert open_files(db.("bad")) == []

    stream = start.("endless")
    assert %RecordBatch{} = ExArrow.Stream.next(stream)
    :ok = ExArrow.Stream.close(stream)
    assert Enum.any?(1..500, fn _ -> Process.sleep(10) && open_files(db.("endless")) == [] end)
  end

  test "another kind of file, or an option of CSV, is refused", %{db: db} do
    assert Scan.error(db.("text")) =~ "not a SQLite database"
    assert Scan.error(db.("types"), skip: 1) =~ ":skip does not apply"
  end

  defp random_filter(depth) do
    {name, values} =
      Enum.random([
        {"id", [1, 500, 500.5]},
        {"n", [0, 2, 2.5, 9_007_199_254_740_992.0, -9_223_372_036_854_775_808, 1.0e300]},
        {"x", [0.0, 2, 2.5, :nan, :infinity]},
        {"s", ["a", "A", "", "10", "9", "\uFFEE", "😀", "' OR 1 --"]}
      ])

    comparison = Enum.random([:eq, :ne, :lt, :lte, :gt, :gte])

    case :rand.uniform(if depth == 0, do: 6, else: 12) do
      1 -> E.is_null(E.field(name))
      2 -> E.in_(E.field(name), Enum.take_random(values, 2))
      3 -> Enum.random([E.field("ok"), E.starts_with(E.field("s"), "a")])
      n when n <= 6 -> apply(E, comparison, [E.field(name), E.scalar(Enum.random(values))])
      n when n <= 8 -> E.not_(random_filter(depth - 1))
      n when n <= 10 -> E.and_(random_filter(depth - 1), random_filter(depth - 1))
      _ -> E.or_(random_filter(depth - 1), random_filter(depth - 1))
    end
  end
end
