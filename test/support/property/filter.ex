defmodule ExArrow.Test.Property.Filter do
  @moduledoc "Random filters over a table, with literals on, beside and far from its values."

  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.Property.{Table, Values}

  @type t ::
          {:and | :or, [t]}
          | {:not, t}
          | {:constant, boolean}
          | {:is_null | :is_true, Table.column()}
          | {:in | :starts_with | :contains, Table.column(), term}
          | {:compare | :flipped, atom, Table.column(), term}
          | {:columns, atom, Table.column(), Table.column()}

  @comparisons [:eq, :eq, :ne, :gt, :gte, :lt, :lte]
  @floats [:float16, :float32, :float64]

  @spec random(Table.t()) :: t
  def random(table), do: tree(table.columns ++ table.keys, pick([0, 1, 1, 1, 2, 2, 3]))

  defp tree(columns, 0), do: leaf(pick(columns), columns)

  defp tree(columns, depth) do
    case pick([:and, :and, :and, :or, :or, :not, :range]) do
      :not -> {:not, tree(columns, depth - 1)}
      :range -> range(pick(columns))
      op -> {op, for(_ <- 1..pick([2, 2, 3]), do: tree(columns, between(0, depth - 1)))}
    end
  end

  defp range(column) do
    {:and,
     for(ops <- [[:gt, :gte], [:lt, :lte]], do: {:compare, pick(ops), column, literal(column)})}
  end

  defp leaf(%{type: type} = column, columns) do
    op = pick(@comparisons)

    case between(1, 40) do
      1 -> {:constant, chance?(0.5)}
      n when n in 2..4 -> {:is_null, column}
      n when n in 5..9 -> {:in, column, list(column)}
      n when n in 10..12 -> {:flipped, op, column, literal(column)}
      n when n in 13..14 -> {:columns, op, column, pick(Enum.filter(columns, &(&1.type == type)))}
      n when n in 15..24 and type == :boolean -> {:is_true, column}
      n when n in 15..19 and type == :utf8 -> {:starts_with, column, piece(column, 0)}
      n when n in 20..23 and type == :utf8 -> {:contains, column, piece(column, between(0, 5))}
      _ -> {:compare, op, column, literal(column)}
    end
  end

  defp list(column) do
    values = for _ <- 1..pick([0, 1, 2, 3, 3, 6, 30])//1, do: literal(column)
    if chance?(0.1), do: [nil | values], else: values
  end

  defp piece(column, start), do: String.slice(near(column), start, pick([0, 1, 2, 5, 13, 200]))

  defp near(%{stored: stored, type: type}) do
    value = elem(stored, between(0, tuple_size(stored) - 1))
    if value == nil or chance?(0.2), do: Values.random(type), else: value
  end

  defp literal(column), do: literal(column.type, near(column))

  defp literal(:boolean, value), do: value
  defp literal({:fixed_size_binary, _size}, value), do: value
  defp literal(_type, value) when is_binary(value), do: pick([value, value, value, value <> "a"])

  defp literal(type, value) when type in @floats do
    other = if type == :float16, do: 1.5, else: between(-50, 50) / 10
    pick([between(-3, 3), other | List.duplicate(Values.term(type, value), 5)])
  end

  defp literal({:decimal128, _precision, scale} = type, value) do
    pick([
      Values.term(type, value),
      Values.term(type, value),
      Values.decimal(value * 1000 + between(-1, 1), -scale - 3),
      div(value, 10 ** scale),
      value / 10 ** scale
    ])
  end

  defp literal(:date32, days) do
    date = Values.term(:date32, days)
    pick([date, date, NaiveDateTime.new!(date, pick([~T[00:00:00], ~T[00:00:00.000001]]))])
  end

  defp literal({:timestamp, _unit, _zone} = type, ticks) do
    exact = Values.term(type, ticks)
    naive = NaiveDateTime.new!(NaiveDateTime.to_date(exact), NaiveDateTime.to_time(exact))
    zoned = DateTime.from_naive!(naive, "Etc/UTC")
    pick([naive, zoned, finer(exact), NaiveDateTime.to_date(exact)])
  end

  defp literal({_time, _unit} = type, ticks) do
    exact = Values.term(type, ticks)
    pick([exact, exact, finer(exact)])
  end

  defp literal(_integer, value) do
    far = pick([1, -1]) * pick([300, 2 ** 63, 2 ** 64, 10 ** 40, 1.0e300])
    odd = pick([far, value * 1.0, value + 0.5, Values.decimal(value * 10 + between(-1, 1), -1)])
    pick([value, value, value, value + 1, value - 1, odd])
  end

  defp finer(%{microsecond: {micros, _}} = time),
    do: %{time | microsecond: {min(micros + 1, 999_999), 6}}

  @doc "Gives the filter as a scanner takes it: as tuples half of the times that they can say it."
  @spec for_scanner(t) :: struct | tuple
  def for_scanner(filter) do
    if tuples?(filter) and chance?(0.5), do: tuples(filter), else: expression(filter)
  end

  defp tuples?({op, filters}) when op in [:and, :or], do: Enum.all?(filters, &tuples?/1)
  defp tuples?(filter), do: match?({:compare, _op, %{path: [_name]}, _value}, filter)

  defp tuples({:compare, op, column, value}), do: {op, column.name, value}
  defp tuples({op, filters}), do: {op, Enum.map(filters, &tuples/1)}

  defp expression({:and, filters}), do: chain(filters, &E.and_/2)
  defp expression({:or, filters}), do: chain(filters, &E.or_/2)
  defp expression({:not, filter}), do: E.not_(expression(filter))
  defp expression({:constant, value}), do: E.scalar(value)
  defp expression({:is_true, column}), do: field(column)
  defp expression({:is_null, column}), do: E.is_null(field(column))
  defp expression({:in, column, values}), do: E.in_(field(column), values)
  defp expression({op, column, text}), do: E.call(op, [field(column), E.scalar(text)])

  defp expression({:compare, op, column, value}),
    do: apply(E, op, [field(column), E.scalar(value)])

  defp expression({:flipped, op, column, value}),
    do: apply(E, op, [E.scalar(value), field(column)])

  defp expression({:columns, op, left, right}), do: apply(E, op, [field(left), field(right)])

  defp chain(filters, join), do: filters |> Enum.map(&expression/1) |> Enum.reduce(join)
  defp field(%{path: [name]}), do: E.field(name)
  defp field(%{path: path}), do: E.field(path)
end
