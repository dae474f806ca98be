defmodule ExArrow.Query.RowsTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  setup do
    q = table(id: [1, 2, 3, 4, 5, 6], g: ["b", "a", "b", nil, "a", "b"], x: [2, nil, 1, 5, 3, 2])
    %{q: q, grouped: Query.group_by(q, :g)}
  end

  defp ids(query), do: Query.pull(query, :id)

  test "filter keeps the rows that are true, however the conditions are spelled", %{q: q} do
    conditions = [E.expr(g == "b"), E.expr(x == 2)]

    for query <- [
          Query.filter(q, g == "b" and x == 2),
          Query.filter(q, [g == "b", x == 2]),
          Query.filter(q, g == "b", x == 2),
          Query.filter(q, g: "b", x: 2),
          Query.filter(q, ^conditions),
          Query.filter(q, ^[g: "b", x: 2]),
          Query.filter(q, ^{:and, [{:eq, "g", "b"}, {:eq, "x", 2}]})
        ] do
      assert ids(query) == [1, 6]
    end

    assert ids(Query.filter(q, x != 2)) == [3, 4, 5]
    assert ids(Query.filter(q, false)) == []
    assert ids(Query.filter(q, ^[])) == ids(q)
  end

  test "filter evaluates aggregates and windows per group, on all of its input", %{grouped: q} do
    assert ids(Query.filter(q, x == max(x))) == [1, 4, 5, 6]
    assert ids(Query.filter(q, id > 1 and n() == 3)) == [3, 6]
    assert ids(Query.filter(q, row_number() == 2)) == [3, 5]
  end

  test "a later filter does not change what an earlier verb saw", %{q: q} do
    assert q |> Query.head(3) |> Query.filter(x == 2) |> ids() == [1]
    assert q |> Query.slice_tail(2) |> Query.filter(x == 2) |> ids() == [6]
    assert q |> Query.distinct(:x, keep_all: true) |> Query.filter(id > 4) |> ids() == [5]
    assert q |> Query.mutate(id: n()) |> Query.filter(x == 5) |> ids() == [6]
  end

  test "a filter protects the verbs after it", %{q: q} do
    safe = Query.filter(q, x != 2)
    assert safe |> Query.filter(div(6, x - 2) > 0) |> ids() == [4, 5]
    assert values(safe, div(6, x - 2)) == [-6, 2, 6]
  end

  test "arrange is stable and puts nil last, both ways", %{q: q, grouped: grouped} do
    assert ids(Query.arrange(q, x)) == [3, 1, 6, 5, 4, 2]
    assert ids(Query.arrange(q, desc: x)) == [4, 5, 1, 6, 3, 2]
    assert ids(Query.arrange(grouped, desc: x)) == [4, 5, 1, 6, 3, 2]
    assert q |> Query.arrange(desc: id) |> Query.arrange(g) |> ids() == [5, 2, 6, 3, 1, 4]
    assert ids(Query.arrange(q, desc: x - mean(x))) == [4, 5, 1, 6, 3, 2]
  end

  test "arrange takes every usual spelling", %{q: q} do
    {name, way, keys} = {"x", :desc, [:g, desc: E.field("x")]}

    for query <- [
          Query.arrange(q, asc: g, desc: x),
          Query.arrange(q, asc: :g, desc: "x"),
          Query.arrange(q, g: :asc, x: :desc),
          Query.arrange(q, [g, desc: x]),
          Query.arrange(q, [asc(g), desc(:x)]),
          Query.arrange(q, g, desc(x)),
          Query.arrange(q, g, x |> desc()),
          Query.arrange(q, :g, desc: col("x")),
          Query.arrange(q, [g, -x]),
          Query.arrange(q, [g, desc: [x]]),
          Query.arrange(q, [g, {^way, ^name}]),
          Query.arrange(q, [~w(g), ^E.expr(desc(x))]),
          Query.arrange(q, ^keys)
        ] do
      assert ids(query) == [5, 2, 1, 6, 3, 4]
    end

    assert_raise ArgumentError, ~r/desc: column/, fn -> Query.arrange(q, down: x) end
    assert_raise ArgumentError, ~r/expected a column/, fn -> Query.arrange(q, 1) end
  end

  test "head ignores groups, and the slices work within them", %{q: q, grouped: grouped} do
    assert ids(Query.head(grouped, 2)) == [1, 2]
    assert ids(Query.slice_head(q, 2)) == [1, 2]
    assert ids(Query.slice_tail(q, 2)) == [5, 6]
    assert ids(Query.slice_head(grouped, 1)) == [1, 2, 4]
    assert ids(Query.slice_tail(grouped, 2)) == [2, 3, 4, 5, 6]

    for verb <- [:head, :slice_head, :slice_tail], query <- [q, grouped] do
      assert ids(apply(Query, verb, [query, 0])) == []
      assert ids(apply(Query, verb, [query, 2 ** 63 - 1])) == ids(q)
      assert_raise ArgumentError, ~r/number of rows/, fn -> apply(Query, verb, [query, -1]) end
    end
  end

  test "slice_min and slice_max sort, and earlier rows win ties", %{q: q, grouped: grouped} do
    assert ids(Query.slice_min(q, :x, 2)) == [3, 1]
    assert ids(Query.slice_max(q, :x, 3)) == [4, 5, 1]
    assert ids(Query.slice_min(q, :x, 2, with_ties: true)) == [3, 1, 6]
    assert ids(Query.slice_max(q, :x, 2 ** 63 - 1)) == [4, 5, 1, 6, 3, 2]
    assert ids(Query.slice_max(q, :x, 0, with_ties: true)) == []
    assert ids(Query.slice_min(grouped, :x, 1)) == [5, 3, 4]
    assert ids(Query.slice_max(grouped, :x, 1, with_ties: true)) == [5, 1, 6, 4]
  end

  test "distinct keeps each first row, in input order", %{q: q, grouped: grouped} do
    assert rows(Query.distinct(q, :g)) == [["b"], ["a"], [nil]]
    assert ids(Query.distinct(q, [:g, :x], keep_all: true)) == [1, 2, 3, 4, 5]
    assert ids(Query.distinct(q, keep_all: true)) == ids(q)
    assert q |> Query.select(:x) |> Query.distinct() |> Query.pull(:x) == [2, nil, 1, 5, 3]
    assert Query.names(Query.distinct(grouped, :x)) == ["g", "x"]
  end

  test "count gives one row for each key, sorted, with nil last", %{q: q, grouped: grouped} do
    assert rows(Query.count(q)) == [[6]]
    assert rows(Query.count(q, :g)) == [["a", 2], ["b", 3], [nil, 1]]
    assert rows(Query.count(grouped)) == rows(Query.count(q, :g))
    assert Query.pull(Query.count(grouped, :x), :n) == [1, 1, 1, 2, 1]
    assert Query.groups(Query.count(grouped)) == []
    assert_raise ArgumentError, ~r/"n"/, fn -> q |> Query.count() |> Query.count(:n) end
  end

  test "bind_rows matches by name, widens, and fills with nil" do
    first = table(a: {:int8, [1]}, b: ["x"])
    second = table(c: [true, false], a: {:int64, [2 ** 40, nil]})
    both = Query.bind_rows([first, second, first])

    assert types(both) == [:int64, :utf8, :boolean]
    assert rows(both) == [[1, "x", nil], [2 ** 40, nil, true], [nil, nil, false], [1, "x", nil]]
    assert rows(Query.bind_rows(first, [second, first])) == rows(both)
    assert rows(Query.bind_rows([table(a: [1]), table(a: [0.5])])) === [[1.0], [0.5]]
    assert_raise ArgumentError, ~r/non-empty list/, fn -> Query.bind_rows([]) end
  end

  test "pipelines built in a loop run", %{q: q} do
    long = Enum.reduce(1..200, q, fn _, q -> Query.mutate(q, id: id + 1) end)
    assert ids(long) == Enum.to_list(201..206)

    stacked = Enum.reduce(2..500, q, fn _, all -> Query.bind_rows(all, q) end)
    assert ids(stacked) == Enum.flat_map(1..500, fn _ -> 1..6 end)
  end
end
