"""The queries for pyarrow, streamed through Acero. It has no window functions."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import acero
from pyarrow.acero import Declaration
from pyarrow.dataset import Dataset, Expression, FileSystemDataset, field

from ..protocol import Request

QUANTITY = field("l_quantity").cast(pa.float64())
PRICE = field("l_extendedprice").cast(pa.float64())
DISCOUNT = field("l_discount").cast(pa.float64())
DISCOUNTED = PRICE * (pc.scalar(1.0) - DISCOUNT)
TOTALS = {"total": ("amount", "sum"), "n": ([], "count_all")}


def read(
    dataset: Dataset, names: str, where: Expression | None = None, **made: Expression
) -> Declaration:
    # Few of pyarrow's functions take the string views that tpchgen-cli asks for.
    plain = [
        column.with_type(pa.string()) if column.type == pa.string_view() else column
        for column in dataset.schema
    ]
    dataset = FileSystemDataset(
        list(dataset.get_fragments()),
        pa.schema(plain),
        dataset.format,
        dataset.filesystem,
    )
    columns = {name: field(name) for name in names.split()} | made
    reader = dataset.scanner(columns=columns, filter=where).to_reader()
    options = acero.RecordBatchReaderSourceNodeOptions(reader)
    return Declaration("record_batch_reader_source", options)


def held(table: pa.Table) -> Declaration:
    return Declaration("table_source", acero.TableSourceNodeOptions(table))


def join(
    probe: Declaration, build: Declaration, probe_key: str, build_key: str
) -> Declaration:
    options = acero.HashJoinNodeOptions("inner", probe_key, build_key)
    return Declaration("hashjoin", options, [probe, build])


def aggregate(
    source: Declaration, keys: str, **outputs: tuple[str | list[str], str]
) -> pa.Table:
    prefix = "hash_" if keys else ""
    calls = [(of, prefix + call, None, name) for name, (of, call) in outputs.items()]
    options = acero.AggregateNodeOptions(calls, keys.split())
    return Declaration("aggregate", options, [source]).to_table()


def within(name: str, request: Request) -> Expression:
    return (field(name) >= request["start"]) & (field(name) < request["stop"])


def group(request: Request, source: Dataset) -> pa.Table:
    return aggregate(read(source, f"{request['key']} amount"), request["key"], **TOTALS)


def top(_request: Request, source: Dataset) -> pa.Table:
    keys = [("amount", "descending")]
    best = [
        part.take(pc.select_k_unstable(part, 10, keys)) for part in source.to_batches()
    ]
    return pa.Table.from_batches(best).sort_by(keys).slice(0, 10)


def join_group(_request: Request, source: Dataset, members: Dataset) -> pa.Table:
    segments = read(members, "segment", member=field("user_id"))
    joined = join(read(source, "user_id amount"), segments, "user_id", "member")
    return aggregate(joined, "segment", **TOTALS)


def sort(_request: Request, source: Dataset) -> pa.Table:
    return source.to_table(["id", "amount"]).sort_by("amount")


def tpch_1(request: Request, lineitem: Dataset) -> pa.Table:
    keys = "l_returnflag l_linestatus"
    shipped = read(
        lineitem,
        keys,
        field("l_shipdate") <= request["day"],
        quantity=QUANTITY,
        price=PRICE,
        discount=DISCOUNT,
        discounted=DISCOUNTED,
        charge=DISCOUNTED * (field("l_tax").cast(pa.float64()) + 1),
    )
    sums = {n: (n, "sum") for n in ("quantity", "price", "discounted", "charge")}
    means = {f"mean_{n}": (n, "mean") for n in ("quantity", "price", "discount")}
    totals = aggregate(shipped, keys, **sums, **means, n=([], "count_all"))
    return totals.sort_by([(key, "ascending") for key in keys.split()])


def tpch_3(
    request: Request, lineitem: Dataset, orders: Dataset, customer: Dataset
) -> pa.Table:
    day = request["day"]
    buyers = read(customer, "c_custkey", field("c_mktsegment") == request["segment"])
    names = "o_orderkey o_custkey o_orderdate o_shippriority"
    early = read(orders, names, field("o_orderdate") < day)
    theirs = join(early, buyers, "o_custkey", "c_custkey")
    lines = read(lineitem, "l_orderkey", field("l_shipdate") > day, paid=DISCOUNTED)
    totals = aggregate(
        join(lines, theirs, "l_orderkey", "o_orderkey"),
        "l_orderkey o_orderdate o_shippriority",
        revenue=("paid", "sum"),
    )
    order = [("revenue", "descending"), ("o_orderdate", "ascending")]
    return totals.sort_by(order).slice(0, 10)


def tpch_6(request: Request, lineitem: Dataset) -> pa.Table:
    where = (
        within("l_shipdate", request)
        & (field("l_discount") >= Decimal(str(request["low"])))
        & (field("l_discount") <= Decimal(str(request["high"])))
        & (field("l_quantity") < Decimal(request["quantity"]))
    )
    lines = read(lineitem, "", where, saved=PRICE * DISCOUNT)
    return aggregate(lines, "", revenue=("saved", "sum"))


def tpch_12(request: Request, lineitem: Dataset, orders: Dataset) -> pa.Table:
    where = (
        field("l_shipmode").isin(request["modes"])
        & (field("l_commitdate") < field("l_receiptdate"))
        & (field("l_shipdate") < field("l_commitdate"))
        & within("l_receiptdate", request)
    )
    late = read(lineitem, "l_orderkey l_shipmode", where)
    urgent = field("o_orderpriority").isin(["1-URGENT", "2-HIGH"])
    ranked = read(orders, "o_orderkey", urgent=urgent, other=~urgent)
    joined = join(ranked, late, "o_orderkey", "l_orderkey")
    totals = aggregate(
        joined, "l_shipmode", high=("urgent", "sum"), low=("other", "sum")
    )
    return totals.sort_by("l_shipmode")


def tpch_14(request: Request, lineitem: Dataset, part: Dataset) -> pa.Table:
    lines = read(lineitem, "l_partkey", within("l_shipdate", request), paid=DISCOUNTED)
    parts = read(part, "p_partkey", promo=pc.starts_with(field("p_type"), "PROMO"))
    joined = join(parts, lines, "p_partkey", "l_partkey")
    totals = aggregate(joined, "promo", paid=("paid", "sum")).to_pydict()
    paid = dict(zip(totals["promo"], totals["paid"]))
    return pa.table({"promo": [100 * paid[True] / sum(paid.values())]})


def tpch_18(
    request: Request, lineitem: Dataset, orders: Dataset, customer: Dataset
) -> pa.Table:
    lines = read(lineitem, "l_orderkey", each=QUANTITY)
    totals = aggregate(lines, "l_orderkey", quantity=("each", "sum"))
    large = held(totals.filter(field("quantity") > request["quantity"]))
    names = "o_custkey o_orderkey o_orderdate o_totalprice"
    theirs = join(read(orders, names), large, "o_orderkey", "l_orderkey")
    named = join(read(customer, "c_custkey c_name"), theirs, "c_custkey", "o_custkey")
    lines = read(lineitem, "", key=field("l_orderkey"), each=QUANTITY)
    joined = join(lines, named, "key", "o_orderkey")
    totals = aggregate(joined, f"c_name {names}", quantity=("each", "sum"))
    order = [("o_totalprice", "descending"), ("o_orderdate", "ascending")]
    return totals.sort_by(order).slice(0, 100)
