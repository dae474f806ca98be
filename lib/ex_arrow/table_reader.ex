defmodule ExArrow.TableReader do
  @moduledoc false
  # What `Table.Reader.init/1` gives for a batch, a dataset, a scanner or a query. Each pass over
  # the rows has a stream of its own, which stops by itself if the pass is suspended and dropped.

  alias ExArrow.{Dataset, Query, RecordBatch}

  # Counting reads every file's footer before the first row can be shown.
  @most_counted_files 256

  @type metadata :: %{required(:columns) => [String.t()], optional(:count) => non_neg_integer()}

  @spec init(Query.source()) :: {:rows, metadata(), Enumerable.t()}
  def init(%Dataset{} = dataset), do: init(ExArrow.Error.unwrap!(Dataset.scanner(dataset)))

  def init(source) do
    names = Query.names(source)
    rows = source |> ExArrow.rows() |> Stream.map(&values(&1, names))

    case count(source) do
      nil -> {:rows, %{columns: names}, rows}
      count -> {:rows, %{columns: names, count: count}, rows}
    end
  end

  defp values(row, names), do: Enum.map(names, &Map.fetch!(row, &1))

  defp count(%RecordBatch{} = batch), do: RecordBatch.num_rows(batch)

  defp count(source) do
    if files(Query.from(source).plan) <= @most_counted_files, do: Query.nrow(source)
  rescue
    # The rows before a bad file can still be shown, and reaching it raises the error.
    ExArrow.Error -> nil
  end

  defp files(%Dataset{fragments: fragments}), do: length(fragments)
  defp files(plan) when is_tuple(plan), do: files(Tuple.to_list(plan))
  defp files([part | parts]), do: files(part) + files(parts)
  defp files(_argument), do: 0
end
