defmodule ExArrow.Sources.SqliteDefinitionsTest do
  # Tables and views whose definitions name a collation or a function.
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Source

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  setup_all do
    dir =
      fixtures(~S'''
      import sqlite3

      def backwards(left, right):
          return (left.lower() < right.lower()) - (left.lower() > right.lower())

      db = sqlite3.connect("app.db")
      db.create_collation("BACKWARDS", backwards)
      db.executescript("""
          CREATE TABLE plain(id INTEGER PRIMARY KEY, name TEXT COLLATE BACKWARDS, n INT COLLATE BACKWARDS);
          INSERT INTO plain VALUES (1, 'ann', 10), (2, 'Ann', 20), (3, 'bo', 30), (4, 'cy', 40), (5, NULL, NULL);

          CREATE TABLE indexed_names(id INTEGER PRIMARY KEY, name TEXT COLLATE BACKWARDS, n INT COLLATE BACKWARDS);
          CREATE INDEX by_name ON indexed_names(name);
          CREATE INDEX by_n ON indexed_names(n);
          INSERT INTO indexed_names SELECT * FROM plain;

          CREATE TABLE keyed(name TEXT COLLATE BACKWARDS PRIMARY KEY, id INT) WITHOUT ROWID;
          INSERT INTO keyed VALUES ('ann', 1), ('bo', 3), ('cy', 4);
          CREATE TABLE numbered(id INTEGER PRIMARY KEY, name TEXT COLLATE BACKWARDS) WITHOUT ROWID;
          CREATE INDEX numbered_by_name ON numbered(name);
          INSERT INTO numbered SELECT id, name FROM plain;
          CREATE VIEW anns AS SELECT id FROM plain WHERE name = 'ANN';

          CREATE TABLE points(x REAL, y REAL);
          INSERT INTO points VALUES (3, 4), (1.5, 2), (NULL, 1);
          CREATE VIEW distances AS SELECT sqrt(x * x + y * y) AS d FROM points;
          CREATE VIEW others AS
              SELECT pow(x, 2) AS square, floor(x) AS low, ceil(x) AS high, log2(y) AS bits, cos(0 * y) AS one
              FROM points;""")
      db.close()
      ''')

    %{path: Path.join(dir, "app.db")}
  end

  describe "an application's collation" do
    for table <- ["plain", "indexed_names"] do
      test "plays no part in a filter on the table #{table}", %{path: path} do
        dataset = Dataset.open!(path, table: unquote(table))

        for {filter, ids} <- [
              {expr(name == "ann"), [1]},
              {expr(name != "ann"), [2, 3, 4]},
              {expr(name > "ann"), [3, 4]},
              {expr(name <= "bo"), [1, 2, 3]},
              {expr(name in ["Ann", "cy"]), [2, 4]},
              {expr(is_nil(name)), [5]},
              {expr(name == "bo" or id == 1), [1, 3]},
              {expr(n > 20), [3, 4]}
            ] do
          assert {filter, Scan.column(dataset, "id", filter)} == {filter, ids}
        end
      end
    end

    test "may order the key of a table without rowids", %{path: path} do
      dataset = Dataset.open!(path, table: "keyed")
      assert Enum.sort(Scan.column(dataset, "id")) == [1, 3, 4]

      for {name, id} <- [{"ann", 1}, {"bo", 3}, {"cy", 4}],
          do: assert(Scan.column(dataset, "id", expr(name == ^name)) == [id])
    end

    test "may order an index of a table without rowids", %{path: path} do
      dataset = Dataset.open!(path, table: "numbered")
      assert Scan.column(dataset, "id", expr(name > "ann")) == [3, 4]
    end

    test "is not replaced by another in a view that compares with it", %{path: path} do
      assert Scan.error(path, table: "anns") =~ "BACKWARDS"
    end
  end

  describe "a view" do
    test "may use sqrt", %{path: path} do
      assert read(path, table: "distances") === [{"d", [5.0, 2.5, nil]}]
    end

    test "may use SQLite's other mathematical functions", %{path: path} do
      assert read(path, table: "others") == [
               {"square", [9.0, 2.25, nil]},
               {"low", [3.0, 1.0, nil]},
               {"high", [3.0, 2.0, nil]},
               {"bits", [2.0, 1.0, 0.0]},
               {"one", [1.0, 1.0, 1.0]}
             ]
    end
  end
end
