defmodule ExArrow.Sources.RoundTripTest do
  use ExUnit.Case, async: true

  alias ExArrow.RecordBatch
  alias ExArrow.Test.Scan

  @moduletag :tmp_dir

  @columns [
    {"digits", :utf8, ["007", nil, "12"]},
    {"words", :utf8, ["", nil, "NA"]},
    {"day; or not", :utf8, ["31/12/2026", nil, "01/02/2026"]},
    {"2026", :utf8, ["12", nil, "1,5"]},
    {"breaks", :utf8, [" a\r\n\"b\" ", "\n", nil]},
    {"n", :int64, [nil, nil, -9_223_372_036_854_775_808]},
    {"x", :float64, [1.0e22, nil, :nan]},
    {"whole", :float64, [1.0, nil, nil]},
    {"ok", :boolean, [true, nil, false]},
    {"at", {:timestamp, :microsecond, "UTC"}, [~U[1969-12-31 23:59:59.000001Z], nil, nil]}
  ]

  for extension <- ~w(csv ndjson sqlite) do
    test "#{extension} output reads back exactly, also one column at a time", %{tmp_dir: dir} do
      for {columns, index} <- Enum.with_index([@columns | Enum.map(@columns, &[&1])]) do
        path = Path.join(dir, "#{index}.#{unquote(extension)}")
        opts = if Path.extname(path) == ".sqlite", do: [table: "t"], else: []
        {:ok, batch} = RecordBatch.from_lists(columns)
        assert {:ok, _} = ExArrow.write([batch], path, opts)
        assert Scan.types(path) == for({name, type, _} <- columns, do: {name, type})
        assert Scan.columns(path) === for({name, _, values} <- columns, do: {name, values})
      end
    end
  end
end
