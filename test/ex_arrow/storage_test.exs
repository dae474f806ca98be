defmodule ExArrow.StorageTest do
  # Settings are checked whatever the path, so these local ones reach no store.
  use ExUnit.Case, async: true

  alias ExArrow.{Dataset, Delta, IPC, Parquet, RecordBatch}
  alias ExArrow.Test.{Samples, Written}

  @strings [:endpoint, :region, :access_key_id, :secret_access_key, :session_token]

  test "a setting that is nil or empty is an error that names it" do
    for key <- @strings,
        value <- [nil, "", " \n"],
        storage <- [[{key, value}], %{key => value}] do
      assert {:error, message} = Dataset.open(Samples.sales(), storage: storage)
      assert message =~ ~r/#{inspect(key)} is (nil|empty).*leave it out/
    end

    assert {:error, message} = Dataset.open(Samples.sales(), storage: [anonymous: nil])
    assert message =~ ":anonymous is nil"
  end

  @tag :tmp_dir
  test "every reader and writer refuses it", %{tmp_dir: dir} do
    batch = Written.batch(id: [1])
    schema = RecordBatch.schema(batch)
    [fragment | _] = Dataset.fragments(Dataset.open!(Samples.sales()))

    for call <- [
          &Dataset.open(Samples.sales(), &1),
          &Dataset.Fragment.metadata(fragment, &1),
          &Parquet.Reader.from_file(fragment.path, &1),
          &Dataset.write(batch, "#{dir}/dataset", &1),
          &ExArrow.write(batch, "#{dir}/a.csv", &1),
          &Parquet.Writer.to_file("#{dir}/a.parquet", schema, [batch], &1),
          &IPC.File.write("#{dir}/a.arrow", schema, [batch], &1),
          &Delta.write(batch, "#{dir}/table", &1),
          &Delta.delete("#{dir}/table", [where: {:eq, "id", 1}] ++ &1),
          &Delta.compact("#{dir}/table", &1),
          &Delta.vacuum("#{dir}/table", &1)
        ],
        storage <- [[endpoint: nil], [region: nil]] do
      assert {:error, message} = call.(storage: storage)
      assert message =~ ~r/:storage.* is nil/
    end

    assert File.ls!(dir) == []
  end

  test "no settings, and anonymous: false, are values" do
    for storage <- [[], %{}, [anonymous: false]],
        do: assert({:ok, _dataset} = Dataset.open(Samples.sales(), storage: storage))
  end
end
