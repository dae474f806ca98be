defmodule ExArrow.Types.TermsTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.{RecordBatch, Schema}
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir

  defp ipc(dir, columns),
    do:
      Peers.write!("#{dir}/#{System.unique_integer([:positive])}.arrow", columns,
        writer: :ipc_file
      )

  describe "every type" do
    test "is read from IPC as its documented terms", %{tmp_dir: dir} do
      for {name, type, values} = column <- EveryType.columns() do
        path = ipc(dir, [column])
        assert {Scan.types(path), Scan.columns(path)} === {[{name, type}], [{name, values}]}
      end
    end

    test "is read from Parquet as pyarrow reads it", %{tmp_dir: dir} do
      for {name, _type, _values} = column <- EveryType.columns(), dictionary <- [true, false] do
        path =
          Peers.write!("#{dir}/#{name}-#{dictionary}.parquet", [column],
            use_dictionary: dictionary
          )

        assert Scan.columns(path) === Peers.read!(path)
      end
    end

    test "is built from its terms, and pyarrow sees the same type and values", %{tmp_dir: dir} do
      for {name, _type, values} = column <- EveryType.columns() do
        assert {:ok, batch} = RecordBatch.from_lists([column])
        assert RecordBatch.column(batch, name) === values

        path = "#{dir}/#{name}.arrows"
        File.write!(path, RecordBatch.to_ipc(batch))
        assert Peers.read!(path, :ipc_stream) === [{name, values}]

        code = "result = files.read(path, 'ipc_stream').schema.types == table(data).schema.types"

        assert Peers.eval!(code, path: path, data: [column]),
               "#{name} has another type in pyarrow"
      end
    end

    test "survives rows, slices and concatenation" do
      columns = EveryType.columns()
      {:ok, batch} = RecordBatch.from_lists(columns)

      rows =
        for n <- 0..3,
            do: Map.new(columns, fn {name, _, values} -> {name, Enum.at(values, n)} end)

      assert RecordBatch.to_maps(batch) === rows

      schema = Schema.new(for {name, type, _} <- columns, do: {name, type})
      {:ok, rebuilt} = RecordBatch.from_rows(rows, schema: schema)
      assert RecordBatch.to_maps(rebuilt) === rows

      tail = RecordBatch.slice(batch, 2, 2)
      assert RecordBatch.to_maps(tail) === Enum.drop(rows, 2)

      {:ok, rotated} = RecordBatch.concat([tail, RecordBatch.slice(batch, 0, 2)])
      {:ok, decoded} = RecordBatch.from_ipc(RecordBatch.to_ipc(rotated))
      assert RecordBatch.to_maps(decoded) === Enum.drop(rows, 2) ++ Enum.take(rows, 2)
    end
  end

  test "encodings never show, at any depth", %{tmp_dir: dir} do
    text = ["a", nil, "more than twelve bytes", "a"]
    lists = [[1, nil], nil, [], [2]]
    money = [decimal(-125, -2), nil]
    words = {:dictionary, :int8, :utf8}

    for {stored, shown, values} <- [
          {:large_utf8, :utf8, text},
          {:utf8_view, :utf8, text},
          {:json, :utf8, ["{}", nil]},
          {words, :utf8, text},
          {{:dictionary, :uint32, :large_utf8}, :utf8, text},
          {{:dictionary, :int16, :int64}, :int64, [7, nil, 7]},
          {{:run_end_encoded, :int32, :int64}, :int64, [7, 7, nil, 8]},
          {:large_binary, :binary, text},
          {:binary_view, :binary, text},
          {:uuid, {:fixed_size_binary, 16}, ["0123456789abcdef", nil]},
          {{:decimal32, 9, 2}, {:decimal128, 9, 2}, money},
          {{:decimal64, 18, 2}, {:decimal128, 18, 2}, money},
          {{:large_list, :int8}, {:list, :int8}, lists},
          {{:list_view, :int8}, {:list, :int8}, lists},
          {{:large_list_view, :int8}, {:list, :int8}, lists},
          {{:list, words}, {:list, :utf8}, [text, nil]},
          {{:struct, [{"s", :utf8_view}]}, {:struct, [{"s", :utf8}]}, [%{"s" => "a"}, nil]},
          {{:map, :large_utf8, {:large_list, :utf8_view}}, {:map, :utf8, {:list, :utf8}},
           [%{"k" => text}]}
        ] do
      columns = [{"x", stored, values}]
      parquet = "#{dir}/#{System.unique_integer([:positive])}.parquet"
      in_parquet? = not match?({:run_end_encoded, _, _}, stored)

      for path <- [ipc(dir, columns), in_parquet? && Peers.write!(parquet, columns)], path do
        assert {stored, Scan.types(path), Scan.column(path, "x")} ===
                 {stored, [{"x", shown}], values}
      end
    end
  end

  test "nanoseconds are floored", %{tmp_dir: dir} do
    columns = [
      {"at", {:timestamp, :nanosecond, nil}, [-1, 1999, -(2 ** 63)]},
      {"time", {:time64, :nanosecond}, [999, 1999, 86_399_999_999_999]}
    ]

    assert Scan.columns(ipc(dir, columns)) == [
             {"at",
              [
                ~N[1969-12-31 23:59:59.999999],
                ~N[1970-01-01 00:00:00.000001],
                ~N[1677-09-21 00:12:43.145224]
              ]},
             {"time", [~T[00:00:00.000000], ~T[00:00:00.000001], ~T[23:59:59.999999]]}
           ]
  end

  test "a decimal may have a negative scale", %{tmp_dir: dir} do
    path = ipc(dir, [{"x", {:decimal128, 5, -2}, [123, -1]}])
    assert Scan.column(path, "x") == [decimal(123, 2), decimal(-1, 2)]
    assert Scan.column(path, "x", {:eq, "x", 12_300}) == [decimal(123, 2)]
  end

  test "intervals keep each of their parts", %{tmp_dir: dir} do
    full = {"c", {:interval, :month_day_nano}, [{1, -2, 3}, nil]}
    assert Scan.columns(ipc(dir, [full])) == EveryType.terms([full])

    columns = [
      {"a", {:interval, :year_month}, [-13, nil]},
      {"b", {:interval, :day_time}, [{1, -2}, nil]},
      full
    ]

    {:ok, batch} = RecordBatch.from_lists(columns)
    File.write!("#{dir}/ours.arrows", RecordBatch.to_ipc(batch))
    assert Scan.columns("#{dir}/ours.arrows") == EveryType.terms(columns)
  end

  test "a union is a struct with a field for each member", %{tmp_dir: dir} do
    Peers.eval!(
      """
      tags, members = pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])]
      sparse = pa.UnionArray.from_sparse(tags, members)
      dense = pa.UnionArray.from_dense(tags, pa.array([1, 0], pa.int32()), members)
      data = pa.table({"sparse": sparse, "dense": dense})
      with pa.ipc.new_file(path, data.schema) as writer:
          writer.write_table(data)
      """,
      path: "#{dir}/t.arrow"
    )

    assert Scan.columns("#{dir}/t.arrow") == [
             {"sparse", [%{"0" => 1, "1" => nil}, %{"0" => nil, "1" => "b"}]},
             {"dense", [%{"0" => 2, "1" => nil}, %{"0" => nil, "1" => "a"}]}
           ]
  end

  test "a term that its type cannot hold is refused, never rounded or wrapped" do
    for {type, value} <- [
          {:int8, 128},
          {:uint8, -1},
          {:uint64, 2 ** 64},
          {:int64, 1.5},
          {:int64, "1"},
          {:boolean, 1},
          {:null, 1},
          {:utf8, <<255>>},
          {{:fixed_size_binary, 3}, "ab"},
          {{:decimal128, 4, 2}, decimal(10_000, -2)},
          {{:decimal128, 4, 2}, decimal(1, -3)},
          {{:timestamp, :nanosecond, nil}, ~N[9999-12-31 00:00:00]},
          {:date32, "2026-01-01"},
          {{:list, :int8}, [1, 300]},
          {{:fixed_size_list, :int8, 2}, [1]},
          {{:struct, [{"a", :int8}]}, %{"a" => 1, "b" => 2}},
          {{:map, :utf8, :int8}, %{nil => 1}}
        ] do
      assert {^type, {:error, message}} =
               {type, RecordBatch.from_lists([{"price", type, [value]}])}

      assert message =~ "price"
    end
  end
end
