"""Columns from Python's own values, as JSON, workbooks and pandas' object columns give them."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from driftline.io.cells import MIXED

_NESTED = dict | list | tuple | set | np.ndarray
_EXACT = 2**53  # up to here a float holds every integer


def typed_column(name: str, values: Sequence[Any]) -> pl.Series:
    """The values in the one type that holds them all, or else as `MIXED`. None is missing."""
    types = set(map(type, values)) - {type(None)}
    if all(issubclass(kind, str) for kind in types):
        return pl.Series(name, values, pl.String)
    if all(issubclass(kind, _NESTED) for kind in types):
        return pl.Series(name, [None if value is None else [] for value in values], pl.List(pl.Null))
    if types in ({bool}, {bytes}, {date}) or (
        types == {time} and not any(value and value.tzinfo for value in values)
    ):
        return pl.Series(name, values)
    if types <= {int, float}:
        numbers = pl.Series(name, values, pl.Float64, strict=False)
        if int not in types:
            return numbers
        overflowed = numbers.has_nulls() and numbers.null_count() > values.count(None)
        if not (overflowed or (numbers.abs() >= _EXACT).any()):
            return numbers if float in types else numbers.cast(pl.Int64)
    dated = all(issubclass(kind, date) for kind in types)
    if dated and not any(getattr(value, "tzinfo", None) for value in values):
        return pl.Series(name, list(map(_moment, values)), pl.Datetime("us"))
    fields = zip(MIXED.fields, (_spelling, _number, _moment))
    columns = [pl.Series(field.name, list(map(read, values)), field.dtype) for field, read in fields]
    return pl.DataFrame(columns).to_struct(name)


def _spelling(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float):
        return str(value).removesuffix(".0") if value == value else None
    return str(value)


def _number(value: Any) -> float | None:
    if isinstance(value, int):
        return float(Decimal(value))  # which is infinite, and so missing, where `float` would raise
    return float(value) if isinstance(value, float | Real | Decimal | np.bool_) else None


def _moment(value: Any) -> datetime | None:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    return datetime.combine(value, time()) if isinstance(value, date) else None
