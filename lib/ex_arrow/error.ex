defmodule ExArrow.Error do
  @moduledoc """
  Raised where a function gives a bare value and cannot return `{:error, message}`: by `!`
  functions, by conversions, and while enumerating.
  """
  defexception [:message]

  @type t :: %__MODULE__{message: String.t()}

  @typedoc "A value, or a message that names the file, column or option at fault."
  @type result(value) :: {:ok, value} | {:error, String.t()}

  @doc false
  @spec unwrap!(result(value), module()) :: value when value: term()
  def unwrap!(result, exception \\ __MODULE__)
  def unwrap!({:ok, value}, _exception), do: value
  def unwrap!({:error, message}, exception), do: raise(exception, message)

  # Every refusal of an argument goes through this or `expected!/2`, and never through a missing
  # function clause, whose stack trace would hold the arguments whole.
  @doc false
  @spec expected(String.t(), term()) :: {:error, String.t()}
  def expected(what, got), do: {:error, expectation(what, got)}

  @doc false
  @spec expected!(String.t(), term()) :: no_return()
  def expected!(what, got), do: raise(ArgumentError, expectation(what, got))

  defp expectation(what, got), do: "expected #{what}, got: #{ExArrow.Error.Outline.of(got)}"

  # Maps a list, stopping at the first error.
  @doc false
  @spec map_ok([item], (item -> result(value))) :: result([value])
        when item: term(), value: term()
  def map_ok(list, fun), do: map_ok(list, fun, [])

  defp map_ok([], _fun, done), do: {:ok, Enum.reverse(done)}

  defp map_ok([item | rest], fun, done) do
    with {:ok, value} <- fun.(item), do: map_ok(rest, fun, [value | done])
  end
end
