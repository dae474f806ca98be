defmodule ExArrow.Large.PagesTest do
  use ExUnit.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2, pick: 1]

  alias ExArrow.Test.{ChildVM, Large, Scan}

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  @rows 140_000
  @window 65_536

  defp draw_pages(dir, table, rows, opts) do
    path = "#{dir}/t.parquet"
    layout = [max_rows_per_page: pick([rows, div(rows * 2, 3)]), data_page_version: "1.0"]
    draw!("large_pages.#{table}", Keyword.merge([path: path, rows: rows] ++ layout, opts))
    path
  end

  # Early matches suggest that the start of a page will do, and later ones prove that wrong.
  defp scans(rows) do
    early = between(0, 9_000)
    cluster = Enum.to_list(early..(early + between(3, 300)))
    one_in_each_window = for start <- 0..(rows - @window)//@window, do: start + between(0, 20_000)

    filtered =
      for ids <- [
            [between(0, div(rows, 2))],
            [early, early + between(1, 30_000)],
            cluster,
            cluster ++ [@window + between(0, 99), rows - 1],
            one_in_each_window
          ],
          do:
            {[filter: expr(id in ^ids)],
             "FROM $t WHERE id IN (#{Enum.join(ids, ", ")}) ORDER BY id"}

    limit = between(1, 9_000)
    filtered ++ [{[limit: limit], "FROM $t LIMIT #{limit}"}, {[], "FROM $t"}]
  end

  # A file that has been scanned before goes through the page cache, which takes whole pages.
  defp assert_first_scans(path, dir, rows) do
    for {{opts, sql}, index} <- Enum.with_index(scans(rows)) do
      copy = "#{dir}/copy#{index}.parquet"
      File.rm(copy)
      File.cp!(path, copy)
      copy |> Scan.run!(opts) |> whole() |> assert_rows(dir, sql)
    end
  end

  for version <- ["1.0", "2.0"] do
    test "any rows of a large Zstd page of version #{version} are read", %{tmp_dir: dir} do
      rounds(dir, fn dir ->
        path = draw_pages(dir, "mixed", @rows, data_page_version: unquote(version))
        assert_first_scans(path, dir, @rows)
      end)
    end

    test "any booleans of a large Zstd page of version #{version} are read", %{tmp_dir: dir} do
      rounds(dir, fn dir ->
        path = draw_pages(dir, "booleans", 700_000, data_page_version: unquote(version))
        assert_first_scans(path, dir, 700_000)
      end)
    end
  end

  for codec <- ~w(zstd none) do
    test "cached pages compressed with #{codec} give the same rows", %{tmp_dir: dir} do
      rounds(dir, fn dir ->
        layout = [compression: unquote(codec), data_page_version: pick(["1.0", "2.0"])]
        path = draw_pages(dir, "mixed", @rows, layout)

        hits =
          for {opts, sql} <- scans(@rows) do
            result = Scan.measure!(path, opts)
            assert_rows(whole(result), dir, sql)
            result.measurements.cache_hits
          end

        assert Enum.sum(hits) > 0
      end)
    end
  end

  # Only a VM of its own is sure to have idle workers.
  test "columns that idle workers decode stay in their places", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      path = draw_pages(dir, "mixed", @rows, compression: "snappy", use_dictionary: ["long_last"])
      {scans, statements} = Enum.unzip(scans(@rows))
      results = ChildVM.call([config: [threads: 7]], Large, :scans, [path, scans])
      for {result, sql} <- Enum.zip(results, statements), do: assert_rows(result, dir, sql)
    end)
  end
end
