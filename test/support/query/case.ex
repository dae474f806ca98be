defmodule ExArrow.Test.Query.Case do
  @moduledoc "What the query tests share: small tables, datasets, and a run with its figures."
  use ExUnit.CaseTemplate

  alias ExArrow.{Dataset, Query, RecordBatch}
  alias ExArrow.Test.{Python, Telemetry}

  using do
    quote do
      import ExArrow.Test.Query.Case, except: [__using__: 1]
      require ExArrow.Query, as: Query
      alias ExArrow.{Dataset, RecordBatch, Scanner}, warn: false
    end
  end

  @doc "A query over columns given as `name: values` or `name: {type, values}`."
  @spec table(list()) :: Query.t()
  def table(columns) do
    {:ok, batch} =
      RecordBatch.from_lists(
        Enum.map(columns, fn
          {name, {type, values}} -> {name, type, values}
          {name, values} -> {name, nil, values}
        end)
      )

    Query.from(batch)
  end

  @doc "The result as a list of rows, each a list in column order."
  @spec rows(Query.t(), keyword()) :: [list()]
  def rows(query, opts \\ []) do
    batch = Query.collect(query, opts)
    batch |> RecordBatch.column_names() |> Enum.map(&RecordBatch.column(batch, &1)) |> zip()
  end

  @spec types(Query.t()) :: list()
  def types(query), do: Enum.map(Query.schema(query).fields, & &1.type)

  @doc "The values of an expression on each row."
  defmacro values(query, expression) do
    quote do: unquote(query) |> Query.mutate(result: unquote(expression)) |> Query.pull(:result)
  end

  @doc "The value of an aggregate for each group."
  defmacro summary(query, expression) do
    quote do
      unquote(query) |> Query.summarise(result: unquote(expression)) |> Query.pull(:result)
    end
  end

  @spec decimal(integer(), integer()) :: map()
  def decimal(coef, exp),
    do: %{__struct__: Decimal, sign: if(coef < 0, do: -1, else: 1), coef: abs(coef), exp: exp}

  @doc "A query over one of the datasets of `query_tables.py`."
  @spec dataset(String.t()) :: Query.t()
  def dataset(name), do: Query.from(Dataset.open!(Path.join(data_dir(), name)))

  @doc "Where those datasets are. They are written at first use."
  @spec data_dir() :: Path.t()
  def data_dir do
    :global.trans({__MODULE__, self()}, &find_or_write_data/0, [node()])
  end

  @doc "Runs a script of `test/support/python`, and gives its output."
  @spec python!(String.t(), [String.t()]) :: String.t()
  def python!(script, args),
    do: Python.run!(File.read!(Path.join([__DIR__, "../python", script])), args)

  @doc "A new directory, removed when the test ends."
  @spec scratch_dir() :: Path.t()
  def scratch_dir do
    dir = new_dir()
    on_exit(fn -> File.rm_rf!(dir) end)
    dir
  end

  @doc "A spill directory whose queries send the test their `:start` and `:stop` events."
  @spec watched_dir() :: Path.t()
  def watched_dir do
    dir = scratch_dir()
    events = [[:ex_arrow, :query, :start], [:ex_arrow, :query, :stop]]
    Telemetry.forward(events, &(&1.spill_dir == dir))
    dir
  end

  @doc "Collects a query, and gives the batch and the measurements of its stop event."
  @spec measure(Query.t(), keyword()) :: {RecordBatch.t(), map()}
  def measure(query, opts \\ []) do
    dir = watched_dir()
    batch = Query.collect(query, [spill_dir: dir] ++ opts)
    assert_received {[:ex_arrow, :query, :start], _measurements, %{spill_dir: ^dir}}
    assert_received {[:ex_arrow, :query, :stop], measurements, %{spill_dir: ^dir, status: :ok}}
    {batch, measurements}
  end

  defp zip(columns), do: Enum.zip_with(columns, & &1)

  defp find_or_write_data do
    with nil <- :persistent_term.get(__MODULE__, nil) do
      dir = new_dir()
      System.at_exit(fn _status -> File.rm_rf!(dir) end)
      python!("query_tables.py", [dir])
      :persistent_term.put(__MODULE__, dir)
      dir
    end
  end

  defp new_dir do
    name = "ex_arrow_query_#{System.pid()}_#{System.unique_integer([:positive])}"
    dir = Path.join(System.tmp_dir!(), name)
    File.mkdir_p!(dir)
    dir
  end
end
