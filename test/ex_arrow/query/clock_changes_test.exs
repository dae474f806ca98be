defmodule ExArrow.Query.ClockChangesTest do
  use ExArrow.Test.Query.Case, async: true

  alias ExArrow.Test.{Peers, Source}

  @new_york {:timestamp, :second, "America/New_York"}

  # A repeated time is the earlier instant, and a skipped time moves forward by the gap.
  @changes [
    {"America/New_York", ~N[2026-11-01 01:30:00], ~U[2026-11-01 05:30:00Z]},
    {"America/New_York", ~N[2026-03-08 02:30:00], ~U[2026-03-08 07:30:00Z]},
    {"Europe/Berlin", ~N[2026-10-25 02:00:00], ~U[2026-10-25 00:00:00Z]},
    {"Europe/Berlin", ~N[2026-03-29 02:00:00], ~U[2026-03-29 01:00:00Z]},
    {"Australia/Lord_Howe", ~N[2026-04-05 01:45:00], ~U[2026-04-04 14:45:00Z]},
    {"Australia/Lord_Howe", ~N[2026-10-04 02:15:00], ~U[2026-10-03 15:45:00Z]},
    {"Pacific/Apia", ~N[2011-12-30 12:00:00], ~U[2011-12-30 22:00:00Z]}
  ]

  defp zoned(zone), do: {:timestamp, :second, zone}

  describe "a local time that is repeated or skipped" do
    test "has the instant that Python gives it" do
      code = """
      from datetime import datetime
      from zoneinfo import ZoneInfo
      result = int(datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp())
      """

      for {zone, local, instant} <- @changes,
          do: assert(Peers.eval!(code, text: "#{local}", zone: zone) == DateTime.to_unix(instant))
    end

    test "has it in a cast" do
      for {zone, local, instant} <- @changes do
        q = table(s: ["#{local}"], n: [local])
        assert {local, values(q, cast(s, ^zoned(zone)))} == {local, [instant]}
        assert {local, values(q, cast(n, ^zoned(zone)))} == {local, [instant]}
      end
    end

    @tag :tmp_dir
    test "has it in a text file with :types", %{tmp_dir: dir} do
      for {{zone, local, instant}, index} <- Enum.with_index(@changes),
          {extension, content} <- [csv: "t\n#{local}\n", ndjson: ~s({"t": "#{local}"}\n)] do
        path = Source.put(dir, "#{index}.#{extension}", content)
        assert Source.read(path, types: %{"t" => zoned(zone)}) == [{"t", [instant]}]
      end
    end

    test "has it in a comparison, and in a new batch" do
      for {zone, local, instant} <- @changes do
        q = table(t: {zoned(zone), [instant, DateTime.add(instant, 3600)]}, n: [local, local])
        assert {local, values(q, t == ^local)} == {local, [true, false]}
        assert {local, values(q, t == n)} == {local, [true, false]}
        assert Query.pull(table(t: {zoned(zone), [local]}), :t) == [instant]
      end
    end

    test "starts a day that has no midnight" do
      type = zoned("America/Sao_Paulo")
      q = table(d: [~D[2018-11-04]], t: {type, [~U[2018-11-04 15:00:00Z]]})

      assert values(q, cast(d, ^type)) == [~U[2018-11-04 03:00:00Z]]
      assert values(q, date_trunc(t, :day)) == [~U[2018-11-04 03:00:00Z]]
    end
  end

  describe "a zone keeps its summer time after 2100" do
    setup do
      noons = [~U[2150-07-15 16:00:00Z], ~U[2150-01-15 17:00:00Z], ~U[9000-07-15 16:00:00Z]]
      %{noons: noons, q: table(t: {@new_york, noons})}
    end

    test "in the parts of a time", %{q: q} do
      assert values(q, hour(t)) == [12, 12, 12]
      assert values(table(t: {@new_york, [~U[2150-07-15 04:30:00Z]]}), day(t)) == [15]

      sydney = table(t: {zoned("Australia/Sydney"), [~U[2150-07-15 02:00:00Z]]})
      assert values(sydney, hour(t)) == [12]
    end

    test "in date_trunc", %{q: q} do
      assert values(q, date_trunc(t, :day)) ==
               [~U[2150-07-15 04:00:00Z], ~U[2150-01-15 05:00:00Z], ~U[9000-07-15 04:00:00Z]]
    end

    test "in casts", %{q: q, noons: noons} do
      locals = [~N[2150-07-15 12:00:00], ~N[2150-01-15 12:00:00], ~N[9000-07-15 12:00:00]]

      assert values(table(s: Enum.map(locals, &to_string/1)), cast(s, @new_york)) == noons
      assert values(table(n: locals), cast(n, @new_york)) == noons
      assert values(q, cast(t, {:timestamp, :second, nil})) == locals
      assert Enum.uniq(values(q, cast(t, {:time32, :second}))) == [~T[12:00:00]]
      assert hd(values(q, cast(t, :utf8))) =~ ~r/^2150-07-15.12:00:00-04:00$/

      early = table(t: {@new_york, [~U[2150-07-15 04:30:00Z]]})
      assert values(early, cast(t, :date32)) == [~D[2150-07-15]]
    end

    @tag :tmp_dir
    test "in a CSV file with :types", %{tmp_dir: dir} do
      path = Source.put(dir, "a.csv", "t\n2150-07-15 12:00:00\n")
      assert Source.read(path, types: %{"t" => @new_york}) == [{"t", [~U[2150-07-15 16:00:00Z]]}]
    end
  end
end
