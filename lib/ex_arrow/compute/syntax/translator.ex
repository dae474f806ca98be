defmodule ExArrow.Compute.Syntax.Translator do
  @moduledoc false
  # Syntax tree to expression node. Raises ArgumentError with the fix.
  #
  # In code, the mode is the caller's environment, and what depends on a pinned term is left as an
  # `unquote` fragment for `Macro.escape/2`. In :text there are no pins, so the result is the
  # node itself.

  import ExArrow.Compute.Syntax.Name, only: [is_name: 1]

  alias ExArrow.Compute.Syntax.{Advice, Functions, Literal, Name, Value}

  @type mode :: Macro.Env.t() | :text

  @spec translate(term(), mode()) :: term()
  def translate(ast, mode), do: node(ast, :operand, mode)

  # `role` names the function of Value that turns a value in this position into a node.
  defp node({:__block__, _, [ast]}, role, mode), do: node(ast, role, mode)
  defp node(unit, :unit, _mode) when is_name(unit), do: {:scalar, Name.text(unit)}

  defp node(ast, role, mode) do
    case value(ast, mode) do
      {:ok, value} -> step(role, [value])
      :error -> form(ast, mode)
    end
  end

  defp value({:^, _, [term]}, %Macro.Env{}), do: {:ok, {:unquote, [], [term]}}
  defp value({:@, _, [_name]} = attribute, %Macro.Env{}), do: {:ok, {:unquote, [], [attribute]}}

  defp value({pin, _, [_term]}, :text) when pin in [:^, :@],
    do: refuse("#{pin} has no meaning in text; write the value itself")

  defp value(ast, _mode), do: Literal.value(ast)

  defp form({name, _, context}, _mode) when is_name(name) and is_atom(context),
    do: {:field, Name.text(name)}

  # A capitalised column name parses as a module name.
  defp form({:__aliases__, _, [first | rest]}, _mode) when is_name(first),
    do: Enum.reduce(rest, {:field, Name.text(first)}, &Value.child(&2, Name.text(&1)))

  defp form({{:., _, [parent, name]}, meta, arguments} = ast, mode) when is_name(name) do
    if arguments == [] and meta[:no_parens],
      do: step(:child, [translate(parent, mode), Name.text(name)]),
      else: refuse_remote(String.trim_trailing(Name.text(name), "?"), ast, mode)
  end

  defp form({:|>, _, [input, {function, meta, arguments}]}, mode),
    do: form({function, meta, [input | if(is_list(arguments), do: arguments, else: [])]}, mode)

  defp form({:__block__, _, []}, _mode), do: refuse("the expression is empty")

  defp form({:__block__, _, _many}, _mode),
    do: refuse("expected one expression; join them with and")

  defp form({:<<>>, _, _parts} = ast, mode),
    do:
      refuse(
        "a string cannot be interpolated here; join with <>, or " <> Advice.for_code(ast, mode)
      )

  defp form({range, _, _bounds}, _mode) when range in [:.., :..//],
    do: refuse("a range can only follow in")

  defp form({name, _, arguments}, mode) when is_name(name) and name not in [:{}, :%{}, :%, :fn],
    do: call(Name.text(name), arguments, mode)

  defp form(list, _mode) when is_list(list), do: Value.misplaced_list!()

  defp form({form, _, _arguments} = ast, mode) when form not in [:{}, :%{}, :fn],
    do: refuse("this is not part of the query language; " <> Advice.for_code(ast, mode))

  defp form(_ast, _mode),
    do: refuse("tuples, maps and functions are not part of the query language")

  defp call("col", [name], mode), do: step(:column, [column_name(name, mode)])
  defp call("+", [ast], mode), do: translate(ast, mode)
  defp call("in", [ast, members], mode), do: member(translate(ast, mode), members, mode)

  defp call("cast", [ast, type], mode),
    do: {:call, :cast, [translate(ast, mode), type(type, mode)]}

  defp call("if", [condition, [_ | _] = blocks], mode) do
    case blocks(blocks) do
      [{"do", yes}] -> choice([{condition, yes}], nil, mode)
      [{"do", yes}, {"else", no}] -> choice([{condition, yes}], no, mode)
      _other -> Functions.op!("if", 2)
    end
  end

  defp call("cond", [[_ | _] = blocks], mode) do
    with [{"do", [_ | _] = clauses}] <- blocks(blocks),
         true <- Enum.all?(clauses, &match?({:->, _, [[_condition], _value]}, &1)) do
      pairs = for {:->, _, [[condition], value]} <- clauses, do: {condition, value}

      case Enum.split(pairs, -1) do
        {[_ | _] = pairs, [{true, otherwise}]} -> choice(pairs, otherwise, mode)
        _no_default -> choice(pairs, nil, mode)
      end
    else
      _malformed -> Functions.op!("cond", 1)
    end
  end

  defp call("coalesce", [list], mode) when is_list(list), do: call("coalesce", list, mode)

  defp call("sigil_" <> letter, arguments, mode),
    do: refuse("this ~#{letter} sigil is not a literal; " <> Advice.for_code(arguments, mode))

  defp call(name, arguments, mode) do
    arity = length(arguments)

    op =
      Functions.op!(name, arity) ||
        refuse("unknown function #{name}/#{arity}; " <> Advice.for_code(arguments, mode))

    {:call, op, Enum.map(arguments, &node(&1, role(op), mode))}
  end

  defp role(:coalesce), do: :branch
  defp role(:date_trunc), do: :unit
  defp role(_op), do: :operand

  defp blocks(blocks) do
    blocks
    |> Enum.map(fn
      {key, body} when is_name(key) -> {Name.text(key), body}
      _other -> :malformed
    end)
    |> Enum.sort()
  end

  defp choice(pairs, otherwise, mode) do
    cases =
      Enum.flat_map(pairs, fn {condition, value} ->
        [translate(condition, mode), node(value, :branch, mode)]
      end)

    {:call, :if, cases ++ [node(otherwise, :branch, mode)]}
  end

  defp column_name(name, _mode) when is_name(name), do: Name.text(name)
  defp column_name(path, mode) when is_list(path), do: Enum.map(path, &column_name(&1, mode))
  defp column_name(ast, mode), do: value!(ast, mode, ~s[use col("name") or col(^name)])

  defp type({pin, _, _} = ast, mode) when pin in [:^, :@], do: {:scalar, value!(ast, mode, "")}
  defp type(ast, _mode), do: {:scalar, Literal.type(ast)}

  defp member(node, members, mode) when is_list(members),
    do: step(:one_of, [node, Enum.map(members, &node(&1, :branch, mode))])

  defp member(node, {:.., meta, [first, last]}, mode),
    do: member(node, {:..//, meta, [first, last, 1]}, mode)

  defp member(node, {:..//, _, [_, _, _] = bounds}, mode) do
    fix = "use x >= low and x <= high for bounds that are not plain integers"
    step(:member, [node, step(:range, Enum.map(bounds, &value!(&1, mode, fix)))])
  end

  defp member(node, ast, mode),
    do: step(:member, [node, value!(ast, mode, "after in, use a list, a range or ^list")])

  defp value!(ast, mode, fix) do
    case value(ast, mode) do
      {:ok, value} -> value
      :error -> refuse("expected a value; " <> fix)
    end
  end

  defp step(function, arguments) do
    if pinned?(arguments) do
      arguments = Enum.map(arguments, &Macro.escape(&1, unquote: true))
      {:unquote, [], [quote(do: Value.unquote(function)(unquote_splicing(arguments)))]}
    else
      apply(Value, function, arguments)
    end
  end

  defp pinned?({:unquote, [], [_code]}), do: true
  defp pinned?(tuple) when is_tuple(tuple), do: pinned?(Tuple.to_list(tuple))
  defp pinned?(list) when is_list(list), do: Enum.any?(list, &pinned?/1)
  defp pinned?(_value), do: false

  @spec refuse_remote(String.t(), term(), mode()) :: no_return()
  defp refuse_remote(name, ast, mode) do
    own = if Functions.scalar?(name), do: "use #{name}(...) without a module, or "
    refuse("a module's function cannot run in a query; #{own}#{Advice.for_code(ast, mode)}")
  end

  @spec refuse(String.t()) :: no_return()
  defp refuse(message), do: raise(ArgumentError, message)
end
