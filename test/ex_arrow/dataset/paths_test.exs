defmodule ExArrow.Dataset.PathsTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  defp put(dir, path, id, opts \\ []),
    do: Peers.write!(Path.join(dir, path), [{"id", :int64, [id]}], opts)

  # Writes one file under `k=text` for each text. Its id is the text's position.
  defp partition(dir, texts) do
    for {text, id} <- Enum.with_index(texts), do: put(dir, "k=#{text}/part.parquet", id)
    dir
  end

  defp keys(source) do
    [{"id", ids}, {"k", keys}] = Scan.columns(source)
    ids |> Enum.zip(keys) |> Enum.sort() |> Enum.map(&elem(&1, 1))
  end

  defp key_type(source), do: source |> Scan.types() |> Map.new() |> Map.fetch!("k")
  defp declare(dir, type), do: Dataset.open!(dir, partitioning: {:hive, schema: [{"k", type}]})
  defp ids(source, filter \\ nil), do: Scan.column(source, "id", filter)

  describe "a key's value" do
    test "is percent-decoded once, and a plus stays a plus", %{tmp_dir: dir} do
      partition(dir, [
        "a%2Fb",
        "a+b",
        "caf%C3%A9",
        "a%20b",
        "a%252F",
        "a%3Db",
        "x=y",
        "100%",
        "né"
      ])

      values = ["a/b", "a+b", "café", "a b", "a%2F", "a=b", "x=y", "100%", "né"]

      for dataset <- [Dataset.open!(dir), declare(dir, :utf8)] do
        assert keys(dataset) == values

        for {value, id} <- Enum.with_index(values),
            do: assert(ids(dataset, {:eq, "k", value}) == [id])
      end
    end

    test "has a name that is percent-decoded too", %{tmp_dir: dir} do
      put(dir, "unit%20price=3/part.parquet", 0)
      assert Scan.columns(dir) == [{"id", [0]}, {"unit price", [3]}]
    end

    test "is nil for Hive's default partition, in every type", %{tmp_dir: dir} do
      integers =
        for type <- ~w(int8 int16 int32 int64 uint8 uint16 uint32 uint64)a, do: {type, "7", 7}

      others = [
        {:float32, "1.5", 1.5},
        {:float64, "-2.5", -2.5},
        {:utf8, "NULL", "NULL"},
        {:boolean, "true", true},
        {:date32, "2026-01-01", ~D[2026-01-01]}
      ]

      for {type, text, value} <- integers ++ others do
        root = partition(Path.join(dir, "#{type}"), ["__HIVE_DEFAULT_PARTITION__", text])
        dataset = declare(root, type)

        assert keys(dataset) == [nil, value]
        assert ids(dataset, expr(is_nil(k))) == [0]
        assert ids(dataset, expr(k == ^value)) == [1]
        assert ids(dataset, expr(not (k == ^value))) == []
      end
    end

    test "that is nil plays no part in inference", %{tmp_dir: dir} do
      assert keys(partition(dir, ["__HIVE_DEFAULT_PARTITION__", "7"])) == [nil, 7]
    end

    test "is the empty string when nothing follows the equals sign", %{tmp_dir: dir} do
      partition(dir, ["", "a", "__HIVE_DEFAULT_PARTITION__"])

      for dataset <- [Dataset.open!(dir), declare(dir, :utf8)] do
        assert keys(dataset) == ["", "a", nil]
        assert ids(dataset, {:eq, "k", ""}) == [0]
      end
    end

    test "is refused when it does not fit the declared type", %{tmp_dir: dir} do
      for {type, text} <- [
            int8: "128",
            uint8: "-1",
            int32: "1.5",
            boolean: "2",
            date32: "2026-02-30"
          ] do
        root = partition(Path.join(dir, "#{type}"), [text])

        assert {:error, message} =
                 Dataset.open(root, partitioning: {:hive, schema: [{"k", type}]})

        assert message =~ "cannot parse"
        assert message =~ "k=#{text}"
      end
    end
  end

  describe "inference" do
    test "takes two padded digits for an integer", %{tmp_dir: dir} do
      partition(dir, for(month <- 1..12, do: String.pad_leading("#{month}", 2, "0")))

      for dataset <- [Dataset.open!(dir), declare(dir, :int8)] do
        assert keys(dataset) == Enum.to_list(1..12)
        assert ids(dataset, expr(k == 1)) == [0]
        assert ids(dataset, expr(k > 9)) == [9, 10, 11]
      end
    end

    test "keeps as strings what a number or date would change", %{tmp_dir: dir} do
      for {texts, n} <-
            Enum.with_index([
              ["01001", "90210"],
              ["007"],
              ["7", "2A"],
              ["1e3", "2"],
              ["+1", "2"],
              ["123456789012345678901234567890"],
              ["2026-01-01", "2026-02-30"],
              ["2026-01-01", "7"]
            ]) do
        root = partition(Path.join(dir, "#{n}"), texts)
        assert {key_type(root), keys(root)} == {:utf8, texts}
      end
    end

    test "holds negative and 64-bit integers", %{tmp_dir: dir} do
      values = [-5, 0, 9_223_372_036_854_775_807, -9_223_372_036_854_775_808]
      assert keys(partition(dir, values)) === values
    end

    test "finds dates, and prunes by them", %{tmp_dir: dir} do
      partition(dir, ["2025-12-31", "2026-01-01"])
      assert {key_type(dir), keys(dir)} == {:date32, [~D[2025-12-31], ~D[2026-01-01]]}

      result = Scan.run!(dir, filter: expr(k >= ~D[2026-01-01]))
      assert Scan.values(result, "id") == [1]
      assert result.stats.fragments_pruned_partition == 1
    end

    test "gives nil where a file has no such key", %{tmp_dir: dir} do
      put(dir, "a=1/b=2/part.parquet", 0)
      put(dir, "a=2/part.parquet", 1)
      put(dir, "b=3/a=4/part.parquet", 2)

      assert Scan.columns(dir) == [{"id", [0, 1, 2]}, {"a", [1, 2, 4]}, {"b", [2, nil, 3]}]
      assert ids(dir, expr(is_nil(b))) == [1]
    end

    test "takes no key from the name of a file", %{tmp_dir: dir} do
      put(dir, "k=1.parquet", 0)
      assert Scan.columns(dir) == [{"id", [0]}]
    end
  end

  describe "a key that is also a column of the file" do
    test "is one column, and the path prunes", %{tmp_dir: dir} do
      for year <- [2025, 2026] do
        columns = [{"year", :int16, [year]}, {"id", :int64, [year - 2025]}]
        Peers.write!("#{dir}/year=#{year}/part.parquet", columns)
      end

      assert Scan.types(dir) == [{"year", :int16}, {"id", :int64}]
      result = Scan.run!(dir, filter: expr(year == 2026))
      assert Scan.values(result, "id") == [1]
      assert result.stats.fragments_pruned_partition == 1
    end

    test "has the file's values, and a path of another kind prunes nothing", %{tmp_dir: dir} do
      for {text, type, value, filter} <- [
            {"2026-01-01", {:timestamp, :microsecond, nil}, ~N[2026-01-01 15:00:00.000000],
             expr(k > ~N[2026-01-01 12:00:00])},
            {"2026", :date32, ~D[2026-06-01], expr(k == ~D[2026-06-01])},
            {"3", :float64, 3.7, expr(k > 3.5)},
            {"01", :utf8, "01", expr(k == "01")}
          ] do
        root = Path.join(dir, text)
        Peers.write!("#{root}/k=#{text}/part.parquet", [{"k", type, [value]}])

        assert Scan.types(root) == [{"k", type}]
        assert Scan.column(root, "k", filter) == [value]
      end
    end
  end

  describe "names" do
    test "above the root have no effect", %{tmp_dir: dir} do
      root = Path.join(dir, "env=prod/.cache/_build/[x]/_data")
      file = put(root, "k=1/part.parquet", 0)

      assert Scan.columns(root) == [{"id", [0]}, {"k", [1]}]
      assert Scan.columns(root <> "/") == [{"id", [0]}, {"k", [1]}]
      assert Scan.columns(Dataset.open!([file], root: root)) == [{"id", [0]}, {"k", [1]}]
      assert Scan.columns(file) == [{"id", [0]}]
    end

    test "above the first wildcard of a glob have no effect", %{tmp_dir: dir} do
      root = Path.join(dir, "env=prod/.cache/data")
      put(root, "k=1/part.parquet", 0)
      assert Scan.columns(root <> "/*/*.parquet") == [{"id", [0]}, {"k", [1]}]
    end

    test "that mark a job's litter are skipped, as is an empty file", %{tmp_dir: dir} do
      put(dir, "part.parquet", 0)
      put(dir, "_temporary/x.parquet", 1)
      put(dir, ".staging/deep/x.parquet", 2)
      File.write!(Path.join(dir, "_SUCCESS"), "")
      File.write!(Path.join(dir, "a-empty.parquet"), "")
      assert ids(Dataset.open!(dir, ignore_hidden: false)) == [2, 1, 0]

      File.write!(Path.join(dir, ".part.parquet.crc"), "crc")
      File.write!(Path.join(dir, "_metadata"), "summary")
      assert ids(dir) == [0]
    end

    test "of every usual kind are read, alone and together", %{tmp_dir: dir} do
      for {writer, names} <- [
            parquet: ~w(000000_0 X.PARQUET x.parq x.parquet x.pq x.snappy.parquet y.parquet.gzip),
            ipc_file: ~w(X.ARROW x.arrow x.feather x.ipc)
          ] do
        for {name, id} <- Enum.with_index(names) do
          put(dir, "#{writer}/#{name}", id, writer: writer)
          file = put(dir, "alone/#{writer}#{id}/#{name}", id, writer: writer)
          assert {name, ids(file), ids(Path.dirname(file))} == {name, [id], [id]}
        end

        assert ids(Path.join(dir, "#{writer}")) == Enum.to_list(0..(length(names) - 1))
      end
    end

    test "never cause a data file to be skipped in silence", %{tmp_dir: dir} do
      put(dir, "odd/a.parquet", 0)
      put(dir, "odd/b.c000", 1)
      assert ids(Path.join(dir, "odd")) == [0, 1]

      put(dir, "mixed/a.parquet", 0)
      put(dir, "mixed/b.feather", 1, writer: :ipc_file)
      assert Scan.error(Path.join(dir, "mixed")) =~ "b.feather"
    end

    test "that look like globs mean that file", %{tmp_dir: dir} do
      names = ["[a].parquet", "a*b.parquet", "a?b.parquet", "{a,b}.parquet", "a b#%20.parquet"]
      for decoy <- ["a.parquet", "axb.parquet"], do: put(dir, decoy, -1)
      files = for {name, id} <- Enum.with_index(names), do: put(dir, name, id)

      for {file, id} <- Enum.with_index(files),
          do: assert({ids(file), ids([file])} == {[id], [id]})
    end

    test "order the rows bytewise", %{tmp_dir: dir} do
      paths = ~w(B.parquet a-b/x.parquet a.parquet a/x.parquet p10.parquet p2.parquet é.parquet)
      for {path, id} <- Enum.with_index(paths), do: put(dir, path, id)
      assert ids(dir) == [0, 1, 2, 3, 4, 5, 6]
    end
  end

  describe "a symbolic link" do
    test "takes its keys from its own path", %{tmp_dir: dir} do
      put(dir, "data/k=1/part.parquet", 0)
      put(dir, "archive/k=8/part.parquet", 1)
      file = put(dir, "archive/k=9/part.parquet", 2)
      File.ln_s!(Path.join(dir, "archive/k=8"), Path.join(dir, "data/k=2"))
      File.mkdir!(Path.join(dir, "data/k=3"))
      File.ln_s!(file, Path.join(dir, "data/k=3/link.parquet"))
      File.ln_s!("data", Path.join(dir, "current"))

      assert keys(Path.join(dir, "data")) == [1, 2, 3]
      assert keys(Path.join(dir, "current")) == [1, 2, 3]
    end

    test "to an ancestor gives no row twice", %{tmp_dir: dir} do
      root = partition(Path.join(dir, "data"), [1, 2])

      for {target, link} <- [{".", "self"}, {"..", "k=1/root"}, {"../..", "k=2/above"}] do
        File.ln_s!(target, Path.join(root, link))
        assert ids(root) == [0, 1]
      end
    end
  end

  test "a corrupt file in a pruned partition is never opened", %{tmp_dir: dir} do
    partition(dir, [1, 2, 3])
    File.write!(Path.join(dir, "k=2/part.parquet"), "not a Parquet file at all")

    for filter <- [
          expr(k != 2),
          expr(k in [1, 3] and id >= 0),
          expr(k == 1 or (k == 3 and id > 0))
        ] do
      assert ids(dir, filter) == [0, 2]
      assert Scanner.count_rows(Scan.scanner!(dir, filter: filter)) == {:ok, 2}
    end

    assert Scan.error(dir) =~ "k=2/part.parquet"
  end
end
