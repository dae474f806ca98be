defmodule ExArrow.Compute.Expression do
  @moduledoc """
  Filters and computed values, as plain data. Scans and queries share this one language.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> E.and_(E.gte(E.field("year"), E.scalar(2026)), E.not_(E.is_null(E.field("total"))))
      #ExArrow.Compute.Expression<and_(gte(field("year"), scalar(2026)), not_(is_null(field("total"))))>

  `expr/1` builds the same data from Elixir syntax. Names and types are checked when an
  expression meets a schema: by `validate/2`, or when it is given to a scanner or a query.

  `nil` follows SQL's three-valued logic, and a filter keeps the rows for which it is `true`.
  """
  import Kernel, except: [to_string: 1]

  alias ExArrow.{Error, Field, Native, Options, Schema}
  alias ExArrow.Compute.Printer
  alias ExArrow.Compute.Syntax.{Functions, Value}

  @enforce_keys [:node]
  defstruct [:node]

  @type t :: %__MODULE__{node: tree()}
  @type tree ::
          {:field, String.t() | [String.t()]}
          | {:scalar, term()}
          | {:regex, String.t()}
          | {:call, atom(), [tree()]}

  @typedoc "A literal. The struct is a `Decimal`."
  @type value ::
          number()
          | :nan
          | :infinity
          | :neg_infinity
          | boolean()
          | binary()
          | Date.t()
          | Time.t()
          | NaiveDateTime.t()
          | DateTime.t()
          | struct()

  @expression "an Expression, such as field/1 builds"

  @doc false
  defguard is_value(term)
           when is_number(term) or is_boolean(term) or is_binary(term) or
                  term in [:nan, :infinity, :neg_infinity] or
                  (is_struct(term) and
                     term.__struct__ in [Date, Time, NaiveDateTime, DateTime, Decimal])

  @doc """
  Builds an expression from the syntax of `ExArrow.Query`: a bare name is a column, and
  `^term` is an Elixir value or another expression.

      iex> require ExArrow.Compute.Expression, as: E
      iex> since = 2026
      iex> E.expr(year >= ^since) == E.gte(E.field("year"), E.scalar(2026))
      true
  """
  defmacro expr(ast), do: ExArrow.Compute.Syntax.to_expression(ast, __CALLER__)

  @doc """
  A column. A list reaches into structs; a dot in a name is only a character.

      iex> ExArrow.Compute.Expression.field([:meta, "score"]).node
      {:field, ["meta", "score"]}
  """
  @spec field(Field.name() | [Field.name()]) :: t()
  def field(name) do
    type = {:or, [:name, {:nonempty_list, :name}]}
    %__MODULE__{node: {:field, Options.argument!(name, type, "a field")}}
  end

  @doc """
  A literal. Raises `ArgumentError` for `nil`, since a comparison with it is never true.

      iex> ExArrow.Compute.Expression.scalar(~D[2026-01-01]).node
      {:scalar, ~D[2026-01-01]}
  """
  @spec scalar(value()) :: t()
  def scalar(value), do: %__MODULE__{node: Error.unwrap!(literal(value), ArgumentError)}

  @doc false
  @spec literal(term()) :: Error.result(tree())
  def literal(value) when is_value(value), do: {:ok, {:scalar, value}}

  def literal(nil),
    do:
      {:error, "nil cannot be compared with; use is_null/1 (is_nil/1 in a query) to test for it"}

  def literal(%Regex{}),
    do: {:error, "a regex can only be the pattern of matches, contains or replace"}

  def literal(other),
    do: Error.expected("a number, boolean, string, date, time or decimal as a scalar", other)

  for {op, operator, count} <- [
        {:eq, "==", 1},
        {:ne, "!=", 2},
        {:gt, ">", 1},
        {:gte, ">=", 2},
        {:lt, "<", 1},
        {:lte, "<=", 2}
      ] do
    @doc """
    `left #{operator} right`. A plain value on the right stands for its `scalar/1`.

        iex> alias ExArrow.Compute.Expression, as: E
        iex> {:ok, batch} = ExArrow.RecordBatch.from_map(%{"x" => [1, 2, 3, nil]})
        iex> {:ok, kept} = ExArrow.Compute.filter(batch, E.#{op}(E.field("x"), E.scalar(2)))
        iex> ExArrow.RecordBatch.num_rows(kept)
        #{count}
    """
    @spec unquote(op)(t(), t() | value()) :: t()
    def unquote(op)(left, right), do: build(unquote(op), [tree!(left), operand!(right)])
  end

  @doc "True where both are true. `false and nil` is false."
  @spec and_(t(), t()) :: t()
  def and_(left, right), do: build(:and, [tree!(left), tree!(right)])

  @doc "True where either is true. `true or nil` is true."
  @spec or_(t(), t()) :: t()
  def or_(left, right), do: build(:or, [tree!(left), tree!(right)])

  @doc "The opposite. `not nil` is nil."
  @spec not_(t()) :: t()
  def not_(expression), do: build(:not, [tree!(expression)])

  @doc "True where the value is nil, and never nil itself."
  @spec is_null(t()) :: t()
  def is_null(expression), do: build(:is_null, [tree!(expression)])

  @doc """
  True where the value is one of `values`, a list or any other finite enumerable.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> E.in_(E.field("month"), 1..3) |> E.to_string()
      ~s|in_(field("month"), [1, 2, 3])|
  """
  @spec in_(t(), Enumerable.t()) :: t()
  def in_(expression, values) do
    unless Enumerable.impl_for(values), do: Error.expected!("a list of values", values)
    build(:in, [tree!(expression), {:scalar, Enum.map(values, &member!/1)}])
  end

  @doc "True where a string starts with `prefix`, which is text and not a pattern."
  @spec starts_with(t(), t() | String.t()) :: t()
  def starts_with(expression, prefix),
    do: build(:starts_with, [tree!(expression), operand!(prefix)])

  @doc """
  True where a string contains `part`. A string is plain text, and a `Regex` is a pattern.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> E.contains(E.field("note"), ~r/urgent/i) |> E.to_string()
      ~s|contains(field("note"), ~r/(?i)urgent/)|
  """
  @spec contains(t(), t() | String.t() | Regex.t()) :: t()
  def contains(expression, %Regex{} = part),
    do: build(:contains, [tree!(expression), Value.operand(part)])

  def contains(expression, part), do: build(:contains, [tree!(expression), operand!(part)])

  @doc """
  Any function of the query language, by name. An operator is its symbol, such as `:+` or `:==`,
  or its name: `:add`, `:subtract`, `:multiply`, `:divide`, `:pow`, `:negate` or `:concat`. An
  argument that is not an expression is taken as it is, which is how a type, a unit or a `nil`
  branch is given. `cond` is `:if`, with each condition and its value, and then the default.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> E.call(:cast, [E.field("id"), :utf8]) |> E.to_string()
      ~s|call(:cast, [field("id"), :utf8])|
  """
  @spec call(atom(), [t() | term()]) :: t()
  def call(:in, [%__MODULE__{} = expression, %module{} = values])
      when module in [Range, MapSet, Date.Range],
      do: in_(expression, values)

  def call(op, arguments) when is_atom(op) and length(arguments) >= 0 do
    build(Functions.operator(op, length(arguments)), Enum.map(arguments, &argument(op, &1)))
  end

  def call(op, other) when is_atom(op), do: Error.expected!("a list of arguments", other)
  def call(other, _arguments), do: Error.expected!("a function's name as an atom", other)

  @doc """
  Whether the term is an expression.

      iex> ExArrow.Compute.Expression.expression?({:eq, "x", 1})
      false
  """
  @spec expression?(term()) :: boolean()
  def expression?(term), do: is_struct(term, __MODULE__)

  @doc """
  Checks the names and types against a schema, or a map of names to types.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> filter = E.gt(E.field("total"), E.scalar(0))
      iex> E.validate(filter, %{"total" => :float64})
      {:ok, filter}
      iex> {:error, message} = E.validate(filter, %{"total" => :utf8})
      iex> message =~ "type mismatch"
      true
  """
  @spec validate(t(), Schema.t() | %{Field.name() => Field.type_spec()}) :: Error.result(t())
  def validate(%__MODULE__{node: node} = expression, schema) do
    with {:ok, schema} <- Schema.cast(schema),
         {:ok, _type} <- Native.expression_check(node, schema),
         do: {:ok, expression}
  end

  def validate(other, _schema), do: Error.expected(@expression, other)

  @doc """
  Prints the builder calls that make the expression.

      iex> alias ExArrow.Compute.Expression, as: E
      iex> E.not_(E.eq(E.field("x"), E.scalar(1))) |> E.to_string()
      ~s|not_(eq(field("x"), scalar(1)))|
  """
  @spec to_string(t()) :: String.t()
  def to_string(expression), do: IO.iodata_to_binary(Printer.to_iodata(tree!(expression)))

  defp build(op, nodes), do: %__MODULE__{node: {:call, op, nodes}}

  # A string on the left is refused: it could be meant as a column or as a literal.
  defp tree!(%__MODULE__{node: node}), do: node
  defp tree!(other), do: Error.expected!(@expression, other)

  defp operand!(%__MODULE__{node: node}), do: node
  defp operand!(value), do: scalar(value).node

  defp argument(_op, %__MODULE__{node: node}), do: node
  defp argument(_op, %Regex{} = regex), do: Value.operand(regex)
  defp argument(:date_trunc, unit) when is_atom(unit), do: Value.unit(unit)
  defp argument(_op, term), do: {:scalar, term}

  defp member!(nil), do: nil
  defp member!(%__MODULE__{node: {:scalar, value}}), do: value
  defp member!(value), do: member!(scalar(value))

  defimpl String.Chars do
    def to_string(expression), do: @for.to_string(expression)
  end

  defimpl Inspect do
    def inspect(expression, %{printable_limit: limit}) do
      text = @for.to_string(expression)
      {shown, rest} = if limit == :infinity, do: {text, ""}, else: String.split_at(text, limit)
      "#ExArrow.Compute.Expression<#{shown}#{if rest != "", do: "..."}>"
    end
  end
end
