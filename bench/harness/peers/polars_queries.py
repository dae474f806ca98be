"""The queries for Polars. Its decimals round each product, so TPC-H uses floats."""

import polars as pl
from polars import LazyFrame, col

from ..protocol import Request
from .peer import condition

PRICE = col("l_extendedprice").cast(pl.Float64)
DISCOUNT = col("l_discount").cast(pl.Float64)
DISCOUNTED = PRICE * (1 - DISCOUNT)
TOTALS = [col("amount").sum().alias("total"), pl.len().alias("n")]


def scan(request: Request, source: LazyFrame) -> LazyFrame:
    if request["filter"]:
        source = source.filter(condition(request["filter"], col))
    return source.select(request["columns"]) if request["columns"] else source


def length(request: Request, source: LazyFrame) -> LazyFrame:
    return scan(request, source).select(pl.len())


def group(request: Request, source: LazyFrame) -> LazyFrame:
    return source.group_by(request["key"]).agg(TOTALS)


def top(_request: Request, source: LazyFrame) -> LazyFrame:
    return source.sort("amount", descending=True).head(10)


def join_group(_request: Request, source: LazyFrame, members: LazyFrame) -> LazyFrame:
    return source.join(members, on="user_id").group_by("segment").agg(TOTALS)


def sort(_request: Request, source: LazyFrame) -> LazyFrame:
    return source.select("id", "amount").sort("amount")


def grouped_window(request: Request, source: LazyFrame) -> LazyFrame:
    amount = col("amount")
    return scan(request, source).select(
        "id",
        "country",
        "amount",
        place=amount.rank("min").over("country"),
        centred=amount - amount.mean().over("country"),
    )


def small_query(_request: Request, source: LazyFrame) -> LazyFrame:
    groups = source.filter(col("x") > 0.25).group_by("label")
    return groups.agg(total=col("x").sum(), n=pl.len()).sort("total", descending=True)


def window(request: Request, source: LazyFrame) -> LazyFrame:
    x, n, rows = col("x"), request["argument"], pl.len().cast(pl.Int64)
    position = pl.int_range(1, pl.len() + 1)

    def ntile() -> pl.Expr:
        rank, size, larger = x.rank("ordinal").cast(pl.Int64) - 1, rows // n, rows % n
        early = pl.when(rank < larger * (size + 1)).then(rank // (size + 1))
        return early.otherwise((rank - larger) // size) + 1

    make = {
        "row_number": lambda: position,
        "rank": lambda: x.rank("min"),
        "dense_rank": lambda: x.rank("dense"),
        "percent_rank": lambda: (x.rank("min") - 1) / (rows - 1),
        "cume_dist": lambda: x.rank("max") / rows,
        "ntile": ntile,
        "lag": lambda: x.shift(n),
        "lead": lambda: x.shift(-n),
        "cumsum": x.cum_sum,
        "cummean": lambda: x.cum_sum() / position,
        "cummin": x.cum_min,
        "cummax": x.cum_max,
        "roll_sum": lambda: x.rolling_sum(n),
        "roll_mean": lambda: x.rolling_mean(n),
        "roll_min": lambda: x.rolling_min(n),
        "roll_max": lambda: x.rolling_max(n),
    }[request["function"]]
    return source.with_columns(result=make().over("label"))


def join(request: Request, source: LazyFrame) -> LazyFrame:
    left = source.select("key", "x")
    if request["how"] == "cross":
        return left.join(source.select("id", "label").head(2), how="cross")
    right = source.select("label", key="id")
    return left.join(right, on="key", how=request["how"], coalesce=True)


def within(name: str, request: Request) -> pl.Expr:
    return col(name).is_between(request["start"], request["stop"], closed="left")


def tpch_1(request: Request, lineitem: LazyFrame) -> LazyFrame:
    quantity = col("l_quantity").cast(pl.Float64)
    return (
        lineitem.filter(col("l_shipdate") <= request["day"])
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            quantity=quantity.sum(),
            price=PRICE.sum(),
            discounted=DISCOUNTED.sum(),
            charge=(DISCOUNTED * (1 + col("l_tax").cast(pl.Float64))).sum(),
            mean_quantity=quantity.mean(),
            mean_price=PRICE.mean(),
            mean_discount=DISCOUNT.mean(),
            n=pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def tpch_3(
    request: Request, lineitem: LazyFrame, orders: LazyFrame, customer: LazyFrame
) -> LazyFrame:
    buyers = customer.filter(col("c_mktsegment") == request["segment"])
    early = orders.filter(col("o_orderdate") < request["day"])
    theirs = early.join(buyers, left_on="o_custkey", right_on="c_custkey")
    return (
        lineitem.filter(col("l_shipdate") > request["day"])
        .join(theirs, left_on="l_orderkey", right_on="o_orderkey")
        .group_by("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=DISCOUNTED.sum())
        .sort("revenue", "o_orderdate", descending=[True, False])
        .head(10)
    )


def tpch_6(request: Request, lineitem: LazyFrame) -> LazyFrame:
    return lineitem.filter(
        within("l_shipdate", request),
        col("l_discount").is_between(request["low"], request["high"]),
        col("l_quantity") < request["quantity"],
    ).select(revenue=(PRICE * DISCOUNT).sum())


def tpch_12(request: Request, lineitem: LazyFrame, orders: LazyFrame) -> LazyFrame:
    urgent = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"])
    late = lineitem.filter(
        col("l_shipmode").is_in(request["modes"]),
        col("l_commitdate") < col("l_receiptdate"),
        col("l_shipdate") < col("l_commitdate"),
        within("l_receiptdate", request),
    )
    return (
        orders.join(late, left_on="o_orderkey", right_on="l_orderkey")
        .group_by("l_shipmode")
        .agg(high=urgent.sum(), low=urgent.not_().sum())
        .sort("l_shipmode")
    )


def tpch_14(request: Request, lineitem: LazyFrame, part: LazyFrame) -> LazyFrame:
    promoted = pl.when(col("p_type").str.starts_with("PROMO")).then(DISCOUNTED)
    return (
        lineitem.filter(within("l_shipdate", request))
        .join(part, left_on="l_partkey", right_on="p_partkey")
        .select(promo=100 * promoted.sum() / DISCOUNTED.sum())
    )


def tpch_18(
    request: Request, lineitem: LazyFrame, orders: LazyFrame, customer: LazyFrame
) -> LazyFrame:
    quantity = col("l_quantity").sum().alias("quantity")
    totals = lineitem.group_by("l_orderkey").agg(quantity)
    large = totals.filter(col("quantity") > request["quantity"])
    return (
        orders.join(large, left_on="o_orderkey", right_on="l_orderkey", how="semi")
        .join(customer, left_on="o_custkey", right_on="c_custkey")
        .join(lineitem, left_on="o_orderkey", right_on="l_orderkey")
        .group_by("c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice")
        .agg(quantity)
        .sort("o_totalprice", "o_orderdate", descending=[True, False])
        .head(100)
    )
