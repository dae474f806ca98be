defmodule ExArrow.Query.SpillTest do
  # Not async: some tests watch the memory of all the node's queries.
  use ExArrow.Test.Query.Case

  alias ExArrow.Test.Query.Oracle

  @limit 8 * 1024 * 1024

  setup_all do: %{q: dataset("large")}

  defp assert_spills(cases) do
    for {label, spilled} <- Oracle.check!(cases, memory_limit: @limit) do
      assert spilled > 0, "#{label} did not spill"
    end
  end

  test "sorts and slices finish under the limit", %{q: q} do
    ranked = &"SELECT * REPLACE (row_number() OVER (ORDER BY #{&1}, id) AS _o) FROM large"

    assert_spills([
      {"sort", Query.arrange(q, desc: s, asc: f), ranked.("s DESC, f")},
      {"top-k", Query.slice_min(q, :t, 250_000), ranked.("t") <> " ORDER BY _o LIMIT 250000"},
      {"tail", q |> Query.filter(b or id > 9) |> Query.slice_tail(250_000),
       "FROM large WHERE b OR id > 9 ORDER BY id DESC LIMIT 250000"}
    ])
  end

  test "groups and distinct finish under the limit", %{q: q} do
    grouped = Query.group_by(q, [:t, :f])

    assert_spills([
      {"summarise", Query.summarise(grouped, n: n(), u: sum(u), s: first(s)),
       """
       SELECT t, f, count(*) AS n, sum(u) AS u, arg_min(s, id) AS s,
              row_number() OVER (ORDER BY t, f) AS _o FROM large GROUP BY t, f
       """},
      {"distinct", Query.distinct(q, :t, keep_all: true),
       "FROM large QUALIFY row_number() OVER (PARTITION BY t ORDER BY id) = 1"}
    ])
  end

  test "aggregates that need every value of a huge group finish under the limit", %{q: q} do
    query = q |> Query.group_by(:b) |> Query.summarise(k: n_distinct(t), mid: median(u))

    sql = """
    SELECT b, count(DISTINCT t) AS k, median(u) AS mid, row_number() OVER (ORDER BY b) AS _o
    FROM large GROUP BY b
    """

    assert_spills([{"n_distinct and median", query, sql}])
  end

  test "every join finishes under the limit, with keys that repeat or are nil", %{q: q} do
    {left, right} = {Query.select(q, [:id, :t]), Query.select(q, [:t, :u]) |> Query.filter(u > 9)}

    assert_spills(
      for how <- [:inner, :left, :right, :full, :semi, :anti] do
        columns = if how in [:semi, :anti], do: "l.t", else: "coalesce(l.t, r.t) AS t, r.u"

        {"#{how} join", Query.join(left, right, on: :t, how: how),
         """
         SELECT l.id, #{columns}, NULL::BIGINT AS _o
         FROM large l #{how} JOIN (FROM large WHERE u > 9) r ON l.t = r.t
         """}
      end
    )
  end

  test "a join whose matches span many batches gives the same rows with any limit", %{q: q} do
    few = table(g: [0, 1, 1, nil, 7], k: [1, 2, 3, 4, 5])
    sides = Query.select(q, [:g, :id, :t])

    for {left, right} <- [{few, sides}, {sides, few}], opts <- [[], [memory_limit: @limit]] do
      joined = Query.join(left, right, how: :full, nils_equal: true)
      sizes = Enum.frequencies(Query.pull(q, :g))

      assert rows(Query.count(joined, :k), opts) ==
               [
                 [1, sizes[0]],
                 [2, sizes[1]],
                 [3, sizes[1]],
                 [4, sizes[nil]],
                 [5, 1],
                 [nil, sizes[2]]
               ]
    end
  end

  test "a cross join streams under the limit", %{q: q} do
    crossed = Query.join(q, Query.select(q, [:id, :t]), how: :cross) |> Query.head(400_000)
    assert length(Query.pull(crossed, :t_right, memory_limit: @limit)) == 400_000
  end

  test "windows over a few huge groups finish under the limit", %{q: q} do
    query =
      q
      |> Query.group_by(:g)
      |> Query.mutate(r: rank(t), c: x - mean(x), before: lag(t), part: ntile(u, 7))

    sql = """
    SELECT *, if(t IS NULL, NULL, rank() OVER (PARTITION BY g ORDER BY t)) AS r,
           x - avg(x) OVER (PARTITION BY g) AS c,
           lag(t) OVER (PARTITION BY g ORDER BY id) AS before,
           if(u IS NULL, NULL, ntile(7) OVER (PARTITION BY g, u IS NULL ORDER BY u, id)) AS part
    FROM large
    """

    assert_spills([{"windows", query, sql}])
  end

  test "nothing spills under the default limit", %{q: q} do
    assert {_batch, %{spilled_bytes: 0, rows_emitted: 300_000}} = measure(Query.arrange(q, x))
  end

  test "a window frame that cannot fit ends with an error that names the limit", %{q: q} do
    assert_raise ExArrow.Error, ~r/memory_limit of 1048576 bytes/, fn ->
      Query.collect(Query.mutate(q, far: lag(t, 250_000)), memory_limit: 1024 * 1024)
    end
  end

  defp lagged_text(groups) do
    ids = 1..200_000

    table(g: Enum.map(ids, &rem(&1, groups)), s: Enum.map(ids, &String.pad_leading("#{&1}", 200)))
    |> Query.group_by(:g)
    |> Query.mutate(before: lag(s, 150))
  end

  test "the frames of many groups stay within the limit together" do
    for groups <- [1024, 1025] do
      idle = ExArrow.memory().queries
      {:ok, stream} = Query.to_stream(lagged_text(groups), memory_limit: 4_000_000)
      peak = stream |> Enum.map(fn _batch -> ExArrow.memory().queries end) |> Enum.max()
      ExArrow.Stream.close(stream)
      assert peak - idle <= 2 * 4_000_000
    end
  end

  test "a small frame fits whatever the sorts around it hold" do
    for groups <- [1024, 1025] do
      lagged = Query.pull(lagged_text(groups), :before, memory_limit: 1_000_000)
      assert Enum.count(lagged, &is_nil/1) == 150 * groups
    end
  end

  test "a spill directory that cannot be used is named", %{q: q} do
    file = Path.join(scratch_dir(), "a_file")
    File.write!(file, "")

    assert_raise ExArrow.Error, ~r/a_file/, fn ->
      Query.collect(Query.arrange(q, t), memory_limit: @limit, spill_dir: file)
    end
  end

  describe "spill files" do
    @describetag skip: not File.dir?("/proc/self/fd") && "needs /proc to see files without names"

    setup %{q: q} do
      %{sorted: Query.arrange(q, t), dir: watched_dir(), idle: ExArrow.memory().queries}
    end

    test "have no name, are private, and are gone after close", %{dir: dir} = context do
      stream = start(context.sorted, dir)
      assert %RecordBatch{} = ExArrow.Stream.next(stream)

      assert [_ | _] = files = open_files(dir)
      assert File.ls!(dir) == []

      # A file may be closed between being listed and being looked at.
      for file <- files, {:ok, stat} <- [File.stat(file)], stat.links == 0 do
        assert Bitwise.band(stat.mode, 0o077) == 0
      end

      ExArrow.Stream.close(stream)
      assert_released(context, :closed)
    end

    test "are gone after the end, while the stream lives", %{dir: dir} = context do
      stream = start(context.sorted, dir)
      Stream.run(stream)
      assert_released(context, :ok)
      assert ExArrow.Stream.next(stream) == nil
    end

    test "are gone after an error", %{dir: dir} = context do
      stream = start(Query.mutate(context.sorted, y: div(1, row_number() - 100_000)), dir)
      assert_raise ExArrow.Error, ~r/zero/, fn -> Stream.run(stream) end
      assert_released(context, :error)
      assert {:error, _message} = ExArrow.Stream.next(stream)
    end

    test "are gone after their consumer is killed", %{dir: dir} = context do
      {_pid, ref} =
        spawn_monitor(fn ->
          Enum.each(start(context.sorted, dir), fn _batch -> Process.exit(self(), :kill) end)
        end)

      assert_receive {:DOWN, ^ref, :process, _pid, :killed}, 60_000
      assert_released(context, :abandoned)
    end

    test "are gone after closing a sort that would run for hours", %{q: q, dir: dir} = context do
      endless = Query.join(q, Query.head(Query.select(q, :u), 10_000), how: :cross)
      stream = start(Query.arrange(endless, t), dir)
      waiting = Task.async(fn -> ExArrow.Stream.next(stream) end)

      try do
        assert eventually(fn -> open_files(dir) != [] end)
      after
        ExArrow.Stream.close(stream)
      end

      assert Task.await(waiting) == {:error, "stream is closed"}

      assert eventually(fn ->
               open_files(dir) == [] and ExArrow.memory().queries <= context.idle
             end)
    end
  end

  defp start(query, dir) do
    {:ok, stream} = Query.to_stream(query, memory_limit: @limit, spill_dir: dir)
    stream
  end

  defp assert_released(%{dir: dir, idle: idle}, status) do
    assert_receive {[:ex_arrow, :query, :stop], %{spilled_bytes: spilled}, %{status: ^status}}
    assert spilled > 0
    assert eventually(fn -> open_files(dir) == [] and File.ls!(dir) == [] end)
    assert eventually(fn -> ExArrow.memory().queries <= idle end)
  end

  defp open_files(dir) do
    for file <- Path.wildcard("/proc/self/fd/*"),
        {:ok, target} <- [File.read_link(file)],
        String.starts_with?(target, dir <> "/"),
        do: file
  end

  defp eventually(true?) do
    Enum.any?(1..2_000, fn _try -> true?.() or Process.sleep(10) != :ok end)
  end
end
