defmodule ExArrow.RecordBatch.Preview do
  @moduledoc false
  # A batch's first rows as lines of a text table. It converts only the cells that it shows.

  alias ExArrow.{Field, Native, RecordBatch}

  @cell_width 32
  @gap "  "
  @more "…"

  @doc "A line of names, one of types and up to `rows` of values, in about `width` characters."
  @spec lines(RecordBatch.t(), non_neg_integer(), pos_integer() | :infinity) :: [String.t()]
  def lines(batch, rows, width) do
    head = RecordBatch.slice(batch, 0, rows)
    table = head |> columns(RecordBatch.schema(batch).fields, width, []) |> Enum.zip_with(&line/1)
    if head.num_rows < batch.num_rows, do: table ++ [@more], else: table
  end

  defp columns(_head, [], _width, shown), do: Enum.reverse(shown)

  defp columns(head, [field | rest], width, shown) do
    [name | _] = cells = column(head, field)
    used = String.length(name <> @gap)

    cond do
      width == :infinity -> columns(head, rest, width, [cells | shown])
      used <= width or shown == [] -> columns(head, rest, width - used, [cells | shown])
      true -> Enum.reverse([Enum.map(cells, fn _cell -> @more end) | shown])
    end
  end

  defp column(head, %Field{name: name, type: type}) do
    # A value that Elixir cannot hold, such as a date after 9999, must not hide the others.
    values =
      case Native.batch_column(head.resource, name) do
        {:ok, values} -> Enum.map(values, &cell/1)
        {:error, _message} -> List.duplicate("?", head.num_rows)
      end

    title = name |> inspect(binaries: :as_strings) |> String.slice(1..-2//1)
    cells = Enum.map([title, inspect(type) | values], &shorten/1)
    width = cells |> Enum.map(&String.length/1) |> Enum.max()
    Enum.map(cells, &String.pad_trailing(&1, width))
  end

  defp cell(%{__struct__: Decimal, sign: sign, coef: coef, exp: exp}) do
    digits = String.pad_leading(Integer.to_string(coef * 10 ** max(exp, 0)), max(1 - exp, 0), "0")
    {whole, fraction} = String.split_at(digits, byte_size(digits) + min(exp, 0))
    "#{if sign < 0, do: "-"}#{whole}#{if fraction != "", do: "."}#{fraction}"
  end

  defp cell(%module{} = value) when module in [Date, Time, NaiveDateTime, DateTime],
    do: to_string(value)

  defp cell(value),
    do: inspect(value, limit: @cell_width, printable_limit: @cell_width, charlists: :as_lists)

  defp shorten(text) do
    if String.length(text) > @cell_width,
      do: String.slice(text, 0, @cell_width - 1) <> @more,
      else: text
  end

  defp line(cells), do: cells |> Enum.join(@gap) |> String.trim_trailing()
end

defimpl Inspect, for: ExArrow.RecordBatch do
  import Inspect.Algebra

  @rows 10
  @indent 2

  def inspect(batch, opts) do
    title =
      "#ExArrow.RecordBatch<#{count(batch.num_rows, "row")}, #{count(batch.num_columns, "column")}"

    # Such a batch may be from another node, or from an earlier run of this one.
    with {:ok, resource} <- @for.resource(batch),
         {:ok, _schema} <- ExArrow.Native.batch_schema(resource) do
      rows = min(opts.limit, @rows)
      lines = ExArrow.RecordBatch.Preview.lines(batch, rows, width(opts))
      body = Enum.reduce(lines, string(title), &line(&2, string(&1)))
      line(nest(body, @indent), ">")
    else
      {:error, _message} -> title <> ", not on this node>"
    end
  end

  defp width(%{width: :infinity}), do: :infinity
  defp width(%{width: width}), do: max(width - 2 * @indent, 1)

  defp count(1, noun), do: "1 #{noun}"
  defp count(n, noun), do: "#{n} #{noun}s"
end
