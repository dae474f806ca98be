defmodule ExArrow.IPC.File do
  @moduledoc "Writes the Arrow IPC file format, also called Feather. `ExArrow.Dataset` reads it."

  alias ExArrow.{Options, Schema, Write}

  @options Write.Options.description([:compression, :row_group_size, :storage])

  @doc """
  Writes a local file or an `s3://` object. One that is there is replaced once the new one is whole.

  `batches` is a list or any other enumerable of batches, a scanner, a query or a stream. Their
  columns are matched to `schema` by name. Small batches are joined, and large ones are cut.

  #{Options.docs(@options)}
  """
  @spec write(String.t(), Schema.t(), Enumerable.t(), keyword()) :: :ok | {:error, String.t()}
  def write(path, schema, batches, opts \\ []) do
    with {:ok, opts} <- Options.validate(opts, @options),
         opts = Map.put(opts, :format, :ipc),
         {:ok, _outcome} <- Write.with_schema(:file, path, schema, batches, opts),
         do: :ok
  end
end
