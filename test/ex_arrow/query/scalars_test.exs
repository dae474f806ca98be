defmodule ExArrow.Query.ScalarsTest do
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  # Elixir's own answer on each value, and nil for nil.
  defp each(list, fun), do: Enum.map(list, &if(&1 != nil, do: fun.(&1)))

  test "arithmetic and comparisons are Elixir's" do
    pairs = for a <- [-7, 0, 3, 7, nil], b <- [-2, 3, 7], do: {a, b}
    q = table(a: {:int8, Enum.map(pairs, &elem(&1, 0))}, b: Enum.map(pairs, &elem(&1, 1)))

    for {got, fun} <- [
          {values(q, a + b), &+/2},
          {values(q, a - b), &-/2},
          {values(q, a * a * a * b), &(&1 * &1 * &1 * &2)},
          {values(q, a / b), &//2},
          {values(q, div(a, b)), &div/2},
          {values(q, rem(a, b)), &rem/2},
          {values(q, -a + abs(b)), &(-&1 + abs(&2))},
          {values(q, a == b), &==/2},
          {values(q, a != b), &!=/2},
          {values(q, a < b), &</2},
          {values(q, a <= b), &<=/2},
          {values(q, a > b), &>/2},
          {values(q, a >= b), &>=/2}
        ] do
      assert got === for({a, b} <- pairs, do: if(a, do: fun.(a, b)))
    end
  end

  test "powers" do
    assert values(table(x: [-3, 0, 2, nil]), x ** 3) == [-27, 0, 8, nil]
    assert values(table(x: [4, 9]), x ** 0.5) === [2.0, 3.0]
    assert values(table(x: [2.0]), x ** -1) === [0.5]
  end

  test "integer overflow is an error or the exact value" do
    q = table(ten: [10 ** 10], most: [2 ** 63 - 1], least: [-(2 ** 63)], u: {:uint64, [1]})

    for {expression, exact} <- [
          {E.expr(ten * ten), 10 ** 20},
          {E.expr(10_000_000_000 * 10_000_000_000), 10 ** 20},
          {E.expr(ten ** 2), 10 ** 20},
          {E.expr(most + 1), 2 ** 63},
          {E.expr(least - 1), -(2 ** 63) - 1},
          {E.expr(-least), 2 ** 63},
          {E.expr(abs(least)), 2 ** 63},
          {E.expr(div(least, -1)), 2 ** 63},
          {E.expr(round(most, -1)), 2 ** 63 + 2},
          {E.expr(u - (u + u)), -1}
        ] do
      try do
        assert values(q, ^expression) == [exact]
      rescue
        error in [ExArrow.Error, ArgumentError] -> assert error.message =~ ~r/overflow/i
      end
    end
  end

  test "division by zero is infinite for /, and an error for div and rem" do
    q = table(x: [1, -1, 0], zero: [0, 0, 0])
    assert values(q, x / zero) == [:infinity, :neg_infinity, :nan]
    assert_raise ExArrow.Error, ~r/zero/, fn -> values(q, div(x, zero)) end
    assert_raise ExArrow.Error, ~r/zero/, fn -> values(q, rem(x, zero)) end
  end

  test "logic has three values" do
    pairs = for a <- [true, false, nil], b <- [true, false, nil], do: {a, b}
    {as, bs} = Enum.unzip(pairs)
    q = table(a: as, b: bs)

    assert values(q, a and b) == [true, false, nil, false, false, false, nil, false, nil]
    assert values(q, a or b) == [true, true, true, true, false, nil, true, nil, nil]
    assert values(q, not a) == each(as, &not/1)
    assert values(q, is_nil(a)) == Enum.map(as, &is_nil/1)
    assert values(q, a or not a) == each(as, fn _ -> true end)
  end

  test "in" do
    q = table(x: [1, 2, 5, nil], y: [0, 2, 0, 0], f: [1.0, 1.5, :nan, nil])

    assert values(q, x in [1, 5]) == [true, false, true, nil]
    assert values(q, x not in [1, nil]) == [false, nil, nil, nil]
    assert values(q, x in [2.0, 4.5]) == [false, true, false, nil]
    assert values(q, x in [1, y]) == [true, true, false, nil]
    assert values(q, x in -3..2) == [true, true, false, nil]
    assert values(q, x in 5..2//-1) == [false, true, true, nil]
    assert values(q, x in 1..9//4) == [true, false, true, nil]
    assert values(q, f in 1..2) == [true, false, false, nil]
    assert Query.pull(Query.filter(q, x in []), :x) == []
    assert Query.pull(Query.filter(q, x in ^Enum.to_list(2..100_000)), :x) == [2, 5]
    assert values(table(x: [2 ** 62 + 1]), x in 0..^(2 ** 70)) == [true]

    days = Date.range(~D[2026-01-01], ~D[2026-01-31])
    assert values(table(d: [~D[2026-01-31], ~D[2026-02-01]]), d in ^days) == [true, false]
  end

  test "if, cond and coalesce evaluate only the branch that is taken" do
    q = table(x: [0, 2, nil, 9])

    assert values(q, if(x > 0, do: div(18, x), else: -1)) == [-1, 9, -1, 2]
    assert values(q, if(x > 0, do: 0.5, else: x)) === [0.0, 0.5, nil, 0.5]
    assert values(q, coalesce(if(x == 0, do: 7), div(18, x), -1)) == [7, 9, -1, 2]

    size =
      E.expr(
        cond do
          x > 5 -> "large"
          x > 1 -> "small"
          is_nil(x) -> nil
          true -> "none"
        end
      )

    assert values(q, ^size) == ["none", "small", nil, "large"]
  end

  test "rounding and maths" do
    xs = [-2.5, -0.25, 0.5, 1.75, 2.5, nil]
    q = table(x: xs)

    assert values(q, round(x)) == each(xs, &round/1)
    assert values(q, round(x, 1)) == each(xs, &Float.round(&1, 1))
    assert values(q, floor(x)) == each(xs, &floor/1)
    assert values(q, ceil(x)) == each(xs, &ceil/1)
    assert values(q, sqrt(abs(x))) == each(xs, &:math.sqrt(abs(&1)))
    assert_in_delta hd(values(q, exp(x))), :math.exp(-2.5), 1.0e-15
    assert_in_delta hd(values(table(x: [10]), log(x))), :math.log(10), 1.0e-15
    assert values(table(x: [-1.0, 0.0]), log(x)) == [:nan, :neg_infinity]
    assert values(table(x: [-1]), sqrt(x)) == [:nan]
    assert values(table(x: [:nan, 1.0, nil]), is_nan(x)) == [true, false, nil]
  end

  test "decimals round alike within 64 bits and beyond" do
    for extra <- [[], [10 ** 30 + 50]] do
      cents = [2 ** 63 - 1, -(2 ** 63), 150, -150, 149, -149, 100, -100, 1, -1, 0] ++ extra
      q = table(m: {{:decimal128, 38, 2}, Enum.map(cents, &decimal(&1, -2))})
      wholes = fn rounding -> Enum.map(cents, &decimal(rounding.(&1), 0)) end

      assert values(q, floor(m)) == wholes.(&Integer.floor_div(&1, 100))
      assert values(q, ceil(m)) == wholes.(&(-Integer.floor_div(-&1, 100)))
      assert values(q, round(m)) == wholes.(&div(&1 + if(&1 < 0, do: -50, else: 50), 100))
    end
  end

  test "rounding an integer keeps every digit" do
    big = 2 ** 53 + 1
    q = table(x: [big])
    assert values(q, round(x)) ++ values(q, floor(x)) ++ values(q, ceil(x)) === [big, big, big]
    assert values(table(x: [149, -150]), round(x, -2)) === [100, -200]
  end

  test "decimals stay exact" do
    q = table(m: {{:decimal128, 10, 2}, [decimal(5, -2), decimal(-250, -2)]})

    assert values(q, m + m) == [decimal(10, -2), decimal(-500, -2)]
    assert values(q, m * m) == [decimal(25, -4), decimal(62_500, -4)]
    assert values(q, m == 0.05) == [true, false]
    assert values(q, m / 2) === [0.025, -1.25]
    assert values(q, round(m) == -3 and floor(m) == -3 and ceil(m) == -2) == [false, true]
  end

  test "cast converts, and refuses a value that does not fit" do
    assert values(table(x: ["12", nil]), cast(x, :int8)) === [12, nil]
    assert values(table(x: [12]), cast(x, :utf8)) === ["12"]
    assert values(table(x: [12]), cast(x, :f32)) === [12.0]
    assert values(table(x: [true, false]), cast(x, :int64)) === [1, 0]
    assert values(table(x: ["2026-01-02"]), cast(x, :date32)) == [~D[2026-01-02]]
    assert values(table(x: [1.25]), cast(x, {:decimal128, 5, 2})) == [decimal(125, -2)]

    assert_raise ExArrow.Error, ~r/300/, fn -> values(table(x: [300]), cast(x, :int8)) end
    assert_raise ExArrow.Error, ~r/n\/a/, fn -> values(table(x: ["n/a"]), cast(x, :int64)) end
    assert_raise ArgumentError, ~r/int7/, fn -> Query.mutate(table(x: [1]), y: cast(x, :int7)) end
  end

  test "cast refuses a finite number that a narrower float cannot hold" do
    assert_raise ExArrow.Error, fn -> values(table(x: [1.0e300]), cast(x, :float32)) end
    assert_raise ExArrow.Error, fn -> values(table(x: [70_000]), cast(x, :float16)) end
    assert values(table(x: [:infinity, :nan]), cast(x, :float32)) == [:infinity, :nan]
  end

  test "cast does not make a list of a single value" do
    assert_raise ArgumentError, ~r/type mismatch/, fn ->
      Query.mutate(table(x: [1, nil]), y: cast(x, {:list, :int64}))
    end
  end

  test "a value that fails is reported with its column" do
    q = table(amount: [2 ** 62 + 1], label: ["n/a"])
    floats = table(amount: [0.5])

    for {column, query} <- [
          {"label", Query.mutate(q, y: cast(label, :int64))},
          {"amount", Query.mutate(q, y: amount * 2)},
          {"amount", Query.mutate(q, y: div(1, amount - amount))},
          {"amount", Query.bind_rows([q, floats])},
          {"amount", Query.join(q, floats, on: :amount)}
        ] do
      assert_raise ExArrow.Error, ~r/#{column}/, fn -> Query.collect(query) end
    end
  end

  test "a pattern that does not compile is refused in plain words" do
    error = assert_raise ArgumentError, fn -> Query.filter(table(s: ["a"]), matches(s, "(")) end
    assert error.message =~ "unclosed group"
    refute error.message =~ ~r/Compute error|Syntax\(|~~~/
  end

  test "string functions count code points, and take text as text" do
    texts = ["", " Straße\t\n", "naïve 100%", "a.b_c\\", nil]
    q = table(s: texts)

    assert values(q, upcase(s)) == each(texts, &String.upcase/1)
    assert values(q, downcase(s)) == each(texts, &String.downcase/1)
    assert values(q, trim(s)) == each(texts, &String.trim/1)
    assert values(q, length(s)) == each(texts, &String.length/1)
    assert values(q, substring(s, 2, 4)) == each(texts, &String.slice(&1, 2, 4))
    assert values(q, s <> "!" <> s) == each(texts, &(&1 <> "!" <> &1))
    assert values(q, replace(s, ".", "$0")) == each(texts, &String.replace(&1, ".", "$0"))

    for part <- ["", "a", "%", "_", ".", "\\", "naï"] do
      assert values(q, starts_with(s, ^part)) == each(texts, &String.starts_with?(&1, part))
      assert values(q, ends_with(s, ^part)) == each(texts, &String.ends_with?(&1, part))
      assert values(q, contains(s, ^part)) == each(texts, &String.contains?(&1, part))
    end

    for regex <- [~r/\d+%$/, ~r/STRA/i, ~r/^$/, ~r/.*/, ~r/b_c|ï/u] do
      assert values(q, matches(s, ^regex)) == each(texts, &(&1 =~ regex))
    end

    assert_raise ArgumentError, ~r/\(/, fn -> Query.filter(q, matches(s, "(")) end
  end

  test "parts of dates and times, also before 1970" do
    times = [~N[1969-12-31 23:59:58.500000], ~N[2024-02-29 13:05:09.000000], nil]
    q = table(t: times, d: each(times, &NaiveDateTime.to_date/1))

    for part <- [:year, :month, :day, :hour, :minute, :second] do
      assert values(q, ^E.call(part, [E.field(:t)])) === each(times, &Map.fetch!(&1, part))
    end

    assert values(q, year(d) * 100 + month(d)) == [196_912, 202_402, nil]
    assert values(q, day_of_week(t)) == each(times, &Date.day_of_week/1)
    assert values(table(d: [~D[2026-01-04]]), day_of_week(d)) == [7]
    assert values(table(t: [~T[13:05:09]]), hour(t)) == [13]
    assert values(q, t >= ~D[2024-02-29] and d < ~U[2024-02-29 00:00:01Z]) == [false, true, nil]
  end

  test "date_trunc" do
    q = table(t: {{:timestamp, :millisecond, nil}, [~N[1969-08-20 13:05:09.500]]})

    for {unit, expected} <- [
          year: ~N[1969-01-01 00:00:00.000],
          quarter: ~N[1969-07-01 00:00:00.000],
          month: ~N[1969-08-01 00:00:00.000],
          week: ~N[1969-08-18 00:00:00.000],
          day: ~N[1969-08-20 00:00:00.000],
          hour: ~N[1969-08-20 13:00:00.000],
          minute: ~N[1969-08-20 13:05:00.000],
          second: ~N[1969-08-20 13:05:09.000]
        ] do
      assert values(q, date_trunc(t, ^unit)) == [expected]
    end

    assert values(table(d: [~D[9999-05-17]]), date_trunc("month", d)) == [~D[9999-05-01]]
    assert_raise ArgumentError, ~r/eon/, fn -> Query.mutate(q, x: date_trunc(t, :eon)) end
  end

  test "a zoned timestamp has the parts of its own zone" do
    q = table(t: {{:timestamp, :second, "Pacific/Auckland"}, [~U[2026-01-01 12:00:00Z]]})
    assert values(q, day(t) * 100 + hour(t)) == [201]
    assert values(q, date_trunc(t, :day)) == [~U[2026-01-01 11:00:00Z]]
  end

  test "a scanner takes the same functions, but no aggregate or window" do
    dataset = Dataset.open!(Path.join(data_dir(), "small"))
    {:ok, scanner} = Scanner.new(dataset, filter: E.expr(rem(id, 50) == 0 and id + p > 0))
    assert Enum.map(ExArrow.rows(scanner), & &1["id"]) == [50, 100, 150]

    assert {:error, message} = Scanner.new(dataset, filter: E.expr(id > mean(id)))
    assert message =~ "aggregates and windows need a query"
  end
end
