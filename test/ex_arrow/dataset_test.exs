defmodule ExArrow.DatasetTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.{Dataset, Field, Scanner, Schema}
  alias ExArrow.Dataset.Fragment

  defp types(dataset),
    do: for(%Field{name: n, type: t} <- Dataset.schema(dataset).fields, do: {n, t})

  defp paths(dataset), do: Enum.map(Dataset.fragments(dataset), & &1.path)

  defp rows(dataset) do
    {:ok, scanner} = Dataset.scanner(dataset)
    Enum.to_list(ExArrow.rows(scanner))
  end

  describe "sources" do
    test "a directory gives sorted fragments with absolute paths, keys and sizes" do
      root = path("events")

      expected =
        for year <- 2024..2026, part <- 0..1 do
          file = "#{root}/year=#{year}/part-#{part}.parquet"
          {file, :parquet, %{"year" => year}, File.stat!(file).size}
        end

      fragments = Dataset.fragments(Dataset.open!(root))
      assert Enum.map(fragments, &{&1.path, &1.format, &1.partition_values, &1.size}) == expected
    end

    @tag :tmp_dir
    test "a relative path", %{tmp_dir: dir} do
      files = copy_events(dir)
      assert paths(Dataset.open!(Path.relative_to_cwd(dir))) == files
    end

    test "one file" do
      dataset = Dataset.open!(path("events/year=2025/part-1.parquet"))
      assert Enum.map(rows(dataset), & &1["id"]) == Enum.to_list(300..399)
    end

    test "a glob" do
      ids = Enum.concat([100..199, 300..399, 500..599])
      assert rows(Dataset.open!(path("events/*/part-1.parquet"))) == Enum.map(ids, &event/1)
    end

    test "a list is sorted, and :root says where its keys start" do
      files = [path("events/year=2025/part-1.parquet"), path("events/year=2025/part-0.parquet")]
      assert rows(Dataset.open!(files, root: path("events"))) == Enum.map(200..399, &event/1)
    end

    test "the format comes from the file names" do
      dataset = Dataset.open!(path("events_ipc"))
      assert Enum.all?(Dataset.fragments(dataset), &(&1.format == :ipc))
      assert rows(dataset) == Enum.map(0..599, &event/1)
    end

    @tag :tmp_dir
    test "hidden names are read only on request", %{tmp_dir: dir} do
      [first | _] = copy_events(dir)
      File.cp!(first, "#{dir}/year=2024/_copy.parquet")
      assert length(paths(Dataset.open!(dir))) == 6
      assert length(paths(Dataset.open!(dir, ignore_hidden: false))) == 7
    end
  end

  describe "the schema" do
    @file_columns [{"id", :int64}, {"amount", :float64}, {"name", :utf8}]

    test "declared keys follow the file's columns" do
      dataset = Dataset.open!(path("events"), partitioning: {:hive, schema: [year: :int16]})
      assert types(dataset) == @file_columns ++ [{"year", :int16}]
    end

    test "has no keys without partitioning" do
      dataset = Dataset.open!(path("events"), partitioning: :none)
      assert types(dataset) == @file_columns
      assert hd(Dataset.fragments(dataset)).partition_values == %{}
    end

    @tag :tmp_dir
    test "takes one footer, or none if it is given, or all for :union", %{tmp_dir: dir} do
      [first, second | _] = copy_events(dir)
      File.write!(second, "not parquet")
      assert {:ok, _dataset} = Dataset.open(dir)
      assert {:error, message} = Dataset.open(dir, schema: :union)
      assert message =~ second

      File.write!(first, "not parquet")
      assert {:error, message} = Dataset.open(dir)
      assert message =~ first
      assert {:ok, dataset} = Dataset.open(dir, schema: Schema.new(id: :int64))
      assert Schema.field_names(Dataset.schema(dataset)) == ["id", "year"]
    end

    @tag :tmp_dir
    test "a file that does not fit it fails when it is reached", %{tmp_dir: dir} do
      File.cp!(path("big.parquet"), "#{dir}/a.parquet")
      File.cp!(path("sales/year=2025/part-0.parquet"), "#{dir}/b.parquet")

      error = assert_raise ExArrow.Error, fn -> Enum.count(scanner!(dir)) end

      for part <- ["schema mismatch", "#{dir}/b.parquet", "total", "schema: :union"],
          do: assert(error.message =~ part)
    end
  end

  describe "errors name their cause" do
    @tag :tmp_dir
    test "a bad source", %{tmp_dir: dir} do
      for {source, part} <- [
            {"#{dir}/missing", "does not exist"},
            {["#{dir}/missing.parquet"], "does not exist"},
            {dir, "no parquet files"},
            {[], "empty"},
            {"", "non-empty"},
            {"gs://bucket/data", "s3://"},
            {:sales, ":sales"},
            {[dir, 1], "each file"}
          ] do
        assert {:error, message} = Dataset.open(source)
        assert message =~ part
      end
    end

    test "a bad option" do
      for {opts, part} <- [
            {[formt: :ipc], "unknown option :formt (did you mean :format?)"},
            {[format: :xlsx], ":format"},
            {[partitioning: :directory], ":partitioning"},
            {[partitioning: {:hive, schema: []}], "empty"},
            {[partitioning: {:hive, schema: [{"year", :date32}]}], "cannot parse"},
            {[partitioning: {:hive, schema: [{"year", :int8}]}], "cannot parse"},
            {[partitioning: {:hive, schema: [{"year", :integer}]}], "integer"},
            {[schema: :first], ":schema"},
            {[ignore_hidden: "yes"], ":ignore_hidden"},
            {[root: 1], ":root"},
            {[delimiter: {";"}], ":delimiter"},
            {%{format: :ipc}, "keyword list"}
          ] do
        assert {:error, message} = Dataset.open(path("events"), opts)
        assert message =~ part
      end
    end

    test "open! raises" do
      assert_raise ExArrow.Error, ~r/does not exist/, fn -> Dataset.open!(path("missing")) end
    end
  end

  describe "secrets" do
    @storage [access_key_id: "id-hunter2", secret_access_key: "hunter2"]

    test "do not show in inspect" do
      dataset = Dataset.open!(path("events"), storage: @storage)
      {:ok, scanner} = Scanner.new(dataset)
      {:ok, stream} = Scanner.to_stream(scanner)

      for term <- [dataset, scanner, stream] do
        assert inspect(term) =~ path("events")
        refute inspect(term, limit: :infinity) =~ "hunter2"
      end
    end

    test "do not show in errors" do
      for opts <- [
            [storage: "hunter2"],
            [storage: [secret: "hunter2"]],
            [storage: [secret_access_key: :hunter2]],
            [storage: %{"secret_access_key" => "hunter2"}],
            [secret_access_key: "hunter2"],
            %{storage: @storage}
          ] do
        assert {:error, message} = Dataset.open(path("events"), opts)
        refute message =~ "hunter2"
      end
    end
  end

  test "Fragment.metadata/1 gives a Parquet footer" do
    [parquet | _] = Dataset.fragments(Dataset.open!(path("events")))
    assert {:ok, %{num_rows: 100, num_row_groups: 4}} = Fragment.metadata(parquet)

    [ipc | _] = Dataset.fragments(Dataset.open!(path("events_ipc")))
    assert {:error, message} = Fragment.metadata(ipc)
    assert message =~ ipc.path
  end
end
