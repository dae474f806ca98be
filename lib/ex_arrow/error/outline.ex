defmodule ExArrow.Error.Outline do
  @moduledoc false
  # How an error shows an argument that it refuses. An argument in the wrong place may be anything,
  # such as credentials or an upload, so a string, a list, a map or a struct shows only its kind.

  # These are written in a program's source, and hold none of its data.
  @shown_structs [Range, Regex]

  # Enough for a filter, a type or an `{:ok, value}`.
  @most_elements 4
  @most_depth 2

  @spec of(term()) :: String.t()
  def of(term), do: outline(term, @most_depth)

  defp outline(term, _depth) when is_atom(term) or is_number(term) or term in ["", [], %{}],
    do: inspect(term)

  defp outline(%module{} = term, _depth) when module in @shown_structs, do: inspect(term)
  defp outline(%module{}, _depth), do: "%#{inspect(module)}{}"

  defp outline(tuple, depth) when tuple_size(tuple) <= @most_elements and depth > 0,
    do: "{#{tuple |> Tuple.to_list() |> Enum.map_join(", ", &outline(&1, depth - 1))}}"

  defp outline(term, _depth) do
    cond do
      is_binary(term) and String.valid?(term) -> "a string"
      is_bitstring(term) -> "a binary"
      Keyword.keyword?(term) -> "a keyword list"
      is_list(term) -> "a list"
      is_map(term) -> "a map"
      is_tuple(term) -> "a tuple"
      true -> inspect(term)
    end
  end
end
