defmodule ExArrow.Test.Spark do
  @moduledoc "Writes and reads with a local Spark. Its JVM starts at the first call, and serves all."

  alias ExArrow.Test.Peers

  @type settings :: %{String.t() => String.t()}

  @doc """
  Writes the result of a query as a directory with one data file, and gives that directory.

  `:format` is `"parquet"` by default. `:options` are the writer's, and `:settings` the session's.
  """
  @spec write!(Path.t(), String.t(), keyword) :: Path.t()
  def write!(path, sql, opts \\ []) do
    eval!(
      "spark.sql(sql).coalesce(1).write.options(**options).save(path, format)",
      [
        sql: sql,
        path: path,
        format: Keyword.get(opts, :format, "parquet"),
        options: Keyword.get(opts, :options, %{})
      ],
      Keyword.get(opts, :settings, %{})
    )

    path
  end

  @doc "The data file of a directory that `write!/3` made."
  @spec file(Path.t()) :: Path.t()
  def file(directory) do
    [name] = Enum.filter(File.ls!(directory), &String.starts_with?(&1, "part-"))
    Path.join(directory, name)
  end

  @doc "Gives each column's name and values, for the rows of Parquet that meet a condition in SQL."
  @spec read!(Path.t(), String.t()) :: [{String.t(), list}]
  def read!(path, where \\ "true") do
    code = "result = columns(spark.read.parquet(path).where(where).toArrow())"
    eval!(code, path: path, where: where)
  end

  @doc "Runs Python code in which `spark` is a new session, and gives its variable `result`."
  @spec eval!(String.t(), keyword, settings) :: term
  def eval!(code, bindings \\ [], settings \\ %{}) do
    prelude = "import spark_session\nspark = spark_session.session(settings)\n"
    Peers.eval_in!(:spark, prelude <> code, [settings: settings] ++ bindings)
  end
end
