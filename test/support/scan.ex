defmodule ExArrow.Test.Scan do
  @moduledoc "Runs a whole scan through the public API. A source is a dataset or what opens as one."

  alias ExArrow.{Dataset, RecordBatch, Scanner, Schema}

  @compile {:no_warn_undefined, :telemetry}

  @type source :: struct | Path.t() | [Path.t()]
  @type result :: %{batches: [struct], ending: :done | {:error, String.t()}, stats: map}

  @doc "Gives the batches, how the stream ended, and its statistics."
  @spec run(source, keyword) :: result
  def run(source, opts \\ []) do
    {:ok, stream} = source |> scanner!(opts) |> Scanner.to_stream()
    {batches, ending} = drain(stream)
    stats = Scanner.stats(stream)
    :ok = ExArrow.Stream.close(stream)
    %{batches: batches, ending: ending, stats: stats}
  end

  @doc "As `run/2`, but raises unless the scan reaches its end."
  @spec run!(source, keyword) :: result
  def run!(source, opts \\ []) do
    case run(source, opts) do
      %{ending: :done} = result -> result
      %{ending: {:error, message}} -> raise message
    end
  end

  @doc "As `run!/2`, with the measurements of the stop event under `:measurements`."
  @spec measure!(source, keyword) :: map
  def measure!(source, opts \\ []) do
    dataset = dataset!(source)
    id = make_ref()
    event = [:ex_arrow, :dataset, :scan, :stop]
    :ok = :telemetry.attach(id, event, &__MODULE__.forward/4, {self(), id, dataset.root})
    result = run!(dataset, opts)
    :ok = :telemetry.detach(id)

    receive do
      {^id, measurements} -> Map.put(result, :measurements, measurements)
    after
      0 -> raise "the scan of #{dataset.root} ended without a stop event"
    end
  end

  @doc false
  @spec forward([atom], map, map, {pid, reference, String.t()}) :: term
  def forward(_event, measurements, metadata, {pid, id, root}) do
    if metadata.root == root, do: send(pid, {id, measurements})
  end

  @spec drain(struct) :: {[struct], :done | {:error, String.t()}}
  def drain(stream, batches \\ []) do
    case ExArrow.Stream.next(stream) do
      nil -> {Enum.reverse(batches), :done}
      {:error, _} = error -> {Enum.reverse(batches), error}
      batch -> drain(stream, [batch | batches])
    end
  end

  @doc "Gives the error with which opening or scanning fails, or nil."
  @spec error(Path.t() | [Path.t()], keyword) :: String.t() | nil
  def error(source, open_opts \\ []) do
    with {:ok, dataset} <- Dataset.open(source, open_opts),
         :done <- run(dataset).ending do
      nil
    else
      {:error, message} -> message
    end
  end

  @doc "Gives one column of a finished scan."
  @spec values(%{:batches => [struct], optional(atom) => term}, String.t()) :: list
  def values(%{batches: batches}, name), do: Enum.flat_map(batches, &RecordBatch.column(&1, name))

  @doc "Gives one column of the rows that the filter keeps."
  @spec column(source, String.t(), term) :: list
  def column(source, name, filter \\ nil), do: source |> run!(filter: filter) |> values(name)

  @doc "Gives the name and values of every column, in order."
  @spec columns(source) :: [{String.t(), list}]
  def columns(source) do
    dataset = dataset!(source)
    result = run!(dataset)
    for {name, _type} <- types(dataset), do: {name, values(result, name)}
  end

  @spec types(source) :: [{String.t(), term}]
  def types(source) do
    for field <- source |> dataset!() |> Dataset.schema() |> Schema.fields(),
        do: {field.name, field.type}
  end

  @spec scanner!(source, keyword) :: struct
  def scanner!(source, opts) do
    case source |> dataset!() |> Dataset.scanner(opts) do
      {:ok, scanner} -> scanner
      {:error, message} -> raise message
    end
  end

  defp dataset!(%Dataset{} = dataset), do: dataset
  defp dataset!(source), do: Dataset.open!(source)
end
