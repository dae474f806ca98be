defmodule ExArrow.Dataset.Fragment do
  @moduledoc """
  One file of an `ExArrow.Dataset`.

    * `:path` - absolute, or an `s3://` URL.
    * `:format` - how the file is read.
    * `:partition_values` - the Hive keys of its path, by name.
    * `:size` - in bytes, when it was listed.

  The other fields are private.
  """
  alias ExArrow.{Dataset, Error, Native, Options, Storage}

  defstruct [:path, :format, :size, :details, :part, partition_values: %{}]

  @type t :: %__MODULE__{
          path: String.t(),
          format: Dataset.format(),
          partition_values: %{String.t() => term()},
          size: non_neg_integer(),
          details: binary() | nil,
          part:
            {from :: non_neg_integer(), to :: non_neg_integer()}
            | (row_groups :: [non_neg_integer()])
            | nil
        }

  @options [storage: Storage.option()]

  @doc """
  Reads a Parquet file's footer, and gives it as a map. A fragment holds no credentials, so one
  on an object store needs its dataset's `:storage` again.

  #{Options.docs(@options)}
  """
  @spec metadata(t(), keyword()) :: Error.result(map())
  def metadata(fragment, opts \\ [])

  def metadata(%__MODULE__{path: path, format: format}, opts) when format in [:parquet, :delta] do
    with {:ok, %{storage: storage}} <- Options.validate(opts, @options),
         do: Native.Job.run(&Native.fragment_metadata(&1, path, storage))
  end

  def metadata(%__MODULE__{path: path, format: format}, _opts),
    do: {:error, "#{path}: only Parquet files have footer metadata, and this is #{format}"}

  def metadata(other, _opts), do: Error.expected("an %ExArrow.Dataset.Fragment{}", other)
end
