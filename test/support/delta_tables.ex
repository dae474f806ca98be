defmodule ExArrow.Test.DeltaTables do
  @moduledoc """
  Delta tables for tests that run both on a local disk and in S3, and other engines' view of them.
  """

  alias ExArrow.{Dataset, Delta, RecordBatch}
  alias ExArrow.Test.{Peers, S3, Scan}

  @type table :: %{path: String.t(), storage: keyword()}

  @doc "Each place, with the tags of the tests that use it."
  @spec places() :: [{:local | :s3, keyword()}]
  def places, do: [local: [], s3: [s3: true, skip: S3.skip()]]

  @doc "A place for a table, where there is nothing yet."
  @spec new(:local | :s3, String.t()) :: table()
  def new(place \\ :local, name \\ "table")

  def new(:local, name) do
    unique = "ex_arrow_delta_#{System.pid()}_#{System.unique_integer([:positive])}"
    directory = Path.join(System.tmp_dir!(), unique)
    ExUnit.Callbacks.on_exit(fn -> File.rm_rf!(directory) end)
    %{path: Path.join(directory, name), storage: []}
  end

  def new(:s3, name) do
    server = S3.server()
    %{path: "#{S3.bucket(server)}/#{name}", storage: S3.storage(server)}
  end

  @spec path() :: String.t()
  def path, do: new().path

  @spec batch([{String.t(), term(), Enumerable.t()}]) :: RecordBatch.t()
  def batch(columns) do
    lists = for {name, type, values} <- columns, do: {name, type, Enum.to_list(values)}
    ExArrow.Error.unwrap!(RecordBatch.from_lists(lists))
  end

  @spec ids(Enumerable.t()) :: RecordBatch.t()
  def ids(values), do: batch([{"id", :int64, values}])

  @spec write(table(), term(), keyword()) :: term()
  def write(table, batches, opts \\ []), do: Delta.write(batches, table.path, at(table, opts))

  @spec append(table(), term()) :: term()
  def append(table, batches), do: write(table, batches, mode: :append)

  @spec delete(table(), term()) :: term()
  def delete(table, filter), do: Delta.delete(table.path, at(table, where: filter))

  @spec compact(table(), keyword()) :: term()
  def compact(table, opts \\ []), do: Delta.compact(table.path, at(table, opts))

  @spec vacuum(table(), keyword()) :: term()
  def vacuum(table, opts \\ []), do: Delta.vacuum(table.path, at(table, opts))

  @spec open(table(), keyword()) :: Dataset.t()
  def open(table, opts \\ []), do: Dataset.open!(table.path, at(table, opts))

  @spec read_ids(table(), keyword()) :: [integer()]
  def read_ids(table, opts \\ []), do: table |> open(opts) |> Scan.column("id")

  @doc "The files below the table's root, hidden ones too, as the disk or the server shows them."
  @spec files(table()) :: [String.t()]
  def files(%{path: "s3://" <> rest}) do
    [bucket, prefix] = String.split(rest, "/", parts: 2)
    keys = S3.keys(S3.server(), "s3://" <> bucket)
    keys |> Enum.map(&Path.relative_to(&1, prefix)) |> Enum.sort()
  end

  def files(%{path: path}) do
    for file <- Path.wildcard(path <> "/**", match_dot: true),
        File.regular?(file),
        do: Path.relative_to(file, path)
  end

  @doc """
  Runs Python with `deltalake`, `pl` and `pa` imported, and with `path` and `storage` for the table.
  """
  @spec python!(table(), String.t()) :: term()
  def python!(table, code) do
    settings = Map.new(table.storage, fn {key, value} -> {"aws_#{key}", value} end)
    settings = if settings == %{}, do: nil, else: Map.put(settings, "aws_allow_http", "true")

    Peers.eval!(
      """
      import deltalake, polars as pl, pyarrow as pa
      text = lambda value: value.decode() if isinstance(value, bytes) else value
      path = text(path)
      storage = storage and {text(key): text(value) for key, value in storage.items()}
      #{code}
      """,
      path: table.path,
      storage: settings
    )
  end

  @doc "Each column's name and values as Polars reads them, sorted by `id`."
  @spec polars(table(), String.t()) :: [{String.t(), list()}]
  def polars(table, filter \\ "pl.lit(True)") do
    python!(table, """
    frame = pl.scan_delta(path, storage_options=storage).filter(#{filter}).sort("id").collect()
    result = columns(frame.to_arrow())
    """)
  end

  @doc """
  Rewrites a local table's commits. The Python `code` runs for each action of this kind, such as
  `"add"`, and changes the dictionary `action`.
  """
  @spec edit_actions(table(), String.t(), String.t()) :: :ok
  def edit_actions(table, kind, code) do
    Peers.eval!(
      """
      import glob, json, os
      for commit in glob.glob(glob.escape(path) + "/_delta_log/*.json"):
          with open(commit) as file:
              lines = [json.loads(line) for line in file]
          for line in lines:
              if kind in line:
                  exec(code, {"action": line[kind], "json": json, "path": path})
          before = os.stat(commit)
          with open(commit, "w") as file:
              file.writelines(json.dumps(line) + "\\n" for line in lines)
          os.utime(commit, (before.st_atime, before.st_mtime))
      """,
      path: table.path,
      kind: kind,
      code: code
    )

    ExArrow.clear_cache()
    :ok
  end

  @doc "Gives a local table a property, spelled exactly so, from its first version on."
  @spec put_property(table(), String.t(), String.t()) :: :ok
  def put_property(table, name, value),
    do: edit_actions(table, "metaData", ~s(action["configuration"]["#{name}"] = "#{value}"))

  @doc "Adds to the features that a writer of a local table must have."
  @spec add_writer_features(table(), [String.t()]) :: :ok
  def add_writer_features(table, names),
    do: edit_actions(table, "protocol", ~s(action["writerFeatures"] += #{inspect(names)}))

  @doc "Makes all that has happened to a local table look that many days older."
  @spec backdate(table(), pos_integer()) :: :ok
  def backdate(table, days) do
    seconds = days * 24 * 3600
    edit_actions(table, "remove", ~s(action["deletionTimestamp"] -= #{seconds * 1000}))

    Enum.each(files(table), fn name ->
      file = Path.join(table.path, name)
      File.touch!(file, File.stat!(file, time: :posix).mtime - seconds)
    end)
  end

  defp at(table, opts), do: [storage: table.storage] ++ opts
end
