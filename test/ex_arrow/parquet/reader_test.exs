defmodule ExArrow.Parquet.ReaderTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples

  alias ExArrow.Parquet.Reader

  defp file, do: path("events/year=2024/part-0.parquet")

  defp both(opts),
    do: [Reader.from_file(file(), opts), Reader.from_binary(File.read!(file()), opts)]

  test "gives the file's own columns, without the keys of its path" do
    for result <- both([]) do
      assert {:ok, stream} = result
      assert Enum.to_list(ExArrow.rows(stream)) == Enum.map(0..99, &Map.delete(event(&1), "year"))
    end
  end

  test "projects and filters, with the same statistics before and after reading" do
    stats = %{row_groups_total: 4, row_groups_selected: 2, row_groups_skipped: 2}

    for result <- both(columns: ["id"], filters: {:or, [{:lt, "id", 2}, {:gt, "id", 97}]}) do
      assert {:ok, stream} = result
      assert Reader.read_stats(stream) == stats
      assert Enum.to_list(ExArrow.rows(stream)) == Enum.map([0, 1, 98, 99], &%{"id" => &1})
      assert Reader.read_stats(stream) == stats

      ExArrow.Stream.close(stream)
      assert Reader.read_stats(stream) == {:error, "stream is closed"}
    end
  end

  test "mistakes are errors" do
    for {result, part} <- [
          {Reader.from_file(path("missing.parquet")), "does not exist"},
          {Reader.from_file(path("events")), path("events")},
          {Reader.from_file(file(), columns: ["nope"]), "unknown field"},
          {Reader.from_file(file(), filter: {:eq, "id", 1}), "did you mean :filters"},
          {Reader.from_binary(binary_part(File.read!(file()), 0, 500)), "Parquet"},
          {Reader.from_binary(""), "is empty"},
          {Reader.from_binary(nil), "binary"}
        ] do
      assert {:error, message} = result
      assert message =~ part
    end
  end
end
