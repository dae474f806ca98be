"""pyarrow: scans and writing through its datasets."""

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from ..protocol import Request
from . import pyarrow_queries
from .peer import ROWS_AT_ONCE, Batches, Peer, condition, tuples


class Engine(Peer):
    version = pa.__version__

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        pa.set_cpu_count(threads)

    def open(self, path: str, format: str) -> ds.Dataset:
        if format == "parquet":
            # Buffering ahead is for object stores, and only costs on a local disk.
            options = ds.ParquetFragmentScanOptions(pre_buffer=False)
            format = ds.ParquetFileFormat(default_fragment_scan_options=options)
        files = pa.fs.LocalFileSystem(use_mmap=True)
        return ds.dataset(path, format=format, partitioning="hive", filesystem=files)

    def scanner(self, request: Request) -> ds.Scanner:
        where = condition(request["filter"], ds.field) if request["filter"] else None
        ahead = {}
        if request["first_batch"]:
            ahead = {"batch_readahead": 0, "fragment_readahead": 0}
        source = self.tables(request)["source"]
        return source.scanner(columns=request["columns"], filter=where, **ahead)

    def scan(self, request: Request) -> Batches:
        scanner = self.scanner(request)
        if request["way"] == "stream":
            return scanner.to_batches()
        return [scanner.to_table()]

    def count_rows(self, request: Request) -> Batches:
        return [range(self.scanner(request).count_rows())]

    count = count_rows

    def rows(self, request: Request) -> Batches:
        for batch in self.scanner(request).to_batches():
            for start in range(0, len(batch), ROWS_AT_ONCE):
                lists = batch.slice(start, ROWS_AT_ONCE).to_pydict()
                yield tuples(list(zip(*lists.values())), list(lists))

    def write(self, request: Request) -> Batches:
        ds.write_dataset(
            self.scanner(request),
            request["target"],
            format="parquet",
            partitioning=[request["key"]],
            partitioning_flavor="hive",
            min_rows_per_group=100_000,
        )
        return []

    def execute(self, request: Request) -> Batches:
        query = getattr(pyarrow_queries, request["task"])
        return [query(request, **self.tables(request))]
