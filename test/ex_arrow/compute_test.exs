defmodule ExArrow.ComputeTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Compute, RecordBatch}
  alias ExArrow.Compute.Expression, as: E

  setup do
    {:ok, batch} =
      RecordBatch.from_map(%{
        "id" => [0, 1, 2, 3, 4, 5],
        "x" => [2.0, nil, :nan, -1.0, 2.0, :infinity],
        "s" => ["a%b", "ab", nil, "ba", "", "a"]
      })

    %{batch: batch}
  end

  defp ids({:ok, batch}), do: RecordBatch.column(batch, "id")

  test "filter/2 applies each builder", %{batch: batch} do
    {x, s} = {E.field(:x), E.field("s")}

    for {filter, expected} <- [
          {E.eq(x, 2), [0, 4]},
          {E.ne(x, 2), [2, 3, 5]},
          {E.gt(x, :infinity), [2]},
          {E.gte(x, 2.0), [0, 2, 4, 5]},
          {E.lt(E.field("id"), x), [0, 2, 5]},
          {E.lte(x, -1), [3]},
          {E.is_null(x), [1]},
          {E.not_(E.in_(x, [2, -1])), [2, 5]},
          {E.in_(s, MapSet.new(["a", ""])), [4, 5]},
          {E.in_(s, []), []},
          {E.starts_with(s, "a%"), [0]},
          {E.contains(s, E.scalar("b")), [0, 1, 3]},
          {E.or_(E.eq(s, "ab"), E.lt(x, 0)), [1, 3]},
          {E.not_(E.and_(E.eq(s, "a"), E.gt(x, 0))), [0, 1, 3, 4]},
          {E.eq(E.call(:rem, [E.field("id"), 4]), 1), [1, 5]},
          {E.scalar(false), []},
          {{:or, [{:eq, "id", 1}, E.eq(s, "a")]}, [1, 5]}
        ] do
      assert {filter, ids(Compute.filter(batch, filter))} == {filter, expected}
    end
  end

  test "sort/3 is stable, with NaN above infinity and nil last", %{batch: batch} do
    assert ids(Compute.sort(batch, "x")) == [3, 0, 4, 5, 2, 1]
    assert ids(Compute.sort(batch, :x, ascending: false)) == [2, 5, 0, 4, 3, 1]
  end

  test "mistakes are errors", %{batch: batch} do
    for {result, part} <- [
          {Compute.filter(batch, {:eq, "nope", 1}), "unknown field"},
          {Compute.filter(batch, {:eq, "s", 1}), "type mismatch"},
          {Compute.filter(batch, nil), "Expression"},
          {Compute.filter(:batch, E.scalar(true)), "RecordBatch"},
          {Compute.project(batch, ["nope"]), "unknown field"},
          {Compute.project(batch, []), "non-empty"},
          {Compute.sort(batch, "nope"), "unknown field"},
          {Compute.sort(batch, "x", descending: true), "unknown option"}
        ] do
      assert {:error, message} = result
      assert message =~ part
    end
  end
end
