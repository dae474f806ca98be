defmodule ExArrow.Test.Written do
  @moduledoc "Inputs for the writers' tests, and ways to look at what they left."

  alias ExArrow.{Error, RecordBatch}

  @doc "A batch of `name: values` or `{name, type, values}` columns."
  @spec batch(list()) :: RecordBatch.t()
  def batch(columns) do
    columns
    |> Enum.map(fn
      {name, values} -> {to_string(name), nil, Enum.to_list(values)}
      {name, type, values} -> {name, type, Enum.to_list(values)}
    end)
    |> RecordBatch.from_lists()
    |> Error.unwrap!()
  end

  @doc "Rows of `id`, a key `k` with `keys` values, and `text` that does not compress."
  @spec events(Range.t(), pos_integer()) :: RecordBatch.t()
  def events(ids, keys) do
    text = &Base.encode16(:erlang.md5(<<&1::64>>))
    batch(id: ids, k: Enum.map(ids, &rem(&1, keys)), text: Enum.map(ids, text))
  end

  @doc "Every file and directory below `root`, hidden ones too, relative to it."
  @spec tree(Path.t()) :: [Path.t()]
  def tree(root) do
    Enum.flat_map(Enum.sort(File.ls!(root)), fn name ->
      below =
        if File.lstat!(Path.join(root, name)).type == :directory, do: tree(Path.join(root, name))

      [name | Enum.map(below || [], &Path.join(name, &1))]
    end)
  end

  @doc "Each path of `tree/1` with its bytes."
  @spec snapshot(Path.t()) :: %{Path.t() => term()}
  def snapshot(root), do: Map.new(tree(root), &{&1, File.read(Path.join(root, &1))})

  @doc "Gives `batches`, and then fails as a scan of a bad file does."
  @spec failing([RecordBatch.t()]) :: Enumerable.t()
  def failing(batches),
    do: Stream.concat(batches, Stream.repeatedly(fn -> raise Error, "the source broke" end))

  @doc "Gives `batches`, and calls `fun` before it ends."
  @spec meanwhile([RecordBatch.t()], (-> term())) :: Enumerable.t()
  def meanwhile(batches, fun) do
    Stream.flat_map([:batches, :call], fn
      :batches -> batches
      :call -> tap([], fn _ -> fun.() end)
    end)
  end

  @doc "Waits for work that goes on in the background. False if it takes more than ten seconds."
  @spec eventually((-> boolean())) :: boolean()
  def eventually(check),
    do: Enum.any?(1..1000, fn _attempt -> check.() or Process.sleep(10) != :ok end)

  @doc "Runs Elixir code in a new VM, after shell commands. Gives its output and exit status."
  @spec in_new_vm(String.t(), [String.t()], String.t()) :: {String.t(), non_neg_integer()}
  def in_new_vm(code, args, shell \\ ":") do
    elixir = ["elixir", "-pa", Application.app_dir(:ex_arrow, "ebin"), "-e", code, "--" | args]
    System.cmd("sh", ["-c", shell <> ~S(; exec "$0" "$@") | elixir], stderr_to_stdout: true)
  end
end
