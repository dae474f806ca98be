defmodule ExArrow.Query.FloatsTest do
  use ExArrow.Test.Query.Case, async: true

  # Elixir has no term for a NaN with its sign bit set, so the columns are built from bits:
  # -NaN, 0.0, infinity, -0.0, NaN with a payload, -infinity, 0.0
  @bits [
    f64:
      {64,
       [0xFFF8 * 2 ** 48, 0, 0x7FF * 2 ** 52, 2 ** 63, 0x7FF8 * 2 ** 48 + 1, 0xFFF * 2 ** 52, 0]},
    f32: {32, [0xFFC0_0000, 0, 0x7F80_0000, 0x8000_0000, 0x7FC0_0001, 0xFF80_0000, 0]}
  ]

  for {type, {size, bits}} <- @bits do
    describe "#{type}" do
      @describetag type: type, bytes: for(b <- bits, into: "", do: <<b::little-size(size)>>)

      setup %{type: type, bytes: bytes} do
        ids = <<1, 2, 3, 4, 5, 6, 7>>
        {:ok, batch} = RecordBatch.from_columns(["id", "x"], [ids, bytes], [:int8, type], 7)
        %{q: Query.from(batch)}
      end

      test "in sorts, the zeros tie and every NaN is greatest", %{q: q} do
        assert ids(Query.arrange(q, x)) == [6, 2, 4, 7, 3, 1, 5]
        assert ids(Query.arrange(q, desc: x)) == [1, 5, 3, 2, 4, 7, 6]
        assert ids(Query.slice_min(q, :x, 2)) == [6, 2]
        assert ids(Query.slice_min(q, :x, 2, with_ties: true)) == [6, 2, 4, 7]
        assert ids(Query.slice_max(q, :x, 1)) == [1]
        assert values(q, rank(x)) == [6, 2, 5, 2, 6, 1, 2]
      end

      test "in groups, there is one zero and one NaN", %{q: q} do
        assert rows(Query.count(q, :x)) == [[:neg_infinity, 1], [0, 3], [:infinity, 1], [:nan, 2]]
        assert ids(Query.distinct(q, :x, keep_all: true)) == [1, 2, 3, 6]
        assert values(Query.group_by(q, :x), row_number()) == [1, 1, 1, 2, 2, 1, 3]
        assert values(Query.group_by(q, :x), n()) == [2, 3, 1, 3, 2, 1, 3]
        assert summary(q, n_distinct(x)) == [4]
      end

      test "in joins and comparisons, zero matches zero and NaN matches NaN", %{q: q} do
        for how <- [:inner, :semi] do
          joined = Query.join(q, table(x: [:nan, 0.0]), how: how)
          assert Enum.sort(ids(joined)) == [1, 2, 4, 5, 7]
        end

        assert ids(Query.filter(q, x in [:nan, 0.0])) == [1, 2, 4, 5, 7]
        assert ids(Query.filter(q, x > :infinity)) == [1, 5]
        assert ids(Query.filter(q, x == -x)) == [1, 2, 4, 5, 7]
      end

      test "min and max use the same order", %{q: q} do
        assert rows(Query.summarise(q, a: min(x), b: max(x))) == [[:neg_infinity, :nan]]
        each = Query.group_by(q, :id)
        assert summary(each, min(x)) == Query.pull(q, :x)
        assert summary(each, max(x)) == Query.pull(q, :x)
        assert values(q, cummin(x)) == [:nan, 0, 0, 0, 0, :neg_infinity, :neg_infinity]
        assert values(q, roll_max(x, 2)) == [nil, :nan, :infinity, :infinity, :nan, :nan, 0]
      end

      test "sorting leaves the values' bits alone", %{q: q, bytes: bytes} do
        back = q |> Query.arrange(x) |> Query.mutate(r: row_number()) |> Query.arrange(id)
        assert RecordBatch.column_binary(Query.collect(back), "x") == bytes
      end
    end
  end

  defp ids(query), do: Query.pull(query, :id)
end
