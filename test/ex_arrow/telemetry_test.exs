defmodule ExArrow.TelemetryTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.{RecordBatch, Scanner}

  @moduletag :tmp_dir
  @start [:ex_arrow, :dataset, :scan, :start]
  @stop [:ex_arrow, :dataset, :scan, :stop]
  @batch [:ex_arrow, :stream, :batch]

  setup %{tmp_dir: dir} do
    files = copy_events(dir)

    ExArrow.Test.Telemetry.forward([@start, @stop, @batch], fn
      %{root: root} -> root == dir
      %{source: {_backend, path}} -> path in files
    end)

    %{files: files}
  end

  test "a scan emits its start, each batch and its stop", %{tmp_dir: dir, files: files} do
    scanner =
      scanner!(dir,
        columns: ["id", "year"],
        filter: {:and, [{:eq, "year", 2025}, {:gte, "id", 260}]}
      )

    Scanner.stats(scanner)
    refute_received {@start, _, _}

    {:ok, stream} = Scanner.to_stream(scanner)
    assert_received {@start, %{system_time: _, monotonic_time: started}, metadata}

    assert %{root: ^dir, format: :parquet, telemetry_span_context: context} = metadata

    assert %{fragments_discovered: 6, fragments_pruned_partition: 4, fragments_selected: 2} =
             metadata

    assert is_reference(context)

    for batch <- stream do
      assert_received {@batch, %{rows: rows, columns: 2, batch_count: 1, bytes: bytes},
                       %{source: source}}

      assert rows == RecordBatch.num_rows(batch)
      assert bytes >= 8 * rows
      assert source == {:dataset, Enum.at(files, div(hd(ids([batch])), 100))}
    end

    assert_received {@stop, measurements, stop}
    assert %{fragments_scanned: 2, rows_emitted: 140, row_groups_skipped: 2} = measurements
    assert measurements.bytes_read > 0
    assert measurements.duration == measurements.monotonic_time - started
    assert stop == Map.merge(metadata, %{status: :ok, stats: Scanner.stats(stream)})

    assert ExArrow.Stream.next(stream) == nil
    ExArrow.Stream.close(stream)
    refute_received {_event, _, _}
  end

  test "close emits one stop", %{tmp_dir: dir} do
    stream = stream!(dir)
    ExArrow.Stream.next(stream)
    for _ <- 1..2, do: ExArrow.Stream.close(stream)
    assert_received {@stop, %{rows_emitted: 25}, %{status: :closed}}
    refute_received {@stop, _, _}
  end

  test "an error emits one stop", %{tmp_dir: dir, files: files} do
    File.write!(Enum.at(files, 1), "not parquet")
    stream = stream!(dir)
    %{message: message} = assert_raise ExArrow.Error, fn -> Stream.run(stream) end
    ExArrow.Stream.close(stream)
    assert_received {@stop, %{rows_emitted: 100}, %{status: :error, error: ^message}}
    refute_received {@stop, _, _}
  end

  test "a consumer that is killed abandons its scan", %{tmp_dir: dir} do
    spawn(fn -> Enum.each(scanner!(dir), fn _batch -> Process.exit(self(), :kill) end) end)
    assert_receive {@stop, %{rows_emitted: 25}, %{status: :abandoned}}
  end

  describe "enumerating a scanner cleans up" do
    test "when it is halted, having counted only what was taken", %{tmp_dir: dir} do
      assert length(Enum.take(scanner!(dir, batch_size: 1), 310)) == 310
      assert_received {@stop, %{rows_emitted: 310}, %{status: :closed}}
      for _ <- 1..310, do: assert_received({@batch, %{rows: 1}, _})
      refute_received {@batch, _, _}
    end

    test "when it is halted while suspended", %{tmp_dir: dir} do
      assert [{_, 1}, {_, 2}] = Enum.zip(scanner!(dir), Stream.map(1..2, & &1))
      assert_received {@stop, _, %{status: :closed}}
    end

    test "when the consumer raises", %{tmp_dir: dir} do
      assert_raise RuntimeError, fn -> Enum.each(scanner!(dir), fn _ -> raise "no" end) end
      assert_received {@stop, %{rows_emitted: 25}, %{status: :closed}}
    end

    test "when its rows are halted, and starts nothing before they are asked for", %{tmp_dir: dir} do
      rows = ExArrow.rows(scanner!(dir))
      refute_received {@start, _, _}
      assert Enum.take(rows, 30) == Enum.map(0..29, &event/1)
      assert_received {@stop, %{rows_emitted: 50}, %{status: :closed}}
    end
  end
end
