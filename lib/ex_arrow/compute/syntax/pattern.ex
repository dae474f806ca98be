defmodule ExArrow.Compute.Syntax.Pattern do
  @moduledoc false
  # The node of a regular expression: its source, with its modifiers inline. It is not a string's
  # node, so that no function can take a pattern for plain text.

  @type t :: {:regex, String.t()}

  @inline ~c"imsxU"
  # Matching always knows Unicode, and `E` only concerns how the VM keeps a compiled pattern.
  @without_effect ~c"uE"

  @modifiers %{
    caseless: ?i,
    multiline: ?m,
    dotall: ?s,
    extended: ?x,
    ungreedy: ?U,
    unicode: ?u,
    ucp: ?u,
    export: ?E,
    firstline: ?f
  }

  @spec from_sigil(String.t(), charlist()) :: t()
  def from_sigil(source, modifiers) do
    if other = Enum.find(modifiers, &(&1 not in @inline and &1 not in @without_effect)),
      do: raise(ArgumentError, "the regex modifier #{[other]} is not supported; remove it")

    case Enum.filter(@inline, &(&1 in modifiers)) do
      [] -> {:regex, source}
      flags -> {:regex, "(?#{flags})#{source}"}
    end
  end

  @spec from_regex(Regex.t()) :: t()
  def from_regex(regex),
    do:
      from_sigil(
        regex.source,
        regex |> Regex.opts() |> List.wrap() |> Enum.flat_map(&modifiers/1)
      )

  # Older versions of Elixir keep the letters of the sigil, and newer ones the options of :re.
  defp modifiers(letters) when is_binary(letters), do: String.to_charlist(letters)
  # The modifier `s` brings this with it.
  defp modifiers({:newline, :anycrlf}), do: []
  defp modifiers(option) when is_map_key(@modifiers, option), do: [@modifiers[option]]

  defp modifiers(option),
    do: raise(ArgumentError, "the regex option #{inspect(option)} is not supported; remove it")
end
