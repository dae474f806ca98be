defmodule ExArrow.IPC.UnusualFilesTest do
  @moduledoc "Valid Arrow files that few writers make."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Test.{Forge, Peers, Scan}

  @moduletag :tmp_dir

  # The path holds the test's title, which must not pass for the message.
  defp assert_refused(path, name) do
    message = String.replace(Scan.error(path) || "no error", path, "")
    assert message =~ name
    refute message =~ ~r/damaged|corrupt|truncated/
  end

  describe "a union that is declared not nullable" do
    @rows [%{"0" => nil, "1" => nil}, %{"0" => nil, "1" => "b"}, %{"0" => 3, "1" => nil}]

    # The first row selects a member that is nil.
    defp union(path, mode, column) do
      Peers.eval!(
        """
        tags = pa.array([0, 1, 0], pa.int8())
        members = [pa.array([None, 2, 3]), pa.array(["a", "b", "c"])]
        sparse = pa.UnionArray.from_sparse(tags, members)
        dense = pa.UnionArray.from_dense(tags, pa.array([0, 1, 2], pa.int32()), members)
        union = #{mode}
        field = pa.field("u", union.type, nullable=False)
        column = #{column}
        schema = pa.schema([("id", pa.int64()), pa.field("u", column.type, nullable=False)])
        with pa.ipc.new_file(path, schema) as writer:
            writer.write_table(pa.table([pa.array([1, 2, 3]), column], schema=schema))
        """,
        path: path
      )

      path
    end

    for mode <- ~w(sparse dense) do
      test "may select a nil member: #{mode}", %{tmp_dir: dir} do
        path = union("#{dir}/t.arrow", unquote(mode), "union")
        assert [nothing | rest] = Scan.column(path, "u")
        assert nothing in [nil, hd(@rows)]
        assert rest == tl(@rows)
        assert Scan.column(path, "u", expr(id > 1)) == tl(@rows)

        {:ok, _} = ExArrow.write(ExArrow.Dataset.open!(path), "#{dir}/copy.parquet")
        assert Peers.read!("#{dir}/copy.parquet") == Scan.columns(path)
      end

      test "may do so inside a struct: #{mode}", %{tmp_dir: dir} do
        column = "pa.StructArray.from_arrays([union], fields=[field])"
        path = union("#{dir}/t.arrow", unquote(mode), column)
        assert [nothing | rest] = for(%{"u" => value} <- Scan.column(path, "u"), do: value)
        assert nothing in [nil, hd(@rows)]
        assert rest == tl(@rows)
      end
    end
  end

  test "Feather version 1 is refused by name", %{tmp_dir: dir} do
    Peers.eval_in!(
      :oldest,
      """
      import pyarrow.feather
      pa.feather.write_feather(pa.table({"id": [1, 2]}), path, version=1)
      """,
      path: "#{dir}/t.feather"
    )

    assert_refused("#{dir}/t.feather", ~r/Feather (v|version )1/i)
  end

  describe "big-endian data" do
    # Gives where a flatbuffer table's field has its offset, in the table's vtable.
    defp slot(bytes, table, field), do: table - number(bytes, table, 32) + 4 + 2 * field

    defp follow(bytes, table, field) do
      at = table + number(bytes, slot(bytes, table, field), 16)
      at + number(bytes, at, 32)
    end

    defp number(bytes, at, bits) do
      <<number::little-signed-size(bits)>> = binary_part(bytes, at, div(bits, 8))
      number
    end

    # Little is the default, so Schema.endianness has no bytes to change. Its slot is pointed at
    # the length of Schema.fields, which is 1, as Big is.
    defp declare_big(bytes, root, schema_field) do
      schema = follow(bytes, root + number(bytes, root, 32), schema_field)

      Forge.overwrite(
        bytes,
        slot(bytes, schema, 0),
        <<follow(bytes, schema, 1) - schema::little-16>>
      )
    end

    defp big_endian(path, form) do
      path
      |> Peers.write!([{"id", :int64, [2 ** 56, 2 * 2 ** 56]}], writer: form)
      |> Forge.bytes(fn
        "ARROW1" <> _ = bytes ->
          footer = byte_size(bytes) - 10 - number(bytes, byte_size(bytes) - 10, 32)
          bytes |> declare_big(16, 2) |> declare_big(footer, 1)

        bytes ->
          declare_big(bytes, 8, 2)
      end)
    end

    for {form, name} <- [ipc_file: "t.arrow", ipc_stream: "t.arrows"] do
      test "in #{name} is refused by name", %{tmp_dir: dir} do
        path = big_endian(Path.join(dir, unquote(name)), unquote(form))
        assert Peers.read!(path, unquote(form)) == [{"id", [1, 2]}]
        assert_refused(path, ~r/big.endian/i)
      end
    end
  end
end
