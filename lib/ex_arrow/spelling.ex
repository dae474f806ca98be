defmodule ExArrow.Spelling do
  @moduledoc false
  # Finds what a misspelt name was meant to be. A name that is merely similar is usually another
  # thing (`strftime` and `trim`, `descending` and `ascending`), so only one slip is forgiven.

  @doc "The one of `known` that differs in case, in punctuation, or by one slip. Otherwise nil."
  @spec meant(String.t() | atom(), [known]) :: known | nil when known: String.t() | atom()
  def meant(name, known) do
    typed = letters(name)
    Enum.find(known, &(letters(&1) == typed)) || Enum.find(known, &slip?(typed, letters(&1)))
  end

  defp letters(name) do
    name |> to_string() |> String.downcase() |> String.replace(~w(_ - ? !), "") |> to_bytes()
  end

  defp to_bytes(text), do: :binary.bin_to_list(text)

  # Another first letter makes another word, as in `ltrim`, and so does any other letter of three.
  defp slip?([first | typed], [first | known]), do: one_edit?(typed, known, length(known) > 2)
  defp slip?(_typed, _known), do: false

  defp one_edit?([same | typed], [same | known], long?), do: one_edit?(typed, known, long?)
  defp one_edit?([a, b | rest], [b, a | rest], _long?), do: true
  defp one_edit?([extra | rest], rest, _long?), do: extra not in ?0..?9
  defp one_edit?(rest, [_missing | rest], _long?), do: true
  defp one_edit?([_wrong | rest], [_right | rest], long?), do: long?
  defp one_edit?(_typed, _known, _long?), do: false
end
