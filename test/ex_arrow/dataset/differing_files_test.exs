defmodule ExArrow.Dataset.DifferingFilesTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  defp write(dir, writer, tables) do
    root = Path.join(dir, "#{System.unique_integer([:positive])}")

    {extension, opts} =
      if writer == :parquet, do: {"parquet", [write_page_index: true]}, else: {"arrow", []}

    for {columns, n} <- Enum.with_index(tables),
        do: Peers.write!("#{root}/#{n}.#{extension}", columns, [writer: writer] ++ opts)

    root
  end

  # Each side is a file's columns and the values of x that it must give. Each filter comes with
  # the values that it keeps.
  defp assert_union(context, left, right, type, filters) do
    for sides <- [[left, right], [right, left]] do
      root = write(context.tmp_dir, context.writer, Enum.map(sides, &elem(&1, 0)))
      dataset = Dataset.open!(root, schema: :union)
      values = Enum.flat_map(sides, &elem(&1, 1))

      assert {"x", type} in Scan.types(dataset)
      assert Scan.column(dataset, "x") === values

      for {filter, kept} <- filters do
        kept = Enum.filter(values, &(&1 in kept))
        assert Scan.column(dataset, "x", filter) === kept
        assert Scanner.count_rows(Scan.scanner!(dataset, filter: filter)) == {:ok, length(kept)}
      end
    end
  end

  defp x(type, values, read_as \\ nil), do: {[{"x", type, values}], read_as || values}

  for writer <- [:parquet, :ipc_file] do
    describe "schema: :union over #{writer}" do
      @describetag writer: writer

      test "gives nil for a column that was added or dropped", context do
        with_x = {[{"id", :int64, [1, 2]}, {"x", :int64, [5, 6]}], [5, 6]}
        without = {[{"id", :int64, [3]}], [nil]}

        assert_union(context, with_x, without, :int64, [
          {expr(x > 5), [6]},
          {expr(x != 5), [6]},
          {expr(not (x == 5)), [6]},
          {expr(is_nil(x)), [nil]},
          {expr(x == 5 or id == 3), [5, nil]}
        ])
      end

      test "matches a moved column by name", context do
        first = {[{"x", :int64, [1]}, {"y", :int64, [100]}], [1]}
        last = {[{"y", :int64, [1]}, {"x", :int64, [100]}], [100]}
        assert_union(context, first, last, :int64, [{expr(x == 1), [1]}, {expr(y == 1), [100]}])
      end

      test "widens integers", context do
        for {narrow, wide, type, big} <- [
              {:int32, :int64, :int64, 2 ** 32 + 7},
              {:int8, :int16, :int16, 263},
              {:uint8, :uint64, :uint64, 2 ** 63 + 7},
              {:int32, :uint32, :int64, 2 ** 31 + 7}
            ] do
          assert_union(context, x(narrow, [7, 100]), x(wide, [big]), type, [
            {expr(x == ^big), [big]},
            {expr(x < ^big), [7, 100]},
            {expr(x in [7, ^big]), [7, big]}
          ])
        end
      end

      test "widens floats", context do
        assert_union(context, x(:float32, [0.5, :nan]), x(:float64, [0.1]), :float64, [
          {expr(x > 0.5), [:nan]},
          {expr(x < 0.50000000001), [0.5, 0.1]}
        ])
      end

      test "widens the precision and scale of decimals", context do
        [small, large] = [decimal(1234, -2), decimal(123_456, -2)]

        assert_union(
          context,
          x({:decimal128, 4, 2}, [small]),
          x({:decimal128, 6, 2}, [large]),
          {:decimal128, 6, 2},
          [{expr(x > 100), [large]}, {expr(x == 12.34), [small]}]
        )

        [coarse, fine] = [decimal(12_340, -3), decimal(1234, -3)]

        assert_union(
          context,
          x({:decimal128, 4, 2}, [small], [coarse]),
          x({:decimal128, 4, 3}, [fine]),
          {:decimal128, 5, 3},
          [{expr(x == 12.34), [coarse]}, {expr(x < 2), [fine]}]
        )
      end

      test "takes the finer unit of time", context do
        [early, late] = [~N[2026-01-01 00:00:00.001000], ~N[2026-01-01 00:00:00.001001]]
        type = {:timestamp, :microsecond, nil}

        assert_union(
          context,
          x({:timestamp, :millisecond, nil}, [early]),
          x(type, [late]),
          type,
          [
            {expr(x == ^early), [early]},
            {expr(x >= ^late), [late]},
            {expr(x < ^late), [early]}
          ]
        )
      end

      test "gives a column of the null type the other file's type", context do
        assert_union(context, x(:null, [nil, nil]), x(:utf8, ["a"]), :utf8, [
          {expr(x == "a"), ["a"]},
          {expr(is_nil(x)), [nil]}
        ])
      end

      test "makes one column of every encoding of strings", context do
        # More distinct values than the narrowest dictionary can index.
        many = for n <- 1..300, do: "a longer value #{n}"
        encodings = [:utf8, :large_utf8, :utf8_view, {:dictionary, :int8, :utf8}]

        for few <- encodings, other <- [:utf8, :large_utf8, :utf8_view] -- [few] do
          assert_union(context, x(few, ["a", nil, "b"]), x(other, many), :utf8, [
            {expr(x in ["b", "a longer value 300"]), ["b", "a longer value 300"]}
          ])
        end
      end

      test "gives nil for a field that a struct gained", context do
        type = {:struct, [{"a", :int64}, {"b", :utf8}]}
        [old, new] = [%{"a" => 1, "b" => nil}, %{"a" => 2, "b" => "new"}]
        before = x({:struct, [{"a", :int32}]}, [%{"a" => 1}, nil], [old, nil])

        assert_union(context, before, x(type, [new]), type, [
          {expr(x.b == "new"), [new]},
          {expr(is_nil(x.b)), [old, nil]},
          {expr(x.a == 1), [old]}
        ])
      end

      test "matches the fields of a struct by name", context do
        [one, two] = [%{"a" => 1, "b" => 2}, %{"a" => 2, "b" => 1}]
        fields = [{"a", :int64}, {"b", :int64}]

        tables = [
          [{"x", {:struct, fields}, [one]}],
          [{"x", {:struct, Enum.reverse(fields)}, [two]}]
        ]

        dataset =
          context.tmp_dir |> write(context.writer, tables) |> Dataset.open!(schema: :union)

        assert Scan.column(dataset, "x") == [one, two]
        assert Scan.column(dataset, "x", expr(x.a == 2)) == [two]
      end

      test "widens inside lists and maps", context do
        narrow =
          x({:list, {:struct, [{"a", :int8}]}}, [[%{"a" => 1}]], [[%{"a" => 1, "b" => nil}]])

        type = {:list, {:struct, [{"a", :int64}, {"b", :boolean}]}}

        assert_union(context, narrow, x(type, [[%{"a" => 2 ** 40, "b" => true}], nil]), type, [
          {expr(is_nil(x)), [nil]}
        ])

        type = {:map, :utf8, :int64}

        assert_union(
          context,
          x({:map, :utf8, :int8}, [%{"a" => 1}]),
          x(type, [%{"b" => 2 ** 40}]),
          type,
          []
        )
      end

      test "refuses types that have nothing in common", context do
        root =
          write(context.tmp_dir, context.writer, [
            [{"code", :int64, [1]}],
            [{"code", :utf8, ["a"]}]
          ])

        assert {:error, message} = Dataset.open(root, schema: :union)
        assert message =~ "code"
        assert message =~ root
      end
    end

    describe "the first file's schema over #{writer}" do
      @describetag writer: writer

      test "reconciles order, narrower types and missing columns", context do
        root =
          write(context.tmp_dir, context.writer, [
            [{"a", :int64, [1]}, {"b", :utf8, ["x"]}],
            [{"b", {:dictionary, :int8, :utf8}, ["y"]}, {"a", :int8, [2]}],
            [{"a", :int32, [3]}]
          ])

        assert Scan.columns(root) == [{"a", [1, 2, 3]}, {"b", ["x", "y", nil]}]
      end

      test "fails at a file that it would lose data from, after the rows before it", context do
        for {first, later} <- [
              {{:int32, 1}, {:int64, 2 ** 40}},
              {{:int64, 1}, {:utf8, "1"}},
              {{:int64, 1}, {:float64, 1.5}},
              {{:uint8, 1}, {:int8, -1}},
              {{:float32, 1.0}, {:float64, 0.1}},
              {{{:decimal128, 6, 2}, 1}, {{:decimal128, 6, 3}, 1}},
              {{{:timestamp, :millisecond, nil}, 1}, {{:timestamp, :microsecond, nil}, 1}},
              {{{:struct, [{"a", :int8}]}, nil},
               {{:struct, [{"a", :int8}, {"b", :int8}]}, %{"a" => 1, "b" => 2}}}
            ] do
          tables =
            for {type, value} <- [first, later],
                do: [{"id", :int8, [0]}, {"amount", type, [value]}]

          root = write(context.tmp_dir, context.writer, tables)

          assert %{batches: [_first], ending: {:error, message}} = Scan.run(root)

          for part <- ["schema mismatch", "#{root}/1.", "amount", "schema: :union"],
              do: assert(message =~ part)

          assert root |> Scan.run!(columns: ["id"]) |> Scan.values("id") == [0, 0]
        end
      end

      test "fails at an extra column only when all columns are read", context do
        tables = [[{"id", :int8, [0]}], [{"id", :int8, [1]}, {"extra", :int8, [9]}]]
        root = write(context.tmp_dir, context.writer, tables)

        assert Scan.error(root) =~ ~r/schema mismatch.*extra/
        assert root |> Scan.run!(columns: ["id"]) |> Scan.values("id") == [0, 1]

        assert Scan.columns(Dataset.open!(root, schema: ExArrow.Schema.new([{"id", :int64}]))) ==
                 [{"id", [0, 1]}]
      end
    end

    test "a #{writer} file replaced with the same size and mtime gives the new rows", %{
      tmp_dir: dir
    } do
      for {how, replace} <- [rename: &File.rename!/2, overwrite: &File.write!(&2, File.read!(&1))] do
        [old, new] =
          for first <- [1000, 2000] do
            root = write(dir, unquote(writer), [[{"x", :int64, [first, first + 1]}]])
            [%{path: path}] = root |> Dataset.open!() |> Dataset.fragments()
            if unquote(writer == :parquet), do: ExArrow.Test.Forge.pad(path), else: path
          end

        assert File.stat!(old).size == File.stat!(new).size
        File.touch!(old, 1_700_000_000)
        dataset = Dataset.open!(old)

        # Only a file that has been still for a clock tick is cached, and its pages on a second use.
        Process.sleep(30)
        for _ <- 1..3, do: assert(Scan.column(dataset, "x") == [1000, 1001])
        replace.(new, old)
        File.touch!(old, 1_700_000_000)

        assert {how, Scan.column(dataset, "x", expr(x > 2000))} == {how, [2001]}
        assert Scan.column(old, "x") == [2000, 2001]
      end
    end
  end
end
