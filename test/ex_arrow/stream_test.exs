defmodule ExArrow.StreamTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.{RecordBatch, Scanner, Schema}
  alias ExArrow.Stream, as: Cursor

  @closed {:error, "stream is closed"}

  # With the stream's process suspended, this queues a request behind those made before it.
  defp enqueue(%{resource: pid}, request) do
    {:message_queue_len, before} = Process.info(pid, :message_queue_len)
    task = Task.async(request)
    eventually(fn -> Process.info(pid, :message_queue_len) != {:message_queue_len, before} end)
    task
  end

  defp eventually(condition, tries \\ 1_000) do
    cond do
      condition.() -> :ok
      tries == 0 -> flunk("the condition never held")
      true -> Process.sleep(10) && eventually(condition, tries - 1)
    end
  end

  test "the struct names its process and its source" do
    assert %Cursor{backend: :dataset, resource: pid, source: source} = stream!(path("events"))
    assert is_pid(pid)
    assert source == {:dataset, path("events")}
  end

  test "the end repeats, and the process lives until it is closed" do
    stream = stream!(path("events"))
    batches = Cursor.to_list(stream)
    assert {Cursor.next(stream), Cursor.next(stream), Enum.to_list(stream)} == {nil, nil, []}
    assert Process.alive?(stream.resource)

    assert Cursor.close(stream) == :ok
    refute Process.alive?(stream.resource)
    assert Cursor.close(stream) == :ok
    assert {Cursor.next(stream), Scanner.stats(stream)} == {@closed, @closed}
    assert_raise ExArrow.Error, "stream is closed", fn -> Enum.to_list(stream) end
    assert ids(batches) == Enum.to_list(0..599)
    refute_received _anything
  end

  test "the schema is there when nothing matches" do
    for filter <- [{:eq, "year", 1999}, {:lt, "id", 0}] do
      stream = stream!(path("events"), columns: ["name", "id"], filter: filter)
      assert Cursor.next(stream) == nil
      assert {:ok, schema} = Cursor.schema(stream)
      assert Schema.field_names(schema) == ["name", "id"]
    end
  end

  test "any mix of next, halting and suspending shares one cursor" do
    stream = stream!(path("events"), batch_size: 1)

    taken =
      Enum.flat_map(1..60, fn round ->
        zipped = Enum.zip_with(1..3, Stream.take(stream, 3), fn _, batch -> batch end)
        batches = zipped ++ Enum.take(stream, 6) ++ [Cursor.next(stream)]
        assert Scanner.stats(stream).rows_emitted == 10 * round
        batches
      end)

    assert ids(taken) == Enum.to_list(0..599)
  end

  test "a batch taken from inside an enumeration is not given again" do
    stream = stream!(path("events"), batch_size: 1)
    assert ids(Enum.flat_map(stream, &[&1, Cursor.next(stream)])) == Enum.to_list(0..599)
  end

  test "closing inside an enumeration ends it at once" do
    stream = stream!(path("events"), batch_size: 1)

    assert_raise ExArrow.Error, "stream is closed", fn ->
      for batch <- stream, [id] = ids([batch]) do
        assert id <= 310
        if id == 310, do: Cursor.close(stream)
      end
    end
  end

  @tag :tmp_dir
  test "rows before a truncated file come first, and the error is final", %{tmp_dir: dir} do
    bad = Enum.at(copy_events(dir), 3)
    File.write!(bad, binary_part(File.read!(bad), 0, 500))
    stream = stream!(dir)

    assert ids(Enum.take(stream, 12)) == Enum.to_list(0..299)
    assert {:error, message} = Cursor.next(stream)
    assert message =~ bad
    assert Cursor.next(stream) == {:error, message}
    assert_raise ExArrow.Error, message, fn -> Cursor.to_list(stream) end
    assert Scanner.stats(stream).rows_emitted == 300
  end

  describe "with several processes" do
    test "each batch goes to one of them" do
      stream = stream!(path("big.parquet"), batch_size: 100)

      by_next = fn ->
        Stream.repeatedly(fn -> Cursor.next(stream) end) |> Stream.take_while(& &1)
      end

      tasks =
        for batches <- [stream, stream, stream, by_next.()],
            do: Task.async(fn -> ids(batches) end)

      shares = Task.await_many(tasks, :infinity)

      assert Enum.all?(shares, &(&1 == Enum.sort(&1)))
      assert Enum.sort(Enum.concat(shares)) == Enum.to_list(0..199_999)
      assert Scanner.stats(stream).rows_emitted == 200_000
    end

    test "one that died while waiting takes no batch" do
      stream = stream!(path("events"))
      :sys.suspend(stream.resource)
      Task.shutdown(enqueue(stream, fn -> Cursor.next(stream) end), :brutal_kill)
      :sys.resume(stream.resource)
      assert ids(stream) == Enum.to_list(0..599)
    end

    test "one that dies while enumerating loses only the batches that it took" do
      stream = stream!(path("events"), batch_size: 1)
      die = fn batch -> if ids([batch]) == [310], do: Process.exit(self(), :kill) end
      {_pid, monitor} = spawn_monitor(fn -> Enum.each(stream, die) end)
      assert_receive {:DOWN, ^monitor, _, _, :killed}
      assert ids(stream) == Enum.to_list(311..599)
    end

    test "stats and close are answered while a consumer waits" do
      stream = stream!(path("ones.parquet"))
      :sys.suspend(stream.resource)

      tasks =
        for call <- [&Cursor.next/1, &Scanner.stats/1, &Cursor.close/1],
            do: enqueue(stream, fn -> call.(stream) end)

      :sys.resume(stream.resource)
      assert [@closed, %{rows_emitted: 0}, :ok] = Task.await_many(tasks)
    end
  end

  describe "the process" do
    test "outlives a creator that crashes" do
      {_pid, monitor} = spawn_monitor(fn -> exit({:made, stream!(path("events"))}) end)
      assert_receive {:DOWN, ^monitor, _, _, {:made, stream}}
      assert ids(stream) == Enum.to_list(0..599)
    end

    test "stops when its last holder exits" do
      task = Task.async(fn -> tap(stream!(path("events")), &Cursor.next/1).resource end)
      monitor = Process.monitor(Task.await(task))
      assert_receive {:DOWN, ^monitor, _, _, reason} when reason in [:normal, :noproc]
    end

    test "stops when its holder lets go" do
      monitor = Process.monitor(stream!(path("events")).resource)
      :erlang.garbage_collect()
      assert_receive {:DOWN, ^monitor, _, _, reason} when reason in [:normal, :noproc]
    end

    test "does not stop under its only holder's call" do
      test = self()

      task =
        Task.async(fn ->
          stream = stream!(path("events"))
          :sys.suspend(stream.resource)
          send(test, stream.resource)
          ExArrow.Parquet.Reader.read_stats(stream)
        end)

      assert_receive pid when is_pid(pid)
      eventually(fn -> Process.info(pid, :message_queue_len) == {:message_queue_len, 1} end)
      :erlang.garbage_collect(task.pid)
      :sys.resume(pid)
      assert %{row_groups_total: 4} = Task.await(task)
    end

    test "hibernates while idle, and resumes" do
      stream = stream!(path("events"))
      assert %RecordBatch{} = Cursor.next(stream)

      eventually(fn ->
        {:current_function, {_module, function, _arity}} =
          Process.info(stream.resource, :current_function)

        function in [:hibernate, :loop_hibernate]
      end)

      assert ids(stream) == Enum.to_list(25..599)
    end
  end
end
