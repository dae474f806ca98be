defmodule ExArrow.ScannerTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.{Dataset, RecordBatch, Scanner, Schema}
  alias ExArrow.Compute.Expression, as: E

  defp sizes(batches), do: Enum.map(batches, &RecordBatch.num_rows/1)

  describe "new/2" do
    test "keeps its arguments, and takes nil for each option" do
      dataset = Dataset.open!(path("events"))
      filter = {:gt, "id", 1}

      assert {:ok, %Scanner{dataset: ^dataset, columns: ["id"], filter: ^filter} = scanner} =
               Dataset.scanner(dataset, columns: [:id], filter: filter, batch_size: 7)

      assert {scanner.batch_size, scanner.partition_keys} == {7, ["year"]}

      nils = [columns: nil, filter: nil, batch_size: nil, limit: nil, readahead: nil]
      assert Scanner.new(dataset, nils) == Scanner.new(dataset)
    end

    test "refuses a mistake by name" do
      dataset = Dataset.open!(path("events"))
      assert {:error, message} = Scanner.new({:ok, dataset})
      assert message =~ "Dataset"

      for {opts, part} <- [
            {[colums: ["id"]], "unknown option"},
            {[columns: ["id", "nope"]], "unknown field"},
            {[columns: []], "non-empty"},
            {[columns: "id"], ":columns"},
            {[filter: {:eq, "nope", 1}], "unknown field"},
            {[filter: {:eq, "id", "one"}], "type mismatch"},
            {[filter: {:eq, "year", "2026"}], "type mismatch"},
            {[filter: E.field("id")], "type mismatch"},
            {[filter: {:eq, "id", nil}], "is_null"},
            {[filter: {:like, "name", "n"}], ":like"},
            {[filter: {:and, []}], "empty"},
            {[filter: {:or, [{:eq, "id", 1}, "id = 2"]}], "got: a string"},
            {[batch_size: 0], "batch_size"},
            {[batch_size: 1.5], "batch_size"},
            {[limit: -1], ":limit"},
            {[readahead: :lots], ":readahead"}
          ] do
        assert {:error, message} = Scanner.new(dataset, opts)
        assert message =~ part
      end
    end

    @tag :tmp_dir
    test "opens no file, nor do a preview and to_stream/1", %{tmp_dir: dir} do
      files = copy_events(dir)
      dataset = Dataset.open!(dir)
      Enum.each(files, &File.rm!/1)

      assert {:ok, scanner} = Scanner.new(dataset, filter: {:gte, "year", 2025})

      preview = %{
        fragments_discovered: 6,
        fragments_pruned_partition: 2,
        fragments_selected: 4,
        fragments_scanned: 0,
        row_groups_selected: 0,
        row_groups_skipped: 0,
        rows_emitted: 0
      }

      assert Scanner.stats(scanner) == preview
      assert {:ok, stream} = Scanner.to_stream(scanner)
      assert Scanner.stats(stream) == preview
    end
  end

  for sample <- ["events", "events_ipc"] do
    describe "scanning #{sample}" do
      setup do: %{root: path(unquote(sample))}

      test "gives every row in order, on each pass", %{root: root} do
        rows = ExArrow.rows(scanner!(root))
        for _pass <- 1..2, do: assert(Enum.to_list(rows) == Enum.map(0..599, &event/1))
      end

      test "projects in the order given, and filters on other columns", %{root: root} do
        scanner = scanner!(root, columns: ["year", "id"], filter: {:eq, "name", "n3"})
        assert Schema.field_names(Scanner.schema(scanner)) == ["year", "id"]
        assert Enum.all?(scanner, &(RecordBatch.column_names(&1) == ["year", "id"]))
        assert ids(scanner) == Enum.filter(0..599, &(event(&1)["name"] == "n3"))
      end

      test "projects only a key", %{root: root} do
        years = Enum.flat_map(scanner!(root, columns: ["year"]), &RecordBatch.column(&1, "year"))
        assert years == Enum.map(0..599, &event(&1)["year"])
      end

      test "tuples and expressions filter alike", %{root: root} do
        either = {:or, [{:eq, "year", 2026}, {:lte, :id, 50}]}
        tuple = {:and, [either, {:gt, "amount", 15}, {:ne, "name", "n1"}]}

        expression =
          E.or_(E.eq(E.field("year"), 2026), E.lte(E.field("id"), 50))
          |> E.and_(E.gt(E.field("amount"), 15))
          |> E.and_(E.ne(E.field("name"), "n1"))

        expected =
          for id <- 11..599, id >= 400 or id <= 50, event(id)["name"] not in [nil, "n1"], do: id

        for filter <- [tuple, expression] do
          assert ids(scanner!(root, filter: filter)) == expected
          assert Scanner.count_rows(scanner!(root, filter: filter)) == {:ok, length(expected)}
        end
      end

      test "no batch is empty, too large, or from two files", %{root: root} do
        for size <- [1, 7, 1_000] do
          scanner = scanner!(root, batch_size: size, filter: {:eq, "name", "n3"})
          assert Enum.all?(sizes(scanner), &(&1 in 1..size))

          assert Enum.all?(
                   scanner,
                   &match?([_], Enum.uniq_by(ids([&1]), fn id -> div(id, 100) end))
                 )
        end
      end

      test ":limit counts rows after the filter", %{root: root} do
        for limit <- [0, 1, 130, 10_000] do
          scanner = scanner!(root, limit: limit, filter: {:gte, "id", 90})
          assert ids(scanner) == Enum.take(90..599, limit)
          assert Scanner.count_rows(scanner) == {:ok, min(limit, 510)}
        end
      end
    end
  end

  test "a batch is a row group by default" do
    assert sizes(scanner!(path("events"))) == List.duplicate(25, 24)
  end

  describe "statistics" do
    test "are exact after a pruned scan" do
      filter = {:and, [{:gte, "year", 2025}, {:gte, "id", 260}, {:lt, "id", 410}]}
      stream = stream!(path("events"), filter: filter)
      assert ids(stream) == Enum.to_list(260..409)

      assert Scanner.stats(stream) == %{
               fragments_discovered: 6,
               fragments_pruned_partition: 2,
               fragments_selected: 4,
               fragments_scanned: 4,
               row_groups_selected: 7,
               row_groups_skipped: 9,
               rows_emitted: 150
             }
    end

    test "count no row group for other formats" do
      stream = stream!(path("events_ipc"))
      Stream.run(stream)

      assert %{fragments_scanned: 6, row_groups_selected: 0, rows_emitted: 600} =
               Scanner.stats(stream)
    end

    test "up to three batches open no file that they do not need" do
      for count <- 1..3 do
        stream = stream!(path("events"))
        assert length(Enum.take(stream, count)) == count
        assert %{fragments_scanned: 1, rows_emitted: rows} = Scanner.stats(stream)
        assert rows == 25 * count
      end
    end

    test "readahead: 0 opens nothing ahead" do
      stream = stream!(path("events"), readahead: 0)

      for batch <- 0..23 do
        assert %RecordBatch{} = ExArrow.Stream.next(stream)
        assert Scanner.stats(stream).fragments_scanned == div(batch, 4) + 1
      end
    end
  end

  @tag :tmp_dir
  test "count_rows/1 reads no data where metadata settles it", %{tmp_dir: dir} do
    for file <- copy_events(dir) do
      <<"PAR1", _pages::binary-size(200), rest::binary>> = File.read!(file)
      File.write!(file, ["PAR1", :binary.copy(<<255>>, 200), rest])
    end

    assert Scanner.count_rows(scanner!(dir)) == {:ok, 600}
    assert Scanner.count_rows(scanner!(dir, filter: {:eq, "year", 2025})) == {:ok, 200}
    assert Scanner.count_rows(scanner!(dir, filter: {:gte, "id", 150})) == {:ok, 450}
    assert {:error, message} = Scanner.count_rows(scanner!(dir, filter: {:gte, "id", 110}))
    assert message =~ "year=2024/part-1.parquet"
  end

  test "a scanner is plain data" do
    scanner = scanner!(path("events"), filter: E.lt(E.field("id"), 3))
    binary = :erlang.term_to_binary(scanner)
    assert ids(:erlang.binary_to_term(binary)) == [0, 1, 2]
    refute inspect(scanner, structs: false, limit: :infinity) =~ ~r/#Reference|#PID|#Function/
  end

  test "functions refuse what is not a scanner" do
    for function <- [&Scanner.to_stream/1, &Scanner.stats/1, &Scanner.count_rows/1] do
      assert {:error, message} = function.(Dataset.open!(path("events")))
      assert message =~ "Scanner"
    end
  end
end
