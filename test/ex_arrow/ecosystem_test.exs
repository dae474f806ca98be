defmodule ExArrow.EcosystemTest do
  # Runs docs/ecosystem.md and the notebook. The stand-ins use ExArrow as their packages would.
  use ExUnit.Case, async: true

  import ExUnit.CaptureIO

  alias ExArrow.RecordBatch
  alias ExArrow.Test.{Markdown, Peers, Samples, TableReader}

  defmodule Tensors do
    def from_binary(binary, :f32), do: for(<<x::float-native-32 <- binary>>, do: x)
    def to_binary(vector), do: for(x <- vector, into: "", do: <<x::float-native-32>>)
    def stack(vectors, axis: 1), do: Enum.zip_with(vectors, & &1)
    def to_list(tensor), do: tensor
  end

  # Explorer is built on Polars, so here Polars does the reading and the writing.
  defmodule Explorer.DataFrame do
    def load_ipc_stream!(ipc) do
      [columns, dumped] =
        Peers.eval!(
          """
          import base64, io, polars
          frame = polars.read_ipc_stream(base64.b64decode(ipc))
          dumped = frame.write_ipc_stream(None).getvalue()
          result = [frame.to_dict(as_series=False), base64.b64encode(dumped).decode()]
          """,
          ipc: Base.encode64(ipc)
        )

      %{columns: columns, dumped: Base.decode64!(dumped)}
    end

    def dump_ipc_stream!(frame), do: frame.dumped
  end

  # Each share is read by one process, and each batch is used by another.
  defmodule Flow do
    def from_enumerables(shares, max_demand: _),
      do: shares |> map(&Enum.to_list/1) |> Enum.concat()

    def map(items, fun),
      do: for({:ok, x} <- Task.async_stream(items, fun, timeout: :infinity), do: x)
  end

  defmodule Repo do
    def transaction(fun, _opts), do: {:ok, fun.()}
    def insert_all(Sale, entries), do: send(self(), {:inserted, entries})
  end

  defmodule Kino.DataTable do
    def new(tabular) do
      {:rows, metadata, rows} = TableReader.init(tabular)
      send(self(), {:table, metadata, Enum.take(rows, 10)})
    end
  end

  defmodule VegaLite do
    def new(_opts), do: %{}
    def mark(chart, :bar), do: chart

    def data_from_values(_chart, tabular) do
      {:rows, metadata, rows} = TableReader.init(tabular)
      Enum.map(rows, &Map.new(Enum.zip(metadata.columns, &1)))
    end

    def encode_field(chart, axis, field, _opts) do
      send(self(), {axis, Enum.map(chart, &Map.fetch!(&1, field))})
      chart
    end
  end

  describe "the recipe for" do
    test "Nx makes a matrix of the columns, and a batch of a tensor" do
      nx = if Code.ensure_loaded?(Nx), do: Nx, else: Tensors
      {_value, %{matrix: matrix, scores: scores}} = recipe("Nx", Nx: nx)

      assert Function.capture(nx, :to_list, 1).(matrix) ==
               for(id <- 1..6, do: [id * 1.0, id * 10.0])

      assert RecordBatch.to_columns(scores) == %{"score" => [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]}
    end

    test "Explorer takes rows to Polars and back" do
      {_value, %{frame: frame, batch: batch}} = recipe("Explorer", Explorer: Explorer)
      expected = %{"id" => [4, 5, 6], "total" => [40.0, 50.0, 60.0], "year" => [2026, 2026, 2026]}

      assert frame.columns == expected
      assert RecordBatch.to_columns(batch) == expected
    end

    test "Flow adds up every share" do
      assert {210.0, _variables} = recipe("Flow", Flow: Flow)
    end

    test "Ecto inserts each row, with atom keys" do
      assert {{:ok, :ok}, _variables} = recipe("Ecto", Repo: Repo)
      assert_received {:inserted, entries}
      assert entries == for(id <- 1..6, do: %{id: id, total: id * 10.0, year: 2025 + div(id, 4)})
    end

    test "a progress bar draws each batch, and then detaches" do
      output =
        capture_io(fn ->
          assert {6, %{scanner: scanner}} = recipe("A progress bar", [])
          Stream.run(scanner)
        end)

      assert output == "\r[##########          ] 50%\r[####################] 100%"
    end
  end

  test "the notebook shows its dataset, prunes it, charts it and cleans up" do
    ["Mix.install" <> _ | cells] = Markdown.blocks("notebooks/tour.livemd", "elixir")

    {{_value, variables}, output} =
      with_io(fn -> Markdown.run(cells, aliases: [Kino: Kino, VegaLite: VegaLite]) end)

    assert_received {:table, %{count: 90_000}, [_first, [1, "FJ", 0.5, 2024] | _]}
    assert variables.dimensions == {90_000, 5}
    assert output =~ "85000"

    assert %{fragments_pruned_partition: 2, row_groups_skipped: 2, rows_emitted: 5_000} =
             variables.stats

    [nz, fj, au] =
      for rests <- [[2, 3], [1], [0]],
          do: Enum.sum(for id <- 30_000..89_999, rem(id, 4) in rests, do: rem(id, 100) / 2)

    assert_received {:table, _metadata, [["NZ", ^nz, 30_000], ["FJ", ^fj, _], ["AU", ^au, _]]}
    assert_received {:x, ["NZ", "FJ", "AU"]}
    assert_received {:y, [^nz, ^fj, ^au]}
    assert variables.csv =~ ~s(country,revenue,orders\n"NZ",757500.0,30000\n)
    assert Path.wildcard(variables.path <> "*") == []
  end

  defp recipe(heading, aliases) do
    blocks = &Markdown.blocks("docs/ecosystem.md", "elixir", &1)
    [_ | _] = steps = blocks.(heading)

    Markdown.run(blocks.("Recipes") ++ steps,
      paths: %{"sales" => Samples.sales()},
      aliases: aliases
    )
  end
end
