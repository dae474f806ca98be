defmodule ExArrow.Node.ClusterTest do
  # The nodes run the modules of examples/cluster. This VM is not one of them: it talks to them
  # over pipes, so every term that it passes goes through the external term format.
  use ExUnit.Case, async: true

  alias ExArrow.{Compute, Dataset, Delta, Query, RecordBatch, Scanner}
  alias ExArrow.Compute.Expression, as: E
  require E
  require Query

  @compile {:no_warn_undefined, [Example.Loopback, Example.Revenue]}
  @moduletag :tmp_dir

  @sales for id <- 1..2400,
             do: %{
               "day" => rem(id, 24),
               "country" => Enum.at(~w(NZ AU JP BR CA), rem(id, 5)),
               "cents" => if(rem(id, 7) != 0, do: rem(id * 37, 1000))
             }

  setup_all do
    modules = Enum.flat_map(~w(loopback shares revenue), &Code.require_file(example(&1)))
    [caller | workers] = for _node <- 1..3, do: Example.Loopback.start(modules)
    %{modules: modules, caller: caller, workers: workers}
  end

  defp example(name), do: "examples/cluster/#{name}.exs"

  defp call({peer, _node}, module, function, args),
    do: :peer.call(peer, module, function, args, :infinity)

  defp eval(peer, quoted), do: elem(call(peer, Code, :eval_quoted, [quoted]), 0)

  defp names(peers), do: Enum.map(peers, &elem(&1, 1))

  describe "an aggregate over three nodes" do
    setup %{tmp_dir: dir} do
      {:ok, batch} = RecordBatch.from_rows(@sales)
      {:ok, _written} = Dataset.write(batch, dir, partition_by: ["day"])

      expected =
        for {country, rows} <- Enum.sort(Enum.group_by(@sales, & &1["country"])) do
          cents = for %{"cents" => cents} <- rows, cents, do: cents
          {revenue, paid} = {Enum.sum(cents), length(cents)}
          %{"country" => country, "revenue" => revenue, "paid" => paid, "mean" => revenue / paid}
        end

      %{expected: expected}
    end

    test "gives the answer of one", %{caller: caller, workers: workers} = context do
      nodes = names([caller | workers])
      assert {rows, shares} = revenue(context, nodes)
      assert rows == context.expected
      assert shares == Map.new(nodes, &{&1, 4})
      assert Example.Revenue.by_country(context.tmp_dir, [node()]) == {rows, %{node() => 4}}
    end

    test "also when one dies in the middle of its second share", context do
      {peer, lost} = doomed = Example.Loopback.start(context.modules)
      monitor = Process.monitor(peer)
      halt_at_batch(doomed, 2)

      assert {rows, shares} = revenue(context, names([doomed | context.workers]))
      assert_receive {:DOWN, ^monitor, _, _, _}
      assert rows == context.expected
      assert Map.get(shares, lost, 0) <= 1
      assert Enum.sum(Map.values(shares)) == 12
    end

    test "fails when no node is left", %{modules: modules} = context do
      doomed = Example.Loopback.start(modules)
      halt_at_batch(doomed, 1)
      assert_raise ExArrow.Error, ~r/no node is left/, fn -> revenue(context, names([doomed])) end
    end

    test "fails on a bad file, with its path and node", %{tmp_dir: dir} = context do
      %{path: bad} = dir |> Dataset.open!() |> Dataset.fragments() |> List.last()
      File.write!(bad, "not Parquet")

      error = assert_raise ExArrow.Error, fn -> revenue(context, names(context.workers)) end
      assert error.message =~ bad
      assert error.message =~ ~r/^on port\d+@127.0.0.1: /
    end

    defp revenue(%{caller: caller, tmp_dir: dir}, nodes),
      do: call(caller, Example.Revenue, :by_country, [dir, nodes])

    defp halt_at_batch(peer, number) do
      eval(
        peer,
        quote do
          seen = :atomics.new(1, [])

          halt = fn _event, _measurements, _metadata, _config ->
            if :atomics.add_get(seen, 1, 1) == unquote(number), do: :erlang.halt(1, flush: false)
          end

          ExArrow.Test.Telemetry.install()
          :telemetry.attach(:halt, [:ex_arrow, :stream, :batch], halt, nil)
        end
      )
    end
  end

  test "plans of every kind of file run on another node", %{caller: peer, tmp_dir: dir} do
    {:ok, batch} = RecordBatch.from_map(%{"id" => Enum.to_list(1..9)})
    files = for extension <- ~w(parquet arrow csv ndjson), do: "#{dir}/ids.#{extension}"
    for file <- files, do: {:ok, _written} = ExArrow.write(batch, file)
    {:ok, _written} = ExArrow.write(batch, "#{dir}/ids.sqlite", table: "ids")
    {:ok, _written} = Delta.write([batch, batch], "#{dir}/delta")
    {:ok, %{rows: 9}} = Delta.delete(Dataset.open!("#{dir}/delta"), rows: Enum.to_list(0..8))

    for path <- ["#{dir}/ids.sqlite", "#{dir}/delta" | files] do
      dataset = Dataset.open!(path)
      filter = E.expr(id > 6)
      {:ok, scanner} = Scanner.new(dataset, filter: filter)
      query = scanner |> Query.join(dataset, on: :id) |> Query.arrange(desc: id)
      ids = &call(peer, Query, :pull, [&1, :id])

      assert {ids.(dataset), ids.(scanner)} == {Enum.to_list(1..9), [7, 8, 9]}
      assert Enum.flat_map(Scanner.split(scanner, 2), ids) == [7, 8, 9]
      assert ids.(query) == [9, 8, 7]
      assert call(peer, E, :validate, [filter, Dataset.schema(dataset)]) == {:ok, filter}
    end
  end

  test "a batch on the wrong node names both nodes, and the fix", context do
    %{caller: {_peer, here} = caller, workers: [{_other, there} | _], tmp_dir: dir} = context
    fetch = quote(do: :erpc.call(unquote(there), RecordBatch, :from_map, [%{"x" => [1]}]))
    {:ok, batch} = eval(caller, fetch)
    advice = ~r/belongs to node #{there} and cannot be used on node #{here}.*to_ipc/

    for {module, function, args} <- [
          {RecordBatch, :concat, [[batch]]},
          {Compute, :filter, [batch, {:gt, "x", 0}]},
          {Compute, :project, [batch, ["x"]]},
          {Compute, :sort, [batch, "x"]},
          {ExArrow, :write, [batch, "#{dir}/x.parquet"]},
          {Dataset, :write, [[batch], "#{dir}/dataset"]},
          {Delta, :write, [batch, "#{dir}/delta"]}
        ] do
      assert {:error, message} = call(caller, module, function, args)
      assert message =~ advice
    end

    for function <- [:to_maps, :to_columns, :to_ipc, :schema] do
      assert_raise ExArrow.Error, advice, fn -> call(caller, RecordBatch, function, [batch]) end
    end

    assert_raise ArgumentError, advice, fn -> call(caller, Query, :from, [batch]) end
    assert File.ls!(dir) == []
  end

  test "a batch from another VM is refused also when neither has a name" do
    {:ok, batch} = ExArrow.Test.ChildVM.call([], RecordBatch, :from_map, [%{"x" => [1]}])
    assert_raise ExArrow.Error, ~r/made on another node/, fn -> RecordBatch.to_maps(batch) end
  end

  test "the example prints the same rows with and without a node" do
    ebin = Application.app_dir(:ex_arrow, "ebin")
    assert {output, 0} = System.cmd("elixir", ["-pa", ebin, "examples/cluster.exs"])
    assert [_, whole, reduced] = String.split(output, ~r/^\S.*$/m)

    assert {length(lines(whole, "shares")), length(lines(reduced, "shares"))} == {3, 2}
    assert [_, _, _] = rows = lines(whole, "revenue")
    assert lines(reduced, "revenue") == rows
  end

  defp lines(text, word), do: for(line <- String.split(text, "\n"), line =~ word, do: line)
end
