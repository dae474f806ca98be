defmodule ExArrow.Large.IpcColumnsTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Large, only: [rounds: 2]
  import ExArrow.Test.Property.Values, only: [between: 2, pick: 1]

  alias ExArrow.Test.{EveryType, Peers, Scan}

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  @rows 300

  # Types whose number of buffers or nodes is unusual, or differs from batch to batch.
  defp encodings do
    words = ["", nil, "short", String.duplicate("longer than a view ", 30)]
    lists = [[], nil, words, ["x"]]
    pair = {:struct, [{"none", :null}, {"view", :utf8_view}]}

    [
      {"view", :utf8_view, words},
      {"inline_view", :binary_view, ["a", nil, ""]},
      {"large", :large_utf8, words},
      {"coded", {:dictionary, :int8, :utf8}, words},
      {"coded_nils", {:dictionary, :int32, :utf8}, [nil]},
      {"coded_numbers", {:dictionary, :uint16, :int64}, [5, nil, -5]},
      {"views", {:list, :utf8_view}, lists},
      {"large_list", {:large_list, :large_utf8}, lists},
      {"list_view", {:list_view, :utf8}, lists},
      {"coded_items", {:list, {:dictionary, :int16, :utf8}}, lists},
      {"pair", pair, [nil | for(word <- words, do: %{"none" => nil, "view" => word})]},
      {"nothing", :null, [nil]}
    ]
  end

  # `noise` keeps a compressed batch above the 32 KiB that are read whole.
  defp draw_columns(extra) do
    drawn =
      for {name, type, pool} <- extra ++ encodings() ++ Enum.take_random(EveryType.columns(), 10),
          do: {name, type, for(_ <- 1..@rows, do: pick(pool))}

    noise = for _ <- 1..@rows, do: :rand.bytes(400)
    Enum.shuffle([{"id", :int32, Enum.to_list(1..@rows)}, {"noise", :binary, noise} | drawn])
  end

  defp filters(columns) do
    {"coded", _type, coded} = List.keyfind(columns, "coded", 0)
    short = for {"short", id} <- Enum.with_index(coded, 1), do: id
    {from, few} = {between(1, @rows), Enum.take_random(1..@rows, 3)}

    [
      {nil, Enum.to_list(1..@rows)},
      {expr(id in ^few), Enum.sort(few)},
      {expr(id >= ^from and coded == "short"), Enum.filter(short, &(&1 >= from))}
    ]
  end

  # Scans each column with a few others, and gives the bytes that each scan read.
  defp assert_projections(path, columns) do
    values = Map.new(columns, fn {name, _type, values} -> {name, List.to_tuple(values)} end)
    names = Map.keys(values) -- ["noise"]
    filters = filters(columns)

    for name <- names do
      wanted = Enum.shuffle([name | Enum.take_random(names -- [name], between(0, 3))])
      {filter, ids} = pick(filters)
      result = Scan.measure!(path, columns: wanted, filter: filter)

      for name <- wanted do
        assert {name, Scan.values(result, name)} ===
                 {name, Enum.map(ids, &elem(values[name], &1 - 1))}
      end

      result.measurements.bytes_read
    end
  end

  for form <- [:ipc_file, :ipc_stream], codec <- [nil, "lz4", "zstd"] do
    test "columns of an #{form} compressed with #{codec || "nothing"} are read without the others",
         %{tmp_dir: dir} do
      rounds(dir, fn dir ->
        columns = draw_columns([])
        opts = [writer: unquote(form), compression: unquote(codec), batch_rows: between(110, 140)]
        path = Peers.write!("#{dir}/t.arrow", columns, opts)
        assert Enum.min(assert_projections(path, columns)) < File.stat!(path).size * 0.7
      end)
    end
  end

  test "a run-end encoded column does not displace the others", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      columns = draw_columns([{"runs", {:run_end_encoded, :int32, :int64}, [1, 1, 1, nil, 2]}])
      path = Peers.write!("#{dir}/t.arrow", columns, writer: :ipc_file, batch_rows: 130)
      assert_projections(path, columns)
    end)
  end

  test "unions are filtered along with the columns around them", %{tmp_dir: dir} do
    path = "#{dir}/t.arrow"

    Peers.eval!(
      """
      ids = pa.array(range(6000))
      kinds = pa.array([n % 2 for n in range(6000)], pa.int8())
      parts, names = [ids, ids.cast("string")], ["number", "text"]
      sparse = pa.UnionArray.from_sparse(kinds, parts, names)
      dense = pa.UnionArray.from_dense(kinds, ids.cast("int32"), parts, names)
      data = pa.table({"sparse": sparse, "id": ids, "unread": ids, "dense": dense})
      with pa.ipc.new_file(path, data.schema) as writer:
          writer.write_table(data, max_chunksize=2000)
      """,
      path: path
    )

    result = Scan.run!(path, columns: ["dense", "sparse"], filter: expr(id in [3, 5_000]))
    expected = [%{"number" => nil, "text" => "3"}, %{"number" => 5_000, "text" => nil}]
    assert {Scan.values(result, "dense"), Scan.values(result, "sparse")} == {expected, expected}
  end
end
