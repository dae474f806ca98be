"""Writes Parquet files with pages of hundreds of kilobytes and more."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator


def write(path: str, columns: dict, options: dict[str, Any]) -> None:
    """`id` and `required` are stored without levels."""
    table = pa.table(columns)
    fields = [f.with_nullable(f.name not in ("id", "required")) for f in table.schema]
    usual = {"use_dictionary": False, "compression": "zstd", "data_page_size": 1 << 24}
    pq.write_table(table.cast(pa.schema(fields)), path, **(usual | options))


def mixed(rng: Generator, path: str, rows: int, **options: Any) -> None:
    ids = np.arange(rows)
    pool = pa.array([f"{n}é" * (1 if n < 900 else 40) for n in range(1_000)])

    def text(is_long: np.ndarray) -> pa.Array:
        picks = np.where(is_long, 900 + ids % 100, rng.integers(900, size=rows))
        return pool.take(pa.array(picks, mask=rng.random(rows) < 0.05))

    def numbers(nils: np.ndarray) -> pa.Array:
        return pa.array(rng.integers(-(2**20), 2**20, rows), mask=nils)

    edge = rng.integers(2_000, 9_000)
    columns = {
        "id": ids,
        "required": text(ids % 500 == 0).fill_null(""),
        "float": rng.integers(999, size=rows).astype("float32") / 8,
        "byte": rng.integers(-128, 128, rows, "int8"),
        "decimal": numbers(ids % 7 == 0).cast(pa.decimal128(24, 2)),
        "some_nils": numbers(rng.random(rows) < 0.4),
        "early_nils": numbers(ids < edge),
        "late_nils": numbers(ids > rows // 3),
        "long_first": text(ids < edge),
        "long_last": text(ids > rows - edge),
    }
    write(path, columns, options)


def booleans(rng: Generator, path: str, rows: int, **options: Any) -> None:
    columns = {
        "id": np.arange(rows, dtype="int32"),
        "required": rng.random(rows) < 0.5,
        "few_nils": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.001),
        "many_nils": pa.array(rng.random(rows) < 0.5, mask=rng.random(rows) < 0.3),
    }
    write(path, columns, {"column_encoding": "PLAIN"} | options)
