"""Filtered scans of TPC-H lineitem, partitioned by DuckDB, against DuckDB's rows."""

from datetime import date

from .. import command, report
from ..catalog import Filter, between, scan
from ..measure import Settings, measure_all
from ..worker import OURS, TITLES
from ..workload import FIRST, Table

ENGINES = [OURS, "duckdb"]
FILTERS: dict[str, Filter | None] = {
    "no filter": None,
    "both partition keys": (
        "and",
        [("eq", "ship_year", 1994), ("eq", "l_returnflag", "R")],
    ),
    "a month of dates": between("l_shipdate", date(1996, 2, 1), date(1996, 3, 1)),
    "one order": ("eq", "l_orderkey", 4711),
    "decimal bounds": (
        "and",
        [between("l_discount", 0.05, 0.07), ("lt", "l_quantity", 24)],
    ),
    "a list of strings": ("in", "l_shipmode", ["MAIL", "REG AIR", "BARGE"]),
    "a string prefix": ("starts_with", "l_comment", "furiously"),
    "a key or a column, and a column": (
        "and",
        [
            ("or", [("eq", "ship_year", 1998), ("gt", "l_extendedprice", 90_000)]),
            ("ne", "l_shipinstruct", "NONE"),
        ],
    ),
    "nothing matches": ("gt", "l_tax", 0.08),
}


def main() -> None:
    options = command.parse(command.parser("lineitem", __doc__))
    workloads = [
        scan(name, Table("shipments"), None, lambda _, f=where: f, peers=("duckdb",))
        for name, where in FILTERS.items()
    ]
    with command.running(options) as runner:
        chosen = command.select(options, workloads)
        results = measure_all(runner, chosen, Settings(ENGINES, (FIRST,)))
    rows = [
        [
            result.workload.name,
            f"{result.rows:,}",
            *(report.cell(result.timings[FIRST][engine]) for engine in ENGINES),
        ]
        for result in results
        if not result.failure
    ]
    header = ["Filter", "Rows, equal in every value", *(TITLES[e] for e in ENGINES)]
    blocks = [report.table(header, rows), report.UNITS]
    command.finish("lineitem", options, runner, blocks, report.failures(results))


if __name__ == "__main__":
    main()
