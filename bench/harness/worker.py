"""One engine's long-lived process, as the driver sees it."""

import fcntl
import functools
import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import protocol
from .data import BENCH
from .protocol import Request

OURS = "ex_arrow"
PEERS = ("polars", "duckdb", "pyarrow")
TITLES = {OURS: "ExArrow", "polars": "Polars", "duckdb": "DuckDB", "pyarrow": "pyarrow"}
THREADS = len(os.sched_getaffinity(0))
MIB = 2**20


class Failure(Exception):
    """An engine gave an error or a wrong answer."""


@dataclass(frozen=True)
class Run:
    seconds: float
    rows: int
    peak_bytes: int
    # From the worker's answer until none of its threads runs.
    busy_after_seconds: float
    # The CPU time that it used meanwhile, outside the kernel.
    computing_after_seconds: float


def environment() -> dict[str, str]:
    """Every variable that would give the VM other than its default flags is left out."""
    flags = ("ERL_FLAGS", "ERL_AFLAGS", "ERL_ZFLAGS", "ELIXIR_ERL_OPTIONS")
    kept = {name: value for name, value in os.environ.items() if name not in flags}
    return kept | {"MIX_ENV": "prod"}


@functools.cache
def compile_elixir() -> None:
    subprocess.run(
        ["mix", "compile"],
        cwd=BENCH / "elixir",
        env=environment(),
        stdout=sys.stderr,
        check=True,
    )


class Worker:
    def __init__(self, engine: str) -> None:
        self.engine = engine
        self.start()

    def start(self) -> None:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        fcntl.fcntl(our_input, fcntl.F_SETPIPE_SZ, MIB)
        if self.engine == OURS:
            compile_elixir()
            directory = BENCH / "elixir"
            # Inputs of ten million terms need more room for persistent terms.
            flags = f"+MIscs 4096 -ex_arrow threads {THREADS}"
            command = ["elixir", "--erl", flags, "-S", "mix"]
            command += ["run", "--no-compile", "--no-deps-check"]
            command += ["-e", "Bench.Worker.main(System.argv())", "--"]
        else:
            directory = BENCH
            command = [sys.executable, "-m", "harness.peers.serve"]
            command += [self.engine, str(THREADS)]
        self.process = subprocess.Popen(
            [*command, str(their_input), str(their_output)],
            cwd=directory,
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            pass_fds=(their_input, their_output),
        )
        os.close(their_input)
        os.close(their_output)
        self.input = os.fdopen(our_input, "rb")
        self.output = os.fdopen(our_output, "wb")
        self.proc = Path(f"/proc/{self.process.pid}")
        self.version = self.reset()
        self.idle_bytes = self.memory("VmRSS")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self.input.close()
        with suppress(BrokenPipeError):
            self.output.close()

    def reset(self) -> str:
        self.request({"op": "reset"})
        version = self.reply()[1].decode()
        self.settle()
        return version

    def time(self, request: Request) -> Run:
        # Writing 5 resets the kernel's high-water mark of resident memory.
        (self.proc / "clear_refs").write_text("5")
        self.request(request | {"op": "time"})
        nanoseconds, rows = protocol.OUTCOME.unpack(self.reply()[1])
        computed, busy = self.user_seconds(), self.settle()
        computing = self.user_seconds() - computed
        return Run(nanoseconds / 1e9, rows, self.memory("VmHWM"), busy, computing)

    def send(self, request: Request) -> Iterator[bytes | int]:
        """The result as Arrow IPC streams, or its count if it is only a count."""
        self.request(request | {"op": "send"})
        batches = 0
        while (frame := self.reply())[0] == protocol.BATCH:
            batches += 1
            yield frame[1]
        if batches == 0:
            yield protocol.OUTCOME.unpack(frame[1])[1]
        self.settle()

    def request(self, request: Request) -> None:
        if self.engine == OURS:
            payload = f"{protocol.erlang_term(request)}.".encode()
        else:
            payload = pickle.dumps(request)
        protocol.write_frame(self.output, protocol.REQUEST, payload)

    def reply(self) -> tuple[bytes, bytes]:
        try:
            tag, payload = protocol.read_frame(self.input)
        except EOFError:
            status = self.process.wait()
            raise Failure(f"{self.engine} exited with status {status}") from None
        if tag == protocol.FAILED:
            raise Failure(f"{self.engine}: {payload.decode()}")
        return tag, payload

    def memory(self, field: str) -> int:
        status = (self.proc / "status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) * 1024

    def user_seconds(self) -> float:
        fields = (self.proc / "stat").read_text().rpartition(") ")[2].split()
        return int(fields[11]) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> float:
        """Waits until no thread works, so that none slows the next engine's run."""
        began = last_busy = time.perf_counter()
        while (now := time.perf_counter()) - last_busy < 0.003 and now - began < 30:
            if self.busy():
                last_busy = time.perf_counter()
            time.sleep(0.001)
        return last_busy - began

    def busy(self) -> bool:
        for thread in (self.proc / "task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                if (thread / "stat").read_text().rpartition(") ")[2][0] in "RD":
                    return True
        return False


class Workers:
    """Starts each engine when it is first used, and stops them all on leaving."""

    def __init__(self) -> None:
        self.running: dict[str, Worker] = {}
        self.versions: dict[str, str] = {}

    def __getitem__(self, engine: str) -> Worker:
        if engine not in self.running:
            self.running[engine] = Worker(engine)
            self.versions[engine] = self.running[engine].version
        return self.running[engine]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def stop(self) -> None:
        while self.running:
            self.running.popitem()[1].stop()

    def clean(self) -> None:
        """Drops a worker whose allocator would add an earlier peak to the next one."""
        for engine, worker in list(self.running.items()):
            worker.reset()
            if worker.memory("VmRSS") > worker.idle_bytes + 128 * MIB:
                self.running.pop(engine).stop()
