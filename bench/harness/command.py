"""What the benchmark commands share: their flags, and how they end."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from . import report
from .data import Data
from .runner import Runner
from .worker import OURS, PEERS, Failure, Workers
from .workload import Workload

# With any of these a table would lack rows, or hold unchecked ones.
PARTIAL = ("only", "suite", "mode", "no_check", "loop")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def scale(text: str) -> float:
    if not 0.01 <= float(text) <= 100:
        raise argparse.ArgumentTypeError("the scale must be from 0.01 to 100")
    return float(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def engines(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= {OURS, *PEERS}:
        raise argparse.ArgumentTypeError(f"choose from {OURS},{','.join(PEERS)}")
    return names


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(prog=f"bench/{name}", description=description)
    add = flags.add_argument
    add("--scale", type=scale, default=1.0, help="data size; 1 is full size")
    add("--only", type=pattern, metavar="PATTERN", help="names that match this regex")
    add("--update-docs", action="store_true", help="fill in docs/benchmark.md")
    return flags


def add_comparison_flags(flags: argparse.ArgumentParser) -> None:
    add = flags.add_argument
    add("--runs", type=positive, help="timed runs (default: 2 to 15, by their length)")
    add(
        "--engines",
        type=engines,
        default=[OURS, *PEERS],
        metavar="A,B",
        help="the engines to run; the other peers' times come from their last run",
    )
    add_check_flag(flags)


def add_check_flag(flags: argparse.ArgumentParser) -> None:
    flags.add_argument(
        "--no-check", action="store_true", help="compare only row counts"
    )


def parse(flags: argparse.ArgumentParser) -> argparse.Namespace:
    options = flags.parse_args()
    for name in PARTIAL:
        if options.update_docs and getattr(options, name, None):
            flag = name.replace("_", "-")
            flags.error(f"--update-docs needs a whole, checked run: drop --{flag}")
    return options


def wanted(options: argparse.Namespace, name: str) -> bool:
    return options.only is None or options.only.search(name) is not None


def select(options: argparse.Namespace, workloads: list[Workload]) -> list[Workload]:
    chosen = [workload for workload in workloads if wanted(options, workload.name)]
    if not chosen:
        names = "\n".join(f"  {workload.name}" for workload in workloads)
        sys.exit(f"--only matches none of:\n{names}")
    return chosen


@contextmanager
def running(options: argparse.Namespace) -> Iterator[Runner]:
    try:
        with Workers() as workers:
            yield Runner(Data(options.scale), workers)
    except Failure as failure:
        sys.exit(f"FAILED {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


def finish(
    section: str,
    options: argparse.Namespace,
    runner: Runner,
    blocks: list[str],
    failures: list[str],
) -> None:
    """Prints the report. An error or a wrong answer fails; a missed target does not."""
    text = "\n\n".join([*blocks, report.setting(runner)])
    print(f"\n{text}")
    if failures:
        sys.exit("\n".join(f"FAILED {failure}" for failure in failures))
    if options.update_docs:
        report.update_docs(section, text)
