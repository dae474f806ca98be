defmodule ExArrow.Write.FailureTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir
  @kills String.to_integer(System.get_env("EX_ARROW_KILLS", "4"))

  setup %{tmp_dir: dir} do
    {:ok, _} = Dataset.write(events(1..4, 2), "#{dir}/old", partition_by: "k")

    for name <- ~w(old.parquet old.sqlite),
        do: {:ok, _} = ExArrow.write(events(1..4, 2), "#{dir}/#{name}")

    %{before: snapshot(dir)}
  end

  defp writes(dir) do
    [
      &Dataset.write(&1, "#{dir}/new", partition_by: "k", row_group_size: 10),
      &Dataset.write(&1, "#{dir}/old", partition_by: "k", row_group_size: 10, mode: :append),
      &Dataset.write(&1, "#{dir}/old", format: :csv, mode: :overwrite),
      &ExArrow.write(&1, "#{dir}/new.arrow"),
      &ExArrow.write(&1, "#{dir}/old.parquet", mode: :overwrite),
      &ExArrow.write(&1, "#{dir}/old.sqlite", mode: :overwrite)
    ]
  end

  defp locks(dir),
    do: for(path <- tree(dir), Path.basename(path) == "lock", do: Path.join(dir, path))

  test "a source that fails midway leaves no trace", %{tmp_dir: dir, before: before} do
    rows = events(1..6000, 2)

    for write <- writes(dir) do
      assert write.(failing([rows])) == {:error, "the source broke"}

      assert_raise RuntimeError, "mine", fn ->
        write.(meanwhile([rows], fn -> raise "mine" end))
      end

      assert snapshot(dir) == before
    end
  end

  test "a scan that reaches a bad file names it and leaves no trace", %{tmp_dir: dir} do
    File.write!("#{dir}/old/k=1/z.parquet", "PAR1 but not Parquet")
    before = snapshot(dir)

    for write <- writes(dir) do
      assert {:error, message} = write.(Scan.scanner!("#{dir}/old", []))
      assert String.starts_with?(message, "#{dir}/old/k=1/z.parquet")
      assert snapshot(dir) == before
    end
  end

  test "a killed process leaves no trace", %{tmp_dir: dir, before: before} do
    for write <- writes(dir) do
      source = meanwhile([events(1..6000, 2)], fn -> Process.exit(self(), :kill) end)
      {_pid, monitor} = spawn_monitor(fn -> write.(source) end)
      assert_receive {:DOWN, ^monitor, _, _, :killed}

      assert eventually(fn ->
               length(File.ls!(dir)) == 3 and length(File.ls!("#{dir}/old")) == 2
             end)

      assert snapshot(dir) == before
    end
  end

  @tag skip: System.find_executable("prlimit") == nil && "needs prlimit"
  test "a full disk is an error that leaves no trace", %{tmp_dir: dir, before: before} do
    code = """
    [dir] = System.argv()
    rows = ExArrow.Test.Written.events(1..20_000, 2)
    {_, 0} = System.cmd("prlimit", ["--pid", System.pid(), "--fsize=100000"])

    results =
      for(format <- [:parquet, :ipc, :csv, :ndjson], do: ExArrow.Dataset.write(rows, dir <> "/old", format: format, mode: :overwrite)) ++
        for(name <- ~w(old.parquet old.sqlite new.csv.gz), do: ExArrow.write(rows, Path.join(dir, name), mode: :overwrite))

    for {:error, message} <- results, do: IO.puts(message)
    """

    assert {output, 0} = in_new_vm(code, [dir], "trap '' XFSZ")
    messages = String.split(output, "\n", trim: true)
    assert length(messages) == 7
    for message <- messages, do: assert(message =~ dir and message =~ ~r/too large|disk/)
    assert snapshot(dir) == before
  end

  test "a VM killed at any moment leaves the old rows or the new", %{tmp_dir: dir} do
    code = """
    [dir, delay] = System.argv()
    versions = for ids <- [101..4100, 5001..9000], do: ExArrow.Test.Written.events(ids, 8)

    forever = fn write ->
      spawn_link(fn -> Enum.each(Stream.cycle(versions), &({:ok, _} = write.(&1))) end)
    end

    forever.(&ExArrow.Dataset.write(&1, dir <> "/old", partition_by: "k", mode: :overwrite))
    forever.(&ExArrow.Dataset.write(&1, dir <> "/log", mode: :append))
    forever.(&ExArrow.write(&1, dir <> "/old.parquet", mode: :overwrite))
    Process.sleep(String.to_integer(delay))
    System.cmd("sh", ["-c", "kill -9 " <> System.pid()])
    """

    :rand.seed(:exsss, 11)
    versions = Enum.map([1..4, 101..4100, 5001..9000], &Enum.to_list/1)
    {:ok, _} = Dataset.write(events(1..4, 2), "#{dir}/log")

    for _kill <- 1..@kills do
      assert {_output, 137} = in_new_vm(code, [dir, "#{100 + :rand.uniform(150)}"])
      assert Enum.sort(Scan.column("#{dir}/old", "id")) in versions
      assert Scan.column("#{dir}/old.parquet", "id") in versions
      assert [1, 2, 3, 4 | appended] = Scan.column("#{dir}/log", "id")
      assert Enum.all?(Enum.chunk_every(appended, 4000), &(&1 in versions))
    end

    abandoned = locks(dir)
    assert abandoned != []
    Enum.each(abandoned, &File.touch!(&1, System.os_time(:second) - 3600))
    {:ok, _} = Dataset.write(events(1..4, 2), "#{dir}/log", mode: :append)
    assert Enum.filter(abandoned, &File.exists?/1) == []
  end

  test "the files of a slow write are not taken for abandoned", %{tmp_dir: dir} do
    source =
      meanwhile([events(1..6000, 2)], fn ->
        [lock] = locks(dir)
        File.touch!(lock, System.os_time(:second) - 3600)
        {:ok, _} = Dataset.write(events(1..2, 1), "#{dir}/other")
      end)

    assert {:ok, %{rows: 6000}} = Dataset.write(source, "#{dir}/slow", row_group_size: 10)
  end
end
