"""Writes Parquet files whose keys take each form that groups and joins number differently."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator


def drawn(rng: Generator, pool: pa.Array, rows: int, nils: float) -> pa.Array:
    picks = rng.integers(len(pool), size=rows)
    return pool.take(pa.array(picks, mask=rng.random(rows) < nils))


def words(rng: Generator, count: int) -> pa.Array:
    """Short and long ones, of which each call shares some with the others."""
    numbers = rng.choice(2 * count + 4, count, replace=False)
    return pa.array(
        ["", f"k{n}", f"a shared prefix {n}"][min(n, n % 2 + 1)] for n in numbers
    )


def text(rng: Generator, path: str) -> None:
    """Each row group has its own dictionaries. That of `a` may be large, unused or given up."""
    floats = pa.array([0.0, -0.0, np.nan, -np.nan, 1.5, -np.inf])

    def group(a: pa.Array) -> pa.Table:
        rows = len(a)
        columns = {
            "a": a,
            "b": drawn(rng, words(rng, 5).cast("binary"), rows, rng.choice([0, 0.2])),
            "small": drawn(rng, pa.array([0, -1, 2**40]), rows, 0.1),
            "flag": drawn(rng, pa.array([False, True]), rows, 0.1),
            "float": drawn(rng, floats, rows, 0.1),
            "x": drawn(rng, pa.array(np.arange(-500, 500)), rows, rng.choice([0, 0.3])),
        }
        return pa.table(columns)

    few = drawn(rng, words(rng, 9), 18_000, 0.1)
    keys = [
        drawn(rng, words(rng, count), rng.integers(1_000, 9_000), rng.choice([0, 0.1]))
        for count in (1, 6, 6, 511, 513, 3_000, 5_000)
    ]
    keys += [pa.nulls(2_000, pa.string()), few]
    keys += [pa.concat_arrays([few, drawn(rng, words(rng, 9_000), 14_000, 0.1)])]
    groups = [group(keys[index]) for index in rng.permutation(len(keys))]
    with pq.ParquetWriter(
        path,
        groups[0].schema,
        dictionary_pagesize_limit=int(rng.choice([40_000, 70_000])),
        max_rows_per_page=int(rng.choice([700, 5_000])),
        data_page_version=str(rng.choice(["1.0", "2.0"])),
    ) as writer:
        for table in groups:
            writer.write_table(table)


def offsets(rng: Generator, shape: str) -> np.ndarray:
    """Keys from zero up, in the order in which they are met. Groups take 16,384 rows at a time."""
    rising = np.arange(70_000) // 2 * rng.integers(1, 4)
    match shape:
        case "rising":
            return rising
        case "falling":
            return rising[::-1]
        case "widening":
            return rising[-1] + rising * rng.choice([1, -1], len(rising))
        case "refilled":
            dense, far = rng.integers(3_000, size=20_000), np.full(20_000, 1_000_000)
            return np.concatenate([dense, far, rng.integers(1_000_000, size=90_000)])
        case "scattered":
            return rng.choice(400_000, 30_000, replace=False)
        case "unique":
            # The repeats come once over 200,000 keys have shown that a table does not pay.
            keys = rng.permutation(240_000) * 1_000_003
            return np.concatenate([keys, rng.choice(keys, 40_000)])
    raise ValueError(f"no shape {shape}")


def placed(keys: np.ndarray, place: str) -> np.ndarray:
    """Moves keys to where their bits wrap, or nearly do."""
    most, keys = int(keys.max()), keys.astype("uint64")
    start, dtype = {
        "int32": (2**64 - most // 2, "int32"),
        "least": (2**63, "int64"),
        "greatest": (2**63 - 1 - most, "int64"),
        "both_ends": (2**63 - most // 2, "int64"),
        "uint64_middle": (2**63 - most // 2, "uint64"),
        "uint64_greatest": (2**64 - 1 - most, "uint64"),
    }[place]
    return (keys + np.uint64(start)).astype(dtype)


def write_keys(
    rng: Generator, path: str, keys: np.ndarray, nils: np.ndarray, parts: int = 1
) -> None:
    """The rows of one row group are met in order, however many workers there are."""
    rows = len(keys)
    x = pa.array(rng.integers(-99, 99, rows), mask=rng.random(rows) < 0.2)
    table = pa.table({"id": np.arange(rows), "k": pa.array(keys, mask=nils), "x": x})
    pq.write_table(table, path, use_dictionary=False, row_group_size=rows // parts + 1)


def integers(rng: Generator, path: str, shape: str, place: str) -> None:
    keys = placed(offsets(rng, shape), place)
    write_keys(rng, path, keys, rng.random(len(keys)) < rng.choice([0, 0.01]))


def sides(
    rng: Generator, directory: str, shape: str, place: str, repeats: bool
) -> None:
    """Writes few.parquet, and many.parquet with some of its keys, their neighbours and others."""
    keys = placed(offsets(rng, shape), place)
    keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    if repeats:
        keys = np.concatenate([keys, rng.choice(keys, 500)])
    nils = np.zeros(len(keys), bool)
    nils[rng.integers(len(keys), size=3 if repeats else rng.integers(2))] = True
    write_keys(rng, f"{directory}/few.parquet", keys, nils)
    rows = len(keys) * 3 // 2 + 25_000
    steps = rng.choice([0, 0, 0, 1, -1, 64, -9_000, 9_000, 2**30], rows)
    others = rng.choice(keys, rows) + steps.astype(keys.dtype)
    write_keys(
        rng, f"{directory}/many.parquet", others, rng.random(rows) < 0.001, parts=4
    )
