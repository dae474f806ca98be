defmodule ExArrow.Query.Glimpse do
  @moduledoc false
  # The text of `Query.glimpse/1`: one line for each column.

  alias ExArrow.RecordBatch

  @width 100
  @least_values 30

  @spec text(non_neg_integer() | nil, [String.t()], RecordBatch.t()) :: String.t()
  def text(rows, groups, first_rows) do
    fields = RecordBatch.schema(first_rows).fields
    columns = RecordBatch.to_columns(first_rows)
    names = pad(Enum.map(fields, &label(&1.name)))
    types = pad(Enum.map(fields, &type(&1.type)))

    lines =
      Enum.zip_with([fields, names, types], fn [field, name, type] ->
        prefix = "#{name}  #{type}  "
        values = Enum.map_join(columns[field.name], ", ", &value/1)
        room = max(@width - String.length(prefix), @least_values)
        String.trim_trailing(prefix <> cut(values, room))
      end)

    grouping =
      if groups == [], do: [], else: ["Groups: " <> Enum.map_join(groups, ", ", &label/1)]

    Enum.join(["Rows: #{rows || "?"}", "Columns: #{length(fields)}"] ++ grouping ++ lines, "\n")
  end

  # A name comes from a file, and must not carry a line break or an escape code to the terminal.
  defp label(name), do: if(name =~ ~r/\A\P{C}+\z/u, do: name, else: inspect(name))

  defp type(type) when is_atom(type), do: Atom.to_string(type)
  defp type(type), do: cut(inspect(type), 40)

  defp value(%module{} = time) when module in [Date, Time, NaiveDateTime, DateTime],
    do: to_string(time)

  defp value(%{__struct__: Decimal, sign: sign, coef: coef, exp: exp}) when exp < 0 do
    {whole, fraction} = "#{coef}" |> String.pad_leading(1 - exp, "0") |> String.split_at(exp)
    "#{if sign < 0, do: "-"}#{whole}.#{fraction}"
  end

  defp value(%{__struct__: Decimal} = decimal),
    do: "#{decimal.sign * decimal.coef * 10 ** decimal.exp}"

  defp value(other), do: inspect(other, charlists: :as_lists, limit: 20, printable_limit: @width)

  defp pad(texts) do
    width = texts |> Enum.map(&String.length/1) |> Enum.max()
    Enum.map(texts, &String.pad_trailing(&1, width))
  end

  defp cut(text, width),
    do: if(String.length(text) > width, do: String.slice(text, 0, width - 1) <> "…", else: text)
end
