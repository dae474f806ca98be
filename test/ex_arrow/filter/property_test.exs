defmodule ExArrow.Filter.PropertyTest do
  @moduledoc """
  `EX_ARROW_PROPERTY_CASES` sets the number of scans and `EX_ARROW_PROPERTY_SEED` the seed.
  `EX_ARROW_PROPERTY_TABLE` repeats only the table that a failure names.
  """

  use ExUnit.Case, async: true

  alias ExArrow.Test.{ChildVM, Property}

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  defp setting(name, default),
    do: "EX_ARROW_PROPERTY_#{name}" |> System.get_env("#{default}") |> String.to_integer()

  test "a scan gives the rows of a plain evaluator, whatever it skips", %{tmp_dir: dir} do
    seed = setting("SEED", 1)

    case setting("TABLE", 0) do
      0 ->
        cases = setting("CASES", 3000)
        counts = check(seed, Property.tables(cases), dir)
        if System.get_env("EX_ARROW_PROPERTY_CASES"), do: IO.puts(inspect(counts))

        assert counts.cases >= cases
        for {name, count} <- counts, do: assert(count > 0, "no case had any #{name}")

      table ->
        check(seed, [table], dir)
    end
  end

  # The number of threads is fixed when a VM loads the library.
  defp check(seed, tables, dir) do
    {failures, counts} =
      tables
      |> Enum.group_by(&elem({1, 2, 7}, rem(&1, 3)))
      |> Enum.map(fn {threads, tables} ->
        ChildVM.call([config: [threads: threads]], Property, :run, [seed, tables, dir])
      end)
      |> Enum.unzip()

    failures = Enum.concat(failures)

    assert failures == [],
           "#{length(failures)} tables failed:\n\n" <> Enum.join(Enum.take(failures, 5), "\n")

    Property.sum(counts)
  end
end
