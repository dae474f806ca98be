defmodule ExArrow.Query.WindowsTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  @xs [30, 10, nil, 30, 20, 10]
  @names ["a", "b", nil, "d", "e", "f"]

  defp expected do
    [
      {E.expr(row_number()), [1, 2, 3, 4, 5, 6]},
      {E.expr(rank(x)), [4, 1, nil, 4, 3, 1]},
      {E.expr(rank(desc(x))), [1, 4, nil, 1, 3, 4]},
      {E.expr(dense_rank(x)), [3, 1, nil, 3, 2, 1]},
      {E.expr(dense_rank(desc(s))), [5, 4, nil, 3, 2, 1]},
      {E.expr(percent_rank(x)), [0.75, 0.0, nil, 0.75, 0.5, 0.0]},
      {E.expr(cume_dist(x)), [1.0, 0.4, nil, 1.0, 0.6, 0.4]},
      {E.expr(ntile(x, 3)), [2, 1, nil, 3, 2, 1]},
      {E.expr(ntile(x, 4)), [3, 1, nil, 4, 2, 1]},
      {E.expr(ntile(desc(x), 2)), [1, 2, nil, 1, 1, 2]},
      {E.expr(ntile(x, 9)), [4, 1, nil, 5, 3, 2]},
      {E.expr(lag(s)), [nil, "a", "b", nil, "d", "e"]},
      {E.expr(lag(x, 0)), @xs},
      {E.expr(lag(x, 9)), List.duplicate(nil, 6)},
      {E.expr(lead(s, 2)), [nil, "d", "e", "f", nil, nil]},
      {E.expr(cumsum(x)), [30, 40, nil, 70, 90, 100]},
      {E.expr(cummean(x)), [30.0, 20.0, nil, 70 / 3, 22.5, 20.0]},
      {E.expr(cummin(x)), [30, 10, nil, 10, 10, 10]},
      {E.expr(cummax(s)), @names},
      {E.expr(roll_sum(x, 1)), @xs},
      {E.expr(roll_sum(x, 3)), [nil, nil, 40, 40, 50, 60]},
      {E.expr(roll_mean(x, 2)), [nil, 20.0, 10.0, 30.0, 25.0, 15.0]},
      {E.expr(roll_min(x, 2)), [nil, 10, 10, 30, 20, 10]},
      {E.expr(roll_max(x, 3)), [nil, nil, 30, 30, 30, 30]},
      {E.expr(x - lag(cummin(x))), [nil, -20, nil, nil, 10, 0]},
      {E.expr(rank(x - mean(x))), [4, 1, nil, 4, 3, 1]}
    ]
  end

  test "explain names windows as the language does" do
    query = Query.mutate(table(x: [1]), a: cumsum(x), b: roll_sum(x, 2), c: dense_rank(desc(x)))
    for name <- ~w[cumsum( roll_sum( dense_rank(], do: assert(Query.explain(query) =~ name)
  end

  test "windows follow dplyr" do
    q = table(x: @xs, s: @names)

    for {window, answers} <- expected() do
      assert {window, values(q, ^window)} === {window, answers}
    end
  end

  test "each group has its own window, and the rows keep their order" do
    twice = &Enum.flat_map(&1, fn value -> [value, value] end)
    groups = Enum.flat_map(@xs, fn _ -> [nil, "a"] end)
    q = Query.group_by(table(g: groups, x: twice.(@xs), s: twice.(@names)), :g)

    for {window, answers} <- expected() do
      assert {window, values(q, ^window)} === {window, twice.(answers)}
    end
  end

  test "windows over no rows give no rows" do
    q = Query.filter(table(x: @xs, s: @names), x > 99)
    for {window, _answers} <- expected(), do: assert(values(q, ^window) == [])
  end

  test "windows see the order that arrange gave, not a later one" do
    q = table(x: [2, 3, 1]) |> Query.arrange(desc: x) |> Query.mutate(so_far: cumsum(x))
    assert rows(Query.arrange(q, x)) == [[1, 6], [2, 5], [3, 3]]
    assert rows(Query.head(Query.mutate(q, next: lead(x)), 1)) == [[3, 3, 2]]
  end

  test "a value that has left a rolling window leaves no trace" do
    q = table(x: [:infinity, :nan, 1.0e30, 1.0, 2.0, 3.0])
    assert values(q, roll_sum(x, 2)) == [nil, :nan, :nan, 1.0e30, 3.0, 5.0]
    assert values(q, roll_mean(x, 2)) == [nil, :nan, :nan, 5.0e29, 1.5, 2.5]
  end

  test "a size must be a fitting literal" do
    q = table(x: [1])

    for window <- [
          E.expr(lag(x, -1)),
          E.expr(lead(x, x)),
          E.expr(ntile(x, 0)),
          E.expr(roll_sum(x, 0)),
          E.expr(roll_min(x, 1.5)),
          E.expr(desc(x))
        ] do
      {:call, name, _arguments} = window.node
      assert_raise ArgumentError, ~r/#{name}/, fn -> Query.mutate(q, y: ^window) end
    end
  end
end
