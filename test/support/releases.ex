defmodule ExArrow.Test.Releases do
  @moduledoc "Reads and writes with old and new releases of Polars, DuckDB and pyarrow."

  alias ExArrow.Test.{EveryType, Peers}

  @type t :: {Peers.peer(), library :: :polars | :duckdb | :pyarrow}
  @type form :: :parquet | :ipc_file | :ipc_stream | :csv | :ndjson
  @type comparison :: {column :: String.t(), sign :: String.t(), number}

  @spec old() :: [t]
  def old, do: [oldest: :polars, polars_1_41: :polars, oldest: :duckdb, oldest: :pyarrow]

  @spec all() :: [t]
  def all, do: old() ++ [newest: :polars, newest: :duckdb, newest: :pyarrow]

  @doc "A name for the titles of tests."
  @spec name(t) :: String.t()
  def name({:polars_1_41, :polars}), do: "polars 1.41"
  def name({age, library}), do: "the #{age} #{library}"

  @doc "The columns of `ExArrow.Test.EveryType` that every release holds without changing a value."
  @spec columns() :: [Peers.column()]
  def columns, do: Enum.filter(EveryType.columns(), &held?(elem(&1, 1)))

  # Structs are left out since Polars 1.0 has no nil struct.
  defp held?({:timestamp, unit, _zone}), do: unit == :microsecond
  defp held?({:time64, unit}), do: unit == :microsecond
  defp held?({:list, type}), do: held?(type)
  defp held?(type) when is_tuple(type), do: elem(type, 0) == :decimal128
  defp held?(type), do: type not in [:null, :float16, :date64]

  @doc """
  Gives each column's name and values. Parquet may be a directory with Hive keys, and may have a
  comparison, which the library pushes into its scan.
  """
  @spec read!(t, Path.t(), form, comparison | nil) :: [{String.t(), list}]
  def read!({peer, library}, path, form, where \\ nil) do
    code = "import any_release; result = any_release.read(library, path, form, where)"
    stream = Peers.eval_in!(peer, code, library: library, path: path, form: form, where: where)

    Peers.eval!(
      """
      from external_terms import to_bytes
      result = columns(pa.ipc.open_stream(to_bytes(stream)).read_all())
      """,
      stream: stream
    )
  end

  @doc "Writes the columns with the library's defaults, and gives the path."
  @spec write!(t, Path.t(), form, [Peers.column()]) :: Path.t()
  def write!({peer, library}, path, form, columns) do
    source = Peers.write!(path <> ".source", columns, writer: :ipc_file)

    Peers.eval_in!(
      peer,
      "import any_release; any_release.write(library, path, form, files.read(source, 'ipc_file'))",
      library: library,
      path: path,
      form: form,
      source: source
    )

    File.rm!(source)
    path
  end
end
