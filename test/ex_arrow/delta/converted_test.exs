defmodule ExArrow.Delta.ConvertedTest do
  # `convert_to_deltalake` leaves the files as they are, and gives the log the nearest Delta type:
  # microseconds for nanoseconds, and for an unsigned integer the signed one of the same width.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Test.Scan

  defp converted(values, options \\ "") do
    table = new()

    python!(table, """
    import os
    os.makedirs(path)
    x = #{values}
    pq.write_table(pa.table({"id": range(len(x)), "x": x}), path + "/a.parquet", #{options})
    deltalake.convert_to_deltalake(path, configuration={"delta.enableDeletionVectors": "true"})
    """)

    table
  end

  @nanos "[1_000, 1_700_000_000_123_456_789, None]"
  @naive [~N[1970-01-01 00:00:00.000001], ~N[2023-11-14 22:13:20.123456], nil]
  @zoned [~U[1970-01-01 00:00:00.000001Z], ~U[2023-11-14 22:13:20.123456Z], nil]

  for {name, type, options, expected} <- [
        {"without a zone", ~s|pa.timestamp("ns")|, "", @naive},
        {"in UTC", ~s|pa.timestamp("ns", "UTC")|, "", @zoned},
        {"stored as INT96", ~s|pa.timestamp("ns")|, "use_deprecated_int96_timestamps=True",
         @naive}
      ] do
    test "nanoseconds #{name} are read as microseconds" do
      table = converted("pa.array(#{@nanos}, #{unquote(type)})", unquote(options))
      [_, time, _] = expected = unquote(Macro.escape(expected))

      assert Scan.column(open(table), "x") == expected
      assert Scan.column(open(table), "id", {:eq, "x", time}) == [1]
      assert Scan.column(open(table), "id", {:lte, "x", time}) == [0, 1]
      assert Scan.column(open(table), "id", {:gt, "x", time}) == []
    end
  end

  test "a filter sees the microseconds, though the file's bounds are nanoseconds" do
    table = converted(~s|pa.array([1_500, 1_999], pa.timestamp("ns"))|)
    assert Scan.column(open(table), "id", {:eq, "x", hd(@naive)}) == [0, 1]
    assert Scan.column(open(table), "id", {:gt, "x", hd(@naive)}) == []
  end

  for bits <- [8, 16, 32, 64] do
    test "uint#{bits} is read as the log's type" do
      top = 2 ** (unquote(bits) - 1) - 1
      table = converted("pa.array([0, #{top}, None], pa.uint#{unquote(bits)}())")

      assert Scan.column(open(table), "x") == [0, top, nil]
      assert Scan.column(open(table), "id", {:eq, "x", top}) == [1]
      assert Scan.column(open(table), "id", {:gt, "x", -1}) == [0, 1]
    end

    # The log's maximum for the two wider types is -1, below its minimum.
    test "a uint#{bits} beyond the log's type is never wrapped, nil or pruned" do
      top = 2 ** unquote(bits) - 1
      table = converted("pa.array([1, #{top}], pa.uint#{unquote(bits)}())")

      for filter <- [nil, {:gt, "x", 0}] do
        case Scan.run(open(table), filter: filter) do
          %{ending: {:error, message}} -> assert message =~ ~s("x")
          result -> assert Scan.values(result, "x") == [1, top]
        end
      end
    end
  end

  test "both kinds are read within lists and structs" do
    type = ~s|pa.list_(pa.struct({"at": pa.timestamp("ns"), "n": pa.uint16()}))|
    table = converted(~s|pa.array([[{"at": 1_999, "n": 7}], None], #{type})|)
    assert Scan.column(open(table), "x") == [[%{"at" => hd(@naive), "n" => 7}], nil]
  end

  for {name, values, type, [first, second, third]} <- [
        {"nanosecond", ~s|pa.array(#{@nanos}, pa.timestamp("ns"))|,
         {:timestamp, :microsecond, nil}, @naive},
        {"unsigned", "pa.array([1, 2, None], pa.uint32())", :int32, [1, 2, nil]}
      ] do
    test "a table with #{name} values takes appends, deletes and compaction" do
      table = converted(unquote(values))
      {type, first, second, third} = unquote(Macro.escape({type, first, second, third}))

      assert {:ok, _} = append(table, batch([{"id", :int64, [3]}, {"x", type, [first]}]))
      assert {:ok, %{rows: 2}} = delete(table, {:eq, "x", first})
      assert {:ok, %{rows: 2}} = compact(table)
      assert polars(table) == [{"id", [1, 2]}, {"x", [second, third]}]
    end
  end
end
