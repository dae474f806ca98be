defmodule ExArrow.Test.Property.Table do
  @moduledoc """
  A random table, cut into files under random Hive keys.

  Columns are often sorted or in runs, because only clustered data lets a scan skip anything.
  """

  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  alias ExArrow.Test.Property.{Oracle, Values}

  defstruct [:rows, :columns, :keys, :files]

  @typedoc """
  `path` leads to the values that filters see, which may be the field of a struct. `type` and
  `stored` describe those; `terms` are the cells of the whole column.
  """
  @type column :: %{name: String.t(), path: [String.t()], type: term, stored: tuple, terms: tuple}
  @type file :: %{path: String.t(), rows: Range.t(), keys: list}
  @type t :: %__MODULE__{rows: pos_integer, columns: [column], keys: [column], files: [file]}

  @keys [
    {"year", :int32, [-1, 0, 7, 2025, 2026, nil]},
    {"tag", :utf8, ["", "a", "a/b", "café", "7", nil]},
    {"flag", :boolean, [true, false, nil]},
    {"day", :date32, [-1, 0, 20_454, nil]}
  ]

  @doc "A `:long` table is one file with more rows than 16 bits can count."
  @spec random(:short | :long) :: t
  def random(length) do
    {sizes, width} = shape(length)
    rows = Enum.sum(sizes)
    keys = Enum.filter(@keys, fn _ -> chance?(0.25) end)
    files = files(sizes, keys)

    columns =
      for n <- 1..width do
        type = Values.type()
        path = if chance?(0.12), do: ["c#{n}", "v"], else: ["c#{n}"]
        column(path, type, type |> values(rows) |> with_nils())
      end

    key_columns =
      for {{name, type, _}, n} <- Enum.with_index(keys) do
        column([name], type, for(file <- files, _ <- file.rows, do: Enum.at(file.keys, n)))
      end

    id = column(["id"], :int64, Enum.to_list(0..(rows - 1)))
    %__MODULE__{rows: rows, columns: [id | columns], keys: key_columns, files: files}
  end

  defp shape(:long), do: {[between(66_000, 140_000)], 3}

  defp shape(:short) do
    most = pick([4, 40, 40, 150, 150, 150, 150, 1500])
    {for(_ <- 1..between(1, 3), do: between(1, most)), between(2, 6)}
  end

  defp column(path, type, stored) do
    terms = Enum.with_index(stored, &cell(path, Values.term(type, &1), &2))

    %{
      name: hd(path),
      path: path,
      type: type,
      stored: List.to_tuple(stored),
      terms: List.to_tuple(terms)
    }
  end

  @doc "Gives the cell that holds a value. In a struct, a nil is by turns the struct and its field."
  @spec cell([String.t()], term, non_neg_integer) :: term
  def cell([_name], value, _row), do: value
  def cell([_name, _field], nil, row) when rem(row, 2) == 0, do: nil
  def cell([_name, field], value, _row), do: %{field => value}

  # Rows are numbered in path order, which is the order of a scan.
  defp files(sizes, keys) do
    paths =
      for n <- 1..length(sizes) do
        values = for {_name, _type, choices} <- keys, do: pick(choices)
        {Path.join(Enum.zip_with(keys, values, &directory/2) ++ ["part-#{n}"]), values}
      end

    {files, _rows} =
      paths
      |> Enum.sort()
      |> Enum.zip(sizes)
      |> Enum.map_reduce(0, fn {{path, values}, size}, first ->
        {%{path: path, keys: values, rows: first..(first + size - 1)}, first + size}
      end)

    files
  end

  defp directory({name, _type, _}, nil), do: "#{name}=__HIVE_DEFAULT_PARTITION__"

  defp directory({name, type, _}, value),
    do: "#{name}=#{type |> Values.term(value) |> to_string() |> URI.encode_www_form()}"

  defp values(type, rows) do
    few = pool(type, pick([1, 2, 5, 20]))
    many = pool(type, min(rows, 3000))

    case pick([:few, :many, :sorted, :sorted, :descending, :runs, :few_then_many]) do
      :few -> draw(few, rows)
      :many -> draw(many, rows)
      :sorted -> [few, many] |> pick() |> draw(rows) |> Enum.sort_by(&Oracle.rank/1)
      :descending -> many |> draw(rows) |> Enum.sort_by(&Oracle.rank/1, :desc)
      :runs -> runs(rows, fn -> hd(draw(many, 1)) end)
      :few_then_many -> draw(few, div(rows, 2)) ++ draw(many, rows - div(rows, 2))
    end
  end

  defp pool(type, size), do: List.to_tuple(for _ <- 1..size, do: Values.random(type))

  defp draw(pool, count),
    do: for(_ <- 1..count//1, do: elem(pool, between(0, tuple_size(pool) - 1)))

  defp runs(rows, next) do
    longest = pick([3, 20, div(rows, 4) + 1])

    Stream.repeatedly(fn -> List.duplicate(next.(), between(1, longest)) end)
    |> Stream.concat()
    |> Enum.take(rows)
  end

  defp with_nils(values) do
    case pick([0.0, 0.0, 0.0, 0.0, 0.02, 0.02, 0.5, 0.98, :runs, :runs]) do
      :runs -> Enum.zip_with(values, runs(length(values), fn -> chance?(0.4) end), &blank/2)
      share -> Enum.map(values, &blank(&1, chance?(share)))
    end
  end

  defp blank(value, nil?), do: if(nil?, do: nil, else: value)
end
