defmodule ExArrow.Compute.Syntax.Functions do
  @moduledoc false
  # The names of the language, and what to say about a name that is not one of them.
  # Argument types are checked by the native core.

  alias ExArrow.Spelling

  @operators %{
    {"==", 2} => :eq,
    {"!=", 2} => :ne,
    {">", 2} => :gt,
    {">=", 2} => :gte,
    {"<", 2} => :lt,
    {"<=", 2} => :lte,
    {"and", 2} => :and,
    {"or", 2} => :or,
    {"not", 1} => :not,
    {"+", 2} => :add,
    {"-", 2} => :subtract,
    {"-", 1} => :negate,
    {"*", 2} => :multiply,
    {"/", 2} => :divide,
    {"**", 2} => :pow,
    {"<>", 2} => :concat,
    {"is_null", 1} => :is_null
  }

  @scalar [
    {[1], ~w(is_nil is_nan abs floor ceil sqrt exp log upcase downcase trim length)a},
    {[1], ~w(year month day hour minute second day_of_week)a},
    {[1, 2], ~w(round)a},
    {[2], ~w(cast div rem starts_with ends_with contains matches date_trunc)a},
    {[3], ~w(substring replace)a},
    {:many, ~w(coalesce)a}
  ]

  @grouped [
    {[0], ~w(n row_number)a},
    {[1], ~w(count sum mean min max sd var median n_distinct first last any all)a},
    {[1], ~w(rank dense_rank percent_rank cume_dist desc cumsum cummean cummin cummax)a},
    {[1, 2], ~w(lag lead)a},
    {[2], ~w(quantile ntile roll_sum roll_mean roll_min roll_max)a}
  ]

  @scalar_names for {_arities, ops} <- @scalar, op <- ops, do: Atom.to_string(op)

  @functions for {arities, ops} <- @scalar ++ @grouped,
                 op <- ops,
                 into: %{},
                 do: {Atom.to_string(op), {op, arities}}

  # What Elixir, SQL, dplyr and Explorer call the same thing.
  @foreign for {fix, names} <- [
                 {"and", ~w(&&)},
                 {"or, or coalesce(a, b) for a default", ~w(||)},
                 {"not", ~w(!)},
                 {"==", ~w(= ===)},
                 {"!=", ~w(!==)},
                 {"<>", ~w(++ concat paste paste0)},
                 {"**", ~w(pow power)},
                 {"contains or matches", ~w(=~ like str_detect)},
                 {"if(condition, do: a, else: b)", ~w(if unless ifelse if_else)},
                 {"cond do condition -> value end", ~w(cond case case_when)},
                 {~s[col("name") or col(^name)], ~w(col field)},
                 {"x >= low and x <= high", ~w(between)},
                 {"not is_nil(x)", ~w(is_not_nil is_not_null)},
                 {"coalesce", ~w(ifnull fill_missing)},
                 {"mean", ~w(avg average)},
                 {"sd", ~w(std stddev standard_deviation)},
                 {"upcase", ~w(upper toupper)},
                 {"downcase", ~w(lower tolower)},
                 {"rem", ~w(mod remainder)},
                 {"log", ~w(ln)},
                 {"rank", ~w(min_rank)},
                 {"n_distinct", ~w(count_distinct)},
                 {"lag or lead", ~w(shift)},
                 {"cumsum", ~w(cumulative_sum)},
                 {"var", ~w(variance)},
                 {"ceil", ~w(ceiling)},
                 {"length", ~w(len nchar strlen char_length str_length)},
                 {"substring", ~w(substr str_sub)},
                 {"replace", ~w(gsub regexp_replace str_replace_all)},
                 {"matches", ~w(grepl regexp_matches)},
                 {"day_of_week", ~w(weekday isodow)},
                 {"roll_mean", ~w(rolling_mean window_mean)},
                 {"roll_sum", ~w(rolling_sum window_sum)},
                 {"cast(x, :utf8), or parts such as year(x)", ~w(strftime to_char date_format)},
                 {"cast(x, :utf8)", ~w(to_string)},
                 {"cast(x, :date32)", ~w(date to_date as_date)}
               ],
               name <- names,
               into: %{},
               do: {name, fix}

  @doc "The op of a function or operator. Raises if there is a fix to name, and else gives nil."
  @spec op!(String.t(), arity()) :: atom()
  def op!(name, arity) when is_map_key(@operators, {name, arity}), do: @operators[{name, arity}]
  def op!("is_nil", 1), do: :is_null

  def op!(name, arity) do
    case @functions do
      %{^name => {op, :many}} when arity > 0 ->
        op

      %{^name => {op, arities}} ->
        if is_list(arities) and arity in arities,
          do: op,
          else: raise(ArgumentError, wrong_arity(name, arities, arity))

      %{} ->
        if fix = fix(name, arity), do: raise(ArgumentError, fix)
    end
  end

  @doc "The op of an operator's symbol. Any other name stays as it is."
  @spec operator(atom(), arity()) :: atom()
  def operator(name, arity), do: Map.get(@operators, {Atom.to_string(name), arity}, name)

  @doc "Whether it is a function of one row's values, as a module's function of that name is."
  @spec scalar?(String.t()) :: boolean()
  def scalar?(name), do: name in @scalar_names

  defp wrong_arity("count", _arities, 0), do: "count needs a column; use n() to count rows"
  defp wrong_arity(name, :many, _arity), do: "#{name} needs at least one argument"
  defp wrong_arity(name, [1], arity), do: "#{name} takes 1 argument, got #{arity}"

  defp wrong_arity(name, arities, arity),
    do: "#{name} takes #{Enum.join(arities, " or ")} arguments, got #{arity}"

  defp fix(name, _arity) when name in ~w(if cond col),
    do: "malformed #{name}; use #{@foreign[name]}"

  defp fix(name, _arity) when is_map_key(@foreign, name),
    do: "#{name} is not part of the query language; use #{@foreign[name]}"

  defp fix(name, arity) do
    if meant = Spelling.meant(name, Map.keys(@functions)),
      do: "unknown function #{name}/#{arity}; did you mean #{meant}?"
  end
end
