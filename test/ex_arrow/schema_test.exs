defmodule ExArrow.SchemaTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Field, Schema}

  test "types with parameters are tuples" do
    columns = [
      {"at", {:timestamp, :microsecond, "UTC"}},
      {"price", {:decimal128, 18, 2}},
      {"items", {:list, {:struct, [{"tags", {:map, :utf8, :int64}}]}}}
    ]

    assert Schema.fields(Schema.new(columns)) ==
             for({name, type} <- columns, do: %Field{name: name, type: type, nullable: true})
  end

  test "a mistake raises ArgumentError" do
    for {columns, message} <- [
          {[id: :integer], ~r/integer/},
          {[price: {:decimal128, 99, 2}], ~r/"price".*precision from 1 to 38/},
          {[id: :int8, id: :int8], ~r/id/},
          {["id"], ~r/{name, type}/}
        ] do
      assert_raise ArgumentError, message, fn -> Schema.new(columns) end
    end
  end
end
