defmodule ExArrow.Write.IpcStreamTest do
  @moduledoc "The extension `.arrows` means the IPC stream format."

  use ExUnit.Case, async: true

  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.{IPC, RecordBatch}
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir

  @end_marker <<-1::32, 0::32>>

  test "every type is read back by pyarrow and by us, under every codec", %{tmp_dir: dir} do
    columns = EveryType.columns()

    for codec <- [:none, :lz4, :zstd], path = "#{dir}/#{codec}.arrows" do
      assert {:ok, %{rows: 4}} = ExArrow.write(batch(columns), path, compression: codec)
      assert Peers.read!(path, :ipc_stream) === EveryType.terms(columns)
      assert Scan.columns(path) === EveryType.terms(columns)
    end
  end

  test "several batches are followed by the end marker, and no footer", %{tmp_dir: dir} do
    batches = [batch(id: 1..3), batch(id: 4..7)]
    {:ok, _} = ExArrow.write(batches, "#{dir}/t.arrows", row_group_size: 2)
    assert Peers.read!("#{dir}/t.arrows", :ipc_stream) == [{"id", Enum.to_list(1..7)}]
    assert String.ends_with?(File.read!("#{dir}/t.arrows"), @end_marker)
  end

  test "no rows give a stream that has only the columns", %{tmp_dir: dir} do
    {:ok, _} = ExArrow.write([], "#{dir}/t.arrows", schema: RecordBatch.schema(batch(id: [1])))
    assert Peers.read!("#{dir}/t.arrows", :ipc_stream) == [{"id", []}]
    assert Scan.columns("#{dir}/t.arrows") == [{"id", []}]
  end

  test "the extension also decides with format: :ipc, and in capitals", %{tmp_dir: dir} do
    for {name, opts} <- [{"a.arrows", [format: :ipc]}, {"b.ARROWS", []}] do
      {:ok, _} = ExArrow.write(batch(id: [1]), "#{dir}/#{name}", opts)
      assert Peers.read!("#{dir}/#{name}", :ipc_stream) == [{"id", [1]}]
    end
  end

  test "the other extensions give the file format", %{tmp_dir: dir} do
    batch = batch(id: [1])
    for name <- ~w(t.arrow t.feather t.ipc), do: {:ok, _} = ExArrow.write(batch, "#{dir}/#{name}")
    :ok = IPC.File.write("#{dir}/t", RecordBatch.schema(batch), [batch])

    for name <- File.ls!(dir),
        do: assert(Peers.read!("#{dir}/#{name}", :ipc_file) == [{"id", [1]}])
  end
end
