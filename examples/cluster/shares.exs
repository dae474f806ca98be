defmodule Example.Shares do
  @moduledoc "Runs queries on other nodes. Every node has this module, and sees the same files."

  alias ExArrow.{Query, RecordBatch}

  @doc """
  Gives each query's batch, in order, and the node that made it.

  The share of a node that is lost runs again on the next one. A query only reads, so that is safe.
  Any other failure would repeat everywhere, and is not retried.
  """
  @spec collect([Query.t()], [node(), ...]) :: [{RecordBatch.t(), node()}]
  def collect(queries, nodes) do
    queries
    |> Enum.with_index(fn query, index -> {query, rotate(nodes, index)} end)
    |> Task.async_stream(fn {query, candidates} -> attempt(query, candidates) end,
      max_concurrency: length(nodes),
      timeout: :infinity
    )
    |> Enum.map(fn
      {:ok, {:ok, batch, node}} -> {batch, node}
      {:ok, {:error, message}} -> raise ExArrow.Error, message
    end)
  end

  @doc "Runs on the other node. A batch cannot leave its node, and its IPC bytes can."
  @spec to_ipc(Query.t()) :: {:ok, binary()} | {:error, String.t()}
  def to_ipc(query) do
    {:ok, query |> Query.collect() |> RecordBatch.to_ipc()}
  rescue
    error in ExArrow.Error -> {:error, "on #{node()}: #{error.message}"}
  end

  defp attempt(_query, []), do: {:error, "no node is left to run a share"}

  defp attempt(query, [node | others]) do
    with {:ok, bytes} <- :erpc.call(node, __MODULE__, :to_ipc, [query]),
         {:ok, batch} <- RecordBatch.from_ipc(bytes),
         do: {:ok, batch, node}
  catch
    :error, {:erpc, :noconnection} -> attempt(query, others)
  end

  defp rotate(nodes, index) do
    {front, back} = Enum.split(nodes, rem(index, length(nodes)))
    back ++ front
  end
end
