defmodule ExArrow.Config do
  @moduledoc false
  # `config :ex_arrow`, read once, when the native library is loaded.

  alias ExArrow.Options

  @options [
    threads: [type: :pos_integer, doc: "Worker threads, shared by all scans and queries."],
    memory_limit: [type: :pos_integer, doc: "Bytes that all work on the node shares."],
    cache_bytes: [type: :non_neg_integer, doc: "Bytes for cached footers and pages."],
    spill_dir: [type: :path, doc: "Where queries put what does not fit in memory."]
  ]

  @spec docs() :: String.t()
  def docs, do: Options.docs(@options)

  @spec read() :: ExArrow.Error.result(map())
  def read do
    with {:error, message} <- Options.validate(Application.get_all_env(:ex_arrow), @options) do
      {:error, "config :ex_arrow: " <> message}
    end
  end
end
