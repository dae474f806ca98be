defmodule ExArrow.Query.PushdownTest do
  use ExArrow.Test.Query.Case, async: true

  # 20 files of 4 row groups, sorted by id.
  setup_all do: %{q: dataset("sorted")}

  defp figures(query), do: elem(measure(query), 1)
  defp ids(batch), do: RecordBatch.column(batch, "id")

  test "only the columns that the result needs are read", %{q: q} do
    pages = &figures(&1).pages_read
    one_column = pages.(Query.select(q, :x))
    assert one_column * 5 < pages.(q)

    for query <- [
          Query.summarise(q, total: sum(x)),
          q |> Query.mutate(unused: upcase(t), y: x * 2) |> Query.select(:y),
          q |> Query.arrange(x) |> Query.select(:x),
          Query.distinct(q, :x)
        ] do
      assert pages.(query) <= one_column
    end
  end

  test "a filter prunes files and row groups, through the verbs before it", %{q: q} do
    for query <- [
          Query.filter(q, p == 3 and id in 6_600..6_602),
          q
          |> Query.rename(id: :k)
          |> Query.filter(p == 3, k in 6_600..6_602)
          |> Query.rename(k: :id),
          q
          |> Query.mutate(y: x + 1)
          |> Query.arrange(id)
          |> Query.filter(p == 3, id in 6_600..6_602),
          q |> Query.count([:p, :id]) |> Query.filter(p == 3, id in 6_600..6_602)
        ] do
      {batch, figures} = measure(query)
      assert ids(batch) == [6_600, 6_601, 6_602]
      assert %{fragments_scanned: 1, row_groups_selected: 1, row_groups_skipped: 3} = figures
    end
  end

  test "head stops the scan", %{q: q} do
    {batch, figures} = measure(q |> Query.mutate(y: x + 1) |> Query.head(3))
    assert {ids(batch), figures.fragments_scanned} == {[0, 1, 2], 1}

    {batch, figures} = measure(q |> Query.filter(rem(id, 2) == 1) |> Query.head(2))
    assert {ids(batch), figures.fragments_scanned} == {[1, 3], 1}

    assert Query.pull(Query.head(Query.bind_rows(q, dataset("unreadable")), 2), :id) == [0, 1]
    assert Query.pull(Query.head(dataset("unreadable"), 0), :id) == []
  end

  test "a top-k skips the row groups that cannot reach it", %{q: q} do
    for query <- [Query.slice_min(q, :id, 2), q |> Query.arrange(id) |> Query.head(2)] do
      {batch, figures} = measure(query)
      assert ids(batch) == [0, 1]
      assert figures.row_groups_selected < 60
    end
  end

  test "the keys of a small side prune the large side of a join", %{q: q} do
    keys = table(id: [6_600, 6_601])

    for query <- [Query.join(q, keys), Query.join(keys, q), Query.join(q, keys, how: :semi)] do
      {batch, figures} = measure(query)
      assert {Enum.sort(ids(batch)), figures.row_groups_selected} == {[6_600, 6_601], 1}
    end
  end

  test "a count without a filter on data reads only footers" do
    q = dataset("unreadable")

    assert rows(Query.count(q)) == [[180]]
    assert summary(Query.mutate(q, y: x + 1), n()) == [180]
    assert rows(q |> Query.filter(p > 0) |> Query.count()) == [[120]]
    assert rows(Query.count(q, :p)) == [[0, 60], [1, 60], [2, 60]]
  end

  test "explain shows the files and columns that would be read, and reads no page" do
    text =
      dataset("unreadable")
      |> Query.rename(x: :amount)
      |> Query.filter(p == 1 and id > 3)
      |> Query.summarise(total: sum(amount))
      |> Query.explain()

    assert text =~ "unreadable"
    assert text =~ "1 of 3 files"
    assert text =~ ~r/columns.*\bx\b/
    refute text =~ ~r/columns.*\bt\b/
  end
end
