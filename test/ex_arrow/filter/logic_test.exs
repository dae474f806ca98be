defmodule ExArrow.Filter.LogicTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  defp ids(source, filter), do: Scan.column(source, "id", filter)

  defp with_ids([{_, _, values} | _] = columns),
    do: [{"id", :int64, Enum.to_list(0..(length(values) - 1))} | columns]

  test "a key inside an OR leaves every term in force", %{tmp_dir: dir} do
    for {year, ids} <- [{2025, [1, 2, 51, 52]}, {2026, [3, 4, 53, 54]}] do
      columns = [{"id", :int64, ids}, {"amount", :float64, [1.0, -1.0, 1.0, -1.0]}]
      Peers.write!("#{dir}/year=#{year}/part.parquet", columns)
    end

    tuples = {:and, [{:or, [{:eq, "year", 2026}, {:gt, "id", 50}]}, {:gt, "amount", 0}]}
    assert ids(dir, tuples) == [51, 3, 53]
    assert ids(dir, expr((year == 2026 or id > 50) and amount > 0)) == [51, 3, 53]
    assert ids(dir, expr(not (year == 2026 and id > 50))) == [1, 2, 51, 52, 3, 4]
    assert ids(dir, expr(year - id == 2023)) == [2, 3]
  end

  test "a bare boolean key, its negation and a constant all filter", %{tmp_dir: dir} do
    for {text, id} <- Enum.with_index(~w(__HIVE_DEFAULT_PARTITION__ false true)),
        do: Peers.write!("#{dir}/live=#{text}/part.parquet", [{"id", :int64, [id]}])

    dataset = ExArrow.Dataset.open!(dir, partitioning: {:hive, schema: [{"live", :boolean}]})
    assert ids(dataset, E.field("live")) == [2]
    assert ids(dataset, E.not_(E.field("live"))) == [1]
    assert ids(dataset, E.scalar(false)) == []
    assert ids(dataset, E.scalar(true)) == [0, 1, 2]
    assert ids(dataset, expr(1 > 2 or live)) == [2]
  end

  test "a filter applies to every format, on a column that is not projected", %{tmp_dir: dir} do
    columns = with_ids([{"x", :int64, [5, 6, nil]}])
    File.write!("#{dir}/t.csv", "id,x\n0,5\n1,6\n2,\n")
    File.write!("#{dir}/t.ndjson", ~s({"id":0,"x":5}\n{"id":1,"x":6}\n{"id":2}\n))
    Peers.write!("#{dir}/t.parquet", columns)
    Peers.write!("#{dir}/t.arrow", columns, writer: :ipc_file)
    Peers.write!("#{dir}/t.arrows", columns, writer: :ipc_stream)

    for extension <- ~w(parquet arrow arrows csv ndjson) do
      %{batches: [batch]} =
        Scan.run!("#{dir}/t.#{extension}", columns: ["id"], filter: expr(x > 5))

      assert ExArrow.RecordBatch.to_columns(batch) == %{"id" => [1]}
    end
  end

  test "nil follows three-valued logic, in rows and in statistics", %{tmp_dir: dir} do
    pairs = for a <- [true, false, nil], b <- [true, false, nil], do: {a, b}
    {as, bs} = Enum.unzip(pairs)
    columns = with_ids([{"a", :boolean, as}, {"b", :boolean, bs}])

    for rows <- [1, 3, 9] do
      path = Peers.write!("#{dir}/#{rows}.parquet", columns, row_group_size: rows)
      kept = fn filter -> for id <- ids(path, filter), do: Enum.at(pairs, id) end

      assert kept.(expr(a and b)) == [{true, true}]
      assert kept.(expr(not (a or b))) == [{false, false}]

      assert kept.(expr(a or b)) == [
               {true, true},
               {true, false},
               {true, nil},
               {false, true},
               {nil, true}
             ]

      assert kept.(expr(not (a and b))) == [
               {true, false},
               {false, true},
               {false, false},
               {false, nil},
               {nil, false}
             ]

      assert kept.(expr(is_nil(a and b))) == [{true, nil}, {nil, true}, {nil, nil}]
      assert ids(path, expr(a or not a)) == [0, 1, 2, 3, 4, 5]
      assert ids(path, expr(a == a)) == [0, 1, 2, 3, 4, 5]
    end
  end

  test "nil is neither in a list nor out of it", %{tmp_dir: dir} do
    path = Peers.write!("#{dir}/t.parquet", with_ids([{"x", :int64, [1, 2, nil]}]))

    assert ids(path, expr(x not in [1])) == [1]
    assert ids(path, E.in_(E.field("x"), [1, nil])) == [0]
    assert ids(path, E.not_(E.in_(E.field("x"), [1, nil]))) == []
    assert ids(path, E.in_(E.field("x"), [])) == []
    assert ids(path, E.not_(E.in_(E.field("x"), []))) == [0, 1, 2]
  end

  test "a literal on the left means the same as on the right", %{tmp_dir: dir} do
    path = Peers.write!("#{dir}/t.parquet", [{"a", :int32, [-1, 0, 1, nil]}], row_group_size: 1)

    for {op, kept} <- [ne: [-1, 1], eq: [0], lt: [1], lte: [0, 1], gt: [-1], gte: [-1, 0]] do
      assert Scan.column(path, "a", apply(E, op, [E.scalar(0), E.field("a")])) == kept
    end
  end

  test "each column is itself, with its own statistics, whatever its name", %{tmp_dir: dir} do
    names = ["a.b", "Total", "total", "naïve", "score", "two words", ~s(q"uote)]
    flat = for {name, n} <- Enum.with_index(names), do: {name, :int64, [n * 10, n * 10 + 1]}

    nested = [
      {"a", {:struct, [{"b", :int64}]}, [%{"b" => 100}, %{"b" => 101}]},
      {"meta", {:struct, [{"tags", {:list, :int64}}, {"score", :int64}]},
       [%{"tags" => [7], "score" => 200}, %{"tags" => [], "score" => 201}]}
    ]

    fields = [
      {["a", "b"], 101},
      {["meta", "score"], 201} | for({name, _, [_, last]} <- flat, do: {name, last})
    ]

    for {columns, n} <- Enum.with_index([nested ++ flat, flat ++ nested]) do
      path = Peers.write!("#{dir}/#{n}.parquet", with_ids(columns), row_group_size: 1)

      for {field, value} <- fields do
        result = Scan.run!(path, filter: E.eq(E.field(field), E.scalar(value)))

        assert {field, Scan.values(result, "id"), result.stats.row_groups_skipped} ==
                 {field, [1], 1}
      end
    end
  end

  test "a field of a nil struct is nil", %{tmp_dir: dir} do
    type = {:struct, [{"inner", {:struct, [{"x", :int64}]}}]}
    values = [nil, %{"inner" => nil}, %{"inner" => %{"x" => nil}}, %{"inner" => %{"x" => 0}}]
    columns = with_ids([{"s", type, values}])

    for path <- [
          Peers.write!("#{dir}/whole.parquet", columns),
          Peers.write!("#{dir}/split.parquet", columns, row_group_size: 1),
          Peers.write!("#{dir}/t.arrow", columns, writer: :ipc_file)
        ] do
      assert ids(path, expr(s.inner.x == 0)) == [3]
      assert ids(path, expr(is_nil(s.inner.x))) == [0, 1, 2]
      assert ids(path, expr(is_nil(s.inner))) == [0, 1]
      assert ids(path, expr(is_nil(s))) == [0]
      assert ids(path, expr(not is_nil(s))) == [1, 2, 3]
    end
  end

  test "a list is nil only when it is nil, whatever its elements are", %{tmp_dir: dir} do
    columns = with_ids([{"x", {:list, :int64}, [nil, [], [nil], [1]]}])
    path = Peers.write!("#{dir}/t.parquet", columns, row_group_size: 1)

    assert ids(path, expr(is_nil(x))) == [0]
    assert ids(path, expr(not is_nil(x))) == [1, 2, 3]
  end

  describe "a very large filter" do
    setup %{tmp_dir: dir} do
      columns =
        with_ids([{"x", :int64, [0, 1, 40_000, 40_001, nil]}, {"s", :utf8, ~w(0 1 40000 x y)}])

      %{
        path: Peers.write!("#{dir}/t.parquet", columns, row_group_size: 2, write_page_index: true)
      }
    end

    test "of 20,000 ORs or ANDs is answered", %{path: path} do
      evens = for n <- 1..20_000, do: 2 * n
      equals = for n <- evens, do: E.eq(E.field("x"), E.scalar(n))

      assert ids(path, Enum.reduce(equals, &E.or_/2)) == [2]
      assert ids(path, Enum.reduce(equals, &E.or_(&2, &1))) == [2]
      assert ids(path, {:or, for(n <- evens, do: {:eq, "x", n})}) == [2]
      assert ids(path, {:and, for(n <- evens, do: {:ne, "x", n})}) == [0, 1, 3]

      assert ids(path, {:or, for(n <- evens, do: {:and, [{:gte, "x", n}, {:eq, "id", 3}]})}) == [
               3
             ]
    end

    test "with a list of 100,000 is answered", %{path: path} do
      evens = for n <- 1..100_000, do: 2 * n

      assert ids(path, E.in_(E.field("x"), evens)) == [2]
      assert ids(path, E.not_(E.in_(E.field("x"), evens))) == [0, 1, 3]
      assert ids(path, E.in_(E.field("s"), Enum.map(evens, &to_string/1))) == [2]
    end
  end
end
