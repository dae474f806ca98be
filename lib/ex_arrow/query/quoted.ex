defmodule ExArrow.Query.Quoted do
  @moduledoc false
  # The compile-time half of the macro verbs: code that builds the terms `Arguments` reads.

  alias ExArrow.Compute.Syntax

  @directions [:asc, :desc]

  @doc "The argument of `filter`."
  @spec conditions(Macro.t(), Macro.Env.t()) :: Macro.t()
  def conditions({:^, _, [term]}, _caller), do: term
  def conditions(list, caller) when is_list(list), do: Enum.map(list, &conditions(&1, caller))
  def conditions({name, ast}, caller), do: {unpin(name), Syntax.to_expression(ast, caller)}
  def conditions(ast, caller), do: Syntax.to_expression(ast, caller)

  @doc "The argument of `mutate` and `summarise`."
  @spec entries(Macro.t(), Macro.Env.t()) :: Macro.t()
  def entries({:^, _, [term]}, _caller), do: term

  def entries(list, caller) when is_list(list) do
    Enum.map(list, fn
      {name, ast} -> {unpin(name), Syntax.to_expression(ast, caller)}
      other -> unnamed!(other, caller)
    end)
  end

  def entries(other, caller), do: unnamed!(other, caller)

  @doc "The argument of `arrange`. Atoms and strings stay as they are: they name columns."
  @spec sort_keys(Macro.t(), Macro.Env.t()) :: Macro.t()
  def sort_keys({:^, _, [term]}, _caller), do: term
  def sort_keys(name, _caller) when is_atom(name) or is_binary(name), do: name
  def sort_keys(list, caller) when is_list(list), do: Enum.map(list, &sort_keys(&1, caller))
  def sort_keys({direction, key}, caller), do: {unpin(direction), sort_keys(key, caller)}

  def sort_keys({direction, _, [key]}, caller) when direction in @directions,
    do: {direction, sort_keys(key, caller)}

  def sort_keys({:|>, _, [key, {direction, _, []}]}, caller) when direction in @directions,
    do: {direction, sort_keys(key, caller)}

  def sort_keys({words, _, _} = names, _caller) when words in [:sigil_w, :sigil_W], do: names
  def sort_keys(ast, caller), do: Syntax.to_expression(ast, caller)

  defp unpin({:^, _, [term]}), do: term
  defp unpin(term), do: term

  @spec unnamed!(Macro.t(), Macro.Env.t()) :: no_return()
  defp unnamed!(ast, caller) do
    Syntax.compile_error!(
      "each new column needs a name, as in total: a + b; for a list built in Elixir, use ^list",
      ast,
      caller
    )
  end
end
