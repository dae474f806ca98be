defmodule ExArrow.Dataset.Int96FilesTest do
  @moduledoc "INT96 names no zone. Beside a file that does, it holds instants in UTC."

  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]

  alias ExArrow.Dataset
  alias ExArrow.Test.{Peers, Scan}

  @moduletag :tmp_dir

  @old ~U[2020-01-01 12:00:00.000001Z]
  @new ~U[2026-07-01 12:00:00.000000Z]
  @utc {:timestamp, :microsecond, "UTC"}

  defp int96(path, columns),
    do: Peers.write!(path, columns, use_deprecated_int96_timestamps: true, store_schema: false)

  # A dataset that takes its schema from the INT96 file alone may give naive times.
  defp instant(nil), do: nil
  defp instant(%DateTime{} = time), do: DateTime.to_unix(time, :microsecond)
  defp instant(%NaiveDateTime{} = time), do: instant(DateTime.from_naive!(time, "Etc/UTC"))

  for {order, old, new} <- [{"first", "a", "b"}, {"last", "b", "a"}],
      opts <- [[], [schema: :union]] do
    describe "with the INT96 file #{order} and the options #{inspect(opts)}" do
      @describetag old: "#{old}.parquet", new: "#{new}.parquet", opts: opts
      @describetag zoned: order == "last" or opts != []

      test "both files are read and filtered", %{tmp_dir: dir} = context do
        int96("#{dir}/#{context.old}", [{"id", :int64, [1, 2]}, {"at", @utc, [@old, nil]}])
        Peers.write!("#{dir}/#{context.new}", [{"id", :int64, [3]}, {"at", @utc, [@new]}])
        dataset = Dataset.open!(dir, context.opts)

        [{"id", ids}, {"at", times}] = Scan.columns(dataset)

        assert Enum.sort(Enum.zip(ids, Enum.map(times, &instant/1))) ==
                 [{1, instant(@old)}, {2, nil}, {3, instant(@new)}]

        if context.zoned, do: assert(Scan.types(dataset) == [{"id", :int64}, {"at", @utc}])
        assert Scan.column(dataset, "id", expr(at == ^@old)) == [1]
        assert Scan.column(dataset, "id", expr(at > ^@old)) == [3]
      end

      test "the times may be nested", %{tmp_dir: dir} = context do
        type = {:struct, [{"times", {:list, @utc}}]}
        int96("#{dir}/#{context.old}", [{"s", type, [%{"times" => [@old]}]}])
        Peers.write!("#{dir}/#{context.new}", [{"s", type, [%{"times" => [@new]}]}])

        values = Scan.column(Dataset.open!(dir, context.opts), "s")
        times = for %{"times" => [time]} <- values, do: instant(time)
        assert Enum.sort(times) == [instant(@old), instant(@new)]
      end
    end
  end

  test "schema: :union widens the other file's milliseconds", %{tmp_dir: dir} do
    int96("#{dir}/a.parquet", [{"at", @utc, [@old]}])
    Peers.write!("#{dir}/b.parquet", [{"at", {:timestamp, :millisecond, "UTC"}, [@new]}])
    assert Scan.columns(Dataset.open!(dir, schema: :union)) == [{"at", [@old, @new]}]
  end
end
