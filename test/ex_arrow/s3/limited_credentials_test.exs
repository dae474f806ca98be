defmodule ExArrow.S3.LimitedCredentialsTest do
  # The proxy enforces a policy that allows objects and listings below `sales/`, and nothing else.
  use ExUnit.Case, async: true

  import ExArrow.Test.Written

  alias ExArrow.{Dataset, Delta}
  alias ExArrow.Test.{Proxy, S3, Scan}

  @moduletag :s3
  @moduletag skip: S3.skip()

  setup do
    server = S3.server()
    proxy = start_supervised!({Proxy, server.port})
    Proxy.rule(proxy, &policy/1)
    bucket = S3.bucket(server)
    %{proxy: proxy, bucket: bucket, sales: bucket <> "/sales", storage: S3.storage(proxy)}
  end

  defp policy(%{path: path}) do
    allowed = [~r"^/[^/?]+/sales/", ~r"[?&]prefix=sales/", ~r"^/[^/?]+/?\?delete"]
    if Enum.any?(allowed, &(path =~ &1)), do: :pass, else: :forbid
  end

  # Amazon answers 403 for a missing key, unless the caller may list the whole bucket.
  defp conceal_missing_keys(%{proxy: proxy, bucket: bucket}) do
    Proxy.rule(proxy, fn request ->
      with true <- request.method in ["HEAD", "GET"],
           [_, key] <- Regex.run(~r"^/[^/?]+/([^?]+)$", request.path),
           false <- key in S3.keys(S3.server(), bucket) do
        :forbid
      else
        _ -> policy(request)
      end
    end)
  end

  defp ids(url, storage), do: url |> Dataset.open!(storage: storage) |> Scan.column("id")

  for {answer, conceal} <- [{404, false}, {403, true}] do
    describe "where a missing key is a #{answer}" do
      if conceal, do: setup(:conceal_missing_keys)

      for suffix <- ["", "/", "/*/*.parquet", "/k=*"] do
        test "sales#{suffix} is read", %{sales: sales, storage: storage} do
          owner = S3.storage(S3.server())
          {:ok, _} = Dataset.write(events(1..4, 2), sales, partition_by: "k", storage: owner)
          assert ids(sales <> unquote(suffix), storage) == [2, 4, 1, 3]
        end
      end

      test "a dataset is written in each mode", %{sales: sales, storage: storage} do
        write = &Dataset.write(events(&1, 1), sales, mode: &2, storage: storage)
        assert {:ok, _} = write.(1..2, :error)
        assert {:error, message} = write.(1..2, :error)
        assert message =~ "already exists"
        assert {:ok, _} = write.(3..3, :append)
        assert ids(sales, storage) == [1, 2, 3]
        assert {:ok, _} = write.(4..4, :overwrite)
        assert ids(sales, storage) == [4]
      end

      test "one object is written, and then kept", %{sales: sales, storage: storage} do
        url = sales <> "/a.parquet"
        assert {:ok, _} = ExArrow.write(events(1..2, 1), url, storage: storage)
        assert {:error, message} = ExArrow.write(events(3..4, 1), url, storage: storage)
        assert message =~ "already exists"
        assert ids(url, storage) == [1, 2]
      end

      test "a Delta table is kept", %{sales: sales, storage: storage} do
        for ids <- [1..2, 3..4, 5..6],
            do:
              assert(
                {:ok, _} = Delta.write(events(ids, 1), sales, mode: :append, storage: storage)
              )

        assert {:ok, _} = Delta.delete(sales, where: {:gt, "id", 3}, storage: storage)
        assert {:ok, _} = Delta.compact(sales, storage: storage)
        assert {:ok, _} = Delta.vacuum(sales, retention: 0, force: true, storage: storage)
        assert ids(sales, storage) == [1, 2, 3]
      end
    end
  end

  test "another prefix is denied, and is not called missing", %{bucket: bucket, storage: storage} do
    for result <- [
          Dataset.open(bucket <> "/wages", storage: storage),
          Dataset.write(events(1..2, 1), bucket <> "/wages", storage: storage)
        ] do
      assert {:error, message} = result
      assert message =~ "denied"
    end
  end

  test "an object that may not be read is denied, and is not replaced", context do
    %{proxy: proxy, sales: sales, storage: storage} = context
    url = sales <> "/a.parquet"
    {:ok, _} = ExArrow.write(events(1..2, 1), url, storage: storage)
    read? = &(&1.method in ["HEAD", "GET"] and not (&1.path =~ "list-type"))
    Proxy.rule(proxy, &if(read?.(&1), do: :forbid, else: policy(&1)))

    assert {:error, message} = Dataset.open(url, storage: storage)
    assert message =~ "denied"
    assert {:error, _} = ExArrow.write(events(3..4, 1), url, storage: storage)
    assert ids(url, S3.storage(S3.server())) == [1, 2]
  end
end
