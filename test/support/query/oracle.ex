defmodule ExArrow.Test.Query.Oracle do
  @moduledoc "Checks many queries against DuckDB, in one run of `query_oracle.py`."

  import ExArrow.Test.Query.Case
  import ExUnit.Assertions

  alias ExArrow.{Query, RecordBatch}

  @doc "Fails with every case that differs. Gives each case's label and spilled bytes."
  @spec check!([{String.t(), Query.t(), sql :: String.t()}], keyword()) :: [
          {String.t(), integer()}
        ]
  def check!(cases, opts \\ []) do
    dir = scratch_dir()

    runs =
      for {{label, query, sql}, index} <- Enum.with_index(cases),
          do: {label, run(query, sql, Path.join(dir, "#{index}"), opts)}

    differences =
      for line <- String.split(python!("query_oracle.py", [data_dir(), dir]), "\n", trim: true) do
        {index, fault} = Integer.parse(line)
        {elem(Enum.at(cases, index), 0), {:error, fault}}
      end

    File.rm_rf!(dir)
    faults = for {label, {:error, fault}} <- runs ++ differences, do: "#{label}\n  #{fault}"
    if faults != [], do: flunk(Enum.join(faults, "\n\n"))
    for {label, {:ok, spilled}} <- runs, do: {label, spilled}
  end

  defp run(query, sql, path, opts) do
    {batch, measurements} = measure(query, opts)
    File.write!(path <> ".arrow", RecordBatch.to_ipc(batch))
    File.write!(path <> ".sql", sql)
    {:ok, measurements.spilled_bytes}
  rescue
    error in ExArrow.Error -> {:error, error.message}
  end
end
