"""Reads and writes with calls that Polars, DuckDB and pyarrow have in every release that we test."""

import operator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq
from table_files import database

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_files(path: str) -> str:
    return f"{path}/**/*.parquet" if Path(path).is_dir() else path


def read_with_polars(path: str, form: str, where: tuple | None) -> pa.Table:
    import polars as pl

    match form:
        case "parquet":
            keyed = Path(path).is_dir()
            frame = pl.scan_parquet(parquet_files(path), hive_partitioning=keyed)
            if where:
                name, sign, value = where
                frame = frame.filter(COMPARISONS[sign](pl.col(name), value))
            return frame.collect().to_arrow()
        case "ipc_file":
            return pl.read_ipc(Path(path).read_bytes()).to_arrow()
        case "csv":
            return pl.read_csv(path, try_parse_dates=True).to_arrow()
    return getattr(pl, f"read_{form}")(path).to_arrow()


def read_with_duckdb(path: str, form: str, where: tuple | None) -> pa.Table:
    files = quoted(parquet_files(path))
    source = {
        "parquet": f"read_parquet({files}, hive_partitioning = {Path(path).is_dir()})",
        "csv": f"read_csv({files}, allow_quoted_nulls = false)",
        "ndjson": f"read_json({files}, format = 'newline_delimited')",
    }[form]
    condition = "{} {} '{}'::DOUBLE".format(*where) if where else "true"
    return database().sql(f"SELECT * FROM {source} WHERE {condition}").to_arrow_table()


def read_with_pyarrow(path: str, form: str, where: tuple | None) -> pa.Table:
    match form:
        case "parquet":
            keys = "hive" if Path(path).is_dir() else None
            rows = pa.dataset.dataset(path, partitioning=keys)
            if not where:
                return rows.to_table()
            name, sign, value = where
            keep = COMPARISONS[sign](pa.dataset.field(name), value)
            return rows.to_table(filter=keep)
        case "ipc_file":
            return pa.ipc.open_file(path).read_all()
        case "ipc_stream":
            return pa.ipc.open_stream(path).read_all()
        case "csv":
            nulls = pa.csv.ConvertOptions(
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            )
            return pa.csv.read_csv(path, convert_options=nulls)
        case "ndjson":
            return pa.json.read_json(path)
    raise ValueError(f"pyarrow reads no {form}")


READERS = {
    "polars": read_with_polars,
    "duckdb": read_with_duckdb,
    "pyarrow": read_with_pyarrow,
}


def read(library: str, path: str, form: str, where: tuple | None) -> bytes:
    """Gives an IPC stream, since only a recent pyarrow can turn a table into terms."""
    try:
        rows = READERS[library](path, form, where)
    except BaseException as error:
        # A panic in Polars is no Exception, and would end the server.
        raise RuntimeError(f"{library} cannot read {path}") from error
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def write(library: str, path: str, form: str, rows: pa.Table) -> None:
    match library, form:
        case "polars", _:
            import polars as pl

            name = "ipc" if form == "ipc_file" else form
            getattr(pl.from_arrow(rows), f"write_{name}")(path)
        case "duckdb", _:
            name = "json" if form == "ndjson" else form
            database().register("written", rows)
            database().execute(f"COPY written TO {quoted(path)} (FORMAT {name})")
        case "pyarrow", "parquet":
            pq.write_table(rows, path)
        case "pyarrow", "csv":
            pa.csv.write_csv(rows, path)
        case "pyarrow", "ipc_file" | "ipc_stream":
            new = pa.ipc.new_file if form == "ipc_file" else pa.ipc.new_stream
            with new(path, rows.schema) as writer:
                writer.write_table(rows)
        case _:
            raise ValueError(f"{library} writes no {form}")
