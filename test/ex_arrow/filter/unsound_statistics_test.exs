defmodule ExArrow.Filter.UnsoundStatisticsTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Scanner
  alias ExArrow.Test.{Forge, Peers, Scan}

  @moduletag :tmp_dir

  # Field ids of Statistics in parquet.thrift.
  @old_max 1
  @old_min 2
  @null_count 3
  @max 5
  @min 6
  @max_is_exact 7
  @min_is_exact 8

  # The forged file must answer every comparison as a file without statistics does.
  defp assert_ignored(%{tmp_dir: dir}, type, values, opts \\ [], forge) do
    columns = [{"x", type, values}]
    opts = [use_dictionary: false] ++ opts
    name = System.unique_integer([:positive])
    plain = Peers.write!("#{dir}/#{name}-plain.parquet", columns, write_statistics: false)
    forged = forge.(Peers.write!("#{dir}/#{name}-forged.parquet", columns, opts))

    comparisons =
      for value <- values,
          value != nil,
          op <- [:eq, :ne, :lt, :lte, :gt, :gte],
          do: apply(E, op, [E.field("x"), E.scalar(value)])

    prefixes = for value <- values, type == :utf8, do: expr(starts_with(x, ^value))

    for filter <- [expr(is_nil(x)), expr(not is_nil(x))] ++ comparisons ++ prefixes do
      label = to_string(filter)
      kept = Scan.column(plain, "x", filter)
      assert {label, Scan.column(forged, "x", filter)} == {label, kept}

      assert {label, Scanner.count_rows(Scan.scanner!(forged, filter: filter))} ==
               {label, {:ok, length(kept)}}
    end

    forged
  end

  defp bounds(fields),
    do: &Forge.statistics(&1, fn old -> old |> Map.take([@null_count]) |> Map.merge(fields) end)

  test "a missing null count is not zero", context do
    forge = &Forge.statistics(&1, fn statistics -> Map.delete(statistics, @null_count) end)
    path = assert_ignored(context, :int64, [10, nil], forge)
    assert Scan.column(path, "x", expr(is_nil(x))) == [nil]
    assert Scan.column(path, "x", expr(x > 0)) == [10]
  end

  test "missing null counts of pages are not zero", context do
    forge = &Forge.column_indexes(&1, fn index -> Map.take(index, [1, 2, 3, 4]) end)
    opts = [write_page_index: true, max_rows_per_page: 2]
    assert_ignored(context, :int64, [10, nil, 20, 21, nil, nil], opts, forge)
  end

  test "missing bounds do not mean that every value is nil", context do
    assert_ignored(context, :int64, [1, 9, nil], bounds(%{}))
    assert_ignored(context, :int64, [1, 9], bounds(%{@min => <<1::little-64>>}))
    assert_ignored(context, :utf8, ["a", "z"], bounds(%{@max => "z"}))
  end

  test "bounds with the minimum above the maximum are ignored", context do
    swap = fn struct, a, b -> %{struct | a => struct[b], b => struct[a]} end

    for {type, values} <- [
          {:uint64, [1, 2 ** 63 + 1]},
          {:uint32, [1, 2 ** 31 + 1]},
          {{:decimal128, 9, 2}, [decimal(-100, -2), decimal(100, -2)]},
          {{:decimal128, 30, 2}, [decimal(-100, -2), decimal(100, -2)]},
          {:utf8, ["a", "é"]}
        ] do
      assert_ignored(
        context,
        type,
        values,
        &Forge.statistics(&1, fn s -> swap.(s, @min, @max) end)
      )

      in_index = &Forge.column_indexes(&1, fn index -> swap.(index, 2, 3) end)

      assert_ignored(
        context,
        type,
        values ++ values,
        [write_page_index: true, max_rows_per_page: 2],
        in_index
      )
    end
  end

  test "deprecated bounds, which are in signed order, are ignored for unsigned types", context do
    # In each case the signed bounds look sound, yet leave a value out.
    assert_ignored(
      context,
      :utf8,
      ["aé", "az", "b"],
      bounds(%{@old_min => "aé", @old_max => "b"})
    )

    assert_ignored(context, :utf8, ["a", "z", "é"], bounds(%{@old_min => "é", @old_max => "z"}))

    assert_ignored(
      context,
      :uint32,
      [1, 5, 2 ** 32 - 1],
      bounds(%{@old_min => <<-1::little-32>>, @old_max => <<5::little-32>>})
    )

    assert_ignored(
      context,
      {:decimal128, 4, 2},
      [decimal(1, -2), decimal(128, -2), decimal(256, -2)],
      bounds(%{@old_min => <<0, 128>>, @old_max => <<1, 0>>})
    )
  end

  test "truncated bounds are not taken for values", context do
    inexact = %{@min_is_exact => false, @max_is_exact => false}
    values = ["abcdef", "abcxyz"]

    assert_ignored(
      context,
      :utf8,
      values,
      bounds(Map.merge(inexact, %{@min => "abc", @max => "abd"}))
    )

    assert_ignored(context, :utf8, values, bounds(%{@min => "", @max => "b"}))

    assert_ignored(
      context,
      :utf8,
      ["éa", "éz"],
      bounds(Map.merge(inexact, %{@min => <<0xC3>>, @max => <<0xC4>>}))
    )

    type = {:fixed_size_binary, 6}

    assert_ignored(
      context,
      type,
      values,
      bounds(Map.merge(inexact, %{@min => "abc", @max => "abd"}))
    )
  end

  test "bounds that are NaN are ignored", context do
    one = <<1.0::little-float-64>>

    for nan <- [<<0x7FF8::16, 0::48>>, <<0xFFF8::16, 0::48>>] do
      nan = nan |> :binary.bin_to_list() |> Enum.reverse() |> :binary.list_to_bin()

      for {min, max} <- [{nan, nan}, {nan, one}, {one, nan}],
          do: assert_ignored(context, :float64, [:nan, 1.0], bounds(%{@min => min, @max => max}))
    end
  end

  test "a zero bound of either sign covers both zeros", context do
    zeros = [0.0, ExArrow.Test.Property.Values.negative_zero()]

    for zero <- zeros,
        bound = <<zero::little-float-64>>,
        do: assert_ignored(context, :float64, zeros, bounds(%{@min => bound, @max => bound}))
  end
end
