defmodule ExArrow.Test.Peers do
  @moduledoc """
  Reads and writes files with pyarrow, DuckDB, Polars and pandas, in Elixir terms.

  One Python process serves the whole VM, so a fixture costs milliseconds and can stand next to
  the assertion that needs it. Each of the other peers has a process too, which starts at its first
  use:

    * `:oldest` - the first releases of Polars 1, DuckDB 1 and pyarrow that install.
    * `:polars_1_41` - a late Polars 1.
    * `:fastparquet`
    * `:spark` - see `ExArrow.Test.Spark`.
  """

  use GenServer

  @type column :: {name :: String.t(), type :: term, values :: list}
  @type peer :: :newest | :oldest | :polars_1_41 | :fastparquet | :spark

  @server Path.expand("python/serve.py", __DIR__)

  @doc """
  Writes the columns, and gives the path.

  `:writer` is `:parquet` (pyarrow's, the default), `:ipc_file`, `:ipc_stream` or `:duckdb`.
  `:required` names the columns that cannot hold nil. Other options go to that writer.
  """
  @spec write!(Path.t(), [column], keyword) :: Path.t()
  def write!(path, columns, opts \\ []) do
    eval!("files.write(path, data, options)", path: path, data: columns, options: Map.new(opts))
    path
  end

  @doc "Gives each column's name and values, as the named reader sees them."
  @spec read!(Path.t(), atom) :: [{String.t(), list}]
  def read!(path, reader \\ :parquet) do
    eval!("result = columns(files.read(path, reader))", path: path, reader: reader)
  end

  @doc "Runs Python code with the given variables, and gives its variable `result`."
  @spec eval!(String.t(), keyword) :: term
  def eval!(code, bindings \\ []), do: eval_in!(:newest, code, bindings)

  @doc "As `eval!/2`, with the packages of the given peer."
  @spec eval_in!(peer, String.t(), keyword) :: term
  def eval_in!(peer, code, bindings \\ []) do
    request = :erlang.term_to_binary({code, bindings}, minor_version: 2)

    case server(peer) |> GenServer.call(request, :infinity) |> :erlang.binary_to_term() do
      {:ok, result} -> result
      {:error, traceback} -> raise traceback
    end
  end

  defp server(peer) do
    case GenServer.start(__MODULE__, python(peer), name: Module.concat(__MODULE__, peer)) do
      {:ok, pid} -> pid
      {:error, {:already_started, pid}} -> pid
    end
  end

  defp python(:newest), do: {System.get_env("EX_ARROW_PYTHON", "python3"), []}
  defp python(:oldest), do: {Path.join(directory(:oldest), "bin/python"), []}

  defp python(overlay) do
    {python, []} = python(:newest)
    {python, [{~c"PYTHONPATH", to_charlist(directory(overlay))}]}
  end

  defp directory(peer) do
    root =
      System.get_env("EX_ARROW_PEERS") ||
        raise "EX_ARROW_PEERS is not set: run the tests with script/test, which installs the peers"

    Path.join(root, to_string(peer))
  end

  @impl true
  def init({python, env}) do
    options = [:binary, :nouse_stdio, :exit_status, packet: 4, args: ["-B", @server], env: env]
    {:ok, Port.open({:spawn_executable, System.find_executable(python)}, options)}
  end

  @impl true
  def handle_call(request, _from, port) do
    Port.command(port, request)

    receive do
      {^port, {:data, reply}} -> {:reply, reply, port}
      {^port, {:exit_status, status}} -> {:stop, {:python_exited, status}, port}
    end
  end
end
