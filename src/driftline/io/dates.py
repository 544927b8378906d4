"""Dates written as text. Formats use the codes of Python's `strptime`, and Polars does the parsing."""

import re

import polars as pl

from driftline._base.errors import InputError
from driftline.io.cells import as_text, is_number, nulls

SECOND, DAY = 10**6, 86_400 * 10**6  # instants count microseconds
ISO = "%Y-%m-%d"
SHORT_MONTHS = ("%b-%y", "%b %y")  # whose last number could also be a day
_DATES = (
    *(ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y年%m月%d日"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d", "%d.%m.%y"),
    *("%d %b %Y", "%d %b %y", "%d-%b-%Y", "%d-%b-%y", "%d/%b/%Y", "%d%b%Y", "%d%b%y", "%Y-%b-%d"),
    *("%b %d, %Y", "%b %d %Y", "%b-%d-%Y", "%d %b, %Y"),
    *("%a, %b %d, %Y", "%a, %d %b %Y", "%a %d %b %Y", "%a %b %d %Y", "%a %b %d %H:%M:%S %Y"),
    *("%Y-%m", "%Y/%m", "%YM%m", "%m/%Y", "%m-%Y", "%b %Y", "%b-%Y", "%Y %b", "%Y-%b", *SHORT_MONTHS),
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H.%M.%S", "%H:%M:%S,%f", "%I %p")
_ENDINGS = (
    "",
    *(f" {clock}" for clock in _CLOCKS),
    *(f"T{clock}" for clock in _CLOCKS[:2]),
    *(f"{gap}{clock}{zone}" for zone in ("%z", " UTC", " GMT") for gap in "T " for clock in _CLOCKS[:2]),
    *(f", {clock}" for clock in _CLOCKS[:4]),
    *("T%H%M%S", "T%H%M%S%z", "T%H"),
)
QUARTERS, _WEEKS, _SPANS = "quarters", "ISO weeks", "spans of days"
_PERIODS = {
    QUARTERS: r"^(?:[0-9]{4}[- ]?Q[1-4]|Q[1-4][- /][0-9]{4})$",
    _WEEKS: r"^[0-9]{4}[- ]?W[0-9]{2}$",
    _SPANS: r"^[0-9-]{10}/[0-9-]{10}$",  # as pandas writes weeks
}
_QUARTER_STARTS = {"Q1": "/01", "Q2": "/04", "Q3": "/07", "Q4": "/10"}
_SHAPES = {"%Y": r"\d{4}", "%b": "[A-Za-z]{3,9}", "%a": "[A-Za-z]{3,9}", " ": r"\s+", ".": r"\."}
# Where Polars' codes differ from Python's. Its long names also read short ones.
_POLARS_CODES = {".%f": "%.f", "%z": "%#z", "%:z": "%#z", "%b": "%B", "%a": "%A"}
_CODE = r"\.%f|%[-_0.:#\d]*[A-Za-z%]"
_OFFSET = (
    r"(?::\d\d|[T ]\d{6})(?:[.,]\d+)?(?: ?[AP]M)? ?"
    r"(?<offset>Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)\s*$"
)


def parse_dates(text: pl.Series, style: str) -> pl.Series:
    """Microseconds since 1970, or null. The date must fit `style`; any time may follow it."""
    text = text.str.strip_chars()
    if style == QUARTERS:
        text = text.str.replace(r"^(Q[1-4])[- /](.*)", "$2$1").str.replace_many(_QUARTER_STARTS)
        text, style = text.str.replace(r"^([0-9]{4})[- ]?/", "$1/"), "%Y/%m"
    elif style == _WEEKS:
        text, style = text.str.replace("[- ]?W", "-W") + "-1", "%G-W%V-%u"
    elif style == _SPANS:
        text, style = text.str.replace("/[0-9-]{10}$", ""), ISO
    timed = re.search("%-?[HITRXcs]", style) or style in SHORT_MONTHS
    forms = [form for ending in (("",) if timed else _ENDINGS) for form in _fraction_widths(style + ending)]
    parsed = nulls(pl.Int64, len(text))
    # The first unread cell chooses the next format, so a regular column is parsed once.
    while len(unread := text.filter(parsed.is_null()).drop_nulls()):
        fitting = next((form for form in forms if _parse(unread.head(1), form).count()), None)
        if fitting is None:
            break
        forms.remove(fitting)
        parsed = parsed.fill_null(_parse(text, fitting))
    return parsed


def _fraction_widths(form: str) -> list[str]:
    """Polars' bare %f counts nanoseconds. It reads a fraction after a point, or one of a stated width."""
    if "%.f" in form:  # which is optional, and makes the parser seven times as slow
        return [form.replace("%.f", ""), form]
    if "%f" not in re.findall(_CODE, form):
        return [form]
    return [form.replace("%f", f"%{digits}f") for digits in (3, 6, 9)]


def _parse(text: pl.Series, form: str) -> pl.Series:
    codes = set(re.findall(_CODE, form.replace("%-", "%")))
    translated = re.sub(_CODE, lambda code: _POLARS_CODES.get(code[0], code[0]), form)
    # Polars insists on the parts of a time that Python fills in.
    if codes & {"%H", "%I"} and "%M" not in codes:
        text, translated = text + "|00", translated + "|%M"
    if "%I" in codes and not codes & {"%p", "%P"}:
        text, translated = text + "|AM", translated + "|%p"
    try:
        times = text.str.to_datetime(translated, strict=False, time_unit="us")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"`date_format={form!r}` cannot be used: {str(error).splitlines()[0]}") from None
    if "%y" in codes:  # Python's century turns a year earlier
        times = times.dt.offset_by("-100y").zip_with((times.dt.year() == 2069).fill_null(False), times)
    instants = times.dt.epoch("us")
    # %Y also reads "24", as a year of the first century, and years of any length.
    return instants.set(~instants.is_between(-970 * 365 * DAY, 8036 * 365 * DAY).fill_null(True), None)


def date_styles(text: pl.Series) -> list[str]:
    """The date formats that fit the first cell."""
    first = text.head(1).str.strip_chars()
    cell = first.first()
    if not isinstance(cell, str) or not re.search(r"\d\d", cell):
        return []
    periods = [style for style, pattern in _PERIODS.items() if re.match(pattern, cell)]
    shaped = (style for style in _DATES if re.match(_shape(style), cell))
    return [style for style in periods or shaped if parse_dates(first, style).count()]


def _shape(style: str) -> str:
    """A pattern for text that may begin with such a date, which is far cheaper than trying to parse it."""
    return re.sub(r"%.|[ .]", lambda code: _SHAPES.get(code[0], r"\d\d?"), style) + "($|[ T,])"


def week_starts(years: pl.Series, weeks: pl.Series) -> pl.Series:
    """The Mondays of ISO weeks, or null. Other numberings' weeks 0 and 53 fall between their neighbours."""

    def first_monday(years: pl.Series) -> pl.Series:
        return parse_dates(as_text(years) + "-W01", _WEEKS)

    weeks = weeks.set(~weeks.is_in([float(week) for week in range(54)]).fill_null(False), None).cast(pl.Int64)
    first, following = first_monday(years), first_monday(years + 1)
    starts = first + (weeks - 1) * 7 * DAY + (weeks == 0).cast(pl.Int64) * 5 * DAY
    return starts - (starts == following).cast(pl.Int64) * 4 * DAY


def utc_offsets(cells: pl.Series) -> pl.Series:
    """Each cell's offset from UTC in microseconds, or null."""
    if isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone:
        return cells.dt.replace_time_zone(None).dt.epoch("us") - cells.dt.epoch("us")
    if (
        is_number(cells)
        or cells.dtype.is_temporal()
        or not (text := as_text(cells)).str.contains(_OFFSET).any()
    ):
        return nulls(pl.Int64, len(cells))
    parts = text.str.extract_groups(_OFFSET).struct.unnest()
    hours, minutes = (parts[name].cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
    sign = 1 - 2 * (parts["sign"] == "-").fill_null(False).cast(pl.Int64)
    return (sign * (60 * hours + minutes) * 60 * SECOND).set(parts["offset"].is_null(), None)
