defmodule ExArrow.Application do
  @moduledoc false
  # A release loads the native library as it starts, so that a bad library or configuration stops
  # the boot and not a request. Elsewhere, the first call loads it.
  use Application

  @impl true
  def start(_type, _args) do
    with :ok <- if(:code.get_mode() == :embedded, do: ExArrow.Native.Loader.load(), else: :ok) do
      Supervisor.start_link([], strategy: :one_for_one)
    end
  end
end
