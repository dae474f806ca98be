defmodule ExArrow.Test.Large do
  @moduledoc """
  Seeded tests on inputs that are large enough for the native shortcuts.

  `EX_ARROW_LARGE_ROUNDS` sets how often each test draws its cases, and `EX_ARROW_LARGE_SEED` the
  first round's seed. A failure names its seed.
  """

  import ExUnit.Assertions

  alias ExArrow.{Query, RecordBatch}
  alias ExArrow.Test.{Peers, Scan}

  @doc "Calls `round` with an empty directory below `dir`, and `:rand` seeded, for each seed."
  @spec rounds(Path.t(), (Path.t() -> term)) :: :ok
  def rounds(dir, round) do
    first = setting("SEED")

    Enum.each(first..(first + setting("ROUNDS") - 1), fn seed ->
      :rand.seed(:exsss, {seed, 0, 0})
      own = Path.join(dir, "#{seed}")
      File.mkdir_p!(own)

      try do
        round.(own)
      rescue
        error ->
          IO.puts(:stderr, "failed with EX_ARROW_LARGE_SEED=#{seed}, files in #{own}")
          reraise error, __STACKTRACE__
      end

      File.rm_rf!(own)
    end)
  end

  defp setting(name), do: String.to_integer(System.get_env("EX_ARROW_LARGE_#{name}", "1"))

  @doc "Calls a Python function, given as `module.name`, with a random generator and `args`."
  @spec draw!(String.t(), keyword) :: term
  def draw!(function, args) do
    [module, _name] = String.split(function, ".")

    Peers.eval!(
      "import numpy, #{module}; result = #{function}(numpy.random.default_rng(seed), **args)",
      seed: :rand.uniform(2 ** 32),
      args: Map.new(args)
    )
  end

  @doc """
  Asserts that a query, a batch or a batch's IPC bytes hold the rows that DuckDB gives for `sql`.

  In `sql`, `$name` is the Parquet file `name.parquet` in `dir`. The order counts unless `ordered: false`.
  """
  @spec assert_rows(struct | binary, Path.t(), String.t(), keyword) :: true
  def assert_rows(result, dir, sql, opts \\ []) do
    path = Path.join(dir, "result.arrows")
    File.write!(path, ipc(result))
    quoted = String.replace(dir, "'", "''")

    difference =
      Peers.eval!("import large_oracle; result = large_oracle.difference(path, sql, ordered)",
        path: path,
        sql: Regex.replace(~r/\$(\w+)/, sql, fn _, name -> "'#{quoted}/#{name}.parquet'" end),
        ordered: Keyword.get(opts, :ordered, true)
      )

    assert difference == nil, "#{difference}\n#{sql}"
  end

  defp ipc(%Query{} = query), do: ipc(Query.collect(query))
  defp ipc(%RecordBatch{} = batch), do: RecordBatch.to_ipc(batch)
  defp ipc(bytes), do: bytes

  @doc "A query over a file, which comes in batches of at most `batch_size` rows."
  @spec from(Path.t(), pos_integer | nil) :: Query.t()
  def from(path, batch_size \\ nil), do: Query.from(Scan.scanner!(path, batch_size: batch_size))

  @doc "The IPC bytes of each scan of a file. Each must give a row."
  @spec scans(Path.t(), [keyword]) :: [binary]
  def scans(path, scans), do: for(opts <- scans, do: path |> Scan.run!(opts) |> whole() |> ipc())

  @doc "The batches of a finished scan as one."
  @spec whole(%{:batches => [struct], optional(atom) => term}) :: RecordBatch.t()
  def whole(%{batches: batches}) do
    {:ok, batch} = RecordBatch.concat(batches)
    batch
  end
end
