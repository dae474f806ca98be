defmodule ExArrow.Types.ParquetTestingTest do
  @moduledoc "Reads the files of apache/parquet-testing, from the directory in `PARQUET_TEST_DATA`."

  # One file takes gigabytes, which would squeeze the read-ahead of other tests' scans.
  use ExUnit.Case, async: false

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{Peers, Scan}

  @dir System.get_env("PARQUET_TEST_DATA")
  if @dir == nil, do: @moduletag(skip: "PARQUET_TEST_DATA is not set")

  @as_pyarrow ~w(
    alltypes_dictionary alltypes_plain alltypes_plain.snappy alltypes_tiny_pages
    alltypes_tiny_pages_plain binary binary_truncated_min_max byte_array_decimal
    byte_stream_split.zstd byte_stream_split_extended.gzip column_chunk_key_value_metadata
    concatenated_gzip_members data_index_bloom_encoding_stats data_index_bloom_encoding_with_length
    datapage_v1-snappy-compressed-checksum datapage_v1-uncompressed-checksum datapage_v2.snappy
    datapage_v2_empty_datapage.snappy delta_length_byte_array dict-page-offset-zero
    fixed_length_byte_array fixed_length_decimal fixed_length_decimal_legacy
    float16_nonzeros_and_nans float16_zeros_and_nans floating_orders_nan_count hadoop_lz4_compressed
    hadoop_lz4_compressed_larger int32_decimal int32_with_null_pages int64_decimal list_columns
    lz4_raw_compressed lz4_raw_compressed_larger map_no_value nan_in_stats nation.dict-malformed
    nested_lists.snappy nested_maps.snappy nested_structs.rust non_hadoop_lz4_compressed
    nonnullable.impala null_list nullable.impala nulls.snappy old_list_structure
    overflow_i16_page_cnt page_v2_empty_compressed plain-dict-uncompressed-checksum
    repeated_no_annotation repeated_primitive_no_list rle-dict-snappy-checksum rle_boolean_encoding
    single_nan sort_columns unknown-logical-type
  )

  @as_csv ~w(
    delta_binary_packed delta_byte_array delta_encoding_optional_column delta_encoding_required_column
  )

  @refused %{
    "datapage_v1-corrupt-checksum.parquet" => ~r/checksum/i,
    "rle-dict-uncompressed-corrupt-checksum.parquet" => ~r/checksum/i,
    "uniform_encryption.parquet.encrypted" => ~r/is encrypted/
  }

  @own_test ~w(incorrect_map_schema int96_from_spark large_string_map.brotli)

  defp path(name), do: "#{@dir}/#{name}.parquet"

  test "every file has a case" do
    cases =
      Map.keys(@refused) ++
        for(name <- @as_pyarrow ++ @as_csv ++ @own_test, do: name <> ".parquet")

    assert Enum.filter(File.ls!(@dir), &(&1 =~ ".parquet")) -- cases == []
  end

  for name <- @as_pyarrow do
    test "#{name} gives pyarrow's values, with and without a filter" do
      path = path(unquote(name))
      expected = Peers.read!(path)
      assert Scan.columns(path) === expected
      assert_filters(path, expected)
    end
  end

  # These files carry the statistics, indexes and bloom filters of many real writers.
  defp assert_filters(path, columns) do
    for {name, values} <- columns, value <- Enum.take_every(values, div(length(values), 3) + 1) do
      if filter = matching(E.field(name), value) do
        result = Scan.run!(path, columns: [name], filter: filter)
        assert {name, Scan.values(result, name)} == {name, Enum.filter(values, &(&1 == value))}
      end
    end
  end

  defp matching(field, nil), do: E.is_null(field)

  defp matching(_field, nested)
       when is_list(nested) or (is_map(nested) and not is_struct(nested)), do: nil

  defp matching(field, value), do: E.eq(field, E.scalar(value))

  for name <- @as_csv do
    test "#{name} gives the values of its _expect.csv" do
      code = "import csv; result = list(csv.reader(open(path)))[1:]"
      expected = Peers.eval!(code, path: "#{@dir}/#{unquote(name)}_expect.csv")

      columns =
        for {_name, values} <- Scan.columns(path(unquote(name))),
            do: Enum.map(values, &to_string/1)

      assert Enum.zip_with(columns, & &1) == expected
    end
  end

  test "files that are corrupt on purpose, or encrypted, are refused" do
    for {name, reason} <- @refused do
      message = Scan.error(Path.join(@dir, name))
      assert message =~ name
      assert message =~ reason
    end
  end

  test "incorrect_map_schema, which pyarrow refuses for its optional keys, gives DuckDB's values" do
    path = path("incorrect_map_schema")
    assert Scan.columns(path) == Peers.read!(path, :duckdb)
  end

  test "int96_from_spark, which wraps in pyarrow's nanoseconds, gives the years that Spark wrote" do
    [{_name, values}] = Scan.columns(path("int96_from_spark"))

    assert [
             ~N[2024-01-01 20:34:56.123456],
             ~N[2024-01-01 01:00:00.000000],
             ~N[9999-12-31 03:00:00.000000],
             ~N[2024-12-30 23:00:00.000000],
             nil,
             %NaiveDateTime{year: 290_000}
           ] = values
  end

  test "large_string_map, too large for pyarrow's arrays, gives its two keys of 1 GiB" do
    rows =
      for batch <- Scan.scanner!(path("large_string_map.brotli"), batch_size: 1, readahead: 0) do
        [map] = ExArrow.RecordBatch.column(batch, "arr")
        for {key, value} <- map, do: {byte_size(key), binary_part(key, byte_size(key), -3), value}
      end

    assert rows == List.duplicate([{2 ** 30, "aaa", 1}], 2)
  end
end
