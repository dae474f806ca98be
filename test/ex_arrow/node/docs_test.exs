defmodule ExArrow.Node.DocsTest do
  use ExUnit.Case, async: true

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    import ExArrow.Test.Samples, only: [sales: 0]

    ExUnit.DocTest.doctest_file("docs/production.md")
  end
end
