defmodule ExArrow.Options do
  @moduledoc false
  # One description of a function's options gives both its validation and its docs:
  #
  #     @options [limit: [type: :non_neg_integer, default: 10, doc: "Stop after this many rows."]]
  #
  # `nil` means the default, unless `check_nil: true` makes it a value for the type to judge.
  # With `secret: true` not even an atom or a number shows in an error.

  alias ExArrow.{Error, Spelling}
  alias ExArrow.Options.Location

  @typedoc """
  A `:name` is a string or an atom, and becomes a string. A `:path` becomes absolute, and a
  `:location` is a path or an `s3://` URL. `:columns` is a map or list of `{name, type}`.
  `{:custom, module, function, expected}` calls a function that gives `{:ok, value}`, `:error`
  or its own `{:error, message}`.
  """
  @type type ::
          :any
          | :boolean
          | :string
          | :name
          | :path
          | :location
          | :columns
          | :pos_integer
          | :non_neg_integer
          | {:in, Enumerable.t()}
          | {:list | :nonempty_list, type()}
          | {:or, [type()]}
          | {:struct, module()}
          | {:custom, module(), atom(), String.t()}

  @type description :: [
          {atom(),
           [
             type: type(),
             default: term(),
             doc: String.t(),
             secret: boolean(),
             check_nil: boolean()
           ]}
        ]

  # Native code counts in 64 bits.
  @max_integer 2 ** 63 - 1

  @doc "Gives a map that has every described key. The first of a repeated option wins."
  @spec validate(term(), description()) :: Error.result(%{atom() => term()})
  def validate(opts, description) do
    with :ok <- check_keys(opts, description),
         {:ok, pairs} <- Error.map_ok(description, &fetch(opts, &1)) do
      {:ok, Map.new(pairs)}
    end
  end

  @doc "Like `validate/2`, but raises `ArgumentError`."
  @spec validate!(term(), description()) :: %{atom() => term()}
  def validate!(opts, description), do: Error.unwrap!(validate(opts, description), ArgumentError)

  @doc "Checks one positional argument; `label` names it in the error."
  @spec argument(term(), type(), String.t()) :: Error.result(term())
  def argument(value, type, label) do
    case cast(value, type) do
      :error -> Error.expected("#{label} to be #{describe(type)}", value)
      {:refused, reason} -> {:error, "expected #{label} to be #{describe(type)}; #{reason}"}
      result -> result
    end
  end

  @doc "Like `argument/3`, but raises `ArgumentError`."
  @spec argument!(term(), type(), String.t()) :: term()
  def argument!(value, type, label),
    do: Error.unwrap!(argument(value, type, label), ArgumentError)

  @doc "The options as a Markdown list."
  @spec docs(description()) :: String.t()
  def docs(description) do
    Enum.map_join(description, "\n", fn {key, spec} ->
      default = if spec[:default] != nil, do: " Defaults to `#{inspect(spec[:default])}`."

      "  * `#{inspect(key)}` - #{spec[:doc] |> String.trim() |> String.replace("\n", " ")}#{default}"
    end)
  end

  # Values are left out of these messages, since any of them may be a misplaced secret.
  defp check_keys(opts, description) do
    if Keyword.keyword?(opts) do
      case Enum.find(opts, fn {key, _value} -> not Keyword.has_key?(description, key) end) do
        nil -> :ok
        {key, _value} -> {:error, unknown(key, Keyword.keys(description))}
      end
    else
      {:error, "expected the options to be a keyword list"}
    end
  end

  defp unknown(key, []), do: "unknown option #{inspect(key)}; there are no options"

  defp unknown(key, known) do
    hint = if meant = Spelling.meant(key, known), do: " (did you mean #{inspect(meant)}?)"
    "unknown option #{inspect(key)}#{hint}; the options are #{list(known)}"
  end

  defp fetch(opts, {key, spec}) do
    given? = if spec[:check_nil], do: Keyword.has_key?(opts, key), else: opts[key] != nil

    if given? do
      with {:ok, value} <- check("option #{inspect(key)}", opts[key], spec),
           do: {:ok, {key, value}}
    else
      {:ok, {key, spec[:default]}}
    end
  end

  defp check(label, value, spec) do
    if spec[:secret] do
      with :error <- cast(value, spec[:type]),
           do: {:error, "expected #{label} to be #{describe(spec[:type])}"}
    else
      argument(value, spec[:type], label)
    end
  end

  defp cast(value, :any), do: {:ok, value}
  defp cast(value, :boolean) when is_boolean(value), do: {:ok, value}
  defp cast(value, type) when type in [:string, :name] and is_binary(value), do: {:ok, value}
  defp cast(value, :name) when is_atom(value) and value != nil, do: {:ok, Atom.to_string(value)}
  defp cast(value, :pos_integer) when value in 1..@max_integer, do: {:ok, value}
  defp cast(value, :non_neg_integer) when value in 0..@max_integer, do: {:ok, value}
  defp cast(%module{} = value, {:struct, module}), do: {:ok, value}
  defp cast(value, {:in, allowed}), do: if(value in allowed, do: {:ok, value}, else: :error)
  defp cast(value, {:custom, module, function, _expected}), do: apply(module, function, [value])
  defp cast([_ | _] = values, {:nonempty_list, type}), do: cast(values, {:list, type})

  defp cast(value, :location), do: Location.any(value)
  defp cast(value, :path), do: Location.local(value)

  defp cast(%{} = columns, :columns) when not is_struct(columns),
    do: cast(Map.to_list(columns), :columns)

  defp cast(columns, :columns), do: cast(columns, {:list, :column})

  defp cast({name, type}, :column) do
    with {:ok, name} <- cast(name, :name), do: {:ok, {name, type}}
  end

  defp cast([], {:list, _type}), do: {:ok, []}

  defp cast([value | rest], {:list, type} = list) do
    with {:ok, value} <- cast(value, type),
         {:ok, rest} <- cast(rest, list),
         do: {:ok, [value | rest]}
  end

  defp cast(value, {:or, [type | others]}) do
    with :error <- cast(value, type), do: cast(value, {:or, others})
  end

  defp cast(_value, _type), do: :error

  defp describe(:boolean), do: "true or false"
  defp describe(:string), do: "a string"
  defp describe(:name), do: "a name (a string or an atom)"
  defp describe(:path), do: "a local path (a non-empty string)"
  defp describe(:location), do: "a local path or an s3:// URL (a non-empty string)"
  defp describe(:columns), do: "a map or list of {name, type}"
  defp describe(:pos_integer), do: "a positive integer (below 2^63)"
  defp describe(:non_neg_integer), do: "a non-negative integer (below 2^63)"
  defp describe(:any), do: "any term"
  defp describe({:in, first..last//_}), do: "an integer from #{first} to #{last}"
  defp describe({:in, [only]}), do: inspect(only)
  defp describe({:in, allowed}), do: "one of #{list(allowed)}"
  defp describe({:list, :any}), do: "a list"
  defp describe({:nonempty_list, :any}), do: "a non-empty list"
  defp describe({:list, type}), do: "a list with each item #{describe(type)}"
  defp describe({:nonempty_list, type}), do: "a non-empty list with each item #{describe(type)}"
  defp describe({:or, types}), do: Enum.map_join(types, ", or ", &describe/1)
  defp describe({:struct, module}), do: "an %#{inspect(module)}{}"
  defp describe({:custom, _module, _function, expected}), do: expected

  defp list(terms), do: Enum.map_join(terms, ", ", &inspect/1)
end
