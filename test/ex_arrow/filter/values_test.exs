defmodule ExArrow.Filter.ValuesTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2, negative_zero: 0]

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  # Each layout leaves the decision to another step of the scan.
  @layouts [
    rows: [write_statistics: false, use_dictionary: false],
    statistics: [use_dictionary: false],
    row_groups: [row_group_size: 1],
    pages: [max_rows_per_page: 1, write_page_index: true, use_dictionary: false],
    dictionary: [write_statistics: false],
    bloom: [
      write_statistics: false,
      use_dictionary: false,
      bloom_filter_options: %{"x" => %{"ndv" => 20}}
    ],
    ipc: [writer: :ipc_file]
  ]

  # Each filter comes with the positions of the values that it keeps.
  defp assert_kept(%{tmp_dir: dir}, type, values, filters) do
    columns = [{"id", :int64, Enum.to_list(0..(length(values) - 1))}, {"x", type, values}]

    for {layout, opts} <- @layouts do
      extension = if layout == :ipc, do: "arrow", else: "parquet"

      path =
        Peers.write!("#{dir}/#{System.unique_integer([:positive])}.#{extension}", columns, opts)

      for {filter, kept} <- filters do
        label = {type, layout, to_string(filter)}
        assert {label, Scan.column(path, "id", filter)} == {label, kept}

        assert {label, Scanner.count_rows(Scan.scanner!(path, filter: filter))} ==
                 {label, {:ok, length(kept)}}
      end
    end
  end

  describe "floats" do
    test "have one NaN, which is greater than infinity", context do
      for type <- [:float16, :float32, :float64], nan <- [:nan, :neg_nan] do
        assert_kept(context, type, [1.0, nan], [
          {expr(x > 2), [1]},
          {expr(x == 1), [0]},
          {expr(x != 1), [1]},
          {expr(x < 10), [0]},
          {expr(not (x < 10)), [1]},
          {expr(x == ^:nan), [1]},
          {expr(x in ^[:nan, 5.0]), [1]},
          {expr(x > ^:infinity), [1]},
          {expr(x < ^:nan), [0]}
        ])
      end
    end

    test "that are all NaN are still compared", context do
      assert_kept(context, :float64, [:nan, :neg_nan], [
        {expr(x > 2), [0, 1]},
        {expr(x < 2), []},
        {expr(x == x), [0, 1]},
        {expr(is_nil(x)), []}
      ])
    end

    test "have one zero", context do
      zeros = [0.0, negative_zero()]

      for type <- [:float16, :float32, :float64], stored <- zeros do
        filters =
          for zero <- zeros,
              filter <- [
                {expr(x == ^zero), [0]},
                {expr(x in ^[zero, 7.0]), [0]},
                {expr(x > ^zero), [1]},
                {expr(x < ^zero), []}
              ],
              do: filter

        assert_kept(context, type, [stored, 1.0], filters)
      end
    end

    test "of 32 bits round the literal first", context do
      assert_kept(context, :float32, [500.2, 16_777_216.0], [
        {expr(x <= 500.2), [0]},
        {expr(x == 500.2), [0]},
        {expr(x in [500.2]), [0]},
        {expr(x > 500.2), [1]},
        {expr(x == 16_777_217), [1]}
      ])
    end
  end

  describe "integers" do
    test "compare with literals beyond their range", context do
      assert_kept(context, :int8, [127, -128, nil], [
        {expr(x > 10), [0]},
        {expr(x < 1000), [0, 1]},
        {expr(x != 1000), [0, 1]},
        {expr(not (x > 1000)), [0, 1]},
        {expr(x == 383), []},
        {expr(x in [128, 127]), [0]},
        {expr(x > -129), [0, 1]},
        {expr(x < ^(10 ** 80)), [0, 1]}
      ])

      assert_kept(context, :uint64, [0, 2 ** 63, 2 ** 64 - 1], [
        {expr(x > -1), [0, 1, 2]},
        {expr(x == -1), []},
        {expr(x >= ^(2 ** 63)), [1, 2]},
        {expr(x == ^(2 ** 64 - 1)), [2]},
        {expr(x < ^(2 ** 64)), [0, 1, 2]}
      ])
    end

    test "compare with floats as in arithmetic", context do
      for type <- [:int8, :uint16, :int32, :int64, :uint64] do
        assert_kept(context, type, [2, 3, nil], [
          {expr(x < 2.9), [0]},
          {expr(x >= 2.1), [1]},
          {expr(x == 2.5), []},
          {expr(x != 2.5), [0, 1]},
          {expr(x in [2.0, 3.5]), [0]},
          {expr(x < 1.0e300), [0, 1]},
          {expr(x < ^:nan and x > ^:neg_infinity), [0, 1]}
        ])
      end
    end

    test "are not rounded to a float's precision", context do
      assert_kept(context, :int64, [2 ** 53 + 1, 2 ** 63 - 1], [
        {expr(x == 9_007_199_254_740_992.0), []},
        {expr(x in [9_007_199_254_740_992.0]), []},
        {expr(x > 9_007_199_254_740_992.0), [0, 1]},
        {expr(x < 9_223_372_036_854_775_808.0), [0, 1]}
      ])
    end
  end

  test "decimals compare exactly with every kind of number", context do
    for type <- [{:decimal128, 4, 2}, {:decimal128, 19, 2}, {:decimal256, 50, 2}] do
      assert_kept(context, type, [decimal(5, -2), decimal(-9999, -2), decimal(100, -2)], [
        {expr(x == 0.05), [0]},
        {expr(x <= 0.05), [0, 1]},
        {expr(x == -99.99), [1]},
        {expr(x == 1), [2]},
        {expr(x > ^decimal(4999, -5)), [0, 2]},
        {expr(x == ^decimal(51, -3)), []},
        {expr(x < 1.0e300), [0, 1, 2]}
      ])
    end
  end

  test "strings compare bytewise, and patterns have no wildcards", context do
    assert_kept(context, :utf8, ["Z", "a%b", "a_b", "a\\b", "é", "🙂"], [
      {expr(x < "a"), [0]},
      {expr(x > "z"), [4, 5]},
      {expr(starts_with(x, "a%")), [1]},
      {expr(starts_with(x, "a\\")), [3]},
      {expr(contains(x, "_")), [2]},
      {expr(starts_with(x, "")), [0, 1, 2, 3, 4, 5]}
    ])
  end

  describe "times" do
    test "compare as instants, in every unit, before 1970", context do
      for {unit, per_second} <- [
            second: 1,
            millisecond: 10 ** 3,
            microsecond: 10 ** 6,
            nanosecond: 10 ** 9
          ],
          zone <- [nil, "Africa/Abidjan"] do
        assert_kept(context, {:timestamp, unit, zone}, [-2 * per_second, -per_second, 0], [
          {expr(x > ~N[1969-12-31 23:59:58.000001]), [1, 2]},
          {expr(x >= ~U[1969-12-31 23:59:58.999999Z]), [1, 2]},
          {expr(x <= ~U[1969-12-31 23:59:58.999999Z]), [0]},
          {expr(x == ~N[1969-12-31 23:59:59.000001]), []},
          {expr(x == ~U[1969-12-31 23:59:59Z]), [1]},
          {expr(x == ~D[1970-01-01]), [2]},
          {expr(x > ~D[0001-01-01] and x < ~D[9999-12-31]), [0, 1, 2]}
        ])
      end
    end

    test "keep the nanoseconds that Elixir cannot show", context do
      assert_kept(context, {:timestamp, :nanosecond, nil}, [-1, 0, 1], [
        {expr(x == ~N[1970-01-01 00:00:00]), [1]},
        {expr(x > ~N[1970-01-01 00:00:00]), [2]}
      ])
    end

    test "take a literal's offset into account", context do
      tokyo = %{
        ~U[1970-01-01 09:00:00Z]
        | time_zone: "Asia/Tokyo",
          zone_abbr: "JST",
          utc_offset: 32_400
      }

      assert_kept(context, {:timestamp, :millisecond, nil}, [0, 32_400_000], [
        {expr(x == ^tokyo), [0]}
      ])
    end

    test "take a date for its midnight", context do
      for type <- [:date32, :date64] do
        assert_kept(context, type, [~D[1969-12-31], ~D[1970-01-01]], [
          {expr(x == ~N[1969-12-31 00:00:00]), [0]},
          {expr(x == ~N[1969-12-31 12:00:00]), []},
          {expr(x < ~U[1969-12-31 12:00:00Z]), [0]},
          {expr(x >= ~U[1969-12-31 12:00:00Z]), [1]}
        ])
      end
    end

    test "stored as INT96 reach beyond the range of nanoseconds", %{tmp_dir: dir} do
      values = [
        ~N[0001-01-01 00:00:00.000000],
        ~N[1969-12-31 23:59:59.999999],
        ~N[9999-12-31 00:00:00.000000]
      ]

      for store_schema <- [true, false] do
        path =
          Peers.write!(
            "#{dir}/#{store_schema}.parquet",
            [{"x", {:timestamp, :microsecond, nil}, values}],
            use_deprecated_int96_timestamps: true,
            store_schema: store_schema,
            row_group_size: 1
          )

        assert Scan.column(path, "x") == values
        assert Scan.column(path, "x", expr(x == ~D[9999-12-31])) == [List.last(values)]
        assert Scan.column(path, "x", expr(x < ~D[1970-01-01])) == Enum.take(values, 2)
      end
    end
  end

  test "other mixes of types are refused before any file is read", %{tmp_dir: dir} do
    columns = [
      {"n", :int64, [1]},
      {"s", :utf8, ["1"]},
      {"d", :date32, [1]},
      {"b", :boolean, [true]}
    ]

    dataset = Dataset.open!(Peers.write!("#{dir}/t.parquet", columns))
    File.rm!("#{dir}/t.parquet")

    for filter <- [
          expr(n == "1"),
          expr(s == 1),
          expr(n == s),
          expr(d > 1),
          expr(d == "1970-01-02"),
          expr(b == 1),
          expr(n in [1, "2"]),
          expr(starts_with(n, "1")),
          expr(d == ~T[00:00:00]),
          expr(n and b),
          expr(n)
        ] do
      assert {:error, message} = Dataset.scanner(dataset, filter: filter)
      assert message =~ "type mismatch"
    end
  end
end
