defmodule ExArrow.S3.OddKeysTest do
  # Keys that other tools leave among a dataset's objects.
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, Delta}
  alias ExArrow.Test.{S3, Scan}

  @moduletag :s3
  @moduletag skip: S3.skip()

  setup do: %{out: S3.bucket(S3.server()) <> "/out"}

  defp at(opts \\ []), do: [storage: S3.storage(S3.server())] ++ opts
  defp put(url, bytes \\ ""), do: S3.put(S3.server(), url, bytes)
  defp ids(url), do: url |> Dataset.open!(at()) |> Scan.column("id") |> Enum.sort()
  defp rows(ids), do: batch(id: ids, k: Enum.map(ids, &"v1.#{rem(&1, 2)}"))
  defp write(url, ids, mode), do: Dataset.write(rows(ids), url, at(mode: mode, partition_by: "k"))

  defp assert_keeps_table(url) do
    assert {:ok, _} = Delta.write(rows(3..4), url, at(mode: :append))
    assert {:ok, _} = Delta.delete(url, at(where: {:eq, "id", 2}))
    assert {:ok, _} = Delta.compact(url, at())
    assert {:ok, _} = Delta.vacuum(url, at(retention: 0, force: true))
    assert ids(url) == [1, 3, 4]
  end

  # Consoles end a folder's empty object with a slash, and Hadoop with `_$folder$`.
  for suffix <- ["/", "_$folder$"] do
    describe "folder markers that end in #{suffix}" do
      setup %{out: out} do
        for folder <- ["", "/k=v1.0", "/k=v1.1", "/k=empty"],
            do: put(out <> folder <> unquote(suffix))

        :ok
      end

      test "are not data to a read, a new dataset or an append", %{out: out} do
        assert {:ok, _} = write(out, 1..2, :error)
        assert {:ok, _} = write(out, 3..4, :append)

        for url <- [out, out <> "/", out <> "/*", out <> "/*/*"],
            do: assert(ids(url) == [1, 2, 3, 4])

        assert ids(out <> "/k=v1.0") == [2, 4]
      end

      test "do not stop an overwrite", %{out: out} do
        {:ok, _} = write(out, 1..2, :append)
        assert {:ok, _} = write(out, 3..4, :overwrite)
        assert ids(out) == [3, 4]
      end

      test "do not stop a new Delta table", %{out: out} do
        assert {:ok, _} = Delta.write(rows(1..2), out, at(partition_by: "k"))
        put(out <> "/_delta_log" <> unquote(suffix))
        assert_keeps_table(out)
      end
    end
  end

  for marker <- ["/part.parquet/", "/_temporary/0/"] do
    test "the marker #{marker} is not a file", %{out: out} do
      {:ok, _} = write(out, 1..2, :error)
      put(out <> unquote(marker))
      assert ids(out) == [1, 2]
      assert {:ok, _} = write(out, 3..4, :overwrite)
      assert ids(out) == [3, 4]
    end
  end

  for key <- ["_notes\tdraft", ".Icon\r", "_logs/run\n1.txt", ".cache/a\x7Fb", "_tmp\x01"] do
    describe "the hidden key #{inspect(key, binaries: :as_strings)}" do
      test "is passed over by a read", %{out: out} do
        {:ok, _} = write(out, 1..2, :error)
        put("#{out}/#{unquote(key)}", "text")
        for url <- [out, out <> "/*/*.parquet"], do: assert(ids(url) == [1, 2])
      end

      test "is passed over by a new dataset and an append", %{out: out} do
        put("#{out}/#{unquote(key)}", "text")
        assert {:ok, _} = write(out, 1..2, :error)
        assert {:ok, _} = write(out, 3..4, :append)
        assert ids(out) == [1, 2, 3, 4]
      end

      test "is passed over by a Delta table, also in its log", %{out: out} do
        put("#{out}/#{unquote(key)}", "text")
        assert {:ok, _} = Delta.write(rows(1..2), out, at())
        put("#{out}/_delta_log/#{unquote(key)}", "text")
        assert_keeps_table(out)
      end
    end
  end

  test "an overwrite that cannot delete a data file is refused", %{out: out} do
    put(out <> "/second\tfile.csv", "id\n2\n")
    assert {:error, message} = write(out, 1..2, :overwrite)
    assert message =~ ~r/second.*control character/
  end

  test "a data file with a control character is named in an error", %{out: out} do
    put(out <> "/a.csv", "id\n1\n")
    put(out <> "/second\tfile.csv", "id\n2\n")

    assert Scan.error(out, at()) =~ ~r/second.*control character/
  end
end
