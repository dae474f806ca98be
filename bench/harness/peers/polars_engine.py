"""Polars: scans, writing and calls on data in memory."""

import sqlite3
from contextlib import closing
from typing import Any

import polars as pl

from ..protocol import Request
from . import polars_queries
from .peer import ROWS_AT_ONCE, Batches, Peer, Terms, tuples


class Engine(Peer):
    version = pl.__version__

    def open(self, path: str, format: str) -> pl.LazyFrame:
        match format:
            case "csv":
                # With its format given, a timestamp parses faster than in the reader.
                parsed = pl.selectors.by_name("ts", require_all=False).str.to_datetime(
                    "%Y-%m-%d %H:%M:%S%.f", time_unit="us", cache=False
                )
                return pl.scan_csv(path).with_columns(parsed)
            case "sqlite":
                with closing(sqlite3.connect(path)) as database:
                    return pl.read_database("SELECT * FROM flat", database).lazy()
        return getattr(pl, f"scan_{format}")(path)

    def plan(self, request: Request, task: str) -> pl.LazyFrame:
        if request.get("in_memory"):
            tables = {"source": self.loaded(request).lazy()}
        else:
            tables = self.tables(request)
        return getattr(polars_queries, task)(request, **tables)

    def execute(self, request: Request, task: str | None = None) -> Batches:
        plan = self.plan(request, task or request["task"])
        match request["way"]:
            case "stream":
                return plan.collect_batches(maintain_order=request["ordered"])
            case "collect":
                return [plan.collect(engine="streaming")]
        return [plan.collect(engine="in-memory")]

    def count_rows(self, request: Request) -> Batches:
        return [range(next(iter(self.execute(request, "length"))).item())]

    count = dim = count_rows

    def open_schema(self, request: Request) -> Batches:
        return [range(len(self.tables(request)["source"].collect_schema()))]

    def rows(self, request: Request) -> Batches:
        for frame in self.execute(request, "scan"):
            for part in frame.iter_slices(ROWS_AT_ONCE):
                yield tuples(part.rows(), part.columns)

    def write(self, request: Request) -> Batches:
        target = pl.PartitionBy(
            request["target"], key=request["key"], include_key=False
        )
        self.plan(request, "scan").sink_parquet(
            target, compression="snappy", maintain_order=False, mkdir=True
        )
        return []

    def loaded(self, request: Request) -> pl.DataFrame:
        def load() -> pl.DataFrame:
            source = self.tables(request)["source"]
            return source.select(request["columns"] or pl.all()).collect().rechunk()

        return self.keep("loaded", load)

    def from_lists(self, request: Request) -> Batches:
        frame = self.loaded(request)
        lists = self.keep("lists", lambda: frame.to_dict(as_series=False))
        return [frame_of(lists, frame.schema)]

    def from_rows(self, request: Request) -> Batches:
        return [pl.from_dicts(self.keep("rows", self.loaded(request).to_dicts))]

    def to_columns(self, request: Request) -> Batches:
        frame = self.loaded(request)
        lists = frame.to_dict(as_series=False)
        return [Terms(frame.height, lambda: frame_of(lists, frame.schema))]

    def to_maps(self, request: Request) -> Batches:
        rows = self.loaded(request).to_dicts()
        return [Terms(len(rows), lambda: pl.from_dicts(rows))]


def frame_of(lists: dict[str, list[Any]], schema: pl.Schema) -> pl.DataFrame:
    if not any(dtype.is_nested() or dtype.is_decimal() for dtype in schema.values()):
        return pl.DataFrame(lists, schema=schema)
    # Polars' own constructor is many times slower for these types.
    import pyarrow as pa

    return pl.DataFrame(
        pa.table(lists, schema=pl.DataFrame(schema=schema).to_arrow().schema)
    )
