defmodule ExArrow.Filter.DocsTest do
  use ExUnit.Case, async: true

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/filters-and-types.md")
    ExUnit.DocTest.doctest_file("docs/differences.md")
  end
end
