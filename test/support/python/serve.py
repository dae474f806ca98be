"""Runs the code that ExArrow.Test.Peers sends, until the VM closes the port."""

import os
import traceback

import pyarrow as pa
import pyarrow.parquet as pq
import table_files
from arrow_to_terms import columns
from external_terms import Atom, decode, encode
from terms_to_arrow import table

NAMES = {"pa": pa, "pq": pq, "files": table_files, "columns": columns, "table": table}

# A port opened with :nouse_stdio talks on 3 and 4, so a stray print cannot corrupt a reply.
with os.fdopen(3, "rb") as requests, os.fdopen(4, "wb") as replies:
    while header := requests.read(4):
        try:
            code, bindings = decode(requests.read(int.from_bytes(header, "big")))
            scope = NAMES | {str(name): value for name, value in bindings}
            exec(code, scope)  # noqa: S102
            reply = encode((Atom("ok"), scope.get("result")))
        except Exception:  # noqa: BLE001
            reply = encode((Atom("error"), traceback.format_exc()))
        replies.write(len(reply).to_bytes(4, "big") + reply)
        replies.flush()
