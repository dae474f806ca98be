defmodule ExArrow.Query.CastErrorsTest do
  use ExArrow.Test.Query.Case, async: true

  # The words of the Arrow library, which mean nothing in Elixir.
  @foreign ~r/Date32|Date64|Int\d|Float\d|Utf8|Decimal\d|Timestamp|Time\d|Boolean|Cast error/

  # The first value fits, so the message has to find the one that does not.
  defp assert_explained(from, [_fits, _fails] = cells, to, shown) do
    error = assert_raise ExArrow.Error, fn -> values(table(x: {from, cells}), cast(x, ^to)) end

    assert error.message =~ shown
    assert error.message =~ inspect(to)
    refute error.message =~ @foreign
    assert [_fault, _fix] = String.split(error.message, "; ", parts: 2)
  end

  test "a date in another order names the value, the type and the option that reads it" do
    assert_explained(:utf8, ["2026-12-30", "31/12/2026"], :date32, "31/12/2026")

    assert_raise ExArrow.Error, ~r/date_format/, fn ->
      values(table(x: ["31/12/2026"]), cast(x, :date32))
    end
  end

  for {name, from, cells, to, shown} <- [
        {"text to an integer", :utf8, ["1", "n/a"], :int64, "n/a"},
        {"text to a float", :utf8, ["1", "1,5"], :float64, "1,5"},
        {"text to a decimal", :utf8, ["1", "$9.99"], {:decimal128, 9, 2}, "$9.99"},
        {"text to a boolean", :utf8, ["true", "maybe"], :boolean, "maybe"},
        {"text to a time", :utf8, ["12:00:00", "25:61"], {:time64, :microsecond}, "25:61"},
        {"text to a timestamp", :utf8, ["2026-01-01 00:00:00", "noon"],
         {:timestamp, :second, nil}, "noon"},
        {"text to a zoned timestamp", :utf8, ["2026-01-01 00:00:00", "noon"],
         {:timestamp, :second, "Asia/Tokyo"}, "noon"},
        {"an integer to a narrower one", :int64, [1, 300], :int8, "300"},
        {"a negative integer to an unsigned one", :int64, [1, -77], :uint32, "-77"},
        {"an integer to a decimal", :int64, [1, 123_456], {:decimal128, 4, 2}, "123456"},
        {"a float to an integer", :float64, [1.0, 70_000.5], :int16, "70000.5"},
        {"NaN to an integer", :float64, [1.0, :nan], :int64, ~r/nan/i},
        {"a float to a narrower one", :float64, [1.0, 70_000.5], :float16, "70000.5"},
        {"a float to a decimal", :float64, [1.0, 1234.5], {:decimal128, 4, 2}, "1234.5"},
        {"a date to nanoseconds", :date32, [~D[2026-01-01], ~D[9999-12-31]],
         {:timestamp, :nanosecond, nil}, "9999-12-31"},
        {"a timestamp to a finer unit", {:timestamp, :second, nil},
         [~N[2026-01-01 00:00:00], ~N[9999-12-31 00:00:00]], {:timestamp, :nanosecond, nil},
         "9999-12-31"},
        {"bytes to text", :binary, ["a", <<255>>], :utf8, ~r/255|ff/i}
      ] do
    shown = if is_binary(shown), do: Regex.escape(shown), else: "(?i)" <> shown.source

    test "#{name} names the value, the type and a fix" do
      {from, cells, to} = unquote(Macro.escape({from, cells, to}))
      assert_explained(from, cells, to, Regex.compile!(unquote(shown)))
    end
  end

  test "a decimal names the value, the type and a fix" do
    cells = [decimal(100, -2), decimal(123_456, -2)]

    for to <- [{:decimal128, 4, 2}, :int8],
        do: assert_explained({:decimal128, 9, 2}, cells, to, "1234.56")
  end

  test "an item of a list is named in the same words" do
    q = table(x: {{:list, :utf8}, [["1", "n/a"]]})
    error = assert_raise ExArrow.Error, fn -> values(q, cast(x, {:list, :int64})) end

    assert error.message =~ "n/a"
    assert error.message =~ ":int64"
    refute error.message =~ @foreign
  end
end
