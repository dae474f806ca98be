defmodule ExArrow.Application do
  @moduledoc false
  # A release loads every module before it reads config/runtime.exs. So there the native library,
  # which takes its configuration once, waits for the application to start.
  use Application

  @impl true
  def start(_type, _args) do
    with :ok <- if(:code.get_mode() == :embedded, do: ExArrow.Native.load_library(), else: :ok) do
      Supervisor.start_link([], strategy: :one_for_one)
    end
  end
end
