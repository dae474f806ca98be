"""Compares query results with DuckDB's, and prints a line for each that differs.

argv[1] holds the datasets, and argv[2] N.sql with our result beside it as N.arrow. Each
statement has a column _o that gives the promised order, or is NULL where none is promised.
The tables small, large and lookup have their scan order in _o.
"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DATA, CASES = map(Path, sys.argv[1:])


def settled(table: pa.Table) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in table.column_names])


def matches(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_floating(ours.type):
        same = np.isclose(
            ours.to_numpy(), theirs.to_numpy(), 1e-9, 1e-9, equal_nan=True
        )
    else:
        same = pc.equal(ours, theirs).fill_null(True).to_numpy()
    return same & pc.equal(ours.is_null(), theirs.is_null()).to_numpy()


def difference(ours: pa.Table, theirs: pa.Table) -> str | None:
    ordered = theirs["_o"].null_count == 0
    theirs = theirs.sort_by("_o").drop_columns("_o")
    if (ours.column_names, len(ours)) != (theirs.column_names, len(theirs)):
        return f"{len(ours)} of {ours.column_names}, not {len(theirs)} of {theirs.column_names}"
    if len(ours) == 0:
        return None
    theirs = theirs.cast(
        pa.schema(zip(ours.schema.names, ours.schema.types, strict=True))
    )
    if not ordered:
        ours, theirs = settled(ours), settled(theirs)
    for name in ours.column_names:
        if not (same := matches(ours[name], theirs[name])).all():
            row = int(same.argmin())
            got, wanted = (
                table.slice(row, 1).to_pylist()[0] for table in (ours, theirs)
            )
            return f"{name} differs in row {row}: {got}, not {wanted}"
    return None


database = duckdb.connect(config={"threads": 2, "autoinstall_known_extensions": False})
for table in ("small", "large", "lookup"):
    source = "read_parquet(?, hive_partitioning = true)"
    files = str(DATA / table / "*/*.parquet")
    database.execute(
        f"CREATE TABLE {table} AS SELECT *, id AS _o FROM {source}", [files]
    )

for sql in sorted(CASES.glob("*.sql")):
    ours = pa.ipc.open_stream(sql.with_suffix(".arrow").read_bytes()).read_all()
    try:
        fault = difference(ours, database.sql(sql.read_text()).to_arrow_table())
    except (duckdb.Error, pa.ArrowException) as error:
        fault = repr(error)
    if fault:
        print(sql.stem, fault)
