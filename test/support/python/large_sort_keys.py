"""Writes a column for each kind of sort key, and beside it each value's rank by numpy or Python."""

from collections.abc import Iterator
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator

# Values to draw from, and the rank of each. Equal values have equal ranks.
Pool = tuple[pa.Array, np.ndarray]


def of_numbers(values: np.ndarray, kind: pa.DataType | None = None) -> Pool:
    return pa.array(values, kind), np.unique(values, return_inverse=True)[1]


def of_objects(values: list, kind: pa.DataType, keys: list | None = None) -> Pool:
    keys = keys or values
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)))}
    return pa.array(values, kind), np.array([ranks[key] for key in keys])


def integers(rng: Generator, dtype: str) -> np.ndarray:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    middle = (low + high) // 2
    edges = np.array([low, low + 1, middle, middle + 1, high - 1, high], dtype)
    spread = rng.integers(low, high, rng.choice([3, 50_000]), dtype, endpoint=True)
    return np.concatenate([edges, spread])


def floats(rng: Generator, dtype: str) -> np.ndarray:
    limits = np.finfo(dtype)
    edges = np.array([0, np.nan, np.inf, limits.max, limits.smallest_subnormal], dtype)
    spread = rng.normal(size=rng.choice([3, 20_000])).astype(dtype)
    return np.concatenate([np.tile(edges, 1 + len(spread) // 200), spread, -edges])


def strings(
    rng: Generator, prefix: bytes, alphabet: list[bytes], longest: int
) -> list[bytes]:
    """Each with all of its own prefixes."""
    rows = rng.integers(len(alphabet), size=(rng.choice([4, 300]), longest))
    return [
        prefix + b"".join(alphabet[letter] for letter in row[:length])
        for row in rows
        for length in range(longest + 1)
    ]


def decimals(rng: Generator, centres: list[int], kind: pa.DataType) -> Pool:
    unscaled = [at + int(by) for at in centres for by in rng.integers(-3, 4, 20)]
    return of_objects([Decimal(f"{n}e-{kind.scale}") for n in unscaled], kind)


def pools(rng: Generator) -> Iterator[tuple[str, Pool]]:
    for bits in (8, 16, 32, 64):
        for dtype in (f"int{bits}", f"uint{bits}"):
            yield dtype, of_numbers(integers(rng, dtype))
    for dtype in ("float16", "float32", "float64"):
        yield dtype, of_numbers(floats(rng, dtype))
    yield "constant", of_numbers(np.array([7]))
    yield "boolean", of_numbers(np.array([False, True]))
    yield "stepped", of_numbers(rng.integers(-40, 40, 50) << rng.integers(57))
    # With nil, these need one bit more than without.
    yield "full_byte", of_numbers(np.arange(256) - rng.integers(256))
    yield "date", of_numbers(rng.integers(-9999, 9999, 900, "int32"), pa.date32())
    yield "timestamp", of_numbers(integers(rng, "int64"), pa.timestamp("ns", "UTC"))
    wide = [-(10**37), -(2**64), -(2**63), 0, 2**63, 2**64, 10**37]
    yield "narrow_decimal", decimals(rng, [-(10**9), 0, 500], pa.decimal128(12, 2))
    yield "wide_decimal", decimals(rng, wide, pa.decimal128(38, 4))
    yield "decimal256", decimals(rng, [*wide, 10**70], pa.decimal256(76, 4))
    letters, with_nul = [b"a", b"b", b"z"], [b"\0", b"\0", b"a", "é".encode()]
    for name, shared, alphabet, longest in [
        ("short_text", 0, letters, rng.integers(1, 9)),
        ("text", 0, letters, rng.integers(9, 15)),
        ("nul_text", rng.integers(3), with_nul, rng.integers(1, 14)),
        ("prefixed_text", rng.integers(3, 14), letters, rng.integers(6, 10)),
        ("long_text", rng.integers(14, 40), letters, rng.integers(6, 40)),
    ]:
        values = strings(rng, b"p" * shared, alphabet, longest)
        yield name, of_objects(values, pa.string())
    values = strings(rng, b"", [b"\0", b"\x7f", b"\x80", b"\xff"], rng.integers(7, 14))
    yield "binary", of_objects(values, pa.binary())
    yield "fixed", of_objects([rng.bytes(3) for _ in range(99)], pa.binary(3))
    lists = [tuple(rng.integers(-1, 2, rng.integers(5)).tolist()) for _ in range(99)]
    yield "list", of_objects(lists, pa.list_(pa.int32()))
    pairs = [(x, t) for x in (-1.5, -0.0, 0.0, 2.0) for t in ("", "a", "a" * 40)]
    point = pa.struct([("x", pa.float64()), ("t", pa.string())])
    yield "struct", of_objects(pairs, point)


def hidden(values: pa.Array, nils: np.ndarray) -> pa.Array:
    """Makes rows nil, and leaves their values in the buffers."""
    if pa.types.is_nested(values.type):
        return values.take(pa.array(np.arange(len(values)), mask=nils))
    valid = pa.array(~nils).buffers()[1]
    return pa.Array.from_buffers(
        values.type, len(values), [valid, *values.buffers()[1:]]
    )


def write(rng: Generator, directory: str, rows: int) -> list[str]:
    """Writes keys.arrow and ranks.parquet, which share `id` and `note`. Gives the keys' names."""
    notes = pa.array([f"note {n} " * (n % 4) for n in range(97)])
    shared = {"id": np.arange(rows), "note": notes.take(np.arange(rows) % 97)}
    keys, ranks = {}, {}
    for name, (values, rank) in pools(rng):
        picks = rng.integers(len(values), size=rows)
        if rng.random() < 0.2:
            picks[rng.random(rows) < 0.95] = picks[0]
        if rng.random() < 0.3:
            picks = picks[np.argsort(rank[picks] * rng.choice([1, -1]), kind="stable")]
        nils = rng.random(rows) < rng.choice([0, 0, 0.0001, 0.1, 0.9])
        keys[name] = hidden(values.take(picks), nils)
        ranks[name] = pa.array(rank[picks], mask=nils)
    table = pa.table(shared | keys)
    with pa.ipc.new_file(f"{directory}/keys.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=rng.choice([9_000, 30_000, rows]))
    pq.write_table(
        pa.table(shared | ranks),
        f"{directory}/ranks.parquet",
        use_dictionary=False,
        compression="none",
    )
    return list(keys)
