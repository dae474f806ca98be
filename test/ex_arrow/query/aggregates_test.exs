defmodule ExArrow.Query.AggregatesTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  # The groups have several values, one value, and none.
  setup do
    q =
      table(
        g: [2, 1, 1, 3, 1, 1, 1, 1],
        x: {:int8, [5, nil, 100, nil, 1, 100, 3, nil]},
        s: ["e", nil, "b", nil, "a", "c", "b", nil],
        b: [true, nil, true, nil, false, true, true, nil]
      )

    %{q: q, grouped: Query.group_by(q, :g)}
  end

  defp expected do
    [
      {E.expr(n()), [6, 1, 1]},
      {E.expr(count(x)), [4, 1, 0]},
      {E.expr(n_distinct(x)), [3, 1, 0]},
      {E.expr(n_distinct(s)), [3, 1, 0]},
      {E.expr(sum(x)), [204, 5, nil]},
      {E.expr(mean(x)), [51.0, 5.0, nil]},
      {E.expr(min(x)), [1, 5, nil]},
      {E.expr(max(s)), ["c", "e", nil]},
      {E.expr(round(var(x), 6)), [3202.0, nil, nil]},
      {E.expr(round(sd(x), 3)), [56.586, nil, nil]},
      {E.expr(median(x)), [51.5, 5.0, nil]},
      {E.expr(quantile(x, 0.25)), [2.5, 5.0, nil]},
      {E.expr(quantile(x, 1)), [100.0, 5.0, nil]},
      {E.expr(first(s)), ["b", "e", nil]},
      {E.expr(last(x)), [3, 5, nil]},
      {E.expr(any(b)), [true, true, nil]},
      {E.expr(all(b)), [false, true, nil]},
      {E.expr(sum(x * 2) - min(x) + g), [408, 7, nil]}
    ]
  end

  test "aggregates skip nil, and give one row for each group, sorted by key", %{grouped: q} do
    for {aggregate, answers} <- expected() do
      assert {aggregate, summary(q, ^aggregate)} === {aggregate, answers}
    end
  end

  test "in mutate, each row gets its group's value", %{grouped: q} do
    for {aggregate, answers} <- expected() do
      each_row = Enum.map(Query.pull(q, :g), &Enum.at(answers, &1 - 1))
      assert {aggregate, values(q, ^aggregate)} === {aggregate, each_row}
    end
  end

  test "over no rows, counts are 0 and the others nil", %{q: q, grouped: grouped} do
    {counts, others} = expected() |> Enum.drop(-1) |> Enum.map(&elem(&1, 0)) |> Enum.split(4)

    for empty <- [Query.head(q, 0), Query.filter(q, g > 9)] do
      for count <- counts, do: assert(summary(empty, ^count) == [0])
      for other <- others, do: assert(summary(empty, ^other) == [nil])
    end

    assert summary(Query.head(grouped, 0), n()) == []
  end

  test "later entries see earlier ones, and the result is ungrouped", %{grouped: q} do
    result = Query.summarize(q, x: sum(x), twice: x * 2, one: 1)
    assert rows(result) == [[1, 204, 408, 1], [2, 5, 10, 1], [3, nil, nil, 1]]
    assert Query.groups(result) == []
  end

  test "the same aggregate can be asked for twice", %{q: q} do
    assert rows(Query.summarise(q, a: sum(x), b: sum(x), c: n(), d: n())) == [[209, 209, 8, 8]]
  end

  test "an aggregate can use another, or a window", %{grouped: q} do
    assert summary(q, max(x - mean(x))) == [49.0, 0.0, nil]
    assert summary(q, max(cumsum(x))) == [204, 5, nil]
  end

  test "the sum of a condition counts its true rows", %{grouped: q} do
    assert summary(q, sum(x > 2)) == [3, 1, nil]
  end

  test "first and last follow the current row order", %{q: q} do
    sorted = Query.arrange(q, desc: s)
    assert rows(Query.summarise(sorted, a: first(x), b: last(x))) == [[5, 1]]
  end

  test "an entry that is not one value for each group is refused", %{grouped: q} do
    assert_raise ArgumentError, ~r/"x"/, fn -> Query.summarise(q, y: x + 1) end
    assert_raise ArgumentError, ~r/cumsum|"x"/, fn -> Query.summarise(q, y: cumsum(x)) end
    assert_raise ArgumentError, ~r/quantile/, fn -> Query.summarise(q, y: quantile(x, 1.5)) end
    assert_raise ArgumentError, ~r/"g"/, fn -> Query.summarise(q, g: n()) end
  end

  test "a sum never wraps" do
    for {type, most} <- [int64: 2 ** 63 - 1, uint64: 2 ** 64 - 1],
        q = table(g: [1, 1], x: {type, [most, 1]}),
        q <- [q, Query.group_by(q, :g)],
        run <-
          [&summary(&1, sum(x)), &values(&1, sum(x)), &values(&1, cumsum(x))] ++
            [&values(&1, roll_sum(x, 2))] do
      assert_raise ExArrow.Error, ~r/overflow/i, fn -> run.(q) end
    end

    wide = {{:decimal128, 38, 0}, List.duplicate(decimal(10 ** 38 - 1, 0), 4)}
    assert_raise ExArrow.Error, ~r/overflow/i, fn -> summary(table(x: wide), sum(x)) end
  end

  test "large values do not spoil a mean, a median or a variance" do
    q = table(x: [2 ** 63 - 1, 2 ** 63 - 1], y: [1.0e9 + 1, 1.0e9 + 3])

    assert rows(Query.summarise(q, a: mean(x), b: median(x), c: var(y))) == [
             [2.0 ** 63, 2.0 ** 63, 2.0]
           ]
  end

  test "result types" do
    q =
      table(
        u: {:uint8, [200, 200]},
        f: {:float32, [0.5, 0.5]},
        m: {{:decimal128, 3, 2}, [decimal(999, -2), decimal(999, -2)]},
        d: [~D[2026-01-02], ~D[2026-01-01]]
      )

    result = Query.summarise(q, a: sum(u), b: sum(f), c: sum(m), e: mean(m), h: min(d))
    assert types(result) == [:int64, :float64, {:decimal128, 38, 2}, :float64, :date32]
    assert rows(result) == [[400, 1.0, decimal(1998, -2), 9.99, ~D[2026-01-01]]]
  end
end
