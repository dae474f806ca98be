defmodule ExArrow.Peers.SparkCalendarTest do
  @moduledoc """
  Spark before 3.0, and later with `LEGACY` rebasing, counts days before 1582-10-15 in the Julian
  calendar, and gives times before 1900 the standard offset that their zone has today.
  """

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.{Dataset, Delta, Query, Scanner}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{Forge, Peers, Scan, Spark}

  @moduletag :tmp_dir

  @dates_key "spark.sql.parquet.datetimeRebaseModeInWrite"
  @int96_key "spark.sql.parquet.int96RebaseModeInWrite"
  @type_key "spark.sql.parquet.outputTimestampType"
  @legacy %{@dates_key => "LEGACY", @int96_key => "LEGACY"}

  @days [
    ~D[0001-01-01],
    ~D[0100-02-28],
    ~D[0100-03-01],
    ~D[0250-06-01],
    ~D[1000-03-01],
    ~D[1500-02-28],
    ~D[1582-10-04],
    ~D[1582-10-15],
    ~D[1850-01-01],
    ~D[1890-06-01],
    ~D[1910-01-01],
    ~D[2020-01-01]
  ]

  # One row for each day: the date `d`, and its midnight as the instant `t` and the naive `n`.
  @rows """
  SELECT d, timestamp(d) AS t, CAST(d AS TIMESTAMP_NTZ) AS n
  FROM VALUES #{Enum.map_join(@days, ", ", &"(DATE '#{&1}')")} AS days(d)
  """

  defp midnights, do: for(day <- @days, do: NaiveDateTime.new!(day, ~T[00:00:00.000000]))

  # Instants as microseconds, whatever their unit and zone.
  defp micros(%DateTime{} = time), do: DateTime.to_unix(time, :microsecond)
  defp micros(%NaiveDateTime{} = time), do: micros(DateTime.from_naive!(time, "Etc/UTC"))
  defp micros(times), do: Enum.map(times, &micros/1)

  defp assert_days(source) do
    assert [{"d", dates}, {"t", instants}, {"n", naive}] = Scan.columns(source)
    assert dates == @days
    assert micros(instants) == micros(midnights())
    assert naive == midnights()
  end

  defp key_values(path, pairs) do
    Forge.footer(path, fn metadata ->
      Map.put(metadata, 5, {:list, 12, for({key, value} <- pairs, do: %{1 => key, 2 => value})})
    end)
  end

  test "dates and an INT96 timestamp", %{tmp_dir: dir} do
    sql = """
    SELECT DATE '0001-01-01' AS d, DATE '1582-10-04' AS e, DATE '2020-01-01' AS f,
      TIMESTAMP '0001-01-01 00:00:00' AS t, date(NULL) AS none
    """

    assert Scan.columns(Spark.write!("#{dir}/out", sql, settings: @legacy)) == [
             {"d", [~D[0001-01-01]]},
             {"e", [~D[1582-10-04]]},
             {"f", [~D[2020-01-01]]},
             {"t", [~N[0001-01-01 00:00:00.000000]]},
             {"none", [nil]}
           ]
  end

  for type <- ~w(INT96 TIMESTAMP_MICROS TIMESTAMP_MILLIS) do
    test "dates and #{type} in many centuries, beside naive times that are never rebased", %{
      tmp_dir: dir
    } do
      settings = Map.put(@legacy, @type_key, unquote(type))
      assert_days(Spark.write!("#{dir}/out", @rows, settings: settings))
    end
  end

  test "only the kind of column that the footer names is rebased", %{tmp_dir: dir} do
    for key <- [@dates_key, @int96_key], type <- ~w(INT96 TIMESTAMP_MICROS) do
      settings = %{key => "LEGACY", @type_key => type}
      assert_days(Spark.write!("#{dir}/#{key}-#{type}", @rows, settings: settings))
    end
  end

  test "Spark's default calendar is left alone", %{tmp_dir: dir} do
    assert_days(Spark.write!("#{dir}/out", @rows))
  end

  test "each file of a dataset has its own calendar", %{tmp_dir: dir} do
    legacy = Spark.file(Spark.write!("#{dir}/legacy", @rows, settings: @legacy))
    modern = Spark.file(Spark.write!("#{dir}/modern", @rows))

    for files <- [[legacy, modern], [modern, legacy]],
        opts <- [[], [schema: :union]],
        do: assert(Scan.column(Dataset.open!(files, opts), "d") == @days ++ @days)
  end

  test "a footer that has only the version 2.4.8 means that all is rebased", %{tmp_dir: dir} do
    file = Spark.file(Spark.write!("#{dir}/out", @rows, settings: @legacy))
    assert_days(key_values(file, [{"org.apache.spark.version", "2.4.8"}]))
  end

  test "a footer that has only the version 3.0.3 means that INT96 is rebased", %{tmp_dir: dir} do
    file = Spark.file(Spark.write!("#{dir}/out", @rows, settings: %{@int96_key => "LEGACY"}))
    assert_days(key_values(file, [{"org.apache.spark.version", "3.0.3"}]))
  end

  test "a footer with Spark's schema and no version, as in its early releases, means that all is rebased",
       %{tmp_dir: dir} do
    file = Spark.file(Spark.write!("#{dir}/out", @rows, settings: @legacy))
    {_body, %{5 => {:list, _, pairs}}} = Forge.split(File.read!(file))
    key = "org.apache.spark.sql.parquet.row.metadata"
    [schema] = for %{1 => ^key, 2 => value} <- pairs, do: value

    file
    |> key_values([{key, schema}])
    |> Forge.footer(&Map.put(&1, 6, "parquet-mr version 1.8.3 (build aef7230e)"))
    |> assert_days()
  end

  test "dates and timestamps in lists, structs and maps", %{tmp_dir: dir} do
    sql = """
    SELECT array(d, NULL) AS list, named_struct('d', d, 'times', array(t)) AS struct, map(d, t) AS map
    FROM VALUES (DATE '1000-03-01', TIMESTAMP '1500-02-28 23:59:59.999999') AS v(d, t)
    """

    for {type, time} <- [
          {"INT96", ~N[1500-02-28 23:59:59.999999]},
          {"TIMESTAMP_MICROS", ~U[1500-02-28 23:59:59.999999Z]}
        ] do
      path = Spark.write!("#{dir}/#{type}", sql, settings: Map.put(@legacy, @type_key, type))

      assert Scan.columns(path) == [
               {"list", [[~D[1000-03-01], nil]]},
               {"struct", [%{"d" => ~D[1000-03-01], "times" => [time]}]},
               {"map", [%{~D[1000-03-01] => time}]}
             ]

      filter = E.eq(E.field(["struct", "d"]), E.scalar(~D[1000-03-01]))
      assert Scanner.count_rows(Scan.scanner!(path, filter: filter)) == {:ok, 1}
    end
  end

  for zone <- ~w(America/Los_Angeles Asia/Kolkata Asia/Tokyo -03:00 PST) do
    test "timestamps of a session in #{zone} are the instants that Spark reads", %{tmp_dir: dir} do
      for type <- ~w(INT96 TIMESTAMP_MICROS) do
        settings = %{@type_key => type, "spark.sql.session.timeZone" => unquote(zone)}
        path = Spark.write!("#{dir}/#{type}", @rows, settings: Map.merge(@legacy, settings))
        code = "result = [n for (n,) in spark.read.parquet(path).selectExpr(value).collect()]"
        expected = Spark.eval!(code, path: path, value: "unix_micros(t)")
        assert micros(Scan.column(path, "t")) == expected
        assert Scan.column(path, "d") == @days
      end
    end
  end

  # Bounds, dictionaries and bloom filters hold the stored numbers, which a literal is not.
  for {layout, copies, options} <- [
        {"row groups", 1,
         %{
           "parquet.block.size" => "1",
           "parquet.page.size.row.check.min" => "1",
           "parquet.page.size.row.check.max" => "1"
         }},
        {"pages", 1,
         %{"parquet.page.row.count.limit" => "1", "parquet.page.size.row.check.min" => "1"}},
        {"dictionaries", 50, %{}},
        {"bloom filters", 1,
         %{
           "parquet.bloom.filter.enabled" => "true",
           "parquet.bloom.filter.max.bytes" => "1024",
           "parquet.enable.dictionary" => "false"
         }}
      ] do
    test "filters are not misled by #{layout}", %{tmp_dir: dir} do
      sql = """
      SELECT d, t FROM (#{@rows}) LATERAL VIEW explode(sequence(1, #{unquote(copies)})) copies
      """

      settings = Map.put(@legacy, @type_key, "TIMESTAMP_MICROS")
      options = unquote(Macro.escape(options))
      path = Spark.write!("#{dir}/out", sql, settings: settings, options: options)
      stored = Enum.flat_map(@days, &List.duplicate(&1, unquote(copies)))

      for day <- @days,
          {name, value} <- [{"d", day}, {"t", DateTime.new!(day, ~T[00:00:00])}],
          {op, orders} <- [eq: [:eq], lt: [:lt], gte: [:eq, :gt]] do
        filter = apply(E, op, [E.field(name), E.scalar(value)])
        kept = Enum.filter(stored, &(Date.compare(&1, day) in orders))
        label = to_string(filter)
        assert {label, Scan.column(path, "d", filter)} == {label, kept}
        assert Scanner.count_rows(Scan.scanner!(path, filter: filter)) == {:ok, length(kept)}
      end
    end
  end

  test "the least and the greatest value", %{tmp_dir: dir} do
    require Query

    path = Spark.write!("#{dir}/out", "#{@rows} WHERE d < DATE '1582-10-15'", settings: @legacy)
    query = path |> Dataset.open!() |> Query.from() |> Query.summarise(a: min(d), z: max(d))
    assert Enum.to_list(ExArrow.rows(query)) == [%{"a" => ~D[0001-01-01], "z" => ~D[1582-10-04]}]
  end

  test "a copy that we write has the same values for Spark and pyarrow", %{tmp_dir: dir} do
    dataset = Dataset.open!(Spark.write!("#{dir}/out", @rows, settings: @legacy))
    {:ok, _} = ExArrow.write(dataset, "#{dir}/copy.parquet")
    assert_days("#{dir}/copy.parquet")
    assert hd(Spark.read!("#{dir}/copy.parquet")) == {"d", @days}
    assert hd(Peers.read!("#{dir}/copy.parquet")) == {"d", @days}
  end

  describe "a Delta table of such files" do
    # Two copies of the file, under a log that has no statistics.
    defp delta(dir) do
      file = Spark.file(Spark.write!("#{dir}/out", @rows, settings: @legacy))

      Peers.eval!(
        """
        import deltalake, json, os, shutil
        fields = [("d", pa.date32()), ("t", pa.timestamp("us", "UTC")), ("n", pa.timestamp("us"))]
        deltalake.DeltaTable.create(root, pa.schema(fields))
        with open(f"{root}/_delta_log/{1:020}.json", "w") as log:
            for name in ["a.parquet", "b.parquet"]:
                size = os.path.getsize(shutil.copy(file, f"{root}/{name}"))
                add = dict(path=name, size=size, partitionValues={}, modificationTime=0, dataChange=True)
                print(json.dumps({"add": add}), file=log)
        """,
        root: "#{dir}/table",
        file: file
      )

      "#{dir}/table"
    end

    test "is read and filtered", %{tmp_dir: dir} do
      table = delta(dir)
      assert Scan.column(table, "d") == @days ++ @days

      assert Scan.column(table, "d", expr(t == ~U[0001-01-01 00:00:00Z])) ==
               [~D[0001-01-01], ~D[0001-01-01]]
    end

    test "keeps its values through compact/2", %{tmp_dir: dir} do
      table = delta(dir)
      assert {:ok, %{rows: 24}} = Delta.compact(table)
      assert Scan.column(table, "d") == @days ++ @days

      [name] = Enum.filter(File.ls!(table), &String.starts_with?(&1, "part-"))

      for read <- [&Spark.read!/1, &Peers.read!/1] do
        assert [{"d", dates}, {"t", instants}, {"n", _}] = read.(Path.join(table, name))
        assert dates == @days ++ @days
        assert micros(instants) == micros(midnights() ++ midnights())
      end
    end
  end
end
