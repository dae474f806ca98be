"""Times ExArrow beside Polars, DuckDB and pyarrow, and checks that they agree."""

import argparse
import signal
import statistics
import subprocess
import sys
import time

from .. import catalog, command, report
from ..catalog import Target
from ..measure import Result, Settings, measure_all
from ..runner import Runner
from ..worker import OURS, TITLES
from ..workload import FIRST, REPEAT, Workload

HEADINGS = {FIRST: "First run", REPEAT: "Repeat"}
SIZE_LIMIT = 1.1


def arguments() -> argparse.Namespace:
    flags = command.parser("run", __doc__)
    command.add_comparison_flags(flags)
    add = flags.add_argument
    add("--suite", choices=["scans", "overheads", "queries", "write"])
    add("--mode", choices=[FIRST, REPEAT])
    add("--tune", action="store_true", help="first find each peer's fastest way")
    add("--loop", type=float, metavar="SECONDS", help="only loop ExArrow, to profile")
    add("--perf", metavar="FILE", help="with --loop, `perf record` the VM into FILE")
    options = command.parse(flags)
    if options.perf and not options.loop:
        flags.error("--perf needs --loop")
    return options


def loop(runner: Runner, workload: Workload, options: argparse.Namespace) -> None:
    repeat = options.mode == REPEAT
    for variant in (1, 2) if repeat else (0,):
        runner.time(workload, OURS, variant, repeat)
    pid = str(runner.workers[OURS].process.pid)
    print(f"{workload.name}: looping in process {pid}", file=sys.stderr)
    record = ["perf", "record", "-g", "-p", pid, "-o", options.perf]
    perf = subprocess.Popen(record) if options.perf else None
    seconds, end = [], time.monotonic() + options.loop
    while not seconds or time.monotonic() < end:
        variant = 3 + len(seconds) if repeat else 0
        seconds.append(runner.time(workload, OURS, variant, repeat).seconds)
    if perf:
        perf.send_signal(signal.SIGINT)
        perf.wait()
    median = report.milliseconds(statistics.median(seconds))
    print(f"{workload.name}: median {median} ms of {len(seconds)} runs")


def relative_size(result: Result) -> float | None:
    """Our files' size over that of the fastest peer's."""
    peer = result.best_peer(FIRST)
    if OURS in result.timings.get(FIRST, {}) and peer in result.written:
        return result.written[OURS] / result.written[peer]
    return None


def sizes(result: Result) -> str:
    each = [f"{TITLES[e]} {size / 1e6:,.1f}" for e, size in result.written.items()]
    return (
        f"Megabytes written: {', '.join(each)}. ExArrow's files are "
        f"{relative_size(result):.2f} times the size of the fastest peer's."
    )


def summary(target: Target, results: list[Result], total: int) -> list[str] | None:
    results = [r for r in results if r.workload.suite in target.suites]
    ratios = [ratio for r in results if (ratio := r.ratio(target.mode))]
    if not ratios:
        return None
    mean, lowest = statistics.geometric_mean(ratios), min(ratios)
    wishes = [f"mean ≥ {target.mean}"] if target.mean else []
    wishes += [f"each ≥ {target.lowest}"] if target.lowest else []
    met = mean >= (target.mean or 0) and lowest >= (target.lowest or 0)
    for size in filter(None, map(relative_size, results)):
        wishes.append(f"size ≤ {SIZE_LIMIT}")
        met = met and size <= SIZE_LIMIT
    return [
        f"{target.title}, {HEADINGS[target.mode].lower()}",
        report.ratio(mean),
        report.ratio(lowest),
        ", ".join(wishes),
        report.verdict(met)
        if len(ratios) == total
        else f"{len(ratios)} of {total} ran",
    ]


def summaries(results: list[Result], everything: list[Workload]) -> list[str]:
    rows = [
        summary(target, results, sum(w.suite in target.suites for w in everything))
        for target in catalog.TARGETS
    ]
    header = ["Ratios", "Geometric mean", "Lowest", "Target", "Result"]
    return (
        ["### Targets", report.table(header, filter(None, rows))] if any(rows) else []
    )


def main() -> None:
    options = arguments()
    with command.running(options) as runner:
        everything = catalog.workloads(runner.data)
        in_suite = [w for w in everything if options.suite in (None, w.suite)]
        workloads = command.select(options, in_suite)
        if options.loop:
            for workload in workloads:
                loop(runner, workload, options)
            return
        modes = (options.mode,) if options.mode else (FIRST, REPEAT)
        settings = Settings(
            options.engines, modes, options.runs, not options.no_check, options.tune
        )
        results = measure_all(runner, workloads, settings)
    blocks = []
    for mode in modes:
        if any(mode in result.timings for result in results):
            blocks += [f"### {HEADINGS[mode]}", report.comparison(results, mode)]
        if mode == FIRST:
            blocks += [sizes(result) for result in results if relative_size(result)]
    blocks += summaries(results, everything)
    command.finish("run", options, runner, blocks, report.failures(results))


if __name__ == "__main__":
    main()
