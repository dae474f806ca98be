defmodule Bench.Scans do
  @moduledoc "Tasks that need only a scanner."

  alias Bench.{Inputs, Result}
  alias ExArrow.Scanner

  @spec scan(Inputs.request()) :: Result.t()
  def scan(%{first_batch: true} = request), do: {:first_batch, Inputs.scanner(request)}
  def scan(request), do: {:batches, Inputs.scanner(request)}

  @spec rows(Inputs.request()) :: Result.t()
  def rows(request), do: {:rows, request |> Inputs.scanner() |> ExArrow.rows()}

  @spec count_rows(Inputs.request()) :: Result.t()
  def count_rows(request),
    do: {:count, request |> Inputs.scanner() |> Scanner.count_rows() |> Result.ok!()}
end
