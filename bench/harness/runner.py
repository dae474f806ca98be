"""Runs one workload once on one engine, for its time or for its answer."""

import itertools
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from .data import Data, files_in, size_of
from .digest import Digest, digest, from_ipc
from .protocol import Request
from .saved import Saved
from .worker import OURS, Failure, Run, Workers
from .workload import Workload

FIRST_ROWS = 100


@dataclass
class Runner:
    data: Data
    workers: Workers

    def __post_init__(self) -> None:
        self.saved = Saved(self.data)
        # The bytes that each engine wrote, by workload.
        self.written: dict[str, dict[str, int]] = {}

    def request(
        self, workload: Workload, engine: str, variant: int, repeat: bool
    ) -> Request:
        request = workload.request(self.data, variant, repeat)
        if engine != OURS:
            request["way"] = self.saved.of(workload, "ways").get(engine, request["way"])
        return request

    def time(
        self, workload: Workload, engine: str, variant: int = 0, repeat: bool = False
    ) -> Run:
        worker = self.workers[engine]
        request = self.request(workload, engine, variant, repeat)
        if not repeat:
            worker.reset()
        if not workload.writes:
            return worker.time(request)
        with self.data.scratch() as scratch:
            run = worker.time(request | {"target": str(scratch / "out")})
            self.written.setdefault(workload.name, {})[engine] = size_of(scratch)
            rows = sum(pq.read_metadata(file).num_rows for file in parts(scratch))
        return replace(run, rows=rows)

    def answer(self, workload: Workload, engine: str, repeat: bool = False) -> Digest:
        worker = self.workers[engine]
        request = self.request(workload, engine, 0, repeat)
        if workload.writes:
            with self.data.scratch() as scratch:
                worker.time(request | {"target": str(scratch / "out")})
                written = pl.scan_parquet(parts(scratch), hive_partitioning=True)
                return digest(written.collect_batches())
        results = worker.send(request)
        first = next(results)
        if isinstance(first, int):
            return Digest(rows=first)
        frames = map(from_ipc, itertools.chain([first], results))
        if workload.first_batch:
            frames = [frame.head(FIRST_ROWS) for frame in frames]
        return digest(frames, workload.order_by, workload.computed)

    def expected(self, workload: Workload, peers: list[str]) -> dict[str, Digest]:
        """The peers' answers. Each is computed once for the data, and saved."""
        workload = workload.reference or workload
        answers = self.saved.of(workload, "answers")
        wanted = [peer for peer in workload.peers if peer in peers]
        for peer in wanted or list(answers) or workload.peers[:1]:
            if peer not in answers:
                answers[peer] = asdict(self.answer(workload, peer))
                self.saved.write(workload)
        return {peer: Digest(**answer) for peer, answer in answers.items()}

    def check(
        self, workload: Workload, engines: list[str], repeat: bool = False
    ) -> Digest:
        answers = self.expected(workload, engines)
        if OURS in engines:
            answers[OURS] = self.answer(workload, OURS, repeat)
        (first, expected), *others = answers.items()
        for engine, answer in others:
            if difference := expected.difference(answer):
                raise Failure(f"{first} and {engine} differ in {difference}")
        return expected


def parts(directory: Path) -> list[Path]:
    return [file for file in files_in(directory) if file.suffix == ".parquet"]
