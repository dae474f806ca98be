# Aggregates a dataset over three nodes, and again after one of them is lost:
#
#     mix run examples/cluster.exs
#
# cluster/shares.exs and cluster/revenue.exs are the parts to copy into an application.
modules =
  Enum.flat_map(~w(loopback shares revenue), &Code.require_file("cluster/#{&1}.exs", __DIR__))

path = Path.join(System.tmp_dir!(), "ex_arrow_cluster_#{System.pid()}")

try do
  {:ok, sales} =
    ExArrow.RecordBatch.from_rows(
      for id <- 1..120_000 do
        %{day: rem(id, 28), country: Enum.at(~w(NZ AU JP), rem(id, 3)), cents: rem(id, 5000)}
      end
    )

  {:ok, _written} = ExArrow.Dataset.write(sales, path, partition_by: ["day"])

  [{caller, _name} | workers] = for _node <- 1..4, do: Example.Loopback.start(modules)
  {[first | _others], nodes} = Enum.unzip(workers)

  report = fn title ->
    {rows, shares} = :peer.call(caller, Example.Revenue, :by_country, [path, nodes], :infinity)
    IO.puts(title)
    for {node, count} <- shares, do: IO.puts("  #{node} ran #{count} shares")
    for row <- rows, do: IO.puts("  " <> inspect(row))
  end

  report.("On three nodes:")
  :peer.stop(first)
  report.("With #{hd(nodes)} lost:")
after
  File.rm_rf!(path)
end
