defmodule ExArrow.Query.ColumnsTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  setup do: %{q: table(id: [1, 2], total: [1.5, 2.5], tax: [0.5, nil], name: ["a", "b"])}

  test "select takes names, positions, ranges, patterns and tests", %{q: q} do
    for selection <- [
          [:total, "tax"],
          [[:total], :tax, :total],
          [1, -2],
          1..2,
          ~r/^t/,
          &String.starts_with?(&1, "t")
        ] do
      assert rows(Query.select(q, selection)) == [[1.5, 0.5], [2.5, nil]]
      assert rows(Query.discard(q, selection)) == [[1, "a"], [2, "b"]]
    end

    assert rows(Query.select(q, [:name, :id])) == [["a", 1], ["b", 2]]
  end

  test "a selection that leaves nothing, or matches nothing, is refused", %{q: q} do
    assert_raise ArgumentError, ~r/column/, fn -> Query.select(q, []) end
    assert_raise ArgumentError, ~r/column/, fn -> Query.discard(q, 0..3) end
    assert_raise ArgumentError, ~r/matches a column/, fn -> Query.group_by(q, ~r/^z/) end
    assert_raise ArgumentError, ~r/position below 4/, fn -> Query.select(q, 4) end
  end

  test "group columns stay, and follow a rename", %{q: q} do
    grouped = Query.group_by(q, :name)
    assert Query.names(Query.select(grouped, :id)) == ["name", "id"]
    assert Query.groups(Query.rename(grouped, name: :key)) == ["key"]
    assert Query.pull(grouped, :id) == [1, 2]
    assert_raise ArgumentError, ~r/name/, fn -> Query.discard(grouped, :name) end
  end

  test "rename applies all pairs at once, and refuses a clash", %{q: q} do
    swapped = Query.rename(q, id: :name, name: "id")
    assert Query.names(swapped) == ~w(name total tax id)
    assert Query.pull(swapped, :id) == ["a", "b"]
    assert Query.names(Query.rename(q, %{"tax" => "a b"})) == ["id", "total", "a b", "name"]
    assert_raise ArgumentError, ~r/total/, fn -> Query.rename(q, id: :total) end
    assert_raise ArgumentError, ~r/old_name: :new_name/, fn -> Query.rename(q, [:id]) end
  end

  test "relocate", %{q: q} do
    assert Query.names(Query.relocate(q, [:name, :tax])) == ~w(name tax id total)
    assert Query.names(Query.relocate(q, :name, before: "total")) == ~w(id name total tax)
    assert hd(rows(Query.relocate(q, :id, after: -1))) == [1.5, 0.5, "a", 1]
    assert Query.names(Query.relocate(q, [:id, :tax], after: :tax)) == ~w(total id tax name)

    assert_raise ArgumentError, ~r/not both/, fn ->
      Query.relocate(q, :id, before: 1, after: 2)
    end
  end

  test "mutate replaces in place, appends, and lets later entries see earlier ones", %{q: q} do
    q = Query.mutate(q, id: id * 10, next: id + 1, id: next * 2, one: 1)
    assert Query.names(q) == ~w(id total tax name next one)
    assert rows(Query.select(q, [:id, :next, :one])) == [[22, 11, 1], [42, 21, 1]]
  end

  test "mutate takes computed names and pinned lists", %{q: q} do
    {name, entries} = {"a b", [{"a b", E.expr(id + 1)}, c: "text"]}

    for query <- [
          Query.mutate(q, ^entries),
          Query.mutate(q, [{^name, id + 1}, c: "text"]),
          Query.mutate(q, "a b": id + 1, c: "text")
        ] do
      assert rows(Query.select(query, ["a b", :c])) == [[2, "text"], [3, "text"]]
    end

    assert rows(Query.mutate(q, ^[])) == rows(q)
  end

  test "an entry without a name does not compile" do
    assert_raise CompileError, ~r/needs a name/, fn ->
      Code.eval_string("require ExArrow.Query; ExArrow.Query.mutate(:q, a + 1)")
    end
  end

  test "any text is a column name, through every kind of verb" do
    for name <- ["a.b", "Total", "naïve", ~s(a"b), "a b", "", "__row", "sum(x)", "left.x"] do
      q = table([{name, [2, 1, 2]}, {"total", [1, 2, 3]}])

      result =
        q
        |> Query.join(Query.distinct(q, name), on: name)
        |> Query.arrange(desc: col(^name), asc: total)
        |> Query.group_by(name)
        |> Query.mutate(so_far: cumsum(total))
        |> Query.summarise(most: max(so_far))

      assert {Query.names(result), rows(result)} == {[name, "most"], [[1, 2], [2, 4]]}
    end
  end

  test "struct fields are reached with a dot, and a nil struct has nil fields" do
    type = {:struct, [{"score", :int64}]}
    q = table(meta: {type, [%{"score" => 1}, nil, %{"score" => 5}]}, score: [7, 8, 9])

    assert values(q, meta.score + score) == [8, nil, 14]
    assert Query.pull(Query.filter(q, meta.score > 1), :score) == [9]
    assert_raise ArgumentError, ~r/score/, fn -> Query.filter(q, meta.scor > 1) end
  end

  test "nested columns pass through sorts, joins, windows and slices" do
    q = table(id: [2, 1], tags: {{:list, :utf8}, [["x", nil], nil]})

    assert rows(Query.arrange(q, id)) == [[1, nil], [2, ["x", nil]]]
    assert values(q, lag(tags)) == [nil, ["x", nil]]
    assert rows(Query.join(table(id: [2]), q)) == [[2, ["x", nil]]]
    assert rows(Query.distinct(q, :id, keep_all: true)) == rows(q)
    assert rows(Query.slice_tail(q, 2)) == rows(q)
  end

  test "every verb refuses an unknown column at once, and names the nearest", %{q: q} do
    for mistake <- [
          fn -> Query.select(q, :totl) end,
          fn -> Query.discard(q, :totl) end,
          fn -> Query.rename(q, totl: :x) end,
          fn -> Query.relocate(q, :totl) end,
          fn -> Query.relocate(q, :id, after: :totl) end,
          fn -> Query.mutate(q, x: totl + 1) end,
          fn -> Query.filter(q, totl > 1) end,
          fn -> Query.arrange(q, desc: totl) end,
          fn -> Query.group_by(q, :totl) end,
          fn -> Query.slice_min(q, :totl, 1) end,
          fn -> Query.slice_max(q, :totl, 1) end,
          fn -> Query.summarise(q, x: sum(totl)) end,
          fn -> Query.count(q, :totl) end,
          fn -> Query.distinct(q, :totl) end,
          fn -> Query.join(q, q, on: [total: :totl]) end,
          fn -> Query.join(q, q, on: [totl: :total]) end,
          fn -> Query.pull(q, :totl) end
        ] do
      assert_raise ArgumentError, ~r/unknown field.*totl.*did you mean.*total/i, mistake
    end
  end

  test "a wrong type is refused at the verb", %{q: q} do
    for mistake <- [
          fn -> Query.filter(q, name > 1) end,
          fn -> Query.filter(q, id) end,
          fn -> Query.filter(q, name in 1..3) end,
          fn -> Query.filter(q, id in ["1"]) end,
          fn -> Query.mutate(q, x: name + 1) end,
          fn -> Query.mutate(q, x: name <> id) end,
          fn -> Query.mutate(q, x: upcase(id)) end,
          fn -> Query.mutate(q, x: year(name)) end,
          fn -> Query.mutate(q, x: if(id > 1, do: id, else: name)) end,
          fn -> Query.mutate(q, x: cumsum(name)) end,
          fn -> Query.summarise(q, x: mean(name)) end,
          fn -> Query.summarise(q, x: any(id)) end,
          fn -> Query.join(q, q, on: [id: :name]) end,
          fn -> Query.bind_rows([q, table(id: ["x"])]) end
        ] do
      assert_raise ArgumentError, ~r/type mismatch/, mistake
    end
  end
end
