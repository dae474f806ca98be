defmodule Mix.ExArrow.Scan.Arguments do
  @moduledoc false
  # The command line of `mix ex_arrow.scan`. Switches have the names of the library's options,
  # which check their values, so a fix that an error message suggests can be typed as a switch.

  alias ExArrow.{Dataset, Error, Options, Spelling}
  alias ExArrow.Compute.{Expression, Syntax}

  @type writer :: (Enumerable.t(), String.t(), keyword() -> Error.result(map()))

  @type t :: %{
          source: String.t() | [String.t()],
          open: keyword(),
          scan: keyword(),
          rows: non_neg_integer(),
          progress: keyword(),
          output: {writer(), String.t(), keyword()} | nil
        }

  # switch: {what it configures, the kind of its value, its documentation}
  @switches [
    columns: {:scan, :names, "`--columns A,B` - the columns, in this order."},
    filter: {:scan, :filter, "`--filter EXPRESSION` - in the query language. It is only parsed."},
    limit: {:scan, :count, "`--limit N` - stops the scan after this many rows."},
    rows: {:task, :count, "`--rows N` - how many rows to show; 10 by default."},
    progress: {:task, :boolean, "`--progress`, `--no-progress` - by default, for long work."},
    format: {:open, :word, "`--format FORMAT` - if the file names do not tell."},
    schema: {:open, :word, "`--schema union` - for files whose columns differ."},
    partitioning: {:open, :word, "`--partitioning none` - ignores `key=value` directories."},
    version: {:open, :count, "`--version N` - the snapshot of a Delta table."},
    table: {:open, :text, "`--table NAME` - the table of a SQLite database."},
    types: {:open, :types, "`--types A=utf8,B=float64` - over the inferred types."},
    delimiter: {:open, :delimiter, "`--delimiter CHARACTER` - of CSV; also `tab`."},
    quote: {:open, :text, "`--quote CHARACTER` - what CSV puts around a field; `\"` by default."},
    no_quote: {:open, :boolean, "`--no-quote` - in this CSV, a quote is an ordinary character."},
    escape: {:open, :text, "`--escape CHARACTER` - what CSV puts before a quote inside quotes."},
    comment: {:open, :text, "`--comment TEXT` - what CSV lines to pass over start with."},
    keep_empty_rows: {:open, :boolean, "`--keep-empty-rows` - a CSV line such as `,,` is a row."},
    header: {:open, :boolean, "`--header`, `--no-header` - whether CSV has a line of names."},
    skip: {:open, :count, "`--skip N` - lines above the CSV header."},
    nulls: {:open, :names, "`--nulls NA,?` - the texts that mean nil in CSV and NDJSON."},
    decimal: {:open, :text, "`--decimal ,` - the decimal separator of CSV."},
    date_format: {:open, :text, "`--date-format %d/%m/%Y` - if dates are not as in ISO 8601."},
    encoding: {:open, :text, "`--encoding LABEL` - if text is not UTF-8."},
    output:
      {:task, :text,
       "`--output PATH` - writes the rows to a file, in the format of its extension, or to " <>
         "a directory if the path is one or ends in `/`."},
    partition_by: {:write, :names, "`--partition-by A,B` - makes the output a Hive directory."},
    output_format: {:write, :word, "`--output-format FORMAT` - a directory's is `parquet`."},
    compression: {:write, :word, "`--compression CODEC` - of the output."},
    spreadsheet:
      {:write, :boolean,
       "`--spreadsheet`, `--no-spreadsheet` - whether CSV output escapes or keeps a text that " <>
         "a spreadsheet would run. Without either, such a text in a single file is an error."},
    mode: {:write, :word, "`--mode overwrite`, `--mode append` - if the output exists."}
  ]

  @help "see `mix help ex_arrow.scan`"

  @spec docs() :: String.t()
  def docs, do: Enum.map_join(@switches, "\n", fn {_switch, {_, _, doc}} -> "  * " <> doc end)

  @spec parse([String.t()]) :: Error.result(t())
  def parse(argv) do
    with {:ok, given, paths} <- split(argv),
         {:ok, values} <- Error.map_ok(Enum.uniq(Keyword.keys(given)), &value(&1, given)),
         {:ok, open} <- quoting(part(values, :open)),
         {:ok, output} <- output(values[:output], part(values, :write)) do
      {:ok,
       %{
         source: with([path] <- paths, do: path),
         open: open,
         scan: part(values, :scan),
         rows: Keyword.get(values, :rows, 10),
         progress: progress(values[:progress]),
         output: output
       }}
    end
  end

  defp split(argv) do
    strict = for {switch, {_, kind, _}} <- @switches, do: {switch, parser_type(kind)}

    case OptionParser.parse(argv, strict: strict) do
      {_given, _paths, [{switch, value} | _]} -> {:error, invalid(switch, value)}
      {_given, [], []} -> {:error, "expected a path: mix ex_arrow.scan PATH; #{@help}"}
      {given, paths, []} -> {:ok, given, paths}
    end
  end

  defp parser_type(:boolean), do: :boolean
  defp parser_type(_kind), do: :keep

  defp invalid(switch, value) do
    known = Enum.map(Keyword.keys(@switches), &flag/1)

    cond do
      switch in known and value == nil ->
        "#{switch} needs a value; write #{switch}=VALUE if that starts with a dash"

      switch in known ->
        "#{switch} takes no value"

      meant = Spelling.meant(switch, known) ->
        "unknown option #{switch}; did you mean #{meant}?"

      true ->
        "unknown option #{switch}; #{@help}"
    end
  end

  defp value(switch, given) do
    {_part, kind, _doc} = Keyword.fetch!(@switches, switch)

    case convert(kind, Keyword.get_values(given, switch)) do
      {:ok, value} -> {:ok, {switch, value}}
      {:error, message} -> {:error, "#{flag(switch)}: #{message}"}
    end
  end

  defp convert(:names, texts), do: {:ok, Enum.flat_map(texts, &names/1)}
  defp convert(:types, texts), do: texts |> Enum.flat_map(&names/1) |> Error.map_ok(&type/1)

  defp convert(:filter, texts) do
    case Error.map_ok(texts, &Syntax.parse/1) do
      {:ok, filters} -> {:ok, Enum.reduce(filters, &Expression.and_(&2, &1))}
      {:error, message} -> {:error, String.replace(message, ~r/\s*\n\s*/, " ")}
    end
  end

  defp convert(_kind, [_, _ | _]), do: {:error, "given more than once"}
  defp convert(:delimiter, [tab]) when tab in ["tab", "\\t"], do: {:ok, "\t"}
  defp convert(:word, [text]) when byte_size(text) < 32, do: {:ok, String.to_atom(text)}

  defp convert(:count, [text]) do
    case Integer.parse(text) do
      {count, ""} -> Options.argument(count, :non_neg_integer, "the value")
      _other -> {:error, "expected a whole number"}
    end
  end

  defp convert(_kind, [value]), do: {:ok, value}

  # As in CSV, double quotes protect a name that has a comma or outer spaces.
  defp names(text) do
    for [name] <- Regex.scan(~r/(?:"[^"]*"|[^,])+/, text) do
      case Regex.run(~r/\A\s*"(.*)"\s*\z/s, name) do
        [_name, quoted] -> String.replace(quoted, ~s(""), ~s("))
        nil -> String.trim(name)
      end
    end
  end

  defp type(text) do
    case Regex.run(~r/\A(.+)=(\w+)\z/s, text) do
      [_text, name, type] -> {:ok, {name, type}}
      nil -> {:error, "expected NAME=TYPE"}
    end
  end

  defp part(values, part),
    do: Enum.filter(values, fn {switch, _value} -> elem(@switches[switch], 0) == part end)

  defp quoting(opts) do
    {no_quote?, opts} = Keyword.pop(opts, :no_quote, false)

    cond do
      not no_quote? -> {:ok, opts}
      opts[:quote] -> {:error, "give --quote or --no-quote, not both"}
      true -> {:ok, [{:quote, nil} | opts]}
    end
  end

  defp progress(nil), do: []
  defp progress(true), do: [delay: 0]
  defp progress(false), do: [delay: :infinity]

  defp output(nil, []), do: {:ok, nil}
  defp output(nil, [{switch, _value} | _]), do: {:error, "#{flag(switch)} needs --output"}

  defp output(path, opts) do
    {format, opts} = Keyword.pop(opts, :output_format)
    opts = if format, do: [{:format, format} | opts], else: opts

    if opts[:partition_by] || String.ends_with?(path, "/") || File.dir?(path),
      do: {:ok, {&Dataset.write/3, path, opts}},
      else: {:ok, {&ExArrow.write/3, path, opts}}
  end

  defp flag(switch), do: "--" <> String.replace(Atom.to_string(switch), "_", "-")
end
