defmodule ExArrow.Sources.DocsTest do
  use ExUnit.Case, async: true

  alias ExArrow.Dataset

  @moduletag :tmp_dir

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/sources.md")
  end

  setup %{tmp_dir: dir} do
    Process.put(:dir, dir)
    :ok
  end

  def file(name, text), do: ExArrow.Test.Source.put(Process.get(:dir), name, text)

  def rows(dataset) do
    {:ok, scanner} = Dataset.scanner(dataset)
    scanner |> ExArrow.rows() |> Enum.to_list()
  end
end
