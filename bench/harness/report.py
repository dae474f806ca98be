"""Markdown for the terminal and for docs/benchmark.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from .data import BENCH
from .measure import Result, Timing
from .runner import Runner
from .worker import MIB, OURS, PEERS, THREADS, TITLES

DOCS = BENCH.parent / "docs" / "benchmark.md"
NOTHING = "–"
UNITS = "Milliseconds, with peak resident MiB in brackets."


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is a name, and the others are aligned as numbers."""
    cells = [list(header), *map(list, rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(row: list[str]) -> str:
        padded = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [cells[0], rule, *cells[1:]]))


def milliseconds(seconds: float) -> str:
    value = seconds * 1000
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def mebibytes(size: int) -> str:
    return f"{size / MIB:,.0f}"


def ratio(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def cell(timing: Timing | None) -> str:
    if timing is None:
        return NOTHING
    marks = "†" * timing.saved + "‡" * timing.left_behind
    return f"{milliseconds(timing.seconds)}{marks} ({mebibytes(timing.peak_bytes)})"


def comparison(results: list[Result], mode: str) -> str:
    """One row for each workload, and a column for each engine that has a time."""
    results = [r for r in results if mode in r.workload.modes]
    timings = [result.timings.get(mode, {}) for result in results]
    engines = [e for e in (OURS, *PEERS) if any(e in row for row in timings)]
    rows = [
        [
            result.workload.name,
            *(cell(row.get(engine)) for engine in engines),
            "**failed**" if result.failure else ratio(result.ratio(mode)),
        ]
        for result, row in zip(results, timings)
    ]
    text = table(["Workload", *(TITLES[engine] for engine in engines), "Ratio"], rows)
    return with_notes(text)


def with_notes(text: str) -> str:
    notes = [UNITS]
    if "†" in text:
        notes.append("† Saved from an earlier run, and not interleaved with this one.")
    if "‡" in text:
        notes.append("‡ Well behind the best peer, so not run again.")
    return f"{text}\n\n{' '.join(notes)}"


def failures(results: list[Result]) -> list[str]:
    return [f"{r.workload.name}: {r.failure}" for r in results if r.failure]


def setting(runner: Runner) -> str:
    names = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = names[0] if names else platform.machine()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = [text for e, text in runner.workers.versions.items() if e == OURS]
    versions += [f"{TITLES[peer]} {version(peer)}" for peer in PEERS]
    return (
        f"Scale {runner.data.scale:g}, {THREADS} threads, {processor}, "
        f"{memory:.0f} GiB, {platform.system()} {platform.machine()}. "
        f"{', '.join(versions)}, Python {platform.python_version()}."
    )


def update_docs(section: str, text: str) -> None:
    opening, closing = f"<!-- {section} -->", f"<!-- /{section} -->"
    before, rest = DOCS.read_text().split(opening)
    _old, after = rest.split(closing)
    DOCS.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}")
