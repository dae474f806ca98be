defmodule ExArrow.Query.SummariseNamesTest do
  use ExArrow.Test.Query.Case, async: true

  defp orders, do: table(country: ~w(NZ AU NZ AU), total: [30, 10, 20, nil])

  test "inside an aggregate, a name is the input's column" do
    result = Query.summarise(orders(), total: sum(total), again: sum(total), avg: mean(total))
    assert rows(result) === [[60, 60, 20.0]]
  end

  test "so it is in each group, and in any aggregate" do
    result =
      orders()
      |> Query.group_by(:country)
      |> Query.summarise(
        total: sum(total),
        least: min(total),
        values: count(total),
        middle: median(total),
        doubled: sum(total * 2),
        large: sum(total > 25),
        running: max(cumsum(total)),
        above: max(total - mean(total))
      )

    assert rows(result) === [
             ["AU", 10, 10, 1, 10.0, 20, 0, 10, 0.0],
             ["NZ", 50, 20, 2, 25.0, 100, 1, 50, 5.0]
           ]
  end

  test "outside an aggregate, it is the earlier entry" do
    result = Query.summarise(orders(), total: sum(total), share: max(total) / total)
    assert rows(result) === [[60, 0.5]]
  end

  test "the input's column keeps its type behind an entry of another type" do
    result = Query.summarise(orders(), country: n_distinct(country), last: max(country))
    assert rows(result) === [[2, "NZ"]]
  end

  test "an aggregate of an earlier entry alone is an error" do
    for mistake <- [
          fn -> Query.summarise(orders(), revenue: sum(total), again: sum(revenue)) end,
          fn -> Query.summarise(orders(), revenue: sum(total), again: mean(revenue * 2)) end,
          fn ->
            orders()
            |> Query.group_by(:country)
            |> Query.summarise(revenue: sum(total), best: max(revenue))
          end
        ] do
      assert_raise ArgumentError, ~r/revenue/, mistake
    end
  end

  test "in mutate, an entry replaces the column for the aggregates after it" do
    result = Query.mutate(orders(), total: total * 2, all: sum(total))
    assert Query.pull(result, :all) == [120, 120, 120, 120]
  end
end
