# The `table` package is optional.
if Code.ensure_loaded?(Table.Reader) do
  defimpl Table.Reader,
    for: [ExArrow.Dataset, ExArrow.Query, ExArrow.RecordBatch, ExArrow.Scanner] do
    def init(source), do: ExArrow.TableReader.init(source)
  end
end
