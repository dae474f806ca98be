defmodule ExArrow.Test.Source do
  @moduledoc "Writes small files, reads them whole, and sees which files the VM has open."

  alias ExArrow.Dataset
  alias ExArrow.Test.{Python, Scan}

  @doc "Writes a file below `dir`, and gives its path."
  @spec put(Path.t(), Path.t(), iodata) :: Path.t()
  def put(dir, name, content) do
    path = Path.join(dir, name)
    File.mkdir_p!(Path.dirname(path))
    File.write!(path, content)
    path
  end

  @doc "Gives the name and values of every column."
  @spec read(Path.t(), keyword) :: [{String.t(), list}]
  def read(path, opts \\ []), do: path |> Dataset.open!(opts) |> Scan.columns()

  @doc "Runs Python in a new directory, which lasts as long as the test module, and gives its path."
  @spec fixtures(String.t()) :: Path.t()
  def fixtures(code) do
    name = "ex_arrow_sources_#{System.pid()}_#{System.unique_integer([:positive])}"
    dir = Path.join(System.tmp_dir!(), name)
    File.mkdir_p!(dir)
    ExUnit.Callbacks.on_exit(fn -> File.rm_rf!(dir) end)
    Python.run!("import os, sys\nos.chdir(sys.argv[1])\n" <> code, [dir])
    dir
  end

  @doc "The open files whose path starts with `prefix`. Only Linux tells."
  @spec open_files(Path.t()) :: [Path.t()]
  def open_files(prefix) do
    for link <- Path.wildcard("/proc/self/task/*/fd/*"),
        {:ok, path} <- [File.read_link(link)],
        String.starts_with?(path, prefix),
        uniq: true,
        do: path
  end
end
