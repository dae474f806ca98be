defmodule ExArrow.Test.Proxy do
  @moduledoc """
  An HTTP proxy on loopback, in front of a server on loopback. It records each request, and a
  rule may delay it, slow it, refuse it or break its connection.
  """
  use Agent

  @type request :: %{
          method: String.t(),
          path: String.t(),
          range: String.t() | nil,
          headers: %{String.t() => String.t()}
        }

  @typedoc """
  `:drop` closes before the server sees the request, `:drop_response` after it has answered, and
  `{:cut, bytes}` after that much of the answer. `:forbid` answers 403 in the server's place.
  `{:throttle, bytes}` passes that much of the request's body, and of the answer, each second.
  """
  @type action ::
          :pass
          | :drop
          | :drop_response
          | :forbid
          | {:delay | :cut, non_neg_integer()}
          | {:throttle, pos_integer()}

  @loopback {127, 0, 0, 1}
  @socket [:binary, active: false, nodelay: true, buffer: 256 * 1024]
  @forbidden "HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"

  @spec start_link(:inet.port_number()) :: Agent.on_start()
  def start_link(server_port) do
    Agent.start_link(fn ->
      {:ok, listener} = :gen_tcp.listen(0, [ip: @loopback, backlog: 1024] ++ @socket)
      {:ok, port} = :inet.port(listener)
      proxy = self()
      spawn(fn -> accept(listener, proxy, server_port) end)
      %{port: port, requests: [], rule: fn _request -> :pass end}
    end)
  end

  @spec port(pid()) :: :inet.port_number()
  def port(proxy), do: Agent.get(proxy, & &1.port)

  @doc "The requests since the last reset, oldest first. A path has its query, and is decoded."
  @spec requests(pid()) :: [request()]
  def requests(proxy), do: Agent.get(proxy, &Enum.reverse(&1.requests))

  @spec reset(pid()) :: :ok
  def reset(proxy), do: Agent.update(proxy, &%{&1 | requests: []})

  @doc "Sets the function that decides each request's fate. Calls of it may overlap."
  @spec rule(pid(), (request() -> action())) :: :ok
  def rule(proxy, rule), do: Agent.update(proxy, &%{&1 | rule: rule})

  defp accept(listener, proxy, server_port) do
    with {:ok, client} <- :gen_tcp.accept(listener) do
      spawn(fn -> accept(listener, proxy, server_port) end)
      Process.monitor(proxy)
      {:ok, server} = :gen_tcp.connect(@loopback, server_port, @socket)
      for socket <- [client, server], do: :inet.setopts(socket, active: :once)
      exchange = %{head: "", body: 0, allowed: :all, rate: nil}
      relay(Map.merge(exchange, %{proxy: proxy, client: client, server: server}))
    end
  end

  # Returning ends the process, which closes both sockets.
  defp relay(%{client: client, server: server} = state) do
    receive do
      {:tcp, socket, data} when socket in [client, server] ->
        :inet.setopts(socket, active: :once)
        result = if socket == client, do: upward(state, data), else: downward(state, data)
        with %{} = state <- result, do: relay(state)

      _closed_or_stopped ->
        :ok
    end
  end

  defp upward(%{body: body} = state, data) when body > 0 do
    forward(state.server, data, state.rate)
    %{state | body: body - byte_size(data)}
  end

  defp upward(state, data) do
    data = state.head <> data

    case :binary.split(data, "\r\n\r\n") do
      [_incomplete] ->
        %{state | head: data}

      [head, body] ->
        {request, length} = parse(head)
        record = &{&1.rule, %{&1 | requests: [request | &1.requests]}}
        action = Agent.get_and_update(state.proxy, record).(request)
        with {:delay, milliseconds} <- action, do: Process.sleep(milliseconds)
        if action == :forbid, do: :gen_tcp.send(state.client, @forbidden)

        if action not in [:drop, :forbid] do
          state = %{state | allowed: allowed(action), rate: rate(action)}
          # A large buffer would swallow an upload at once, which a slow link does not.
          if state.rate, do: :inet.setopts(state.client, recbuf: @socket[:buffer])
          :gen_tcp.send(state.server, [head, "\r\n\r\n"])
          forward(state.server, body, state.rate)
          %{state | head: "", body: length - byte_size(body)}
        end
    end
  end

  defp allowed(:drop_response), do: 0
  defp allowed({:cut, bytes}), do: bytes
  defp allowed(_action), do: :all

  defp rate({:throttle, bytes}), do: bytes
  defp rate(_action), do: nil

  defp downward(%{allowed: allowed} = state, data) when is_integer(allowed) do
    :gen_tcp.send(state.client, binary_part(data, 0, min(allowed, byte_size(data))))
    if allowed > byte_size(data), do: %{state | allowed: allowed - byte_size(data)}
  end

  defp downward(state, data) do
    forward(state.client, data, state.rate)
    state
  end

  defp forward(_socket, "", _rate), do: :ok
  defp forward(socket, data, nil), do: :gen_tcp.send(socket, data)

  defp forward(socket, data, rate) do
    {slice, rest} = :erlang.split_binary(data, min(byte_size(data), div(rate, 4) + 1))
    Process.sleep(div(1000 * byte_size(slice), rate))
    with :ok <- :gen_tcp.send(socket, slice), do: forward(socket, rest, rate)
  end

  defp parse(head) do
    [line | fields] = String.split(head, "\r\n")
    [method, path, _version] = String.split(line, " ")

    headers =
      Map.new(fields, fn field ->
        [name, value] = String.split(field, ":", parts: 2)
        {String.downcase(name), String.trim(value)}
      end)

    request = %{method: method, path: URI.decode(path), range: headers["range"], headers: headers}
    {request, String.to_integer(headers["content-length"] || "0")}
  end
end
