defmodule ExArrow.Scanner.SplitTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.Scanner

  defp counts(shares), do: Enum.map(shares, &length(ids(&1)))

  test "the shares hold each row once, in order" do
    for sample <- ["events", "events_ipc", "big.parquet"], n <- [1, 2, 3, 5, 7, 100] do
      scanner = scanner!(path(sample), filter: {:ne, "id", 7})
      shares = Scanner.split(scanner, n)
      assert length(shares) in 1..n
      assert Enum.flat_map(shares, &ids/1) == ids(scanner)
      assert Enum.map(shares, &Scanner.count_rows/1) == Enum.map(counts(shares), &{:ok, &1})
    end
  end

  test "files of one size are shared evenly, and small ones stay whole" do
    assert counts(Scanner.split(scanner!(path("events")), 3)) == [200, 200, 200]
    assert counts(Scanner.split(scanner!(path("events")), 100)) == List.duplicate(100, 6)
  end

  test "pruned partitions carry no weight" do
    scanner = scanner!(path("events"), filter: {:eq, "year", 2026})
    assert counts(Scanner.split(scanner, 2)) == [100, 100]
  end

  test "a large file is divided inside, and a share can be divided again" do
    halves = Scanner.split(scanner!(path("big.parquet")), 2)
    quarters = Enum.flat_map(halves, &Scanner.split(&1, 2))
    assert [_, _, _, _] = counts(quarters)
    assert Enum.all?(counts(quarters), &(&1 in 40_000..60_000))
    assert Enum.flat_map(quarters, &ids/1) == Enum.to_list(0..199_999)
  end

  test "a limit holds for the shares together" do
    shares = Scanner.split(scanner!(path("events"), limit: 150), 3)
    assert Enum.flat_map(shares, &ids/1) == Enum.to_list(0..149)
  end

  test "a scan of no file gives one empty share" do
    assert counts(Scanner.split(scanner!(path("events"), filter: {:eq, "year", 1999}), 3)) == [0]
  end

  test "the number of shares must be positive" do
    assert_raise ArgumentError, ~r/positive/, fn -> Scanner.split(scanner!(path("events")), 0) end
  end
end
