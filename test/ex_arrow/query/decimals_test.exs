defmodule ExArrow.Query.DecimalsTest do
  use ExArrow.Test.Query.Case, async: true

  # Numbers are written as text, which is exact, and which Elixir parses to the nearest float.
  defp column(texts, precision, scale, kind \\ :decimal128),
    do: {{kind, precision, scale}, Enum.map(texts, &(&1 && scaled(&1, scale)))}

  defp scaled(text, scale) do
    [whole, fraction] = String.split(text, ".")
    decimal(String.to_integer(whole <> String.pad_trailing(fraction, scale, "0")), -scale)
  end

  # A decimal's value, whatever its scale. A float stays as it is, and so equals no text.
  defp text(%{__struct__: Decimal, sign: sign, coef: coef, exp: exp}) when exp <= 0 do
    {whole, fraction} = {div(coef, 10 ** -exp), rem(coef, 10 ** -exp)}
    digits = "#{fraction}" |> String.pad_leading(-exp, "0") |> String.trim_trailing("0")
    "#{if sign < 0, do: "-"}#{whole}.#{String.pad_trailing(digits, 1, "0")}"
  end

  defp text(other), do: other
  defp texts(values), do: Enum.map(values, &text/1)

  defp amounts do
    :rand.seed(:exsss, 1)
    random = for _ <- 1..300, do: "#{:rand.uniform(99_999)}.#{:rand.uniform(9_999)}"
    ["590.31", "47.5", "-0.07", "123456789.123456789012345678" | random]
  end

  test "a result with no more places than its sides keeps 38 digits" do
    q = table(a: column(["1.5"], 38, 30))
    schema = q |> Query.mutate(a: a + a * 2) |> Query.schema()
    assert [%{type: {:decimal128, 38, 30}}] = ExArrow.Schema.fields(schema)
  end

  test "the widest decimals meet at any scales" do
    q = table(a: column(["1.5"], 76, 36, :decimal256), b: column(["2.25"], 76, 2, :decimal256))
    assert values(q, a < b) == [true]
    assert texts(values(q, if(a > b, do: a, else: b))) == ["2.25"]
  end

  describe "beside a decimal, a float literal is the decimal that it prints as" do
    setup do: %{q: table(p: column(["8.7", "-0.1", nil], 18, 2))}

    test "in a price", %{q: q} do
      assert texts(values(q, cast(p * 1.15, {:decimal128, 18, 2}))) == ["10.01", "-0.12", nil]
    end

    test "in + - and *, on either side", %{q: q} do
      rate = 0.075

      assert texts(values(q, p * 1.15)) == ["10.005", "-0.115", nil]
      assert texts(values(q, ^rate * p)) == ["0.6525", "-0.0075", nil]
      assert texts(values(q, p + 0.3)) == ["9.0", "0.2", nil]
      assert texts(values(q, 0.001 - p)) == ["-8.699", "0.101", nil]
      assert texts(values(q, p - -1.0e-7)) == ["8.7000001", "-0.0999999", nil]
      assert texts(values(q, p * 1.0e3)) == ["8700.0", "-100.0", nil]
      assert values(q, p + 0.3 == 0.2) == [false, true, nil]
    end

    test "wherever the decimal stands in the expression" do
      q = table(p: column(["8.7", "8.7"], 18, 2), n: [1, 3], f: [1.0, 3.0])

      assert texts(values(q, n * 1.15 * p)) == ["10.005", "30.015"]
      assert texts(values(q, p * if(n / 2 > 1, do: 1.15, else: 1))) == ["8.7", "10.005"]
      assert texts(values(q, if(n > 1, do: p, else: n * 0.1))) == ["0.1", "8.7"]
      assert values(q, f * 1.15 * p) == [1.0 * 1.15 * 8.7, 3.0 * 1.15 * 8.7]
    end

    test "however large", %{q: q} do
      assert hd(texts(values(q, p * 1.0e37))) == "87#{String.duplicate("0", 36)}.0"
    end

    test "but a computed float stays one", %{q: q} do
      assert hd(values(q, p * (1 / 3))) === 8.7 * (1 / 3)
      assert hd(values(q, p * sqrt(2))) === 8.7 * :math.sqrt(2)
      assert hd(values(q, p * cast(1.15, :float64))) === 8.7 * 1.15
    end

    test "in if, cond and coalesce", %{q: q} do
      assert texts(values(q, coalesce(p, 0.1))) == ["8.7", "-0.1", "0.1"]
      assert texts(values(q, coalesce(p, 0.125))) == ["8.7", "-0.1", "0.125"]
      assert texts(values(q, if(p > 0, do: p, else: 0.0))) == ["8.7", "0.0", "0.0"]
      assert texts(values(q, if(p > 0, do: 4.99, else: p))) == ["4.99", "-0.1", nil]

      fees =
        values(
          q,
          cond do
            p > 0 -> 0.5
            p < 0 -> p
            true -> 1.005
          end
        )

      assert texts(fees) == ["0.5", "-0.1", "1.005"]
    end

    test "around and inside aggregates", %{q: q} do
      assert texts(summary(q, sum(p) * 1.15)) == ["9.89"]
      assert texts(summary(q, sum(p * 1.15))) == ["9.89"]
    end

    test "but a float column, NaN and infinity give floats" do
      q = table(p: column(["8.5"], 18, 2), f: [0.5])
      assert values(q, p * f) === [4.25]
      assert values(q, p * :infinity) == [:infinity]
      assert values(q, p + :nan) == [:nan]
    end
  end

  describe "a decimal becomes the nearest float" do
    test "in a division" do
      q = table(m: column(amounts(), 38, 18))
      assert values(q, m / 1) === Enum.map(amounts(), &String.to_float/1)
    end

    test "in a cast, at any scale and width" do
      for {kind, precision, scale} <- [
            {:decimal128, 38, 18},
            {:decimal128, 38, 25},
            {:decimal256, 76, 40}
          ] do
        q = table(m: column(amounts(), precision, scale, kind))
        assert values(q, cast(m, :float64)) === Enum.map(amounts(), &String.to_float/1)
      end
    end

    test "in a mean, a median and a quantile" do
      q = table(m: column(["47.5"], 38, 20))

      assert rows(Query.summarise(q, a: mean(m), b: median(m), c: quantile(m, 0.25))) ===
               [[47.5, 47.5, 47.5]]

      each =
        table(id: Enum.to_list(1..length(amounts())), m: column(amounts(), 38, 20))
        |> Query.group_by(:id)

      floats = Enum.map(amounts(), &String.to_float/1)
      assert summary(each, mean(m)) === floats
      assert summary(each, median(m)) === floats
      assert values(each, cummean(m)) === floats
      assert values(each, roll_mean(m, 1)) === floats
    end

    test "in sd and var" do
      q = table(m: column(["46.5", "47.5", "48.5"], 38, 20))
      assert rows(Query.summarise(q, a: sd(m), b: var(m))) === [[1.0, 1.0]]
    end

    test "beside a float column" do
      floats = Enum.map(amounts(), &String.to_float/1)
      q = table(m: column(amounts(), 38, 18), f: floats)

      assert Enum.uniq(values(q, m == f)) == [true]
      assert Enum.uniq(values(q, m > f or f > m)) == [false]
      assert Enum.uniq(values(q, m - f)) == [0.0]
      assert values(q, coalesce(m, f)) === floats
    end
  end

  describe "with 18 decimal places" do
    test "a product that fits is no overflow" do
      q =
        table(
          a: column(["20.0", "-1234567.5", nil], 38, 18),
          b: column(["10.0", "4000.25", "1.0"], 38, 18)
        )

      assert texts(values(q, a * b)) == ["200.0", "-4938578641.875", nil]
      assert texts(values(q, a * 10)) == ["200.0", "-12345675.0", nil]
      assert texts(values(q, a * 1.5)) == ["30.0", "-1851851.25", nil]
      assert texts(values(q, b * b * b)) == ["1000.0", "64012000750.015625", "1.0"]
      assert texts(summary(q, sum(a * b))) == ["-4938578441.875"]
    end

    test "a product too large for its type is an error, or exact" do
      q = table(a: column(["10000000000000000000.0"], 38, 18))

      try do
        assert texts(values(q, a * a)) == ["#{10 ** 38}.0"]
      rescue
        error in ExArrow.Error -> assert error.message =~ ~r/overflow/i
      end
    end

    test "a float is cast to the decimal that it prints as" do
      numbers = ["250000.0", "0.1", "-590.31", "1234567.891", "0.000001", "99999999999.99"]
      q = table(f: Enum.map(numbers, &String.to_float/1))

      assert texts(values(q, cast(f, {:decimal128, 38, 18}))) == numbers
      assert texts(values(q, cast(f, {:decimal256, 76, 40}))) == numbers
      assert texts(values(table(x: [1]), cast(250_000.0, {:decimal128, 38, 18}))) == ["250000.0"]

      narrow = table(f: {:float32, [0.1, 250_000.0]})
      assert texts(values(narrow, cast(f, {:decimal128, 38, 18}))) == ["0.1", "250000.0"]
    end
  end

  test "a float is rounded to a decimal's scale as it prints, with halves away from zero" do
    q = table(f: [1.005, -1.005, 2.675, 1.004])
    assert texts(values(q, cast(f, {:decimal128, 9, 2}))) == ["1.01", "-1.01", "2.68", "1.0"]
  end
end
