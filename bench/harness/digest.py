"""A checksum of every value of a result, whatever its batches and encodings."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl
import pyarrow as pa

TOLERANCE = 1e-10


@dataclass
class Digest:
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    # The sum of the rows' hashes, so that it does not depend on their order.
    values: int = 0
    # The same over each row's position and sort key.
    order: int = 0
    # For a computed float column: its sum, weighted by the hash of the rest of each
    # row, and the same of its absolute values, which scales the tolerance.
    sums: dict[str, list[float]] = field(default_factory=dict)

    def difference(self, other: "Digest") -> str | None:
        for part in ("rows", "columns"):
            if getattr(self, part) != getattr(other, part):
                return f"{part}: {getattr(self, part)} and {getattr(other, part)}"
        if self.values != other.values:
            return "the values"
        if self.order != other.order:
            return "the order of the rows"
        for name, (total, size) in self.sums.items():
            theirs = other.sums[name][0]
            if not math.isclose(total, theirs, rel_tol=0, abs_tol=TOLERANCE * size):
                return f"the values of {name}"
        return None

    def add(
        self, frame: pl.DataFrame, order_by: Sequence[str], computed: Sequence[str]
    ) -> None:
        self.columns = sorted(frame.columns)
        frame = frame.select(normal(name, frame.schema[name]) for name in self.columns)
        inexact = [name for name in self.columns if name in computed]
        hashes = frame.with_columns(pl.col(inexact).is_null()).hash_rows()
        self.values = (self.values + hashes.sum()) % 2**64
        if order_by:
            keys = frame.select(order_by).with_row_index("position", self.rows)
            self.order = (self.order + keys.hash_rows().sum()) % 2**64
        for name in inexact:
            weighted = frame[name].cast(pl.Float64) * (1 + hashes % 1024 / 1024)
            total, size = self.sums.get(name, (0.0, 0.0))
            self.sums[name] = [total + weighted.sum(), size + weighted.abs().sum()]
        self.rows += frame.height


def normal(name: str, dtype: pl.DataType) -> pl.Expr:
    """Engines may choose other widths and units for the same values."""
    column = pl.col(name)
    if dtype.is_integer():
        return column.cast(pl.Int64)
    if dtype.is_float():
        return column.cast(pl.Float64)
    if dtype.is_decimal():
        return column.cast(pl.Decimal(38, 8))
    if dtype == pl.Datetime:
        return column.dt.epoch("ns")
    if dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return column


def digest(
    parts: Iterable[pl.DataFrame],
    order_by: Sequence[str] = (),
    computed: Sequence[str] = (),
) -> Digest:
    result = Digest()
    for frame in gathered(parts):
        result.add(frame, order_by, computed)
    return result


def gathered(parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Joins small batches, since hashing has a cost for each call."""
    waiting, rows = [], 0
    for frame in parts:
        waiting.append(frame)
        rows += frame.height
        if rows >= 100_000:
            yield pl.concat(waiting, how="vertical_relaxed")
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting, how="vertical_relaxed")


def from_ipc(stream: bytes) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_stream(stream).read_all())
