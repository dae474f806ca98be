defmodule ExArrow.Filter.PruningTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  days = [~D[1900-01-01], ~D[1969-12-31], ~D[2026-01-01]]
  clock = [~T[00:00:00], ~T[12:00:00], ~T[23:59:59]]
  units = [:second, :millisecond, :microsecond, :nanosecond]

  # Three ascending values of each type, on both sides of where signed and unsigned order differ.
  @ordered Enum.concat([
             for(
               bits <- [8, 16, 32, 64],
               do: {:"int#{bits}", [-(2 ** (bits - 1)), -1, 2 ** (bits - 1) - 1]}
             ),
             for(
               bits <- [8, 16, 32, 64],
               do: {:"uint#{bits}", [1, 2 ** (bits - 1), 2 ** bits - 1]}
             ),
             for(type <- [:float16, :float32, :float64], do: {type, [-2.5, -1.5, 3.0]}),
             for(
               {type, precision} <- [
                 decimal128: 4,
                 decimal128: 15,
                 decimal128: 19,
                 decimal128: 38,
                 decimal256: 60
               ],
               do: {{type, precision, 2}, [decimal(-9999, -2), decimal(-1, -2), decimal(128, -2)]}
             ),
             for(
               type <- [:utf8, :large_utf8, :utf8_view, {:dictionary, :int8, :utf8}],
               do: {type, ["a", "é", "🙂"]}
             ),
             for(
               type <- [:binary, {:fixed_size_binary, 2}],
               do: {type, [<<0, 1>>, <<128, 0>>, <<255, 255>>]}
             ),
             for(type <- [:date32, :date64], do: {type, days}),
             for(
               type <- Enum.zip([:time32, :time32, :time64, :time64], units),
               do: {type, clock}
             ),
             for(unit <- units, zone <- [nil, "UTC"], do: {{:timestamp, unit, zone}, days}),
             for(unit <- units, do: {{:duration, unit}, [-5, 0, 5]})
           ])

  defp write(dir, columns, opts) do
    ids = {"id", :int64, Enum.to_list(0..(length(elem(hd(columns), 2)) - 1))}
    Peers.write!("#{dir}/#{System.unique_integer([:positive])}.parquet", [ids | columns], opts)
  end

  # Gives the rows kept, and the number of row groups skipped.
  defp pruned(path, filter) do
    result = Scan.run!(path, filter: filter)
    {Scan.values(result, "id"), result.stats.row_groups_skipped}
  end

  # Bloom filters and dictionaries of these rare types are not consulted, but must do no harm.
  defp skips(type), do: if(type in [:float16, :date64, {:decimal256, 60, 2}], do: 0, else: 1)

  defp bloom(name),
    do: [
      write_statistics: false,
      use_dictionary: false,
      bloom_filter_options: %{name => %{"ndv" => 100}}
    ]

  describe "statistics" do
    test "skip row groups for every ordered type, at the top and in a struct", %{tmp_dir: dir} do
      for {type, [_, middle, _] = values} <- @ordered,
          as_integer <- [false, true],
          not as_integer or match?({:decimal128, _, _}, type) do
        # pyarrow cannot cut a struct of these into row groups.
        nested_type = if type in [:utf8_view, {:dictionary, :int8, :utf8}], do: :utf8, else: type

        columns = [
          {"x", type, values},
          {"s", {:struct, [{"x", nested_type}]}, Enum.map(values, &%{"x" => &1})}
        ]

        path =
          write(dir, columns,
            row_group_size: 1,
            use_dictionary: false,
            store_decimal_as_integer: as_integer
          )

        for field <- ["x", ["s", "x"]], {op, kept} <- [eq: [1], lt: [0], lte: [0, 1]] do
          filter = apply(E, op, [E.field(field), E.scalar(middle)])

          assert {type, field, op, pruned(path, filter)} ==
                   {type, field, op, {kept, 3 - length(kept)}}
        end
      end
    end

    test "skip row groups for every kind of predicate", %{tmp_dir: dir} do
      columns = [
        {"x", :int64, [1, 1, 5, 6, nil, nil]},
        {"s", :utf8, ~w(ant ape bat bee cat cow)},
        {"b", :boolean, [true, true, false, false, true, false]}
      ]

      path = write(dir, columns, row_group_size: 2, use_dictionary: false)

      for {filter, expected} <- [
            {expr(x > 5), {[3], 2}},
            {expr(x != 1), {[2, 3], 2}},
            {expr(not (x >= 5)), {[0, 1], 2}},
            {expr(x in [0, 6]), {[3], 2}},
            {expr(x in ^Enum.to_list(6..100)), {[3], 2}},
            {expr(is_nil(x)), {[4, 5], 2}},
            {expr(not is_nil(x)), {[0, 1, 2, 3], 1}},
            {expr(starts_with(s, "be")), {[3], 2}},
            {expr(b), {[0, 1, 4], 1}},
            {expr(not b), {[2, 3, 5], 1}},
            {expr(x == 1 or s == "cow"), {[0, 1, 5], 1}},
            {expr(x > 1 and contains(s, "a")), {[2], 2}}
          ] do
        assert {to_string(filter), pruned(path, filter)} == {to_string(filter), expected}
      end
    end

    test "do not take a row group with a nil for a full match", %{tmp_dir: dir} do
      path = write(dir, [{"x", :int64, [5, nil]}], [])
      assert pruned(path, expr(x > 0)) == {[0], 0}
      assert ExArrow.Scanner.count_rows(Scan.scanner!(path, filter: expr(x > 0))) == {:ok, 1}
    end
  end

  describe "the page index" do
    test "skips pages for every ordered type", %{tmp_dir: dir} do
      for {type, [low | _] = values} <- @ordered do
        values = Enum.flat_map(values, &List.duplicate(&1, 100))
        opts = [max_rows_per_page: 100, write_page_index: true, use_dictionary: false]

        result =
          dir |> write([{"x", type, values}], opts) |> Scan.measure!(filter: expr(x <= ^low))

        assert Scan.values(result, "id") == Enum.to_list(0..99)
        assert {type, result.measurements.pages_read} == {type, 2}
      end
    end

    test "keeps columns aligned when their pages end at different rows", %{tmp_dir: dir} do
      rows = 0..999

      columns = [
        {"text", :utf8,
         for(n <- rows, do: if(rem(n, 7) > 0, do: String.duplicate("x", rem(n, 50)) <> "#{n}"))},
        {"list", {:list, :int32}, for(n <- rows, do: List.duplicate(n, rem(n, 5)))},
        {"struct", {:struct, [{"n", :int16}]},
         for(n <- rows, do: if(rem(n, 3) > 0, do: %{"n" => n}))}
      ]

      for version <- ["1.0", "2.0"], index <- [true, false] do
        opts = [
          data_page_size: 300,
          write_batch_size: 9,
          use_dictionary: false,
          write_page_index: index,
          data_page_version: version
        ]

        result =
          Scan.run!(write(dir, columns, opts),
            filter: expr(id in [0, 999] or (id > 400 and id < 444))
          )

        kept = [0] ++ Enum.to_list(401..443) ++ [999]

        for {name, _type, values} <- columns,
            do: assert(Scan.values(result, name) == Enum.map(kept, &Enum.at(values, &1)))
      end
    end
  end

  # The middle value lies within the bounds of the first row group, but is only in the second.
  describe "a value that is absent within the bounds" do
    test "is found out by a bloom filter", %{tmp_dir: dir} do
      for {type, [low, middle, high]} <- @ordered,
          as_integer <- [false, true],
          not as_integer or match?({:decimal128, _, _}, type) do
        opts = [row_group_size: 2, store_decimal_as_integer: as_integer] ++ bloom("x")
        path = write(dir, [{"x", type, [low, high, middle, nil]}], opts)

        assert {type, pruned(path, expr(x == ^middle))} == {type, {[2], skips(type)}}
        assert {type, pruned(path, expr(x in ^[low, high]))} == {type, {[0, 1], skips(type)}}
        assert {type, pruned(path, expr(x != ^middle)) |> elem(0)} == {type, [0, 1]}
      end
    end

    test "is found out by the dictionary", %{tmp_dir: dir} do
      for {type, [low, middle, high]} <- @ordered do
        path = write(dir, [{"x", type, [low, high, middle, nil]}], row_group_size: 2)
        # pyarrow repeats the whole of an Arrow dictionary in every row group.
        skips =
          if type in [{:fixed_size_binary, 2}, {:dictionary, :int8, :utf8}],
            do: 0,
            else: skips(type)

        assert {type, pruned(path, expr(x == ^middle))} == {type, {[2], skips}}
        assert {type, pruned(path, expr(x == ^middle or is_nil(x))) |> elem(0)} == {type, [2, 3]}
      end
    end

    test "is found out in a struct's field", %{tmp_dir: dir} do
      columns = [
        {"s", {:struct, [{"x", :utf8}]}, for(x <- ["a", "z", "m", nil], do: %{"x" => x})}
      ]

      path = write(dir, columns, [row_group_size: 2] ++ bloom("s.x"))
      assert pruned(path, expr(s.x == "m")) == {[2], 1}
    end

    test "is found out by the bloom filters that DuckDB writes", %{tmp_dir: dir} do
      for {type, scale} <- [int8: 1, int16: 1, int64: 1, float64: 1.0] do
        values = for n <- 0..4095, do: scale * if(n == 3000, do: -1, else: rem(n, 2) * 10 - 5)
        path = write(dir, [{"x", type, values}], writer: :duckdb, row_group_size: 2048)
        assert pruned(path, expr(x == -1)) == {[3000], 1}
      end
    end

    test "does not drop the rows that another term keeps", %{tmp_dir: dir} do
      for opts <- [bloom("x"), []] do
        path = write(dir, [{"x", :utf8, ["a", "z", nil]}], opts)

        assert pruned(path, expr(x == "m" or id == 1)) == {[1], 0}
        assert pruned(path, expr(x == "m" or is_nil(x))) == {[2], 0}
        assert pruned(path, expr(not (x == "m"))) == {[0, 1], 0}
        assert pruned(path, expr(x not in ["m", "a"])) == {[1], 0}
      end
    end
  end

  test "a row group that is large enough to be shared among workers keeps its order", %{
    tmp_dir: dir
  } do
    Peers.eval!(
      """
      import numpy as np
      ids = np.arange(700_000)
      wide = {f"w{n}": pa.array(ids % 7, mask=ids % 11 == 0) for n in range(22)}
      data = pa.table({"id": ids, "delta": ids} | wide)
      encoding = {"delta": "DELTA_BINARY_PACKED"}
      pq.write_table(data, path, use_dictionary=list(wide), column_encoding=encoding, write_page_index=True)
      """,
      path: "#{dir}/t.parquet"
    )

    result = Scan.run!("#{dir}/t.parquet", filter: expr(id >= 50_000 and w3 == 2))
    kept = for id <- 50_000..699_999, rem(id, 7) == 2, rem(id, 11) != 0, do: id

    assert Scan.values(result, "id") == kept
    assert Scan.values(result, "delta") == kept
    assert Enum.uniq(Scan.values(result, "w21")) == [2]
  end

  test "a dictionary that its chunk outgrew rules nothing out", %{tmp_dir: dir} do
    values = for n <- 0..999, do: "value #{n}"

    for version <- ["1.0", "2.6"], pages <- ["1.0", "2.0"] do
      opts = [
        dictionary_pagesize_limit: 100,
        write_batch_size: 10,
        version: version,
        data_page_version: pages
      ]

      path = write(dir, [{"x", :utf8, values}], opts)

      assert pruned(path, expr(x == "value 900")) == {[900], 0}
      assert pruned(path, expr(x in ["value 1", "value 900"])) == {[1, 900], 0}

      # Old writers do not say how many pages use which encoding.
      ExArrow.Test.Forge.chunks(path, &Map.delete(&1, 13))
      assert pruned(path, expr(x == "value 900")) == {[900], 0}
    end
  end
end
