defmodule ExArrow.Test.EveryType do
  @moduledoc "A column of four documented terms for every type, with its limits and a nil."

  import ExArrow.Test.Property.Values, only: [decimal: 2, negative_zero: 0]

  @doc "Each column is named after its type."
  @spec columns() :: [ExArrow.Test.Peers.column()]
  def columns do
    for {type, [first | rest]} <- numbers() ++ bytes() ++ times() ++ nested() do
      name = type |> inspect() |> String.replace(~r/\W+/, "_") |> String.trim("_")
      {name, type, [first, nil | rest]}
    end
  end

  @doc "Gives the columns as `ExArrow.Test.Scan.columns/1` does."
  @spec terms([ExArrow.Test.Peers.column()]) :: [{String.t(), list}]
  def terms(columns), do: for({name, _type, values} <- columns, do: {name, values})

  defp numbers do
    Enum.concat([
      [null: [nil, nil, nil], boolean: [true, false, true]],
      for(
        bits <- [8, 16, 32, 64],
        half = 2 ** (bits - 1),
        do: {:"int#{bits}", [-half, 0, half - 1]}
      ),
      for(bits <- [8, 16, 32, 64], do: {:"uint#{bits}", [0, 2 ** (bits - 1), 2 ** bits - 1]}),
      [
        float16: [65_504.0, :nan, -0.5],
        float32: [0.10000000149011612, :infinity, :neg_infinity],
        float64: [5.0e-324, negative_zero(), :nan]
      ],
      for {type, precision, scale} <- [
            {:decimal128, 4, 2},
            {:decimal128, 18, 0},
            {:decimal128, 38, 10},
            {:decimal256, 76, 5}
          ] do
        {{type, precision, scale},
         for(n <- [1 - 10 ** precision, 0, 10 ** precision - 1], do: decimal(n, -scale))}
      end
    ])
  end

  defp bytes do
    [
      {:utf8, ["", "naïve \0 🙂", String.duplicate("long ", 60)]},
      {:binary, ["", <<0, 255, 128>>, :binary.copy(<<200>>, 300)]},
      {{:fixed_size_binary, 3}, [<<0, 0, 0>>, "abc", <<255, 254, 253>>]}
    ]
  end

  defp times do
    dates = [~D[0001-01-01], ~D[1969-12-31], ~D[9999-12-31]]
    clock = [~T[00:00:00.000000], ~T[12:34:56.000001], ~T[23:59:59.999999]]

    wide = [
      ~N[0001-01-01 00:00:00.000000],
      ~N[1969-12-31 23:59:59.999999],
      ~N[9999-12-31 23:59:59.999999]
    ]

    narrow = [
      ~N[1678-01-01 00:00:00.000000],
      ~N[1969-12-31 23:59:59.999999],
      ~N[2262-01-01 00:00:00.000001]
    ]

    by_unit =
      for {unit, time, shown, instants} <- [
            {:second, :time32, :second, wide},
            {:millisecond, :time32, :millisecond, wide},
            {:microsecond, :time64, :microsecond, wide},
            {:nanosecond, :time64, :microsecond, narrow}
          ] do
        naive = Enum.map(instants, &NaiveDateTime.truncate(&1, shown))

        [
          {{time, unit}, Enum.map(clock, &Time.truncate(&1, shown))},
          {{:timestamp, unit, nil}, naive},
          {{:timestamp, unit, "UTC"}, Enum.map(naive, &DateTime.from_naive!(&1, "Etc/UTC"))},
          {{:duration, unit}, [-1_000_000, 0, 86_400_000]}
        ]
      end

    zoned = [
      ~U[1969-12-31 23:59:59.999999Z],
      ~U[2026-03-08 07:30:00.000000Z],
      ~U[2026-11-01 06:30:00.000000Z]
    ]

    [{:date32, dates}, {:date64, dates}, {{:timestamp, :microsecond, "America/New_York"}, zoned}] ++
      Enum.concat(by_unit)
  end

  defp nested do
    point = {:struct, [{"x", :int32}, {"name", :utf8}]}

    deep =
      {:list, {:struct, [{"m", {:map, :utf8, {:list, {:decimal128, 5, 1}}}}, {"on", :date32}]}}

    [
      {{:list, :int64}, [[], [1, nil, 3], [nil]]},
      {{:list, {:list, :utf8}}, [[[]], [["a"], nil, [nil, "b"]], []]},
      {{:fixed_size_list, :float32, 2}, [[1.0, 2.0], [nil, :nan], [0.5, -0.5]]},
      {point,
       [%{"x" => 1, "name" => "a"}, %{"x" => nil, "name" => nil}, %{"x" => 3, "name" => ""}]},
      {{:map, :utf8, :int64}, [%{}, %{"a" => 1, "b" => nil}, %{"" => 0}]},
      {{:map, :int32, point}, [%{1 => nil}, %{-1 => %{"x" => 1, "name" => "a"}}, %{}]},
      {deep,
       [
         [%{"m" => %{"k" => [decimal(15, -1), nil], "none" => nil}, "on" => ~D[2026-01-01]}],
         [nil, %{"m" => nil, "on" => nil}],
         [%{"m" => %{"empty" => []}, "on" => nil}]
       ]}
    ]
  end
end
