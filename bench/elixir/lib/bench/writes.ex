defmodule Bench.Writes do
  @moduledoc "Tasks that write to the request's target. Each gives the rows that it changed."

  alias Bench.{Inputs, Result}
  alias ExArrow.{Dataset, Delta}

  @spec write(Inputs.request()) :: Result.t()
  def write(request) do
    options = [partition_by: [request.key], compression: :snappy]
    request |> Inputs.scanner() |> Dataset.write(request.target, options) |> rows()
  end

  @spec delta_write(Inputs.request()) :: Result.t()
  def delta_write(request),
    do: request |> Inputs.scanner() |> Delta.write(request.target) |> rows()

  @spec delta_append(Inputs.request()) :: Result.t()
  def delta_append(request),
    do: [Inputs.batch(request)] |> Delta.write(request.target, mode: :append) |> rows()

  @spec delta_delete(Inputs.request()) :: Result.t()
  def delta_delete(request),
    do: request.target |> Delta.delete(where: Inputs.expression(request.filter)) |> rows()

  defp rows(outcome), do: {:count, Result.ok!(outcome).rows}
end
