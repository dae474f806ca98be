defmodule ExArrow.Compute.Syntax.Name do
  @moduledoc false
  # Stands in the syntax tree of parsed text wherever code has an atom, since atoms are never freed.

  defstruct [:text]

  @type t :: %__MODULE__{text: String.t()}

  defguard is_name(term)
           when (is_atom(term) and term not in [nil, true, false]) or is_struct(term, __MODULE__)

  @spec encode(String.t(), keyword()) :: {:ok, t()}
  def encode(text, _place), do: {:ok, %__MODULE__{text: text}}

  @spec text(t() | atom()) :: String.t()
  def text(%__MODULE__{text: text}), do: text
  def text(atom) when is_atom(atom), do: Atom.to_string(atom)

  @doc "The one of `atoms` that the name spells, or nil."
  @spec among(t() | atom(), [atom()]) :: atom() | nil
  def among(name, atoms), do: Enum.find(atoms, &(Atom.to_string(&1) == text(name)))
end
