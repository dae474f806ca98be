"""What the peers gave in earlier runs, kept beside the data."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

from .data import Data
from .worker import PEERS, THREADS
from .workload import Workload


class Saved:
    def __init__(self, data: Data) -> None:
        self.data = data
        self.path = data.root / "peers.json"
        self.entries = self.read()

    def read(self) -> dict[str, Any]:
        return json.loads(self.path.read_text()) if self.path.exists() else {}

    def of(self, workload: Workload, kind: str) -> dict[str, Any]:
        """Starts empty again when the workload, the threads or a peer has changed."""
        identity = [workload.task, workload.tables, workload.order_by]
        identity += [workload.computed, workload.arguments(0), workload.arguments(1)]
        identity += [THREADS, [version(peer) for peer in PEERS]]
        stamp = hashlib.sha256(repr(identity).encode()).hexdigest()
        if self.entries.get(workload.name, {}).get("stamp") != stamp:
            self.entries[workload.name] = {"stamp": stamp}
        return self.entries[workload.name].setdefault(kind, {})

    def write(self, workload: Workload) -> None:
        entries = self.read() | {workload.name: self.entries.get(workload.name, {})}
        with self.data.scratch() as scratch:
            (scratch / "peers.json").write_text(json.dumps(entries, indent=1))
            (scratch / "peers.json").replace(self.path)
