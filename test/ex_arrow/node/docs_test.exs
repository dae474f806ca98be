defmodule ExArrow.Node.DocsTest do
  use ExUnit.Case, async: true

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/production.md")

    defp sales, do: ExArrow.Test.Samples.sales()
  end
end
