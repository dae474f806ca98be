defmodule ExArrow.Telemetry do
  @moduledoc false
  # Emits events when the host application has `:telemetry`. docs/telemetry.md lists them.

  @opaque span :: {prefix :: [atom()], started :: integer(), metadata :: map()}

  @doc "Emits `prefix ++ [:start]`; the prefix is complete, as in `[:ex_arrow, :query]`."
  @spec start([atom()], map()) :: span()
  def start(prefix, metadata) do
    now = System.monotonic_time()
    metadata = Map.put(metadata, :telemetry_span_context, make_ref())
    emit(prefix ++ [:start], %{system_time: System.system_time(), monotonic_time: now}, metadata)
    {prefix, now, metadata}
  end

  @doc "Emits the span's `:stop`, adding the times and the start's metadata."
  @spec stop(span(), map(), map()) :: :ok
  def stop({prefix, started, start_metadata}, measurements, metadata) do
    now = System.monotonic_time()
    measurements = Map.merge(measurements, %{duration: now - started, monotonic_time: now})
    emit(prefix ++ [:stop], measurements, Map.merge(start_metadata, metadata))
  end

  @spec emit([atom()], map(), map()) :: :ok
  def emit(event, measurements, metadata), do: execute(:telemetry, event, measurements, metadata)

  # The module is an argument so that neither the compiler nor Dialyzer expects it to exist.
  # Attaching a handler loads it, so there is no need to search the code path.
  defp execute(module, event, measurements, metadata) do
    if function_exported?(module, :execute, 3), do: module.execute(event, measurements, metadata)
    :ok
  end
end
