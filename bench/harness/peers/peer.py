"""What the three peers have in common."""

import functools
import operator
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass
from typing import Any

from ..protocol import Request

# Each part's length is its number of rows. A `range` stands for a bare count.
Batches = Iterable[Sized]

ROWS_AT_ONCE = 2048
COMPARISONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}


@dataclass
class Terms:
    """Python values, and how to make a table of them for the check."""

    rows: int
    table: Callable[[], Any]

    def __len__(self) -> int:
        return self.rows


class Peer:
    """A task is a method, or a query that `execute` runs."""

    version: str

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.reset()

    def reset(self) -> None:
        self.kept: dict[Any, Any] = {}

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self.kept:
            self.kept[key] = make()
        return self.kept[key]

    def tables(self, request: Request) -> dict[str, Any]:
        return {
            name: self.keep(table["path"], functools.partial(self.open, **table))
            for name, table in request["tables"].items()
        }

    def prepare(self, request: Request) -> None:
        """Applies settings, before the clock starts."""

    def run(self, request: Request) -> Batches:
        if hasattr(self, request["task"]):
            return getattr(self, request["task"])(request)
        return self.execute(request)

    def open(self, path: str, format: str) -> Any:
        raise NotImplementedError

    def execute(self, request: Request) -> Batches:
        raise NotImplementedError


def condition(filter: tuple[Any, ...], column: Callable[[str], Any]) -> Any:
    """A filter as an expression of a library that overloads Python's operators."""
    match filter:
        case ("and" | "or" as op, parts):
            combine = operator.and_ if op == "and" else operator.or_
            return functools.reduce(combine, (condition(p, column) for p in parts))
        case (op, name, value):
            return COMPARISONS[op](column(name), value)
    raise ValueError(f"not a filter: {filter!r}")


def tuples(rows: list[tuple[Any, ...]], names: list[str]) -> Terms:
    def table() -> Any:
        import pyarrow as pa

        return pa.table(list(map(list, zip(*rows))), names=names)

    return Terms(len(rows), table)
