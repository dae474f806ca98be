defmodule ExArrow.Test.Thrift do
  @moduledoc """
  Thrift's compact protocol, to make Parquet files that no honest writer would.

  A struct is a map from field id to value. A value is a boolean, a binary, a struct,
  `{:i8 | :i16 | :i32 | :i64, integer}` or `{:list, element_code, values}`.
  """

  import Bitwise

  @integers %{4 => :i16, 5 => :i32, 6 => :i64}

  @doc "Gives the struct at the start of the binary, and the rest."
  @spec decode(binary) :: {map, binary}
  def decode(binary), do: fields(binary, 0, %{})

  defp fields(<<0, rest::binary>>, _last, struct), do: {struct, rest}

  defp fields(<<delta::4, code::4, rest::binary>>, last, struct) do
    {id, rest} = if delta == 0, do: zigzag(rest), else: {last + delta, rest}
    {value, rest} = if code in [1, 2], do: {code == 1, rest}, else: value(code, rest)
    fields(rest, id, Map.put(struct, id, value))
  end

  defp value(code, <<byte, rest::binary>>) when code in [1, 2], do: {byte == 1, rest}
  defp value(3, <<byte::signed, rest::binary>>), do: {{:i8, byte}, rest}
  defp value(12, binary), do: decode(binary)

  defp value(code, binary) when is_map_key(@integers, code) do
    {integer, rest} = zigzag(binary)
    {{@integers[code], integer}, rest}
  end

  defp value(8, binary) do
    {size, rest} = varint(binary)
    :erlang.split_binary(rest, size)
  end

  defp value(9, <<size::4, code::4, rest::binary>>) do
    {size, rest} = if size == 15, do: varint(rest), else: {size, rest}
    {values, rest} = Enum.map_reduce(1..size//1, rest, fn _, rest -> value(code, rest) end)
    {{:list, code, values}, rest}
  end

  defp varint(<<0::1, low::7, rest::binary>>), do: {low, rest}

  defp varint(<<1::1, low::7, rest::binary>>) do
    {high, rest} = varint(rest)
    {high <<< 7 ||| low, rest}
  end

  defp zigzag(binary) do
    {n, rest} = varint(binary)
    {bxor(n >>> 1, -(n &&& 1)), rest}
  end

  @spec encode(map) :: binary
  def encode(struct), do: struct |> write() |> IO.iodata_to_binary()

  defp write(%{} = struct) do
    {fields, _last} =
      Enum.map_reduce(Enum.sort(struct), 0, fn {id, value}, last ->
        header =
          if id - last <= 15,
            do: <<id - last::4, code(value)::4>>,
            else: [code(value), write({:i16, id})]

        {if(is_boolean(value), do: header, else: [header, write(value)]), id}
      end)

    [fields, 0]
  end

  defp write(boolean) when is_boolean(boolean), do: <<code(boolean)>>
  defp write(binary) when is_binary(binary), do: [write_varint(byte_size(binary)), binary]
  defp write({:i8, byte}), do: <<byte>>
  defp write({_width, integer}), do: write_varint(bxor(integer <<< 1, integer >>> 63))

  defp write({:list, code, values}) do
    size = length(values)

    header =
      if size < 15, do: <<size::4, code::4>>, else: [<<15::4, code::4>>, write_varint(size)]

    [header | Enum.map(values, &write/1)]
  end

  defp write_varint(n) when n < 128, do: [n]
  defp write_varint(n), do: [128 ||| (n &&& 127) | write_varint(n >>> 7)]

  defp code(true), do: 1
  defp code(false), do: 2
  defp code({:i8, _}), do: 3
  defp code({:i16, _}), do: 4
  defp code({:i32, _}), do: 5
  defp code({:i64, _}), do: 6
  defp code(binary) when is_binary(binary), do: 8
  defp code({:list, _, _}), do: 9
  defp code(%{}), do: 12
end
