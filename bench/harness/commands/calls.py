"""Times the other public calls, at 10 rows and at 10 million, beside Polars."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .. import command, report
from ..measure import Result, Settings, measure_all
from ..worker import OURS
from ..workload import FIRST, REPEAT, Table, Workload

SOURCES = {
    "Parquet": ("flat.parquet", "parquet"),
    "IPC": ("flat.arrow", "ipc"),
    "CSV": ("flat.csv", "csv"),
    "NDJSON": ("flat.ndjson", "ndjson"),
    "SQLite": ("flat.sqlite", "sqlite"),
    "Delta": ("flat.delta", "delta"),
}
# Each window function, with its second argument.
WINDOWS = {
    **dict.fromkeys(["row_number", "rank", "dense_rank", "percent_rank", "cume_dist"]),
    "ntile": 4,
    "lag": 1,
    "lead": 1,
    **dict.fromkeys(["cumsum", "cummean", "cummin", "cummax"]),
    **dict.fromkeys(["roll_sum", "roll_mean", "roll_min", "roll_max"], 3),
}
JOINS = ["inner", "left", "right", "full", "semi", "anti", "cross"]
SMALL_QUERY_SECONDS = 0.002


def workloads(rows: int) -> Iterator[Workload]:
    def on_file(
        name: str, task: str, file: str, format: str = "parquet", **arguments: Any
    ) -> Workload:
        return Workload(
            f"{name}, {rows:,} rows",
            task,
            {"source": Table(f"sources-{rows}", file, format)},
            lambda _: arguments,
            peers=("polars",),
            modes=(FIRST,),
            computed=("result", "total"),
        )

    def in_memory(
        name: str, task: str, file: str = "flat.parquet", **arguments: Any
    ) -> Workload:
        """A repeat, whose warm-up loads the batch or builds the terms."""
        workload = on_file(name, task, file, in_memory=True, **arguments)
        return replace(workload, modes=(REPEAT,))

    yield on_file("open", "open_schema", "flat.parquet")
    yield on_file("dim", "dim", "flat.parquet")
    yield on_file("count_rows", "count_rows", "flat.parquet")
    for source, (file, format) in SOURCES.items():
        yield on_file(f"scan {source}", "scan", file, format)
    pixels = on_file("pixels", "scan", "pixels.parquet")
    yield replace(
        on_file("scan TIFF", "scan", "flat.tif", "tiff"), peers=(), reference=pixels
    )
    for task in ("from_lists", "from_rows", "to_columns", "to_maps"):
        yield in_memory(task, task)
    for column in ("list", "struct", "decimal"):
        yield on_file(f"scan {column}", "scan", "nested.parquet", columns=[column])
        for task in ("from_lists", "to_columns"):
            yield in_memory(
                f"{task} {column}", task, "nested.parquet", columns=[column]
            )
    yield replace(in_memory("small query", "small_query"), order_by=("label",))
    for function, argument in WINDOWS.items():
        yield in_memory(
            f"window {function}", "window", function=function, argument=argument
        )
    for how in JOINS:
        yield in_memory(f"join {how}", "join", how=how)


def table(results: list[Result], sizes: list[int]) -> str:
    cells: dict[str, dict[str, list[str]]] = {}
    for result in results:
        call, size = result.workload.name.rsplit(", ", 1)
        [mode] = result.workload.modes
        timings = result.timings.get(mode, {})
        cells.setdefault(call, {})[size] = [
            *(report.cell(timings.get(engine)) for engine in (OURS, "polars")),
            "**failed**" if result.failure else report.ratio(result.ratio(mode)),
        ]
    labels = [f"{size:,} rows" for size in sizes]
    header = [text for label in labels for text in (label, "Polars", "Ratio")]
    blank = [report.NOTHING] * 3
    rows = [
        [call, *(text for label in labels for text in row.get(label, blank))]
        for call, row in cells.items()
    ]
    return report.with_notes(report.table(["Call", *header], rows))


def small_query(results: list[Result]) -> Iterator[str]:
    for result in results:
        ours = result.timings.get(REPEAT, {}).get(OURS)
        if ours and result.workload.name == "small query, 10 rows":
            yield (
                f"A query on a small batch takes {report.milliseconds(ours.seconds)} ms. "
                f"The target is {SMALL_QUERY_SECONDS * 1000:g} ms: "
                f"{report.verdict(ours.seconds <= SMALL_QUERY_SECONDS)}."
            )


def main() -> None:
    flags = command.parser("calls", __doc__)
    command.add_comparison_flags(flags)
    options = command.parse(flags)
    settings = Settings(options.engines, runs=options.runs, check=not options.no_check)
    with command.running(options) as runner:
        sizes = [10, runner.data.scaled(10_000_000)]
        everything = [workload for rows in sizes for workload in workloads(rows)]
        results = measure_all(runner, command.select(options, everything), settings)
    blocks = [table(results, sizes), *small_query(results)]
    command.finish("calls", options, runner, blocks, report.failures(results))


if __name__ == "__main__":
    main()
