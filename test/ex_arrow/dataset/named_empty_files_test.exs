defmodule ExArrow.Dataset.NamedEmptyFilesTest do
  @moduledoc "A Parquet or IPC file is never empty, so an empty one that the caller names was cut."

  use ExUnit.Case, async: true

  alias ExArrow.Test.{Peers, Scan, Source}

  @moduletag :tmp_dir

  for {extension, writer} <- [parquet: :parquet, arrow: :ipc_file] do
    test "a zero-byte .#{extension} file in a list is an error that names it", %{tmp_dir: dir} do
      [a, z] =
        for name <- ~w(a z) do
          path = "#{dir}/#{name}.#{unquote(extension)}"
          Peers.write!(path, [{"id", :int64, [1]}], writer: unquote(writer))
        end

      for name <- ~w(0 m zz), opts <- [[], [schema: :union]] do
        empty = Source.put(dir, "#{name}.#{unquote(extension)}", "")
        assert (Scan.error(Enum.sort([a, z, empty]), opts) || "no error") =~ empty
      end
    end

    test "a zero-byte .#{extension} file alone is an error that names it", %{tmp_dir: dir} do
      empty = Source.put(dir, "t.#{unquote(extension)}", "")
      for source <- [empty, [empty]], do: assert((Scan.error(source) || "no error") =~ empty)
    end
  end
end
