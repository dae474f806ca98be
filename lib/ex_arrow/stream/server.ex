defmodule ExArrow.Stream.Server do
  @moduledoc false
  # Owns a native stream. It pulls only while a consumer waits, and a pull never blocks: it
  # answers `:pending`, and a worker sends `:ex_arrow_ready`. So the process always answers.
  use GenServer

  alias ExArrow.{Native, Telemetry}
  alias ExArrow.Stream.Chunk

  @hibernate_after 1_000
  @stats_counters [:fragments_scanned, :row_groups_selected, :row_groups_skipped]

  # `:outcome` is nil while running, then `{reply, counters}`. `:rows` leaves out the chunk's.
  defstruct [:resource, :span, :stats, :chunk, :outcome, rows: 0, waiting: :queue.new()]

  @typedoc """
  `:next` takes a batch. `:lease` also gives the chunk that it came from, if that has more.
  `:opened_stats` waits, as they do, until the stream has something to give, and takes nothing.
  """
  @type request :: :next | :lease | :opened_stats | :stats | :close

  @doc "Starts the process, unlinked. It stops once no other process holds the guard."
  @spec start(Native.resource(), Telemetry.span(), map()) :: {pid(), guard :: Native.resource()}
  def start(resource, span, stats) do
    ref = make_ref()
    state = %__MODULE__{resource: resource, span: span, stats: stats}

    {:ok, pid} =
      GenServer.start(__MODULE__, {self(), ref, state}, hibernate_after: @hibernate_after)

    receive do: ({^ref, guard} -> {pid, guard})
  end

  @impl true
  def init({creator, ref, state}) do
    # The guard is made here so that a creator that is killed meanwhile leaves no process behind.
    send(creator, {ref, Native.guard_new(self())})
    {:ok, state, {:continue, :collect}}
  end

  # The heap is tiny, and a dead reference on it would keep a guard or a batch alive.
  @impl true
  def handle_continue(:collect, state) do
    :erlang.garbage_collect()
    {:noreply, state}
  end

  @impl true
  def handle_call(:stats, _from, state), do: {:reply, stats(state), state}
  def handle_call(:close, _from, state), do: {:stop, :normal, :ok, finish(state, :closed)}

  def handle_call(request, from, state) when request in [:next, :lease, :opened_stats] do
    state = %{state | waiting: :queue.in({request, from}, state.waiting)}
    {:noreply, serve(state), {:continue, :collect}}
  end

  @impl true
  def handle_cast(:expect_all, state) do
    if state.resource, do: Native.stream_expect_all(state.resource)
    {:noreply, state}
  end

  @impl true
  def handle_info(:ex_arrow_ready, state), do: {:noreply, serve(state), {:continue, :collect}}
  def handle_info(:ex_arrow_abandoned, state), do: {:stop, :normal, finish(state, :abandoned)}
  def handle_info(_other, state), do: {:noreply, state}

  defp serve(state) do
    state = drop_spent(state)

    case :queue.out(state.waiting) do
      {:empty, _waiting} ->
        state

      {{:value, {request, from}}, waiting} ->
        cond do
          dead?(from) -> serve(%{state | waiting: waiting})
          state.chunk == nil and state.outcome == nil -> pull(state)
          answer(request, from, state) -> serve(%{state | waiting: waiting})
          true -> serve(state)
        end
    end
  end

  # A consumer that died while it waited must not take a batch with it.
  defp dead?({pid, _tag}), do: node(pid) == node() and not Process.alive?(pid)

  defp pull(state) do
    case Native.stream_pull(state.resource) do
      {:batches, items} -> serve(%{state | chunk: Chunk.new(items)})
      :pending -> state
      :done -> serve(finish(state, :ok))
      {:error, _message} = error -> serve(finish(state, error))
    end
  end

  # Gives nil, and no answer, if a lease holder has just taken the chunk's last batch.
  defp answer(:opened_stats, from, %{outcome: {{:error, _} = error, _counters}}),
    do: GenServer.reply(from, error)

  defp answer(:opened_stats, from, state), do: GenServer.reply(from, stats(state))
  defp answer(_request, from, %{outcome: {reply, _counters}}), do: GenServer.reply(from, reply)

  defp answer(request, {pid, _tag} = from, %{chunk: chunk}) do
    if item = Chunk.claim(chunk) do
      lease? = request == :lease and node(pid) == node() and not Chunk.spent?(chunk)
      GenServer.reply(from, {:batch, item, if(lease?, do: chunk)})
    end
  end

  defp drop_spent(%{chunk: nil} = state), do: state
  defp drop_spent(state), do: if(Chunk.spent?(state.chunk), do: drop_chunk(state), else: state)

  defp drop_chunk(%{chunk: nil} = state), do: state
  defp drop_chunk(state), do: %{state | chunk: nil, rows: state.rows + Chunk.revoke(state.chunk)}

  # Only the first ending counts, which makes the stop event happen exactly once.
  defp finish(%{outcome: nil} = state, ending) do
    counters = Native.stream_counters(state.resource)
    Native.stream_close(state.resource)

    {reply, metadata} =
      case ending do
        {:error, message} -> {ending, %{status: :error, error: message}}
        status -> {nil, %{status: status}}
      end

    state = %{drop_chunk(state) | outcome: {reply, counters}, resource: nil}
    measurements = Map.put(counters, :rows_emitted, state.rows)
    Telemetry.stop(state.span, measurements, Map.put(metadata, :stats, stats(state)))
    state
  end

  defp finish(state, _ending), do: state

  defp stats(state) do
    rows = state.rows + if(state.chunk, do: Chunk.claimed_rows(state.chunk), else: 0)

    state.stats
    |> Map.merge(Map.take(counters(state), @stats_counters))
    |> Map.put(:rows_emitted, rows)
  end

  defp counters(%{outcome: {_reply, counters}}), do: counters
  defp counters(state), do: Native.stream_counters(state.resource)
end
