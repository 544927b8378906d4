"""Cells as numbers or as text, however they are stored or spelled."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.missing import MISSING
from driftline.io.amounts import fits_unit, respelled, split_units, usual_unit

# A column whose cells differ in type, as a workbook's may. Every cell has a spelling, to show and to match as
# a label. One that was stored as a number or a time (in UTC, if it has an offset) also keeps that value.
MIXED = pl.Struct({"spelling": pl.String, "number": pl.Float64, "time": pl.Datetime("us")})


class Numbers(NamedTuple):
    values: pl.Series  # floats, null where missing or unreadable
    bad: pl.Series  # which are unreadable
    unit: str | None = None  # of the column: "" for bare numerals, None if no cell shows it


def nulls(kind: type[pl.DataType], rows: int, name: str = "") -> pl.Series:
    """`clear` and `repeat` would wait for Polars' threads."""
    return pl.Series(name, [None], kind).new_from_index(0, rows)


def is_number(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null)


def is_mixed(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Struct) and cells.dtype == MIXED


def is_opaque(cells: pl.Series) -> bool:
    nested = cells.dtype.is_nested() and not is_mixed(cells)
    return nested or cells.dtype in (pl.Object, pl.Binary, pl.Duration)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as text. A float that is whole reads as an integer, since frames turn one into the other."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if is_opaque(cells):
        raise InputError(f"Column {cells.name!r} holds {cells.dtype}, which is neither numbers nor text.")
    return plain(cells).cast(pl.String)


def plain(cells: pl.Series) -> pl.Series:
    """The cells in a type that can be written out."""
    return cells.struct["spelling"].alias(cells.name) if is_mixed(cells) else cells


def as_mixed(cells: pl.Series) -> pl.Series:
    """The cells in the type that can be joined to any other column."""
    if is_mixed(cells):
        return cells
    timed = cells.dtype in (pl.Date, pl.Datetime)
    fields = {
        "spelling": as_text(cells),
        "number": cells if is_number(cells) else None,
        "time": cells.dt.epoch("us") if timed else None,
    }
    return pl.DataFrame(fields).cast(MIXED.to_schema()).to_struct(cells.name)  # type: ignore[arg-type]


def stored_text(cells: pl.Series) -> pl.Series:
    """The cells that were stored as text, and null for the others."""
    if is_mixed(cells):
        typed = cells.struct["number"].is_not_null() | cells.struct["time"].is_not_null()
        return plain(cells).set(typed, None)
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        return as_text(cells)
    return nulls(pl.String, len(cells), cells.name)


def one_spelling(text: pl.Series) -> pl.Series:
    """Labels without the differences that a type, a file format or a Unicode form brings.

    >>> one_spelling(pl.Series(["7.0", "07", "TRUE", "2024-01-31T00:00:00.000"])).to_list()
    ['7', '07', 'true', '2024-01-31']
    """
    if not text.str.contains(r"[^!-~ ]|^[ TF]|( |\.0+|:[0-9]{2})$").any():  # the usual case needs no more
        return text
    text = text.str.strip_chars().str.normalize("NFC").str.replace(r"^(-?[0-9]+)\.0+$", "$1")
    text = text.str.replace("^(True|TRUE)$", "true").str.replace("^(False|FALSE)$", "false")
    moment = r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]([0-9:]{8})(?:\.0+)?$"
    return text.str.replace(moment, "$1 $2").str.replace(r"^([0-9-]{10}) 00:00:00$", "$1")


def is_missing(text: pl.Series, na: Sequence[str]) -> pl.Series:
    spellings = [*MISSING, *(code.lower() for code in na)]
    return text.str.strip_chars().str.to_lowercase().is_in(spellings).fill_null(True)


def to_numbers(cells: pl.Series, decimal: str | None, na: Sequence[str] = ()) -> tuple[pl.Series, pl.Series]:
    """The cells as floats, null where missing or unreadable, and which of them are unreadable."""
    return read_numbers(cells, decimal, na)[:2]


def read_numbers(
    cells: pl.Series, decimal: str | None, na: Sequence[str] = (), unit: str | None = None
) -> Numbers:
    """The cells as floats. Those that are text must have `unit`, or else the unit that most of them have."""
    if is_number(cells):
        numbers = Numbers(cells.cast(pl.Float64), pl.Series(np.zeros(len(cells), bool)), unit)
    elif is_mixed(cells):
        typed = cells.struct["number"]
        if unit is None and 2 * typed.count() > plain(cells).count():
            unit = ""
        numbers = _parsed(plain(cells).set(typed.is_not_null(), None), decimal, na, unit)
        numbers = numbers._replace(values=numbers.values.fill_null(typed))
    else:
        numbers = _parsed(as_text(cells), decimal, na, unit)
    if codes := [float(code) for code in na if re.fullmatch(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?", code)]:
        if cells.dtype == pl.Float32:
            codes = pl.Series(codes, dtype=pl.Float32).to_list()
        values = numbers.values
        return numbers._replace(values=values.set(values.is_in(codes).fill_null(False), None))
    return numbers


def _parsed(text: pl.Series, decimal: str | None, na: Sequence[str], unit: str | None) -> Numbers:
    bare = text
    if decimal == ",":
        bare = text.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    values = bare.cast(pl.Float64, strict=False)
    bad = pl.Series(np.zeros(len(text), bool))
    if values.null_count() > text.null_count():
        where = np.flatnonzero((values.is_null() & text.is_not_null()).to_numpy())
        odd = text.gather(where)
        if not ((odd == odd[0]).all() and odd[0].lower() in MISSING):  # the usual case needs no more
            mended = respelled(odd, decimal).cast(pl.Float64, strict=False)
            values = values.scatter(where, mended)
            bad = bad.scatter(where, mended.is_null() & ~is_missing(odd, na))
    if not (unit or bad.any()):
        return Numbers(values, bad, "" if unit is None and _shows_unit(values).any() else unit)

    numerals, units = split_units(text.set(~bad, None))
    numerals = respelled(numerals, decimal)
    # Moving the point in the text gives exactly the number that a spreadsheet holds.
    numerals = (numerals + "e-2").zip_with((units == "%").fill_null(False), numerals)
    values = values.fill_null(numerals.cast(pl.Float64, strict=False))
    units = units.fill_null("")
    shown = pl.Series(_shows_unit(values)) | ((units != "") & values.is_not_null())
    if not unit and shown.any():
        unit = usual_unit(units.filter(shown), bare=unit == "")
    alien = shown & ~fits_unit(units, unit or "")
    return Numbers(values.set(alien, None), alien | (bad & values.is_null()), unit)


def _shows_unit(values: pl.Series) -> np.ndarray:
    """Zero is the same in any unit, and often written without one."""
    floats = values.to_numpy()
    return np.isfinite(floats) & (floats != 0)
