defmodule ExArrow.Delta.Positions do
  @moduledoc false
  # The `:rows` option of a delete. Ranges are not expanded, so a huge one costs nothing here.

  alias ExArrow.Error

  @typedoc "The lowest position, the highest, and the step between them."
  @type span :: {non_neg_integer(), non_neg_integer(), pos_integer()}

  # Native code counts in 64 bits.
  @highest 2 ** 63 - 1

  @spec cast(term()) :: Error.result([span()]) | :error
  def cast(%Range{} = range), do: cast([range])

  def cast(positions) do
    if Enumerable.impl_for(positions),
      do: positions |> Enum.reject(&empty?/1) |> Error.map_ok(&span/1),
      else: :error
  end

  defp empty?(item), do: is_struct(item, Range) and Range.size(item) == 0

  defp span(position) when is_integer(position), do: checked(position, position, 1)

  defp span(%Range{first: first, step: step} = range) do
    last = first + (Range.size(range) - 1) * step
    checked(min(first, last), max(first, last), min(abs(step), @highest))
  end

  defp span(other), do: Error.expected("option :rows to hold integers or ranges", other)

  defp checked(low, _high, _step) when low < 0, do: out_of_range(low)
  defp checked(_low, high, _step) when high > @highest, do: out_of_range(high)
  defp checked(low, high, step), do: {:ok, {low, high, step}}

  defp out_of_range(position),
    do: {:error, "position #{position} in option :rows is out of range"}
end
