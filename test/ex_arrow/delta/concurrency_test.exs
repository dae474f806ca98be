defmodule ExArrow.Delta.ConcurrencyTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Dataset, Delta}
  alias ExArrow.Test.{ChildVM, DeltaWriters, Proxy, S3}

  defp start_vm do
    {:ok, vm, _node} = :peer.start(%{connection: :standard_io})
    on_exit(fn -> if Process.alive?(vm), do: :peer.stop(vm) end)
    :ok = :peer.call(vm, :code, :add_pathsz, [:code.get_path()])
    # The library is loaded now, so that this VM's writers start when the others do.
    :peer.call(vm, ChildVM, :run, [[], ExArrow, :memory, []], :infinity)
    vm
  end

  defp run(vm, function, args),
    do: Task.async(fn -> :peer.call(vm, DeltaWriters, function, args, :infinity) end)

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: new(unquote(place))}

      test "sixteen writers in two VMs lose no commit, from the first on", %{table: table} do
        [here, there] = 0..127 |> Enum.chunk_every(8) |> Enum.chunk_every(8)
        other = run(start_vm(), :append_each, [table, there])
        versions = DeltaWriters.append_each(table, here) ++ Task.await(other, :infinity)

        assert Enum.sort(versions) == Enum.to_list(0..127)
        in_commit_order = versions |> Enum.with_index() |> Enum.sort() |> Enum.map(&elem(&1, 1))
        assert read_ids(table) == in_commit_order
      end

      test "no row comes back when deletes race appends and compaction", %{table: table} do
        for part <- Enum.chunk_every(0..39, 10), do: {:ok, _} = append(table, ids(part))
        other = run(start_vm(), :delete_each, [table, Enum.chunk_every(0..15, 4)])
        deleter = Task.async(DeltaWriters, :delete_each, [table, [Enum.to_list(12..23)]])

        for id <- 40..47 do
          assert {:ok, _} = append(table, ids([id]))
          with {:error, message} <- compact(table), do: assert(message =~ "conflict")
        end

        results = Task.await(other, :infinity) ++ Task.await(deleter, :infinity)
        assert Enum.sum(for {:ok, %{rows: rows}} <- results, do: rows) == 24
        assert read_ids(table) == Enum.to_list(24..47)
      end

      @tag :tmp_dir
      test "a killed writer leaves the old version or the new one", %{tmp_dir: directory} do
        writers = for n <- 1..4, do: {new(unquote(place)), Path.join(directory, "#{n}")}

        for _round <- 1..3 do
          vm = start_vm()
          monitor = Process.monitor(vm)
          pid = Task.await(run(vm, :keep_changing, [writers]), :infinity)
          Process.sleep(:rand.uniform(150))
          {_, 0} = System.cmd("sh", ["-c", "kill -9 #{pid}"])
          assert_receive {:DOWN, ^monitor, _, _, _}

          for {table, receipts} <- writers do
            last = receipts |> File.read!() |> String.split() |> List.last()
            version = Delta.version(open(table))
            assert (version - String.to_integer(last)) in [0, 1]
            assert read_ids(table, version: version) == DeltaWriters.ids_at(version)
          end
        end
      end
    end
  end

  test "of several writers that must not find a table, one creates it" do
    table = new()
    results = Task.await_many(for id <- 1..8, do: Task.async(fn -> write(table, ids([id])) end))
    assert [winner] = for({{:ok, _}, id} <- Enum.zip(results, 1..8), do: id)
    for {:error, message} <- results, do: assert(message =~ "already exists")
    assert read_ids(table) == [winner]
    assert [_commit, _data] = files(table)
  end

  test "a table that is being created does not show its rows" do
    table = new()
    test = self()

    pause = fn _ ->
      send(test, :paused)
      receive do: (:resume -> [])
    end

    source = Stream.concat([ids(1..100_000)], Stream.flat_map([1], pause))
    writer = Task.async(fn -> write(table, source) end)
    assert_receive :paused
    assert {:error, message} = Dataset.open(table.path)
    assert message =~ "no commit"
    send(writer.pid, :resume)
    assert Task.await(writer) == {:ok, %{version: 0, rows: 100_000}}
  end

  describe "through a proxy" do
    @describetag places()[:s3]

    setup do
      table = new(:s3)
      proxy = start_supervised!({Proxy, S3.server().port})
      for id <- 1..2, do: {:ok, _} = append(table, ids([id, id + 10]))
      %{table: table, proxy: proxy, proxied: %{table | storage: S3.storage(proxy)}}
    end

    # Runs `fun` while the first request to commit version 2 is held, and takes its fate from it.
    defp at_commit(proxy, fun) do
      seen = :atomics.new(1, [])

      Proxy.rule(proxy, fn %{method: method, path: path} ->
        commit? = method == "PUT" and String.ends_with?(path, "0002.json")
        if commit? and :atomics.add_get(seen, 1, 1) == 1, do: fun.(), else: :pass
      end)
    end

    defp overtake(proxy, change),
      do: at_commit(proxy, fn -> with {:ok, _} <- change.(), do: :pass end)

    test "a commit whose answer is lost lands once", context do
      at_commit(context.proxy, fn -> :drop_response end)
      assert append(context.proxied, ids([3])) == {:ok, %{version: 2, rows: 1}}
      assert Delta.version(open(context.table)) == 2
      assert read_ids(context.table) == [1, 11, 2, 12, 3]
    end

    test "a delete that is overtaken by a delete adds to it", context do
      overtake(context.proxy, fn -> delete(context.table, {:eq, "id", 11}) end)
      assert delete(context.proxied, {:eq, "id", 1}) == {:ok, %{version: 3, rows: 1}}
      assert read_ids(context.table) == [2, 12]
    end

    test "a delete that is overtaken by a compaction starts over", context do
      overtake(context.proxy, fn -> compact(context.table) end)
      assert delete(context.proxied, {:eq, "id", 1}) == {:ok, %{version: 3, rows: 1}}
      assert read_ids(context.table) == [11, 2, 12]
    end

    test "a compaction that is overtaken by a delete does not bring the row back", context do
      overtake(context.proxy, fn -> delete(context.table, {:eq, "id", 11}) end)
      assert compact(context.proxied) == {:ok, %{version: 3, rows: 3}}
      assert read_ids(context.table) == [1, 2, 12]
    end

    test "an overwrite that is overtaken by an append replaces that too", context do
      overtake(context.proxy, fn -> append(context.table, ids([3])) end)
      assert write(context.proxied, ids([4]), mode: :overwrite) == {:ok, %{version: 3, rows: 1}}
      assert read_ids(context.table) == [4]
    end

    test "an append lists nothing, and makes the same requests as the log grows", context do
      methods = fn ->
        Proxy.reset(context.proxy)
        {:ok, _} = append(context.proxied, ids([0]))
        requests = Proxy.requests(context.proxy)
        {Enum.map(requests, & &1.method), Enum.any?(requests, &(&1.path =~ "list-type"))}
      end

      [_first | later] = for _ <- 1..12, do: methods.()
      assert [{[_ | _], false}] = Enum.uniq(later)
    end
  end
end
