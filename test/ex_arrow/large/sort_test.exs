defmodule ExArrow.Large.SortTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, pick: 1]

  alias ExArrow.Compute
  alias ExArrow.Compute.Expression, as: E

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  # More than 65,536 rows are dealt into buckets.
  defp draw_keys(dir, rows \\ between(66_000, 110_000)),
    do: draw!("large_sort_keys.write", directory: dir, rows: rows)

  defp some(names, count),
    do: for(name <- Enum.take_random(names, count), do: {pick([:asc, :desc]), name})

  defp sorted(dir, keys, batch_size \\ nil) do
    "#{dir}/keys.arrow"
    |> from(batch_size)
    |> Query.arrange(^for({direction, name} <- keys, do: {direction, E.field(name)}))
    |> Query.select([:id, :note])
  end

  defp by_rank(keys) do
    order =
      Enum.map_join(keys, fn {direction, name} -> ~s("#{name}" #{direction} NULLS LAST, ) end)

    "SELECT id, note FROM $ranks ORDER BY #{order}id"
  end

  test "a key of any type sorts stably both ways, with nil last", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for name <- draw_keys(dir), keys <- [[asc: name], [desc: name]] do
        assert_rows(sorted(dir, keys), dir, by_rank(keys))
      end
    end)
  end

  test "later keys break ties, however many bits the earlier ones take", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      for rows <- [between(66_000, 110_000), between(300, 3_000)] do
        names = draw_keys(dir, rows)
        narrow = ~w(constant boolean int8 uint8 stepped full_byte short_text narrow_decimal)

        for _ <- 1..12 do
          keys = Enum.uniq_by(some(narrow, between(0, 4)) ++ some(names, 3), &elem(&1, 1))
          assert_rows(sorted(dir, keys), dir, by_rank(keys))
        end
      end
    end)
  end

  test "the order does not depend on the size of the input's batches", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      names = draw_keys(dir)

      for batch_size <- [between(9, 20), 251, between(500, 5_000)] do
        keys = some(names, between(1, 2))
        assert_rows(sorted(dir, keys, batch_size), dir, by_rank(keys))
      end
    end)
  end

  test "spilled runs merge stably, also when they need two passes", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      names = draw_keys(dir)

      for _ <- 1..3 do
        keys = some(names, between(1, 2))

        # Each of the small batches becomes a run, and only 64 runs are merged at once.
        [once, twice] =
          for {batch_size, limit} <- [{nil, 4_000_000}, {800, 100_000}] do
            {batch, measurements} = measure(sorted(dir, keys, batch_size), memory_limit: limit)
            assert_rows(batch, dir, by_rank(keys))
            measurements.spilled_bytes
          end

        assert once > 0
        assert twice > 1.5 * once
      end
    end)
  end

  test "the head of a sort is the start of the whole order", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      names = draw_keys(dir)

      for name <- names do
        keys = some([name], 1) ++ some(names -- [name], between(0, 1))
        count = pick([1, between(2, 100), between(1_000, 9_000), between(40_000, 45_000)])
        query = dir |> sorted(keys, pick([nil, 3_000])) |> Query.head(count)
        assert_rows(query, dir, by_rank(keys) <> " LIMIT #{count}")
      end
    end)
  end

  test "Compute.sort/3 orders a slice of a large batch", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      names = draw_keys(dir)

      for {direction, name} <- some(names, 10) do
        batch =
          "#{dir}/keys.arrow" |> from() |> Query.select(["id", "note", name]) |> Query.collect()

        start = between(1, 99)
        slice = RecordBatch.slice(batch, start, RecordBatch.num_rows(batch))
        {:ok, batch} = Compute.sort(slice, name, ascending: direction == :asc)
        {:ok, batch} = Compute.project(batch, ["id", "note"])
        sql = String.replace(by_rank([{direction, name}]), "ORDER", "WHERE id >= #{start} ORDER")
        assert_rows(batch, dir, sql)
      end
    end)
  end
end
