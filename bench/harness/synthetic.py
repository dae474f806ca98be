"""Seeded tables. The same arguments always give the same rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COUNTRIES = [first + second for first in "ABCDEFGHIJ" for second in "EIMRU"]
KINDS = ["view", "click", "search", "cart", "order", "refund", "review", "share"]
SECTIONS = ["books", "garden", "kitchen", "music", "outdoors", "tools", "toys"]
YEARS = range(2021, 2027)
MEAN_AMOUNT = 100.0
FIRST_MICROSECOND = 1_609_459_200_000_000


def pick(random: np.random.Generator, values: list[str], rows: int) -> pa.Array:
    return pa.array(values).take(random.integers(0, len(values), rows))


def digits(random: np.random.Generator, below: int, rows: int) -> pa.Array:
    return pa.array(random.integers(0, below, rows)).cast(pa.string())


def events(part: int, rows: int, users: int) -> pa.Table:
    """One file of a log whose ids and times rise from each part to the next."""
    random = np.random.default_rng([1, part])
    ids = np.arange(part * rows, (part + 1) * rows)
    times = FIRST_MICROSECOND + ids * 7_000_000 + random.integers(0, 7_000_000, rows)
    url = pc.binary_join_element_wise(
        "https://example.com/",
        pick(random, SECTIONS, rows),
        "/",
        digits(random, 1_000_000, rows),
        "?ref=",
        digits(random, 100, rows),
        "",
    )
    return pa.table(
        {
            "id": ids,
            "ts": pa.array(times, pa.timestamp("us")),
            "user_id": random.integers(0, users, rows),
            "amount": random.exponential(MEAN_AMOUNT, rows),
            "quantity": random.integers(1, 11, rows, dtype=np.int32),
            "country": pick(random, COUNTRIES, rows),
            "kind": pick(random, KINDS, rows),
            "url": url,
            "mobile": random.random(rows) < 0.6,
        }
    )


def members(users: int) -> pa.Table:
    """One user in five, in random order, each in one of 20 segments."""
    random = np.random.default_rng(2)
    ids = random.permutation(users)[: users // 5]
    segments = [f"segment-{n:02}" for n in range(20)]
    return pa.table({"user_id": ids, "segment": pick(random, segments, len(ids))})


def wide(part: int, rows: int) -> pa.Table:
    random = np.random.default_rng([3, part])
    makers = [
        lambda: random.random(rows),
        lambda: random.integers(0, 1000, rows),
        lambda: pick(random, COUNTRIES, rows),
    ]
    return pa.table({f"c{n}": makers[n % 3]() for n in range(500)})


def flat(rows: int) -> pa.Table:
    """Types that every source can hold. `key` matches an `id` half of the time."""
    random = np.random.default_rng(4)
    return pa.table(
        {
            "id": np.arange(rows),
            "key": random.integers(0, 2 * rows, rows),
            "x": random.random(rows),
            "label": pick(random, COUNTRIES[: max(2, rows // 5)], rows),
        }
    )


def nested(rows: int) -> pa.Table:
    random = np.random.default_rng(5)
    offsets = np.concatenate([[0], np.cumsum(random.integers(0, 5, rows))])
    items = random.integers(0, 1000, offsets[-1])
    cents = pa.array(random.integers(0, 10**7, rows)).cast(pa.decimal128(19, 0))
    return pa.table(
        {
            "list": pa.ListArray.from_arrays(offsets.astype(np.int32), items),
            "struct": pa.StructArray.from_arrays(
                [pa.array(random.random(rows)), pick(random, KINDS, rows)],
                ["score", "kind"],
            ),
            "decimal": cents.view(pa.decimal128(18, 2)),
        }
    )
