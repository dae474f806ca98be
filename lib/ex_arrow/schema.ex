defmodule ExArrow.Schema do
  @moduledoc """
  The names and types of a set of columns, as plain data.
  """
  alias ExArrow.{Error, Field, Native, Options}

  defstruct fields: []

  @type t :: %__MODULE__{fields: [Field.t()]}

  @doc """
  Builds a schema of nullable columns. Raises `ArgumentError` for an unknown type.

      iex> ExArrow.Schema.new([{"id", :s64}, {:tags, {:list, :utf8}}]) |> ExArrow.Schema.fields()
      [
        %ExArrow.Field{name: "id", type: :int64, nullable: true},
        %ExArrow.Field{name: "tags", type: {:list, :utf8}, nullable: true}
      ]
  """
  @spec new([{Field.name(), Field.type_spec()}]) :: t()
  def new(columns), do: Error.unwrap!(cast(columns), ArgumentError)

  @doc "The columns, in order."
  @spec fields(t()) :: [Field.t()]
  def fields(%__MODULE__{fields: fields}), do: fields
  def fields(other), do: Error.expected!("an %ExArrow.Schema{}", other)

  @doc """
  The columns' names, in order.

      iex> ExArrow.Schema.new(id: :int64, name: :utf8) |> ExArrow.Schema.field_names()
      ["id", "name"]
  """
  @spec field_names(t()) :: [String.t()]
  def field_names(schema), do: Enum.map(fields(schema), & &1.name)

  # A schema, or anything that `new/1` takes.
  @doc false
  @spec cast(term()) :: Error.result(t())
  def cast(%__MODULE__{} = schema), do: {:ok, schema}

  def cast(columns) do
    with {:ok, columns} <- Options.argument(columns, :columns, "the schema"),
         do: Native.schema_new(columns)
  end

  # `name: type` for each column, as the `Inspect` implementations show it.
  @doc false
  @spec to_doc(t(), Inspect.Opts.t()) :: Inspect.Algebra.t()
  def to_doc(%__MODULE__{fields: fields}, opts) do
    Inspect.Algebra.container_doc("[", fields, "]", opts, &field_doc/2, break: :flex)
  end

  defp field_doc(%Field{name: name, type: type}, opts) do
    Inspect.Algebra.concat([inspect(name), ": ", Inspect.Algebra.to_doc(type, opts)])
  end
end
