defmodule ExArrow.Large.TermsTest do
  use ExArrow.Test.Query.Case, async: true

  import ExArrow.Compute.Expression, only: [expr: 1]
  import ExArrow.Test.Large
  import ExArrow.Test.Property.Values, only: [between: 2]

  alias ExArrow.Compute.Expression, as: E

  @moduletag :tmp_dir
  @moduletag timeout: :infinity

  defp terms do
    {low, high, word} = {between(-600, 100), between(0, 600), "k#{between(0, 9)}"}

    [
      {expr(x > ^low), "x > #{low}"},
      {expr(x <= ^high), "x <= #{high}"},
      {expr(x != ^high), "x != #{high}"},
      {expr(is_nil(x) or x < 300), "(x IS NULL OR x < 300)"},
      {expr(a > "a"), "a > 'a'"},
      {expr(a < ^word), "a < '#{word}'"},
      {expr(a not in ["", ^word]), "a NOT IN ('', '#{word}')"},
      {expr(is_nil(a) or a != "k2"), "(a IS NULL OR a != 'k2')"},
      {expr(flag or x > 0), "(flag OR x > 0)"},
      {expr(x != 0 and div(1000, x) < 9), "x != 0 AND 1000 // nullif(x, 0) < 9"}
    ]
  end

  test "terms on one column all apply, wherever they stand among others", %{tmp_dir: dir} do
    rounds(dir, fn dir ->
      draw!("large_group_keys.text", path: "#{dir}/t.parquet")

      for _ <- 1..20 do
        {filters, conditions} =
          terms() |> Enum.shuffle() |> Enum.take(between(3, 7)) |> Enum.unzip()

        "#{dir}/t.parquet"
        |> from()
        |> Query.filter(^Enum.reduce(filters, &E.and_(&2, &1)))
        |> Query.select([:b, :x])
        |> assert_rows(dir, "SELECT b, x FROM $t WHERE #{Enum.join(conditions, " AND ")}")
      end
    end)
  end
end
