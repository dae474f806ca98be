"""Reads and writes one file with pyarrow, DuckDB, Polars or pandas."""

from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from terms_to_arrow import table


@cache
def database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


def write(path: str, columns: list, options: dict[str, Any]) -> None:
    data = table(columns, options.pop("required", ()))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    match options.pop("writer", "parquet"):
        case "parquet":
            pq.write_table(data, path, **options)
        case "duckdb":
            settings = "".join(f", {name} {value}" for name, value in options.items())
            database().execute(f"COPY data TO ? (FORMAT parquet{settings})", [path])
        case "ipc_file" | "ipc_stream" as form:
            rows = options.pop("batch_rows", None)
            new = pa.ipc.new_file if form == "ipc_file" else pa.ipc.new_stream
            with new(
                path, data.schema, options=pa.ipc.IpcWriteOptions(**options)
            ) as writer:
                writer.write_table(data, max_chunksize=rows)
        case unknown:
            raise ValueError(f"no writer {unknown}")


def read(path: str, reader: str) -> pa.Table:
    match reader:
        case "parquet":
            return pq.ParquetFile(path, page_checksum_verification=True).read()
        case "ipc_file":
            return pa.ipc.open_file(path).read_all()
        case "ipc_stream":
            return pa.ipc.open_stream(path).read_all()
        case "duckdb":
            return pa.table(database().read_parquet(path))
        case "polars_parquet" | "polars_ipc":
            import polars

            return getattr(polars, reader.replace("polars", "read"))(path).to_arrow()
        case "pandas":
            import pandas

            return pa.table(pandas.read_parquet(path, dtype_backend="pyarrow"))
    raise ValueError(f"no reader {reader}")
