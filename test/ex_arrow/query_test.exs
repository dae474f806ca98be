defmodule ExArrow.QueryTest do
  use ExArrow.Test.Query.Case, async: true

  doctest Query

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/queries.md")
  end

  defp orders,
    do: table(id: [1, 2, 3, 4], country: ~w(NZ AU NZ AU), total: [30.0, 10.0, 20.0, nil])
end
