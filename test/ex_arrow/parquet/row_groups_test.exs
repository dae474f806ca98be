defmodule ExArrow.Parquet.RowGroupsTest do
  # The file has the ids 0..99, in four row groups.
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples, only: [ids: 1, path: 1]

  alias ExArrow.Parquet.Reader

  defp both(opts) do
    file = path("events/year=2024/part-0.parquet")
    [Reader.from_file(file, opts), Reader.from_binary(File.read!(file), opts)]
  end

  test "reads the row groups that are named, in that order" do
    for indexes <- [[0], [3], [1, 2], [3, 0], []], result <- both(row_groups: indexes) do
      assert {:ok, stream} = result
      assert ids(stream) == Enum.flat_map(indexes, &Enum.to_list((25 * &1)..(25 * &1 + 24)))
    end
  end

  test "a filter applies within them, and the others count as skipped" do
    for result <- both(row_groups: [0, 2], filters: {:gt, "id", 72}) do
      assert {:ok, stream} = result

      assert Reader.read_stats(stream) ==
               %{row_groups_total: 4, row_groups_selected: 1, row_groups_skipped: 3}

      assert ids(stream) == [73, 74]
    end
  end

  test "an index that is out of range is an error" do
    for result <- both(row_groups: [0, 4]) do
      assert {:error, message} = result
      assert message =~ "row group 4"
    end

    for indexes <- [[-1], 1, ["1"]], result <- both(row_groups: indexes) do
      assert {:error, "expected option :row_groups" <> _} = result
    end
  end
end
