defmodule ExArrow.RecordBatch do
  @moduledoc """
  Rows held as Arrow columns, in native memory.

  A batch is immutable and costs nothing to send to another process on the same node. Its
  memory is freed when no process holds it. To move one to another node, or to store it, use
  `to_ipc/1` and `from_ipc/1`.

      iex> {:ok, batch} = RecordBatch.from_map(%{"id" => [1, 2], "name" => ["Ada", nil]})
      iex> RecordBatch.to_maps(batch)
      [%{"id" => 1, "name" => "Ada"}, %{"id" => 2, "name" => nil}]

  Constructors give `{:ok, batch}` or `{:error, message}`. The other functions give bare values,
  and raise `ExArrow.Error`.

  | Arrow | Elixir, both ways |
  |---|---|
  | floats | a float, `:nan`, `:infinity` or `:neg_infinity` |
  | date, time | `Date`, `Time` |
  | timestamp | `NaiveDateTime`; with a zone, `DateTime` in UTC. Nanoseconds are floored. |
  | duration | an integer in the column's unit |
  | decimal | `%Decimal{}` |
  | list, struct, map | a list, a map with string keys, a map |
  """
  alias ExArrow.{Collector, Error, Field, Native, Options, Schema}

  @enforce_keys [:resource, :num_rows, :num_columns, :bytes]
  defstruct @enforce_keys

  @type t :: %__MODULE__{
          resource: reference(),
          num_rows: non_neg_integer(),
          num_columns: non_neg_integer(),
          bytes: non_neg_integer()
        }

  @from_rows_options [
    schema: [
      type: {:or, [{:struct, Schema}, :columns]},
      doc: "A schema or `[{name, type}]`. Without it, types are inferred and names are sorted."
    ]
  ]

  @row_options [
    keys: [
      type: {:in, [:strings, :atoms]},
      default: :strings,
      doc: "`:strings` or `:atoms`. No atom is created: a name without one is an error."
    ]
  ]

  @doc """
  Builds a batch from `{name, type, values}` columns. Any value may be `nil`.

      iex> {:ok, batch} = RecordBatch.from_lists([{"id", :s32, [1, nil]}, {"ok", :bool, [true, false]}])
      iex> RecordBatch.to_columns(batch)
      %{"id" => [1, nil], "ok" => [true, false]}
  """
  @spec from_lists([{Field.name(), Field.type_spec() | nil, list()}]) :: Error.result(t())
  def from_lists(columns) when length(columns) > 0 do
    with {:ok, columns} <- Error.map_ok(columns, &named_column/1),
         do: tracked(Native.batch_from_lists(columns))
  end

  def from_lists(other), do: Error.expected("a non-empty list of {name, type, values}", other)

  @doc """
  Builds a batch from a map of names to values. Types are inferred, and names are sorted.

      iex> {:ok, batch} = RecordBatch.from_map(%{score: [1.5], day: [~D[2026-01-01]]})
      iex> for field <- RecordBatch.schema(batch).fields, do: {field.name, field.type}
      [{"day", :date32}, {"score", :float64}]
  """
  @spec from_map(%{Field.name() => list()}) :: Error.result(t())
  def from_map(columns) when map_size(columns) > 0 and not is_struct(columns) do
    with {:ok, columns} <- Error.map_ok(Map.to_list(columns), &inferred_column/1),
         do: tracked(Native.batch_from_lists(List.keysort(columns, 0)))
  end

  def from_map(other), do: Error.expected("a non-empty map of names to lists", other)

  @doc """
  Builds a batch from a list of maps, with string or atom keys. A missing key is `nil`.

  #{Options.docs(@from_rows_options)}

  ## Example

      iex> {:ok, batch} = RecordBatch.from_rows([%{id: 1, name: "Ada"}, %{id: 2}])
      iex> RecordBatch.column(batch, "name")
      ["Ada", nil]
  """
  @spec from_rows([map()], keyword()) :: Error.result(t())
  def from_rows(maps, opts \\ [])

  def from_rows(maps, opts) when length(maps) >= 0 do
    with {:ok, %{schema: schema}} <- Options.validate(opts, @from_rows_options),
         :ok <- Enum.find_value(maps, :ok, &not_a_row/1),
         do: tracked(Native.batch_from_rows(maps, schema))
  end

  def from_rows(other, _opts), do: Error.expected("a list of maps", other)

  @doc """
  Builds a batch from one binary of little-endian, fixed-width values per column. In a `"utf8"` or
  `"binary"` column, each value follows its length in bytes, as a little-endian 32-bit integer.

      iex> {:ok, batch} = RecordBatch.from_columns(["x"], [<<1::little-16, 2::little-16>>], ["s16"], 2)
      iex> RecordBatch.column(batch, "x")
      [1, 2]
  """
  @spec from_columns([Field.name()], [binary()], [Field.type_spec()], non_neg_integer()) ::
          Error.result(t())
  def from_columns(names, binaries, types, rows) do
    with {:ok, names} <- Options.argument(names, {:nonempty_list, :name}, "the names"),
         {:ok, binaries} <- Options.argument(binaries, {:list, :string}, "the binaries"),
         {:ok, types} <- Options.argument(types, {:list, :any}, "the types"),
         {:ok, rows} <- Options.argument(rows, :non_neg_integer, "the row count"),
         do: tracked(Native.batch_from_columns(names, binaries, types, rows))
  end

  @doc """
  Reads Arrow IPC bytes as one batch.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2]})
      iex> {:ok, copy} = batch |> RecordBatch.to_ipc() |> RecordBatch.from_ipc()
      iex> RecordBatch.column(copy, "x")
      [1, 2]
  """
  @spec from_ipc(binary()) :: Error.result(t())
  def from_ipc(binary) when is_binary(binary), do: tracked(Native.batch_from_ipc(binary))
  def from_ipc(other), do: Error.expected("a binary of Arrow IPC", other)

  @doc """
  Joins batches that have the same columns, in order.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2]})
      iex> {:ok, twice} = RecordBatch.concat([batch, batch])
      iex> RecordBatch.column(twice, "x")
      [1, 2, 1, 2]
  """
  @spec concat([t()]) :: Error.result(t())
  def concat(batches) when length(batches) > 0 do
    with {:ok, resources} <- Error.map_ok(batches, &local_resource/1),
         do: tracked(Native.batch_concat(resources))
  end

  def concat(other), do: Error.expected("a non-empty list of batches", other)

  @doc "The columns' names and types."
  @spec schema(t()) :: Schema.t()
  def schema(batch), do: Error.unwrap!(Native.batch_schema(resource!(batch)))

  @doc """
  The number of rows.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2, 3], "y" => [4, 5, 6]})
      iex> {RecordBatch.num_rows(batch), RecordBatch.num_columns(batch)}
      {3, 2}
  """
  @spec num_rows(t()) :: non_neg_integer()
  def num_rows(%__MODULE__{} = batch), do: Collector.track(batch).num_rows
  def num_rows(other), do: Error.expected!("an %ExArrow.RecordBatch{}", other)

  @doc "The number of columns."
  @spec num_columns(t()) :: non_neg_integer()
  def num_columns(%__MODULE__{} = batch), do: Collector.track(batch).num_columns
  def num_columns(other), do: Error.expected!("an %ExArrow.RecordBatch{}", other)

  @doc """
  The columns' names, in order.

      iex> {:ok, batch} = RecordBatch.from_lists([{"b", :int8, []}, {"a", :utf8, []}])
      iex> RecordBatch.column_names(batch)
      ["b", "a"]
  """
  @spec column_names(t()) :: [String.t()]
  def column_names(batch), do: Schema.field_names(schema(batch))

  @doc """
  The rows, as maps. `ExArrow.rows/2` does the same lazily.

  #{Options.docs(@row_options)}

  ## Example

      iex> {:ok, batch} = RecordBatch.from_map(%{"id" => [1, 2]})
      iex> RecordBatch.to_maps(batch, keys: :atoms)
      [%{id: 1}, %{id: 2}]
  """
  @spec to_maps(t(), keyword()) :: [map()]
  def to_maps(batch, opts \\ []) do
    %{keys: keys} = Options.validate!(opts, @row_options)
    Error.unwrap!(Native.batch_to_maps(resource!(batch), 0, batch.num_rows, keys))
  end

  @doc "A map of each column's name to its values."
  @spec to_columns(t()) :: %{String.t() => list()}
  def to_columns(batch), do: Error.unwrap!(Native.batch_to_columns(resource!(batch)))

  @doc "One column's values."
  @spec column(t(), Field.name()) :: list()
  def column(batch, name), do: Error.unwrap!(Native.batch_column(resource!(batch), name!(name)))

  @doc """
  A fixed-width column's raw values, as `Nx.from_binary/2` takes them.

      iex> {:ok, batch} = RecordBatch.from_lists([{"x", :uint8, [1, 2, 3]}])
      iex> RecordBatch.column_binary(batch, "x")
      <<1, 2, 3>>
  """
  @spec column_binary(t(), Field.name()) :: binary()
  def column_binary(batch, name),
    do: Error.unwrap!(Native.batch_column_binary(resource!(batch), name!(name)))

  @doc "The batch in Arrow's IPC stream format."
  @spec to_ipc(t()) :: binary()
  def to_ipc(batch), do: Error.unwrap!(Native.batch_to_ipc(resource!(batch)))

  @doc """
  Up to `length` rows from the 0-based `offset`. The slice shares the batch's memory.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2, 3]})
      iex> batch |> RecordBatch.slice(1, 5) |> RecordBatch.column("x")
      [2, 3]
  """
  @spec slice(t(), non_neg_integer(), non_neg_integer()) :: t()
  def slice(batch, offset, length) do
    resource = resource!(batch)
    offset = min(Options.argument!(offset, :non_neg_integer, "the offset"), batch.num_rows)
    length = Options.argument!(length, :non_neg_integer, "the length")

    Error.unwrap!(
      tracked(Native.batch_slice(resource, offset, min(length, batch.num_rows - offset)))
    )
  end

  # The way to a batch's resource: it checks the term and its node, and counts its memory.
  @doc false
  @spec resource(term()) :: Error.result(reference())
  def resource(batch) do
    with {:ok, resource} <- local_resource(batch) do
      Collector.track(batch)
      {:ok, resource}
    end
  end

  @doc false
  @spec resource!(term()) :: reference()
  def resource!(batch), do: Error.unwrap!(resource(batch))

  # Counts the memory of a batch that native code has just made.
  @doc false
  @spec tracked(Error.result(t())) :: Error.result(t())
  def tracked({:ok, batch}), do: {:ok, Collector.track(batch)}
  def tracked({:error, _message} = error), do: error

  @doc false
  @spec row_options() :: Options.description()
  def row_options, do: @row_options

  defp local_resource(%__MODULE__{resource: resource}) when node(resource) == node(),
    do: {:ok, resource}

  defp local_resource(%__MODULE__{resource: resource}) when is_reference(resource) do
    {:error,
     "this batch belongs to node #{node(resource)} and cannot be used on node #{node()}; " <>
       "send RecordBatch.to_ipc/1 from there, and read it with RecordBatch.from_ipc/1"}
  end

  defp local_resource(other), do: Error.expected("an %ExArrow.RecordBatch{}", other)

  defp not_a_row(row), do: unless(is_map(row), do: Error.expected("each row to be a map", row))

  defp inferred_column({name, values}), do: named_column({name, nil, values})

  defp named_column({name, type, values}) do
    with {:ok, name} <- Options.argument(name, :name, "a column's name") do
      if is_list(values),
        do: {:ok, {name, type, values}},
        else: Error.expected("the values of column #{inspect(name)} to be a list", values)
    end
  end

  defp named_column(other), do: Error.expected("a column as {name, type, values}", other)

  defp name!(name), do: Options.argument!(name, :name, "the column")
end
