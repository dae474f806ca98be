defmodule ExArrow.Query.PipelinesTest do
  # EX_ARROW_QUERY_CASES sets the number of pipelines, and EX_ARROW_QUERY_SEED the first seed.
  use ExArrow.Test.Query.Case, async: true

  alias ExArrow.Test.Query.{Oracle, RandomPipeline}

  @moduletag timeout: :infinity

  setup_all do
    %{
      tables: Map.new(~w(small large lookup), &{&1, dataset(&1)}),
      cases: String.to_integer(System.get_env("EX_ARROW_QUERY_CASES", "200")),
      seed: String.to_integer(System.get_env("EX_ARROW_QUERY_SEED", "1"))
    }
  end

  test "random pipelines over files and batches give DuckDB's rows, in order", context do
    batches = Map.new(~w(small lookup), &{&1, Query.from(Query.collect(context.tables[&1]))})

    for seeds <- seeds(context.seed, context.cases, 1_000) do
      Oracle.check!(
        for seed <- seeds do
          RandomPipeline.new(
            seed,
            "small",
            if(rem(seed, 3) == 0, do: batches, else: context.tables)
          )
        end
      )
    end
  end

  test "random pipelines give DuckDB's rows when they spill", context do
    spills =
      for seeds <- seeds(context.seed, max(div(context.cases, 25), 8), 20),
          cases = Enum.map(seeds, &RandomPipeline.new(&1, "large", context.tables)),
          {_label, spilled} <- Oracle.check!(cases, memory_limit: 8 * 1024 * 1024),
          do: spilled

    assert Enum.any?(spills, &(&1 > 0))
  end

  test "the comparison notices a wrong value, nil, order or count", %{tables: tables} do
    q = Query.select(tables["small"], [:id, :x])

    wrong = [
      Query.mutate(q, x: x + 0.001),
      Query.mutate(q, x: coalesce(x, :nan)),
      Query.arrange(q, desc: id),
      Query.head(q, 179)
    ]

    cases = Enum.map(wrong, &{"wrong", &1, "SELECT id, x, _o FROM small"})
    assert_raise ExUnit.AssertionError, ~r/(wrong.*){4}/s, fn -> Oracle.check!(cases) end
  end

  defp seeds(first, count, chunk), do: Enum.chunk_every(first..(first + count - 1), chunk)
end
