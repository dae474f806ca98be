defmodule ExArrow.Compute.Syntax.Value do
  @moduledoc false
  # The steps of the translation that depend on a value. They run at once on a literal, and in
  # the caller's code on a pinned term, so that both follow the same rules.

  alias ExArrow.Compute.Expression
  alias ExArrow.Compute.Syntax.Pattern
  alias ExArrow.Error.Outline

  @max_members 1_000_000
  @max_repeated_bytes 65_536

  @typep tree :: Expression.tree()

  @spec operand(term()) :: tree()
  def operand(%Expression{node: node}), do: node
  def operand(%Regex{} = regex), do: Pattern.from_regex(regex)

  def operand(nil) do
    raise ArgumentError,
          "nil can only be a branch of if, cond or coalesce; " <>
            "to test for it, use is_nil(x) or not is_nil(x)"
  end

  def operand(list) when is_list(list), do: misplaced_list!()
  def operand(value), do: Expression.scalar(value).node

  @spec misplaced_list!() :: no_return()
  def misplaced_list!,
    do: raise(ArgumentError, "a list can only follow in, and strings need double quotes")

  @spec branch(term()) :: tree()
  def branch(nil), do: {:scalar, nil}
  def branch(value), do: operand(value)

  @spec unit(term()) :: tree()
  def unit(unit) when is_atom(unit) and unit != nil, do: {:scalar, Atom.to_string(unit)}
  def unit(value), do: operand(value)

  @spec column(term()) :: tree()
  def column(name), do: Expression.field(name).node

  @spec child(tree(), String.t()) :: tree()
  def child({:field, path}, name), do: {:field, List.wrap(path) ++ [name]}
  def child(_node, name), do: raise(ArgumentError, ".#{name} can only follow a struct column")

  @spec range(term(), term(), term()) :: Range.t()
  def range(first, last, step) when is_integer(first) and is_integer(last),
    do: Range.new(first, last, step)

  def range(_first, _last, _step),
    do: raise(ArgumentError, "a range needs integers; use x >= low and x <= high")

  @doc "`node in members`."
  @spec member(tree(), term()) :: tree()
  def member(node, %Range{first: first, last: last, step: step}) when step in [1, -1] do
    {low, high} = if step == 1, do: {first, last}, else: {last, first}
    repeatable!(node)

    # Bounds prune and cost the same for any size. As in Elixir, 1.5 is not in 1..2.
    {:call, :and,
     [
       {:call, :gte, [node, {:scalar, low}]},
       {:call, :lte, [node, {:scalar, high}]},
       {:call, :eq, [node, {:call, :floor, [node]}]}
     ]}
  end

  def member(node, %Range{} = range) do
    if Range.size(range) > @max_members do
      raise ArgumentError,
            "a range with a step can have at most #{@max_members} members; use bounds and rem"
    end

    member(node, Enum.to_list(range))
  end

  def member(node, %module{} = members) when module in [MapSet, Date.Range],
    do: member(node, Enum.to_list(members))

  def member(node, members) when is_list(members), do: one_of(node, Enum.map(members, &branch/1))

  def member(_node, other),
    do: raise(ArgumentError, "in needs a list, a range or a MapSet, got: #{Outline.of(other)}")

  @doc "Whether `node` equals one of `nodes`."
  @spec one_of(tree(), [tree()]) :: tree()
  def one_of(node, nodes) do
    {scalars, computed} = Enum.split_with(nodes, &match?({:scalar, _}, &1))
    listed = {:call, :in, [node, {:scalar, Enum.map(scalars, &elem(&1, 1))}]}

    case Enum.map(computed, &{:call, :eq, [node, &1]}) do
      [] ->
        listed

      comparisons ->
        repeatable!(node)
        {:call, :or, [listed | comparisons]}
    end
  end

  # These forms repeat their left side, so nesting them would grow a short text exponentially.
  defp repeatable!(node) do
    if :erlang.external_size(node) > @max_repeated_bytes,
      do: raise(ArgumentError, "the left side of in is too large; give it a name with mutate")
  end
end
