defmodule ExArrow.Write.AppendTypesTest do
  # An append never leaves a directory whose files cannot be read together.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables, only: [places: 0, new: 0, new: 1, files: 1, open: 1, open: 2]
  import ExArrow.Test.Written, only: [batch: 1]

  alias ExArrow.Dataset
  alias ExArrow.Test.Scan

  @clashes [
    {[1], ["a"]},
    {["a"], [1]},
    {[true], [1]},
    {[1], [[1]]},
    {[[1]], [["a"]]},
    {[%{"a" => 1}], [%{"a" => "x"}]},
    {[~D[2026-01-01]], [1]},
    {[~N[2026-01-01 00:00:00]], [~U[2026-01-01 00:00:00Z]]}
  ]

  defp append(out, columns, opts \\ []),
    do: Dataset.write(batch(columns), out.path, [mode: :append, storage: out.storage] ++ opts)

  defp assert_refused(out, columns, opts \\ []) do
    before = files(out)
    assert {:error, message} = append(out, columns, opts)
    assert message =~ "schema mismatch" and message =~ ~s("x")
    assert files(out) == before
  end

  test "a dangling link does not stop an append" do
    out = new()
    {:ok, _} = append(out, x: [1])
    File.ln_s!("gone", Path.join(out.path, "latest"))
    assert {:ok, %{rows: 1}} = append(out, x: [2])
  end

  for {place, tags} <- places(), format <- [:parquet, :ipc] do
    describe "#{place} #{format}" do
      @describetag tags

      test "a type that cannot be joined with the directory's is refused" do
        for {old, new} <- @clashes do
          out = new(unquote(place))
          {:ok, _} = append(out, [x: old], format: unquote(format))
          assert_refused(out, [x: new], format: unquote(format))
          assert length(Scan.column(open(out), "x")) == 1
        end
      end

      test "a type that another append brings meanwhile counts too" do
        {out, opts} = {new(unquote(place)), [format: unquote(format)]}

        overtaken =
          Stream.map(1..2, fn turn ->
            if turn == 2, do: {:ok, _} = append(out, [x: ["a"]], opts)
            batch(x: [turn])
          end)

        assert {:error, message} =
                 Dataset.write(overtaken, out.path, [mode: :append, storage: out.storage] ++ opts)

        assert message =~ "schema mismatch"
        assert Scan.column(open(out), "x") == ["a"]
      end

      test "a wider type, a narrower one and a new column are taken" do
        out = new(unquote(place))

        for columns <- [
              [{"x", :int32, [1]}],
              [{"x", :int64, [2 ** 40]}],
              [{"y", :utf8, ["a"]}, {"x", :int8, [3]}],
              [{"x", :null, [nil]}]
            ],
            do: assert({:ok, _} = append(out, columns, format: unquote(format)))

        assert Scan.columns(open(out, schema: :union)) ==
                 [{"x", [1, 2 ** 40, 3, nil]}, {"y", [nil, nil, "a", nil]}]
      end
    end
  end

  test "a clash is found in another partition" do
    out = new()
    {:ok, _} = append(out, [k: [1], x: [1]], partition_by: "k")
    assert_refused(out, [k: [2], x: ["a"]], partition_by: "k")
  end

  test "a clash is found with a file that is neither the first nor the last" do
    out = new()
    for columns <- [[id: [1]], [id: [2], x: [1]], [id: [3]]], do: {:ok, _} = append(out, columns)
    assert_refused(out, id: [4], x: ["a"])
  end

  test "a clash is found where the first file has only nils" do
    out = new()
    for column <- [{"x", :null, [nil]}, {"x", :int64, [1]}], do: {:ok, _} = append(out, [column])
    assert_refused(out, x: ["a"])
  end

  # Text records no types, and a column of mixed values reads as strings.
  for format <- [:csv, :ndjson] do
    test "#{format} files stay readable, whether an append is taken or refused" do
      for {old, new} <- @clashes do
        out = new()
        {:ok, _} = append(out, [id: [1], x: old], format: unquote(format))

        case append(out, [id: [2], x: new], format: unquote(format)) do
          {:ok, _} ->
            assert [{"id", [1, 2]}, {"x", [_, _]}] = Scan.columns(open(out, schema: :union))

          {:error, message} ->
            assert message =~ "schema mismatch"
            assert [{"id", [1]}, {"x", [_]}] = Scan.columns(open(out))
        end
      end
    end

    test "#{format} takes the same columns again, though they would be inferred as others" do
      out = new()

      columns = [
        {"bytes", :binary, [<<1>>]},
        {"list", {:list, :int64}, [[1]]},
        {"wait", {:duration, :second}, [5]},
        {"day", :date32, [~D[2026-01-01]]},
        {"text", :utf8, ["2026-01-01"]},
        {"empty", :int64, [nil]}
      ]

      for _ <- 1..2, do: assert({:ok, %{rows: 1}} = append(out, columns, format: unquote(format)))
    end
  end
end
