"""Writes the datasets that the query tests read, under the directory in argv[1]."""

import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROOT = Path(sys.argv[1])
RANDOM = np.random.default_rng(1)
WORDS = ["", "a", "A", "ab", "b", " pad ", "é", "a word of more than twelve bytes"]
# Quarters add up exactly in any order, so sums can be compared and used as keys.
QUARTERS = [n / 4 for n in range(-20, 21)]
SPECIAL = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf]


def pick(values: list, rows: int, kind: pa.DataType) -> pa.Array:
    places = pa.array(
        RANDOM.integers(len(values), size=rows), mask=RANDOM.random(rows) < 0.1
    )
    return pa.array(values, kind).take(places)


def facts(rows: int) -> pa.Table:
    texts = [
        f"{n:08x} is one of very many texts"
        for n in RANDOM.integers(2**32, size=rows // 2)
    ]
    return pa.table(
        {
            "id": np.arange(rows),
            "g": pick([0, 1, 2], rows, pa.int32()),
            "u": pick(list(range(rows)), rows, pa.int64()),
            "f": pick(QUARTERS + SPECIAL, rows, pa.float64()),
            "x": pick(QUARTERS, rows, pa.float64()),
            "m": pick(
                [Decimal(n) / 20 for n in range(-40, 40)], rows, pa.decimal128(10, 2)
            ),
            "s": pick(WORDS, rows, pa.string()),
            "t": pick(texts, rows, pa.string()),
            "b": pick([True, False], rows, pa.bool_()),
            "d": pick(list(range(-400, 400, 37)), rows, pa.date32()),
        }
    )


def write(name: str, table: pa.Table, files: int, group_rows: int) -> list[Path]:
    rows = len(table) // files
    paths = [ROOT / name / f"p={p}" / "0.parquet" for p in range(files)]
    for p, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        pq.write_table(table.slice(p * rows, rows), path, row_group_size=group_rows)
    return paths


def ruin_pages(path: Path) -> None:
    data = path.read_bytes()
    footer = int.from_bytes(data[-8:-4], "little") + 8
    path.write_bytes(data[:4] + b"\xff" * (len(data) - 4 - footer) + data[-footer:])


write("small", facts(180), files=3, group_rows=25)
write("large", facts(300_000), files=3, group_rows=10_000)
write("sorted", facts(40_000), files=20, group_rows=500)
write("lookup", facts(8), files=1, group_rows=5)
for path in write("unreadable", facts(180), files=3, group_rows=25):
    ruin_pages(path)
