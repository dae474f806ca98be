defmodule ExArrow.Dataset.PartitionSpellingsTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  for texts <- [~w(01 1), ~w(0 00 7), ~w(-0 0), ~w(-01 -1), ~w(True false true)] do
    test "#{Enum.join(texts, ", ")} are text, since two would be one value", %{tmp_dir: dir} do
      texts = unquote(texts)

      for {text, id} <- Enum.with_index(texts),
          do: Peers.write!("#{dir}/code=#{text}/part.parquet", [{"id", :int64, [id]}])

      assert Scan.column(dir, "code") == texts

      for {text, id} <- Enum.with_index(texts),
          do: assert(Scan.column(dir, "id", {:eq, "code", text}) == [id])
    end
  end

  test "spellings collide below different parents, and only their key is text", %{tmp_dir: dir} do
    put(dir, "month=01/code=01/a.csv", "id\n1\n")
    put(dir, "month=02/code=1/a.csv", "id\n2\n")
    assert read(dir) == [{"id", [1, 2]}, {"month", [1, 2]}, {"code", ["01", "1"]}]
  end

  test "one spelling in many directories is no collision", %{tmp_dir: dir} do
    for year <- [2025, 2026], month <- ~w(01 10) do
      put(dir, "year=#{year}/month=#{month}/a.csv", "id\n1\n")
    end

    assert Scan.column(dir, "month") == [1, 10, 1, 10]
  end

  test "a declared type makes one value of them", %{tmp_dir: dir} do
    for code <- ~w(01 1), do: put(dir, "code=#{code}/a.csv", "id\n1\n")
    dataset = Dataset.open!(dir, partitioning: {:hive, schema: [{"code", :int8}]})
    assert Scan.column(dataset, "code") == [1, 1]
  end
end
