defmodule ExArrow.Large.GroupTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, pick: 1]

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  @places ~w(int32 least greatest both_ends uint64_middle uint64_greatest)

  defp assert_groups(query, dir, keys, source \\ "$t") do
    query
    |> Query.group_by(keys)
    |> Query.summarise(n: n(), present: count(x), total: sum(x), least: min(x))
    |> assert_rows(dir, """
    SELECT #{Enum.join(keys, ", ")}, count(*) n, count(x) present, sum(x) total, min(x) "least"
    FROM #{source} GROUP BY ALL ORDER BY #{Enum.map_join(keys, ", ", &"#{&1} NULLS LAST")}
    """)
  end

  defp text_keys(dir) do
    draw!("large_group_keys.text", path: "#{dir}/t.parquet")
    from("#{dir}/t.parquet")
  end

  test "text is grouped by its value, whatever dictionary each row has", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      q = text_keys(dir)
      mixed = for _ <- 1..6, do: Enum.take_random(~w(a b small flag float), between(2, 4))
      in_memory = Query.from(Query.collect(q))

      for keys <- [~w(a), ~w(b), ~w(flag), ~w(a b) | mixed], source <- [q, in_memory] do
        assert_groups(source, dir, keys)
      end
    end)
  end

  test "a text key may also be filtered on", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      q = text_keys(dir)

      for {query, where} <- [
            {Query.filter(q, a != "k2"), "a != 'k2'"},
            {Query.filter(q, is_nil(a) or a < "k"), "a IS NULL OR a < 'k'"},
            {Query.filter(q, a > "" and x > 0 and a < "k5"), "a > '' AND x > 0 AND a < 'k5'"},
            {Query.filter(q, a > "b" or x > 400), "a > 'b' OR x > 400"},
            {Query.filter(q, x == 7), "x = 7"},
            {q |> Query.mutate(y: length(a) + x) |> Query.filter(y > 9 or a == ""),
             "length(a) + x > 9 OR a = ''"}
          ],
          keys <- [~w(a), ~w(b a)] do
        assert_groups(query, dir, keys, "$t WHERE #{where}")
      end
    end)
  end

  test "a text key may be renamed, copied, replaced or aggregated", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      q = text_keys(dir)

      for {query, keys, columns} <- [
            {Query.rename(q, a: :c), ~w(c), "a c"},
            {q |> Query.mutate(c: a, a: b, b: c), ~w(a b), "b a, a b"},
            {Query.mutate(q, c: a), ~w(c a), "a c, a"},
            {Query.mutate(q, c: upcase(a)), ~w(a c), "a, upper(a) c"},
            {Query.mutate(q, a: coalesce(a, "k2")), ~w(a), "coalesce(a, 'k2') a"}
          ] do
        assert_groups(query, dir, keys, "(SELECT #{columns}, x FROM $t)")
      end

      q
      |> Query.group_by([:a, :b])
      |> Query.summarise(n: count(a), top: max(a), low: min(b), size: sum(length(a)))
      |> assert_rows(dir, """
      SELECT a, b, count(a) n, max(a) top, min(b) low, sum(length(a)) size
      FROM $t GROUP BY a, b ORDER BY a NULLS LAST, b NULLS LAST
      """)
    end)
  end

  test "integer groups survive a range that grows, thins out and fills", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for shape <- ~w(rising falling widening refilled), place <- @places do
        draw!("large_group_keys.integers", path: "#{dir}/t.parquet", shape: shape, place: place)
        assert_groups(from("#{dir}/t.parquet"), dir, ~w(k))
      end
    end)
  end

  test "a key that repeats after very many unique ones is still one group", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      place = pick(@places -- ["int32"])
      draw!("large_group_keys.integers", path: "#{dir}/t.parquet", shape: "unique", place: place)
      assert_groups(from("#{dir}/t.parquet"), dir, ~w(k))
    end)
  end
end
