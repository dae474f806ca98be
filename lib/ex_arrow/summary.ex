defmodule ExArrow.Summary do
  @moduledoc false
  # The `#Module<key: value>` form in which plans and streams are inspected.

  import Inspect.Algebra

  alias ExArrow.Schema

  @doc "Shows the entries that are not `nil`; a schema as its names and types."
  @spec doc(module(), keyword(), Inspect.Opts.t()) :: Inspect.Algebra.t()
  def doc(module, entries, opts) do
    shown = for {key, value} <- entries, value != nil, do: concat("#{key}: ", value(value, opts))
    container_doc("##{inspect(module)}<", shown, ">", opts, &keep/2, break: :strict)
  end

  defp value(%Schema{} = schema, opts), do: Schema.to_doc(schema, opts)
  defp value(term, opts), do: to_doc(term, opts)

  defp keep(doc, _opts), do: doc
end
