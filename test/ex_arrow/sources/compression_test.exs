defmodule ExArrow.Sources.CompressionTest do
  use ExUnit.Case, async: true

  import ExArrow.Test.Source

  alias ExArrow.Test.Scan

  @rows 60_000

  setup_all do
    dir =
      fixtures("""
      import bz2, lzma

      ids = range(1, #{@rows} + 1)
      texts = {"csv": "id,name\\n" + "".join(f"{id},name {id}\\n" for id in ids),
               "jsonl": "".join(f'{{"id":{id},"name":"name {id}"}}\\n' for id in ids)}
      codecs = {"bz2": lambda part: bz2.compress(part, 1), "xz": lambda part: lzma.compress(part, preset=0)}

      for codec, pack in codecs.items():
          for format, text in texts.items():
              text = text.encode()
              packed = pack(text)
              open(f"whole.{format}.{codec}", "wb").write(packed)
              open(f"joined.{format}.{codec}", "wb").write(pack(text[:100_001]) + pack(text[100_001:]))
              open(f"cut.{format}.{codec}", "wb").write(packed[:-5])

          os.mkdir(codec)
          open(f"{codec}/a.csv", "w").write("id\\n1\\n")
          open(f"{codec}/b.csv.{codec}", "wb").write(pack(b"id\\n2\\n"))
      """)

    %{dir: dir}
  end

  for codec <- ~w(bz2 xz) do
    describe "a .#{codec} file" do
      @describetag codec: codec

      test "has the rows that Python wrote", %{dir: dir, codec: codec} do
        for format <- ~w(csv jsonl), do: assert_whole("#{dir}/whole.#{format}.#{codec}")
      end

      test "may be several streams, as parallel compressors write", %{dir: dir, codec: codec} do
        for format <- ~w(csv jsonl), do: assert_whole("#{dir}/joined.#{format}.#{codec}")
      end

      test "is an error if it is cut short", %{dir: dir, codec: codec} do
        for format <- ~w(csv jsonl) do
          message = Scan.error("#{dir}/cut.#{format}.#{codec}")
          assert message =~ "truncated"
          refute message =~ "Parquet"
        end
      end

      test "is read beside plain files", %{dir: dir, codec: codec} do
        assert read("#{dir}/#{codec}") == [{"id", [1, 2]}]
        assert read("#{dir}/#{codec}/*.csv*") == [{"id", [1, 2]}]
      end
    end
  end

  defp assert_whole(path) do
    assert read(path) ==
             [{"id", Enum.to_list(1..@rows)}, {"name", Enum.map(1..@rows, &"name #{&1}")}]
  end
end
