defmodule ExArrow.Stream.OpenTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Samples, only: [ids: 1, path: 1]

  alias ExArrow.{RecordBatch, Schema, Stream}
  alias ExArrow.Test.Peers

  defp parquet(year, part), do: path("events/year=#{year}/part-#{part}.parquet")

  test "from_parquet and from_parquet_binary take the reader's options" do
    opts = [columns: ["id"], filters: {:lt, "id", 3}]

    for result <- [
          Stream.from_parquet(parquet(2024, 0), opts),
          Stream.from_parquet_binary(File.read!(parquet(2024, 0)), opts)
        ] do
      assert {:ok, %Stream{} = stream} = result
      assert Enum.to_list(ExArrow.rows(stream)) == Enum.map(0..2, &%{"id" => &1})
    end
  end

  test "from_parquet_files keeps the order given" do
    assert {:ok, stream} = Stream.from_parquet_files([parquet(2026, 1), parquet(2024, 0)])
    assert ids(stream) == Enum.concat(500..599, 0..99)
  end

  test "from_parquet_files reads a file each time that it is named" do
    {late, early} = {parquet(2026, 1), parquet(2024, 0)}
    respelled = Path.dirname(early) <> "//./" <> Path.basename(early)
    assert {:ok, stream} = Stream.from_parquet_files([late, respelled, late])
    assert ids(stream) == Enum.concat([500..599, 0..99, 500..599])
  end

  test "from_parquet_dir gives the files' own columns, in path order" do
    assert {:ok, stream} = Stream.from_parquet_dir(path("events"))
    assert {:ok, schema} = Stream.schema(stream)
    assert Schema.field_names(schema) == ~w(id amount name)
    assert ids(stream) == Enum.to_list(0..599)
  end

  @tag :tmp_dir
  test "from_ipc and from_ipc_file read both forms, whatever the name", %{tmp_dir: dir} do
    for writer <- [:ipc_file, :ipc_stream] do
      file = Peers.write!("#{dir}/#{writer}.bin", [{"id", :int64, [1, nil]}], writer: writer)

      for result <- [Stream.from_ipc_file(file), Stream.from_ipc(File.read!(file))] do
        assert {:ok, stream} = result
        assert RecordBatch.column(Stream.next(stream), "id") == [1, nil]
        assert Stream.next(stream) == nil
      end
    end
  end

  test "mistakes are errors" do
    for {result, part} <- [
          {Stream.from_parquet(path("missing.parquet")), "does not exist"},
          {Stream.from_parquet_binary("not Parquet"), "Parquet"},
          {Stream.from_parquet_files([]), "non-empty"},
          {Stream.from_parquet_files(parquet(2024, 0)), "list"},
          {Stream.from_parquet_dir(path("missing")), "does not exist"},
          {Stream.from_ipc(nil), "binary"},
          {Stream.from_ipc("not Arrow"), ~r/IPC|Arrow/},
          {Stream.from_ipc_file(parquet(2024, 0)), parquet(2024, 0)}
        ] do
      assert {:error, message} = result
      assert message =~ part
    end
  end
end
