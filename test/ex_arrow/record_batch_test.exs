defmodule ExArrow.RecordBatchTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Compute, Field, RecordBatch, Schema}

  defp batch!(columns), do: ExArrow.Error.unwrap!(RecordBatch.from_lists(columns))

  defp types(batch),
    do: for(%Field{name: n, type: t} <- RecordBatch.schema(batch).fields, do: {n, t})

  defp decimal(sign, coef, exp), do: %{__struct__: Decimal, sign: sign, coef: coef, exp: exp}

  describe "building" do
    test "values survive the trip, also through IPC" do
      for {type, values} <- [
            {:int64, [-(2 ** 63), 2 ** 63 - 1]},
            {:uint64, [2 ** 64 - 1]},
            {:float64, [1.5, :nan, :infinity, :neg_infinity]},
            {:boolean, [true, false]},
            {:utf8, ["", "naïve"]},
            {:binary, [<<255, 0>>]},
            {:date32, [~D[1969-12-31]]},
            {{:time64, :microsecond}, [~T[01:02:03.000004]]},
            {{:timestamp, :second, nil}, [~N[2026-01-02 03:04:05]]},
            {{:timestamp, :millisecond, "UTC"}, [~U[2026-01-02 03:04:05.006Z]]},
            {{:duration, :second}, [-5]},
            {{:decimal128, 18, 2}, [decimal(-1, 1234, -2)]},
            {{:list, :int64}, [[], [1, nil]]},
            {{:struct, [{"a", :int64}]}, [%{"a" => 1}]},
            {{:map, :utf8, :int64}, [%{"k" => 1}]}
          ] do
        batch = batch!([{"x", type, [nil | values]}])
        {:ok, copy} = RecordBatch.from_ipc(RecordBatch.to_ipc(batch))

        for batch <- [batch, copy] do
          assert types(batch) == [{"x", type}]
          assert RecordBatch.column(batch, :x) === [nil | values]
        end
      end
    end

    test "short type names stand for the full ones" do
      names = [
        s8: :int8,
        s64: :int64,
        u8: :uint8,
        u64: :uint64,
        f32: :float32,
        f64: :float64,
        bool: :boolean
      ]

      batch = batch!(for {short, _full} <- names, do: {short, short, []})
      assert types(batch) == for({short, full} <- names, do: {to_string(short), full})
    end

    test "from_map/1 sorts the names, however many and of whichever kind" do
      columns = Map.new(1..40, &{"c#{&1}", [&1]})
      {:ok, batch} = RecordBatch.from_map(Map.put(columns, :z, [0]))
      assert RecordBatch.column_names(batch) == Enum.sort(Map.keys(columns)) ++ ["z"]
    end

    test "from_rows/2 follows a schema" do
      columns = [{"b", :int8}, {"a", :utf8}]

      for schema <- [columns, Schema.new(columns)] do
        {:ok, batch} = RecordBatch.from_rows([%{a: "x", b: 1}, %{"b" => 2}], schema: schema)
        assert types(batch) == columns
        assert RecordBatch.to_columns(batch) == %{"a" => ["x", nil], "b" => [1, 2]}
      end
    end

    test "from_columns/4 and column_binary/2 are inverses" do
      binary = <<1.5::little-float-32, -2.0::little-float-32>>
      {:ok, batch} = RecordBatch.from_columns(["x"], [binary], ["f32"], 2)
      assert RecordBatch.column(batch, "x") == [1.5, -2.0]
      assert RecordBatch.column_binary(batch, "x") == binary

      assert RecordBatch.column_binary(RecordBatch.slice(batch, 1, 1), "x") ==
               <<-2.0::little-float-32>>
    end

    test "bad input is an error that says where" do
      ints = batch!([{"qty", :int8, [1]}])

      for {result, part} <- [
            {RecordBatch.from_lists([]), "non-empty"},
            {RecordBatch.from_lists([{"qty", [1]}]), "{name, type, values}"},
            {RecordBatch.from_lists([{"qty", :int8, 1..2}]), "qty"},
            {RecordBatch.from_lists([{"qty", :int8, [128]}]), "qty"},
            {RecordBatch.from_lists([{"qty", :int8, ["1"]}]), "qty"},
            {RecordBatch.from_lists([{"qty", :tiny, [1]}]), "tiny"},
            {RecordBatch.from_lists([{"a", :int8, [1]}, {"qty", :int8, []}]), "qty"},
            {RecordBatch.from_map(%{}), "non-empty"},
            {RecordBatch.from_map(%{"qty" => [1, "one"]}), "qty"},
            {RecordBatch.from_map(%{"qty" => [1], qty: [2]}), "qty"},
            {RecordBatch.from_rows(%{}), "list of maps"},
            {RecordBatch.from_rows([1]), "map"},
            {RecordBatch.from_rows([], shema: []), "unknown option"},
            {RecordBatch.from_columns(["qty"], [<<1>>], ["s16"], 1), "qty"},
            {RecordBatch.from_columns(["qty"], [<<1>>], ["s8"], -1), "row count"},
            {RecordBatch.from_ipc("not arrow"), "IPC"},
            {RecordBatch.concat([]), "non-empty"},
            {RecordBatch.concat([{:ok, ints}]), "RecordBatch"},
            {RecordBatch.concat([ints, batch!([{"qty", :utf8, ["1"]}])]), "qty"}
          ] do
        assert {:error, message} = result
        assert message =~ part
      end
    end
  end

  describe "reading" do
    test "an unknown column raises with its name" do
      for read <- [&RecordBatch.column/2, &RecordBatch.column_binary/2] do
        assert_raise ExArrow.Error, ~r/nope/, fn -> read.(batch!([{"x", :int8, [1]}]), "nope") end
      end
    end

    test "raw values are refused where they would hide a nil" do
      batch = batch!([{"qty", :int8, [1, nil]}])
      assert_raise ExArrow.Error, ~r/qty/, fn -> RecordBatch.column_binary(batch, "qty") end
    end

    test "keys: :atoms creates no atom" do
      name = "never an atom #{System.unique_integer()}"
      batch = batch!([{name, :int8, [1]}])
      assert_raise ExArrow.Error, ~r/#{name}/, fn -> RecordBatch.to_maps(batch, keys: :atoms) end
      assert_raise ArgumentError, fn -> String.to_existing_atom(name) end
    end

    test "a slice is cut to the batch" do
      batch = batch!([{"x", :int8, [0, 1, 2]}])

      for offset <- 0..4, length <- 0..4 do
        assert RecordBatch.column(RecordBatch.slice(batch, offset, length), "x") ==
                 Enum.slice(0..2, offset, length)
      end

      assert_raise ArgumentError, ~r/offset/, fn -> RecordBatch.slice(batch, -1, 1) end
    end

    test "ExArrow.rows/2 gives each row once, across slices and empty batches" do
      batches =
        for ids <- [1..40_000, [], 40_001..40_001],
            do: batch!([{"id", :int64, Enum.to_list(ids)}])

      assert Enum.to_list(ExArrow.rows(batches)) == Enum.map(1..40_001, &%{"id" => &1})
      assert Enum.take(ExArrow.rows(hd(batches), keys: :atoms), 1) == [%{id: 1}]
    end

    test "ExArrow.rows/2 refuses bad arguments" do
      assert_raise ArgumentError, ~r/unknown option/, fn -> ExArrow.rows([], key: :atoms) end
      assert_raise ArgumentError, ~r/a scanner/, fn -> ExArrow.rows({:ok, []}) end
      assert_raise ExArrow.Error, ~r/RecordBatch/, fn -> Enum.to_list(ExArrow.rows([%{}])) end
    end
  end

  test "a batch from another node says so" do
    # NEWER_REFERENCE_EXT: what a resource of that node looks like once it has arrived here.
    foreign = :erlang.binary_to_term(<<131, 90, 3::16, 119, 9, "other@far", 1::32, 1::96>>)
    batch = %{batch!([{"x", :int8, [1]}]) | resource: foreign}

    assert_raise ExArrow.Error, ~r/other@far.*to_ipc/, fn -> RecordBatch.to_maps(batch) end
    assert {:error, "this batch belongs to node other@far" <> _} = Compute.sort(batch, "x")
    assert inspect(batch) == "#ExArrow.RecordBatch<1 row, 1 column, not on this node>"
  end

  describe "inspect" do
    test "shows a table" do
      batch =
        batch!([
          {"id", :int64, [1, nil]},
          {"name", :utf8, ["a\nb", String.duplicate("x", 100)]},
          {"due", :date32, [~D[2026-01-01], nil]},
          {"price", {:decimal128, 9, 2}, [decimal(-1, 5, -2), decimal(1, 1250, -2)]}
        ])

      assert inspect(batch) == """
             #ExArrow.RecordBatch<2 rows, 4 columns
               id      name                              due         price
               :int64  :utf8                             :date32     {:decimal128, 9, 2}
               1       "a\\nb"                            2026-01-01  -0.05
               nil     "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…  nil         12.50
             >\
             """
    end

    test "stays small for a long and wide batch" do
      lines =
        batch!(for i <- 1..200, do: {"c#{i}", :int64, Enum.to_list(1..500)})
        |> inspect()
        |> String.split("\n")

      assert hd(lines) == "#ExArrow.RecordBatch<500 rows, 200 columns"
      assert length(lines) == 15
      assert Enum.all?(lines, &(String.length(&1) <= 80))
    end
  end
end
