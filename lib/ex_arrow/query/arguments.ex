defmodule ExArrow.Query.Arguments do
  @moduledoc false
  # The spellings that verbs accept, reduced to the one that plans hold. Whether a column exists
  # and has the right type is for the native core to say.

  alias ExArrow.{Error, Options}
  alias ExArrow.Compute.{Expression, Filter}
  alias ExArrow.Compute.Syntax.Value

  @directions [:asc, :desc]

  @spec name!(term()) :: String.t()
  def name!(name), do: Options.argument!(name, :name, "a column")

  @doc "The names that a selection picks among `columns`."
  @spec names!(term(), [String.t()]) :: [String.t()]
  def names!([], _columns), do: []

  def names!(selection, columns) do
    # Read as "no columns", a pattern that misses would silently ungroup, or count every row.
    with [] <- selection |> pick(columns) |> Enum.uniq(),
         do:
           Error.expected!("a selection that matches a column of #{inspect(columns)}", selection)
  end

  @spec one_name!(term(), [String.t()]) :: String.t()
  def one_name!(selection, columns) do
    case names!(selection, columns) do
      [name] -> name
      _names -> Error.expected!("one column", selection)
    end
  end

  defp pick(list, columns) when is_list(list), do: Enum.flat_map(list, &pick(&1, columns))
  defp pick(%Regex{} = regex, columns), do: Enum.filter(columns, &(&1 =~ regex))
  defp pick(%Range{step: step} = range, columns) when step > 0, do: Enum.slice(columns, range)
  defp pick(keep?, columns) when is_function(keep?, 1), do: Enum.filter(columns, keep?)

  defp pick(position, columns) when is_integer(position) do
    [
      Enum.at(columns, position) ||
        Error.expected!("a position below #{length(columns)}", position)
    ]
  end

  defp pick(name, _columns), do: [name!(name)]

  @spec count!(term()) :: non_neg_integer()
  def count!(n), do: Options.argument!(n, :non_neg_integer, "the number of rows")

  @spec renames!(term()) :: [{String.t(), String.t()}]
  def renames!(pairs) when is_list(pairs) or (is_map(pairs) and not is_struct(pairs)) do
    Enum.map(pairs, fn
      {old, new} -> {name!(old), name!(new)}
      other -> Error.expected!("old_name: :new_name", other)
    end)
  end

  def renames!(other), do: Error.expected!("old_name: :new_name", other)

  @doc "Pairs of left and right key names, from the option `:on`."
  @spec join_keys!(term(), atom(), [String.t()], [String.t()]) :: [{String.t(), String.t()}]
  def join_keys!(on, :cross, _left, _right) when on in [nil, []], do: []

  def join_keys!(_on, :cross, _left, _right),
    do: raise(ArgumentError, "a cross join takes no :on")

  def join_keys!(on, _how, left, right) do
    with [] <- key_pairs(on || Enum.filter(left, &(&1 in right))) do
      raise ArgumentError, "the join has no keys; name them with :on, or use how: :cross"
    end
  end

  defp key_pairs(keys) when is_list(keys) or (is_map(keys) and not is_struct(keys)),
    do: Enum.flat_map(keys, &key_pairs/1)

  defp key_pairs({left, right}), do: [{name!(left), name!(right)}]
  defp key_pairs(name), do: [{name!(name), name!(name)}]

  @doc "The nodes that a row must all pass."
  @spec conditions!(term()) :: [Expression.tree()]
  def conditions!(list) when is_list(list), do: Enum.flat_map(list, &conditions!/1)

  def conditions!({_op, _column, _value} = tuple), do: [tuple_filter!(tuple)]
  def conditions!({op, _filters} = tuple) when op in [:and, :or], do: [tuple_filter!(tuple)]

  def conditions!({name, value}),
    do: [{:call, :eq, [{:field, name!(name)}, Value.operand(value)]}]

  def conditions!(condition), do: [Value.operand(condition)]

  defp tuple_filter!(tuple), do: Error.unwrap!(Filter.to_tree(tuple), ArgumentError)

  @spec entries!(term()) :: [{String.t(), Expression.tree()}]
  def entries!(entries) when is_list(entries) do
    Enum.map(entries, fn
      {name, value} -> {name!(name), Value.operand(value)}
      other -> Error.expected!("{name, expression}", other)
    end)
  end

  def entries!(other), do: Error.expected!("a list of {name, expression}", other)

  @spec sort_keys!(term(), :asc | :desc) :: [{:asc | :desc, Expression.tree()}]
  def sort_keys!(keys, direction \\ :asc)
  def sort_keys!(keys, way) when is_list(keys), do: Enum.flat_map(keys, &sort_keys!(&1, way))
  def sort_keys!({way, key}, _outer) when way in @directions, do: sort_keys!(key, way)
  def sort_keys!({key, way}, _outer) when way in @directions, do: sort_keys!(key, way)
  def sort_keys!({_, _} = pair, _outer), do: Error.expected!("asc: column or desc: column", pair)
  def sort_keys!(%Expression{node: {:call, :desc, [node]}}, _outer), do: [{:desc, node}]

  def sort_keys!(%Expression{node: {:scalar, value}}, _way),
    do: Error.expected!("a column", value)

  def sort_keys!(%Expression{node: node}, way), do: [{way, node}]
  def sort_keys!(name, way), do: [{way, {:field, name!(name)}}]
end
