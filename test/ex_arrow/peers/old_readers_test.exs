defmodule ExArrow.Peers.OldReadersTest do
  @moduledoc "Old releases of Polars, DuckDB and pyarrow read the output of every writer."

  use ExUnit.Case, async: true

  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.{Dataset, Delta, IPC, Parquet, RecordBatch}
  alias ExArrow.Test.{EveryType, Releases}

  @moduletag :tmp_dir

  @plain [
    {"id", :int64, [1, 2, 3, 4]},
    {"x", :float64, [1.5, nil, -0.25, 1.0e300]},
    {"name", :utf8, ["a, \"b\"", nil, "", "naïve \\"]},
    {"ok", :boolean, [true, false, nil, true]}
  ]

  defp assert_same(got, columns) do
    assert Enum.map(got, &elem(&1, 0)) == Enum.map(columns, &elem(&1, 0))
    for {got, expected} <- Enum.zip(got, EveryType.terms(columns)), do: assert(got === expected)
  end

  defp write!(path, columns, opts \\ []) do
    {:ok, _} = ExArrow.write(batch(columns), path, opts)
    path
  end

  defp rows(columns, names) do
    columns = Map.new(columns)
    names |> Enum.map(&columns[&1]) |> Enum.zip() |> Enum.sort()
  end

  for {_peer, library} = release <- Releases.old() do
    @release release

    describe Releases.name(release) do
      test "reads Parquet of many types", %{tmp_dir: dir} do
        path = write!("#{dir}/t.parquet", Releases.columns())
        assert_same(Releases.read!(@release, path, :parquet), Releases.columns())
      end

      test "reads Parquet under every codec", %{tmp_dir: dir} do
        batch = batch(@plain)

        for {codec, n} <- Enum.with_index([:none, :snappy, :zstd, :lz4, :gzip]) do
          opts = [compression: codec, dictionary: rem(n, 2) == 0, bloom_filters: ["id", "x"]]
          {:ok, bytes} = Parquet.Writer.to_binary(RecordBatch.schema(batch), [batch], opts)
          File.write!("#{dir}/#{n}.parquet", bytes)
          assert_same(Releases.read!(@release, "#{dir}/#{n}.parquet", :parquet), @plain)
        end
      end

      test "reads Parquet whose only floats are nested", %{tmp_dir: dir} do
        columns = [
          {"list", {:list, :float32}, [[1.5, :nan], nil, []]},
          {"struct", {:struct, [{"x", :float64}]}, [%{"x" => :nan}, %{"x" => 1.0}, %{"x" => nil}]}
        ]

        path = write!("#{dir}/t.parquet", columns)
        assert_same(Releases.read!(@release, path, :parquet), columns)
      end

      # DuckDB 1.0 decodes no escape in a key, whoever wrote it.
      test "reads a partitioned directory", %{tmp_dir: dir} do
        columns = [
          id: [1, 2, 3, 4],
          x: [1.5, :nan, nil, 4.0],
          year: [2025, 2025, 2026, 2026],
          city: ["Oslo", "Malmö", "Oslo", "Lima"]
        ]

        {:ok, _} = Dataset.write(batch(columns), "#{dir}/out", partition_by: ["year", "city"])

        assert rows(Releases.read!(@release, "#{dir}/out", :parquet), ~w(id x year city)) ===
                 Enum.zip(Keyword.values(columns))
      end

      test "reads the data files of a Delta table, also after compaction", %{tmp_dir: dir} do
        table = "#{dir}/table"

        read = fn ->
          [name] = Enum.filter(File.ls!(table), &String.ends_with?(&1, ".parquet"))
          Releases.read!(@release, Path.join(table, name), :parquet)
        end

        {:ok, _} = Delta.write(batch(@plain), table)
        assert_same(read.(), @plain)

        {:ok, _} = Delta.delete(table, where: {:eq, "id", 1})
        written = File.ls!(table)
        {:ok, _} = Delta.compact(table)
        for name <- written, name =~ ".parquet", do: File.rm!(Path.join(table, name))
        assert_same(read.(), for({name, type, values} <- @plain, do: {name, type, tl(values)}))
      end

      test "reads CSV", %{tmp_dir: dir} do
        columns = @plain ++ [{"day", :date32, [~D[2026-01-17], nil, ~D[1969-12-31], nil]}]

        for name <- ~w(t.csv t.csv.gz) do
          assert_same(Releases.read!(@release, write!("#{dir}/#{name}", columns), :csv), columns)
        end
      end

      test "reads NDJSON", %{tmp_dir: dir} do
        columns = @plain ++ [{"list", {:list, :int64}, [[1, nil], [], nil, [2]]}]
        path = write!("#{dir}/t.ndjson", columns)
        assert_same(Releases.read!(@release, path, :ndjson), columns)
      end

      if library != :duckdb do
        test "reads IPC files", %{tmp_dir: dir} do
          path = write!("#{dir}/t.arrow", Releases.columns())
          assert_same(Releases.read!(@release, path, :ipc_file), Releases.columns())
        end

        # The oldest releases lack the format's marker for a buffer that compression would not shrink.
        if elem(release, 0) != :oldest do
          test "reads compressed IPC files", %{tmp_dir: dir} do
            batch = batch(Releases.columns())

            for codec <- [:lz4, :zstd], path = "#{dir}/#{codec}.arrow" do
              :ok = IPC.File.write(path, RecordBatch.schema(batch), [batch], compression: codec)
              assert_same(Releases.read!(@release, path, :ipc_file), Releases.columns())
            end
          end
        end

        test "reads .arrows as a stream", %{tmp_dir: dir} do
          path = write!("#{dir}/t.arrows", Releases.columns())
          assert_same(Releases.read!(@release, path, :ipc_stream), Releases.columns())
        end
      end
    end
  end
end
