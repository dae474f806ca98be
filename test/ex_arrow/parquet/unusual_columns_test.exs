defmodule ExArrow.Parquet.UnusualColumnsTest do
  @moduledoc "Annotations, encodings and types that few writers use."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Test.{Forge, Peers, Scan, Thrift}

  @moduletag :tmp_dir

  describe "a converted type that the format does not define" do
    # Gives the SchemaElement of `x` that converted type, and no logical type.
    defp annotate(path, number) do
      Forge.footer(path, fn %{2 => {:list, code, elements}} = metadata ->
        elements =
          for element <- elements do
            if element[4] == "x",
              do: element |> Map.delete(10) |> Map.put(6, {:i32, number}),
              else: element
          end

        %{metadata | 2 => {:list, code, elements}}
      end)
    end

    defp write(dir, columns), do: Peers.write!("#{dir}/t.parquet", columns, store_schema: false)

    test "is 24 in the columns of nils that early pyarrow wrote", %{tmp_dir: dir} do
      path = dir |> write([{"x", :null, [nil, nil]}, {"id", :int64, [1, 2]}]) |> annotate(24)
      assert Scan.columns(path) == [{"x", [nil, nil]}, {"id", [1, 2]}]
      assert Scan.column(path, "id", expr(is_nil(x) and id > 1)) == [2]
    end

    test "may be inside a struct", %{tmp_dir: dir} do
      rows = [%{"x" => nil, "id" => 1}, nil]
      path = write(dir, [{"s", {:struct, [{"x", :null}, {"id", :int64}]}, rows}])
      assert Scan.columns(annotate(path, 24)) == [{"s", rows}]
    end

    test "leaves the stored values", %{tmp_dir: dir} do
      for number <- [22, 25, 100] do
        path = dir |> write([{"x", :int32, [7, nil]}, {"id", :int64, [1, 2]}]) |> annotate(number)
        assert Scan.columns(path) == [{"x", [7, nil]}, {"id", [1, 2]}]
      end
    end
  end

  describe "the ALP encoding" do
    @alp {:i32, 10}
    @values [1.5, 0.5, :nan, 2.5]

    # One vector of tenths above a base of 5, in 8 bits each, with NaN as its one exception.
    defp alp_page(bits) do
      nan = if bits == 64, do: <<0x7FF8 * 2 ** 48::little-64>>, else: <<0x7FC00000::little-32>>
      header = <<0, 0, 10, 4::little-32>>
      vector = <<1, 0, 1::little-16, 5::little-size(bits), 8, 10, 0, 0, 20, 2::little-16>>
      header <> <<4::little-32>> <> vector <> nan
    end

    # Replaces the one page of a plain file.
    defp alp_file(path, bits) do
      opts = [
        required: ["x"],
        use_dictionary: false,
        compression: "none",
        write_statistics: false
      ]

      Peers.write!(path, [{"x", :"float#{bits}", @values}], [data_page_version: "1.0"] ++ opts)
      {"PAR1" <> plain, metadata} = Forge.split(File.read!(path))
      {header, _values} = Thrift.decode(plain)

      page = alp_page(bits)
      size = {:i32, byte_size(page)}
      chunk = Thrift.encode(%{put_in(header[5][2], @alp) | 2 => size, 3 => size}) <> page
      File.write!(path, Forge.join("PAR1" <> chunk, metadata))

      size = {:i64, byte_size(chunk)}
      Forge.chunks(path, &%{Map.delete(&1, 13) | 2 => {:list, 5, [@alp]}, 6 => size, 7 => size})
    end

    for bits <- [32, 64] do
      test "of float#{bits} is read, or refused by name", %{tmp_dir: dir} do
        path = alp_file("#{dir}/t.parquet", unquote(bits))
        assert Peers.read!(path) == [{"x", @values}]

        if message = Scan.error(path) do
          message = String.replace(message, path, "")
          assert message =~ "ALP"
          refute message =~ ~r/damaged|corrupt|truncated/
        else
          assert Scan.column(path, "x") == @values
          assert Scan.column(path, "x", expr(x > 2)) == [:nan, 2.5]
        end
      end
    end
  end

  describe "a 128-bit integer of Polars" do
    defp wide(path, column) do
      Peers.eval!(
        """
        import polars as pl
        wide = pl.Series([1, 2**100, None], dtype=pl.Int128)
        frame = pl.DataFrame({"id": [1, 2, 3], "wide": wide, "name": ["a", "b", None]})
        frame.with_columns(wide=#{column}).write_parquet(path)
        """,
        path: path
      )

      path
    end

    for {kind, column} <- [
          signed: ~s|pl.col("wide")|,
          unsigned: ~s|pl.col("wide").cast(pl.UInt128)|,
          "in a list": ~s|pl.concat_list("wide")|,
          "in a struct": ~s|pl.struct("wide")|
        ] do
      test "does not block the other columns: #{kind}", %{tmp_dir: dir} do
        path = wide("#{dir}/t.parquet", unquote(column))
        result = Scan.run!(path, columns: ["id", "name"], filter: expr(id > 1))
        assert Scan.values(result, "id") == [2, 3]
        assert Scan.values(result, "name") == ["b", nil]
      end
    end
  end
end
