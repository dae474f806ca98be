defmodule ExArrow.Query.LocalTimeTest do
  # New York is 4 hours behind UTC in July, and 5 in January.
  use ExArrow.Test.Query.Case, async: true

  require ExArrow.Compute.Expression, as: E

  alias ExArrow.Test.{Peers, Scan}

  @zoned {:timestamp, :second, "America/New_York"}
  @naive {:timestamp, :second, nil}

  # 23:00 on June 30th, and then midnight, 08:00 and noon on July 1st.
  @instants [
    ~U[2026-07-01 03:00:00Z],
    ~U[2026-07-01 04:00:00Z],
    ~U[2026-07-01 12:00:00Z],
    ~U[2026-07-01 16:00:00Z]
  ]

  defp events, do: table(id: [1, 2, 3, 4], t: {@zoned, @instants})
  defp ids(query), do: query |> Query.pull(:id) |> Enum.sort()
  defp seconds(times), do: Enum.map(times, &DateTime.truncate(&1, :second))

  test "a constant keeps the zone that it is cast to" do
    zoned = {:timestamp, :microsecond, "America/New_York"}
    q = table(t: {@naive, [~N[2026-07-01 12:00:00], ~N[2026-07-01 16:00:00]]})
    assert values(q, t == cast("2026-07-01 12:00:00", ^zoned)) == [true, false]
  end

  test "a cast that changes the shape takes local times too" do
    {noon, instant} = {~N[2026-07-01 12:00:00], ~U[2026-07-01 16:00:00Z]}
    q = table(l: {{:list, @naive}, [[noon]]}, s: {{:struct, [{"a", @naive}]}, [%{"a" => noon}]})

    assert [[listed]] = values(q, cast(l, ^{:fixed_size_list, @zoned, 1}))
    assert [%{"b" => renamed}] = values(q, cast(s, ^{:struct, [{"b", @zoned}]}))
    assert seconds([listed, renamed]) == [instant, instant]
  end

  test "a local time whose instant is beyond the type is an error" do
    zoned = {:timestamp, :nanosecond, "America/New_York"}

    for q <- [table(t: {@naive, [~N[2262-04-11 23:00:00]]}), table(t: ["2262-04-11 23:00:00"])] do
      assert_raise ExArrow.Error, ~r/coarser unit/, fn -> values(q, cast(t, ^zoned)) end
    end
  end

  test "a zone's name has one letter case" do
    zoned = {:timestamp, :second, "america/new_york"}
    assert_raise ArgumentError, ~r/unknown time zone/, fn -> values(events(), cast(t, ^zoned)) end
  end

  defp filters do
    [
      {E.expr(t >= ~D[2026-07-01]), [2, 3, 4]},
      {E.expr(~D[2026-07-01] > t), [1]},
      {E.expr(t == ~D[2026-07-01]), [2]},
      {E.expr(t == ~N[2026-07-01 12:00:00]), [4]},
      {E.expr(t != ~N[2026-07-01 12:00:00]), [1, 2, 3]},
      {E.expr(t <= ~N[2026-07-01 00:00:00.5]), [1, 2]},
      {E.expr(t in [~N[2026-07-01 12:00:00], ~N[2026-06-30 23:00:00]]), [1, 4]},
      {E.expr(t not in [~D[2026-07-01], ~D[2026-07-02]]), [1, 3, 4]},
      {E.expr(t in [~D[2026-07-01], ~U[2026-07-01 12:00:00Z]]), [2, 3]},
      {E.expr(date_trunc(t, :day) == ~D[2026-07-01]), [2, 3, 4]},
      {E.expr(t == ~U[2026-07-01 12:00:00Z]), [3]},
      {{:lt, "t", ~D[2026-07-01]}, [1]}
    ]
  end

  test "a date, a naive time and text are cast to local time" do
    q =
      table(
        d: [~D[2026-07-01], ~D[2026-01-01]],
        n: [~N[2026-07-01 12:00:00], ~N[2026-01-01 12:00:00]],
        s: ["2026-07-01 12:00:00", "2026-01-01T12:00:00"]
      )

    midnights = [~U[2026-07-01 04:00:00Z], ~U[2026-01-01 05:00:00Z]]
    noons = [~U[2026-07-01 16:00:00Z], ~U[2026-01-01 17:00:00Z]]

    assert values(q, cast(d, @zoned)) == midnights
    assert values(q, cast(cast(d, :date64), @zoned)) == midnights
    assert values(q, cast(n, @zoned)) == noons
    assert values(q, cast(s, @zoned)) == noons
    assert hd(values(q, cast(~D[2026-07-01], @zoned))) == hd(midnights)
    assert hd(values(q, cast(n, {:timestamp, :second, "+05:30"}))) == ~U[2026-07-01 06:30:00Z]
  end

  test "a zoned time is cast to its local date and time" do
    assert values(events(), cast(t, @naive)) == [
             ~N[2026-06-30 23:00:00],
             ~N[2026-07-01 00:00:00],
             ~N[2026-07-01 08:00:00],
             ~N[2026-07-01 12:00:00]
           ]

    assert hd(values(events(), cast(t, :date32))) == ~D[2026-06-30]
    assert hd(values(events(), cast(t, :date64))) == ~D[2026-06-30]
    assert hd(values(events(), cast(t, {:time32, :second}))) == ~T[23:00:00]
    assert values(events(), cast(t, {:timestamp, :second, "Asia/Tokyo"})) == @instants
  end

  test "a date comes back as it went in" do
    q = table(d: [~D[2026-07-01]])
    assert values(q, cast(cast(d, @zoned), :date32)) == [~D[2026-07-01]]
  end

  test "a literal is compared in the column's zone" do
    for {filter, expected} <- filters(),
        do: assert({filter, ids(Query.filter(events(), ^filter))} == {filter, expected})
  end

  @tag :tmp_dir
  test "so it is in a scan, which prunes by the same rule", %{tmp_dir: dir} do
    zoned = {:timestamp, :microsecond, "America/New_York"}
    columns = [{"id", :int64, [1, 2, 3, 4]}, {"t", zoned, @instants}]
    path = Peers.write!("#{dir}/a.parquet", columns, row_group_size: 1)

    for {filter, expected} <- filters(),
        do: assert({filter, Scan.column(path, "id", filter)} == {filter, expected})

    assert Scan.run!(path, filter: {:eq, "t", ~D[2026-07-01]}).stats.row_groups_skipped == 3
  end

  test "a date or naive column is compared in the zoned column's zone" do
    q = Query.mutate(events(), d: ~D[2026-07-01], n: ~N[2026-07-01 12:00:00])

    assert values(q, t >= d) == [false, true, true, true]
    assert values(q, d == t) == [false, true, false, false]
    assert values(q, t == n) == [false, false, false, true]
    assert values(q, n > t) == [true, true, true, false]
    assert values(q, t in [d, n]) == [false, true, false, true]
  end

  test "so are the keys of a join, on either side" do
    for {key, id} <- [{~D[2026-07-01], 2}, {~N[2026-07-01 12:00:00], 4}] do
      other = table(t: [key])
      assert ids(Query.join(events(), other, on: :t)) == [id]
      assert ids(Query.join(other, events(), on: :t)) == [id]
      assert ids(Query.join(events(), other, on: :t, how: :semi)) == [id]
    end
  end

  test "if and coalesce give local times" do
    q = table(t: {@zoned, [nil]}, d: [~D[2026-07-01]], n: [~N[2026-07-01 12:00:00]])
    {midnight, noon} = {[~U[2026-07-01 04:00:00Z]], [~U[2026-07-01 16:00:00Z]]}

    assert seconds(values(q, coalesce(t, ~D[2026-07-01]))) == midnight
    assert seconds(values(q, coalesce(t, ~N[2026-07-01 12:00:00]))) == noon
    assert seconds(values(q, coalesce(t, d))) == midnight
    assert seconds(values(q, coalesce(n, t))) == noon
    assert seconds(values(q, if(is_nil(t), do: ~N[2026-07-01 12:00:00], else: t))) == noon
    assert seconds(values(q, if(is_nil(t), do: d, else: t))) == midnight
  end

  test "a naive time in a zoned column of a new batch is local" do
    {naive, noon} = {~N[2026-07-01 12:00:00], ~U[2026-07-01 16:00:00Z]}

    assert {:ok, batch} =
             RecordBatch.from_lists([
               {"t", @zoned, [naive, noon]},
               {"l", {:list, @zoned}, [[naive], nil]}
             ])

    assert RecordBatch.to_columns(batch) == %{"t" => [noon, noon], "l" => [[noon], nil]}
    assert {:ok, batch} = RecordBatch.from_rows([%{t: naive}], schema: [t: @zoned])
    assert RecordBatch.column(batch, "t") == [noon]
  end
end
