defmodule Mix.Tasks.ExArrow.ScanTest do
  # Standard error is captured, and there is only one.
  use ExUnit.Case, async: false

  import ExUnit.CaptureIO

  alias ExArrow.RecordBatch
  alias ExArrow.Test.{Markdown, Peers, Python, Samples}

  @moduletag :tmp_dir

  setup do: %{events: Samples.path("events")}

  describe "a look" do
    test "reads one file when footers give the count", %{events: events} do
      output = scan([events])

      assert output =~ ~r/events: parquet, 6 files, \d+\.\d kB\n/
      assert output =~ ~r/Schema\n +id +:int64\n +amount +:float64\n +name +:utf8\n +year .*key\)/
      assert shown(output) == Enum.map(0..9, &cells/1)
      assert output =~ "Dimensions: 600 rows, 4 columns\nFiles: 6 found, 0 pruned, 1 scanned\n"
    end

    test "shows as many rows as asked for, across batches and files", %{events: events} do
      assert shown(scan([events, "--rows", "130"])) == Enum.map(0..129, &cells/1)

      output = scan([Samples.path("big.parquet"), "--rows", "0"])
      refute output =~ "First rows"
      assert output =~ "200,000 rows, 1 column\nFiles: 1 found, 0 pruned, 0 scanned\n"
    end

    test "with a filter counts the rows, and tells what was pruned", %{events: events} do
      output = scan([events, "--columns", "year, id", "--filter", "year == 2025 and id >= 380"])

      assert shown(output) == for(id <- 380..389, do: ["2025", "#{id}"])
      assert output =~ "Dimensions: 20 rows, 2 columns\nFiles: 6 found, 4 pruned, 2 scanned\n"
      assert output =~ "Row groups in those: 7 skipped, 1 selected\n"
    end

    test "adds up repeated filters and columns", %{events: events} do
      argv = ~w(--filter id>5 --filter id<8 --columns name --columns id)
      assert shown(scan([events | argv])) == [[~s("n6"), "6"], [~s("n0"), "7"]]
    end

    test "says when nothing matches, and when the limit ended it", %{events: events} do
      assert scan([events, "--filter", "id < 0"]) =~ "key)\n\nDimensions: 0 rows, 4 columns"

      output = scan([events, "--filter", "is_nil(name)", "--limit", "2"])
      assert shown(output) == [cells(0), cells(10)]
      assert output =~ "Dimensions: 2 rows (the limit), 4 columns"
    end

    test "takes a glob, or the files that a shell makes of it", %{events: events} do
      glob = "#{events}/year=*/part-1.parquet"
      assert scan([glob]) =~ "Dimensions: 300 rows, 4 columns"
      assert scan(Path.wildcard(glob)) =~ "Dimensions: 300 rows, 4 columns"
    end

    test "finds columns whose names have commas, quotes and spaces", %{tmp_dir: dir} do
      names = ["a,b", ~s(5" disk), " c ", "unit price"]
      columns = for {name, n} <- Enum.with_index(names), do: {name, :int8, [n]}
      path = Peers.write!("#{dir}/a.parquet", columns)

      assert shown(scan([path, "--columns", ~s(unit price," c ","5"" disk", "a,b")])) ==
               [~w(3 2 1 0)]
    end
  end

  describe "the options of a source" do
    test "CSV", %{tmp_dir: dir} do
      File.write!("#{dir}/a.txt", <<"Title\n1\t31.12.2026\t2,5\tcaf", 0xE9, "\n2\t?\t?\t?\n">>)

      argv =
        ~w(--format csv --delimiter tab --skip 1 --no-header --nulls ? --decimal , --encoding
           windows-1252 --date-format %d.%m.%Y --types column1=utf8,column3=float32)

      output = scan(["#{dir}/a.txt" | argv])
      assert shown(output) == [~w("1" 2026-12-31 2.5 "café"), ~w("2" nil nil nil)]
      assert output =~ ":float32"
      assert output =~ "Dimensions: 2 rows, 4 columns"
      refute output =~ "Row groups"
    end

    test "SQLite", %{tmp_dir: dir} do
      Python.run!(
        """
        import sqlite3, sys
        sqlite3.connect(sys.argv[1]).executescript(
            "create table a(x integer); create table b(y integer); insert into b values (7);")
        """,
        ["#{dir}/a.db"]
      )

      assert shown(scan(["#{dir}/a.db", "--table", "b"])) == [["7"]]
    end

    test "Delta", %{tmp_dir: dir} do
      {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2]})
      {:ok, %{version: first}} = ExArrow.Delta.write(batch, dir)
      {:ok, _commit} = ExArrow.Delta.write(batch, dir, mode: :append)

      assert scan([dir]) =~ "Dimensions: 4 rows"
      assert scan([dir, "--version", "#{first}"]) =~ "Dimensions: 2 rows"
    end

    test "files that differ, and directories that are not keys", %{tmp_dir: dir} do
      File.mkdir!("#{dir}/k=1")
      Peers.write!("#{dir}/k=1/a.parquet", [{"x", :int8, [1]}])
      Peers.write!("#{dir}/k=1/b.parquet", [{"y", :int8, [2]}])

      assert failure([dir]) =~ "schema: :union"
      assert shown(scan([dir | ~w(--schema union --partitioning none)])) == [~w(1 nil), ~w(nil 2)]
    end
  end

  describe "--output" do
    test "writes every row once, shown or not", %{events: events, tmp_dir: dir} do
      for {name, reader} <- [{"a.parquet", :parquet}, {"a.arrow", :ipc_file}] do
        path = "#{dir}/#{name}"
        output = scan([events, "--output", path | ~w(--columns id --filter id>=90 --rows 12)])

        assert Peers.read!(path, reader) == [{"id", Enum.to_list(90..599)}]
        assert output =~ "3 skipped, 21 selected\nWrote 510 rows to #{path} (1 file)\n"
      end
    end

    test "keeps the columns when no row matches", %{events: events, tmp_dir: dir} do
      scan([events, "--output", "#{dir}/a.parquet" | ~w(--columns name,id --filter id<0)])
      assert Peers.read!("#{dir}/a.parquet") == [{"name", []}, {"id", []}]
    end

    test "makes a directory of a path that ends in a slash", %{events: events, tmp_dir: dir} do
      scan([events, "--output", "#{dir}/out/" | ~w(--output-format csv --columns id --limit 2)])
      assert Enum.map(Path.wildcard("#{dir}/out/*.csv"), &File.read!/1) == ["id\n0\n1\n"]
    end

    test "replaces a file only when told to", %{events: events, tmp_dir: dir} do
      File.write!("#{dir}/a.csv", "mine")
      argv = [events, "--output", "#{dir}/a.csv" | ~w(--columns id --limit 1)]

      assert failure(argv) =~ "overwrite"
      assert File.read!("#{dir}/a.csv") == "mine"
      scan(argv ++ ~w(--mode overwrite))
      assert File.read!("#{dir}/a.csv") == "id\n0\n"
    end

    test "leaves nothing when a later file is damaged", %{tmp_dir: dir} do
      damaged = List.last(Samples.copy_events("#{dir}/in"))
      File.write!(damaged, "not Parquet")

      assert failure(["#{dir}/in", "--output", "#{dir}/a.parquet"]) =~ damaged
      assert File.ls!(dir) == ["in"]
    end
  end

  describe "text stays text" do
    @nasty "a\e[2J\e]0;x\a\r\n\u009B31m" <> <<0x202E::utf8>> <> "z"

    test "in cells, names, types and paths", %{tmp_dir: dir} do
      columns = [
        {@nasty, :utf8, [@nasty]},
        {"reversed", :utf8, [<<0x202E::utf8, "abc">>]},
        {"red", :utf8, ["\e[31mred"]},
        {"nested", {:struct, [{@nasty, {:list, :utf8}}]}, [%{@nasty => [@nasty]}]}
      ]

      File.mkdir!("#{dir}/#{@nasty}")
      Peers.write!("#{dir}/#{@nasty}/a.parquet", columns)
      output = scan(["#{dir}/#{@nasty}", "--output", "#{dir}/#{@nasty}/b.parquet"])

      assert controls(output) == []
      assert output =~ ~S("\e[31mred")
      assert output =~ ~S(a\u001B[2J\u001B]0;x\u0007\u000D\u000A\u009B31m\u202Ez)
      assert hd(Peers.read!("#{dir}/#{@nasty}/b.parquet")) == {@nasty, [@nasty]}
    end

    test "in errors", %{tmp_dir: dir} do
      File.write!("#{dir}/#{@nasty}.parquet", "not Parquet")
      message = failure([dir])
      assert message =~ "[2J"
      assert controls(message) == []
    end

    test "in a filter", %{events: events, tmp_dir: dir} do
      touch = "File.touch!(#{inspect("#{dir}/ran")})"

      for filter <- [touch, "id > ^#{touch}", ~s(name == "\#{#{touch}}"), "#{touch}; id > 1"],
          do: assert(failure([events, "--filter", filter]) =~ "--filter: ")

      assert File.ls!(dir) == []
    end
  end

  test "each mistake is named", %{events: events, tmp_dir: dir} do
    assert failure([]) =~ "expected a path"
    assert failure(["#{dir}/none"]) =~ "does not exist"

    for {argv, fragment} <- [
          {~w(--colums id), "unknown option --colums; did you mean --columns?"},
          {~w(-x), "unknown option -x; see `mix help ex_arrow.scan`"},
          {~w(--filter), "--filter needs a value"},
          {~w(--progress=often), "--progress takes no value"},
          {~w(--rows ten), "--rows: expected a whole number"},
          {~w(--rows -1), "--rows: expected"},
          {~w(--limit 1 --limit 2), "--limit: given more than once"},
          {~w(--types id), "--types: expected NAME=TYPE"},
          {~w(--format excel), ":parquet"},
          {~w(--columns amont), "amount"},
          {~w(--columns ,), "columns"},
          {~w(--filter id>), "--filter: cannot parse"},
          {~w(--filter name>1), "type mismatch"},
          {~w(--filter nme==1), "unknown field"},
          {~w(--mode overwrite), "--mode needs --output"},
          {["--output", "#{dir}/a.xlsx"], "a.xlsx"}
        ] do
      assert failure([events | argv]) =~ fragment
    end
  end

  test "--progress reports on standard error", %{events: events} do
    argv = [events, "--filter", "amount > 3"]
    {output, progress} = with_io(:stderr, fn -> run(["--progress" | argv]) end)

    assert progress =~ ~r/^Opening \(\d+ s\)\n/
    assert progress =~ ~r/^Scanning: \d of 6 files opened, \d+ rows? \(\d+ s\)$/m
    assert output == scan(argv)
  end

  test "--help lists the switches" do
    assert run(["--help"]) =~ "--partition-by A,B"
  end

  test "from a shell, the exit status tells success from failure", %{events: events} do
    mix =
      &System.cmd("mix", ["ex_arrow.scan" | &1], env: [{"MIX_ENV", "test"}], stderr_to_stdout: &2)

    assert {output, 0} = mix.([events, "--no-progress"], false)
    assert output =~ "Dimensions: 600 rows"

    assert {output, 1} = mix.([events, "--columns", "nope"], true)
    assert output =~ ~r/^\*\* \(Mix\) .*unknown field.*\n\z/m
  end

  describe "docs/ecosystem.md" do
    test "shows what the task prints" do
      [session] = Markdown.blocks("docs/ecosystem.md", "console")
      ["$ " <> command, _title, printed] = String.split(session, "\n", parts: 3)
      assert [_title, ^printed] = String.split(scan(argv(command, %{})), "\n", parts: 2)
    end

    test "converts to CSV, and that to a partitioned dataset", %{tmp_dir: dir} do
      paths = Map.new(["recent.csv", "by_year"], &{&1, Path.join(dir, &1)})
      [script] = Markdown.blocks("docs/ecosystem.md", "sh")
      for command <- String.split(script, "\n", trim: true), do: scan(argv(command, paths))

      assert [file] = Path.wildcard("#{dir}/by_year/year=2026/*.parquet")
      assert Peers.read!(file) == [{"id", [4, 5, 6]}, {"total", [40.0, 50.0, 60.0]}]

      codec = "pyarrow.parquet.read_metadata(path).row_group(0).column(0).compression"
      assert Peers.eval!("import pyarrow.parquet\nresult = #{codec}", path: file) == "ZSTD"
    end
  end

  defp run(argv), do: capture_io(fn -> Mix.Tasks.ExArrow.Scan.run(argv) end)
  defp scan(argv), do: run(["--no-progress" | argv])
  defp failure(argv), do: assert_raise(Mix.Error, fn -> scan(argv) end).message

  defp argv("mix ex_arrow.scan " <> command, paths) do
    paths = Map.put(paths, "sales", Samples.sales())
    Enum.map(OptionParser.split(command), &Map.get(paths, &1, &1))
  end

  defp shown(output) do
    [table] = Regex.run(~r/^First rows\n(.*?)\n\n/ms, output, capture: :all_but_first)
    table |> String.split("\n") |> Enum.drop(2) |> Enum.map(&String.split/1)
  end

  defp cells(id), do: Enum.map(~w(id amount name year), &inspect(Samples.event(id)[&1]))
  defp controls(text), do: Regex.scan(~r/[^\P{C}\n]/u, text)
end
