defmodule ExArrow.Compute.MaskTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.{Compute, RecordBatch}

  defp rows, do: batch(id: 1..4, name: ["a", "b", "c", nil])

  test "a mask keeps the rows where it is true" do
    assert {:ok, kept} = Compute.filter(rows(), batch(keep: [true, false, nil, true]))
    assert RecordBatch.to_columns(kept) == %{"id" => [1, 4], "name" => ["a", nil]}

    slice = RecordBatch.slice(batch(keep: [true, false, false, true, false]), 1, 4)
    assert {:ok, kept} = Compute.filter(rows(), slice)
    assert RecordBatch.column(kept, "id") == [3]
  end

  test "it must be one boolean column, with as many rows" do
    all = [true, true, true, true]

    for mask <- [batch(a: [true]), batch(a: [true | all]), batch(a: 1..4), batch(a: all, b: all)] do
      assert {:error, message} = Compute.filter(rows(), mask)
      assert message =~ "mask"
    end
  end
end
