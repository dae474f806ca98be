defmodule ExArrow.Delta.VacuumTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  @retention "delta.deletedFileRetentionDuration"

  defp overwritten(table) do
    {:ok, _} = write(table, ids([0]))
    {:ok, _} = write(table, ids([1]), mode: :overwrite)
    table
  end

  defp vacuum_all(table), do: vacuum(table, retention: 0, force: true)

  describe "the table's retention" do
    for value <- [
          "30 days",
          "INTERVAL 30 DAYS",
          "Interval 30 Day",
          "  interval  30  days ",
          "720 hours",
          "interval 4 weeks 2 days",
          "interval 1 day 696 hours",
          "2592000.0 seconds"
        ] do
      test "#{inspect(value)} is 30 days" do
        table = overwritten(new())
        put_property(table, @retention, unquote(value))
        backdate(table, 29)
        assert {:ok, %{files: []}} = vacuum(table)
        assert {:error, message} = vacuum(table, retention: 20 * 24 * 3600)
        assert message =~ "force: true"
        assert read_ids(table, version: 0) == [0]

        backdate(table, 2)
        assert {:ok, %{files: [_]}} = vacuum(table)
      end
    end

    test "may be shorter than a week" do
      table = overwritten(new())
      put_property(table, @retention, "2 DAYS")
      backdate(table, 3)
      assert {:ok, %{files: [_]}} = vacuum(table)
    end

    # Spark refuses months too, since they have no fixed length.
    for value <- [
          "forever",
          "30",
          "interval 1 month",
          "interval -30 days",
          "interval 1 day or so"
        ] do
      test "#{inspect(value)} is an error, and nothing is removed" do
        table = overwritten(new())
        put_property(table, @retention, unquote(value))
        backdate(table, 10)
        before = files(table)
        assert {:error, message} = vacuum(table)
        assert message =~ @retention
        assert files(table) == before
      end
    end
  end

  describe "a file that the log names" do
    # Python that gives another spelling of `name`, which is like `k=a/part-0.parquet`.
    for {spelling, code} <- [
          {"with a doubled slash", ~s|name.replace("/", "//")|},
          {"with ./", ~s|"./" + name.replace("/", "/./")|},
          {"with ..", ~s|"k=a/../" + name|},
          {"with .//", ~s|".//" + name|},
          {"with escapes", ~s|name.replace("=", "%3d").replace("part", "%70art")|},
          {"with an escaped and a plain slash", ~s|name.replace("/", "%2F/")|},
          {"by its absolute path", ~s|path + "/" + name|},
          {"by an absolute path with a doubled slash", ~s|path + "//" + name|},
          {"by a file: URI", ~s|"file:" + path + "/" + name|},
          {"by a file:// URI with a doubled slash", ~s|"file://" + path + "//" + name|}
        ] do
      test "#{spelling} is kept while a version needs it" do
        table = new()
        rows = batch([{"id", :int64, [1]}, {"k", :utf8, ["a"]}])
        {:ok, _} = write(table, rows, partition_by: "k")
        edit_actions(table, "add", ~s|name = action["path"]; action["path"] = #{unquote(code)}|)
        backdate(table, 30)

        assert read_ids(table) == [1]
        assert {:ok, %{files: []}} = vacuum(table)
        {:ok, _} = write(table, rows, mode: :overwrite)
        assert {:ok, %{files: []}} = vacuum(table)
        assert read_ids(table, version: 0) == [1]
      end
    end

    test "through a link within the table is kept" do
      table = new()

      {:ok, _} =
        write(table, batch([{"id", :int64, [1]}, {"k", :utf8, ["a"]}]), partition_by: "k")

      File.ln_s!("k=a", Path.join(table.path, "latest"))
      edit_actions(table, "add", ~s|action["path"] = action["path"].replace("k=a", "latest")|)

      assert read_ids(table) == [1]
      assert {:ok, %{files: []}} = vacuum_all(table)
    end
  end

  for {place, tags} <- places() do
    describe "#{place}: the error mentions vacuum" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "for a version whose file it removed", %{table: table} do
        {:ok, %{files: [_]}} = table |> overwritten() |> vacuum_all()
        assert_blames_vacuum(table, 0)
      end

      test "for a version whose deletion vector it removed", %{table: table} do
        {:ok, _} = write(table, ids(1..3))
        for id <- 1..2, do: {:ok, _} = delete(table, {:eq, "id", id})
        {:ok, %{files: [_]}} = vacuum_all(table)
        assert_blames_vacuum(table, 1)
      end

      test "for a dataset that was open before it ran", %{table: table} do
        dataset = table |> overwritten() |> open(version: 0)
        {:ok, %{files: [_]}} = vacuum_all(table)
        assert {:error, message} = Scan.run(dataset).ending
        assert message =~ "vacuum"
      end
    end
  end

  defp assert_blames_vacuum(table, version) do
    assert {:error, message} =
             with(
               {:ok, dataset} <-
                 Dataset.open(table.path, version: version, storage: table.storage),
               do: Scan.run(dataset).ending
             )

    assert message =~ "vacuum"
    refute message =~ "after the dataset was opened"
  end
end
