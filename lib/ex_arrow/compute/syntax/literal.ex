defmodule ExArrow.Compute.Syntax.Literal do
  @moduledoc false
  # The values that can be written in place: numbers, strings, sigils and types.

  import ExArrow.Compute.Syntax.Name, only: [is_name: 1]

  alias ExArrow.Compute.Expression
  alias ExArrow.Compute.Syntax.{Name, Pattern}

  @floats [:nan, :infinity, :neg_infinity]
  @calendar %{sigil_D: Date, sigil_T: Time, sigil_N: NaiveDateTime}
  @sigils Map.keys(@calendar) ++ ~w(sigil_U sigil_s sigil_S sigil_w sigil_W sigil_r sigil_R)a

  # Simple types may be strings. These are the words that must be atoms, in types with parameters.
  @type_words ~w(timestamp time32 time64 duration decimal128 decimal256 fixed_size_binary list
                 fixed_size_list struct map interval second millisecond microsecond nanosecond
                 year_month day_time month_day_nano)a

  @doc "The value that `ast` spells, or `:error` if it is no literal."
  @spec value(term()) :: {:ok, term()} | :error
  def value(ast) when is_number(ast) or is_binary(ast) or ast in [nil, true, false],
    do: {:ok, ast}

  def value({:-, _, [number]}) when is_number(number), do: {:ok, -number}
  def value({:+, _, [number]}) when is_number(number), do: {:ok, number}

  def value(name) when is_name(name) do
    text = Name.text(name)

    {:ok,
     Name.among(name, @floats) ||
       raise(ArgumentError, ~s(:#{text} is not a value; write #{text} for a column or "#{text}"))}
  end

  def value({sigil, _, [{:<<>>, _, parts}, flags]}) when sigil in @sigils and is_list(flags) do
    if Enum.all?(parts, &is_binary/1),
      do: {:ok, sigil(sigil, Enum.join(parts), flags)},
      else: :error
  end

  def value(_ast), do: :error

  @doc "The type that `ast` spells. The native core judges whether it exists."
  @spec type(term()) :: term()
  def type(%Name{} = name), do: Name.among(name, @type_words) || Name.text(name)
  def type(ast) when is_atom(ast) or is_binary(ast) or is_integer(ast), do: ast
  def type({first, second}), do: {type(first), type(second)}
  def type({:{}, _, parts}), do: parts |> type() |> List.to_tuple()
  def type(parts) when is_list(parts), do: Enum.map(parts, &type/1)

  def type(_ast),
    do: raise(ArgumentError, "cast needs a type, such as :int64 or {:decimal128, 18, 2}")

  defp sigil(:sigil_S, text, []), do: text
  defp sigil(:sigil_s, text, []), do: Macro.unescape_string(text)
  defp sigil(:sigil_W, text, flags) when flags in [[], [?s]], do: String.split(text)
  defp sigil(:sigil_w, text, flags), do: sigil(:sigil_W, Macro.unescape_string(text), flags)

  # It is not made a `Regex`, since text may be untrusted, and another engine runs it.
  defp sigil(regex, text, flags) when regex in [:sigil_r, :sigil_R],
    do: %Expression{node: Pattern.from_sigil(text, flags)}

  defp sigil(:sigil_U, text, []) do
    case DateTime.from_iso8601(text) do
      {:ok, instant, 0} -> instant
      _other -> raise ArgumentError, "~U[#{text}] is not a UTC time like ~U[2026-01-31 12:00:00Z]"
    end
  end

  defp sigil(sigil, text, []), do: @calendar[sigil].from_iso8601!(text)

  defp sigil(_sigil, _text, flags),
    do: raise(ArgumentError, "the sigil modifier #{flags} is not supported; remove it")
end
