"""The method: check the answers, interleave the engines' runs, and take medians."""

import functools
import statistics
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .data import files_in
from .peers.ways import WAYS
from .runner import Runner
from .worker import OURS, Failure, Run
from .workload import FIRST, REPEAT, Workload

MOST_RUNS = 15
# A peer is not run again once it is this many times slower than the best peer, and
# its run is at least this long: below that, noise could change the order.
FAR_BEHIND, BEHIND = (3, 0.1), (1.5, 0.4)
# Its cache may put this peer ahead in repeats, unless it was far behind.
CACHING_PEER = "duckdb"


@dataclass(frozen=True)
class Settings:
    engines: list[str]
    modes: tuple[str, ...] = (FIRST, REPEAT)
    runs: int | None = None
    check: bool = True
    tune: bool = False


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    runs: int
    left_behind: bool = False
    saved: bool = False


@dataclass
class Result:
    workload: Workload
    timings: dict[str, dict[str, Timing]] = field(default_factory=dict)
    rows: int | None = None
    written: dict[str, int] = field(default_factory=dict)
    failure: str | None = None

    def best_peer(self, mode: str) -> str | None:
        timings = self.timings.get(mode, {})
        peers = [engine for engine in timings if engine != OURS]
        return min(peers, key=lambda peer: timings[peer].seconds, default=None)

    def ratio(self, mode: str) -> float | None:
        timings, peer = self.timings.get(mode, {}), self.best_peer(mode)
        if self.failure or peer is None or OURS not in timings:
            return None
        return timings[peer].seconds / timings[OURS].seconds


def measure_all(
    runner: Runner, workloads: list[Workload], settings: Settings
) -> list[Result]:
    """A workload that fails is reported, and the others still run."""
    results = []
    for number, workload in enumerate(workloads, 1):
        began, result = time.perf_counter(), Result(workload)
        try:
            measure(runner, result, settings)
        except Failure as failure:
            result.failure = str(failure)
            runner.workers.stop()
        results.append(result)
        ours = [
            f"{mode} {timings[OURS].seconds * 1000:.1f} ms"
            for mode, timings in result.timings.items()
            if OURS in timings
        ]
        outcome = f"FAILED: {result.failure}" if result.failure else ", ".join(ours)
        took = time.perf_counter() - began
        place = f"[{number}/{len(workloads)}] {workload.name} ({took:.1f} s)"
        print(place, outcome, file=sys.stderr)
    return results


def measure(runner: Runner, result: Result, settings: Settings) -> None:
    workload = result.workload
    engines = [e for e in (OURS, *workload.peers) if e in settings.engines]
    modes = [mode for mode in workload.modes if mode in settings.modes]
    if not (engines and modes):
        return
    for table in workload.request(runner.data)["tables"].values():
        read_into_os_cache(Path(table["path"]))
    runner.workers.clean()
    if settings.tune:
        tune(runner, workload, engines)
    if settings.check:
        runner.expected(workload, engines)
        began = time.perf_counter()
        result.rows = runner.check(workload, engines).rows
        quick = time.perf_counter() - began < 1
        runner.workers.clean()

    running = engines
    for mode in modes:
        if mode == REPEAT:
            # The first runs, if there were any, have been a warm-up for all.
            for variant in (1,) if FIRST in modes else (1, 2):
                run_round(runner, result, running, variant, repeat=True)
        timings = rounds(runner, result, running, mode, settings.runs)
        far = behind({e: timing.seconds for e, timing in timings.items()}, *FAR_BEHIND)
        spared = {CACHING_PEER} - far
        running = [e for e in running if e in spared or not timings[e].left_behind]
        result.timings[mode] = with_saved(runner, workload, mode, engines, timings)

    written = runner.saved.of(workload, "written")
    written.update(runner.written.get(workload.name, {}))
    result.written = dict(written)
    runner.saved.write(workload)
    if settings.check and quick and REPEAT in modes:
        runner.check(workload, engines, repeat=True)


def rounds(
    runner: Runner, result: Result, engines: list[str], mode: str, count: int | None
) -> dict[str, Timing]:
    runs: dict[str, list[Run]] = {engine: [] for engine in engines}
    running, began = engines, time.perf_counter()
    for number in range(count or MOST_RUNS):
        if not count and enough(number, time.perf_counter() - began):
            break
        turn = number % len(running)
        order = running[turn:] + running[:turn]
        variant = 3 + number if mode == REPEAT else 0
        done = run_round(runner, result, order, variant, mode == REPEAT)
        for engine, run in done.items():
            runs[engine].append(run)
        best = {e: min(run.seconds for run in runs[e]) for e in running}
        dropped = behind(best, *FAR_BEHIND) | behind(best, *BEHIND)
        running = [engine for engine in running if engine not in dropped]
    return {
        engine: Timing(
            statistics.median(run.seconds for run in done),
            max(run.peak_bytes for run in done),
            len(done),
            left_behind=engine not in running,
        )
        for engine, done in runs.items()
    }


def enough(runs: int, seconds: float) -> bool:
    """Long runs vary little, and short ones are cheap."""
    return (runs >= 2 and seconds > 4) or (runs >= 3 and seconds > 0.5)


def behind(seconds: dict[str, float], factor: float, least: float) -> set[str]:
    peers = {engine: taken for engine, taken in seconds.items() if engine != OURS}
    limit = max(least, factor * min(peers.values(), default=0))
    return {peer for peer, taken in peers.items() if taken > limit}


def run_round(
    runner: Runner, result: Result, engines: list[str], variant: int, repeat: bool
) -> dict[str, Run]:
    """Runs each engine once, and compares the row counts."""
    workload = result.workload
    runs = {e: runner.time(workload, e, variant, repeat) for e in engines}
    counts = {engine: run.rows for engine, run in runs.items()}
    if workload.first_batch:
        if not all(counts.values()):
            raise Failure(f"a first batch is empty: {counts}")
        return runs
    known = runner.saved.of(workload, "rows")
    if str(variant) in known:
        counts["saved"] = known[str(variant)]
    if variant == 0 and result.rows is not None:
        counts["checked"] = result.rows
    if len(set(counts.values())) > 1:
        raise Failure(f"the row counts differ in variant {variant}: {counts}")
    if engines != [OURS]:
        known[str(variant)] = counts[engines[0]]
    return runs


def with_saved(
    runner: Runner,
    workload: Workload,
    mode: str,
    engines: list[str],
    timings: dict[str, Timing],
) -> dict[str, Timing]:
    """Saves the times of the peers that ran, and recalls those of the others."""
    saved = runner.saved.of(workload, mode)
    for engine in engines:
        saved.pop(engine, None)
    earlier = {e: Timing(**timing | {"saved": True}) for e, timing in saved.items()}
    saved.update({e: asdict(timing) for e, timing in timings.items() if e != OURS})
    return earlier | timings


def tune(runner: Runner, workload: Workload, engines: list[str]) -> None:
    """Races each peer's ways of running the workload, and keeps the fastest."""
    if workload.first_batch or workload.writes:
        return
    chosen = runner.saved.of(workload, "ways")
    for peer in (engine for engine in engines if engine != OURS):
        seconds: dict[str, float] = {}
        for way in WAYS[peer] * 2:
            chosen[peer] = way
            taken = runner.time(workload, peer).seconds
            seconds[way] = min(taken, seconds.get(way, taken))
        chosen[peer] = min(seconds, key=seconds.__getitem__)
        times = ", ".join(f"{way} {s * 1000:.1f} ms" for way, s in seconds.items())
        print(f"{workload.name}, {peer}: {times}", file=sys.stderr)
    runner.workers.clean()


@functools.cache
def read_into_os_cache(path: Path) -> None:
    buffer = bytearray(2**20)
    for file in files_in(path):
        with open(file, "rb", buffering=0) as reader:
            while reader.readinto(buffer):
                pass
