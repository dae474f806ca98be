"""The ways in which each peer can hand over a result. `bench/run --tune` races them."""

WAYS = {
    "polars": ["stream", "collect", "in-memory engine"],
    "duckdb": ["stream", "collect", "stream without views", "collect without views"],
    "pyarrow": ["stream", "collect"],
}
