defmodule ExArrow.Parquet.Writer do
  @moduledoc """
  Writes one Parquet file, or its bytes, with statistics and a page index.

  `batches` is a list or any other enumerable of batches, a scanner, a query or a stream. Their
  columns are matched to `schema` by name.

      iex> {:ok, batch} = ExArrow.RecordBatch.from_map(%{"id" => [1, 2, 3]})
      iex> schema = ExArrow.RecordBatch.schema(batch)
      iex> {:ok, bytes} = ExArrow.Parquet.Writer.to_binary(schema, [batch], compression: :zstd)
      iex> {:ok, stream} = ExArrow.Parquet.Reader.from_binary(bytes)
      iex> Enum.map(ExArrow.rows(stream), & &1["id"])
      [1, 2, 3]
  """
  alias ExArrow.{Error, Options, Schema, Write}

  @keys [:compression, :row_group_size, :dictionary, :bloom_filters]
  @binary_options Write.Options.description(@keys)
  @file_options Write.Options.description(@keys ++ [:storage])

  @doc """
  Writes a local file or an `s3://` object. One that is there is replaced once the new one is whole.

  #{Options.docs(@file_options)}
  """
  @spec to_file(String.t(), Schema.t(), Enumerable.t(), keyword()) :: :ok | {:error, String.t()}
  def to_file(path, schema, batches, opts \\ []) do
    with {:ok, _outcome} <- write(:file, path, schema, batches, opts, @file_options), do: :ok
  end

  @doc "Gives the file's bytes. The options are those of `to_file/4`, without `:storage`."
  @spec to_binary(Schema.t(), Enumerable.t(), keyword()) :: Error.result(binary())
  def to_binary(schema, batches, opts \\ []) do
    with {:ok, outcome} <- write(:binary, nil, schema, batches, opts, @binary_options),
         do: {:ok, outcome.binary}
  end

  defp write(kind, path, schema, batches, opts, description) do
    with {:ok, opts} <- Options.validate(opts, description),
         do: Write.with_schema(kind, path, schema, batches, Map.put(opts, :format, :parquet))
  end
end
