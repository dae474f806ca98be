defmodule ExArrow.Large.JoinTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  @kinds [:inner, :left, :right, :full, :semi, :anti]
  @places ~w(int32 least greatest both_ends uint64_middle uint64_greatest)

  defp draw_sides(dir, shape, place, repeats?) do
    draw!("large_group_keys.sides", directory: dir, shape: shape, place: place, repeats: repeats?)
  end

  defp assert_joins(dir, [left, right], how, batch_size \\ nil) do
    nils_equal? = chance?(0.3)
    side = &("#{dir}/#{&1}.parquet" |> from(batch_size) |> Query.select([:id, :k]))
    query = Query.join(side.(left), side.(right), on: :k, how: how, nils_equal: nils_equal?)
    columns = if how in [:semi, :anti], do: "l.k", else: "coalesce(l.k, r.k) k, r.id id_right"
    equals = if nils_equal?, do: "IS NOT DISTINCT FROM", else: "="
    sql = "SELECT l.id, #{columns} FROM $#{left} l #{how} JOIN $#{right} r ON l.k #{equals} r.k"
    assert_rows(query, dir, sql, ordered: false)
  end

  # These keys fill a small part of more than 262,144 slots.
  test "every kind of join matches keys that are thinly spread", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for repeats? <- [false, true] do
        draw_sides(dir, "scattered", pick(@places -- ["both_ends"]), repeats?)

        for how <- @kinds,
            sides <- [~w(many few), ~w(few many)],
            do: assert_joins(dir, sides, how)
      end
    end)
  end

  test "matches survive a range of keys that grows, thins out and fills", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      shapes = Stream.cycle(Enum.shuffle(~w(rising falling widening refilled)))

      for {place, shape} <- Enum.zip(@places, shapes) do
        draw_sides(dir, shape, place, chance?(0.5))
        assert_joins(dir, Enum.shuffle(~w(many few)), pick(@kinds), between(500, 3_000))
      end
    end)
  end

  test "several integer keys match together, however far apart their values are" do
    :rand.seed(:exsss, 1)
    {least, most} = {-(2 ** 63), 2 ** 63 - 1}
    pools = [[-1, 0, 1], [least, least + 1], [most - 1, most], [0, 2 ** 32], [least, 0, most]]

    for as <- pools, bs <- pools, nils_equal? <- [false, true] do
      draw = fn count, extra ->
        for id <- 1..count, do: {id, pick([nil | as ++ extra]), pick([nil | bs ++ extra])}
      end

      # The longer side also has values just outside, and far from, the other's.
      {left, right} = {draw.(60, [2, -2, least, most]), draw.(12, [])}

      expected =
        for {id, a, b} <- left,
            others = for({other, ^a, ^b} <- right, nils_equal? or (a && b), do: other),
            other <- if(others == [], do: [nil], else: others),
            do: [id, a, b, other]

      joined =
        Query.join(keyed(left), keyed(right), on: [:a, :b], how: :left, nils_equal: nils_equal?)

      assert Enum.sort(rows(joined)) == Enum.sort(expected)
    end
  end

  defp keyed(rows) do
    column = fn place -> {:int64, Enum.map(rows, &elem(&1, place))} end
    table(id: column.(0), a: column.(1), b: column.(2))
  end

  test "few distinct text keys find their matches in a large batch", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      draw!("large_group_keys.text", path: "#{dir}/t.parquet")
      q = from("#{dir}/t.parquet")

      for keys <- [~w(a), ~w(b flag), ~w(a small float)] do
        counts = q |> Query.filter(x > 490) |> Query.count(keys)
        list = Enum.join(keys, ", ")

        q
        |> Query.join(counts, on: keys, how: :left)
        |> Query.group_by(keys)
        |> Query.summarise(pairs: n(), total: sum(n))
        |> assert_rows(dir, """
        SELECT #{list}, count(*) pairs, sum(n) total
        FROM $t LEFT JOIN (SELECT #{list}, count(*) n FROM $t WHERE x > 490 GROUP BY ALL)
        USING (#{list}) GROUP BY ALL ORDER BY #{Enum.map_join(keys, ", ", &"#{&1} NULLS LAST")}
        """)
      end
    end)
  end
end
