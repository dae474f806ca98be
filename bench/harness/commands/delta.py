"""Delta tables: the cost of an append as the log grows, and of scanning past deletions."""

import statistics
from dataclasses import replace
from pathlib import Path

import polars as pl

from .. import command, report
from ..catalog import EVENT_COLUMNS, EVENTS, amount_at, scan
from ..digest import digest
from ..runner import Runner
from ..worker import OURS, Failure
from ..workload import Table, Workload

COMMITS, STRETCHES, APPEND_ROWS = 1000, 10, 100
APPEND_TARGET, SCAN_TARGET = 2.0, 1.3
DELETE_ABOVE = amount_at(0.99)
SCAN_RUNS = 5
SUMMARIES = (statistics.median, statistics.mean, max)


def appends(runner: Runner, table: Path) -> list[str]:
    source = Table(f"sources-{APPEND_ROWS}", "flat.parquet")
    append = Workload(
        "append", "delta_append", {"source": source}, lambda _: {"target": str(table)}
    )
    length = runner.data.scaled(COMMITS // STRETCHES)
    # Another table takes the warm-up, which would flatter the later commits.
    warm_up = replace(append, arguments=lambda _: {"target": f"{table}-warm-up"})
    for _ in range(3):
        runner.time(warm_up, OURS, repeat=True)
    stretches = [
        [runner.time(append, OURS, repeat=True).seconds for _ in range(length)]
        for _ in range(STRETCHES)
    ]

    one = pl.read_parquet(source.located(runner.data)["path"])
    expected = digest([one] * length * STRETCHES)
    if difference := expected.difference(digest([pl.read_delta(str(table))])):
        raise Failure(f"Polars reads the appended table with other {difference}")

    means = list(map(statistics.mean, stretches))
    rows = [
        [
            f"{number * length + 1} to {(number + 1) * length}",
            *(report.milliseconds(of(times)) for of in SUMMARIES),
            report.ratio(means[number] / means[0]),
        ]
        for number, times in enumerate(stretches)
    ]
    growth = max(means) / means[0]
    return [
        report.table(["Commits", "Median ms", "Mean", "Worst", "Mean ÷ first"], rows),
        (
            f"The mean cost of an append grows by at most {growth:.2f} times. "
            f"The target is {APPEND_TARGET}: {report.verdict(growth <= APPEND_TARGET)}."
        ),
    ]


def deletions(runner: Runner, table: Path) -> list[str]:
    def change(task: str, **arguments: object) -> None:
        arguments["target"] = str(table)
        runner.time(Workload(task, task, {"source": EVENTS}, lambda _: arguments), OURS)

    def at(version: int, columns: list[str]) -> Workload:
        kept = ("lte", "amount", DELETE_ABOVE) if version else None
        name = f"Delta version {version}, {len(columns)} columns"
        return Workload(
            name,
            "scan",
            {"source": Table(table, format="delta")},
            lambda _: {"columns": columns, "version": version},
            reference=scan(
                name, EVENTS, columns, lambda _: kept, peers=("polars",), large=True
            ),
        )

    change("delta_write", columns=EVENT_COLUMNS)
    change("delta_delete", filter=("gt", "amount", DELETE_ABOVE))
    rows = []
    for name, columns in {"all": EVENT_COLUMNS, "two": ["id", "amount"]}.items():
        versions = [at(0, columns), at(1, columns)]
        counts = [runner.check(version, [OURS]).rows for version in versions]
        runs = [[runner.time(v, OURS) for v in versions] for _ in range(SCAN_RUNS)]
        if any([run.rows for run in pair] != counts for pair in runs):
            raise Failure(f"a timed scan did not give {counts} rows")
        plain, deleted = (statistics.median(r.seconds for r in of) for of in zip(*runs))
        rows.append(
            [
                f"{name} columns",
                f"{counts[0] - counts[1]:,} of {counts[0]:,}",
                *map(report.milliseconds, (plain, deleted)),
                *map(report.ratio, (deleted / plain, SCAN_TARGET)),
                report.verdict(deleted / plain <= SCAN_TARGET),
            ]
        )
    header = ["Scan", "Rows deleted", "Plain ms", "With deletions", "Cost", "Target"]
    return [report.table([*header, "Result"], rows)]


def main() -> None:
    flags = command.parser("delta", __doc__)
    options = command.parse(flags)
    parts = [p for p in (appends, deletions) if command.wanted(options, p.__name__)]
    if not parts:
        flags.error("--only matches neither appends nor deletions")
    with command.running(options) as runner, runner.data.scratch() as scratch:
        blocks = [
            text for part in parts for text in part(runner, scratch / part.__name__)
        ]
    command.finish("delta", options, runner, blocks, [])


if __name__ == "__main__":
    main()
