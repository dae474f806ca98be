"""What is run: a task that each engine implements, its tables and its literals."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .data import Data
from .protocol import Request
from .worker import PEERS

FIRST, REPEAT = "first", "repeat"


@dataclass(frozen=True)
class Table:
    # The name of a generated dataset, or a directory of the caller's own.
    dataset: str | Path
    file: str = ""
    format: str = "parquet"

    def located(self, data: Data) -> dict[str, str]:
        directory = self.dataset
        if not isinstance(directory, Path):
            directory = data.path(directory)
        return {"path": str(directory / self.file), "format": self.format}


@dataclass(frozen=True)
class Workload:
    name: str
    task: str
    tables: dict[str, Table]
    # Gives the task's arguments for a variant. Each repeat is another variant.
    arguments: Callable[[int], dict[str, Any]] = lambda _variant: {}
    suite: str = ""
    peers: tuple[str, ...] = PEERS
    modes: tuple[str, ...] = (FIRST, REPEAT)
    # A result too large to be worth collecting, which a peer streams unless tuned.
    large: bool = False
    # Columns whose order is part of the answer.
    order_by: tuple[str, ...] = ()
    # Columns whose last digits depend on the order of float arithmetic.
    computed: tuple[str, ...] = ()
    # The clock stops at the first batch, whose size is each engine's choice.
    first_batch: bool = False
    # The task writes Parquet under `target`, and that is its answer.
    writes: bool = False
    # Gives the answer when no peer can run this workload.
    reference: "Workload | None" = None

    def request(self, data: Data, variant: int = 0, repeat: bool = False) -> Request:
        return {
            "task": self.task,
            "tables": {key: table.located(data) for key, table in self.tables.items()},
            "columns": None,
            "filter": None,
            "first_batch": self.first_batch,
            "ordered": bool(self.order_by),
            "repeat": repeat,
            "way": "stream" if self.large else "collect",
        } | self.arguments(variant)
