defmodule ExArrow.Scanner.Split do
  @moduledoc false
  # Divides fragments into contiguous shares of similar size. The files are laid end to end and
  # cut into pieces, and each piece goes to the share that its middle byte falls in.

  alias ExArrow.Dataset.Fragment

  # Finer pieces balance better, but one smaller than a row group only adds a footer to read.
  @pieces_per_share 8
  @least_piece 64 * 1024

  @doc "With `inside?`, a large file may be divided by byte range, through its `:part`."
  @spec shares([Fragment.t(), ...], pos_integer(), boolean()) :: [[Fragment.t(), ...], ...]
  def shares(fragments, n, inside?) do
    total = fragments |> Enum.map(&weight/1) |> Enum.sum()
    piece = max(div(total, n * @pieces_per_share), @least_piece)
    pieces = if inside?, do: Enum.flat_map(fragments, &cut(&1, piece)), else: fragments

    {placed, ^total} =
      Enum.map_reduce(pieces, 0, fn piece, offset ->
        size = weight(piece)
        {{div((2 * offset + size) * n, 2 * total), piece}, offset + size}
      end)

    for share <- Enum.chunk_by(placed, &elem(&1, 0)), do: join(Enum.map(share, &elem(&1, 1)))
  end

  defp cut(fragment, piece) do
    {from, to} = range(fragment)

    case div(to - from, piece) do
      count when count < 2 ->
        [fragment]

      count ->
        edge = &(from + div((to - from) * &1, count))
        for i <- 1..count, do: %{fragment | part: {edge.(i - 1), edge.(i)}}
    end
  end

  defp join([%{path: path, part: {from, mid}}, %{path: path, part: {mid, to}} = next | rest]),
    do: join([%{next | part: {from, to}} | rest])

  defp join([%{part: {0, size}, size: size} = whole | rest]),
    do: [%{whole | part: nil} | join(rest)]

  defp join([fragment | rest]), do: [fragment | join(rest)]
  defp join([]), do: []

  defp range(%Fragment{part: nil, size: size}), do: {0, size}
  defp range(%Fragment{part: part}), do: part

  defp weight(fragment) do
    {from, to} = range(fragment)
    max(to - from, 1)
  end
end
