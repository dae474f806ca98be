"""A peer's worker process. It imports only its own engine, to keep its memory its own."""

import importlib
import os
import pickle
import sys
import time
import traceback
from typing import Any, BinaryIO

from .. import protocol
from .peer import Peer, Terms


class WithoutPandas:
    """pyarrow would import pandas, which it does not need, inside a timed run."""

    @staticmethod
    def find_spec(name: str, *_where: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def to_ipc(part: Any) -> bytes:
    import pyarrow as pa

    table = pa.table(part.table() if isinstance(part, Terms) else part)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def answer(peer: Peer, request: protocol.Request, output: BinaryIO) -> None:
    if request["op"] == "reset":
        peer.reset()
        protocol.write_frame(output, protocol.READY, peer.version.encode())
        return
    peer.prepare(request)
    rows, began = 0, time.perf_counter_ns()
    batches = iter(peer.run(request))
    for part in batches:
        rows += len(part)
        if request["op"] == "send" and not isinstance(part, range):
            protocol.write_frame(output, protocol.BATCH, to_ipc(part))
        if request["first_batch"]:
            break
    outcome = protocol.OUTCOME.pack(time.perf_counter_ns() - began, rows)
    # Cancelling a stream and freeing its last batch are outside the timed region.
    batches = part = None
    protocol.write_frame(output, protocol.DONE, outcome)


def main(engine: str, threads: str, input_fd: str, output_fd: str) -> None:
    # Polars reads this once, when it is imported.
    os.environ["POLARS_MAX_THREADS"] = threads
    sys.meta_path.insert(0, WithoutPandas)
    module = importlib.import_module(f".{engine}_engine", __package__)
    peer = module.Engine(int(threads))
    with open(int(input_fd), "rb") as requests, open(int(output_fd), "wb") as output:
        while requests.peek(1):
            request = pickle.loads(protocol.read_frame(requests)[1])
            try:
                answer(peer, request, output)
            except Exception:  # noqa: BLE001 - the driver reports it
                message = traceback.format_exc().encode()
                protocol.write_frame(output, protocol.FAILED, message)


if __name__ == "__main__":
    main(*sys.argv[1:])
