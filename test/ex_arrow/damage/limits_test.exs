defmodule ExArrow.Damage.LimitsTest do
  use ExUnit.Case, async: true

  alias ExArrow.{Dataset, RecordBatch}
  alias ExArrow.Compute.Expression, as: E
  alias ExArrow.Test.{Forge, Peers, Scan}

  @moduletag :tmp_dir

  defp nest(value, times, wrap), do: Enum.reduce(1..times, value, fn _, inner -> wrap.(inner) end)

  defp assert_refused(path, limit) do
    message = Scan.error(path)
    assert message =~ path
    assert String.replace(message, path, "") =~ limit
  end

  setup %{tmp_dir: dir} do
    %{path: Peers.write!("#{dir}/t.parquet", [{"x", :int64, [1, 2]}], use_dictionary: false)}
  end

  describe "an expression" do
    defp shapes(depth) do
      one = E.eq(E.field("x"), E.scalar(1))

      [
        E.eq(nest(E.field("x"), depth, &E.call(:add, [&1, E.scalar(1)])), E.scalar(depth + 1)),
        nest(one, div(depth, 2), &E.not_(E.not_(&1))),
        nest(one, div(depth, 2), &E.or_(E.and_(&1, E.lt(E.field("x"), E.scalar(9))), one))
      ]
    end

    test "may be nearly 256 levels deep", %{path: path} do
      for filter <- shapes(250), do: assert(Scan.column(path, "x", filter) == [1])
    end

    test "is refused beyond that, however deep", %{path: path} do
      dataset = Dataset.open!(path)
      {:ok, batch} = RecordBatch.from_map(%{"x" => [1]})

      for depth <- [258, 5000, 100_000], filter <- shapes(depth) do
        assert {:error, message} = Dataset.scanner(dataset, filter: filter)
        assert message =~ "256"
        assert {:error, ^message} = ExArrow.Compute.filter(batch, filter)
      end
    end
  end

  describe "a schema" do
    defp deep_column(depth),
      do: {"x", nest(:int64, depth, &{:struct, [{"x", &1}]}), [nest(1, depth, &%{"x" => &1})]}

    test "may be nearly 64 levels deep", %{tmp_dir: dir} do
      {_name, _type, values} = column = deep_column(60)

      assert Scan.column(Peers.write!("#{dir}/deep.parquet", [column]), "x") == values

      assert Scan.column(Peers.write!("#{dir}/deep.arrow", [column], writer: :ipc_file), "x") ==
               values

      assert {:ok, batch} = RecordBatch.from_lists([column])
      assert RecordBatch.column(batch, "x") == values
    end

    test "in a Parquet footer is refused beyond that, however deep", %{tmp_dir: dir, path: path} do
      for depth <- [66, 1000, 200_000] do
        copy = Path.join(dir, "#{depth}.parquet")
        File.cp!(path, copy)
        group = %{3 => {:i32, 0}, 4 => "g", 5 => {:i32, 1}}

        Forge.footer(copy, fn %{2 => {:list, code, [root, leaf]}} = metadata ->
          Map.delete(
            %{metadata | 2 => {:list, code, [root | List.duplicate(group, depth)] ++ [leaf]}},
            5
          )
        end)

        assert_refused(copy, "64")
      end
    end

    test "in an IPC file is refused beyond that", %{tmp_dir: dir} do
      for new <- ["new_file", "new_stream"], depth <- [66, 1000] do
        code = """
        kind = pa.int64()
        for _ in range(depth):
            kind = pa.list_(kind)
        getattr(pa.ipc, new)(path, pa.schema({"x": kind})).close()
        """

        path = "#{dir}/#{new}-#{depth}.arrow"
        Peers.eval!(code, new: new, depth: depth, path: path)
        assert_refused(path, "64")
      end
    end

    test "given as terms is refused beyond that, however deep" do
      for depth <- [66, 100_000] do
        {name, _type, values} = column = deep_column(depth)

        for result <- [RecordBatch.from_lists([column]), RecordBatch.from_map(%{name => values})] do
          assert {:error, message} = result
          assert message =~ "64"
        end
      end
    end
  end

  test "a footer of more than 256 MiB is refused", %{tmp_dir: dir} do
    size = 256 * 1024 * 1024 + 8

    for {name, head, tail} <- [
          {"big.parquet", "PAR1", "PAR1"},
          {"big.arrow", "ARROW1\0\0", "ARROW1"}
        ] do
      # The file is sparse, so the footer's size is plausible and costs no disk.
      path = Path.join(dir, name)

      File.open!(
        path,
        [:write],
        &:file.pwrite(&1, [{0, head}, {size + 64, <<size::little-32>> <> tail}])
      )

      assert_refused(path, "256 MiB")
      File.rm!(path)
    end
  end

  test "a page that claims to expand to more than 1280 MiB is refused", %{tmp_dir: dir} do
    for type <- [:int64, {:list, :int64}], codec <- ~w(snappy zstd gzip) do
      values = List.duplicate(if(type == :int64, do: 1, else: [1]), 500)
      opts = [compression: codec, use_dictionary: false, data_page_version: "1.0"]

      path =
        Peers.write!(
          "#{dir}/#{System.unique_integer([:positive])}.parquet",
          [{"x", type, values}],
          opts
        )

      Forge.struct_at(path, Forge.data_page_offset(path, 0), fn header ->
        # Without its statistics the header has room for the longer size.
        %{header | 2 => {:i32, 1280 * 1024 * 1024 + 1}, 5 => Map.delete(header[5], 5)}
      end)

      assert_refused(path, "1280 MiB")
    end
  end

  test "a compressed IPC buffer that claims a huge size is refused", %{tmp_dir: dir} do
    for writer <- [:ipc_file, :ipc_stream], codec <- ["lz4", "zstd"] do
      column = {"x", :int64, List.duplicate(1, 1234)}

      path =
        Peers.write!("#{dir}/#{writer}-#{codec}.arrow", [column],
          writer: writer,
          compression: codec
        )

      Forge.bytes(path, &String.replace(&1, <<1234 * 8::little-64>>, <<2 ** 45::little-64>>))
      assert Scan.error(path) =~ path
    end
  end
end
