defmodule ExArrow.Compute.Filter do
  @moduledoc false
  # Turns a filter, given as an expression or as tuples, into an expression tree.

  alias ExArrow.{Error, Options}
  alias ExArrow.Compute.Expression

  @spec to_tree(term()) :: Error.result(Expression.tree())
  def to_tree(%Expression{node: node}), do: {:ok, node}

  def to_tree({op, column, value}) when op in [:eq, :ne, :gt, :gte, :lt, :lte] do
    with {:ok, name} <- Options.argument(column, :name, "a filter's column"),
         {:ok, literal} <- Expression.literal(value),
         do: {:ok, {:call, op, [{:field, name}, literal]}}
  end

  def to_tree({op, []}) when op in [:and, :or],
    do: {:error, "the filter {#{inspect(op)}, []} is empty; use nil for no filter"}

  def to_tree({op, [filter]}) when op in [:and, :or], do: to_tree(filter)

  def to_tree({op, filters}) when op in [:and, :or] and length(filters) > 1 do
    with {:ok, nodes} <- Error.map_ok(filters, &to_tree/1), do: {:ok, {:call, op, nodes}}
  end

  def to_tree(other) do
    Error.expected(
      "the filter to be an Expression, {:eq | :ne | :gt | :gte | :lt | :lte, column, value} " <>
        "or {:and | :or, filters}",
      other
    )
  end
end
