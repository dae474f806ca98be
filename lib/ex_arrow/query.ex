defmodule ExArrow.Query do
  @moduledoc """
  Lazy queries with dplyr's verbs, over datasets of any size.

  A query is a plan. Verbs read no data, give a new query, and raise `ArgumentError` at once for
  an unknown column or a wrong type. A query can be run any number of times, and one over files
  is plain data that can go to another node.

  `filter/2`, `mutate/2`, `summarise/2` and `arrange/2` are macros, so `require ExArrow.Query`.
  In them a bare name is a column, and `^term` is an Elixir value or an
  `ExArrow.Compute.Expression`. [Queries](queries.md) lists the whole language.

  The examples here use `orders()`, a query over these rows:

  | id | country | total |
  |--:|---|--:|
  | 1 | `"NZ"` | 30.0 |
  | 2 | `"AU"` | 10.0 |
  | 3 | `"NZ"` | 20.0 |
  | 4 | `"AU"` | `nil` |

      iex> orders()
      ...> |> Query.group_by(:country)
      ...> |> Query.summarise(revenue: sum(total), orders: n())
      ...> |> Query.arrange(desc: revenue)
      ...> |> ExArrow.rows()
      ...> |> Enum.take(1)
      [%{"country" => "NZ", "revenue" => 50.0, "orders" => 2}]
  """
  alias ExArrow.{Dataset, Error, Field, Native, Options, RecordBatch, Scanner, Schema}
  alias ExArrow.Query.{Arguments, Glimpse, Plan, Quoted, Run}

  @enforce_keys [:plan, :schema]
  defstruct [:plan, :schema, groups: []]

  @type t :: %__MODULE__{plan: tuple(), schema: Schema.t(), groups: [String.t()]}

  @typedoc "Every function takes any of these where it takes a query."
  @type source :: t() | Dataset.t() | Scanner.t() | RecordBatch.t()

  @typedoc "Columns by name, 0-based position, range of positions, pattern or test of the name."
  @type columns ::
          Field.name()
          | integer()
          | Range.t()
          | Regex.t()
          | (String.t() -> boolean())
          | [columns()]

  @glimpse_rows 10

  @relocate_options [
    before: [type: :any, doc: "The column to put them before."],
    after: [type: :any, doc: "The column to put them after."]
  ]

  @slice_options [
    with_ties: [type: :boolean, default: false, doc: "Also keep rows that tie with the last."]
  ]

  @distinct_options [
    keep_all: [type: :boolean, default: false, doc: "Keep the other columns of each first row."]
  ]

  @join_options [
    on: [
      type: :any,
      doc: """
      A name, a `{left, right}` pair, or a list or map of them. By default, the columns
      that both sides have.
      """
    ],
    how: [
      type: {:in, [:inner, :left, :right, :full, :outer, :semi, :anti, :cross]},
      default: :inner,
      doc: "`:inner`, `:left`, `:right`, `:full` (or `:outer`), `:semi`, `:anti` or `:cross`."
    ],
    nils_equal: [type: :boolean, default: false, doc: "Whether a `nil` key matches a `nil` key."]
  ]

  @doc """
  Starts a query from a dataset, a scanner or a batch.

      iex> {:ok, batch} = RecordBatch.from_map(%{"x" => [1, 2, 3]})
      iex> batch |> Query.from() |> Query.dim()
      {3, 1}
  """
  @spec from(source()) :: t()
  def from(%__MODULE__{} = query), do: query
  def from(%Dataset{} = dataset), do: from(Error.unwrap!(Scanner.new(dataset), ArgumentError))

  def from(%Scanner{} = scanner),
    do: %__MODULE__{plan: {:scan, Scanner.plan(scanner)}, schema: Scanner.schema(scanner)}

  def from(%RecordBatch{} = batch) do
    resource = Error.unwrap!(RecordBatch.resource(batch), ArgumentError)
    %__MODULE__{plan: {:batch, resource}, schema: RecordBatch.schema(batch)}
  end

  def from(other) do
    Error.expected!(
      "a query, an %ExArrow.Dataset{} (see Dataset.open!/2), a scanner or a batch",
      other
    )
  end

  ## Columns

  @doc """
  Keeps these columns, in this order. Group columns are always kept.

      iex> orders() |> Query.select([:total, "id"]) |> Query.names()
      ["total", "id"]
  """
  @spec select(source(), columns()) :: t()
  def select(query, columns), do: step(query, :select, [pick(query, columns)])

  @doc """
  Drops these columns.

      iex> orders() |> Query.discard(~r/^c/) |> Query.names()
      ["id", "total"]
  """
  @spec discard(source(), columns()) :: t()
  def discard(query, columns), do: step(query, :discard, [pick(query, columns)])

  @doc """
  Renames columns, all at once, given a list or map of `{old, new}`.

      iex> orders() |> Query.rename(total: :amount) |> Query.names()
      ["id", "country", "amount"]
  """
  @spec rename(source(), [{Field.name(), Field.name()}] | %{Field.name() => Field.name()}) :: t()
  def rename(query, pairs), do: step(query, :rename, [Arguments.renames!(pairs)])

  @doc """
  Moves columns, by default to the front.

  #{Options.docs(@relocate_options)}

  ## Example

      iex> orders() |> Query.relocate(:total, after: :id) |> Query.names()
      ["id", "total", "country"]
  """
  @spec relocate(source(), columns(), keyword()) :: t()
  def relocate(query, columns, opts \\ []) do
    place =
      case Options.validate!(opts, @relocate_options) do
        %{before: nil, after: nil} -> :first
        %{before: column, after: nil} -> {:before, Arguments.one_name!(column, names(query))}
        %{before: nil, after: column} -> {:after, Arguments.one_name!(column, names(query))}
        _both -> raise ArgumentError, "relocate takes :before or :after, not both"
      end

    step(query, :relocate, [pick(query, columns), place])
  end

  @doc """
  Adds or replaces columns. Later entries see earlier ones, and aggregates and windows work
  within each group.

      iex> orders()
      ...> |> Query.group_by(:country)
      ...> |> Query.mutate(all: sum(total), share: total / all)
      ...> |> Query.pull(:share)
      [0.6, 1.0, 0.4, nil]
  """
  defmacro mutate(query, entries) do
    entries = Quoted.entries(entries, __CALLER__)
    quote do: ExArrow.Query.__entries__(unquote(query), :mutate, unquote(entries))
  end

  ## Rows

  @doc """
  Keeps the rows for which the condition is `true`. A list of conditions must all hold, and
  `name: value` in it stands for `name == value`.

      iex> least = 15
      iex> orders() |> Query.filter(total > ^least and country in ["NZ", "FJ"]) |> Query.pull(:id)
      [1, 3]
  """
  defmacro filter(query, condition) do
    conditions = Quoted.conditions(condition, __CALLER__)
    quote do: ExArrow.Query.__filter__(unquote(query), unquote(conditions))
  end

  @doc """
  Sorts the rows. The sort is stable, puts `nil` last in both directions, and ignores groups.

  A key is an expression, or an atom or string that names a column. It may be given as
  `asc: key`, `desc: key`, `desc(key)` or `{^direction, key}`, alone or in a list.

      iex> orders() |> Query.arrange(asc: country, desc: :total) |> Query.pull(:id)
      [2, 4, 1, 3]
  """
  defmacro arrange(query, keys) do
    keys = Quoted.sort_keys(keys, __CALLER__)
    quote do: ExArrow.Query.__arrange__(unquote(query), unquote(keys))
  end

  # As in dplyr, the list's brackets may be left out: `arrange(query, a, desc(b))`.
  for verb <- [:filter, :arrange], count <- 2..8 do
    items = Macro.generate_arguments(count, __MODULE__)

    @doc false
    defmacro unquote(verb)(query, unquote_splicing(items)) do
      {{:., [], [__MODULE__, unquote(verb)]}, [line: __CALLER__.line], [query, unquote(items)]}
    end
  end

  @doc """
  The first `n` rows, whatever the groups. Reading stops once they are found.

      iex> orders() |> Query.head(2) |> Query.pull(:id)
      [1, 2]
  """
  @spec head(source(), non_neg_integer()) :: t()
  def head(query, n), do: step(query, :head, [Arguments.count!(n)])

  @doc """
  The first `n` rows of each group, in row order.

      iex> orders() |> Query.group_by(:country) |> Query.slice_head(1) |> Query.pull(:id)
      [1, 2]
  """
  @spec slice_head(source(), non_neg_integer()) :: t()
  def slice_head(query, n), do: step(query, :slice_head, [Arguments.count!(n)])

  @doc """
  The last `n` rows of each group, in row order.

      iex> orders() |> Query.slice_tail(3) |> Query.pull(:id)
      [2, 3, 4]
  """
  @spec slice_tail(source(), non_neg_integer()) :: t()
  def slice_tail(query, n), do: step(query, :slice_tail, [Arguments.count!(n)])

  @doc """
  The `n` rows of each group with the smallest values in a column, sorted by group and then by
  that value. Earlier rows win ties, and `nil` comes last.

  #{Options.docs(@slice_options)}

  ## Example

      iex> orders() |> Query.slice_min(:total, 2) |> Query.pull(:id)
      [2, 3]
  """
  @spec slice_min(source(), Field.name(), non_neg_integer(), keyword()) :: t()
  def slice_min(query, column, n, opts \\ []), do: slice(query, :slice_min, column, n, opts)

  @doc """
  Like `slice_min/4`, for the largest values.

      iex> orders() |> Query.group_by(:country) |> Query.slice_max(:total, 1) |> Query.pull(:id)
      [2, 1]
  """
  @spec slice_max(source(), Field.name(), non_neg_integer(), keyword()) :: t()
  def slice_max(query, column, n, opts \\ []), do: slice(query, :slice_max, column, n, opts)

  @doc """
  Keeps the first row of each combination of the group columns and these columns (by default,
  all), in row order.

  #{Options.docs(@distinct_options)}

  ## Example

      iex> orders() |> Query.distinct(:country, keep_all: true) |> Query.pull(:id)
      [1, 2]
  """
  @spec distinct(source(), columns() | keyword() | nil, keyword()) :: t()
  def distinct(query, columns \\ nil, opts \\ [])
  def distinct(query, [{_key, _value} | _] = opts, []), do: distinct(query, nil, opts)

  def distinct(query, columns, opts) do
    %{keep_all: keep_all} = Options.validate!(opts, @distinct_options)
    step(query, :distinct, [if(columns not in [nil, []], do: pick(query, columns)), keep_all])
  end

  ## Groups

  @doc """
  Makes later verbs work within each combination of these columns, in place of any earlier
  groups. Row order does not change.

      iex> orders() |> Query.group_by(:country) |> Query.groups()
      ["country"]
  """
  @spec group_by(source(), columns()) :: t()
  def group_by(query, columns), do: step(query, :group_by, [pick(query, columns)])

  @doc """
  Removes the groups.

      iex> orders() |> Query.group_by(:country) |> Query.ungroup() |> Query.groups()
      []
  """
  @spec ungroup(source()) :: t()
  def ungroup(query), do: group_by(query, [])

  @doc """
  Gives one row for each group, sorted by key, or one row if there are no groups. The result is
  ungrouped. Inside an aggregate, a name means the input's column; outside, an earlier entry.

      iex> orders() |> Query.summarise(spread: max(total) - min(total)) |> Query.pull(:spread)
      [20.0]
  """
  defmacro summarise(query, entries) do
    entries = Quoted.entries(entries, __CALLER__)
    quote do: ExArrow.Query.__entries__(unquote(query), :summarise, unquote(entries))
  end

  @doc "Another spelling of `summarise/2`."
  defmacro summarize(query, entries) do
    quote do: ExArrow.Query.summarise(unquote(query), unquote(entries))
  end

  @doc """
  Counts, in a column `"n"`, the rows of each combination of the group columns and these
  columns. The result is sorted by key, and ungrouped.

      iex> orders() |> Query.count(:country) |> Query.collect() |> RecordBatch.to_columns()
      %{"country" => ["AU", "NZ"], "n" => [2, 2]}
  """
  @spec count(source(), columns()) :: t()
  def count(query, columns \\ []), do: step(query, :count, [pick(query, columns)])

  ## Several inputs

  @doc """
  Puts inputs one after the other. Columns are matched by name, types widen, and a missing
  column is `nil`.

      iex> {:ok, late} = RecordBatch.from_map(%{"id" => [5]})
      iex> Query.bind_rows([orders(), late]) |> Query.pull(:total)
      [30.0, 10.0, 20.0, nil, nil]
  """
  @spec bind_rows([source(), ...]) :: t()
  def bind_rows(queries) do
    queries = Options.argument!(queries, {:nonempty_list, :any}, "the inputs of bind_rows")
    combine(queries, &{:bind_rows, &1})
  end

  @doc "Like `bind_rows/1`, for a pipeline: `others` is one input or a list of them."
  @spec bind_rows(source(), source() | [source()]) :: t()
  def bind_rows(query, others), do: bind_rows([query | List.wrap(others)])

  @doc """
  Joins two inputs on equal keys. Keys appear once, under their left names, and another right
  column whose name is taken gets the suffix `_right`. The rows come in no promised order.

  #{Options.docs(@join_options)}

  ## Example

      iex> {:ok, names} = RecordBatch.from_map(%{"code" => ["NZ"], "name" => ["New Zealand"]})
      iex> orders()
      ...> |> Query.join(names, on: [country: :code], how: :left)
      ...> |> Query.arrange(id)
      ...> |> Query.pull(:name)
      ["New Zealand", nil, "New Zealand", nil]
  """
  @spec join(source(), source(), keyword()) :: t()
  def join(left, right, opts \\ []) do
    opts = Options.validate!(opts, @join_options)
    how = if opts.how == :outer, do: :full, else: opts.how
    keys = Arguments.join_keys!(opts.on, how, names(left), names(right))

    combine([left, right], fn [left, right] ->
      {:join, left, right, keys, how, opts.nils_equal}
    end)
  end

  ## Shape

  @doc """
  Gives `{rows, columns}` from metadata, without running the query. `rows` is exact, or `nil`
  where only running the query could tell.

      iex> orders() |> Query.mutate(net: total * 0.8) |> Query.dim()
      {4, 4}
      iex> orders() |> Query.filter(total > 15) |> Query.dim()
      {nil, 3}
  """
  @spec dim(source()) :: {non_neg_integer() | nil, pos_integer()}
  def dim(query), do: {nrow(query), ncol(query)}

  @doc "The first half of `dim/1`. Raises `ExArrow.Error` if a footer cannot be read."
  @spec nrow(source()) :: non_neg_integer() | nil
  def nrow(query) do
    plan = local_plan!(query)
    Error.unwrap!(Native.Job.run(&Native.query_rows(&1, plan)))
  end

  @doc "The second half of `dim/1`. It does no IO."
  @spec ncol(source()) :: pos_integer()
  def ncol(query), do: length(schema(query).fields)

  @doc "The names and types of the result's columns."
  @spec schema(source()) :: Schema.t()
  def schema(query), do: from(query).schema

  @doc "The names of the result's columns."
  @spec names(source()) :: [String.t()]
  def names(query), do: Schema.field_names(schema(query))

  @doc "The names of the group columns."
  @spec groups(source()) :: [String.t()]
  def groups(query), do: from(query).groups

  @doc "The plan that would run, with the files and columns that it would read."
  @spec explain(source()) :: String.t()
  def explain(query), do: Error.unwrap!(Native.query_explain(local_plan!(query)))

  @doc """
  The dimensions, and a line for each column with its type and first values. It runs the query
  as far as its first #{@glimpse_rows} rows.

      iex> orders() |> Query.select([:id, :total]) |> Query.glimpse() |> String.split("\\n")
      ["Rows: 4", "Columns: 2", "id     int64    1, 2, 3, 4", "total  float64  30.0, 10.0, 20.0, nil"]
  """
  @spec glimpse(source()) :: String.t()
  def glimpse(query),
    do: Glimpse.text(nrow(query), groups(query), collect(head(query, @glimpse_rows)))

  ## Running

  @doc """
  Gives an `ExArrow.Stream` of the result. Work starts when the first batch is asked for.
  The query is itself `Enumerable` over batches, with the default options.

  #{Options.docs(Run.options())}

  ## Example

      iex> {:ok, stream} = Query.to_stream(orders(), memory_limit: 64_000_000)
      iex> stream |> ExArrow.Stream.next() |> RecordBatch.column("id")
      [1, 2, 3, 4]
      iex> ExArrow.Stream.close(stream)
      :ok
  """
  @spec to_stream(source(), keyword()) :: Error.result(ExArrow.Stream.t())
  def to_stream(query, opts \\ []), do: Run.to_stream(from(query).plan, opts)

  @doc """
  Runs the query and gives the whole result as one batch, which has its columns even if it has
  no rows. Takes the options of `to_stream/2`, and raises `ExArrow.Error`.

      iex> orders() |> Query.filter(id > 9) |> Query.collect() |> RecordBatch.to_columns()
      %{"id" => [], "country" => [], "total" => []}
  """
  @spec collect(source(), keyword()) :: RecordBatch.t()
  def collect(query, opts \\ []), do: Run.collect(from(query).plan, schema(query), opts)

  @doc """
  Runs the query for one column, and gives its values. Takes the options of `to_stream/2`, and
  raises `ExArrow.Error`.

      iex> Query.pull(orders(), :country)
      ["NZ", "AU", "NZ", "AU"]
  """
  @spec pull(source(), columns(), keyword()) :: list()
  def pull(query, column, opts \\ []) do
    name = Arguments.one_name!(column, names(query))
    query = if groups(query) == [], do: query, else: ungroup(query)

    select(query, name).plan
    |> Run.all_batches(opts)
    |> Enum.flat_map(&RecordBatch.column(&1, name))
  end

  ## What the macros expand to

  @doc false
  @spec __entries__(source(), :mutate | :summarise, term()) :: t()
  def __entries__(query, verb, entries), do: step(query, verb, [Arguments.entries!(entries)])

  @doc false
  @spec __filter__(source(), term()) :: t()
  def __filter__(query, conditions) do
    case Arguments.conditions!(conditions) do
      [] -> from(query)
      [node] -> step(query, :filter, [node])
      nodes -> step(query, :filter, [{:call, :and, nodes}])
    end
  end

  @doc false
  @spec __arrange__(source(), term()) :: t()
  def __arrange__(query, keys) do
    case Arguments.sort_keys!(keys) do
      [] -> from(query)
      keys -> step(query, :arrange, [keys])
    end
  end

  defp slice(query, verb, column, n, opts) do
    %{with_ties: with_ties} = Options.validate!(opts, @slice_options)
    step(query, verb, [Arguments.name!(column), Arguments.count!(n), with_ties])
  end

  defp pick(query, columns), do: Arguments.names!(columns, names(query))
  defp local_plan!(query), do: Error.unwrap!(Plan.local(from(query).plan))

  defp step(query, verb, arguments),
    do: combine([query], fn [input] -> List.to_tuple([verb, input | arguments]) end)

  # The verb is checked against stand-ins for its inputs, so the cost does not grow with the
  # length of the pipeline or the number of files.
  defp combine(inputs, build) do
    inputs = Enum.map(inputs, &from/1)

    case Native.query_shape(build.(Enum.map(inputs, &{:shape, &1.schema, &1.groups}))) do
      {:ok, schema, groups} ->
        %__MODULE__{plan: build.(Enum.map(inputs, & &1.plan)), schema: schema, groups: groups}

      {:error, message} ->
        raise ArgumentError, message
    end
  end

  defimpl Enumerable do
    def reduce(query, acc, fun), do: Enumerable.reduce(Run.batches(query.plan, []), acc, fun)
    def count(_query), do: {:error, __MODULE__}
    def member?(_query, _batch), do: {:error, __MODULE__}
    def slice(_query), do: {:error, __MODULE__}
  end

  defimpl Inspect do
    # Never the plan itself: it holds each dataset's storage secrets.
    def inspect(query, opts) do
      lists = [from: Plan.roots(query.plan), verbs: Plan.verbs(query.plan), groups: query.groups]
      entries = for {_key, [_ | _]} = entry <- lists, do: entry
      ExArrow.Summary.doc(@for, entries ++ [columns: query.schema], opts)
    end
  end
end
