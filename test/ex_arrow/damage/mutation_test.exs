defmodule ExArrow.Damage.MutationTest do
  @moduledoc "`EX_ARROW_MUTATIONS` sets the number of mutants and `EX_ARROW_MUTATION_SEED` the seed."

  use ExUnit.Case, async: true

  alias ExArrow.Test.{ChildVM, Mutation, Peers}

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  @fixtures [
    {"plain.parquet",
     compression: "none",
     use_dictionary: false,
     data_page_version: "1.0",
     store_schema: false,
     required: ["id"]},
    {"dictionary.parquet", compression: "none", max_rows_per_page: 50, store_schema: false},
    {"snappy.parquet", compression: "snappy", data_page_version: "1.0", row_group_size: 100},
    {"indexed.parquet",
     compression: "zstd",
     write_page_index: true,
     max_rows_per_page: 50,
     store_schema: false,
     bloom_filter_options: %{"word" => %{"ndv" => 20}}},
    {"delta.parquet",
     compression: "none",
     use_dictionary: false,
     store_schema: false,
     column_encoding: %{
       "id" => "DELTA_BINARY_PACKED",
       "word" => "DELTA_BYTE_ARRAY",
       "real" => "BYTE_STREAM_SPLIT",
       "point.name" => "DELTA_LENGTH_BYTE_ARRAY"
     }},
    {"duckdb.parquet", writer: :duckdb, compression: "gzip"},
    {"plain.arrow", writer: :ipc_file},
    {"lz4.arrow", writer: :ipc_file, compression: "lz4", batch_rows: 100},
    {"zstd.arrows", writer: :ipc_stream, compression: "zstd", batch_rows: 100}
  ]

  defp columns do
    column = fn value -> for n <- 0..199, do: if(rem(n, 9) != 4, do: value.(n)) end

    [
      {"id", :int64, Enum.to_list(0..199)},
      {"word", :utf8, column.(&"w#{rem(&1, 12)}")},
      {"real", :float32, column.(&(rem(&1, 8) / 2))},
      {"flag", :boolean, column.(&(rem(&1, 3) == 0))},
      {"day", :date32, column.(&rem(&1, 30))},
      {"money", {:decimal128, 9, 2}, column.(&rem(&1, 5))},
      {"kind", {:dictionary, :int8, :utf8}, column.(&"a rather long kind #{rem(&1, 3)}")},
      {"list", {:list, :int8}, column.(&List.duplicate(1, rem(&1, 3)))},
      {"point", {:struct, [{"name", :utf8}]}, column.(&%{"name" => "#{rem(&1, 4)}"})}
    ]
  end

  test "random damage never harms a VM that has 2 GiB", %{tmp_dir: dir} do
    count = String.to_integer(System.get_env("EX_ARROW_MUTATIONS", "1000"))
    seed = String.to_integer(System.get_env("EX_ARROW_MUTATION_SEED", "1"))

    fixtures =
      for {name, opts} <- @fixtures, do: Peers.write!("#{dir}/sound/#{name}", columns(), opts)

    vm = [memory_cap: 2 * 1024 ** 3, config: [threads: 2]]
    {outcomes, faults} = ChildVM.call(vm, Mutation, :run, [seed, 1..count, fixtures, dir])
    if System.get_env("EX_ARROW_MUTATIONS"), do: IO.puts(inspect(outcomes))

    assert faults == [],
           "#{length(faults)} mutants failed:\n" <> Enum.join(Enum.take(faults, 20), "\n")

    assert outcomes.read > 0 and outcomes.refused > 0
  end
end
