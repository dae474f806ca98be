defmodule ExArrow.Compute.Printer do
  @moduledoc false
  # Prints an expression as builder calls. Iodata keeps a chain of any depth linear.

  alias ExArrow.Compute.Expression
  require Expression

  @unary %{not: "not_", is_null: "is_null"}
  @binary ~w(eq ne gt gte lt lte starts_with contains)a
          |> Map.new(&{&1, Atom.to_string(&1)})
          |> Map.merge(%{and: "and_", or: "or_"})

  @spec to_iodata(Expression.tree()) :: iodata()
  def to_iodata({:field, name}), do: ["field(", term(name), ?)]

  def to_iodata({:scalar, value}) when Expression.is_value(value),
    do: ["scalar(", term(value), ?)]

  def to_iodata({:scalar, other}), do: term(other)

  def to_iodata({:regex, source}) do
    if String.printable?(source) and not String.contains?(source, ["/", "\#{", "\n", "\r"]),
      do: ["~r/", source, ?/],
      else: ["Regex.compile!(", term(source), ?)]
  end

  def to_iodata({:call, :in, [_, {:scalar, _}] = nodes}), do: ["in_(", arguments(nodes), ?)]

  def to_iodata({:call, op, [_] = nodes}) when is_map_key(@unary, op),
    do: [@unary[op], ?(, arguments(nodes), ?)]

  def to_iodata({:call, op, [_, _] = nodes}) when is_map_key(@binary, op),
    do: [@binary[op], ?(, arguments(nodes), ?)]

  def to_iodata({:call, op, nodes}), do: ["call(", term(op), ", [", arguments(nodes), "])"]

  defp arguments(nodes), do: Enum.map_intersperse(nodes, ", ", &to_iodata/1)

  defp term(term),
    do: inspect(term, limit: :infinity, printable_limit: :infinity, charlists: :as_lists)
end
