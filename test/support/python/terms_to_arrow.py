"""Builds pyarrow tables from ExArrow's types and terms.

Beyond those, a type may name an encoding that ExArrow hides, a time or decimal may be given as
its stored integer, and :neg_nan is a NaN with the sign bit set.
"""

import math
from datetime import date
from decimal import Decimal
from typing import Any

import pyarrow as pa
from external_terms import to_bytes

UNITS = {"second": "s", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
FLOATS = {
    "nan": math.nan,
    "neg_nan": -math.nan,
    "infinity": math.inf,
    "neg_infinity": -math.inf,
}
PYARROW_NAMES = {
    "boolean": "bool_",
    "utf8_view": "string_view",
    "list": "list_",
    "json": "json_",
}


def arrow_type(spec: Any) -> pa.DataType:
    name, *args = spec if isinstance(spec, tuple) else (spec,)
    match name:
        case "timestamp" | "time32" | "time64" | "duration":
            args[0] = UNITS[args[0]]
        case "list" | "large_list" | "list_view" | "large_list_view":
            args[0] = arrow_type(args[0])
        case "dictionary" | "run_end_encoded":
            args = map(arrow_type, args)
        case "fixed_size_list":
            return pa.list_(arrow_type(args[0]), args[1])
        case "fixed_size_binary":
            return pa.binary(args[0])
        case "map":
            return pa.map_(*map(arrow_type, args))
        case "struct":
            return pa.struct([(field, arrow_type(inner)) for field, inner in args[0]])
        case "interval":
            return getattr(pa, f"{args[0]}_interval")()
    return getattr(pa, PYARROW_NAMES.get(name, name))(*args)


def nanoseconds(value: dict) -> int:
    """Since the epoch, or since midnight for a Time."""
    total = 0
    if "year" in value:
        days = (
            date(value["year"], value["month"], value["day"]) - date(1970, 1, 1)
        ).days
        total += days * 86_400 * 10**9
    if "hour" in value:
        seconds = value["hour"] * 3600 + value["minute"] * 60 + value["second"]
        total += seconds * 10**9 + value["microsecond"][0] * 1000
    return total


def python_value(value: Any, kind: pa.DataType) -> Any:
    if value is None:
        return None
    if isinstance(value, str) and pa.types.is_floating(kind):
        return FLOATS[value]
    if isinstance(value, str):
        return to_bytes(value)
    if isinstance(kind, pa.MapType):
        return [
            (python_value(k, kind.key_type), python_value(v, kind.item_type))
            for k, v in value.items()
        ]
    if isinstance(kind, pa.StructType):
        return {
            field.name: python_value(value[field.name], field.type) for field in kind
        }
    if isinstance(value, list):
        return [python_value(item, kind.value_type) for item in value]
    if isinstance(value, int) and pa.types.is_decimal(kind):
        return Decimal(f"{value}e{-kind.scale}")
    if isinstance(value, dict) and "coef" in value:
        return Decimal(f"{value['sign'] * value['coef']}e{value['exp']}")
    if isinstance(value, dict) and kind == pa.date32():
        return nanoseconds(value) // (86_400 * 10**9)
    if isinstance(value, dict):
        return nanoseconds(value) // NANOSECONDS[getattr(kind, "unit", "ms")]
    return value


def array(values: list, kind: pa.DataType) -> pa.Array:
    if isinstance(kind, pa.DictionaryType):
        return array(values, kind.value_type).dictionary_encode().cast(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return kind.wrap_array(array(values, kind.storage_type))
    return pa.array([python_value(value, kind) for value in values], kind)


def table(
    columns: list[tuple[str, Any, list]], required: list[str] | tuple = ()
) -> pa.Table:
    fields = [
        pa.field(name, arrow_type(spec), name not in required)
        for name, spec, _ in columns
    ]
    arrays = [
        array(column[2], field.type)
        for column, field in zip(columns, fields, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields))
