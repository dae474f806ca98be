defmodule ExArrow.Test.Property.Layout do
  @moduledoc "Writes a table with a random writer and random settings for each file, and opens it."

  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  alias ExArrow.Test.{Forge, Peers}
  alias ExArrow.Test.Property.Table

  @doc "Gives the dataset, and each file's writer options."
  @spec write(Table.t(), Path.t()) :: {struct, [keyword]}
  def write(table, dir) do
    writer = if chance?(0.9), do: parquet_writer(table), else: :ipc

    required =
      for column <- table.columns,
          nil not in Tuple.to_list(column.stored) and chance?(0.6),
          do: column.name

    layouts =
      for file <- table.files do
        columns =
          for column <- table.columns do
            cells =
              for row <- file.rows, do: Table.cell(column.path, elem(column.stored, row), row)

            {column.name, outer_type(column.path, column.type), cells}
          end

        opts = [required: required] ++ options(writer, table.columns, Enum.count(file.rows))
        path = Peers.write!(Path.join(dir, file.path), columns, opts)
        if writer != :ipc and chance?(0.5), do: Forge.pad(path)
        opts
      end

    keys = for key <- table.keys, do: {key.name, key.type}
    partitioning = if keys == [], do: :none, else: {:hive, schema: keys}
    format = if writer == :ipc, do: :ipc, else: :parquet
    schema = if chance?(0.15), do: [schema: wider_schema(table.columns)], else: []
    {ExArrow.Dataset.open!(dir, [format: format, partitioning: partitioning] ++ schema), layouts}
  end

  defp outer_type([_name], type), do: type
  defp outer_type([_name, field], type), do: {:struct, [{field, type}]}

  # Statistics, bloom filters and dictionaries then hold another type than the filter compares.
  defp wider_schema(columns) do
    ExArrow.Schema.new(for c <- columns, do: {c.name, outer_type(c.path, wider(c.type))})
  end

  defp wider(type) when type in [:int8, :int16, :int32, :uint8, :uint16, :uint32], do: :int64
  defp wider({:decimal128, _precision, scale}), do: {:decimal128, 38, scale}
  defp wider(type), do: type

  defp parquet_writer(table) do
    if Enum.all?(table.columns, &duckdb_keeps?/1) and chance?(0.4), do: :duckdb, else: :pyarrow
  end

  # DuckDB stores these as other types, and takes the ends of int64 for infinite timestamps.
  defp duckdb_keeps?(%{type: type}) do
    case type do
      {:timestamp, unit, _zone} -> unit == :microsecond
      {time, unit} when time in [:time32, :time64] -> unit == :microsecond
      {:fixed_size_binary, _size} -> false
      other -> other != :float16
    end
  end

  defp options(:ipc, _columns, rows) do
    [
      writer: pick([:ipc_file, :ipc_stream]),
      compression: pick([nil, "lz4", "zstd"]),
      batch_rows: group_rows(rows)
    ]
  end

  defp options(:duckdb, columns, _rows) do
    # In version 2, DuckDB gives 32-bit integers deltas of 33 bits, which pyarrow refuses too.
    versions = if Enum.any?(columns, &(&1.type in [:int32, :uint32])), do: ~w(v1), else: ~w(v1 v2)

    [
      writer: :duckdb,
      compression: pick(~w(uncompressed snappy zstd gzip)),
      parquet_version: pick(versions),
      dictionary_size_limit: pick([0, 8, 100_000]),
      row_group_size: pick([2048, 122_880])
    ]
  end

  defp options(:pyarrow, columns, rows) do
    leaves = for column <- columns, do: {Enum.join(column.path, "."), column.type}
    names = Enum.map(leaves, &elem(&1, 0))
    page_rows = if rows > 2000, do: [100, 5000, 1_000_000], else: [1, 3, 8, 33, 100, 1_000_000]
    dictionary = Enum.filter(names, fn _ -> chance?(0.55) end)

    encodings =
      for {name, type} <- leaves,
          name not in dictionary,
          into: %{},
          do: {name, if(chance?(0.75), do: "PLAIN", else: other_encoding(type))}

    bloom_filters =
      for {name, type} <- leaves,
          type != :boolean and chance?(0.3),
          into: %{},
          do: {name, %{"ndv" => 200}}

    [
      compression: pick(~w(none snappy snappy zstd gzip)),
      row_group_size: group_rows(rows),
      max_rows_per_page: pick(page_rows),
      data_page_size: pick([200, 1_048_576, 16_777_216]),
      data_page_version: pick(["1.0", "2.0"]),
      use_dictionary: dictionary,
      # A small limit, checked after every few values, makes a chunk fall back to PLAIN midway.
      dictionary_pagesize_limit: pick([64, 600, 1_048_576, 1_048_576]),
      write_batch_size: pick([7, 64, 1024]),
      column_encoding: encodings,
      write_statistics: pick([true, true, false, Enum.filter(names, fn _ -> chance?(0.5) end)]),
      write_page_index: chance?(0.6),
      write_page_checksum: chance?(0.2),
      bloom_filter_options: bloom_filters,
      store_decimal_as_integer: chance?(0.5),
      store_schema: chance?(0.5)
    ]
  end

  defp group_rows(rows) when rows > 65_536, do: pick([rows, between(65_537, rows)])
  defp group_rows(rows), do: div(rows, pick([1, 1, 2, 3, 8])) + 1

  defp other_encoding(:boolean), do: "RLE"
  defp other_encoding(type) when type in [:float16, :float32, :float64], do: "BYTE_STREAM_SPLIT"
  defp other_encoding({:decimal128, _, _}), do: "BYTE_STREAM_SPLIT"
  defp other_encoding({:fixed_size_binary, _}), do: "DELTA_BYTE_ARRAY"

  defp other_encoding(type) when type in [:utf8, :binary],
    do: pick(~w(DELTA_BYTE_ARRAY DELTA_LENGTH_BYTE_ARRAY))

  defp other_encoding(_stored_as_integer), do: pick(~w(DELTA_BINARY_PACKED BYTE_STREAM_SPLIT))
end
