defmodule ExArrow.Test.Query.RandomPipeline do
  @moduledoc """
  Seeded random pipelines, built at once as a query and as SQL. The SQL keeps the promised row
  order in a column `_o`, which is NULL after a join until a verb orders the rows again.
  """
  require ExArrow.Query, as: Query

  alias ExArrow.Compute.Syntax
  alias ExArrow.Test.Query.RandomExpression

  @columns [
    {"id", :int},
    {"g", :int},
    {"u", :int},
    {"f", :float},
    {"x", :float},
    {"m", :decimal},
    {"s", :string},
    {"t", :string},
    {"b", :bool},
    {"d", :date},
    {"p", :int}
  ]

  @need_order [:head, :slice_head, :slice_tail, :slice_min, :slice_max, :distinct, :arrange]
  @verbs @need_order ++
           ~w(select discard rename relocate mutate window window filter filter_keys
              filter_by_group
              group_by group_by group_by ungroup bind_rows summarise summarise count join join)a

  @doc "A label that shows the steps, the query and the SQL. `tables` has the table and `lookup`."
  @spec new(integer(), String.t(), %{String.t() => Query.t()}, [atom()]) ::
          {String.t(), Query.t(), String.t()}
  def new(seed, table, tables, verbs \\ @verbs) do
    :rand.seed(:exsss, seed)
    last = Enum.random(1..6)

    start = %{
      query: tables[table],
      sql: "FROM #{table}",
      columns: @columns,
      groups: [],
      ordered: true,
      label: "seed #{seed}: #{table}",
      table: table,
      tables: tables,
      fresh: nil,
      last?: false
    }

    state =
      Enum.reduce(1..last, start, fn index, state ->
        verb = Enum.random(verbs)
        state = if verb in @need_order and not state.ordered, do: settle(state), else: state
        step(verb, %{state | fresh: "c#{index}", last?: index == last})
      end)

    {state.label, state.query, "SELECT #{list(names(state))}, _o FROM (#{state.sql})"}
  end

  defp step(:select, state) do
    chosen = Enum.shuffle(Enum.uniq(state.groups ++ some(state, 6)))
    state |> verb(:select, [chosen]) |> keep(chosen)
  end

  defp step(:discard, state) do
    dropped = Enum.take(some(state, 3) -- state.groups, length(state.columns) - 1)
    state |> verb(:discard, [dropped]) |> keep(names(state) -- dropped)
  end

  defp step(:relocate, state) do
    moved = some(state, 1)
    state |> verb(:relocate, [moved]) |> keep(Enum.uniq(moved ++ names(state)))
  end

  defp step(:rename, state), do: rename(state, hd(some(state, 1)))
  defp step(:ungroup, state), do: %{verb(state, :ungroup, []) | groups: []}

  defp step(:group_by, state) do
    groups = some(state, 2)
    %{verb(state, :group_by, [groups]) | groups: groups}
  end

  defp step(:mutate, state) do
    type = Enum.random(RandomExpression.types())
    mutate(state, type, RandomExpression.scalar(type, state.columns, 2))
  end

  defp step(:window, state) do
    kind = Enum.random([:window, :window, :broadcast])
    {type, expression} = RandomExpression.over_rows(kind, state, state.last?)
    mutate(state, type, expression)
  end

  defp step(:filter, state), do: filter(state, RandomExpression.scalar(:bool, state.columns, 2))

  defp step(:filter_keys, state) do
    keys = Enum.filter(state.columns, &match?({"p", _type}, &1))
    filter(state, RandomExpression.scalar(:bool, keys, 2))
  end

  defp step(:filter_by_group, state) do
    kind = Enum.random([:window, :broadcast])
    {type, {text, sql}} = RandomExpression.over_rows(kind, state, false)
    {other_text, other_sql} = RandomExpression.scalar(type, state.columns, 0)
    filter(state, {"#{text} >= #{other_text}", "#{sql} >= #{other_sql}"})
  end

  defp step(:arrange, state),
    do: arrange(state, for(name <- some(state, 3), do: {Enum.random([:asc, :desc]), name}))

  defp step(:head, state), do: slice(state, :head, [], "_o")
  defp step(:slice_head, state), do: slice(state, :slice_head, state.groups, "_o")
  defp step(:slice_tail, state), do: slice(state, :slice_tail, state.groups, "_o DESC")

  defp step(verb, state) when verb in [:slice_min, :slice_max] do
    {[name], n, ties?} = {some(state, 1), size(), Enum.random([true, false])}
    key = "#{name} #{if verb == :slice_max, do: "DESC"} NULLS LAST"
    rank = "rank() OVER (#{by(state.groups)} ORDER BY #{key}#{unless ties?, do: ", _o"})"

    state
    |> verb(verb, [name, n, [with_ties: ties?]])
    |> sql("SELECT * FROM INPUT QUALIFY #{rank} <= #{n}")
    |> order(state.groups ++ [key, "_o"])
  end

  defp step(:distinct, state) do
    {keys, all?} = {Enum.uniq(state.groups ++ some(state, 2)), Enum.random([true, false])}

    state
    |> verb(:distinct, [keys, [keep_all: all?]])
    |> sql("SELECT * FROM INPUT QUALIFY row_number() OVER (#{by(keys)} ORDER BY _o) = 1")
    |> keep(if all?, do: names(state), else: keys)
  end

  defp step(:summarise, state) do
    entries =
      for suffix <- Enum.take(~w(a b c), Enum.random(1..3)),
          do: {state.fresh <> suffix, RandomExpression.over_rows(:aggregate, state, state.last?)}

    texts = for {name, {_type, {text, _sql}}} <- entries, do: {name, text}
    parsed = for {name, text} <- texts, do: {name, parse(text)}

    state
    |> record(:summarise, texts, Query.summarise(state.query, ^parsed))
    |> aggregate(state.groups, for({name, {type, {_, sql}}} <- entries, do: {name, type, sql}))
  end

  defp step(:count, state) do
    keys = Enum.drop(some(state, 3), 1)

    state
    |> verb(:count, [keys])
    |> aggregate(Enum.uniq(state.groups ++ keys), [{"n", :int, "count(*)"}])
    |> rename("n")
  end

  defp step(:bind_rows, state) do
    other = Query.select(state.tables["lookup"], ~w(s id))
    state = record(state, :bind_rows, "lookup[s, id]", Query.bind_rows(state.query, other))

    after_all =
      if state.ordered,
        do: "_o + 1 + (SELECT coalesce(max(_o), 0) FROM INPUT)",
        else: "NULL::BIGINT"

    %{state | columns: Enum.uniq(state.columns ++ [{"s", :string}, {"id", :int}])}
    |> sql("FROM INPUT UNION ALL BY NAME SELECT s, id, #{after_all} AS _o FROM lookup")
  end

  defp step(:join, state) do
    {left, type} = Enum.random(state.columns)
    {right, ^type} = List.keyfind(Enum.shuffle(@columns), type, 1)
    self? = type == :int and :rand.uniform(2) == 1
    {table, right} = if self?, do: {state.table, "id"}, else: {"lookup", right}
    {how, nils?} = {Enum.random(~w(inner left right full semi anti)a), Enum.random([true, false])}
    other = Query.mutate(state.tables[table], [{^state.fresh, t}])
    opts = [on: [{left, right}], how: how, nils_equal: nils?]
    query = Query.join(state.query, Query.select(other, [right, state.fresh]), opts)

    added = if how in [:semi, :anti], do: [], else: [{state.fresh, :string}]
    key = if how in [:right, :full], do: "coalesce(l.#{left}, r.#{right})", else: "l.#{left}"
    on = "l.#{left} #{if nils?, do: "IS NOT DISTINCT FROM", else: "="} r.#{right}"
    outputs = ["l.* REPLACE (#{key} AS #{left}, NULL::BIGINT AS _o)"]
    outputs = outputs ++ for {name, _type} <- added, do: "r.t AS #{name}"

    %{
      record(state, :join, [table | opts], query)
      | ordered: false,
        columns: state.columns ++ added
    }
    |> sql("SELECT #{list(outputs)} FROM INPUT l #{how} JOIN #{table} r ON #{on}")
  end

  # Rows that tie on every column are the same, so this gives one order from any.
  defp settle(state), do: arrange(state, for(name <- names(state), do: {:asc, name}))

  defp arrange(state, keys) do
    state
    |> record(:arrange, keys, Query.arrange(state.query, ^keys))
    |> order(for({way, name} <- keys, do: "#{name} #{way} NULLS LAST") ++ ["_o"])
  end

  defp slice(state, verb, groups, order) do
    n = size()

    state
    |> verb(verb, [n])
    |> sql(
      "SELECT * FROM INPUT QUALIFY row_number() OVER (#{by(groups)} ORDER BY #{order}) <= #{n}"
    )
  end

  defp rename(state, old) do
    new = &if(&1 == old, do: state.fresh, else: &1)
    columns = for {name, type} <- state.columns, do: {new.(name), type}
    state = verb(state, :rename, [[{old, state.fresh}]])

    %{state | columns: columns, groups: Enum.map(state.groups, new)}
    |> sql("SELECT * EXCLUDE (#{old}), #{old} AS #{state.fresh} FROM INPUT")
  end

  defp mutate(state, type, {text, sql}) do
    query = Query.mutate(state.query, [{^state.fresh, ^parse(text)}])

    %{state | columns: state.columns ++ [{state.fresh, type}]}
    |> record(:mutate, {state.fresh, text}, query)
    |> sql("SELECT *, #{typed(sql, type)} AS #{state.fresh} FROM INPUT")
  end

  defp filter(state, {text, sql}) do
    state
    |> record(:filter, text, Query.filter(state.query, ^parse(text)))
    |> sql("SELECT * EXCLUDE (_keep) FROM (SELECT *, #{sql} AS _keep FROM INPUT) WHERE _keep")
  end

  defp aggregate(state, keys, entries) do
    outputs = keys ++ for {name, type, sql} <- entries, do: "#{typed(sql, type)} AS #{name}"
    added = for {name, type, _sql} <- entries, do: {name, type}

    %{state | columns: keep(state, keys).columns ++ added, groups: []}
    |> sql("SELECT #{list(outputs)}, min(_o) AS _o FROM INPUT GROUP BY (#{list(keys)})")
    |> order(keys ++ ["_o"])
  end

  defp order(state, keys) do
    %{state | ordered: true}
    |> sql("SELECT * REPLACE (row_number() OVER (ORDER BY #{list(keys)}) AS _o) FROM INPUT")
  end

  defp keep(state, names) do
    %{state | columns: Enum.map(names, &List.keyfind(state.columns, &1, 0))}
    |> sql("SELECT #{list(names ++ ["_o"])} FROM INPUT")
  end

  defp verb(state, verb, arguments),
    do: record(state, verb, arguments, apply(Query, verb, [state.query | arguments]))

  defp record(state, verb, shown, query),
    do: %{state | query: query, label: "#{state.label} |> #{verb} #{inspect(shown)}"}

  defp sql(state, sql), do: %{state | sql: String.replace(sql, "INPUT", "(#{state.sql})")}

  defp parse(text) do
    {:ok, expression} = Syntax.parse(text)
    expression
  end

  defp typed(sql, :int), do: "(#{sql})::BIGINT"
  defp typed(sql, _type), do: sql

  defp names(state), do: Enum.map(state.columns, &elem(&1, 0))
  defp some(state, most), do: Enum.take_random(names(state), Enum.random(1..most))
  defp size, do: Enum.random([0, 1, 2, 3, 10, 70, 150, 100_000])
  defp by(groups), do: "PARTITION BY #{list(["NULL" | groups])}"
  defp list(items), do: Enum.join(items, ", ")
end
