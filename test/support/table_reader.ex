defmodule ExArrow.Test.TableReader do
  @moduledoc "Makes the `Table.Reader` protocol available to tests."

  @implementation Path.expand("../../lib/ex_arrow/table_reader/implementation.ex", __DIR__)

  @doc """
  Calls `Table.Reader.init/1`. Where the `table` package is not installed, it first defines a
  protocol of that name, and compiles the library's implementation against it.
  """
  @spec init(term()) :: term()
  def init(source) do
    :global.trans({__MODULE__, self()}, &install/0, [node()])
    Function.capture(Table.Reader, :init, 1).(source)
  end

  defp install do
    unless Code.ensure_loaded?(Table.Reader) do
      # A quoted `def` would stay bound to Kernel's, which `defprotocol` has to replace.
      Code.compile_string("defprotocol Table.Reader, do: def(init(tabular))")
      Code.compile_file(@implementation)
    end
  end
end
