defmodule ExArrow.Peers.FloatBoundsTest do
  @moduledoc "The statistics of our float columns let other readers skip row groups, and lose no row."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [negative_zero: 0]
  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.Test.{Forge, Peers, Releases, Scan, Spark}

  @moduletag :tmp_dir

  # Each list is a row group.
  defp numbers do
    [[1.0, 2.0], [3.0, nil], [nil, nil], [negative_zero(), negative_zero()], [0.0, 0.0]] ++
      [[:neg_infinity, -1.0], [7.0, :infinity]]
  end

  defp with_nan, do: [[1.0, 2.0], [3.0, :nan], [:nan, :nan], [:nan, nil], [:nan, 1.0], [8.0, 9.0]]

  # Our file, and the same rows in a file that has no statistics to go by.
  defp write(dir, type, groups) do
    values = Enum.concat(groups)
    columns = [{"id", :int64, Enum.to_list(1..length(values))}, {"x", type, values}]
    {:ok, _} = ExArrow.write(batch(columns), "#{dir}/#{type}.parquet", row_group_size: 2)
    plain = Peers.write!("#{dir}/plain-#{type}.parquet", columns, write_statistics: false)
    {"#{dir}/#{type}.parquet", plain}
  end

  defp assert_same_rows(dir, release, groups) do
    for type <- [:float32, :float64],
        {ours, plain} = write(dir, type, groups),
        sign <- ~w(< <= = != >= >),
        value <- [0.0, 3.0] do
      ids = fn path ->
        [{"id", ids}, _x] = Releases.read!(release, path, :parquet, {"x", sign, value})
        {type, sign, value, Enum.sort(ids)}
      end

      assert ids.(ours) == ids.(plain)
    end
  end

  for release <- Releases.all() do
    @release release

    test "#{Releases.name(release)} filters numbers, zeros and infinities", %{tmp_dir: dir} do
      assert_same_rows(dir, @release, numbers())
    end

    test "#{Releases.name(release)} filters row groups with NaN", %{tmp_dir: dir} do
      assert_same_rows(dir, @release, with_nan())
    end
  end

  test "Spark filters row groups with NaN", %{tmp_dir: dir} do
    {ours, plain} = write(dir, :float64, with_nan() ++ numbers())

    for where <- ["x > 3", "x < 3", "x = 3", "x != 3", "x = double('NaN')"],
        do: assert({where, Spark.read!(ours, where)} == {where, Spark.read!(plain, where)})
  end

  test "every column has the order that its type defines", %{tmp_dir: dir} do
    columns = for type <- [:float16, :float32, :float64], do: {"#{type}", type, [1.0, :nan]}
    columns = [{"list", {:list, :float64}, [[1.0], nil]} | columns]
    {:ok, _} = ExArrow.write(batch(columns), "#{dir}/t.parquet")

    # FileMetaData.column_orders, each the variant TYPE_ORDER.
    {_body, %{7 => {:list, _, orders}}} = Forge.split(File.read!("#{dir}/t.parquet"))
    assert orders == List.duplicate(%{1 => %{}}, 4)
  end

  test "the oldest pyarrow skips row groups by the bounds", %{tmp_dir: dir} do
    {ours, _plain} = write(dir, :float64, [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])

    code = """
    import pyarrow.dataset as ds
    [file] = ds.dataset(path).get_fragments()
    result = [part.row_groups[0].id for part in file.split_by_row_group(ds.field("x") == 3.5)]
    """

    assert Peers.eval_in!(:oldest, code, path: ours) == [1]
  end

  test "we skip row groups by the bounds, and keep every NaN", %{tmp_dir: dir} do
    {ours, _plain} = write(dir, :float64, with_nan())
    result = Scan.run!(ours, filter: expr(x > 5))
    assert Scan.values(result, "id") == [4, 5, 6, 7, 9, 11, 12]
    assert result.stats.row_groups_skipped == 1
  end
end
