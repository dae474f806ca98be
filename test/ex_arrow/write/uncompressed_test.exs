defmodule ExArrow.Write.UncompressedTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Dataset, Delta, IPC, Parquet, RecordBatch}
  alias ExArrow.Test.{Peers, Written}

  @tag :tmp_dir
  test "every writer takes :uncompressed for :none", %{tmp_dir: dir} do
    batch = Written.batch(id: 1..3)
    {schema, opts} = {RecordBatch.schema(batch), [compression: :uncompressed]}

    assert :ok = Parquet.Writer.to_file("#{dir}/a.parquet", schema, [batch], opts)
    assert {:ok, bytes} = Parquet.Writer.to_binary(schema, [batch], opts)
    File.write!("#{dir}/b.parquet", bytes)
    assert {:ok, _} = Dataset.write(batch, "#{dir}/dataset", opts)
    for _ <- 1..2, do: assert({:ok, _} = Delta.write(batch, "#{dir}/t", [mode: :append] ++ opts))
    assert {:ok, %{rows: 6}} = Delta.compact("#{dir}/t", opts)

    files = Path.wildcard("#{dir}/**/*.parquet")
    code = "result = [pq.read_metadata(f).row_group(0).column(0).compression for f in paths]"
    assert Peers.eval!(code, paths: files) == List.duplicate("UNCOMPRESSED", 6)

    assert :ok = IPC.File.write("#{dir}/a.arrow", schema, [batch], opts)
    assert Peers.read!("#{dir}/a.arrow", :ipc_file) == [{"id", [1, 2, 3]}]
    assert {:ok, _} = ExArrow.write(batch, "#{dir}/a.csv", opts)
    assert File.read!("#{dir}/a.csv") == "id\n1\n2\n3\n"
  end
end
