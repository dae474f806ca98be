defmodule ExArrow.Query.DimTest do
  use ExArrow.Test.Query.Case, async: true

  alias ExArrow.Test.Query.RandomPipeline

  test "every verb's shape comes from metadata, on files whose pages cannot be read" do
    q = dataset("unreadable")
    {grouped, unknown} = {Query.group_by(q, :g), Query.filter(q, id > 3)}
    assert_raise ExArrow.Error, ~r/0\.parquet/, fn -> Query.collect(q) end

    cases = [
      {q, {180, 11}},
      {Query.select(q, [:id, :s]), {180, 2}},
      {Query.discard(q, :id), {180, 10}},
      {Query.rename(q, id: :key), {180, 11}},
      {Query.relocate(q, :s), {180, 11}},
      {Query.mutate(grouped, id: id + 1, r: rank(x), c: x - mean(x)), {180, 13}},
      {Query.arrange(q, desc: s), {180, 11}},
      {grouped, {180, 11}},
      {Query.ungroup(grouped), {180, 11}},
      {Query.head(grouped, 7), {7, 11}},
      {Query.head(q, 999), {180, 11}},
      {Query.head(unknown, 7), {nil, 11}},
      {Query.slice_head(q, 7), {7, 11}},
      {Query.slice_head(grouped, 7), {nil, 11}},
      {Query.slice_tail(q, 999), {180, 11}},
      {Query.slice_tail(grouped, 7), {nil, 11}},
      {Query.slice_min(q, :x, 7), {7, 11}},
      {Query.slice_min(q, :x, 7, with_ties: true), {nil, 11}},
      {Query.slice_max(q, :x, 999), {180, 11}},
      {Query.slice_max(grouped, :x, 7), {nil, 11}},
      {Query.bind_rows([q, Query.head(q, 5), table(other: [1])]), {186, 12}},
      {Query.bind_rows([q, unknown]), {nil, 11}},
      {unknown, {nil, 11}},
      {Query.filter(q, id >= 0), {nil, 11}},
      {Query.filter(q, p >= 1), {120, 11}},
      {Query.filter(q, rem(p, 2) == 1 or p > 9), {60, 11}},
      {Query.filter(q, p > 9), {0, 11}},
      {Query.filter(q, p >= 1 and id > 3), {nil, 11}},
      {Query.filter(unknown, p >= 1), {nil, 11}},
      {Query.summarise(unknown, a: sum(x), b: n()), {1, 2}},
      {Query.summarise(grouped, a: sum(x)), {nil, 2}},
      {Query.count(unknown), {1, 1}},
      {Query.count(q, :s), {nil, 2}},
      {Query.count(grouped), {nil, 2}},
      {Query.distinct(q), {nil, 11}},
      {Query.join(q, Query.head(q, 2), how: :cross), {360, 22}},
      {Query.join(q, unknown, how: :cross), {nil, 22}}
    ]

    joins =
      for {how, columns} <- [inner: 21, left: 21, right: 21, full: 21, semi: 11, anti: 11],
          do: {Query.join(q, q, on: :id, how: how), {nil, columns}}

    for {query, dim} <- cases ++ joins do
      assert {query, Query.dim(query)} == {query, dim}
      assert {Query.nrow(query), Query.ncol(query)} == dim
    end
  end

  test "a partition filter is counted through verbs that keep the key as it is" do
    q = dataset("unreadable")

    for query <- [
          q |> Query.mutate(y: x + 1) |> Query.arrange(y) |> Query.filter(p == 1),
          q |> Query.rename(p: :key) |> Query.select(:key) |> Query.filter(key == 1),
          q |> Query.filter(p > 0) |> Query.group_by(:s) |> Query.filter(p < 2),
          q |> Query.mutate(r: row_number()) |> Query.filter(p == 1)
        ] do
      assert {query, Query.nrow(query)} == {query, 60}
    end
  end

  test "a filter that only looks like one on partition keys gives no wrong count" do
    q = dataset("small")

    for query <- [
          q |> Query.mutate(p: id) |> Query.filter(p == 1),
          q |> Query.rename(p: :id, id: :p) |> Query.filter(p == 1),
          q |> Query.head(70) |> Query.filter(p == 1),
          q |> Query.slice_tail(70) |> Query.filter(p == 1),
          q |> Query.filter(p > mean(p)),
          q |> Query.filter(row_number() < 5),
          q |> Query.bind_rows(table(p: [1, 2])) |> Query.filter(p == 1),
          q |> Query.join(table(k: [1, 2]), how: :cross) |> Query.filter(p == 1)
        ] do
      assert Query.nrow(query) in [nil, Query.collect(query).num_rows]
    end
  end

  test "a scanner's own filter and limit count" do
    dataset = Dataset.open!(Path.join(data_dir(), "unreadable"))

    for {opts, dim} <- [
          {[columns: ["id"], limit: 7], {7, 1}},
          {[filter: {:eq, "p", 2}, limit: 999], {60, 11}},
          {[filter: {:gt, "x", 0}], {nil, 11}}
        ] do
      {:ok, scanner} = Scanner.new(dataset, opts)
      assert Query.dim(Query.from(scanner)) == dim
    end
  end

  test "counts go past 2^32, and are exact or nil past 2^64" do
    q = Query.select(dataset("large"), :id)
    square = Query.join(q, q, how: :cross)

    assert Query.nrow(square) == 90_000_000_000
    assert Query.nrow(Query.bind_rows([square, square, q])) == 180_000_300_000
    assert Query.nrow(Query.slice_tail(square, 2 ** 32 + 1)) == 2 ** 32 + 1

    other = Query.rename(square, id: :a, id_right: :b)
    assert Query.nrow(Query.join(square, other, how: :cross)) in [nil, 300_000 ** 4]
  end

  @tag :tmp_dir
  test "text has no count, and a footer that cannot be read is an error", %{tmp_dir: dir} do
    File.write!(Path.join(dir, "a.csv"), "x,y\n1,2\n")
    assert Query.dim(Dataset.open!(Path.join(dir, "a.csv"))) == {nil, 2}

    File.cp!(Path.join(data_dir(), "small/p=0/0.parquet"), Path.join(dir, "a.parquet"))
    File.write!(Path.join(dir, "b.parquet"), "not Parquet at all")
    q = Query.from(Dataset.open!(Path.join(dir, "*.parquet")))

    assert Query.ncol(q) == 10
    assert_raise ExArrow.Error, ~r/b\.parquet/, fn -> Query.dim(q) end
  end

  test "any count that random pipelines give is the number of rows collected" do
    tables = Map.new(~w(small lookup), &{&1, dataset(&1)})
    cases = String.to_integer(System.get_env("EX_ARROW_QUERY_CASES", "200"))

    verbs =
      ~w(select rename mutate window arrange group_by ungroup head slice_head slice_tail slice_min
         slice_max bind_rows filter filter_keys filter_keys filter_by_group summarise count distinct join)a

    counted =
      for seed <- 1..cases,
          {label, query, _sql} = RandomPipeline.new(seed, "small", tables, verbs),
          {rows, columns} = Query.dim(query),
          rows != nil do
        batch = Query.collect(query)
        assert {label, batch.num_rows, batch.num_columns} == {label, rows, columns}
      end

    assert length(counted) > cases / 5
  end
end
