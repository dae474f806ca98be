defmodule ExArrow.Query.Plan do
  @moduledoc false
  # Reads a plan: a tuple of a verb, its input or inputs, and its arguments.

  alias ExArrow.{Error, RecordBatch}

  @type t :: tuple()

  @doc "The verbs from the first source to the end, without those of the other inputs."
  @spec verbs(t()) :: [atom()]
  def verbs(plan), do: verbs(plan, [])

  defp verbs({:group_by, input, []}, later), do: verbs(input, [:ungroup | later])

  defp verbs(plan, later) do
    case inputs(plan) do
      [] -> later
      [first | _others] -> verbs(first, [elem(plan, 0) | later])
    end
  end

  @doc "The roots of the datasets that it reads."
  @spec roots(t()) :: [String.t()]
  def roots(plan), do: for(dataset <- datasets(plan), uniq: true, do: dataset.root)

  @spec datasets(t()) :: [ExArrow.Dataset.t()]
  def datasets(plan), do: for({:scan, scan} <- sources(plan), do: elem(scan, 0))

  @doc "The plan, unless it holds a batch of another node."
  @spec local(t()) :: Error.result(t())
  def local(plan) do
    resources = for {:batch, resource} <- sources(plan), do: resource
    as_batch = &%RecordBatch{resource: &1, num_rows: 0, num_columns: 0, bytes: 0}

    case Enum.find(resources, &(node(&1) != node())) do
      nil -> {:ok, plan}
      foreign -> RecordBatch.resource(as_batch.(foreign))
    end
  end

  defp sources(plan) do
    case inputs(plan) do
      [] -> [plan]
      inputs -> Enum.flat_map(inputs, &sources/1)
    end
  end

  defp inputs({source, _data}) when source in [:scan, :batch], do: []
  defp inputs({:bind_rows, inputs}), do: inputs
  defp inputs({:join, left, right, _keys, _how, _nils_equal}), do: [left, right]
  defp inputs(plan), do: [elem(plan, 1)]
end
