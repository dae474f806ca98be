defmodule ExArrow.Delta.Snapshots do
  @moduledoc false
  # Finds the Delta snapshots that a source of rows reads, so that an overwrite can tell whether
  # its rows come from the table that it replaces.

  alias ExArrow.{Dataset, RecordBatch}

  @typedoc "A snapshot's root, and its settings as native code wrote them."
  @type t :: {String.t(), binary()}

  @doc """
  Looks through any term: a lazy enumerable keeps its scanner or query in a struct or a function.
  """
  @spec in_source(term()) :: [t()]
  def in_source(source), do: source |> find([]) |> Enum.uniq()

  defp find(%Dataset{format: :delta} = table, found), do: [{table.root, table.settings} | found]
  defp find(%module{}, found) when module in [Dataset, RecordBatch], do: found
  defp find(%ExArrow.Stream{snapshots: snapshots}, found), do: snapshots ++ found
  defp find([head | tail], found), do: find(tail, find(head, found))
  defp find(%{} = map, found), do: find(Map.values(map), found)
  defp find(tuple, found) when is_tuple(tuple), do: find(Tuple.to_list(tuple), found)
  defp find(fun, found) when is_function(fun), do: find(Function.info(fun, :env), found)
  defp find(_other, found), do: found
end
