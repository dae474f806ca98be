defmodule ExArrow.Delta.ModelTest do
  # Random sequences of operations, against a list of `{id, key, x}` as the model.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.{Delta, Query, Scanner}
  alias ExArrow.Test.Scan

  @steps 25
  @operations ~w(append append append where where rows rows compact vacuum overwrite)a

  # `EX_ARROW_DELTA_SEEDS=500 mix test test/ex_arrow/delta/model_test.exs` searches further.
  @seeds String.to_integer(System.get_env("EX_ARROW_DELTA_SEEDS", "4"))

  for {place, tags} <- places(), keys <- [[], ["key"]] do
    @tag tags
    test "#{place}, partitioned by #{inspect(keys)}: rows and counts follow the model" do
      seeds = %{local: @seeds, s3: div(@seeds, 4)}

      for seed <- 1..seeds[unquote(place)]//1 do
        :rand.seed(:exsss, {seed, length(unquote(keys)), 0})
        table = new(unquote(place))
        model = rows(0)
        {:ok, _} = write(table, to_batch(model), partition_by: unquote(keys))

        model =
          Enum.reduce(1..@steps, in_order(model, unquote(keys)), fn step, model ->
            operation = Enum.random(@operations)
            model = operation |> change(table, model, step) |> in_order(unquote(keys))
            check(table, model, "seed #{seed}, step #{step}, #{operation}")
            model
          end)

        assert from_columns(polars(table)) == Enum.sort(model)
      end
    end
  end

  defp change(:append, table, model, step) do
    rows = rows(step)
    assert {:ok, %{rows: count}} = append(table, to_batch(rows))
    assert count == length(rows)
    model ++ rows
  end

  defp change(:overwrite, table, _model, step) do
    rows = rows(step)
    assert {:ok, _} = write(table, to_batch(rows), mode: :overwrite)
    rows
  end

  defp change(:where, table, model, _step) do
    {x, key} = {:rand.uniform(10), :rand.uniform(3)}

    {filter, deleted?} =
      Enum.random([
        {{:gt, "x", x}, &(elem(&1, 2) != nil and elem(&1, 2) > x)},
        {{:eq, "x", x}, &(elem(&1, 2) == x)},
        {{:eq, "key", key}, &(elem(&1, 1) == key)}
      ])

    assert {:ok, %{rows: count}} = delete(table, filter)
    assert count == Enum.count(model, deleted?)
    Enum.reject(model, deleted?)
  end

  defp change(:rows, table, model, _step) do
    positions = for _ <- 1..6, model != [], do: :rand.uniform(length(model)) - 1
    assert {:ok, %{rows: count}} = Delta.delete(open(table), rows: positions)
    assert count == length(Enum.uniq(positions))
    for {row, position} <- Enum.with_index(model), position not in positions, do: row
  end

  defp change(:compact, table, model, _step) do
    assert {:ok, _} = compact(table, target_size: Enum.random([1, 2_500, 4_000, 1_000_000]))
    model
  end

  defp change(:vacuum, table, model, _step) do
    assert {:ok, _} = vacuum(table, retention: 0, force: true)
    model
  end

  defp check(table, model, context) do
    dataset = open(table)
    assert {context, from_columns(Scan.columns(dataset))} == {context, model}
    assert {context, Query.dim(Query.from(dataset))} == {context, {length(model), 3}}
    assert Scanner.count_rows(Scan.scanner!(dataset, [])) == {:ok, length(model)}

    x = :rand.uniform(10)
    low = for {id, _key, value} <- model, value != nil and value <= x, do: id
    assert {context, Scan.column(dataset, "id", {:lte, "x", x})} == {context, low}

    assert Scanner.count_rows(Scan.scanner!(dataset, filter: {:lte, "x", x})) ==
             {:ok, length(low)}
  end

  defp rows(step) do
    xs = Enum.take_random([nil | Enum.to_list(1..10)], :rand.uniform(4))
    for n <- 1..Enum.random(0..30)//1, do: {step * 100 - n, :rand.uniform(3), Enum.random(xs)}
  end

  defp in_order(model, []), do: model
  defp in_order(model, ["key"]), do: Enum.sort_by(model, &elem(&1, 1))

  defp to_batch(rows) do
    names = Enum.with_index(["id", "key", "x"])
    batch(for {name, place} <- names, do: {name, :int64, Enum.map(rows, &elem(&1, place))})
  end

  defp from_columns(columns) do
    columns = Map.new(columns)
    Enum.zip([columns["id"], columns["key"], columns["x"]])
  end
end
