defmodule ExArrow.Peers.SparkCsvTest do
  @moduledoc """
  Reads Spark's default CSV. In a quoted field a backslash escapes a quote or a backslash, and in
  any other field it is a character.
  """

  use ExUnit.Case, async: true

  alias ExArrow.Test.{Source, Spark}

  @moduletag :tmp_dir

  defp write(dir, texts, options \\ %{}) do
    rows =
      for {text, id} <- Enum.with_index(texts, 1) do
        if text, do: "(#{id}, string(X'#{Base.encode16(text)}'))", else: "(#{id}, NULL)"
      end

    sql = "SELECT * FROM VALUES #{Enum.join(rows, ", ")} AS t(id, s)"
    Spark.write!("#{dir}/out", sql, format: "csv", options: Map.put(options, "header", "true"))
  end

  defp assert_reads(path, texts, opts \\ []) do
    assert Source.read(path, opts) == [{"id", Enum.to_list(1..length(texts))}, {"s", texts}]
  end

  test "quotes before a delimiter", %{tmp_dir: dir} do
    path = write(dir, [~s(say "hi", now)])
    assert File.read!(Spark.file(path)) == ~S(id,s) <> "\n" <> ~S(1,"say \"hi\", now") <> "\n"
    assert_reads(path, [~s(say "hi", now)])
  end

  test "quotes at the start and the end of a text", %{tmp_dir: dir} do
    texts = [~s("a" b), ~s(5"), ~s("), ~s(""), ~s({"k":"v","n":1})]
    assert_reads(write(dir, texts), texts)
  end

  test "backslashes in quoted and unquoted fields", %{tmp_dir: dir} do
    texts = ["C:\\dir\\", "\\\\host", "a\\b, c", "x,\\", "a\\\"b", "\\n, \\t", ~s(say "hi" now)]
    assert_reads(write(dir, texts), texts)
  end

  test "line breaks beside escaped quotes", %{tmp_dir: dir} do
    texts = [~s(a "b"\nc), ~s(5"\n6,7), "plain"]
    assert_reads(write(dir, texts), texts)
  end

  test "nil and the empty string", %{tmp_dir: dir} do
    texts = ["a", nil, "", "b, c"]
    assert_reads(write(dir, texts), texts)
  end

  test "nil and the empty string beside escaped quotes", %{tmp_dir: dir} do
    texts = ["", nil, ~s(say "hi", now), ""]
    assert_reads(write(dir, texts), texts)
  end

  test "escaped quotes in a gzip file with tabs", %{tmp_dir: dir} do
    texts = [~s(say "hi"\tnow), "a,b"]
    assert_reads(write(dir, texts, %{"compression" => "gzip", "sep" => "\t"}), texts)
  end

  test "escaped quotes in a few of many rows", %{tmp_dir: dir} do
    sql = """
    SELECT id, if(id % 50000 = 0, 'say "hi",\\nnow', concat('text, ', id)) AS s FROM range(1, 200001)
    """

    path = Spark.write!("#{dir}/out", sql, format: "csv", options: %{"header" => "true"})
    [_id, {"s", texts}] = Source.read(path)
    assert length(texts) == 200_000

    assert Enum.reject(texts, &String.starts_with?(&1, "text, ")) ==
             List.duplicate(~s(say "hi",\nnow), 4)
  end

  test "a file that parses both ways, with :escape", %{tmp_dir: dir} do
    texts = ["a\\b, c", "x,\\"]
    assert_reads(write(dir, texts), texts, escape: "\\")
  end

  test "numbers, booleans, dates and timestamps", %{tmp_dir: dir} do
    sql = """
    SELECT * FROM VALUES
      (1, 1.5E10, true, DATE '2026-01-17', TIMESTAMP '2026-01-17 12:00:00.5'),
      (2, double('NaN'), NULL, NULL, NULL) AS t(id, x, ok, day, at)
    """

    path = Spark.write!("#{dir}/out", sql, format: "csv", options: %{"header" => "true"})

    assert Source.read(path) === [
             {"id", [1, 2]},
             {"x", [1.5e10, :nan]},
             {"ok", [true, nil]},
             {"day", [~D[2026-01-17], nil]},
             {"at", [~U[2026-01-17 12:00:00.500000Z], nil]}
           ]
  end
end
