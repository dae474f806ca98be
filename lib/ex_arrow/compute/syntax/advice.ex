defmodule ExArrow.Compute.Syntax.Advice do
  @moduledoc false
  # What to do about Elixir code inside an expression. `^` runs it once, before any row is read,
  # so that is advised only for code that names no column. In text there is no `^`.

  @spec for_code(term(), Macro.Env.t() | :text) :: String.t()
  def for_code(ast, mode) do
    if mode != :text and not column?(ast, mode),
      do: "put ^ before it to compute it once in Elixir, from variables and not columns",
      else: "compute it in Elixir, on the rows that ExArrow.rows/2 gives"
  end

  defp column?({form, _, _}, _env) when form in [:^, :@, :fn, :&, :__MODULE__], do: false
  defp column?({form, _, [_ | _]}, _env) when form in [:col, :__aliases__], do: true
  defp column?({:"::", _, [value, _type]}, env), do: column?(value, env)
  defp column?({:%, _, [_module, fields]}, env), do: column?(fields, env)
  defp column?({:., _, [{:__aliases__, _, _module}, _function]}, _env), do: false

  defp column?({name, meta, context}, env) when is_atom(name) and is_atom(context),
    do: not Macro.Env.has_var?(env, {name, Keyword.get(meta, :counter, context)})

  defp column?({function, _, arguments}, env), do: column?([function | arguments], env)
  defp column?({left, right}, env), do: column?([left, right], env)
  defp column?(list, env) when is_list(list), do: Enum.any?(list, &column?(&1, env))
  defp column?(_literal, _env), do: false
end
