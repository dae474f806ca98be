defmodule ExArrow.Query.NarrowFloatsTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  alias ExArrow.Test.{Peers, Scan}

  @values [1.5, :infinity, :neg_infinity, nil]
  @beyond [float32: 1.0e300, float32: 10 ** 40, float16: 70_000.0, float16: 70_000]

  test "a literal beyond a float column's range is compared exactly" do
    for {type, large} <- @beyond do
      q = table(x: {type, @values})

      assert values(q, x > ^large) == [false, true, false, nil]
      assert values(q, x <= ^large) == [true, false, true, nil]
      assert values(q, ^(-large) > x) == [false, false, true, nil]
      assert values(q, x == ^large) == [false, false, false, nil]
      assert values(q, x in [^large, 1.5]) == [true, false, false, nil]
    end
  end

  @tag :tmp_dir
  test "so it is in a scan", %{tmp_dir: dir} do
    columns = [{"id", :int64, [1, 2, 3, 4]}, {"x", :float32, @values}]
    path = Peers.write!("#{dir}/a.parquet", columns, row_group_size: 1)

    assert Scan.column(path, "id", E.expr(x > 1.0e300)) == [2]
    assert Scan.column(path, "id", E.expr(x >= -1.0e300)) == [1, 2]
    assert Scan.column(path, "id", E.expr(x == 1.0e300)) == []
  end

  test "it widens the result of coalesce and if" do
    for {type, large} <- @beyond do
      q = table(x: {type, [1.5, nil]})

      assert values(q, coalesce(x, ^large)) === [1.5, large * 1.0]
      assert values(q, if(is_nil(x), do: ^(-large), else: x)) === [1.5, large * -1.0]
    end
  end

  test "it widens the result of arithmetic" do
    q = table(x: {:float32, [2.0]})
    assert values(q, x * 1.0e300) === [2.0e300]
    assert values(q, x + 1.0e300) === [1.0e300]
  end

  test "a literal too small for the column is not zero" do
    q = table(x: {:float32, [0.0, nil]})

    assert values(q, x < 1.0e-300) == [true, nil]
    assert values(q, x == 1.0e-300) == [false, nil]
    assert values(q, coalesce(x, 1.0e-300)) === [0.0, 1.0e-300]
  end

  test "a literal within the range finds the value that was stored for it" do
    assert values(table(x: {:float32, [500.2]}), x == 500.2) == [true]
  end
end
