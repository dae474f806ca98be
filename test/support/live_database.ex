defmodule ExArrow.Test.LiveDatabase do
  @moduledoc """
  Uses ExArrow beside an application that has a SQLite database open in the same VM.

  Each function is for `ExArrow.Test.ChildVM`. It creates the table `events(id)` with the id 1, and
  tells what another OS process, Python, finds in the database.
  """

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{AppSQLite, Python, Scan}

  @typedoc "The library that `ExArrow.Test.AppSQLite.build!/0` gave, and the database's path."
  @type app :: {Path.t(), Path.t()}
  @type call :: {module, atom, list}

  @ids """
  import sqlite3, sys
  db = sqlite3.connect(sys.argv[1])
  assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
  print(*[id for (id,) in db.execute("SELECT id FROM events ORDER BY id")])
  db.close()
  """

  @lock """
  import sqlite3, sys
  try:
      sqlite3.connect(sys.argv[1], timeout=0).execute("BEGIN EXCLUSIVE")
      print("free", end="")
  except sqlite3.OperationalError as error:
      print(error, end="")
  """

  @doc """
  Opens and scans a WAL database `times` times, while the application commits ids one by one.

  Each scan asks for the ids above those of the last. Gives the last id that was `:committed`, the
  ids that were `:scanned`, and those `:seen` by Python.
  """
  @spec scan_during_inserts(app, pos_integer) :: map
  def scan_during_inserts({_library, path} = app, times) do
    start(app, "WAL")
    writer = Task.async(fn -> insert_until_stopped(2) end)

    {scanned, _last} =
      Enum.flat_map_reduce(1..times, 0, fn _time, last ->
        ids = Scan.column(Dataset.open!(path), "id", {:gt, "id", last})
        {ids, List.last(ids, last)}
      end)

    send(writer.pid, :stop)
    committed = Task.await(writer, :infinity)
    %{committed: committed, scanned: scanned, seen: ids(path)}
  end

  @doc """
  Makes the call beside a WAL database, and then has the application commit the ids 2 and 3.

  Gives the call's `:result`, and the ids `:seen` by Python after each commit. A process that finds
  no lock on the database deletes the log when it closes, and so loses the commits that follow.
  """
  @spec commit_after(app, call) :: map
  def commit_after({_library, path} = app, {module, function, args}) do
    start(app, "WAL")
    result = apply(module, function, args)

    seen =
      for id <- [2, 3] do
        insert(id)
        ids(path)
      end

    %{result: result, seen: seen}
  end

  @doc """
  Makes the call inside the application's open `transaction`, in rollback-journal mode.

  Gives the call's `:result`, and what Python is told when it asks for the `:lock` afterwards.
  """
  @spec lock_after(app, String.t(), call) :: map
  def lock_after({_library, path} = app, transaction, {module, function, args}) do
    start(app, "DELETE")
    AppSQLite.execute!(transaction)
    result = apply(module, function, args)
    %{result: result, lock: Python.run!(@lock, [path])}
  end

  @doc """
  Starts the call while the application has inserted the id 2 and has not committed.

  Gives the call's `:result`, and the ids `:seen` by Python when both are done.
  """
  @spec call_during_transaction(app, String.t(), call) :: map
  def call_during_transaction({_library, path} = app, journal_mode, {module, function, args}) do
    start(app, journal_mode)
    AppSQLite.execute!("BEGIN IMMEDIATE")
    insert(2)
    task = Task.async(module, function, args)

    # The pause lets a call that ignores the lock go first.
    early = Task.yield(task, 500)
    AppSQLite.execute!("COMMIT")
    {:ok, result} = early || Task.yield(task, :infinity)
    %{result: result, seen: ids(path)}
  end

  @doc "Takes one batch of a scan, and closes it."
  @spec abandon_scan(Path.t()) :: :ok
  def abandon_scan(path) do
    {:ok, stream} = path |> Scan.scanner!(readahead: 0) |> Scanner.to_stream()
    %ExArrow.RecordBatch{} = ExArrow.Stream.next(stream)
    ExArrow.Stream.close(stream)
  end

  defp start({library, path}, journal_mode) do
    AppSQLite.open!(library, path)

    AppSQLite.execute!("""
    PRAGMA journal_mode = #{journal_mode};
    PRAGMA synchronous = OFF;
    CREATE TABLE events(id INTEGER PRIMARY KEY);
    """)

    insert(1)
  end

  defp insert(id), do: AppSQLite.execute!("INSERT INTO events VALUES (#{id})")

  defp insert_until_stopped(id) do
    insert(id)

    # A pause after each burst keeps the table small.
    pause = if rem(id, 20) == 0, do: 1, else: 0

    receive do
      :stop -> id
    after
      pause -> insert_until_stopped(id + 1)
    end
  end

  defp ids(path),
    do: @ids |> Python.run!([path]) |> String.split() |> Enum.map(&String.to_integer/1)
end
