"""Polars, DuckDB and pyarrow, each run as a worker process."""
