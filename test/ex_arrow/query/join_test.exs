defmodule ExArrow.Query.JoinTest do
  use ExArrow.Test.Query.Case, async: true

  setup do
    %{
      left: table(k: [1, 2, 2, nil], v: ~w(a b c d)),
      right: table(v: ~w(w x y z), k: [2, 2, 3, nil])
    }
  end

  @matched [[2, "b", "w"], [2, "b", "x"], [2, "c", "w"], [2, "c", "x"]]

  defp joined(left, right, opts), do: Enum.sort(rows(Query.join(left, right, opts)))

  test "each kind of join, where nil matches nothing", %{left: left, right: right} do
    {only_left, only_right} = {[[1, "a", nil], [nil, "d", nil]], [[3, nil, "y"], [nil, nil, "z"]]}

    for {how, expected} <- [
          inner: @matched,
          left: @matched ++ only_left,
          right: @matched ++ only_right,
          full: @matched ++ only_left ++ only_right,
          outer: @matched ++ only_left ++ only_right,
          semi: [[2, "b"], [2, "c"]],
          anti: [[1, "a"], [nil, "d"]]
        ] do
      assert joined(left, right, on: :k, how: how) == Enum.sort(expected)
    end
  end

  test "nils_equal matches nil with nil", %{left: left, right: right} do
    join = &joined(left, right, on: :k, how: &1, nils_equal: true)

    assert join.(:inner) == @matched ++ [[nil, "d", "z"]]
    assert join.(:full) == [[1, "a", nil]] ++ @matched ++ [[3, nil, "y"], [nil, "d", "z"]]
    assert join.(:semi) == [[2, "b"], [2, "c"], [nil, "d"]]
    assert join.(:anti) == [[1, "a"]]
  end

  test "an empty side", %{left: left, right: right} do
    for empty <- [Query.head(right, 0), Query.filter(right, k > 9)] do
      for {how, count} <- [inner: 0, left: 4, right: 0, full: 4, semi: 0, anti: 4] do
        assert length(joined(left, empty, on: :k, how: how)) == count
      end

      for {how, count} <- [inner: 0, left: 0, right: 4, full: 4, semi: 0, anti: 0] do
        assert length(joined(empty, left, on: :k, how: how)) == count
      end

      assert joined(left, empty, how: :cross) == []
    end
  end

  test "a cross join gives every pair" do
    query = Query.join(table(a: [1, 2]), table(a: [3, 4]), how: :cross)
    assert Query.names(query) == ["a", "a_right"]
    assert Enum.sort(rows(query)) == [[1, 3], [1, 4], [2, 3], [2, 4]]
  end

  test "keys take every usual spelling", %{left: left, right: right} do
    renamed = Query.rename(right, k: :key)

    for on <- [[k: :key], [{"k", "key"}], {:k, "key"}, %{"k" => :key}] do
      assert Query.names(Query.join(left, renamed, on: on)) == ~w(k v v_right)
      assert joined(left, renamed, on: on) == @matched
    end

    for on <- [:k, "k", ["k"], [:k, k: :k]], do: assert(joined(left, right, on: on) == @matched)
    assert joined(left, Query.rename(right, v: :w), []) == @matched
  end

  test "several keys must all match" do
    left = table(a: [1, 1, 2], b: ["x", "y", "x"])
    assert joined(left, table(b: ["x", "y"], a: [1, 2]), on: [:a, :b]) == [[1, "x"]]
  end

  test "keys of different types match by value" do
    assert joined(table(k: {:int8, [1, -1]}), table(k: {:uint64, [1, 2 ** 64 - 1]}), how: :semi) ==
             [[1]]

    assert joined(table(k: {:int8, [1]}), table(k: [1, 1000]), how: :full) == [[1], [1000]]
  end

  test "a suffix never hides another column" do
    left = table(k: [1], v: [2], v_right: [3])
    query = Query.join(left, table(k: [1], v: [4]), on: :k)
    assert length(Enum.uniq(Query.names(query))) == 4
    assert rows(query) == [[1, 2, 3, 4]]
  end

  test "a filter after an outer join sees its nils", %{left: left, right: right} do
    query = left |> Query.join(right, on: :k, how: :full) |> Query.filter(is_nil(v) or k == 1)
    assert Enum.sort(rows(query)) == [[1, "a", nil], [3, nil, "y"], [nil, nil, "z"]]
  end

  test "wrong options are refused", %{left: left, right: right} do
    for {opts, message} <- [
          {[by: :k], ~r/unknown option :by/},
          {[how: :sideways], ~r/:how/},
          {[on: []], ~r/no keys/},
          {[on: 1], ~r/a column/},
          {[on: :k, how: :cross], ~r/takes no :on/}
        ] do
      assert_raise ArgumentError, message, fn -> Query.join(left, right, opts) end
    end

    assert_raise ArgumentError, ~r/no keys/, fn -> Query.join(left, table(z: [1])) end
  end
end
