defmodule ExArrow.Damage.HugeClaimsTest do
  @moduledoc """
  Small files that claim huge counts. A failed allocation cannot be caught, so each is scanned in
  a VM of its own, and a claim must be refused before anything is allocated for it.
  """

  use ExUnit.Case, async: true

  alias ExArrow.Test.{ChildVM, Forge, Peers, Scan}

  @moduletag :tmp_dir

  @vm [memory_cap: 2 * 1024 ** 3, config: [threads: 2]]
  @huge_varint <<255, 255, 255, 255, 127>>
  @bare [compression: "none", use_dictionary: false, store_schema: false, write_statistics: false]

  defp put(dir, type, value, opts \\ []),
    do: Peers.write!("#{dir}/t.parquet", [{"x", type, List.duplicate(value, 100)}], opts ++ @bare)

  defp assert_refused(path) do
    assert ChildVM.call(@vm, Scan, :error, [path]) =~ path
  end

  # A run of deltas starts with the size of a block, the miniblocks in it, and the count of values.
  for encoding <- ~w(DELTA_LENGTH_BYTE_ARRAY DELTA_BYTE_ARRAY),
      {claim, header} <- [
        values: <<128, 1, 4>> <> @huge_varint <> <<0>>,
        miniblocks: <<128, 128, 128, 128, 128, 4, 128, 128, 128, 128, 16, 100, 0>>
      ] do
    test "of #{claim} in a #{encoding} page", %{tmp_dir: dir} do
      dir
      |> put(:utf8, "some text", column_encoding: unquote(encoding))
      |> Forge.bytes(fn file ->
        {offset, _length} = :binary.match(file, <<128, 1, 4, 100>>)
        Forge.overwrite(file, offset, unquote(header))
      end)
      |> assert_refused()
    end
  end

  # A DELTA_BYTE_ARRAY page has a run for the prefixes, and then one for the suffixes.
  test "of suffixes in a DELTA_BYTE_ARRAY page", %{tmp_dir: dir} do
    dir
    |> put(:utf8, "some text", column_encoding: "DELTA_BYTE_ARRAY")
    |> Forge.bytes(fn file ->
      [_prefixes, {offset, _length}] = :binary.matches(file, <<128, 1, 4, 100>>)
      Forge.overwrite(file, offset + 3, @huge_varint <> <<0>>)
    end)
    |> assert_refused()
  end

  # Nils take no room in the file, and their full width in memory.
  defp wide_nils(dir, width) do
    "#{dir}/t.parquet"
    |> Peers.write!([{"x", {:fixed_size_binary, 4}, List.duplicate(nil, 160)}], @bare)
    |> Forge.footer(fn %{2 => {:list, code, [root, leaf]}} = metadata ->
      %{metadata | 2 => {:list, code, [root, %{leaf | 2 => {:i32, width}}]}}
    end)
  end

  test "of a fixed-size binary wider than 16 MiB", %{tmp_dir: dir} do
    dir |> wide_nils(2 ** 24 + 1) |> assert_refused()
  end

  test "of the widest fixed-size binary are read a few rows at a time", %{tmp_dir: dir} do
    scanner = Scan.scanner!(wide_nils(dir, 2 ** 24), [])
    assert ChildVM.call(@vm, Enum, :count, [scanner]) >= 40
  end

  test "of the values in a page of lists", %{tmp_dir: dir} do
    path = put(dir, {:list, :int64}, [1], data_page_version: "1.0")
    claim = fn header -> put_in(header[5][1], {:i32, 2 ** 31 - 1}) end

    path
    |> Forge.struct_at(Forge.data_page_offset(path, 0), claim)
    |> Forge.chunks(&%{&1 | 5 => {:i64, 2 ** 31 - 1}})
    |> assert_refused()
  end

  test "of the row groups in a footer", %{tmp_dir: dir} do
    dir
    |> put(:int64, 1)
    |> Forge.bytes(fn file ->
      # After the file's count of rows comes the list of row groups, which has one struct.
      {offset, _length} = :binary.match(file, <<0x16, 200, 1, 0x19, 0x1C>>)
      Forge.overwrite(file, offset + 4, <<0xFC, 255, 255, 255, 255, 7>>)
    end)
    |> assert_refused()
  end
end
