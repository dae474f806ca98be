defmodule ExArrow.Types.EncodingsTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Property.Values, only: [decimal: 2]

  alias ExArrow.RecordBatch
  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir
  @rows 0..499

  defp column(name, type, value),
    do: {name, type, for(n <- @rows, do: if(rem(n, 11) != 3, do: value.(n)))}

  defp columns do
    [
      {"id", :int64, Enum.to_list(@rows)},
      column("int32", :int32, &(rem(&1 * 7919, 1000) - 500)),
      column("int64", :int64, &((&1 - 250) * 2 ** 55)),
      column("float", :float32, &(&1 / 4)),
      column("double", :float64, &(&1 / 7)),
      column("flag", :boolean, &(rem(&1, 3) == 0)),
      column("text", :utf8, &String.duplicate("é#{rem(&1, 40)}", rem(&1, 9))),
      column("fixed", {:fixed_size_binary, 2}, &<<&1::16>>),
      column("money", {:decimal128, 20, 2}, &decimal(&1 - 250, -2)),
      column("list", {:list, :int32}, &List.duplicate(&1, rem(&1, 4)))
    ]
  end

  # Reads every row, and then scattered rows, which makes a decoder skip within and across pages.
  defp assert_reads(path) do
    terms = EveryType.terms(columns())
    assert Scan.columns(path) === terms

    kept = [0, 3, 99, 100, 101, 257, 499]
    result = Scan.run!(path, filter: expr(id in ^kept))

    for {name, values} <- terms,
        do: assert(Scan.values(result, name) === Enum.map(kept, &Enum.at(values, &1)))
  end

  for codec <- ~w(none snappy gzip brotli lz4 zstd) do
    test "Parquet compressed with #{codec}", %{tmp_dir: dir} do
      for version <- ["1.0", "2.0"], dictionary <- [true, false] do
        opts = [
          compression: unquote(codec),
          data_page_version: version,
          use_dictionary: dictionary,
          max_rows_per_page: 100,
          write_page_checksum: true
        ]

        assert_reads(Peers.write!("#{dir}/#{version}-#{dictionary}.parquet", columns(), opts))
      end
    end
  end

  for {encoding, names} <- [
        {"RLE", ~w(flag)},
        {"DELTA_BINARY_PACKED", ~w(id int32 int64 list.list.element)},
        {"DELTA_LENGTH_BYTE_ARRAY", ~w(text)},
        {"DELTA_BYTE_ARRAY", ~w(text fixed money)},
        {"BYTE_STREAM_SPLIT", ~w(id int32 int64 float double fixed money)}
      ] do
    test "Parquet encoded with #{encoding}", %{tmp_dir: dir} do
      for version <- ["1.0", "2.0"] do
        opts = [
          use_dictionary: false,
          column_encoding: Map.new(unquote(names), &{&1, unquote(encoding)}),
          data_page_version: version,
          max_rows_per_page: 100
        ]

        assert_reads(Peers.write!("#{dir}/#{version}.parquet", columns(), opts))
      end
    end
  end

  test "Parquet 1.0, with its older dictionary encoding and lists", %{tmp_dir: dir} do
    opts = [
      version: "1.0",
      data_page_version: "1.0",
      use_compliant_nested_type: false,
      store_schema: false
    ]

    assert_reads(Peers.write!("#{dir}/t.parquet", columns(), opts))
  end

  for form <- [:ipc_file, :ipc_stream], codec <- [nil, "lz4", "zstd"] do
    test "#{form} compressed with #{codec || "nothing"}", %{tmp_dir: dir} do
      opts = [writer: unquote(form), compression: unquote(codec), batch_rows: 100]
      path = Peers.write!("#{dir}/t.arrow", columns(), opts)
      assert_reads(path)

      every_type = Peers.write!("#{dir}/every.arrow", EveryType.columns(), opts)
      assert Scan.columns(every_type) === EveryType.terms(EveryType.columns())
    end
  end

  test "a compressed IPC stream is decoded from a binary", %{tmp_dir: dir} do
    path =
      Peers.write!("#{dir}/t.arrows", columns(),
        writer: :ipc_stream,
        compression: "zstd",
        batch_rows: 100
      )

    assert {:ok, batch} = RecordBatch.from_ipc(File.read!(path))
    assert RecordBatch.to_columns(batch) === Map.new(EveryType.terms(columns()))
  end

  test "IPC dictionaries may grow or be replaced between batches", %{tmp_dir: dir} do
    for {new, deltas, second} <- [
          {"new_stream", false, ["c", "a"]},
          {"new_stream", true, ["a", "b", "c"]},
          {"new_file", true, ["a", "b", "c"]}
        ] do
      path = "#{dir}/#{new}-#{deltas}.arrow"

      Peers.eval!(
        """
        batches = [pa.record_batch({"x": pa.array(v).dictionary_encode()}) for v in (["a", "b"], second)]
        options = pa.ipc.IpcWriteOptions(emit_dictionary_deltas=deltas)
        with getattr(pa.ipc, new)(path, batches[0].schema, options=options) as writer:
            writer.write_table(pa.Table.from_batches(batches))
        """,
        path: path,
        new: new,
        deltas: deltas,
        second: second
      )

      assert Scan.column(path, "x") == ["a", "b" | second]
    end
  end

  test "a file without rows keeps its schema", %{tmp_dir: dir} do
    for {name, writer} <- [
          {"t.parquet", :parquet},
          {"d.parquet", :duckdb},
          {"t.arrow", :ipc_file},
          {"t.arrows", :ipc_stream}
        ] do
      path = Peers.write!("#{dir}/#{name}", [{"x", :int64, []}], writer: writer)
      assert {Scan.types(path), Scan.run!(path).batches} == {[{"x", :int64}], []}
    end
  end
end
