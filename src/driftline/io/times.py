"""The `time` columns as one instant a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline.io.cells import as_text, is_missing, is_mixed, is_number, nulls, read_numbers
from driftline.io.dates import (
    DAY,
    ISO,
    QUARTERS,
    SECOND,
    SHORT_MONTHS,
    date_styles,
    parse_dates,
    utc_offsets,
    week_starts,
)
from driftline.io.names import fold
from driftline.io.sheet import Sheet

_COUNTER, _PARTS, _WEEKS, _QUARTERS = "counter", "year, month, day", "year, week", "year, quarter"
_FIXED = {_COUNTER, _PARTS, _WEEKS, _QUARTERS}  # no other spelling can take over from these
_COMPACT_WEEKS = "year and week"  # 202405
_WEEK_NAME = "week|wk|woche|semaine|semana"
_EPOCHS = {"Unix seconds": 1e6, "Unix milliseconds": 1e3, "Unix microseconds": 1.0, "Unix nanoseconds": 1e-3}
_SERIAL = "spreadsheet days"  # since the end of 1899
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by their digits
_COUNTING = r"\b(step|index|idx|row|id|no|n|i|count|counter|seq|tick|frame|cycle|sample|iteration|round)s?\b"
_ORDER_ONLY = "Mend it, or pass `date_format='counter'`, with a new `state` if you keep one."
_UNREADABLE = "Mend it, or give the format with `date_format`, as in `date_format='%d/%m/%Y'`."


@dataclass(frozen=True)
class Clock:
    """How the time columns are read."""

    style: str  # a date format, or one of the names above; a counter only gives an order
    hourly: bool = False  # the time of day varies

    @property
    def dated(self) -> bool:
        return self.style != _COUNTER

    @staticmethod
    def infer(sheet: Sheet, names: Sequence[str], date_format: str | None, decimal: str | None) -> "Clock":
        columns = [sheet.column(name) for name in names]
        clock = Clock(date_format or _style(sheet, columns, decimal))
        if not clock.dated:
            return clock
        instants, offsets = clock.instants(sheet, names, decimal), clock.offsets(sheet, names)
        wall = instants if offsets is None else instants + offsets
        # One midnight alone does not show that the rows are daily.
        unsure = len(np.unique(instants)) == 1 and (
            len(names) in (2, 4) or "%H" in clock.style or ":" in as_text(columns[0].head(1)).item()
        )
        return Clock(clock.style, bool((wall % DAY).any() or unsure))

    def with_format(self, date_format: str) -> "Clock":
        """This saved clock, told how a later input spells its dates."""
        if date_format != self.style and {self.style, date_format} & _FIXED:
            raise InputError(
                f"`date_format={date_format!r}` contradicts the saved state, whose times are read as "
                f"{self.style!r}. Leave `date_format` out, or start a new `state`."
            )
        return replace(self, style=date_format)

    def continued(self, sheet: Sheet, names: Sequence[str], decimal: str | None) -> "Clock":
        """This saved clock for a later input, which may spell its dates in another way."""
        if self.style in _FIXED:
            return self
        columns = [sheet.column(name) for name in names]
        first = _dates(columns[0].head(1), self.style, decimal)[0]
        if first is not None and (self.style not in _EPOCHS or abs(first) > 1e14):
            return self
        style = _style(sheet, columns, decimal)
        # Dates that only fit with day and month swapped cast doubt on those learned, so the user must say so.
        swapped = style != self.style and style.replace("%d", "%m") == self.style.replace("%d", "%m")
        return self if swapped or style in _FIXED else replace(self, style=style)

    def instants(self, sheet: Sheet, names: Sequence[str], decimal: str | None) -> np.ndarray:
        """Microseconds since 1970 in UTC; for a counter, integers in the same order as its numbers."""
        columns = [sheet.column(name) for name in names]
        if self.style == _COUNTER:
            return _counted(sheet, columns, decimal)
        if self.style == _PARTS and len(columns) > 1:
            total, rest = _assembled(sheet, columns[:3]), columns[3:]
        elif self.style in (_WEEKS, _QUARTERS) and len(columns) > 1:
            dates = _within_year(columns[0], columns[1], self.style)
            sheet.refuse(columns[1], dates.is_null(), f"does not fit {self.style!r}. {_ORDER_ONLY}")
            total, rest = dates.to_numpy(), columns[2:]
        else:
            dates = _dates(columns[0], self.style, decimal)
            fault = f"is not a date like the others ({self.style}). {_UNREADABLE}"
            if dates.has_nulls() and not dates.count():
                fault += " Files that spell their dates differently need a run each, with `state`."
            sheet.refuse(columns[0], dates.is_null(), fault)
            total, rest = dates.to_numpy(), columns[1:]
        if len(rest) > 3:
            raise InputError("`time` takes a date, then at most an hour, a minute and a second.")
        for cells, unit in zip(rest, (3600 * SECOND, 60 * SECOND, SECOND)):
            total = total + _time_of_day(sheet, cells, unit, decimal)
        return total

    def offsets(self, sheet: Sheet, names: Sequence[str]) -> np.ndarray | None:
        """What to add to each instant to get its local clock, in microseconds. None if no row tells."""
        for cells in map(sheet.column, names[:2] if self.dated else ()):
            if (offsets := utc_offsets(cells)).count():
                return offsets.fill_null(0).to_numpy()
        return None

    def zone(self, sheet: Sheet, names: Sequence[str]) -> str | None:
        """The name of the times' zone, such as Europe/Paris. Text has offsets at most."""
        return getattr(sheet.column(names[0]).dtype, "time_zone", None)


def _stored_times(cells: pl.Series) -> pl.Series:
    """The instants of the cells that were stored as times, and null for the others."""
    if is_mixed(cells):
        cells = cells.struct["time"]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us")
    return nulls(pl.Int64, len(cells))


def _dates(cells: pl.Series, style: str, decimal: str | None) -> pl.Series:
    stored = _stored_times(cells)
    if not stored.has_nulls():
        return stored
    if style in _EPOCHS:
        read = (_bare_numbers(cells, decimal) * _EPOCHS[style]).round()
    elif style == _SERIAL:
        read = ((_bare_numbers(cells, decimal) - 25_569) * 86_400).round() * SECOND
    elif style == _COMPACT_WEEKS:
        numbers = _bare_numbers(cells, decimal)
        read = week_starts(numbers // 100, numbers % 100)
    elif stored.count():
        return stored.fill_null(parse_dates(as_text(cells).set(stored.is_not_null(), None), style))
    else:
        return parse_dates(as_text(cells), style)
    return stored.fill_null(read.set(~(read.abs() < 1e17).fill_null(False), None).cast(pl.Int64))


def _style(sheet: Sheet, columns: list[pl.Series], decimal: str | None) -> str:
    first = columns[0]
    written = _stored_times(first).is_null()
    if not written.any():
        return ISO
    sheet.refuse(first, is_missing(as_text(first), ()), "is no time. Every row needs one.")
    sheet, first = sheet.filter(written.to_numpy()), first.filter(written)
    if _bare_numbers(first.head(1), decimal).is_finite().any():
        return _numeric_style(first, columns[1:], decimal)

    text = as_text(first)
    readings = {style: parse_dates(text, style) for style in date_styles(text)}
    if not readings:
        sheet.refuse(first, text.is_not_null(), f"is not a date in a known format. {_UNREADABLE}")
    best = max(readings, key=lambda style: readings[style].count())
    doubt = f"{sheet.place(0)}: {text[0]!r} in column {first.name!r}"
    for rival, dates in readings.items():
        swapped = rival.index("%m") != best.index("%m") if "%m" in rival and "%m" in best else False
        if (
            rival != best
            and dates.count() == readings[best].count()
            and (swapped or not dates.equals(readings[best]))
        ):
            raise InputError(
                f"{doubt} could have the day or the month first, and the rows below do not tell. "
                f"Pass `date_format='{best}'` or `date_format='{rival}'`."
            )
    months = text.unique(maintain_order=True).head(2).str.strip_chars().str.head(3)
    if best in SHORT_MONTHS and months.n_unique() < len(months):
        raise InputError(
            f"{doubt} could end in a year or a day. If it is the year, pass `date_format='{best}'`. "
            "If not, add the year to the dates."
        )
    return best


def _numeric_style(cells: pl.Series, later: list[pl.Series], decimal: str | None) -> str:
    numbers, name = _bare_numbers(cells, decimal), fold(cells.name)
    low, high = float(numbers[0]), np.nanmedian(numbers.to_numpy())
    if later and 1000 <= low < 3000 and 1000 <= high < 3000:
        part = fold(later[0].name)
        if len(later) > 1 or part.startswith("m"):
            return _PARTS
        style = (
            _WEEKS if re.search(_WEEK_NAME, part) else _QUARTERS if re.search("^q|quarter", part) else None
        )
        return style if style and not _within_year(cells, later[0], style).has_nulls() else _COUNTER
    counts = re.search(_COUNTING, name)
    digits = str(int(low))
    if (compact := _COMPACT.get(len(digits))) and "1700" <= digits[:4] < "2200":
        text = as_text(cells).unique(maintain_order=True)
        if len(digits) == 6:  # months only if all are: weeks, and counters too, begin like them
            weekly = re.search(_WEEK_NAME, name)
            fits = not (counts or weekly or parse_dates(text, compact).has_nulls())
            turns_year = (numbers // 100).n_unique() > 1 and not (fits or counts)
            if (weekly or turns_year) and not _dates(text, _COMPACT_WEEKS, None).has_nulls():
                return _COMPACT_WEEKS
        else:
            fits = 2 * parse_dates(text.head(100), compact).count() > min(len(text), 100)
        # Unix seconds before 2030 may look like dates too, but of the 18th and 19th centuries.
        if fits and (len(digits) != 10 or digits[:4] >= "1900"):
            return compact
    if 25_569 <= low < 73_000 and 25_569 <= high < 73_000:
        recent = 32_874 <= low < 51_136 and not counts  # 1990 to 2039
        if recent or "date" in name or (numbers % 1 != 0).any():
            return _SERIAL
    return next((style for style, unit in _EPOCHS.items() if 3e14 < low * unit < 5e15), _COUNTER)


def _bare_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Null where a cell has a unit: 3 PM is not 3."""
    return read_numbers(cells, decimal, unit="").values


def _numbers(sheet: Sheet, cells: pl.Series, decimal: str | None) -> np.ndarray:
    values = _bare_numbers(cells, decimal)
    sheet.refuse(cells, ~values.is_finite().fill_null(False), "is not a number, as the times before it are.")
    return values.to_numpy()


def _counted(sheet: Sheet, columns: list[pl.Series], decimal: str | None) -> np.ndarray:
    total = _numbers(sheet, columns[0], decimal) + 0.0
    for cells in columns[1:]:
        part = _numbers(sheet, cells, decimal)
        sheet.refuse(cells, pl.Series((part < 0) | (part >= 10_000)), "is not between 0 and 9999.")
        total = total * 10_000 + part
    bits = total.view(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(np.int64).max), bits)


def _assembled(sheet: Sheet, columns: list[pl.Series]) -> np.ndarray:
    parts = [as_text(cells).str.strip_chars().str.strip_suffix(".0") for cells in columns]
    months = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
    parts[1] = parts[1].str.head(3).str.to_lowercase().replace(months, list(map(str, range(1, 13))))
    text = parts[0] + "-" + parts[1] + "-" + (parts[2] if len(parts) > 2 else "1")
    dates = parse_dates(text, ISO)
    named = text.alias(", ".join(cells.name for cells in columns))
    sheet.refuse(named, dates.is_null(), "is not a date. Give `time` the year, month and day in that order.")
    return dates.to_numpy()


def _within_year(years: pl.Series, parts: pl.Series, style: str) -> pl.Series:
    numbers = _bare_numbers(as_text(parts).str.strip_chars(" QWqw"), None)
    if style == _WEEKS:
        return week_starts(_bare_numbers(years, None), numbers)
    return parse_dates(as_text(_bare_numbers(years, None)) + "Q" + as_text(numbers), QUARTERS)


def _time_of_day(sheet: Sheet, cells: pl.Series, unit: int, decimal: str | None) -> np.ndarray:
    """Microseconds from a clock reading, or from a count of hours, minutes or seconds."""
    if cells.dtype == pl.Duration:
        cells = (cells.dt.total_microseconds() / unit).alias(cells.name)
    offsets = (_bare_numbers(cells, decimal) * unit).round().cast(pl.Int64, strict=False)
    if offsets.has_nulls() and not is_number(cells):
        # A workbook may keep a time of day as a moment on its day zero, and 24:00 as a duration.
        text = as_text(cells).str.strip_chars().str.replace(r"^1899-12-3\d ", "")
        midnight = text.str.contains(r"^(24:00(:00)?|1 day, 0:00:00|1900-01-01 00:00:00)$").fill_null(False)
        offsets = offsets.set(midnight, DAY)
        offsets = offsets.fill_null(parse_dates("1970-01-01 " + text.set(offsets.is_not_null(), None), ISO))
    bad = ~offsets.is_between(0, DAY).fill_null(False)
    sheet.refuse(cells, bad, "is not a time of day. Give `time` the date first, then the hour or clock time.")
    return offsets.to_numpy()
