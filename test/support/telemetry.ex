defmodule ExArrow.Test.Telemetry do
  @moduledoc "Makes `:telemetry` available to tests, and forwards its events."

  @doc "Starts the real `:telemetry`, or defines a stand-in where it is not installed."
  @spec install() :: :ok
  def install do
    if Code.ensure_loaded?(:telemetry) do
      {:ok, _apps} = Application.ensure_all_started(:telemetry)
    else
      {:ok, _pid} = Agent.start(&new_table/0)
      Module.create(:telemetry, delegates(), __ENV__)
    end

    :ok
  end

  @doc """
  Sends the calling test `{event, measurements, metadata}` for each event whose metadata passes
  `keep?`, until it ends. Tests run concurrently, so each must pick out its own events.
  """
  @spec forward([[atom()]], (map() -> boolean())) :: :ok
  def forward(events, keep?) do
    {id, telemetry} = {make_ref(), &Function.capture(:telemetry, &1, &2)}
    :ok = telemetry.(:attach_many, 4).(id, events, &__MODULE__.send_event/4, {self(), keep?})
    ExUnit.Callbacks.on_exit(fn -> telemetry.(:detach, 1).(id) end)
  end

  @doc false
  def send_event(event, measurements, metadata, {pid, keep?}) do
    if keep?.(metadata), do: send(pid, {event, measurements, metadata})
  end

  @doc false
  def attach(id, event, handler, config), do: attach_many(id, [event], handler, config)

  @doc false
  def attach_many(id, events, handler, config) do
    :ets.insert(__MODULE__, Enum.map(events, &{&1, id, handler, config}))
    :ok
  end

  @doc false
  def detach(id) do
    :ets.select_delete(__MODULE__, [
      {{:_, :"$1", :_, :_}, [{:"=:=", :"$1", {:const, id}}], [true]}
    ])

    :ok
  end

  @doc false
  def execute(event, measurements, metadata) do
    for {_event, id, handler, config} <- :ets.lookup(__MODULE__, event) do
      try do
        handler.(event, measurements, metadata, config)
      catch
        # As the real one does: a handler's failure must not reach the code that emits.
        _kind, _reason -> detach(id)
      end
    end

    :ok
  end

  defp new_table, do: :ets.new(__MODULE__, [:named_table, :public, :duplicate_bag])

  defp delegates do
    quote do
      defdelegate attach(id, event, handler, config), to: unquote(__MODULE__)
      defdelegate attach_many(id, events, handler, config), to: unquote(__MODULE__)
      defdelegate detach(id), to: unquote(__MODULE__)
      defdelegate execute(event, measurements, metadata), to: unquote(__MODULE__)
    end
  end
end
