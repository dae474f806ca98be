defmodule ExArrow.S3.SlowLinkTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, RecordBatch}
  alias ExArrow.Test.{Proxy, S3, Scan}

  @moduletag :s3
  @moduletag skip: S3.skip()

  # Longer than the 30 seconds for which a request may be silent.
  @seconds 33

  # One test, so that the two transfers take their time together.
  test "an upload and a download that are slow but steady each finish in one request" do
    server = S3.server()
    {bucket, direct} = {S3.bucket(server), S3.storage(server)}
    {small, large} = {bucket <> "/small.parquet", bucket <> "/large.arrow"}
    proxy = start_supervised!({Proxy, server.port})
    slow = S3.storage(proxy)

    # The download fits in a file's first request, and the upload in one part.
    {:ok, _} = ExArrow.write(events(1..200, 1), small, storage: direct)
    [%{size: size}] = Dataset.open!(small, storage: direct).fragments
    values = for n <- 1..1_000_000, into: "", do: <<n::little-64>>
    {:ok, rows} = RecordBatch.from_columns(["id"], [values], ["int64"], 1_000_000)
    gets = :atomics.new(1, [])

    Proxy.rule(proxy, fn request ->
      cond do
        request.method == "PUT" -> {:throttle, div(byte_size(values), @seconds)}
        request.range && :atomics.add_get(gets, 1, 1) == 1 -> {:throttle, div(size, @seconds - 2)}
        true -> :pass
      end
    end)

    download = Task.async(fn -> Scan.column(Dataset.open!(small, storage: slow), "id") end)
    assert {:ok, _} = ExArrow.write(rows, large, storage: slow)
    assert Task.await(download, :infinity) == Enum.to_list(1..200)

    stored = Scan.run!(Dataset.open!(large, storage: direct)).batches
    stored = Enum.map_join(stored, &RecordBatch.column_binary(&1, "id"))
    assert :erlang.md5(stored) == :erlang.md5(values)

    # An upload that is cut off is sent again, and a download goes on from a byte of its own.
    requests = Proxy.requests(proxy)
    assert [_] = Enum.filter(requests, &(&1.method == "PUT"))
    assert [_] = Enum.uniq(for %{range: range} <- requests, range, do: range)
  end
end
