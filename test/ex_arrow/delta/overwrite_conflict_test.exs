defmodule ExArrow.Delta.OverwriteConflictTest do
  # An overwrite whose rows come from the table itself would undo what it has not seen.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables
  require ExArrow.Query

  alias ExArrow.{Dataset, Query, Scanner}
  alias ExArrow.Test.{Proxy, S3, Scan}

  defp source(:dataset, dataset), do: dataset
  defp source(:scanner, dataset), do: Scan.scanner!(dataset, filter: {:gt, "id", 0})
  defp source(:query, dataset), do: dataset |> Query.from() |> Query.filter(id > 0)
  defp source(:query_of_scanner, dataset), do: Query.from(source(:scanner, dataset))

  defp source(:stream, dataset),
    do: ExArrow.Error.unwrap!(Scanner.to_stream(source(:scanner, dataset)))

  defp source(:right_of_join, dataset),
    do: Query.join(Query.from(open(filled(new()))), Query.from(dataset), on: "id")

  defp filled(table), do: tap(table, &({:ok, _} = write(&1, ids(1..2))))
  defp overwrite(table, source), do: write(table, source, mode: :overwrite)

  defp assert_conflict(table, source) do
    before = files(table)
    assert {:error, message} = overwrite(table, source)
    assert message =~ "conflict"
    assert files(table) == before
  end

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{table: filled(new(unquote(place)))}

      for kind <- [:dataset, :scanner, :query, :query_of_scanner, :stream, :right_of_join] do
        test "an overwrite from a #{kind} of the table fails after an append", %{table: table} do
          source = source(unquote(kind), open(table))
          {:ok, _} = append(table, ids([3]))
          assert_conflict(table, source)
          assert read_ids(table) == [1, 2, 3]

          assert {:ok, %{version: 2}} = overwrite(table, source(unquote(kind), open(table)))
        end
      end

      test "it fails after a delete, whose row would come back", %{table: table} do
        source = source(:query, open(table))
        {:ok, _} = delete(table, {:eq, "id", 1})
        assert_conflict(table, source)
        assert read_ids(table) == [2]
      end

      test "it fails when the two spell the table's path differently", %{table: table} do
        source = source(:query, open(%{table | path: table.path <> "/"}))
        {:ok, _} = append(table, ids([3]))
        assert_conflict(table, source)
      end

      test "an overwrite from another table lands after an append", %{table: table} do
        source = source(:query, open(filled(new(unquote(place)))))
        {:ok, _} = append(table, ids([3]))
        assert overwrite(table, source) == {:ok, %{version: 2, rows: 2}}
        assert read_ids(table) == [1, 2]
      end

      test "an append from the table lands after an append", %{table: table} do
        source = source(:query, open(table))
        {:ok, _} = append(table, ids([3]))
        assert {:ok, _} = append(table, source)
        assert read_ids(table) == [1, 2, 3, 1, 2]
      end
    end
  end

  test "the table is recognised through a link" do
    table = filled(new())
    File.ln_s!(table.path, table.path <> "-link")
    source = Dataset.open!(table.path <> "-link")
    {:ok, _} = append(table, ids([3]))
    assert_conflict(table, source)
  end

  test "a copy of the table's directory is another table" do
    table = filled(new())
    File.cp_r!(table.path, table.path <> "-copy")
    {:ok, _} = append(table, ids([3]))
    assert {:ok, _} = overwrite(table, Dataset.open!(table.path <> "-copy"))
    assert read_ids(table) == [1, 2]
  end

  @tag places()[:s3]
  test "an append that wins the race for the commit is kept" do
    table = filled(new(:s3))
    proxy = start_supervised!({Proxy, S3.server().port})
    proxied = %{table | storage: S3.storage(proxy)}

    Proxy.rule(proxy, fn %{method: method, path: path} ->
      if method == "PUT" and String.ends_with?(path, "0001.json"),
        do: {:ok, _} = append(table, ids([3]))

      :pass
    end)

    assert {:error, message} = overwrite(proxied, source(:query, open(proxied)))
    assert message =~ "conflict"
    assert read_ids(table) == [1, 2, 3]
  end
end
