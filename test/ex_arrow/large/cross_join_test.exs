defmodule ExArrow.Large.CrossJoinTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  # A batch this long is paired whole with each row of the other side.
  @whole_rows 4096

  # A side's query, and its rows.
  defp draw(dir, rows, batch_size) do
    column = fn fun -> for _ <- 1..rows, do: if(chance?(0.7), do: fun.()) end
    text = fn -> String.duplicate("é#{between(0, 9)}", between(0, 8)) end

    columns = [
      id: {:int64, Enum.to_list(1..rows)},
      s: {:utf8, column.(text)},
      flag: {:boolean, column.(fn -> chance?(0.5) end)},
      list: {{:list, :int16}, column.(fn -> Enum.to_list(1..between(0, 3)//1) end)},
      meta: {{:struct, [{"s", :utf8}]}, column.(fn -> %{"s" => text.()} end)}
    ]

    path = "#{dir}/#{System.unique_integer([:positive])}.parquet"
    {:ok, _written} = ExArrow.write(table(columns), path)
    values = for {_name, {_type, values}} <- columns, do: values
    {from(path, batch_size), Enum.zip_with(values, & &1)}
  end

  defp assert_pairs({left, left_rows}, {right, right_rows}, opts \\ []) do
    query = Query.join(left, right, how: :cross)
    expected = for left <- left_rows, right <- right_rows, do: left ++ right
    got = query |> rows(opts) |> Enum.sort_by(&{Enum.at(&1, 0), Enum.at(&1, 5)})

    assert Query.dim(query) == {length(expected), 10}
    assert length(got) == length(expected)
    assert got |> Enum.zip(expected) |> Enum.find(fn {got, row} -> got !== row end) == nil
  end

  test "a long side meets each row of a short one, on the left or the right", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for rows <- [@whole_rows - 1, @whole_rows, @whole_rows + between(1, 900)] do
        long = draw(dir, rows, pick([nil, @whole_rows]))
        short = draw(dir, between(1, 5), pick([nil, 2]))
        assert_pairs(long, short)
        assert_pairs(short, long)
      end
    end)
  end

  test "two short sides fill more than one batch", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      assert_pairs(draw(dir, between(260, 300), nil), draw(dir, between(260, 300), nil))
      assert_pairs(draw(dir, 90, between(1, 40)), draw(dir, 70, between(1, 40)))
    end)
  end

  test "a side that spills is read again for each batch of the other", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      sides = [draw(dir, 4, 2), draw(dir, 3 * @whole_rows, between(3_000, 6_000))]

      for [left, right] <- [sides, Enum.reverse(sides)],
          do: assert_pairs(left, right, memory_limit: 100_000, spill_dir: dir)
    end)
  end

  test "pairs count when a side has no row, or gives no column", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      {rows, few} = {@whole_rows + between(0, 900), between(2, 9)}
      {{long, _rows}, {short, _few}} = {draw(dir, rows, nil), draw(dir, few, nil)}

      for {left, right, ids, times} <- [{long, short, rows, few}, {short, long, few, rows}] do
        pairs = Query.join(left, right, how: :cross)
        assert summary(pairs, sum(id)) == [Enum.sum(1..ids) * times]
        assert summary(pairs, sum(id_right)) == [Enum.sum(1..times) * ids]
        assert summary(pairs, sum(1)) == [rows * few]

        assert left |> Query.join(Query.filter(right, id * 2 == 1), how: :cross) |> rows() == []
        assert left |> Query.filter(id * 2 == 1) |> Query.join(right, how: :cross) |> rows() == []
      end
    end)
  end
end
