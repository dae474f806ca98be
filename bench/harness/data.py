"""The files that the benchmarks read, written by the peers when first needed."""

import math
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from . import synthetic

BENCH = Path(__file__).resolve().parent.parent
EVENT_FILES = 24
LARGE_BYTES = 5 * 10**9


@dataclass(frozen=True)
class Data:
    """The datasets of one scale. A name is a maker below, then its arguments."""

    scale: float

    @property
    def root(self) -> Path:
        base = os.environ.get("EX_ARROW_BENCH_DATA") or BENCH / "data"
        return Path(base).resolve() / f"scale-{self.scale:g}"

    def scaled(self, full: int) -> int:
        return max(1, round(full * self.scale))

    @property
    def file_rows(self) -> int:
        return self.scaled(1_000_000)

    @property
    def users(self) -> int:
        return self.scaled(5_000_000)

    def events(self, part: int) -> pa.Table:
        return synthetic.events(part, self.file_rows, self.users)

    def path(self, name: str) -> Path:
        """The dataset's directory. It appears only once it is whole."""
        path = self.root / name
        if not path.exists():
            print(f"writing {path}", file=sys.stderr)
            maker, *arguments = name.split("-")
            with self.scratch() as scratch:
                (scratch / name).mkdir()
                MAKERS[maker](self, scratch / name, *arguments)
                (scratch / name).rename(path)
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary directory on the data's disk, since /tmp may be memory."""
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=".scratch-") as path:
            yield Path(path)


def files_in(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file())


def size_of(path: Path) -> int:
    return sum(file.stat().st_size for file in files_in(path))


def write_parquet(table: pa.Table, path: Path, codec: str, group_rows: int) -> None:
    """Snappy files come from pyarrow, and Zstd files from DuckDB."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if codec == "snappy":
        pq.write_table(table, path, compression=codec, row_group_size=group_rows)
    else:
        duckdb.from_arrow(table).write_parquet(
            str(path), compression=codec, row_group_size=group_rows
        )


def events(data: Data, out: Path, codec: str) -> None:
    for part in range(EVENT_FILES):
        keys = f"year={synthetic.YEARS[part // 4]}/quarter={part % 4 + 1}"
        path = out / keys / "part.parquet"
        write_parquet(data.events(part), path, codec, data.scaled(250_000))


def small(data: Data, out: Path, codec: str) -> None:
    for part in range(data.scaled(5000)):
        path = out / f"day={part // 100}" / f"part-{part:04}.parquet"
        write_parquet(synthetic.events(part, 400, data.users), path, codec, 250_000)


def wide(data: Data, out: Path) -> None:
    for part in range(8):
        table = synthetic.wide(part, data.scaled(50_000))
        path = out / f"part-{part}.parquet"
        write_parquet(table, path, "snappy", data.scaled(25_000))


def members(data: Data, out: Path) -> None:
    table = synthetic.members(data.users)
    write_parquet(table, out / "part.parquet", "snappy", data.scaled(250_000))


def write_ipc(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=65_536)


def ipc(data: Data, out: Path) -> None:
    for part in range(8):
        write_ipc(data.events(part), out / f"part-{part}.arrow")


def csv(data: Data, out: Path) -> None:
    table = pa.concat_tables(data.events(part) for part in range(2))
    duckdb.from_arrow(table).write_csv(str(out / "events.csv"))


def tpchgen(out: Path, factor: float, tables: str) -> None:
    program = Path(sys.executable).with_name("tpchgen-cli")
    options = ["--scale-factor", str(factor), "--tables", tables, "--quiet"]
    subprocess.run([program, "parquet", *options, "--output-dir", out], check=True)


def tpch(data: Data, out: Path) -> None:
    tpchgen(out, data.scale, "lineitem,orders,customer,part")


def lineitem(data: Data, out: Path) -> None:
    tpchgen(out, 3 * data.scale, "lineitem")


def shipments(data: Data, out: Path) -> None:
    table = duckdb.read_parquet(str(data.path("tpch") / "lineitem.parquet"))
    table.project("*, year(l_shipdate) AS ship_year").write_parquet(
        str(out), partition_by=["ship_year", "l_returnflag"]
    )


def large_parquet(data: Data, out: Path) -> None:
    # Links would be one file read many times, which a cache may rightly keep.
    source = data.path("events-snappy")
    for copy in range(math.ceil(data.scaled(LARGE_BYTES) / size_of(source))):
        shutil.copytree(source, out / f"copy={copy}")


def large_csv(data: Data, out: Path) -> None:
    header, body = (data.path("csv") / "events.csv").read_bytes().split(b"\n", 1)
    with open(out / "events.csv", "wb") as file:
        file.write(header + b"\n")
        while file.tell() < data.scaled(LARGE_BYTES):
            file.write(body)


def write_sqlite(table: pa.Table, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE flat(id INT, key INT, x REAL, label TEXT)")
        for batch in table.to_batches(100_000):
            rows = zip(*batch.to_pydict().values())
            database.executemany("INSERT INTO flat VALUES (?, ?, ?, ?)", rows)


def write_raster(table: pa.Table, out: Path) -> None:
    """A GeoTIFF, and as Parquet the rows that GDAL says it holds."""
    import numpy as np
    import rasterio

    width = math.gcd(table.num_rows, 4000)
    pixels = table["x"].to_numpy().astype("float32").reshape(-1, width)
    grid = rasterio.Affine(2, 0, 1000, 0, -2, 50_000)
    shape = {"height": len(pixels), "width": width, "count": 1, "dtype": "float32"}
    with rasterio.open(
        out / "flat.tif", "w", transform=grid, compress="deflate", **shape
    ) as raster:
        raster.write(pixels, 1)
        x, y = raster.xy(*np.divmod(np.arange(pixels.size), width))
    rows = pa.table({"x": x, "y": y, "band1": pixels.ravel()})
    pq.write_table(rows, out / "pixels.parquet")


def sources(data: Data, out: Path, rows: str) -> None:
    import deltalake
    import polars as pl

    table = synthetic.flat(int(rows))
    write_parquet(table, out / "flat.parquet", "snappy", 250_000)
    write_parquet(
        synthetic.nested(int(rows)), out / "nested.parquet", "snappy", 250_000
    )
    write_ipc(table, out / "flat.arrow")
    pyarrow.csv.write_csv(table, out / "flat.csv")
    pl.DataFrame(table).write_ndjson(out / "flat.ndjson")
    write_sqlite(table, out / "flat.sqlite")
    write_raster(table, out)
    deltalake.write_deltalake(out / "flat.delta", table)


MAKERS: dict[str, Callable[..., None]] = {
    maker.__name__: maker
    for maker in [
        *[events, small, wide, members, ipc, csv, tpch, lineitem, shipments],
        *[large_parquet, large_csv, sources],
    ]
}
