defmodule ExArrow.S3.WriteTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, RecordBatch}
  alias ExArrow.Test.{Proxy, S3, Scan}

  @moduletag :s3
  @moduletag skip: S3.skip()

  if macro_exported?(ExUnit.DocTest, :doctest_file, 1) do
    ExUnit.DocTest.doctest_file("docs/object-stores.md")
  end

  setup do
    server = S3.server()
    proxy = start_supervised!({Proxy, server.port})
    Process.put(:s3, {S3.bucket(server), S3.storage(proxy)})
    %{proxy: proxy}
  end

  def bucket, do: elem(Process.get(:s3), 0)
  def storage, do: elem(Process.get(:s3), 1)

  defp keys, do: S3.keys(S3.server(), bucket())

  defp write(rows, opts \\ []),
    do: Dataset.write(rows, bucket() <> "/out", opts ++ [storage: storage()])

  defp open(key \\ "/out"), do: Dataset.open!(bucket() <> key, storage: storage())
  defp completion?(request), do: request.method == "POST" and request.path =~ "uploadId"

  test "the three modes" do
    {:ok, _} = Dataset.write(events(1..1, 1), bucket() <> "/outer", storage: storage())
    assert {:ok, %{rows: 4, files: files}} = write(events(1..4, 2), partition_by: "k")
    assert files == Enum.map(open().fragments, & &1.path)
    assert {:error, message} = write(events(5..6, 2), partition_by: "k")
    assert message =~ "already exists"

    assert {:ok, _} = write(events(5..6, 2), partition_by: "k", mode: :append)
    assert Scan.column(open(), "id") == [2, 4, 6, 1, 3, 5]

    assert {:ok, _} =
             write(Scan.scanner!(open(), filter: {:eq, "id", 5}),
               partition_by: "id",
               mode: :overwrite
             )

    assert ["out/id=5/part-" <> _, "outer/part-" <> _] = keys()
  end

  test "awkward keys read back unchanged, in every format" do
    values = [nil, "", "a/b", "..", "100%", "a b+c", "café", "007"]

    for format <- [:parquet, :ipc, :csv, :ndjson] do
      {:ok, _} =
        write(batch(id: 1..8, k: values), partition_by: "k", format: format, mode: :overwrite)

      [{"id", ids}, {"k", read}] = Scan.columns(open())
      assert Enum.sort(Enum.zip(ids, read)) == Enum.zip(1..8, values)
    end
  end

  test "one object goes up in parts, and is kept by default", %{proxy: proxy} do
    url = bucket() <> "/a.arrow"
    values = for n <- 1..2_200_000, into: "", do: <<n::little-64>>
    {:ok, rows} = RecordBatch.from_columns(["id"], [values], ["int64"], 2_200_000)
    assert ExArrow.write(rows, url, storage: storage()) == {:ok, %{rows: 2_200_000, files: [url]}}
    assert Enum.count(Proxy.requests(proxy), &(&1.path =~ "partNumber")) == 3

    assert {:error, message} = ExArrow.write(events(1..1, 1), url, storage: storage())
    assert message =~ "already exists"

    assert {:error, message} = Dataset.write(rows, url, mode: :overwrite, storage: storage())
    assert message =~ "an object already exists"

    read =
      Enum.map_join(Scan.run!(open("/a.arrow")).batches, &RecordBatch.column_binary(&1, "id"))

    assert :erlang.md5(read) == :erlang.md5(values)
  end

  test "no object shows until all are uploaded, and the old ones go last", %{proxy: proxy} do
    {:ok, _} = write(events(1..4, 2))
    Proxy.reset(proxy)
    {:ok, _} = write(events(1..40, 40), partition_by: "k", mode: :overwrite)

    steps =
      for request <- Proxy.requests(proxy),
          request.method not in ["GET", "HEAD"],
          not String.ends_with?(request.path, ["uploads", "uploads="]) do
        cond do
          request.path =~ "partNumber" -> :upload
          completion?(request) -> :complete
          request.path =~ "delete" -> :delete
        end
      end

    assert Enum.dedup(steps) == [:upload, :complete, :delete]
  end

  test "a dropped upload is retried", %{proxy: proxy} do
    seen = :atomics.new(1, [])

    Proxy.rule(
      proxy,
      &if(&1.method == "PUT" and :atomics.add_get(seen, 1, 1) <= 2, do: :drop, else: :pass)
    )

    assert {:ok, _} = write(events(1..4, 1))
    assert Scan.column(open(), "id") == [1, 2, 3, 4]
    assert :atomics.get(seen, 1) == 3
  end

  test "a failure at any step leaves the old objects, and only those", %{proxy: proxy} do
    {:ok, _} = write(events(1..4, 2))
    before = keys()
    overwrite = &write(&1, partition_by: "k", mode: :overwrite)
    assert overwrite.(failing([events(1..6000, 3)])) == {:error, "the source broke"}

    for step <- [&(&1.method == "PUT"), &completion?/1] do
      Proxy.reset(proxy)
      Proxy.rule(proxy, &if(step.(&1) and &1.path =~ "k=1", do: :drop, else: :pass))
      assert {:error, message} = overwrite.(events(1..6, 3))
      assert message =~ bucket()
      assert keys() == before

      assert eventually(fn ->
               Enum.any?(
                 Proxy.requests(proxy),
                 &(&1.method == "DELETE" and &1.path =~ ~r/k=1.*uploadId/)
               )
             end)
    end
  end

  test "a Delta table and SQLite are refused" do
    {:ok, _} =
      ExArrow.write(events(1..1, 1), bucket() <> "/out/_delta_log/0.json",
        format: :ndjson,
        storage: storage()
      )

    for key <- ["/out", "/out/k=1"], mode <- [:error, :append, :overwrite] do
      assert {:error, message} =
               Dataset.write(events(1..1, 1), bucket() <> key, mode: mode, storage: storage())

      assert message =~ "Delta table"
    end

    assert {:error, message} =
             ExArrow.write(events(1..1, 1), bucket() <> "/a.sqlite", storage: storage())

    assert message =~ "local disk"
    assert keys() == ["out/_delta_log/0.json"]
  end
end
