defmodule ExArrow.Test.AppSQLite do
  @moduledoc """
  A second copy of SQLite, loaded as a NIF, as an application's database driver loads one.

  A VM has one connection, which stays open until the VM ends. So use it in a child VM.
  """

  @source Path.expand("c/app_sqlite.c", __DIR__)

  @doc "Compiles the NIF, unless the build directory has it, and gives its path for `open!/2`."
  @spec build!() :: Path.t()
  def build! do
    version = :erlang.phash2({File.read!(@source), :erlang.system_info(:nif_version)})
    library = Path.join(Mix.Project.build_path(), "app_sqlite_#{version}")
    unless File.exists?(library <> ".so"), do: compile!(library <> ".so")
    library
  end

  @doc "Loads the NIF, and opens or creates a database."
  @spec open!(Path.t(), Path.t()) :: :ok
  def open!(library, database) do
    :ok = :erlang.load_nif(String.to_charlist(library), 0)
    check!(nif_open([database, 0]))
  end

  @doc "Runs statements."
  @spec execute!(String.t()) :: :ok
  def execute!(sql), do: check!(nif_execute([sql, 0]))

  @doc false
  @spec nif_open(iodata) :: :ok | {:error, String.t()}
  def nif_open(_path), do: :erlang.nif_error(:not_loaded)

  @doc false
  @spec nif_execute(iodata) :: :ok | {:error, String.t()}
  def nif_execute(_sql), do: :erlang.nif_error(:not_loaded)

  defp check!(:ok), do: :ok
  defp check!({:error, message}), do: raise("the application's SQLite failed: #{message}")

  defp compile!(target) do
    partial = "#{target}.#{System.pid()}.partial"
    headers = Path.join(:code.root_dir(), "erts-#{:erlang.system_info(:version)}/include")
    linking = if :os.type() == {:unix, :darwin}, do: ~w(-undefined dynamic_lookup), else: []
    flags = ~w(-O0 -w -shared -fPIC -fvisibility=hidden -pthread) ++ linking
    args = flags ++ ["-I", headers, "-o", partial, @source | sqlite()]

    case System.cmd("cc", args, stderr_to_stdout: true) do
      {_output, 0} -> File.rename!(partial, target)
      {output, _status} -> raise "cc could not build #{@source}:\n#{output}"
    end
  end

  # The source that the libsqlite3-sys crate bundles or, without Rust, the system's library.
  defp sqlite do
    args = ~w(metadata --offline --locked --format-version 1 --filter-platform host-tuple)
    crate = ~r/"manifest_path":"([^"]*libsqlite3-sys[^"]*)Cargo\.toml"/

    with cargo when cargo != nil <- System.find_executable("cargo"),
         {metadata, 0} <- System.cmd(cargo, args, stderr_to_stdout: true),
         [_match, root] <- Regex.run(crate, metadata) do
      ["-I", Path.join(root, "sqlite3"), Path.join(root, "sqlite3/sqlite3.c")]
    else
      _missing -> ["-lsqlite3"]
    end
  end
end
