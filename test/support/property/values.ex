defmodule ExArrow.Test.Property.Values do
  @moduledoc """
  Random values of every ordered type, rich in edge cases, from the process's `:rand` state.

  A value is kept as it is stored: times and decimals are integers. `term/2` gives what a scan
  must return for it.
  """

  import Bitwise

  @type stored :: number | boolean | binary | :nan | :neg_nan | :infinity | :neg_infinity | nil

  @integers for {prefix, signed?} <- [int: true, uint: false],
                bits <- [8, 16, 32, 64],
                low = if(signed?, do: -(1 <<< (bits - 1)), else: 0),
                into: %{},
                do: {:"#{prefix}#{bits}", {low, low + (1 <<< bits) - 1}}

  @tick %{second: 1_000_000_000, millisecond: 1_000_000, microsecond: 1_000, nanosecond: 1}
  @day 86_400_000_000_000
  @first_day Date.diff(~D[0001-01-01], ~D[1970-01-01])
  @last_day Date.diff(~D[9999-12-31], ~D[1970-01-01])

  @words ["", " ", "a", "A", "ab", "b", "z", "é", "naïve", "日本語", "🙂", "\u{10FFFF}", "\u007F"] ++
           ["a\0", "\0", "%", "_", "a%", "\\", "twelve bytes", "twelve bytes!"]

  # Shared prefixes defeat the inline prefix of a string view and the truncated bounds of an index.
  @prefixes ["", "", "", "key-", "twelve bytes", String.duplicate("é", 32)] ++
              [String.duplicate("long ", 26), String.duplicate("\u{10FFFF}", 70)]

  @doc "A random type. The commonest types, which have the most code paths, come most often."
  @spec type() :: term
  def type do
    unit = pick([:millisecond, :microsecond, :nanosecond])

    pick([
      pick(Map.keys(@integers) |> Enum.sort()),
      pick([:int32, :int64]),
      pick([:float32, :float64, :float64, :float16]),
      pick([:float64, :boolean]),
      :utf8,
      pick([:utf8, :utf8, :binary, {:fixed_size_binary, 3}]),
      pick([:date32, {:time32, :millisecond}, {:time64, :microsecond}, {:time64, :nanosecond}]),
      pick([:date32, {:timestamp, unit, nil}, {:timestamp, unit, "UTC"}]),
      pick(
        for {p, s} <- [{4, 2}, {9, 0}, {15, 2}, {18, 6}, {19, 2}, {38, 10}],
            do: {:decimal128, p, s}
      )
    ])
  end

  @spec random(term) :: stored
  def random(:boolean), do: chance?(0.5)
  def random(:utf8), do: pick(@prefixes) <> pick([pick(@words), "#{between(0, 999)}"])
  def random(:binary), do: pick([random(:utf8), bytes(between(0, 3)), :binary.copy(<<255>>, 70)])
  def random({:fixed_size_binary, size}), do: bytes(size)

  def random(type) when type in [:float16, :float32, :float64] do
    pick([
      pick([:nan, :neg_nan, :infinity, :neg_infinity, 0.0, negative_zero()]),
      narrow(type, pick([1, -1]) * pick(extremes(type))),
      narrow(type, between(-50, 50) / 10),
      narrow(type, :rand.normal() * 1000)
    ])
  end

  def random(type) do
    {low, high} = range(type)
    edge = pick([low, high, 0, div(high, 2), 1 <<< 31, 1 <<< 53]) + between(-1, 1)
    value = pick([edge, between(-20, 20), between(-3000, 3000), between(low, high)])
    value |> max(low) |> min(high)
  end

  defp extremes(:float16), do: [65504.0, 6.0e-8]
  defp extremes(:float32), do: [3.4028234663852886e38, 1.0e-45, 16_777_216.0]
  defp extremes(:float64), do: [1.7976931348623157e308, 5.0e-324, 9_007_199_254_740_992.0]

  defp bytes(size), do: for(_ <- 1..size//1, into: "", do: <<pick([0, 1, 97, 127, 128, 255])>>)

  defp range({:decimal128, precision, _}), do: {1 - 10 ** precision, 10 ** precision - 1}
  defp range(:date32), do: {@first_day, @last_day}
  defp range({:timestamp, :nanosecond, _}), do: @integers.int64
  defp range({time, unit}) when time in [:time32, :time64], do: {0, div(@day, @tick[unit]) - 1}

  defp range({:timestamp, unit, _}) do
    per_day = div(@day, @tick[unit])
    {@first_day * per_day, (@last_day + 1) * per_day - 1}
  end

  defp range(integer), do: Map.fetch!(@integers, integer)

  @doc "Rounds a float to the nearest value of a float type."
  @spec narrow(atom, float) :: stored
  def narrow(:float64, float), do: float

  def narrow(type, float) do
    bits = if type == :float16, do: 16, else: 32

    case <<float::float-size(bits)>> do
      <<finite::float-size(bits)>> -> finite
      _overflow -> if float > 0, do: :infinity, else: :neg_infinity
    end
  end

  @doc "The nanoseconds in one stored step of a time type."
  @spec tick(term) :: pos_integer
  def tick(:date32), do: @day
  def tick(type), do: Map.fetch!(@tick, elem(type, 1))

  @spec term(term, stored) :: term
  def term(_type, nil), do: nil
  def term(_type, :neg_nan), do: :nan
  def term(:date32, days), do: Date.add(~D[1970-01-01], days)
  def term({:decimal128, _, scale}, unscaled), do: decimal(unscaled, -scale)
  def term({:timestamp, unit, nil}, ticks), do: DateTime.to_naive(instant(ticks, unit))
  def term({:timestamp, unit, _zone}, ticks), do: instant(ticks, unit)

  def term({time, unit}, ticks) when time in [:time32, :time64],
    do: DateTime.to_time(instant(ticks, unit))

  def term(_type, value), do: value

  defp instant(ticks, :nanosecond), do: instant(Integer.floor_div(ticks, 1000), :microsecond)
  defp instant(ticks, unit), do: DateTime.from_unix!(ticks, unit)

  @spec decimal(integer, integer) :: map
  def decimal(coefficient, exponent) do
    sign = if coefficient < 0, do: -1, else: 1
    %{__struct__: Decimal, sign: sign, coef: abs(coefficient), exp: exponent}
  end

  @doc "Built from its bits, because the compiler of OTP 25 takes `-0.0` and `0.0` for one literal."
  @spec negative_zero() :: float
  def negative_zero, do: :erlang.binary_to_term(<<131, 70, 1::1, 0::63>>)

  @spec pick([item, ...]) :: item when item: term
  def pick(items), do: Enum.at(items, :rand.uniform(length(items)) - 1)

  @spec between(integer, integer) :: integer
  def between(low, high), do: low + :rand.uniform(high - low + 1) - 1

  @spec chance?(float) :: boolean
  def chance?(probability), do: :rand.uniform() < probability
end
