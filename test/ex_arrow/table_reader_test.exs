defmodule ExArrow.TableReaderTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.TableReader, only: [init: 1]

  alias ExArrow.{Dataset, Query, RecordBatch, Scanner}
  alias ExArrow.Test.{Peers, Samples, Telemetry}

  require Query

  @moduletag :tmp_dir

  @columns ["id", "amount", "name", "year"]
  @start [:ex_arrow, :dataset, :scan, :start]
  @stop [:ex_arrow, :dataset, :scan, :stop]
  @query_stop [:ex_arrow, :query, :stop]

  setup %{tmp_dir: dir} do
    root = Path.join(dir, "events")
    files = Samples.copy_events(root)
    ours? = &(&1[:root] == root or &1[:roots] == [root])
    Telemetry.forward([@start, @stop, @query_stop], ours?)
    %{root: root, files: files, dataset: Dataset.open!(root)}
  end

  describe "rows" do
    test "of a dataset, a scanner, a query and a batch are the same", %{dataset: dataset} do
      {:ok, scanner} = Scanner.new(dataset, batch_size: 7)

      for source <- [dataset, scanner, Query.from(dataset), Query.collect(dataset)] do
        assert {:rows, %{columns: @columns, count: 600}, rows} = init(source)
        assert Enum.to_list(rows) == events(0..599)
      end
    end

    test "follow the order of the columns, however many there are" do
      {:ok, batch} = RecordBatch.from_lists(for n <- 50..1//-1, do: {"c#{n}", :int8, [n, -n]})
      {:rows, metadata, rows} = init(batch)

      assert metadata.columns == Enum.map(50..1//-1, &"c#{&1}")
      assert Enum.to_list(rows) == [Enum.to_list(50..1//-1), Enum.to_list(-50..-1)]
    end

    test "keep lists and structs as single cells", %{tmp_dir: dir} do
      columns = [
        {"tags", {:list, :int64}, [[1, 2], [], nil]},
        {"at", {:struct, [{"x", :float64}]}, [%{"x" => 0.5}, nil, %{"x" => :nan}]}
      ]

      {:rows, _metadata, rows} = init(Dataset.open!(Peers.write!("#{dir}/a.parquet", columns)))
      assert Enum.to_list(rows) == [[[1, 2], %{"x" => 0.5}], [[], nil], [nil, %{"x" => :nan}]]
    end

    test "may be none, and the columns are still known", %{root: root} do
      scanner = Samples.scanner!(root, columns: ["year", "id"], filter: {:lt, "id", 0})
      assert {:rows, %{columns: ["year", "id"]}, rows} = init(scanner)
      assert Enum.to_list(rows) == []
    end

    test "before a damaged file are given, and then its error", %{dataset: dataset, files: files} do
      File.write!(Enum.at(files, 1), "not Parquet")
      {:rows, metadata, rows} = init(dataset)

      assert metadata == %{columns: @columns}
      assert Enum.take(rows, 100) == events(0..99)
      assert_raise ExArrow.Error, ~r/year=2024\/part-1/, fn -> Enum.take(rows, 101) end
    end
  end

  describe "count" do
    test "is there when metadata settles it", %{root: root, dataset: dataset} do
      for {source, count} <- [
            {Samples.scanner!(root, filter: {:eq, "year", 2025}), 200},
            {Samples.scanner!(root, limit: 130), 130},
            {Samples.scanner!(root, limit: 0), 0},
            {dataset |> Query.mutate(twice: id * 2) |> Query.arrange(desc: id), 600},
            {Query.summarise(dataset, rows: n()), 1}
          ] do
        assert {:rows, %{count: ^count}, rows} = init(source)
        assert Enum.count(rows) == count
      end
    end

    test "is left out when it would take a scan", %{root: root, dataset: dataset, tmp_dir: dir} do
      File.write!("#{dir}/a.csv", "id\n1\n2\n")

      for source <- [
            Samples.scanner!(root, filter: {:gt, "amount", 30}),
            Query.count(dataset, :name),
            Dataset.open!("#{dir}/a.csv")
          ] do
        {:rows, metadata, _rows} = init(source)
        assert Map.keys(metadata) == [:columns]
      end
    end

    test "is left out beyond 256 files, over all inputs", %{files: [file | _], tmp_dir: dir} do
      for n <- 1..256, do: File.ln!(file, "#{dir}/#{n}.parquet")
      many = Dataset.open!("#{dir}/*.parquet")
      assert {:rows, %{count: 25_600}, _rows} = init(many)

      {:rows, metadata, _rows} = init(Query.bind_rows(many, Dataset.open!(file)))
      assert Map.keys(metadata) == [:columns]
    end
  end

  describe "a pass" do
    test "starts only when a row is asked for, and ends when it halts", %{dataset: dataset} do
      {:rows, _metadata, rows} = init(dataset)
      {:suspended, [], _continue} = Enumerable.reduce(rows, {:suspend, []}, &{:cont, [&1 | &2]})
      refute_received {@start, _, _}

      for _pass <- 1..2 do
        assert Enum.take(rows, 3) == events(0..2)
        assert_received {@stop, %{fragments_scanned: 1}, %{status: :closed}}
      end
    end

    test "resumes page after page, in one scan", %{dataset: dataset} do
      {:rows, _metadata, rows} = init(dataset)
      {pages, _continue} = Enum.map_reduce(1..15, pager(rows, 40), fn _, next -> page(next) end)

      assert pages == Enum.chunk_every(events(0..599), 40)
      assert_received {@start, _, _}
      refute_received {@start, _, _}
    end

    test "that is suspended stops once it is dropped", %{dataset: dataset} do
      for {source, stop} <- [{dataset, @stop}, {Query.arrange(dataset, id), @query_stop}] do
        {:rows, _metadata, rows} = init(source)
        assert first_page(rows) == events(0..9)

        :erlang.garbage_collect()
        assert_receive {^stop, _, %{status: :abandoned}}
      end
    end

    test "that is suspended outlives the process that began it", %{dataset: dataset} do
      {:rows, _metadata, rows} = init(dataset)
      {_first, continue} = Task.await(Task.async(fn -> page(pager(rows, 110)) end), :infinity)

      :erlang.garbage_collect()
      assert {second, _continue} = page(continue)
      assert second == events(110..219)
    end
  end

  defp events(ids), do: for(id <- ids, do: Enum.map(@columns, &Samples.event(id)[&1]))

  defp pager(rows, size) do
    &Enumerable.reduce(rows, &1, fn row, page ->
      {if(length(page) + 1 == size, do: :suspend, else: :cont), [row | page]}
    end)
  end

  defp page(continue) do
    {:suspended, page, continue} = continue.({:cont, []})
    {Enum.reverse(page), continue}
  end

  defp first_page(rows), do: rows |> pager(10) |> page() |> elem(0)
end
