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

  @unset "give it a value, or leave it out to use the environment's"

  @doc "The option's description, for `ExArrow.Options`. Its value becomes a `t:t/0`."
  @spec option() :: keyword()
  def option do
    [
      type: {:custom, __MODULE__, :cast, "a keyword list of object store settings"},
      default: [],
      secret: true,
      doc: """
      Object store settings: #{Enum.map_join(@settings, ", ", &"`:#{elem(&1, 0)}`")}.
      Those left out come from the environment. One that is `nil` or empty is an error.
      """
    ]
  end

  @spec cast(term()) :: ExArrow.Error.result(t())
  def cast(%{} = settings), do: cast(Map.to_list(settings))

  def cast(settings) do
    with {:ok, valid} <- Options.validate(settings, @settings),
         :ok <- check_set(settings),
         :ok <- check_endpoint(valid.endpoint) do
      {:ok, for({key, value} <- valid, value != nil, do: {to_string(key), to_string(value)})}
    else
      {:error, message} -> {:error, "in option :storage: " <> message}
    end
  end

  # An unset variable gives nil or "". Passing over it would send data to another store, or under
  # other credentials, than the program meant.
  defp check_set(settings) do
    Enum.find_value(Keyword.keys(settings), :ok, fn key ->
      case settings[key] do
        nil -> {:error, "#{inspect(key)} is nil; " <> @unset}
        value -> if blank?(value), do: {:error, "#{inspect(key)} is empty; " <> @unset}
      end
    end)
  end

  defp blank?(value), do: is_binary(value) and String.trim(value) == ""

  # The error of a failed request shows its URL.
  defp check_endpoint(endpoint) do
    if endpoint && String.contains?(endpoint, ["@", "?"]) do
      {:error,
       ":endpoint cannot have a user, a password or a query; " <>
         "give credentials as :access_key_id and :secret_access_key"}
    else
      :ok
    end
  end
end
