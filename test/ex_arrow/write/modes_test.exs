defmodule ExArrow.Write.ModesTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written
  require ExArrow.Query

  alias ExArrow.{Dataset, Query}
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  setup %{tmp_dir: dir} do
    out = Path.join(dir, "out")
    {:ok, _} = Dataset.write(events(1..4, 2), out, partition_by: "k")
    %{out: out}
  end

  defp refused(dir, write) do
    before = snapshot(dir)
    assert {:error, message} = write.()
    assert snapshot(dir) == before
    message
  end

  describe "by default" do
    test "existing data is refused, with the fix", %{tmp_dir: dir, out: out} do
      message = refused(dir, fn -> Dataset.write(events(5..6, 2), out) end)
      assert message =~ out and message =~ "already exists" and message =~ ":overwrite"
    end

    test "missing parents are made, and hidden files stay", %{tmp_dir: dir} do
      assert {:ok, _} = Dataset.write(events(1..2, 1), "#{dir}/a/b/c")
      File.mkdir!("#{dir}/kept")
      File.write!("#{dir}/kept/.gitkeep", "")
      assert {:ok, %{files: [file]}} = Dataset.write(events(1..2, 1), "#{dir}/kept")
      assert tree("#{dir}/kept") == [".gitkeep", Path.basename(file)]
    end

    test "of two racing writes, the second fails", %{tmp_dir: dir} do
      for {write, path} <- [
            {&Dataset.write/2, "#{dir}/new"},
            {&ExArrow.write/2, "#{dir}/new.parquet"}
          ] do
        slow = meanwhile([events(1..2, 1)], fn -> {:ok, _} = write.(events(8..9, 1), path) end)
        assert {:error, message} = write.(slow, path)
        assert message =~ "already exists"
        assert Scan.column(path, "id") == [8, 9]
      end
    end
  end

  describe ":append" do
    test "adds files that sort after the older ones", %{out: out} do
      for ids <- [5..6, 7..8],
          do:
            {:ok, %{rows: 2}} =
              Dataset.write(events(ids, 2), out, partition_by: "k", mode: :append)

      assert Scan.column(out, "id") == [2, 4, 6, 8, 1, 3, 5, 7]
    end

    test "from many processes at once loses nothing", %{tmp_dir: dir} do
      append = &Dataset.write(events(&1..&1, 3), "#{dir}/new", partition_by: "k", mode: :append)

      for result <- Task.async_stream(1..16, append, max_concurrency: 16, timeout: :infinity),
          do: assert({:ok, {:ok, _}} = result)

      assert Enum.sort(Scan.column("#{dir}/new", "id")) == Enum.to_list(1..16)
    end

    test "refuses other keys or another format", %{tmp_dir: dir, out: out} do
      append = fn opts ->
        fn -> Dataset.write(events(5..6, 2), out, [mode: :append] ++ opts) end
      end

      assert refused(dir, append.([])) =~ ~s(partition_by: ["k"])
      assert refused(dir, append.(partition_by: "k", format: :csv)) =~ "format: :parquet"
    end

    test "takes its files back if one cannot be moved in", %{tmp_dir: dir, out: out} do
      File.write!("#{out}/k=3", "")

      refused(dir, fn -> Dataset.write(events(1..4, 4), out, partition_by: "k", mode: :append) end)
    end
  end

  describe ":overwrite" do
    test "with other keys leaves only the new tree", %{tmp_dir: dir, out: out} do
      File.write!("#{out}/_SUCCESS", "")
      File.chmod!(out, 0o750)

      {:ok, %{files: [file]}} =
        Dataset.write(events(7..7, 2), out, partition_by: "id", mode: :overwrite)

      assert tree(dir) == ["out", "out/id=7", Path.relative_to(file, dir)]
      assert Bitwise.band(File.stat!(out).mode, 0o777) == 0o750
    end

    test "onto the query's own input", %{out: out} do
      query = out |> Dataset.open!() |> Query.from() |> Query.mutate(id: id * 10)
      assert {:ok, %{rows: 4}} = Dataset.write(query, out, mode: :overwrite)
      assert Scan.column(out, "id") == [20, 40, 10, 30]
    end

    test "leaves the old rows readable until the new ones are whole", %{out: out} do
      source = meanwhile([events(1..20_000, 2)], fn -> send(self(), Scan.column(out, "id")) end)
      assert {:ok, _} = Dataset.write(source, out, mode: :overwrite, row_group_size: 50)
      assert_received [2, 4, 1, 3]
    end

    test "replaces what a link leads to, and not what links within it lead to", %{
      tmp_dir: dir,
      out: out
    } do
      {:ok, _} = Dataset.write(events(5..5, 1), "#{dir}/other")
      File.ln_s!("#{dir}/other", "#{out}/k=5")
      File.ln_s!(out, "#{dir}/link")
      assert {:ok, _} = Dataset.write(events(9..9, 1), "#{dir}/link", mode: :overwrite)
      assert {Scan.column(out, "id"), Scan.column("#{dir}/other", "id")} == {[9], [5]}
      assert File.read_link("#{dir}/link") == {:ok, out}
    end

    test "of the working directory happens in place", %{out: out} do
      code = """
      File.cd!(hd(System.argv()))
      rows = ExArrow.Test.Written.events(8..8, 2)
      {:ok, _} = ExArrow.Dataset.write(rows, ".", partition_by: "k", mode: :overwrite)
      IO.write(File.ls!("."))
      """

      assert in_new_vm(code, [out]) == {"k=0", 0}
      assert Scan.column(out, "id") == [8]
    end

    test "never deletes what is not a dataset", %{tmp_dir: dir, out: out} do
      for path <- ["thesis.docx", "k=0/notes.txt", ".git/HEAD"] do
        File.mkdir_p!(Path.dirname("#{out}/#{path}"))
        File.write!("#{out}/#{path}", "precious")

        assert refused(dir, fn -> Dataset.write(events(1..2, 1), out, mode: :overwrite) end) =~
                 path

        File.rm!("#{out}/#{path}")
      end
    end
  end

  test "a Delta table is refused in every mode, from above and below", %{tmp_dir: dir, out: out} do
    File.mkdir!("#{out}/_delta_log")
    File.write!("#{out}/_delta_log/00000000000000000000.json", "{}")
    rows = events(1..2, 1)

    for mode <- [:error, :append, :overwrite], path <- [out, "#{out}/k=0", "#{out}/new/deeper"] do
      assert refused(dir, fn -> Dataset.write(rows, path, mode: mode) end) =~ "Delta table"
    end

    assert refused(dir, fn -> Dataset.write(rows, dir, mode: :overwrite) end) =~ "Delta table"
    assert refused(dir, fn -> ExArrow.write(rows, "#{out}/a.parquet") end) =~ "Delta table"
  end

  test "one file is kept by default, and replaced with its permissions on request", %{
    tmp_dir: dir
  } do
    path = "#{dir}/a.parquet"
    assert ExArrow.write(events(1..2, 1), path) == {:ok, %{rows: 2, files: [path]}}
    File.chmod!(path, 0o600)

    assert refused(dir, fn -> ExArrow.write(events(3..4, 1), path) end) =~ "already exists"

    assert refused(dir, fn -> ExArrow.write(events(3..4, 1), path, mode: :append) end) =~
             "Dataset.write/3"

    assert refused(dir, fn -> Dataset.write(events(3..4, 1), path, mode: :overwrite) end) =~
             "not a directory"

    assert refused(dir, fn ->
             ExArrow.write(events(3..4, 1), dir, format: :csv, mode: :overwrite)
           end) =~ "is a directory"

    assert {:ok, _} =
             ExArrow.write(Scan.scanner!(path, filter: {:gt, "id", 1}), path, mode: :overwrite)

    assert Scan.column(path, "id") == [2]
    assert Bitwise.band(File.stat!(path).mode, 0o777) == 0o600
  end
end
