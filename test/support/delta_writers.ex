defmodule ExArrow.Test.DeltaWriters do
  @moduledoc "Writers of Delta tables that run in another VM."

  import ExArrow.Test.DeltaTables

  alias ExArrow.Test.DeltaTables

  @doc "Appends each id in a commit of its own, with a process for each list. Gives the versions."
  @spec append_each(DeltaTables.table(), [[integer()]]) :: [non_neg_integer()]
  def append_each(table, lists) do
    in_parallel(lists, fn id ->
      {:ok, %{version: version, rows: 1}} = append(table, ids([id]))
      version
    end)
  end

  @doc "Deletes each id in the same way, and gives the results."
  @spec delete_each(DeltaTables.table(), [[integer()]]) :: [term()]
  def delete_each(table, lists), do: in_parallel(lists, &delete(table, {:eq, "id", &1}))

  @doc "The ids that the table has at a version, if `change/2` made every version."
  @spec ids_at(non_neg_integer()) :: [integer()]
  def ids_at(version) do
    base = div(version, 4) * 1000
    all = Enum.to_list(base..(base + 199))
    Enum.at([Enum.take(all, 100), all, Enum.drop(all, 10), Enum.drop(all, 10)], rem(version, 4))
  end

  @doc "Makes the given version: an overwrite, an append, a delete and a compaction, in turn."
  @spec change(DeltaTables.table(), non_neg_integer()) :: term()
  def change(table, version) do
    base = div(version, 4) * 1000

    {:ok, %{version: ^version}} =
      case rem(version, 4) do
        0 -> write(table, ids(base..(base + 99)), mode: :overwrite)
        1 -> append(table, ids((base + 100)..(base + 199)))
        2 -> delete(table, {:lt, "id", base + 10})
        3 -> compact(table)
      end
  end

  @doc """
  Starts to make versions of each table without end. Each that is acknowledged
  is added to the file `receipts`. Gives the VM's process id once all writers are at work.
  """
  @spec keep_changing([{DeltaTables.table(), Path.t()}]) :: String.t()
  def keep_changing(tables) do
    caller = self()

    for {table, receipts} <- tables do
      first = if File.exists?(receipts), do: ExArrow.Delta.version(open(table)) + 1, else: 0

      spawn(fn ->
        for version <- Stream.iterate(first, &(&1 + 1)) do
          change(table, version)
          File.write!(receipts, "#{version}\n", [:append])
          if version == first, do: send(caller, :working)
        end
      end)
    end

    for _table <- tables do
      receive do
        :working -> :ok
      after
        60_000 -> raise "a writer did not commit"
      end
    end

    System.pid()
  end

  defp in_parallel(lists, fun) do
    lists
    |> Enum.map(&Task.async(fn -> Enum.map(&1, fun) end))
    |> Task.await_many(:infinity)
    |> Enum.concat()
  end
end
