defmodule Bench.TPCH do
  @moduledoc "Six queries derived from TPC-H, in exact decimal arithmetic."

  import Bench.Inputs, only: [query: 2]

  alias Bench.{Inputs, Result}
  alias ExArrow.Query
  require Query

  @spec tpch_1(Inputs.request()) :: Result.t()
  def tpch_1(request) do
    {:batches,
     query(request, :lineitem)
     |> Query.filter(l_shipdate <= ^request.day)
     |> Query.group_by([:l_returnflag, :l_linestatus])
     |> Query.summarise(
       quantity: sum(l_quantity),
       price: sum(l_extendedprice),
       discounted: sum(l_extendedprice * (1 - l_discount)),
       charge: sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
       mean_quantity: mean(l_quantity),
       mean_price: mean(l_extendedprice),
       mean_discount: mean(l_discount),
       n: n()
     )}
  end

  @spec tpch_3(Inputs.request()) :: Result.t()
  def tpch_3(%{segment: segment, day: day} = request) do
    buyers = query(request, :customer) |> Query.filter(c_mktsegment == ^segment)

    orders =
      query(request, :orders)
      |> Query.filter(o_orderdate < ^day)
      |> Query.join(buyers, on: [{:o_custkey, :c_custkey}])

    {:batches,
     query(request, :lineitem)
     |> Query.filter(l_shipdate > ^day)
     |> Query.join(orders, on: [{:l_orderkey, :o_orderkey}])
     |> Query.group_by([:l_orderkey, :o_orderdate, :o_shippriority])
     |> Query.summarise(revenue: sum(l_extendedprice * (1 - l_discount)))
     |> Query.arrange(desc: revenue, asc: o_orderdate)
     |> Query.head(10)}
  end

  @spec tpch_6(Inputs.request()) :: Result.t()
  def tpch_6(%{start: start, stop: stop, low: low, high: high, quantity: quantity} = request) do
    {:batches,
     query(request, :lineitem)
     |> Query.filter(l_shipdate >= ^start and l_shipdate < ^stop)
     |> Query.filter(l_discount >= ^low and l_discount <= ^high and l_quantity < ^quantity)
     |> Query.summarise(revenue: sum(l_extendedprice * l_discount))}
  end

  @spec tpch_12(Inputs.request()) :: Result.t()
  def tpch_12(%{start: start, stop: stop, modes: modes} = request) do
    late =
      query(request, :lineitem)
      |> Query.filter(l_shipmode in ^modes)
      |> Query.filter(l_commitdate < l_receiptdate and l_shipdate < l_commitdate)
      |> Query.filter(l_receiptdate >= ^start and l_receiptdate < ^stop)

    {:batches,
     query(request, :orders)
     |> Query.join(late, on: [{:o_orderkey, :l_orderkey}])
     |> Query.mutate(urgent: o_orderpriority in ["1-URGENT", "2-HIGH"])
     |> Query.group_by([:l_shipmode])
     |> Query.summarise(
       high: sum(if(urgent, do: 1, else: 0)),
       low: sum(if(urgent, do: 0, else: 1))
     )}
  end

  @spec tpch_14(Inputs.request()) :: Result.t()
  def tpch_14(%{start: start, stop: stop} = request) do
    {:batches,
     query(request, :lineitem)
     |> Query.filter(l_shipdate >= ^start and l_shipdate < ^stop)
     |> Query.join(query(request, :part), on: [{:l_partkey, :p_partkey}])
     |> Query.mutate(paid: l_extendedprice * (1 - l_discount))
     |> Query.summarise(
       promo: 100 * sum(if(starts_with(p_type, "PROMO"), do: paid, else: 0)) / sum(paid)
     )}
  end

  @spec tpch_18(Inputs.request()) :: Result.t()
  def tpch_18(%{quantity: least} = request) do
    lineitem = query(request, :lineitem)

    large =
      lineitem
      |> Query.group_by([:l_orderkey])
      |> Query.summarise(quantity: sum(l_quantity))
      |> Query.filter(quantity > ^least)

    {:batches,
     query(request, :orders)
     |> Query.join(large, on: [{:o_orderkey, :l_orderkey}], how: :semi)
     |> Query.join(query(request, :customer), on: [{:o_custkey, :c_custkey}])
     |> Query.join(lineitem, on: [{:o_orderkey, :l_orderkey}])
     |> Query.group_by([:c_name, :o_custkey, :o_orderkey, :o_orderdate, :o_totalprice])
     |> Query.summarise(quantity: sum(l_quantity))
     |> Query.arrange(desc: o_totalprice, asc: o_orderdate)
     |> Query.head(100)}
  end
end
