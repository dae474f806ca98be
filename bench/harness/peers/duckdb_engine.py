"""DuckDB: its settings, and the SQL of a request."""

import datetime
import os
from typing import Any

import duckdb

from ..protocol import Request
from .duckdb_queries import QUERIES
from .peer import ROWS_AT_ONCE, Batches, Peer, tuples

OPERATORS = {"eq": "=", "ne": "<>", "gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
OPERATORS |= {"in": "IN", "starts_with": "^@"}
BATCH_ROWS = 122_880


class Engine(Peer):
    version = duckdb.__version__

    def reset(self) -> None:
        super().reset()
        self.connection = duckdb.connect(config={"threads": self.threads})
        self.connection.execute("SET autoinstall_known_extensions = false")
        self.connection.execute("SET enable_progress_bar = false")
        # The first Arrow result of a process imports pyarrow.
        self.connection.sql("SELECT 1").to_arrow_table()

    def prepare(self, request: Request) -> None:
        views = "without views" not in request["way"]
        settings = {
            "parquet_metadata_cache": request["repeat"],
            "preserve_insertion_order": request["ordered"],
            "arrow_output_version": "1.4" if views else "1.0",
            "produce_arrow_string_view": views,
        }
        for name, value in settings.items():
            self.connection.execute(f"SET {name} = {literal(value)}")

    def open(self, path: str, format: str) -> str:
        if os.path.isdir(path):
            return f"read_parquet({literal(f'{path}/**/*.parquet')})"
        return f"read_{format}({literal(path)})"

    def sql(self, request: Request, task: str) -> str:
        values = {
            name: literal(value)
            for name, value in request.items()
            if name not in ("tables", "columns", "filter", "key")
        }
        return QUERIES[task].format(
            **values,
            **self.tables(request),
            columns=", ".join(request["columns"] or ["*"]),
            filter=condition(request["filter"]) if request["filter"] else "true",
            key=request.get("key"),
        )

    def execute(self, request: Request) -> Batches:
        result = self.connection.sql(self.sql(request, request["task"]))
        if request["way"].startswith("stream"):
            return result.to_arrow_reader(BATCH_ROWS)
        return result.to_arrow_table(BATCH_ROWS).to_batches()

    def count_rows(self, request: Request) -> Batches:
        [(rows,)] = self.connection.execute(self.sql(request, "count")).fetchall()
        return [range(rows)]

    count = count_rows

    def rows(self, request: Request) -> Batches:
        result = self.connection.execute(self.sql(request, "scan"))
        while rows := result.fetchmany(ROWS_AT_ONCE):
            yield tuples(rows, request["columns"])

    def write(self, request: Request) -> Batches:
        self.connection.execute(self.sql(request, "write"))
        return []


def literal(value: Any) -> str:
    match value:
        case str():
            return "'" + value.replace("'", "''") + "'"
        case datetime.date():
            return f"DATE '{value}'"
        case list():
            return f"({', '.join(map(literal, value))})"
    return repr(value)


def condition(filter: tuple[Any, ...]) -> str:
    if filter[0] in ("and", "or"):
        return f"({f' {filter[0]} '.join(map(condition, filter[1]))})"
    op, name, value = filter
    return f"{name} {OPERATORS[op]} {literal(value)}"
