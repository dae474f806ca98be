defmodule Example.Loopback do
  @moduledoc """
  Starts nodes on 127.0.0.1, which end with their caller. A real cluster needs none of this.

  A node's name is its port, and this module stands in for epmd, so no daemon is left behind.
  """

  @address {127, 0, 0, 1}
  @distribution_version 6

  @doc "Starts a node with this one's code and the given modules, of which this must be one."
  @spec start([{module(), binary()}]) :: {peer :: pid(), node()}
  def start(modules) do
    args = ~w(-epmd_module #{__MODULE__} -connect_all false -kernel logger_level error)

    {:ok, peer, _unnamed} =
      :peer.start_link(%{connection: :standard_io, args: Enum.map(args, &String.to_charlist/1)})

    call = &:peer.call(peer, &1, &2, &3, :infinity)
    name = :"port#{free_port()}@127.0.0.1"

    :ok = call.(:code, :add_pathsz, [:code.get_path()])
    {:ok, _started} = call.(:application, :ensure_all_started, [:ex_arrow])
    for {module, code} <- modules, do: call.(:code, :load_binary, [module, [], code])
    :ok = call.(:application, :set_env, [:kernel, :inet_dist_use_interface, @address])
    {:ok, _pid} = call.(:net_kernel, :start, [name, %{name_domain: :longnames}])
    {peer, name}
  end

  defp free_port do
    {:ok, socket} = :gen_tcp.listen(0, ip: @address)
    {:ok, port} = :inet.port(socket)
    :ok = :gen_tcp.close(socket)
    port
  end

  ## What distribution asks of epmd

  def start_link, do: :ignore
  def register_node(_name, _port, _family), do: {:ok, -1}
  def listen_port_please(name, _host), do: {:ok, port(name)}
  def port_please(name, _address), do: {:port, port(name), @distribution_version}

  defp port(name), do: name |> to_string() |> String.trim_leading("port") |> String.to_integer()
end
