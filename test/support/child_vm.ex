defmodule ExArrow.Test.ChildVM do
  @moduledoc "Runs a function in a fresh VM, which talks over a pipe and opens no socket."

  @doc """
  Gives the function's result, or exits if the VM dies.

  `:config` is the VM's `config :ex_arrow`. `:memory_cap` is the most bytes of private writable
  memory that the system grants it (`ulimit -d`), whether or not it touches them.
  """
  @spec call(keyword, module, atom, list) :: term
  def call(opts, module, function, args) do
    {:ok, peer, _node} =
      :peer.start_link(%{connection: :standard_io, exec: exec(opts[:memory_cap])})

    try do
      :ok = :peer.call(peer, :code, :add_pathsz, [:code.get_path()])
      :peer.call(peer, __MODULE__, :run, [opts[:config] || [], module, function, args], :infinity)
    after
      if Process.alive?(peer), do: :peer.stop(peer)
    end
  end

  @doc false
  @spec run(keyword, module, atom, list) :: term
  def run(config, module, function, args) do
    Application.put_all_env([ex_arrow: config], persistent: true)
    {:ok, _started} = Application.ensure_all_started(:ex_arrow)
    ExArrow.Test.Telemetry.install()
    apply(module, function, args)
  end

  defp exec(cap) do
    limit = if cap, do: "ulimit -d #{div(cap, 1024)} && ", else: ""
    args = ["-c", limit <> ~S(exec "$0" "$@"), Path.join(:code.root_dir(), "bin/erl")]
    {String.to_charlist("/bin/sh"), Enum.map(args, &String.to_charlist/1)}
  end
end
