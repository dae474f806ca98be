defmodule ExArrow.Large.OracleTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Test.Large

  @moduletag :tmp_dir

  test "the comparison notices a wrong value, nil, NaN, order or count", %{tmp_dir: dir} do
    sql = "FROM (VALUES (1.5::DOUBLE), (NULL), ('nan')) t(x)"
    assert_rows(table(x: {:float64, [1.5, nil, :nan]}), dir, sql)

    for wrong <- [[2.5, nil, :nan], [1.5, 0.0, :nan], [1.5, nil, 1.5], [nil, 1.5, :nan], [1.5]] do
      assert_raise ExUnit.AssertionError, fn ->
        assert_rows(table(x: {:float64, wrong}), dir, sql)
      end
    end
  end
end
