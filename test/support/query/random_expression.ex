defmodule ExArrow.Test.Query.RandomExpression do
  @moduledoc """
  Random expressions, each as `{text, sql}`, over columns given as `{name, type}`.

  In a template, `$int` is replaced by an expression of that type, `@int` by a column of it (the
  same one each time), and `%int` by a stored column, whose values are small enough to add up
  exactly. `GROUP` is the list of group columns, and `_o` the row order.
  """

  @type type :: :int | :float | :decimal | :string | :bool | :date
  @type columns :: [{String.t(), type()}]
  @type t :: {text :: String.t(), sql :: String.t()}

  @types [:int, :float, :decimal, :string, :bool, :date]
  @stored ~w(id g u f x m p)

  @literals %{
    int: for(n <- [-3, 0, 1, 2, 50], do: {"#{n}", "(#{n})::BIGINT"}),
    float: [
      {"0.0", "0.0::DOUBLE"},
      {"-1.25", "(-1.25)::DOUBLE"},
      {":nan", "'nan'::DOUBLE"},
      {":infinity", "'inf'::DOUBLE"}
    ],
    decimal: [{"cast(1, {:decimal128, 10, 2})", "1::DECIMAL(10, 2)"}],
    string: for(text <- ["", "a", "b", "8"], do: {~s("#{text}"), "'#{text}'"}),
    bool: [{"true", "true"}, {"false", "false"}],
    date: [{"~D[1970-01-08]", "DATE '1970-01-08'"}]
  }

  @scalars %{
    int: [
      {"($int + $int)", "($int::BIGINT + $int)"},
      {"($int - $int)", "($int::BIGINT - $int)"},
      {"($int * 3)", "($int::BIGINT * 3)"},
      {"div($int, 7)", "($int // 7)"},
      {"rem($int, 5)", "($int % 5)"},
      {"abs($int)", "abs($int)"},
      {"length($string)", "length($string)"},
      {"month($date)", "month($date)"},
      {"day_of_week($date)", "isodow($date)"}
    ],
    float: [
      {"($float + $float)", "($float + $float)"},
      {"($float * -2)", "($float * -2)"},
      {"($int / 4)", "($int / 4)"},
      {"floor($float)", "floor($float)"},
      {"round($float)", "round($float)"}
    ],
    decimal: [{"abs($decimal)", "abs($decimal)"}],
    string: [
      {"upcase($string)", "upper($string)"},
      {"trim($string)", "trim($string)"},
      {"($string <> $string)", "($string || $string)"},
      {"substring($string, 1, 2)", "substring($string, 2, 2)"},
      {"cast($int, :utf8)", "$int::VARCHAR"}
    ],
    date: [{"date_trunc($date, :month)", "date_trunc('month', $date)::DATE"}],
    bool:
      [
        {"($bool and $bool)", "($bool AND $bool)"},
        {"($bool or $bool)", "($bool OR $bool)"},
        {"(not $bool)", "(NOT $bool)"},
        {"is_nan($float)", "isnan($float)"},
        {"($int in 1..40)", "($int BETWEEN 1 AND 40)"},
        {"($int not in [0, 2])", "($int NOT IN (0, 2))"},
        {"($float in [0.0, :nan])", "($float IN (0.0::DOUBLE, 'nan'::DOUBLE))"},
        {~s/($string in ["a", "é", nil])/, "($string IN ('a', 'é', NULL))"},
        {~s/contains($string, "a")/, "contains($string, 'a')"},
        {"($decimal >= 0.05)", "($decimal >= 0.05)"},
        {"($int < $float)", "($int < $float)"}
      ] ++
        for type <- @types, form <- ["is_nil", "==", "!=", "<", ">="] do
          case form do
            "is_nil" -> {"is_nil($#{type})", "($#{type} IS NULL)"}
            op -> {"($#{type} #{op} $#{type})", "($#{type} #{op} $#{type})"}
          end
        end
  }

  # {type, text, sql, whether it depends on row order}. An :inexact result is never built on.
  @aggregates [
                {:int, "n()", "count(*)", false},
                {:bool, "any(@bool)", "bool_or(@bool)", false},
                {:bool, "all(@bool)", "bool_and(@bool)", false},
                {:inexact, "mean(%float)", "avg(%float)", false},
                {:inexact, "mean(%int)", "avg(%int)", false},
                {:inexact, "mean(%decimal)", "avg(%decimal)", false},
                {:inexact, "sd(%int)", "stddev_samp(%int)", false},
                {:inexact, "var(%int)", "var_samp(%int)", false},
                {:inexact, "median(%int)", "median(%int)", false},
                {:inexact, "quantile(%int, 0.3)", "quantile_cont(%int, 0.3)", false}
              ] ++
                for(t <- [:int, :float, :decimal], do: {t, "sum(%#{t})", "sum(%#{t})", false}) ++
                Enum.flat_map(@types, fn t ->
                  [
                    {:int, "count(@#{t})", "count(@#{t})", false},
                    {:int, "n_distinct(@#{t})", "count(DISTINCT @#{t})", false},
                    {t, "min(@#{t})", "min(@#{t})", false},
                    {t, "max(@#{t})", "max(@#{t})", false},
                    {t, "first(@#{t})", "arg_min(@#{t}, _o)", true},
                    {t, "last(@#{t})", "arg_max(@#{t}, _o)", true}
                  ]
                end)

  in_order = "PARTITION BY GROUP ORDER BY _o"
  unless_nil = &"CASE WHEN #{&1} IS NOT NULL THEN #{&2} END"
  ranked = &unless_nil.(&1, "#{&2} OVER (PARTITION BY GROUP, #{&1} IS NULL ORDER BY #{&1} #{&3})")
  so_far = &unless_nil.(&1, "#{&2}(#{&1}) OVER (#{in_order} ROWS UNBOUNDED PRECEDING)")

  rolled =
    &("CASE WHEN row_number() OVER (#{in_order}) >= 3 " <>
        "THEN #{&2}(#{&1}) OVER (#{in_order} ROWS 2 PRECEDING) END")

  @windows [{:int, "row_number()", "row_number() OVER (#{in_order})", true}] ++
             Enum.flat_map(@types, fn t ->
               [
                 {:int, "rank(@#{t})", ranked.("@#{t}", "rank()", ""), false},
                 {:int, "dense_rank(desc(@#{t}))", ranked.("@#{t}", "dense_rank()", "DESC"),
                  false},
                 {:int, "ntile(@#{t}, 4)", ranked.("@#{t}", "ntile(4)", ", _o"), true},
                 {:inexact, "percent_rank(@#{t})", ranked.("@#{t}", "percent_rank()", ""), false},
                 {:inexact, "cume_dist(@#{t})", ranked.("@#{t}", "cume_dist()", ""), false},
                 {t, "lag(@#{t})", "lag(@#{t}) OVER (#{in_order})", true},
                 {t, "lead(@#{t}, 2)", "lead(@#{t}, 2) OVER (#{in_order})", true}
               ]
             end) ++
             for(
               {t, c} <- [int: "%int", float: "%float", decimal: "%decimal"],
               {name, sql} <- [sum: "sum", mean: "avg", min: "min", max: "max"],
               type = if(name == :mean, do: :inexact, else: t),
               window <- [
                 {type, "cum#{name}(#{c})", so_far.(c, sql), true},
                 {type, "roll_#{name}(#{c}, 3)", rolled.(c, sql), true}
               ],
               do: window
             )

  @spec types() :: [type()]
  def types, do: @types

  @doc "An expression of one row."
  @spec scalar(type(), columns(), non_neg_integer()) :: t()
  def scalar(type, columns, 0) do
    names = for {name, ^type} <- columns, do: {name, name}
    Enum.random(if names == [] or :rand.uniform(5) == 1, do: @literals[type], else: names)
  end

  def scalar(type, columns, depth) do
    choices = [
      {"coalesce($#{type}, $#{type})", "coalesce($#{type}, $#{type})"},
      {"if($bool, do: $#{type})", "(CASE WHEN $bool THEN $#{type} END)"}
    ]

    {text, sql} = Enum.random(choices ++ @scalars[type])
    holes = Regex.scan(~r/\$(\w+)/, text)

    Enum.reduce(holes, {text, sql}, fn [hole, type], {text, sql} ->
      {inner_text, inner_sql} = scalar(String.to_atom(type), columns, Enum.random(0..(depth - 1)))

      {String.replace(text, hole, inner_text, global: false),
       String.replace(sql, hole, inner_sql, global: false)}
    end)
  end

  @doc "An aggregate, an aggregate repeated on each row of its group, or a window, with its type."
  @spec over_rows(:aggregate | :broadcast | :window, map(), boolean()) :: {type() | :inexact, t()}
  def over_rows(kind, %{columns: columns, groups: groups, ordered: ordered?} = state, inexact?) do
    {type, text, sql, needs_order?} =
      Enum.random(if kind == :window, do: @windows, else: @aggregates)

    {hole, names} = candidates(text, columns)
    sql = if kind == :broadcast, do: sql <> " OVER (PARTITION BY GROUP)", else: sql

    if names == [] or (needs_order? and not ordered?) or (type == :inexact and not inexact?) do
      if kind == :window and :rand.uniform(20) == 1,
        do: over_rows(:broadcast, state, inexact?),
        else: over_rows(kind, state, inexact?)
    else
      name = Enum.random(names)
      sql = String.replace(sql, "GROUP", Enum.join(["NULL" | groups], ", "))
      {type, {String.replace(text, hole, name), String.replace(sql, hole, name)}}
    end
  end

  defp candidates(text, columns) do
    case Regex.run(~r/([@%])(\w+)/, text) do
      nil ->
        {"@", [""]}

      [hole, mark, wanted] ->
        {hole, for({n, t} <- columns, "#{t}" == wanted, mark == "@" or n in @stored, do: n)}
    end
  end
end
