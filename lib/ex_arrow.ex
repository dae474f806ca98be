defmodule ExArrow do
  @moduledoc """
  Scans, queries and writes columnar data, in parallel and in bounded memory.

    * `ExArrow.Dataset` opens files as one table.
    * `ExArrow.Scanner` picks its columns and rows, and gives `ExArrow.RecordBatch`es.
    * `ExArrow.Query` groups, joins and sorts it, lazily.
    * `rows/2` turns any of their results into maps.

  ## Configuration

  `config :ex_arrow` is read once: at first use or, in a release, when the application starts.
  The defaults follow the cores and memory that the operating system lets the VM use;
  `settings/0` shows them.

  #{ExArrow.Config.docs()}
  """
  alias ExArrow.{Native, Options, RecordBatch}

  @doc """
  A lazy stream of maps, one for each row of a batch or of any enumerable of batches: a scanner,
  a query, a stream or a list.

  #{Options.docs(RecordBatch.row_options())}

  ## Example

      iex> {:ok, batch} = ExArrow.RecordBatch.from_map(%{"id" => [1, 2]})
      iex> [batch, batch] |> ExArrow.rows(keys: :atoms) |> Enum.take(3)
      [%{id: 1}, %{id: 2}, %{id: 1}]

  An `ExArrow.Stream`'s cursor moves by whole batches, so halting within a batch passes over the
  rest of its rows.
  """
  @spec rows(Enumerable.t() | RecordBatch.t(), keyword()) :: Enumerable.t()
  def rows(batches, opts \\ [])
  def rows(%RecordBatch{} = batch, opts), do: rows([batch], opts)

  def rows(batches, opts) do
    unless Enumerable.impl_for(batches) do
      ExArrow.Error.expected!("a scanner, a query, a stream or a list of batches", batches)
    end

    ExArrow.Rows.stream(batches, Options.validate!(opts, RecordBatch.row_options()).keys)
  end

  @doc """
  Streams a scanner, a query, a stream or any enumerable of batches into one file, local or
  `s3://`, or into one table of a local SQLite database. The extension tells the format.

  Nothing shows until the file is whole. [Writing](writing.md) has the guarantees and limits.

  ## Options

  #{Options.docs(ExArrow.Write.options(:file))}
  """
  @spec write(Enumerable.t() | RecordBatch.t() | ExArrow.Dataset.t(), String.t(), keyword()) ::
          ExArrow.Error.result(%{rows: non_neg_integer(), files: [String.t()]})
  def write(batches, path, opts \\ []), do: ExArrow.Write.to_path(:file, batches, path, opts)

  @doc """
  Native memory in bytes, by use. `:erlang.memory/0` does not include it.

      iex> ExArrow.memory() |> Map.keys() |> Enum.sort()
      [:batches, :footer_cache, :page_cache, :queries, :readahead, :total, :writers]
  """
  @spec memory() :: %{atom() => non_neg_integer()}
  defdelegate memory, to: Native

  @doc """
  Empties the footer and page caches. A changed file is noticed without this.

      iex> ExArrow.clear_cache()
      :ok
  """
  @spec clear_cache() :: :ok
  defdelegate clear_cache, to: Native

  @doc """
  The configuration in force, with the defaults filled in.

      iex> ExArrow.settings() |> Map.keys() |> Enum.sort()
      [:cache_bytes, :memory_limit, :spill_dir, :threads]
  """
  @spec settings() :: %{atom() => term()}
  defdelegate settings, to: Native
end
