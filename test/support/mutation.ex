defmodule ExArrow.Test.Mutation do
  @moduledoc """
  Scans randomly damaged copies of small files.

  Most formats have no checksum, so a scan may succeed with other values. It must not crash or
  hang, and an error must name the file. A mutant depends only on the seed and its number.
  """

  import ExArrow.Test.Property.Values, only: [between: 2, chance?: 1, pick: 1]

  alias ExArrow.{Dataset, RecordBatch, Scanner}
  alias ExArrow.Test.{Forge, Scan}

  @hang_after 60_000
  @extremes [0, 1, -1, 127, 65_536, 2 ** 24, 2 ** 30 - 1, 2 ** 31 - 1, -(2 ** 31)]
  @filters [{:gt, "id", 150}, {:eq, "word", "w3"}, {:and, [{:lt, "id", 30}, {:ne, "real", 1.5}]}]

  @doc """
  Counts the outcomes `:read` and `:refused`, and describes every other one. The mutant under way
  is always in `dir`, so it is the one that remains if the VM dies.
  """
  @spec run(integer, Enumerable.t(), [Path.t()], Path.t()) :: {map, [String.t()]}
  def run(seed, numbers, fixtures, dir) do
    files = for path <- fixtures, do: {Path.basename(path), File.read!(path)}
    outcomes = Enum.map(numbers, &try_mutant(seed, &1, files, dir))
    {expected, faults} = Enum.split_with(outcomes, &is_atom/1)
    {Enum.frequencies(expected), faults}
  end

  defp try_mutant(seed, number, files, dir) do
    :rand.seed(:exsss, {seed, number, 0})
    {name, bytes} = pick(files)
    path = Path.join(dir, "#{number}-#{name}")
    File.write!(path, mutate(bytes))
    filter = pick(@filters)
    task = Task.async(fn -> outcome(path, filter) end)

    case Task.yield(task, @hang_after) || Task.shutdown(task, :brutal_kill) do
      {:ok, outcome} when is_atom(outcome) -> tap(outcome, fn _ -> File.rm!(path) end)
      {:ok, fault} -> "#{path}: #{fault}"
      nil -> "#{path}: the scan hangs"
    end
  end

  defp outcome(path, filter) do
    case Dataset.open(path) do
      {:ok, dataset} ->
        outcomes = [scan(dataset, path, nil), scan(dataset, path, filter)]
        Enum.find(outcomes, &is_binary/1) || hd(outcomes)

      {:error, message} ->
        refusal(message, path)
    end
  catch
    kind, reason -> Exception.format(kind, reason, __STACKTRACE__)
  end

  defp scan(dataset, path, filter) do
    # The damage may have renamed or retyped a column that the filter names.
    with {:ok, scanner} <- Dataset.scanner(dataset, filter: filter),
         %{batches: batches, ending: ending} = Scan.run(dataset, filter: filter),
         count = Scanner.count_rows(scanner) do
      Enum.each(batches, &convert/1)
      rows = batches |> Enum.map(&RecordBatch.num_rows/1) |> Enum.sum()

      case {ending, count} do
        {{:error, message}, _count} -> refusal(message, path)
        {:done, {:ok, count}} when filter == nil and count != rows -> "#{rows} of #{count} rows"
        {:done, _count} -> :read
      end
    else
      {:error, _message} -> :refused
    end
  end

  # A damaged value may have no Elixir term, as with a time of day past midnight.
  defp convert(batch) do
    RecordBatch.to_columns(batch)
  rescue
    error in [ArgumentError, ExArrow.Error] -> error
  end

  defp refusal(message, path) do
    if String.contains?(message, path), do: :refused, else: "no path in #{inspect(message)}"
  end

  defp mutate(<<"PAR1", _::binary>> = file) do
    if chance?(0.3) do
      {body, metadata} = Forge.split(file)
      Forge.join(body, lie(metadata))
    else
      damage(file)
    end
  end

  defp mutate(file), do: damage(file)

  defp damage(file) do
    Enum.reduce(1..pick([1, 1, 2, 8]), file, fn _, file ->
      at = between(0, byte_size(file) - 1)
      {before, rest} = :erlang.split_binary(file, at)

      case between(1, 20) do
        1 -> binary_part(file, 0, at + 1)
        2 -> before <> :rand.bytes(between(1, 8)) <> rest
        3 -> Forge.overwrite(file, at, :binary.copy(<<pick([0, 255])>>, between(1, 64)))
        4 -> Forge.overwrite(file, between(0, byte_size(file) - 1), binary_slice(rest, 0, 32))
        n when n in 5..6 -> Forge.overwrite(file, at, <<255, 255, 255, 255, pick([3, 7, 15])>>)
        n when n in 7..9 -> Forge.overwrite(file, at - rem(at, 4), <<pick(@extremes)::little-32>>)
        n when n in 10..13 -> Forge.overwrite(file, at, :rand.bytes(1))
        _ -> Forge.flip(file, at, 2 ** between(0, 7))
      end
    end)
  end

  # Random bytes seldom leave a footer that parses, so this changes one value of a sound one.
  defp lie(struct) when map_size(struct) > 0 do
    {id, value} =
      pick(for {_, value} = field <- Enum.sort(struct), _ <- 1..weight(value), do: field)

    if chance?(0.05), do: Map.delete(struct, id), else: Map.put(struct, id, lie(value))
  end

  defp lie({:list, code, [_ | _] = items}) do
    at = between(0, length(items) - 1)

    items =
      if chance?(0.05), do: List.delete_at(items, at), else: List.update_at(items, at, &lie/1)

    {:list, code, items}
  end

  defp lie({:i64, n}),
    do: {:i64, pick([n - 1, n + 1, n * 2, 2 ** 40, 2 ** 63 - 1, pick(@extremes)])}

  defp lie({width, n}), do: {width, pick([n - 1, n + 1, between(0, 12), pick(@extremes)])}
  defp lie(binary) when is_binary(binary), do: :rand.bytes(between(0, 20))
  defp lie(boolean) when is_boolean(boolean), do: not boolean
  defp lie(empty), do: empty

  defp weight({:list, 12, _structs}), do: 6
  defp weight(%{}), do: 6
  defp weight(_scalar), do: 1
end
