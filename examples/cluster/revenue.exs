defmodule Example.Revenue do
  @moduledoc "An aggregate in two steps: each node summarises its shares, and the caller those."

  alias ExArrow.{Dataset, Query, RecordBatch, Scanner}
  require Query

  # With more shares than nodes, a lost node's work is a smaller part of the whole.
  @shares_per_node 4

  @doc "The rows of the answer, and the number of shares that each node ran."
  @spec by_country(String.t(), [node(), ...]) :: {[map()], %{node() => pos_integer()}}
  def by_country(path, nodes) do
    {:ok, scanner} = Scanner.new(Dataset.open!(path), columns: ["country", "cents"])

    {batches, runners} =
      scanner
      |> Scanner.split(@shares_per_node * length(nodes))
      |> Enum.map(&partial/1)
      |> Example.Shares.collect(nodes)
      |> Enum.unzip()

    {batches |> combine() |> Query.collect() |> RecordBatch.to_maps(), Enum.frequencies(runners)}
  end

  # Means do not add up, so a share gives the sum and the count.
  defp partial(share) do
    share |> Query.group_by(:country) |> Query.summarise(revenue: sum(cents), paid: count(cents))
  end

  defp combine(batches) do
    batches
    |> Query.bind_rows()
    |> Query.group_by(:country)
    |> Query.summarise(revenue: sum(revenue), paid: sum(paid))
    |> Query.mutate(mean: revenue / paid)
  end
end
