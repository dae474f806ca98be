defmodule ExArrow.Large.WindowTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  # Up to these, each group keeps its own state, and beyond them the rows are sorted.
  @most_groups 1024
  @longest_frame 256

  # Group 0 has nil keys. `k`, `name` and the pair of `high` and `low` give the same groups.
  defp draw(dir, groups, layout, rows) do
    drawn = lay_out(for(_ <- 1..rows, do: skewed(groups)), layout)
    # The last rows make the number of groups exact.
    numbers = drawn ++ Enum.shuffle(0..(groups - 1))
    key = fn fun -> Enum.map(numbers, &if(&1 > 0, do: fun.(&1))) end
    value = fn fun -> Enum.map(numbers, fn _ -> if(chance?(0.8), do: fun.()) end) end

    query =
      table(
        id: Enum.to_list(1..length(numbers)),
        k: {:int64, key.(&(&1 * 7 - 50))},
        name: {:utf8, key.(&String.duplicate("é#{&1}", 1 + rem(&1, 5)))},
        high: {:int16, key.(&div(&1, 30))},
        low: {:float64, key.(&(rem(&1, 30) / 2))},
        x: value.(fn -> between(-1000, 1000) end),
        s: value.(fn -> String.duplicate("#{between(0, 99)}", between(0, 9)) end)
      )

    {:ok, _written} = ExArrow.write(query, "#{dir}/t.parquet", mode: :overwrite)
  end

  defp skewed(groups), do: trunc(groups * :rand.uniform() ** 3)

  defp lay_out(numbers, :mixed), do: Enum.shuffle(numbers)
  defp lay_out(numbers, :sorted), do: Enum.sort(numbers)

  defp lay_out(numbers, :runs),
    do: numbers |> Enum.sort() |> Enum.chunk_every(97) |> Enum.shuffle() |> Enum.concat()

  defp assert_windows(dir, batch_size, frame, opts \\ []) do
    keys = pick([~w(k), ~w(name), ~w(high low)])
    rolling = &"CASE WHEN row_number() OVER w >= #{frame} THEN #{&1} OVER frame END"
    running = &"CASE WHEN #{&2} IS NOT NULL THEN #{&1}(#{&2}) OVER w END"

    # The filter leaves some batches without rows.
    from("#{dir}/t.parquet", batch_size)
    |> Query.filter(div(id, 1500) != 3)
    |> Query.group_by(keys)
    |> Query.mutate(
      number: row_number(),
      next: lead(x),
      previous: lag(x),
      text: lag(s, ^frame),
      total: cumsum(x),
      whole: sum(x),
      greatest: cummax(s),
      moving: roll_sum(x, ^frame),
      place: dense_rank(id),
      least: roll_min(x, ^frame),
      nested: lag(cummin(x), 2)
    )
    |> Query.ungroup()
    |> Query.discard(~w(k name high low x s))
    |> Query.collect(opts)
    |> assert_rows(dir, """
    SELECT id, row_number() OVER w number, lead(x) OVER w "next", lag(x) OVER w previous,
      lag(s, #{frame}) OVER w "text", #{running.("sum", "x")} total,
      sum(x) OVER (PARTITION BY k) whole, #{running.("max", "s")} greatest,
      #{rolling.("sum(x)")} moving, dense_rank() OVER w place, #{rolling.("min(x)")} "least",
      lag(so_far, 2) OVER w nested
    FROM (
      SELECT *, #{running.("min", "x")} so_far FROM $t WHERE id // 1500 != 3
      WINDOW w AS (PARTITION BY k ORDER BY id)
    )
    WINDOW w AS (PARTITION BY k ORDER BY id),
      frame AS (PARTITION BY k ORDER BY id ROWS #{frame - 1} PRECEDING)
    ORDER BY id
    """)
  end

  test "each of a few groups carries its windows from batch to batch", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for groups <- [1, between(2, 9), between(100, 900)], layout <- [:mixed, :sorted, :runs] do
        draw(dir, groups, layout, 9_000)
        assert_windows(dir, between(20, 700), pick([1, 2, between(3, 60)]))
      end
    end)
  end

  test "windows agree on both sides of the limits on groups and frames", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for groups <- [@most_groups, @most_groups + 1, 3 * @most_groups] do
        draw(dir, groups, pick([:mixed, :sorted, :runs]), 40_000)

        for frame <- [@longest_frame, @longest_frame + 1],
            do: assert_windows(dir, pick([nil, between(500, 5_000)]), frame)
      end
    end)
  end

  test "windows over a few groups keep the row order when the rows spill", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      draw(dir, between(2, 40), :mixed, 70_000)
      assert_windows(dir, nil, between(1, 20), memory_limit: 1_000_000, spill_dir: dir)
    end)
  end
end
