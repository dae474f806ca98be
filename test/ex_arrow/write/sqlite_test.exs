defmodule ExArrow.Write.SQLiteTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  setup %{tmp_dir: dir} do
    path = Path.join(dir, "shop.sqlite")

    script = """
    CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE orders (user INTEGER REFERENCES users ON DELETE CASCADE);
    CREATE VIEW names AS SELECT name FROM users;
    INSERT INTO users VALUES (1, 'Ann');
    INSERT INTO orders VALUES (1);
    """

    Peers.eval!(
      "import sqlite3\ndb = sqlite3.connect(path)\ndb.executescript(script)\ndb.close()",
      path: path,
      script: script
    )

    %{path: path}
  end

  defp select(path, sql) do
    code =
      "import sqlite3\ndb = sqlite3.connect(path)\nresult = [list(r) for r in db.execute(sql)]\ndb.close()"

    Peers.eval!(code, path: path, sql: sql)
  end

  test "a new database has a table named after it, with the values and types", %{tmp_dir: dir} do
    columns = [
      {"id", [1, -(2 ** 63), nil]},
      {"price", [0.1, :infinity, :nan]},
      {"name", ["007", "", nil]},
      {"flag", [true, false, nil]},
      {"day", [~D[2026-01-31], ~D[0001-01-01], nil]},
      {"at", [~N[2026-01-31 10:00:00.000001], nil, nil]}
    ]

    path = "#{dir}/items.db"
    assert ExArrow.write(batch(columns), path) == {:ok, %{rows: 3, files: [path]}}

    assert select(path, "SELECT * FROM items LIMIT 1") == [
             [1, 0.1, "007", 1, "2026-01-31", "2026-01-31T10:00:00.000001"]
           ]

    assert Scan.columns(path) == columns
  end

  test "other tables are untouched, also those that refer to a replaced one", %{path: path} do
    assert {:ok, _} = ExArrow.write(batch(n: [5]), path, table: :new)

    assert {:ok, _} =
             ExArrow.write(batch(id: [2], name: ["Bo"]), path, table: "users", mode: :overwrite)

    assert select(path, "SELECT * FROM new, orders, names") == [[5, 1, "Bo"]]
  end

  test "an existing table, in any letter case, or a view is refused", %{path: path} do
    before = File.read!(path)

    for opts <- [[table: "users"], [table: "USERS"], [table: "names", mode: :overwrite]] do
      assert {:error, message} = ExArrow.write(batch(id: [2]), path, opts)
      assert message =~ "already exists"
    end

    assert File.read!(path) == before
  end

  test "an append goes by name, and is all or nothing", %{path: path} do
    append = &ExArrow.write(batch(&1), path, table: "users", mode: :append)
    assert {:ok, %{rows: 1}} = append.(name: ["Bo"], id: [2])
    assert {:error, unique} = append.(id: [3, 1])
    assert {:error, unknown} = append.(age: [3])
    assert unique =~ "UNIQUE" and unknown =~ "age"
    assert select(path, "SELECT * FROM users") == [[1, "Ann"], [2, "Bo"]]
  end

  test "a table may be written from its own rows", %{path: path} do
    users = Dataset.open!(path, table: "users")

    assert {:ok, _} =
             ExArrow.write(Scan.scanner!(users, columns: ["name"]), path,
               table: "users",
               mode: :append
             )

    assert select(path, "SELECT * FROM users") == [[1, "Ann"], [2, "Ann"]]
  end

  test "names and values stay text", %{path: path} do
    hostile = ~s[a"); DROP TABLE users; --]
    assert {:ok, _} = ExArrow.write(batch([{hostile, [hostile]}]), path, table: hostile)
    assert Scan.columns(Dataset.open!(path, table: hostile)) == [{hostile, [hostile]}]
    assert select(path, "SELECT name FROM users") == [["Ann"]]
  end

  test "decimals and bytes are exact, and what SQLite would change is refused", %{path: path} do
    amount = ExArrow.Test.Property.Values.decimal(10 ** 30 + 1, -2)
    rows = batch([{"amount", {:decimal128, 38, 2}, [amount]}, {"bytes", :binary, [<<0, 255>>]}])
    assert {:ok, _} = ExArrow.write(rows, path, table: "exact")
    assert select(path, "SELECT amount, hex(bytes) FROM exact") == [["#{10 ** 28}.01", "00FF"]]

    for {type, value} <- [{:uint64, 2 ** 63}, {{:list, :int64}, [1]}] do
      assert {:error, message} = ExArrow.write(batch([{"odd", type, [value]}]), path, table: "t")
      assert message =~ ~s("odd")
    end
  end

  test "a file that is not a database is left alone", %{tmp_dir: dir} do
    File.write!("#{dir}/notes.db", "these are my notes")
    assert {:error, message} = ExArrow.write(batch(id: [1]), "#{dir}/notes.db", mode: :overwrite)
    assert message =~ "not a database"
    assert File.read!("#{dir}/notes.db") == "these are my notes"
  end
end
