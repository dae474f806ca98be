"""The workloads that are compared with the peers, and their targets.

A filter is `(op, column, value)`, or `("and" | "or", filters)`.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from .data import EVENT_FILES, Data
from .synthetic import COUNTRIES, MEAN_AMOUNT, YEARS
from .workload import FIRST, REPEAT, Table, Workload

Filter = tuple[Any, ...]

EVENTS = Table("events-snappy")
EVENT_COLUMNS = ["id", "ts", "user_id", "amount", "quantity"]
EVENT_COLUMNS += ["country", "kind", "url", "mobile"]


@dataclass(frozen=True)
class Target:
    title: str
    suites: tuple[str, ...]
    mode: str
    mean: float | None = None
    lowest: float | None = None


TARGETS = [
    Target("Scans", ("scans", "overheads"), FIRST, mean=1.5, lowest=1.0),
    Target("Small files, first batch, rows", ("overheads",), FIRST, lowest=2.0),
    Target("Queries", ("queries",), FIRST, mean=1.0, lowest=0.7),
    Target("Partitioned write", ("write",), FIRST, lowest=1.0),
    Target("Scans", ("scans", "overheads"), REPEAT, mean=2.0),
    Target("Queries", ("queries",), REPEAT, mean=1.5),
]


def workloads(data: Data) -> list[Workload]:
    return [
        *parquet_scans(data, "snappy"),
        *parquet_scans(data, "zstd"),
        *other_scans(),
        *queries(),
        *tpch(),
        Workload(
            "partitioned write",
            "write",
            {"source": EVENTS},
            lambda _: {"columns": EVENT_COLUMNS, "filter": one_year(0), "key": "kind"},
            suite="write",
            modes=(FIRST,),
            writes=True,
        ),
    ]


def amount_at(share: float) -> float:
    """The amount that this share of the events lie below."""
    return -MEAN_AMOUNT * math.log(1 - share)


def spread(variant: int) -> float:
    """Points of 0..1 that never repeat, with each far from the one before."""
    return (0.4 + variant * 0.6180339887) % 1


def between(column: str, low: Any, high: Any) -> Filter:
    return ("and", [("gte", column, low), ("lt", column, high)])


def amounts(share: float, variant: int) -> Filter:
    start = spread(variant) * (1 - share)
    return between("amount", amount_at(start), amount_at(start + share))


def one_country(variant: int) -> Filter:
    return ("eq", "country", COUNTRIES[(11 + 7 * variant) % len(COUNTRIES)])


def one_year(variant: int) -> Filter:
    return ("eq", "year", YEARS[variant % len(YEARS)])


def scan(
    name: str,
    table: Table,
    columns: list[str] | None = None,
    where: Callable[[int], Filter | None] = lambda _variant: None,
    task: str = "scan",
    suite: str = "scans",
    **traits: Any,
) -> Workload:
    def arguments(variant: int) -> dict[str, Any]:
        return {"columns": columns, "filter": where(variant)}

    return Workload(name, task, {"source": table}, arguments, suite, **traits)


def parquet_scans(data: Data, codec: str) -> Iterator[Workload]:
    def of_events(name: str, *arguments: Any, **traits: Any) -> Workload:
        return scan(f"{name}, {codec}", Table(f"events-{codec}"), *arguments, **traits)

    def nearly_all(variant: int) -> Filter:
        least = amount_at(0.001 + spread(variant) / 100)
        return ("and", [("gte", "year", YEARS[3]), ("gt", "amount", least)])

    def one_user(variant: int) -> Filter:
        return ("eq", "user_id", int(spread(variant) * data.users))

    def id_range(variant: int) -> Filter:
        rows = data.scaled(10_000)
        start = int(spread(variant) * (EVENT_FILES * data.file_rows - rows))
        return between("id", start, start + rows)

    def one_file(variant: int) -> Filter:
        return ("and", [one_year(variant // 4), ("eq", "quarter", variant % 4 + 1)])

    two, three = ["id", "amount"], ["id", "user_id", "amount"]
    yield of_events("all columns", large=True)
    yield of_events("two columns", two, large=True)
    yield of_events("partition filter", two, nearly_all, large=True)
    yield of_events("1% of rows", None, lambda variant: amounts(0.01, variant))
    yield of_events("one user", None, one_user)
    yield of_events("one country", three, one_country)
    yield of_events("id range", None, id_range)
    yield scan(f"small files, {codec}", Table(f"small-{codec}"), suite="overheads")
    yield of_events(
        "first batch", suite="overheads", large=True, first_batch=True, order_by=("id",)
    )
    yield of_events(
        "rows into terms", EVENT_COLUMNS, one_file, task="rows", suite="overheads"
    )


def other_scans() -> Iterator[Workload]:
    def country_and_amount(variant: int) -> Filter:
        return ("and", [one_country(variant), amounts(0.5, variant)])

    yield scan("three of 500 columns", Table("wide"), ["c3", "c250", "c497"])
    yield scan("filtered count_rows", EVENTS, None, country_and_amount, "count_rows")
    yield scan(
        "IPC",
        Table("ipc", format="ipc"),
        ["id", "amount", "country"],
        lambda variant: amounts(0.1, variant),
        peers=("polars", "pyarrow"),
    )
    yield scan("CSV", Table("csv", "events.csv", "csv"), large=True)


def queries() -> Iterator[Workload]:
    def query(name: str, task: str, *arguments: Any, **traits: Any) -> Workload:
        tables = {"source": EVENTS}
        if task == "join_group":
            tables["members"] = Table("members")
        return Workload(name, task, tables, *arguments, suite="queries", **traits)

    total = ("total",)
    yield query("count", "count")
    yield query("50 groups", "group", lambda _: {"key": "country"}, computed=total)
    yield query("5M groups", "group", lambda _: {"key": "user_id"}, computed=total)
    yield query("top 10", "top", order_by=("id",))
    yield query("join, then group", "join_group", computed=total)
    yield query("sort", "sort", order_by=("amount",))
    yield query(
        "grouped window",
        "grouped_window",
        lambda variant: {"filter": one_year(variant)},
        peers=("polars", "duckdb"),
        computed=("centred",),
    )


def tpch() -> Iterator[Workload]:
    """The literals move as the specification's substitution parameters do."""
    segments = ["BUILDING", "AUTOMOBILE", "FURNITURE", "MACHINERY", "HOUSEHOLD"]
    modes = ["MAIL", "SHIP", "AIR", "RAIL", "TRUCK", "FOB", "REG AIR"]

    def months(first: int, count: int) -> dict[str, date]:
        def day(month: int) -> date:
            return date(1993 + month // 12, month % 12 + 1, 1)

        return {"start": day(first), "stop": day(first + count)}

    def a_year(variant: int) -> dict[str, date]:
        return months(12 * ((1 + variant) % 5), 12)

    def query(
        number: int, names: str, arguments: Callable[[int], Any], **traits: Any
    ) -> Workload:
        tables = {name: Table("tpch", f"{name}.parquet") for name in names.split()}
        task = f"tpch_{number}"
        return Workload(f"TPC-H {number}", task, tables, arguments, "queries", **traits)

    yield query(
        1,
        "lineitem",
        lambda v: {"day": date(1998, 9, 2) - timedelta(v)},
        order_by=("l_returnflag", "l_linestatus"),
        computed=("quantity", "price", "discounted", "charge")
        + ("mean_quantity", "mean_price", "mean_discount"),
    )
    yield query(
        3,
        "lineitem orders customer",
        lambda v: {"segment": segments[v % 5], "day": date(1995, 3, 15) + timedelta(v)},
        order_by=("l_orderkey",),
        computed=("revenue",),
    )
    yield query(
        6,
        "lineitem",
        lambda v: (
            a_year(v)
            | {"low": (5 - v % 4) / 100, "high": (7 - v % 4) / 100}
            | {"quantity": 24 + v % 2}
        ),
        computed=("revenue",),
    )
    yield query(
        12,
        "lineitem orders",
        lambda v: a_year(v) | {"modes": [modes[v % 7], modes[(v + 1) % 7]]},
        order_by=("l_shipmode",),
    )
    yield query(
        14, "lineitem part", lambda v: months((32 + v) % 60, 1), computed=("promo",)
    )
    yield query(
        18,
        "lineitem orders customer",
        lambda v: {"quantity": 300 + v % 16},
        order_by=("o_orderkey",),
        computed=("quantity",),
    )
