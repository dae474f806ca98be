"""How the driver talks to a worker: frames on a pair of pipes.

A frame is a tag byte, a 64-bit length and a payload. A request has an `op`:

- `reset` forgets open datasets and caches, and answers READY with the version.
- `time` runs a task, and answers DONE with nanoseconds and rows.
- `send` runs a task, and answers a BATCH of Arrow IPC for each batch, then DONE.

Any of them may answer FAILED with a message.
"""

import datetime
import struct
from typing import Any, BinaryIO

Request = dict[str, Any]

REQUEST, READY, BATCH, DONE, FAILED = b"Q", b"R", b"B", b"D", b"F"
HEADER = struct.Struct(">cQ")
OUTCOME = struct.Struct(">QQ")


def write_frame(pipe: BinaryIO, tag: bytes, payload: bytes) -> None:
    pipe.write(HEADER.pack(tag, len(payload)))
    pipe.write(payload)
    pipe.flush()


def read_frame(pipe: BinaryIO) -> tuple[bytes, bytes]:
    header = pipe.read(HEADER.size)
    if len(header) < HEADER.size:
        raise EOFError
    tag, size = HEADER.unpack(header)
    payload = pipe.read(size)
    if len(payload) < size:
        raise EOFError
    return tag, payload


def erlang_term(value: Any) -> str:
    """The value in Erlang's syntax, since Elixir 1.14 has no JSON parser."""
    match value:
        case None:
            return "nil"
        case bool():
            return str(value).lower()
        case int():
            return str(value)
        case float():
            return f"{value:.17e}"
        case str():
            return f"<<{','.join(map(str, value.encode()))}>>"
        case datetime.date():
            kind = "'__struct__'=>'Elixir.Date',calendar=>'Elixir.Calendar.ISO'"
            return (
                f"#{{{kind},year=>{value.year},month=>{value.month},day=>{value.day}}}"
            )
        case list() | tuple():
            return f"[{','.join(map(erlang_term, value))}]"
        case dict():
            pairs = (f"'{key}'=>{erlang_term(item)}" for key, item in value.items())
            return f"#{{{','.join(pairs)}}}"
    raise TypeError(f"cannot send {value!r}")
