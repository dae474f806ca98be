defmodule ExArrow.Storage do
  @moduledoc false
  # The `:storage` option, which every reader and writer shares.

  alias ExArrow.Options

  @typedoc "Object store settings as native code takes them. They hold secrets."
  @type t :: [{String.t(), String.t()}]

  @settings [
    endpoint: [type: :string, secret: true],
    region: [type: :string, secret: true],
    access_key_id: [type: :string, secret: true],
    secret_access_key: [type: :string, secret: true],
    session_token: [type: :string, secret: true],
    anonymous: [type: :boolean, secret: true]
  ]

  @doc "The option's description, for `ExArrow.Options`. Its value becomes a `t:t/0`."
  @spec option() :: keyword()
  def option do
    [
      type: {:custom, __MODULE__, :cast, "a keyword list of object store settings"},
      default: [],
      secret: true,
      doc: """
      Object store settings: #{Enum.map_join(@settings, ", ", &"`:#{elem(&1, 0)}`")}.
      Those left out come from the environment.
      """
    ]
  end

  @spec cast(term()) :: ExArrow.Error.result(t())
  def cast(%{} = settings), do: cast(Map.to_list(settings))

  def cast(settings) do
    case Options.validate(settings, @settings) do
      {:ok, valid} -> {:ok, for({k, v} <- valid, v != nil, do: {to_string(k), to_string(v)})}
      {:error, message} -> {:error, "in option :storage: " <> message}
    end
  end
end
