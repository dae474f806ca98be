"""Compares a large result with DuckDB's, exactly."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from table_files import database


def matches(ours: pa.ChunkedArray, theirs: pa.ChunkedArray) -> np.ndarray:
    same = pc.equal(ours, theirs)
    if pa.types.is_floating(ours.type):
        same = pc.or_(same, pc.and_(pc.is_nan(ours), pc.is_nan(theirs)))
    both_nil = pc.and_(ours.is_null(), theirs.is_null())
    return pc.coalesce(same, both_nil).to_numpy()


def difference(path: str, sql: str, ordered: bool) -> str | None:
    ours = pa.ipc.open_stream(path).read_all()
    theirs = database().sql(sql).to_arrow_table()
    if (ours.column_names, len(ours)) != (theirs.column_names, len(theirs)):
        return f"{len(ours)} of {ours.column_names}, not {len(theirs)} of {theirs.column_names}"
    if len(ours) == 0:
        return None
    theirs = theirs.cast(pa.schema(field.with_nullable(True) for field in ours.schema))
    if not ordered:
        keys = [(name, "ascending") for name in ours.column_names]
        ours, theirs = ours.sort_by(keys), theirs.sort_by(keys)
    for name in ours.column_names:
        if not (same := matches(ours[name], theirs[name])).all():
            row = int(same.argmin())
            got, wanted = (table.slice(row, 1).to_pylist() for table in (ours, theirs))
            return f"{name} differs in row {row}: {got}, not {wanted}"
    return None
