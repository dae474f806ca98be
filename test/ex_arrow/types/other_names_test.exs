defmodule ExArrow.Types.OtherNamesTest do
  use ExUnit.Case, async: true

  alias ExArrow.{RecordBatch, Schema}

  @units [seconds: :second, millis: :millisecond, micros: :microsecond, nanos: :nanosecond]

  defp prefixed(values),
    do: for(v <- values, into: "", do: <<byte_size(v)::little-32, v::binary>>)

  test "the Hex package's type names are taken as atoms and as strings" do
    timed =
      for {ending, unit} <- @units,
          pair <- [
            {"timestamp_#{ending}", {:timestamp, unit, nil}},
            {"duration_#{ending}", {:duration, unit}}
          ],
          do: pair

    for {text, type} <- [{"large_utf8", :utf8}, {"large_binary", :binary} | timed],
        name <- [text, String.to_atom(text)] do
      assert [%{type: ^type}] = Schema.fields(Schema.new(x: name))
    end
  end

  test "from_columns takes them" do
    ticks = <<1_500::little-64>>
    types = ["timestamp_millis", "duration_micros"]

    assert {:ok, batch} = RecordBatch.from_columns(["t", "d"], [ticks, ticks], types, 1)
    assert RecordBatch.to_maps(batch) == [%{"t" => ~N[1970-01-01 00:00:01.500], "d" => 1_500}]
  end

  test "from_columns takes strings and binaries, each after its length" do
    {texts, bytes} = {["", "naïve", String.duplicate("x", 300)], [<<255, 0>>, "", "a"]}

    for types <- [["utf8", "binary"], [:large_utf8, :large_binary]] do
      assert {:ok, batch} =
               RecordBatch.from_columns(["s", "b"], [prefixed(texts), prefixed(bytes)], types, 3)

      assert RecordBatch.to_columns(batch) == %{"s" => texts, "b" => bytes}
    end
  end

  test "from_columns refuses lengths that do not add up, and text that is not UTF-8" do
    for binary <- [
          prefixed(["a"]),
          prefixed(["a", "b", "c"]),
          prefixed(["a"]) <> <<9::little-32, "b">>,
          prefixed(["a"]) <> <<-1::little-32>>,
          prefixed(["a"]) <> <<1, 0>>,
          prefixed(["a", <<255>>])
        ] do
      assert {:error, message} = RecordBatch.from_columns(["label"], [binary], ["utf8"], 2)
      assert message =~ "label"
    end
  end
end
