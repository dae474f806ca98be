"""Peak memory on data far larger than the limit, and how soon closing stops a query."""

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .. import command, report
from ..data import size_of
from ..runner import Runner
from ..worker import MIB, OURS, Failure, Run
from ..workload import Table, Workload

LIMIT = 256 * MIB
CLOSE_SECONDS = 0.1
CLOSE_POINTS = (0.1, 0.3, 0.5)
LINEITEM = Table("lineitem", "lineitem.parquet")


@dataclass(frozen=True)
class Case:
    workload: Workload
    allowed_bytes: int
    closes: bool = False


def cases(spill_dir: Path) -> list[Case]:
    def spill(name: str, task: str, closes: bool = False, **traits: object) -> Case:
        limits = {"memory_limit": LIMIT, "spill_dir": str(spill_dir)}
        workload = Workload(name, task, {"source": LINEITEM}, **duckdb, **traits)
        limited = replace(workload, arguments=lambda _: limits, reference=workload)
        return Case(limited, 2 * LIMIT, closes)

    duckdb = {"peers": ("duckdb",), "large": True}
    parquet = {"source": Table("large_parquet")}
    csv = {"source": Table("large_csv", "events.csv", "csv")}
    one_pass = Workload(
        "one pass over Parquet",
        "scan",
        parquet,
        reference=Workload("rows of one pass", "count", parquet, **duckdb),
    )
    conversion = Workload(
        "CSV to partitioned Parquet",
        "write",
        csv,
        lambda _: {"key": "country"},
        writes=True,
        reference=Workload("rows of the large CSV", "scan", csv, **duckdb),
    )
    return [
        Case(one_pass, LIMIT),
        spill("sort on a string", "spill_sort", True, order_by=("l_comment",)),
        spill("group with millions of keys", "spill_group"),
        spill("self-join", "spill_join", True),
        spill("grouped rank and x - mean(x)", "spill_window", computed=("centred",)),
        Case(conversion, 2 * LIMIT),
    ]


def arrow_bytes(path: Path) -> int:
    """The size of a Parquet file's rows as Arrow, with plain strings and not views."""
    return sum(
        (column.cast(pa.string()) if column.type == pa.string_view() else column).nbytes
        for batch in pq.ParquetFile(path).iter_batches()
        for column in batch.columns
    )


def measure(runner: Runner, case: Case, check: bool) -> tuple[Run, list[str]]:
    workload = case.workload
    [expected] = runner.expected(workload, []).values()
    # A new VM, so that its idle size and its peak owe nothing to earlier work.
    runner.workers.stop()
    idle = runner.workers[OURS].idle_bytes
    run = runner.time(workload, OURS)
    if run.rows != expected.rows:
        raise Failure(f"{run.rows} rows, and DuckDB has {expected.rows}")
    if check and expected.columns:
        runner.check(workload, [OURS])
    source = Path(workload.tables["source"].located(runner.data)["path"])
    return run, [
        workload.name,
        f"{size_of(source) / 1e9:.2f}",
        f"{run.rows:,}",
        f"{run.seconds:.1f}",
        report.mebibytes(run.peak_bytes - idle),
        report.mebibytes(case.allowed_bytes),
        report.verdict(run.peak_bytes - idle <= case.allowed_bytes),
    ]


def close(runner: Runner, workload: Workload, whole: Run) -> list[str]:
    request = workload.request(runner.data)
    runs = [
        runner.workers[OURS].time(
            request | {"close_after": round(whole.seconds * point * 1000)}
        )
        for point in CLOSE_POINTS
    ]
    computing = max(run.seconds + run.computing_after_seconds for run in runs)
    idle = max(run.seconds + run.busy_after_seconds for run in runs)
    return [
        workload.name,
        report.milliseconds(max(run.seconds for run in runs)),
        report.milliseconds(computing),
        report.milliseconds(idle),
        report.milliseconds(CLOSE_SECONDS),
        report.verdict(idle <= CLOSE_SECONDS),
    ]


def measure_cases(
    runner: Runner, options: argparse.Namespace, spill_dir: Path
) -> tuple[list[str], list[str]]:
    everything = cases(spill_dir)
    chosen = command.select(options, [case.workload for case in everything])
    peaks, closings, failures = [], [], []
    for case in (case for case in everything if case.workload in chosen):
        try:
            run, row = measure(runner, case, not options.no_check)
            peaks.append(row)
            print(*row, sep=" | ", file=sys.stderr)
            if case.closes:
                closings.append(close(runner, case.workload, run))
        except Failure as failure:
            failures.append(f"{case.workload.name}: {failure}")
        runner.workers.stop()

    header = ["Workload", "GB on disk", "Rows out", "Seconds", "Peak MiB above idle"]
    blocks = [report.table([*header, "Target", "Result"], peaks)]
    if any(workload.tables["source"] == LINEITEM for workload in chosen):
        size = arrow_bytes(runner.data.path(LINEITEM.dataset) / LINEITEM.file)
        blocks.append(
            f"`lineitem` is {size / 2**30:.2f} GiB in memory, "
            f"{size / LIMIT:.1f} times the {LIMIT // MIB} MiB limit."
        )
    if closings:
        header = ["Closing, worst ms", "Consumer free", "Work stopped", "All idle"]
        blocks.append(report.table([*header, "Target", "Result"], closings))
    return blocks, failures


def main() -> None:
    flags = command.parser("memory", __doc__)
    command.add_check_flag(flags)
    options = command.parse(flags)
    with command.running(options) as runner, runner.data.scratch() as spill_dir:
        blocks, failures = measure_cases(runner, options, spill_dir)
    command.finish("memory", options, runner, blocks, failures)


if __name__ == "__main__":
    main()
