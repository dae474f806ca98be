defmodule ExArrow.Collector do
  @moduledoc false
  # The garbage collector sees a batch as a few words, so a process that allocates little would
  # keep gigabytes of dead batches. Each process counts the bytes of the batches that it meets,
  # and collects itself when they outweigh the cost of a collection, which grows with its heap.

  alias ExArrow.{Native, RecordBatch}

  @mib 1024 * 1024
  @least 4 * @mib
  # A full collection is negligible beside the work of making this many times the heap in batches.
  @cheap_ratio 64
  @minor_after 32 * @mib
  @promoted_allowance 64 * @mib

  # {bytes since any collection, bytes before that since the last full one, the last batch's hash}
  @fresh {0, 0, nil}

  @doc "Counts a batch against the calling process, once for any run of uses."
  @spec track(RecordBatch.t()) :: RecordBatch.t()
  def track(%{resource: resource, bytes: bytes} = batch) do
    # A hash, because remembering the resource would keep it alive.
    id = :erlang.phash2(resource)

    with {_young, _old, last} = counts when last != id <- Process.get(__MODULE__, @fresh) do
      {young, old, _last} = collect(counts)
      Process.put(__MODULE__, {young + bytes, old, id})
    end

    batch
  end

  @doc "Collects if it is due. Before waiting for a batch, this frees the previous one for reuse."
  @spec settle() :: :ok
  def settle do
    Process.put(__MODULE__, collect(Process.get(__MODULE__, @fresh)))
    :ok
  end

  defp collect({young, _old, _last} = counts) when young < @least, do: counts

  defp collect({young, old, last} = counts) do
    {:total_heap_size, words} = Process.info(self(), :total_heap_size)
    heap = words * :erlang.system_info(:wordsize)

    cond do
      young + old >= heap * @cheap_ratio -> major(last)
      young < @minor_after -> counts
      true -> minor(young + old, heap + @promoted_allowance, last)
    end
  end

  # A minor collection skips a large old heap, but also the batches that were promoted to it.
  # The node's own count says whether enough of them can be there to be worth a full one.
  defp minor(bytes, allowance, last) do
    :erlang.garbage_collect(self(), type: :minor)

    if bytes >= allowance and Native.memory().batches >= allowance,
      do: major(last),
      else: {0, bytes, last}
  end

  defp major(last) do
    :erlang.garbage_collect()
    {0, 0, last}
  end
end
