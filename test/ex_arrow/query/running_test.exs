defmodule ExArrow.Query.RunningTest do
  use ExArrow.Test.Query.Case, async: true

  alias ExArrow.Test.Telemetry

  defp ids(batches), do: Enum.flat_map(batches, &RecordBatch.column(&1, "id"))

  test "a query starts from a dataset, a scanner or a batch, and from nothing else" do
    dataset = Dataset.open!(Path.join(data_dir(), "small"))
    {:ok, scanner} = Scanner.new(dataset, columns: ["id"], filter: {:gt, "id", 9}, limit: 4)

    assert ids(Query.from(dataset)) == Enum.to_list(0..179)
    assert ids(Query.filter(scanner, id > 11)) == [12, 13]
    assert ids(Query.from(Query.collect(scanner))) == [10, 11, 12, 13]
    assert_raise ArgumentError, ~r/Dataset.open!/, fn -> Query.from("sales") end
  end

  test "it runs any number of times, in any process, also after being serialised" do
    q = dataset("small") |> Query.filter(id < 3) |> Query.arrange(desc: id)
    copy = :erlang.binary_to_term(:erlang.term_to_binary(q))
    results = Task.async_stream([q, q, copy, copy], &ids/1)
    assert Enum.to_list(results) == List.duplicate({:ok, [2, 1, 0]}, 4)
  end

  test "an empty result has no batches, and collects to one with its columns" do
    q = dataset("small") |> Query.filter(id < 0) |> Query.mutate(y: m * 2)
    {:ok, stream} = Query.to_stream(q)

    assert {ExArrow.Stream.schema(stream), Enum.to_list(stream)} == {{:ok, Query.schema(q)}, []}
    assert Query.collect(q).num_rows == 0
    assert types(Query.collect(q)) == types(q)
  end

  test "batches have the schema that the query promised" do
    grouped = Query.group_by(dataset("small"), [:s, :p])

    for q <- [
          Query.mutate(grouped, a: upcase(s), c: lag(s), e: sum(m), h: rank(f)),
          Query.summarise(grouped, a: min(t), c: n(), e: mean(m)),
          Query.join(grouped, dataset("lookup"), on: :s, how: :full)
        ],
        batch <- q do
      assert RecordBatch.schema(batch) == Query.schema(q)
      assert batch.num_rows > 0
    end
  end

  test "one start and one stop event tell the rows and the spilled bytes" do
    dir = watched_dir()
    q = dataset("small") |> Query.filter(id < 7) |> Query.arrange(x)
    {:ok, stream} = Query.to_stream(q, spill_dir: dir)

    assert_received {[:ex_arrow, :query, :start], %{system_time: _}, start}
    assert %{verbs: [:filter, :arrange], roots: [root], memory_limit: nil} = start
    assert root == Path.join(data_dir(), "small")

    Stream.run(stream)
    ExArrow.Stream.close(stream)
    assert_received {[:ex_arrow, :query, :stop], measurements, stop}
    assert %{rows_emitted: 7, spilled_bytes: 0, duration: _} = measurements
    assert {stop.status, stop.telemetry_span_context} == {:ok, start.telemetry_span_context}
    refute_received {[:ex_arrow, :query, _event], _measurements, _metadata}
  end

  test "halting an enumeration closes its stream" do
    verbs = [:head, :ungroup, :head]
    Telemetry.forward([[:ex_arrow, :query, :stop]], &(&1.verbs == verbs))
    q = dataset("large") |> Query.head(299_999) |> Query.ungroup() |> Query.head(299_998)

    assert [%{"id" => 0}] = Enum.take(ExArrow.rows(q), 1)
    assert_received {[:ex_arrow, :query, :stop], _measurements, %{status: :closed}}
  end

  test "a file's error names it, after the rows before it" do
    {:ok, stream} = Query.to_stream(Query.bind_rows(table(id: [7]), dataset("unreadable")))

    assert ids([ExArrow.Stream.next(stream)]) == [7]
    assert {:error, message} = ExArrow.Stream.next(stream)
    assert message =~ "unreadable/p=0/0.parquet"

    assert_raise ExArrow.Error, ~r/unreadable.*0\.parquet/, fn ->
      dataset("unreadable") |> Query.count(:s) |> Query.pull(:n)
    end
  end

  test "wrong options are refused" do
    q = table(id: [1])
    assert {:error, "unknown option :memory" <> _} = Query.to_stream(q, memory: 1)
    assert {:error, "expected option :memory_limit" <> _} = Query.to_stream(q, memory_limit: "1G")
    assert_raise ExArrow.Error, ~r/:spill_dir/, fn -> Query.collect(q, spill_dir: 1) end
  end

  test "a query over another node's batch says how to move it" do
    # A reference in the external term format, as it arrives from that node.
    foreign = :erlang.binary_to_term(<<131, 90, 3::16, 119, 7, "other@x", 1::32, 1::96>>)
    q = Query.join(dataset("small"), %{table(id: [1]) | plan: {:batch, foreign}})
    advice = ~r/other@x.*to_ipc/

    assert {:error, message} = Query.to_stream(q)
    assert message =~ advice

    for run <- [&Query.collect/1, &Query.dim/1, &Query.explain/1, &Enum.to_list/1] do
      assert_raise ExArrow.Error, advice, fn -> run.(q) end
    end

    batch = %{Query.collect(table(id: [1])) | resource: foreign}
    assert_raise ArgumentError, advice, fn -> Query.from(batch) end
  end

  @tag :tmp_dir
  test "verbs and inspect need no file, and show no secret", %{tmp_dir: dir} do
    File.cp_r!(Path.join(data_dir(), "small"), dir)
    dataset = %{Dataset.open!(dir) | storage: [{"secret_access_key", "hunter2"}]}
    File.rm_rf!(dir)

    q = dataset |> Query.filter(id > 1) |> Query.select([:id, :d]) |> Query.group_by(:d)
    text = inspect(q, width: :infinity)

    assert text ==
             "#ExArrow.Query<from: [#{inspect(dir)}], verbs: [:filter, :select, :group_by], " <>
               ~s|groups: ["d"], columns: ["id": :int64, "d": :date32]>|

    error = assert_raise ArgumentError, fn -> Query.bind_rows([{:ok, q}]) end
    refute error.message =~ "hunter2"
  end

  test "glimpse shows a line for each column, whatever it holds" do
    q =
      table([
        {"m", {{:decimal128, 5, 2}, [decimal(-5, -2), nil]}},
        {"a\nb", [~D[2026-01-02], nil]},
        {"s", ["x\ny", String.duplicate("long ", 99)]}
      ])

    assert [rows, columns, groups, decimals, dates, texts] =
             q
             |> Query.group_by(:m)
             |> Query.slice_head(1)
             |> Query.glimpse()
             |> String.split("\n")

    assert [rows, columns, groups] == ["Rows: ?", "Columns: 3", "Groups: m"]
    assert decimals == "m       {:decimal128, 5, 2}  -0.05, nil"
    assert dates == ~S("a\nb"  date32               2026-01-02, nil)
    assert texts =~ ~S("x\ny", "long long) and String.length(texts) == 100
  end
end
