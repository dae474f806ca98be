defmodule ExArrow.Write.OverwriteTest do
  # What `mode: :overwrite` may delete: data files, and the markers that engines leave beside them.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables, only: [places: 0, new: 1, files: 1, ids: 1, read_ids: 1]

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, S3}

  @precious [
    {".env", "TOKEN=example\n"},
    {"id_rsa", "the key to a server\n"},
    {"_drafts/thesis.docx", "PK\x03\x04 a thesis"},
    {"bin/deploy", "#!/bin/sh\nexit 0\n"}
  ]

  @siblings [
    {"Makefile", "all:\n\ttrue\n"},
    {"_config.yml", "title: Blog\n"},
    {"_notes", "call the bank\n"},
    {".bashrc", "alias l=ls\n"},
    {"k=1/LICENSE", "All rights reserved\n"},
    {".staging-site/index.html", "<p>Soon</p>\n"},
    {"_SUCCESS_STORIES.md", "# Stories\n"},
    {"notes.txt", "PARENTS evening\n"},
    {"firmware.bin", :binary.copy(<<255>>, 64)},
    {"_started_thesis.docx", "PK\x03\x04 a thesis"},
    {"PARTNERS", "PARTNERS, by name\n"}
  ]

  @markers [
    {"_SUCCESS", ""},
    {"._SUCCESS.crc", "crc\0"},
    {"_metadata", "PAR1"},
    {"_common_metadata", "PAR1"},
    {".part-0.parquet.crc", "crc\0"},
    {"_committed_123", ~s({"added":[],"removed":[]})},
    {"_started_123", ""},
    {"k=1/_SUCCESS", ""}
  ]

  defp put(%{path: "s3://" <> _ = url}, {name, bytes}),
    do: S3.put(S3.server(), "#{url}/#{name}", bytes)

  defp put(%{path: path}, {name, bytes}) do
    File.mkdir_p!(Path.dirname("#{path}/#{name}"))
    File.write!("#{path}/#{name}", bytes)
  end

  defp overwrite(out),
    do: Dataset.write(ids([9]), out.path, mode: :overwrite, storage: out.storage)

  defp refused(out) do
    before = files(out)
    assert {:error, message} = overwrite(out)
    assert files(out) == before
    message
  end

  defp assert_replaced(out) do
    assert {:ok, %{files: [file]}} = overwrite(out)
    assert files(out) == [Path.basename(file)]
    assert read_ids(out) == [9]
  end

  for {place, tags} <- places() do
    describe "#{place}" do
      @describetag tags
      setup do: %{out: new(unquote(place))}

      test "a directory of other files is refused", %{out: out} do
        Enum.each(@precious, &put(out, &1))
        assert refused(out) =~ ~r/\.env|id_rsa|thesis\.docx|deploy/
      end

      for {name, _bytes} = file <- @precious ++ @siblings do
        test "#{name} is refused, alone and beside data", %{out: out} do
          put(out, unquote(file))
          assert refused(out) =~ unquote(name)
          {:ok, _} = ExArrow.write(ids([1]), out.path <> "/a.parquet", storage: out.storage)
          assert refused(out) =~ unquote(name)
        end
      end

      test "markers go with the data", %{out: out} do
        {:ok, _} = Dataset.write(ids([1]), out.path, storage: out.storage)
        Enum.each(@markers, &put(out, &1))
        assert_replaced(out)
      end

      @tag :tmp_dir
      test "data files without an extension go", %{out: out, tmp_dir: dir} do
        for {name, writer} <- [
              {"000000_0", :parquet},
              {"k=1/000001_0", :ipc_file},
              {"part-2", :ipc_stream}
            ] do
          path = Peers.write!("#{dir}/#{writer}", [{"id", :int64, [1]}], writer: writer)
          put(out, {name, File.read!(path)})
        end

        assert_replaced(out)
      end

      test "data files go by their extension, even empty or damaged ones", %{out: out} do
        for name <- ~w(a.parquet b.snappy.parquet c.arrow d.csv e.csv.gz f.ndjson),
            do: put(out, {name, "x"})

        put(out, {"empty.parquet", ""})
        assert_replaced(out)
      end
    end
  end

  test "a file that appears during the write is kept" do
    out = new(:local)
    {:ok, _} = Dataset.write(ids([1]), out.path)
    rows = ExArrow.Test.Written.meanwhile([ids([9])], fn -> put(out, hd(@precious)) end)

    assert {:error, message} = Dataset.write(rows, out.path, mode: :overwrite)
    assert message =~ ".env"
    assert ".env" in files(out)
    assert read_ids(out) == [1]
  end
end
