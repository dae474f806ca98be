defmodule ExArrow.Test.Samples do
  @moduledoc "Small datasets that pyarrow writes once for the whole test run. Tests only read them."

  alias ExArrow.{Dataset, RecordBatch, Scanner}
  alias ExArrow.Test.Python

  @write """
  import os, sys
  import pyarrow as pa, pyarrow.parquet as pq

  def place(*parts):
      path = os.path.join(sys.argv[1], *parts)
      os.makedirs(os.path.dirname(path), exist_ok=True)
      return path

  for year, ids in [(2025, [1, 2, 3]), (2026, [4, 5, 6])]:
      table = pa.table({"id": ids, "total": [10.0 * i for i in ids]})
      pq.write_table(table, place("sales", f"year={year}", "part-0.parquet"))

  for file in range(6):
      ids = range(100 * file, 100 * file + 100)
      table = pa.table({
          "id": ids,
          "amount": [i * 1.5 for i in ids],
          "name": [None if i % 10 == 0 else f"n{i % 7}" for i in ids],
      })
      key, name = f"year={2024 + file // 2}", f"part-{file % 2}"
      pq.write_table(table, place("events", key, name + ".parquet"), row_group_size=25)
      with pa.ipc.new_file(place("events_ipc", key, name + ".arrow"), table.schema) as writer:
          writer.write_table(table, max_chunksize=25)

  pq.write_table(pa.table({"id": range(200_000)}), place("big.parquet"),
                 row_group_size=5_000, compression="none", use_dictionary=False)
  ones = pa.repeat(1, 1_000_000)
  pq.write_table(pa.table({c: ones for c in "abcd"}), place("ones.parquet"), row_group_size=125_000)
  """

  @doc "The dataset of the documentation's examples."
  @spec sales() :: String.t()
  def sales, do: path("sales")

  @doc """
  The path of a sample:

    * `"events"` - ids 0..599 as `event/1` gives them, in `year=2024..2026/part-0..1.parquet`,
      each with four row groups of 25.
    * `"events_ipc"` - the same as Arrow IPC files.
    * `"big.parquet"` - ids 0..199,999 in 40 row groups, uncompressed.
    * `"ones.parquet"` - a tiny file that decodes to 32 MB.
  """
  @spec path(String.t()) :: String.t()
  def path(name), do: Path.join(:persistent_term.get(__MODULE__, nil) || write_once(), name)

  @doc "The row of `\"events\"` that has this id."
  @spec event(non_neg_integer()) :: map()
  def event(id) do
    name = if rem(id, 10) != 0, do: "n#{rem(id, 7)}"
    %{"id" => id, "amount" => id * 1.5, "name" => name, "year" => 2024 + div(id, 200)}
  end

  @doc "Copies `\"events\"` into a directory, for a test that damages it. Gives the files in order."
  @spec copy_events(String.t()) :: [String.t()]
  def copy_events(directory) do
    File.cp_r!(path("events"), directory)
    for year <- 2024..2026, part <- 0..1, do: "#{directory}/year=#{year}/part-#{part}.parquet"
  end

  @spec scanner!(String.t(), keyword()) :: Scanner.t()
  def scanner!(path, opts \\ []),
    do: ExArrow.Error.unwrap!(Scanner.new(Dataset.open!(path), opts))

  @spec stream!(String.t(), keyword()) :: ExArrow.Stream.t()
  def stream!(path, opts \\ []),
    do: ExArrow.Error.unwrap!(Scanner.to_stream(scanner!(path, opts)))

  @doc "The `id` column of some batches."
  @spec ids(Enumerable.t()) :: [integer()]
  def ids(batches), do: Enum.flat_map(batches, &RecordBatch.column(&1, "id"))

  defp write_once do
    :global.trans(
      {__MODULE__, self()},
      fn -> :persistent_term.get(__MODULE__, nil) || write() end,
      [node()]
    )
  end

  defp write do
    root = Path.join(System.tmp_dir!(), "ex_arrow_samples_#{System.pid()}")
    System.at_exit(fn _status -> File.rm_rf(root) end)
    Python.run!(@write, [root])
    :persistent_term.put(__MODULE__, root)
    root
  end
end
