"""Erlang's external term format, for the terms that the tests exchange with Python."""

import struct
from io import BytesIO
from typing import Any


class Atom(str):
    """An atom other than nil, true and false."""


class Struct(dict):
    """An Elixir struct. It is hashable because it may be the key of a map."""

    def __hash__(self) -> int:
        return hash(tuple(self.items()))


def elixir_struct(module: str, **fields: Any) -> Struct:
    fields["__struct__"] = Atom(f"Elixir.{module}")
    return Struct({Atom(name): value for name, value in fields.items()})


def to_bytes(text: str) -> bytes:
    """Every binary is decoded as a str; surrogate escapes carry the bytes that are not UTF-8."""
    return text.encode("utf-8", "surrogateescape")


CONSTANTS = {"nil": None, "true": True, "false": False}


def decode(data: bytes) -> Any:
    read = BytesIO(data[1:]).read

    def size(width: int) -> int:
        return int.from_bytes(read(width), "big")

    def term() -> Any:
        match read(1)[0]:
            case 97:
                return size(1)
            case 98:
                return int.from_bytes(read(4), "big", signed=True)
            case 110:
                length, negative = read(2)
                return int.from_bytes(read(length), "little") * (-1 if negative else 1)
            case 70:
                return struct.unpack(">d", read(8))[0]
            case 109:
                return read(size(4)).decode("utf-8", "surrogateescape")
            case 119:
                name = read(size(1)).decode()
                return CONSTANTS.get(name, Atom(name))
            case 104:
                return tuple(term() for _ in range(size(1)))
            case 106:
                return []
            case 107:
                return list(read(size(2)))
            case 108:
                return [term() for _ in range(size(4) + 1)][:-1]
            case 116:
                pairs = {term(): term() for _ in range(size(4))}
                return Struct(pairs) if "__struct__" in pairs else pairs
            case tag:
                raise ValueError(f"unsupported term tag {tag}")

    return term()


def encode(value: Any) -> bytes:
    return b"\x83" + encode_term(value)


def encode_term(value: Any) -> bytes:
    match value:
        case None:
            return encode_term(Atom("nil"))
        case bool():
            return encode_term(Atom("true" if value else "false"))
        case Atom():
            return bytes([119, len(value)]) + value.encode()
        case str():
            return encode_term(to_bytes(value))
        case bytes():
            return struct.pack(">BI", 109, len(value)) + value
        case int():
            length = (abs(value).bit_length() + 7) // 8
            return bytes([110, length, value < 0]) + abs(value).to_bytes(
                length, "little"
            )
        case float():
            return struct.pack(">Bd", 70, value)
        case tuple():
            return bytes([104, len(value)]) + b"".join(map(encode_term, value))
        case list():
            items = b"".join(map(encode_term, value))
            return struct.pack(">BI", 108, len(value)) + items + b"\x6a"
        case dict():
            pairs = b"".join(encode_term(k) + encode_term(v) for k, v in value.items())
            return struct.pack(">BI", 116, len(value)) + pairs
    raise TypeError(f"no term for {type(value)}")
