defmodule ExArrow.Damage.DamagedFilesTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Dataset, Scanner}
  alias ExArrow.Test.{Forge, Peers, Scan}

  @moduletag :tmp_dir
  @forms [parquet: "parquet", ipc_file: "arrow", ipc_stream: "arrows"]

  defp put(path, ids, opts),
    do: Peers.write!(path, [{"id", :int64, Enum.to_list(ids)}], opts)

  # Three files of 100 rows each. Gives the dataset and the middle file.
  defp three_files(dir, writer, opts \\ []) do
    root = Path.join(dir, "#{System.unique_integer([:positive])}")

    [_, middle, _] =
      for n <- 0..2,
          do:
            put(
              "#{root}/#{n}.#{@forms[writer]}",
              (n * 100)..(n * 100 + 99),
              [writer: writer] ++ opts
            )

    {Dataset.open!(root), middle}
  end

  # The scan must give a prefix of the rows, of a length within `rows`, and then name the file.
  defp assert_fails(source, path, rows, opts \\ []) do
    assert %{ending: {:error, message}} = result = Scan.run(source, opts)
    assert message =~ path
    ids = Scan.values(result, "id")
    assert length(ids) in rows
    assert ids == Enum.to_list(0..(length(ids) - 1)//1)
    message
  end

  describe "a truncated file" do
    for writer <- [:parquet, :ipc_file] do
      test "of #{writer} fails after the files before it, wherever it is cut", %{tmp_dir: dir} do
        {dataset, path} = three_files(dir, unquote(writer))
        whole = File.read!(path)
        size = byte_size(whole)

        for length <- Enum.to_list(0..size//29) ++ [4, 8, size - 8, size - 1], length < size do
          File.write!(path, binary_part(whole, 0, length))
          assert_fails(dataset, path, 100..100)
          assert {:error, _} = Scanner.count_rows(Scan.scanner!(dataset, []))
        end
      end
    end

    test "of the IPC stream form fails after its whole batches", %{tmp_dir: dir} do
      {dataset, path} = three_files(dir, :ipc_stream, batch_rows: 25)
      whole = File.read!(path)

      # Messages are padded to eight bytes, so these lengths include every cut between two.
      for length <- Enum.to_list(0..(byte_size(whole) - 1)//8) ++ [3, 501] do
        File.write!(path, binary_part(whole, 0, length))
        assert_fails(dataset, path, 100..200)
      end

      File.write!(path, binary_part(whole, 0, byte_size(whole) - 9))
      assert_fails(dataset, path, 175..175)
    end

    test "fails to open when it is the first", %{tmp_dir: dir} do
      for {writer, extension} <- @forms do
        path =
          "#{dir}/t.#{extension}"
          |> put(0..9, writer: writer)
          |> Forge.bytes(&binary_part(&1, 0, 41))

        assert {:error, message} = Dataset.open(path)
        assert message =~ path
      end
    end
  end

  describe "a flipped byte" do
    test "in a page with a checksum fails after the row groups before it", %{tmp_dir: dir} do
      for codec <- ~w(none snappy zstd), version <- ["1.0", "2.0"], dictionary <- [true, false] do
        opts = [
          compression: codec,
          data_page_version: version,
          use_dictionary: dictionary,
          write_page_checksum: true,
          row_group_size: 50
        ]

        {dataset, path} = three_files(dir, :parquet, opts)

        # The last byte of the second row group's first page, be it a dictionary or data.
        [_, %{3 => %{7 => {:i64, size}, 9 => {:i64, data}}}] = Forge.column_chunks(path)
        Forge.bytes(path, &Forge.flip(&1, if(dictionary, do: data, else: data + size) - 1, 1))
        Forge.pad(path)

        # Repeated, because a page that failed its check must not enter the cache.
        for filter <- [nil, nil, nil, {:ne, "id", 175}],
            do: assert(assert_fails(dataset, path, 150..150, filter: filter) =~ ~r/checksum/i)
      end
    end

    test "in a page header, the footer's length or the magic number fails", %{tmp_dir: dir} do
      {dataset, path} = three_files(dir, :parquet, use_dictionary: false)
      whole = File.read!(path)

      for offset <- [
            Forge.data_page_offset(path, 0) | Enum.map([1, 5, 6, 7], &(byte_size(whole) - &1))
          ] do
        File.write!(path, Forge.flip(whole, offset))
        assert_fails(dataset, path, 100..100)
      end
    end

    test "that makes a string invalid UTF-8 fails", %{tmp_dir: dir} do
      for {opts, n} <-
            Enum.with_index([
              [use_dictionary: true],
              [use_dictionary: false],
              [writer: :ipc_file]
            ]) do
        {extension, opts} =
          if opts[:writer],
            do: {"arrow", opts},
            else: {"parquet", [compression: "none", write_statistics: false] ++ opts}

        path = Peers.write!("#{dir}/#{n}.#{extension}", [{"s", :utf8, ["needle", "hay"]}], opts)
        Forge.bytes(path, &String.replace(&1, "needle", <<"need", 0xFF, "e">>))
        assert Scan.error(path) =~ path
      end
    end
  end

  test "a footer and pages that disagree on the number of rows never end quietly", %{tmp_dir: dir} do
    for {type, claimed} <- [{:int64, 99}, {:int64, 101}, {{:list, :int64}, 101}] do
      values = for n <- 0..99, do: if(type == :int64, do: n, else: [n])

      path =
        Peers.write!("#{dir}/#{System.unique_integer([:positive])}.parquet", [{"x", type, values}])

      Forge.footer(path, fn %{4 => {:list, code, [group]}} = metadata ->
        %{metadata | 3 => {:i64, claimed}, 4 => {:list, code, [%{group | 3 => {:i64, claimed}}]}}
      end)

      assert (Scan.error(path) || "no error for #{inspect(type)} with #{claimed} rows") =~ path
    end
  end

  test "an encrypted file says so, whether or not its footer is encrypted", %{tmp_dir: dir} do
    for plaintext_footer <- [false, true] do
      {dataset, path} = three_files(dir, :parquet)

      Peers.eval!(
        """
        import base64
        import pyarrow.parquet.encryption as pe

        class Keys(pe.KmsClient):
            def wrap_key(self, key, name):
                return base64.b64encode(key)

        config = pe.EncryptionConfiguration("footer", column_keys={"column": ["id"]}, plaintext_footer=plain)
        secret = pe.CryptoFactory(lambda _: Keys()).file_encryption_properties(pe.KmsConnectionConfig(), config)
        pq.write_table(pq.read_table(path), path, encryption_properties=secret)
        """,
        path: path,
        plain: plaintext_footer
      )

      assert dataset |> assert_fails(path, 100..100) |> String.replace(path, "") =~ "encrypted"
    end
  end

  test "an error is final, and enumeration raises it", %{tmp_dir: dir} do
    {dataset, path} = three_files(dir, :parquet)
    File.write!(path, "damaged")
    scanner = Scan.scanner!(dataset, [])
    {:ok, stream} = Scanner.to_stream(scanner)

    assert {[_first], {:error, message}} = Scan.drain(stream)
    assert ExArrow.Stream.next(stream) == {:error, message}
    assert_raise ExArrow.Error, message, fn -> Enum.to_list(scanner) end
  end

  describe "during a scan" do
    test "a file that is removed before its turn fails, even if it is cached", %{tmp_dir: dir} do
      for {writer, _extension} <- @forms do
        {dataset, path} = three_files(dir, writer)
        for _ <- 1..3, do: Scan.run!(dataset)
        File.rm!(path)
        assert_fails(dataset, path, 100..100)
      end
    end

    # The file is large and the scan reads nothing ahead, so most of it is still unread.
    defp interrupt(dir, writer, change) do
      opts =
        if writer == :parquet,
          do: [row_group_size: 5000, compression: "none", use_dictionary: false],
          else: [batch_rows: 5000]

      path = put("#{dir}/t.#{@forms[writer]}", 0..49_999, [writer: writer] ++ opts)
      other = put("#{dir}/other", 100_000..149_999, [writer: writer] ++ opts)

      {:ok, stream} = path |> Scan.scanner!(readahead: 0) |> Scanner.to_stream()
      first = ExArrow.Stream.next(stream)
      change.(path, other)
      {rest, ending} = Scan.drain(stream)
      ids = Scan.values(%{batches: [first | rest]}, "id")

      assert ids == Enum.to_list(0..(length(ids) - 1)), "the rows of two versions were mixed"

      case ending do
        :done -> assert length(ids) == 50_000
        {:error, message} -> assert message =~ path
      end
    end

    for {writer, _extension} <- @forms do
      test "an open #{writer} that is overwritten gives its old rows or an error", %{tmp_dir: dir} do
        interrupt(dir, unquote(writer), &File.write!(&1, File.read!(&2)))
      end

      test "an open #{writer} that is emptied gives its old rows or an error", %{tmp_dir: dir} do
        interrupt(dir, unquote(writer), fn path, _other -> File.write!(path, "") end)
      end

      test "an open #{writer} that is renamed over or removed gives its old rows or an error", %{
        tmp_dir: dir
      } do
        interrupt(dir, unquote(writer), &File.rename!(&2, &1))
        interrupt(dir, unquote(writer), fn path, _other -> File.rm!(path) end)
      end
    end
  end
end
