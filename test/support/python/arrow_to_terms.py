"""Gives a pyarrow table as the terms that ExArrow documents, without any of ExArrow's code."""

import math
from datetime import date, timedelta
from typing import Any

import pyarrow as pa
from external_terms import Atom, elixir_struct
from terms_to_arrow import NANOSECONDS

ISO = {"calendar": Atom("Elixir.Calendar.ISO")}
UTC = {"time_zone": "Etc/UTC", "zone_abbr": "UTC", "utc_offset": 0, "std_offset": 0}
PRECISION = {"s": 0, "ms": 3, "us": 6, "ns": 6}
DAYS_IN_400_YEARS = 146_097


def date_fields(days: int) -> dict[str, int]:
    # Python's dates end at the year 9999, but the calendar repeats.
    cycles, rest = divmod(days, DAYS_IN_400_YEARS)
    day = date(1970, 1, 1) + timedelta(rest)
    return {"year": day.year + 400 * cycles, "month": day.month, "day": day.day}


def time_fields(nanoseconds: int, unit: str) -> dict[str, Any]:
    seconds, micros = divmod(nanoseconds // 1000, 10**6)
    clock = {
        "hour": seconds // 3600,
        "minute": seconds // 60 % 60,
        "second": seconds % 60,
    }
    return clock | {"microsecond": (micros, PRECISION[unit])}


def term(scalar: pa.Scalar) -> Any:
    kind = scalar.type
    if not scalar.is_valid:
        return None
    match scalar:
        case pa.DictionaryScalar() | pa.ExtensionScalar() | pa.RunEndEncodedScalar():
            return term(scalar.value)
        case pa.MapScalar():
            return {term(entry[0]): term(entry[1]) for entry in scalar.values}
        case pa.ListScalar():
            return [term(item) for item in scalar.values]
        case pa.StructScalar():
            return {name: term(value) for name, value in scalar.items()}
        case pa.DurationScalar():
            return scalar.value
        case pa.Date32Scalar():
            return elixir_struct("Date", **ISO, **date_fields(scalar.value))
        case pa.Date64Scalar():
            return elixir_struct(
                "Date", **ISO, **date_fields(scalar.value // 86_400_000)
            )
        case pa.Time32Scalar() | pa.Time64Scalar():
            clock = time_fields(scalar.value * NANOSECONDS[kind.unit], kind.unit)
            return elixir_struct("Time", **ISO, **clock)
        case pa.TimestampScalar():
            days, rest = divmod(scalar.value * NANOSECONDS[kind.unit], 86_400 * 10**9)
            fields = ISO | date_fields(days) | time_fields(rest, kind.unit)
            if kind.tz:
                return elixir_struct("DateTime", **fields, **UTC)
            return elixir_struct("NaiveDateTime", **fields)
    value = scalar.as_py()
    if pa.types.is_decimal(kind):
        numerator, denominator = value.as_integer_ratio()
        up, down = 10 ** max(kind.scale, 0), 10 ** max(-kind.scale, 0)
        coef = abs(numerator) * up // (denominator * down)
        return elixir_struct(
            "Decimal", sign=-1 if value < 0 else 1, coef=coef, exp=-kind.scale
        )
    if isinstance(value, float) and not math.isfinite(value):
        return Atom(
            "nan" if math.isnan(value) else "infinity" if value > 0 else "neg_infinity"
        )
    return value


def columns(table: pa.Table) -> list[tuple[str, list]]:
    return [
        (name, [term(scalar) for scalar in column])
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
