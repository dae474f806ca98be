defmodule ExArrow.Delta.OffsetBoundsTest do
  # Before standard time a zone's offset had seconds. Spark prints a bound in local time, and
  # cuts those seconds off the offset, so the bound names another instant.
  use ExUnit.Case, async: true

  import ExArrow.Test.DeltaTables

  alias ExArrow.Test.Scan

  @time ~U[1850-01-01 00:07:33.000000Z]

  defp bounded(bound) do
    table = new()
    type = {:timestamp, :microsecond, "UTC"}
    {:ok, _} = write(table, batch([{"id", :int64, [1]}, {"at", type, [@time]}]))

    edit_actions(table, "add", """
    stats = json.loads(action["stats"])
    stats["minValues"]["at"] = stats["maxValues"]["at"] = "#{bound}"
    action["stats"] = json.dumps(stats)
    """)

    table
  end

  for {offset, bound} <- [
        {"+00:53:28", "1850-01-01T01:01:01+00:53"},
        {"-04:56:02", "1849-12-31T19:11:31.000-04:56"},
        {"+09:18:59", "1850-01-01T09:26:32.000+09:18"}
      ] do
    test "a bound whose offset was #{offset} hides no row" do
      table = bounded(unquote(bound))

      for operator <- [:eq, :lte, :gte],
          do: assert(Scan.column(open(table), "id", {operator, "at", @time}) == [1])

      assert {:ok, %{rows: 1}} = delete(table, {:eq, "at", @time})
    end
  end

  test "such a bound still drops a file that is an hour away" do
    dataset = open(bounded("1850-01-01T01:01:01+00:53"))

    for filter <- [
          {:gt, "at", DateTime.add(@time, 3600)},
          {:lt, "at", DateTime.add(@time, -3600)}
        ],
        do: assert(Scan.run!(dataset, filter: filter).stats.fragments_scanned == 0)
  end
end
