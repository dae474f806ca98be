defmodule ExArrow.Test.Forge do
  @moduledoc """
  Edits Parquet files in place. Each function gives the path, and the callbacks see
  `ExArrow.Test.Thrift` structs, whose field ids are those of `parquet.thrift`.
  """

  alias ExArrow.Test.Thrift

  @type edit :: (map -> map)

  @doc "Gives the bytes before the footer, and the footer's `FileMetaData`."
  @spec split(binary) :: {binary, map}
  def split(file) do
    <<size::little-32, "PAR1">> = binary_part(file, byte_size(file), -8)
    {body, footer} = :erlang.split_binary(file, byte_size(file) - 8 - size)
    {body, footer |> Thrift.decode() |> elem(0)}
  end

  @spec join(binary, map) :: binary
  def join(body, metadata) do
    footer = Thrift.encode(metadata)
    <<body::binary, footer::binary, byte_size(footer)::little-32, "PAR1">>
  end

  @spec footer(Path.t(), edit) :: Path.t()
  def footer(path, edit) do
    bytes(path, fn file ->
      {body, metadata} = split(file)
      join(body, edit.(metadata))
    end)
  end

  @doc "Adds unused bytes. A small file is read in one piece, and its pages are never cached."
  @spec pad(Path.t()) :: Path.t()
  def pad(path) do
    bytes(path, fn file ->
      {body, _metadata} = split(file)
      {body, footer} = :erlang.split_binary(file, byte_size(body))
      [body, <<0::size(256 * 1024)-unit(8)>>, footer]
    end)
  end

  @doc "Edits the `ColumnMetaData` of every column chunk."
  @spec chunks(Path.t(), edit) :: Path.t()
  def chunks(path, edit) do
    footer(path, fn metadata ->
      each(metadata, 4, fn group -> each(group, 1, &Map.update!(&1, 3, edit)) end)
    end)
  end

  @doc "Edits the `Statistics` of every column chunk."
  @spec statistics(Path.t(), edit) :: Path.t()
  def statistics(path, edit), do: chunks(path, &Map.update!(&1, 12, edit))

  @doc "Edits the `ColumnIndex` of every column chunk. The edit must not make it longer."
  @spec column_indexes(Path.t(), edit) :: Path.t()
  def column_indexes(path, edit) do
    for %{6 => {:i64, offset}} <- column_chunks(path), do: struct_at(path, offset, edit)
    path
  end

  @doc "Gives every `ColumnChunk`, row group by row group."
  @spec column_chunks(Path.t()) :: [map]
  def column_chunks(path) do
    {_body, %{4 => {:list, _, groups}}} = path |> File.read!() |> split()
    for %{1 => {:list, _, chunks}} <- groups, chunk <- chunks, do: chunk
  end

  @doc "Gives where the first data page's header starts in the nth column chunk."
  @spec data_page_offset(Path.t(), non_neg_integer) :: non_neg_integer
  def data_page_offset(path, nth) do
    %{3 => %{9 => {:i64, offset}}} = path |> column_chunks() |> Enum.at(nth)
    offset
  end

  @doc "Edits the struct at an offset. A longer struct overwrites what follows it."
  @spec struct_at(Path.t(), non_neg_integer, edit) :: Path.t()
  def struct_at(path, offset, edit) do
    bytes(path, fn file ->
      {struct, _rest} = file |> :erlang.split_binary(offset) |> elem(1) |> Thrift.decode()
      overwrite(file, offset, Thrift.encode(edit.(struct)))
    end)
  end

  @spec bytes(Path.t(), (binary -> iodata)) :: Path.t()
  def bytes(path, edit) do
    File.write!(path, edit.(File.read!(path)))
    path
  end

  @spec overwrite(binary, non_neg_integer, binary) :: binary
  def overwrite(file, offset, patch) do
    {before, rest} = :erlang.split_binary(file, offset)
    {_replaced, rest} = :erlang.split_binary(rest, min(byte_size(patch), byte_size(rest)))
    before <> patch <> rest
  end

  @spec flip(binary, non_neg_integer, byte) :: binary
  def flip(file, offset, mask \\ 0xFF) do
    overwrite(file, offset, <<Bitwise.bxor(:binary.at(file, offset), mask)>>)
  end

  defp each(struct, id, edit) do
    Map.update!(struct, id, fn {:list, code, items} -> {:list, code, Enum.map(items, edit)} end)
  end
end
