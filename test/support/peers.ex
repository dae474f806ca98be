defmodule ExArrow.Test.Peers do
  @moduledoc """
  Reads and writes files with pyarrow, DuckDB, Polars and pandas, in Elixir terms.

  One Python process serves the whole VM, so a fixture costs milliseconds and can stand next to
  the assertion that needs it.
  """

  use GenServer

  @type column :: {name :: String.t(), type :: term, values :: list}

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
  def eval!(code, bindings \\ []) do
    request = :erlang.term_to_binary({code, bindings}, minor_version: 2)

    case server() |> GenServer.call(request, :infinity) |> :erlang.binary_to_term() do
      {:ok, result} -> result
      {:error, traceback} -> raise traceback
    end
  end

  defp server do
    case GenServer.start(__MODULE__, nil, name: __MODULE__) do
      {:ok, pid} -> pid
      {:error, {:already_started, pid}} -> pid
    end
  end

  @impl true
  def init(nil) do
    python = System.find_executable(System.get_env("EX_ARROW_PYTHON", "python3"))
    options = [:binary, :nouse_stdio, :exit_status, packet: 4, args: ["-B", @server]]
    {:ok, Port.open({:spawn_executable, python}, options)}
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
