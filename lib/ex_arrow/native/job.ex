defmodule ExArrow.Native.Job do
  @moduledoc false
  # Work that does IO runs on native threads and answers by message, so that it holds no scheduler.

  alias ExArrow.Native

  @doc "Starts a job with a fresh reference and waits, without a timeout, for its result."
  @spec run((reference() -> Native.job())) :: term()
  def run(start) do
    ref = make_ref()

    with {:ok, job} <- start.(ref) do
      receive do
        {^ref, result} ->
          # Dropping the job cancels it. Using it here keeps it alive exactly while we wait.
          Native.job_cancel(job)
          result
      end
    end
  end
end
