defmodule ExArrow.Native.Loader do
  @moduledoc false
  # Loads the native library into `ExArrow.Native`. This is a module of its own so that a process
  # that waits for an old version of that one to be let go is not itself holding it.

  alias ExArrow.{Error, Native}

  @doc "Loads the library, and makes the call that met a stub."
  @spec first_call(atom(), [term()]) :: term()
  def first_call(name, args) do
    # Loading replaces the stubs, so meeting one twice in a call means that the library lacks it.
    if Process.put(__MODULE__, :loading),
      do: raise(Error, "ExArrow's native library is of another version")

    with {:error, message} <- load(), do: raise(Error, message)
    apply(Native, name, args)
  after
    Process.delete(__MODULE__)
  end

  @spec load() :: :ok | {:error, String.t()}
  def load do
    purge_old_version()

    case Native.load_library() do
      {:error, {:reload, _already_loaded}} -> :ok
      {:error, {_reason, text}} -> {:error, "ExArrow's native library did not load: #{text}"}
      loaded_or_misconfigured -> loaded_or_misconfigured
    end
  end

  # Recompiling leaves a deleted version, which has the library until its last call returns.
  defp purge_old_version do
    unless :code.soft_purge(Native) do
      Process.sleep(1)
      purge_old_version()
    end
  end
end
