defmodule ExArrow.Write.DatasetTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written
  require ExArrow.Query

  alias ExArrow.{Dataset, Query, RecordBatch, Scanner}
  alias ExArrow.Test.{Scan, Telemetry}

  @moduletag :tmp_dir

  setup %{tmp_dir: dir}, do: %{out: Path.join(dir, "out")}

  describe "sources" do
    test "a batch, a list, a lazy enumerable, a dataset, a scanner, a stream and a query", %{
      tmp_dir: dir
    } do
      one = events(1..6, 2)
      assert {:ok, %{rows: 6, files: [file]}} = Dataset.write(one, "#{dir}/in")
      assert File.regular?(file)
      dataset = Dataset.open!("#{dir}/in")
      scanner = Scan.scanner!(dataset, batch_size: 2)
      {:ok, stream} = Scanner.to_stream(scanner)
      query = dataset |> Query.from() |> Query.arrange(id)
      lazy = Stream.map(0..5, &RecordBatch.slice(one, &1, 1))

      for {source, n} <- Enum.with_index([[one], lazy, dataset, scanner, stream, query]) do
        assert {:ok, %{rows: 6}} = Dataset.write(source, "#{dir}/#{n}")
        assert Scan.columns("#{dir}/#{n}") == Scan.columns(dataset)
      end
    end

    test "a scanner or a query does not pass through Elixir", %{tmp_dir: dir} do
      {:ok, %{files: [file]}} = Dataset.write(events(1..6, 2), "#{dir}/in")
      sources = [{:dataset, file}, {:query, ["#{dir}/in"]}]
      Telemetry.forward([[:ex_arrow, :stream, :batch]], &(&1.source in sources))
      scanner = Scan.scanner!("#{dir}/in", [])

      for {source, n} <- Enum.with_index([scanner, Query.from(scanner)]) do
        assert {:ok, %{rows: 6}} = Dataset.write(source, "#{dir}/#{n}")
        refute_received {[:ex_arrow, :stream, :batch], _, _}
        Stream.run(source)
        assert_received {[:ex_arrow, :stream, :batch], _, _}
      end
    end

    test "anything else is an error that leaves nothing", %{tmp_dir: dir, out: out} do
      for source <- [:rows, [%{"id" => 1}], [events(1..2, 1), nil]] do
        assert {:error, "expected " <> _} = Dataset.write(source, out)
      end

      assert tree(dir) == []
    end
  end

  describe "batches that differ" do
    test "are matched by name, and widened", %{out: out} do
      first = batch([{"a", :int64, [1]}, {"b", :utf8, ["x"]}])
      second = batch([{"b", :null, [nil]}, {"a", :int8, [2]}])
      assert {:ok, _} = Dataset.write([first, second], out)
      assert Scan.columns(out) == [{"a", [1, 2]}, {"b", ["x", nil]}]
    end

    test "are refused by column if data would be lost", %{tmp_dir: dir, out: out} do
      first = batch([{"a", :int8, [1]}])

      for {second, column} <- [
            {batch(a: [300]), "a"},
            {batch(a: ["1"]), "a"},
            {batch([{"a", :int8, [1]}, {"b", :int8, [2]}]), "b"}
          ] do
        assert {:error, message} = Dataset.write([first, second], out)
        assert message =~ "schema mismatch" and message =~ inspect(column)
      end

      assert tree(dir) == []
      assert {:ok, _} = Dataset.write([first, batch(a: [300])], out, schema: [{"a", :int64}])
      assert Scan.columns(out) == [{"a", [1, 300]}]
    end
  end

  describe "no rows" do
    test "keep their columns and keys", %{tmp_dir: dir} do
      for format <- [:parquet, :ipc], keys <- [[], ["k"]], out = "#{dir}/#{format}#{keys}" do
        columns = [{"id", :int32}, {"k", :date32}]

        assert {:ok, %{rows: 0, files: [_]}} =
                 Dataset.write([], out, format: format, partition_by: keys, schema: columns)

        assert Scan.types(out) == columns
        assert Scan.column(out, "id") == []
      end
    end

    test "of unknown columns give an empty directory, but no single file", %{out: out} do
      assert Dataset.write([], out, partition_by: "k") == {:ok, %{rows: 0, files: []}}
      assert tree(out) == []
      assert {:error, message} = ExArrow.write([], "#{out}/a.parquet")
      assert message =~ ":schema"
    end
  end

  test "bad options are named, and nothing is made", %{tmp_dir: dir, out: out} do
    for {opts, expected} <- [
          {[partition: ["k"]], "unknown option"},
          {[partition_by: ["kk"]], ~s(:partition_by: unknown field "kk"; did you mean "k")},
          {[partition_by: [:k, :k]], "duplicate"},
          {[partition_by: [:id, :k, :text]], "every column"},
          {[bloom_filters: ["txt"]], ":bloom_filters: unknown field"},
          {[bloom_filters: ["k"], partition_by: ["k"]], "partition key"},
          {[bloom_filters: ["id"], format: :csv], ":bloom_filters does not apply"},
          {[spreadsheet: true], ":spreadsheet does not apply"},
          {[compression: :snappy, format: :ipc], ":compression must be"},
          {[compression: {:zstd, 99}], ":compression"},
          {[row_group_size: 0], ":row_group_size"},
          {[mode: :replace], ":mode"},
          {[format: :sqlite], ":format"}
        ] do
      assert {:error, message} = Dataset.write(events(1..2, 2), out, opts)
      assert message =~ expected
    end

    assert tree(dir) == []
  end

  test "each write has one start and one stop event", %{out: out} do
    Telemetry.forward(
      [[:ex_arrow, :write, :start], [:ex_arrow, :write, :stop]],
      &(&1.path == out)
    )

    {:ok, %{files: files}} = Dataset.write(events(1..6, 2), out, partition_by: "k")
    bytes = files |> Enum.map(&File.stat!(&1).size) |> Enum.sum()

    assert_received {[_, _, :start], %{system_time: _}, %{format: :parquet, mode: :error}}

    assert_received {[_, _, :stop],
                     %{rows: 6, files: 2, bytes: ^bytes, spilled_bytes: 0, duration: _},
                     %{status: :ok}}

    {:error, message} = Dataset.write(events(1..6, 2), out)
    assert_received {[_, _, :start], _, _}
    assert_received {[_, _, :stop], %{rows: 0}, %{status: :error, error: ^message}}
    refute_received _
  end
end
