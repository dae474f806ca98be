defmodule ExArrow.Test.Property.Oracle do
  @moduledoc """
  The filter rules in plain Elixir, one row at a time. It shares no code with the library.

  Integers, decimals and times are compared as exact fractions.
  """

  alias ExArrow.Test.Property.{Filter, Table, Values}

  @doc "Gives the numbers of the rows that the filter keeps."
  @spec rows(Table.t(), Filter.t()) :: [non_neg_integer]
  def rows(table, filter) do
    truth = truth(filter)
    Enum.filter(0..(table.rows - 1), &(truth.(&1) == true))
  end

  # Gives a function from a row number to true, false or nil.
  defp truth({:constant, value}), do: fn _row -> value end
  defp truth({:is_null, column}), do: &is_nil(elem(column.stored, &1))
  defp truth({:is_true, column}), do: &elem(column.stored, &1)
  defp truth({:and, filters}), do: connective(filters, false)
  defp truth({:or, filters}), do: connective(filters, true)
  defp truth({:starts_with, column, text}), do: cell(column, &String.starts_with?(&1, text))
  defp truth({:contains, column, text}), do: cell(column, &String.contains?(&1, text))

  defp truth({:not, filter}) do
    truth = truth(filter)
    fn row -> with value when is_boolean(value) <- truth.(row), do: not value end
  end

  defp truth({:in, column, values}) do
    truth(
      {:or,
       for(v <- values, do: if(v == nil, do: {:constant, nil}, else: {:compare, :eq, column, v}))}
    )
  end

  defp truth({:compare, op, column, literal}) do
    {left, right} = comparable(column.type, literal)
    cell(column, &holds?(op, left.(&1), right))
  end

  defp truth({:flipped, op, column, literal}) do
    {right, left} = comparable(column.type, literal)
    cell(column, &holds?(op, left, right.(&1)))
  end

  defp truth({:columns, op, left, right}) do
    fn row ->
      {a, b} = {elem(left.stored, row), elem(right.stored, row)}
      if a != nil and b != nil, do: holds?(op, rank(a), rank(b))
    end
  end

  defp cell(%{stored: stored}, test) do
    fn row -> with value when value != nil <- elem(stored, row), do: test.(value) end
  end

  defp connective(filters, decisive) do
    truths = Enum.map(filters, &truth/1)

    fn row ->
      values = Enum.map(truths, & &1.(row))

      cond do
        decisive in values -> decisive
        nil in values -> nil
        true -> not decisive
      end
    end
  end

  defp holds?(:eq, a, b), do: a == b
  defp holds?(:ne, a, b), do: a != b
  defp holds?(:gt, a, b), do: a > b
  defp holds?(:gte, a, b), do: a >= b
  defp holds?(:lt, a, b), do: a < b
  defp holds?(:lte, a, b), do: a <= b

  @doc "Gives a term that Erlang orders as the rules order the value."
  @spec rank(Values.stored()) :: {integer, term}
  def rank(:neg_infinity), do: {-1, 0}
  def rank(:infinity), do: {1, 0}
  def rank(nan) when nan in [:nan, :neg_nan], do: {2, 0}
  def rank(value), do: {0, value}

  # Gives a function for stored values, and the literal, on one scale.
  defp comparable(:float32, literal) when is_number(literal),
    do: {&rank/1, rank(Values.narrow(:float32, literal * 1.0))}

  defp comparable(type, literal)
       when type in [:float16, :float32, :float64, :boolean] or is_binary(literal),
       do: {&rank/1, rank(literal)}

  defp comparable(type, literal) do
    {numerator, denominator} = steps(type, literal)
    {&(&1 * denominator), numerator}
  end

  # The literal as a fraction of the column's stored steps.
  defp steps({:decimal128, _precision, scale}, literal) do
    {numerator, denominator} = fraction(if is_float(literal), do: printed(literal), else: literal)
    {numerator * 10 ** scale, denominator}
  end

  defp steps(type, %{calendar: _} = time), do: {nanoseconds(time), Values.tick(type)}
  defp steps(_integer, literal), do: fraction(literal)

  defp fraction(integer) when is_integer(integer), do: {integer, 1}
  defp fraction(float) when is_float(float), do: Float.ratio(float)
  defp fraction(%{sign: s, coef: c, exp: e}), do: {s * c * 10 ** max(e, 0), 10 ** max(-e, 0)}

  defp printed(float) do
    [whole, decimals | exponent] = float |> Float.to_string() |> String.split([".", "e"])
    exponent = exponent |> List.first("0") |> String.to_integer()
    Values.decimal(String.to_integer(whole <> decimals), exponent - byte_size(decimals))
  end

  defp nanoseconds(%Date{} = date), do: Date.diff(date, ~D[1970-01-01]) * Values.tick(:date32)
  defp nanoseconds(%Time{} = time), do: Time.diff(time, ~T[00:00:00], :nanosecond)

  defp nanoseconds(timestamp),
    do:
      nanoseconds(NaiveDateTime.to_date(timestamp)) +
        nanoseconds(NaiveDateTime.to_time(timestamp))
end
