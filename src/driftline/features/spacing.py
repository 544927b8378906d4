"""How far apart the steps of a series are: as `freq` spells it, or as the times show."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.zones import DAY, HOUR, MINUTE, SECOND, Times, first_days, month_and_day, weekday

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
BUSINESS_DAYS = (0, 1, 2, 3, 4)
MONTH_END = 31
SAMPLE = 50_000  # the latest distinct times, from which a spacing is inferred
Unit = Literal["count", "clock", "day", "weekday", "month"]

_CLOCK_UNITS = {"h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
# pandas' aliases old and new, Polars' and plain words, in lower case.
_MEANINGS: dict[str, tuple[Unit, int]] = {
    "us": ("clock", 1),
    "ms": ("clock", 1000),
    "s sec second": ("clock", SECOND),
    "min t minute": ("clock", MINUTE),
    "h hour hourly": ("clock", HOUR),
    "d day daily": ("day", 1),
    "w week weekly": ("day", 7),
    "b": ("weekday", 1),
    "mo me month monthly": ("month", 1),
    "q qs qe quarter quarterly": ("month", 3),
    "y ys ye a as year yearly annual": ("month", 12),
}
_ALIASES = {alias: meaning for aliases, meaning in _MEANINGS.items() for alias in aliases.split()}
_CASED = {"M": "me", "MS": "mo", "m": "min", "Q": "qe", "Y": "ye", "A": "ye"}


@dataclass(frozen=True)
class Spacing:
    """A grid of steps, numbered on a scale that does not depend on which rows were seen."""

    unit: Unit
    size: int = 1  # of a step: millionths of a count, microseconds of the clock, days or months
    origin: int = 0  # where step 0 lies, in the same unit; less than `size`
    local: bool = True  # steps follow the wall clock. Otherwise they are equally long
    slack: int = 0  # microseconds by which a row may come before its step's time or day
    time_of_day: int = 0  # of daily and longer steps
    day: int = 1  # of the month, for monthly and longer steps
    weekdays: tuple[int, ...] = ()  # those that have a step, with the unit "weekday"
    lead: int = 0  # days or months of a step that lie before its date, as in a week that ends on Sunday

    def steps(self, times: Times) -> Ints:
        """The step that each time falls in."""
        if self.unit in ("count", "clock"):
            return (self.axis(times) - self.origin + self.slack) // self.size
        units = self.units(times)
        if self.unit == "weekday":
            before = np.searchsorted(self.weekdays, weekday(units), "right") - 1
            return (units + 3) // 7 * len(self.weekdays) + before
        return units if self.size == 1 else (units - self.origin + self.lead) // self.size

    def stamps(self, steps: Ints) -> Ints:
        """The time of each step: on the wall clock if `local`, and otherwise in UTC."""
        units = steps * self.size + self.origin
        if self.unit in ("count", "clock"):
            return units
        if self.unit == "weekday":
            weeks, place = np.divmod(steps, len(self.weekdays))
            units = 7 * weeks - 3 + np.take(self.weekdays, place)
        elif self.unit == "month":
            units = np.minimum(first_days(units) + self.day, first_days(units + 1)) - 1
        return units * DAY + self.time_of_day

    def off_grid(self, times: Times) -> NDArray[np.bool_]:
        """Which times lie between steps. The time of a day, and the day of a month, are free."""
        if self.unit in ("count", "clock"):
            return (self.axis(times) - self.origin + self.slack) % self.size > 2 * self.slack
        if self.unit == "weekday":
            return ~np.isin(weekday(self.units(times)), self.weekdays)
        if self.size == 1:
            return np.zeros(len(times.wall), bool)
        return (self.units(times) - self.origin) % self.size != 0

    def axis(self, times: Times) -> Ints:
        return times.wall if self.local else times.instants

    def units(self, times: Times) -> Ints:
        days = (times.wall + self.slack if self.slack else times.wall) // DAY
        return month_and_day(days)[0] if self.unit == "month" else days

    @property
    def duration(self) -> float:
        """Of an average step, in microseconds."""
        if self.unit == "weekday":
            return 7 * DAY / len(self.weekdays)
        return self.size * {"day": DAY, "month": 365.25 * DAY / 12}.get(self.unit, 1)

    def __str__(self) -> str:
        if self.unit == "count":
            return f"steps of {self.size / SECOND:g}"
        if self.unit == "weekday":
            days = ", ".join(WEEKDAYS[day] for day in self.weekdays)
            return "every business day" if self.weekdays == BUSINESS_DAYS else f"every {days}"
        names = {
            "clock": dict(
                zip(("hour", "minute", "second", "millisecond", "microsecond"), _CLOCK_UNITS.values())
            ),
            "day": {"week": 7, "day": 1},
            "month": {"year": 12, "quarter": 3, "month": 1},
        }[self.unit]
        name, count = next((name, self.size // size) for name, size in names.items() if self.size % size == 0)
        return f"every {name}" if count == 1 else f"every {count} {name}s"


def parse_freq(freq: str, dated: bool = True) -> Spacing:
    """The spacing that `freq` names. Weeks start on Monday, and the rest at midnight or in January.

    >>> [str(parse_freq(freq)) for freq in ("15min", "B", "2W", "QS", "month")]
    ['every 15 minutes', 'every business day', 'every 2 weeks', 'every quarter', 'every month']
    """
    if not dated:
        if not re.fullmatch(r"\d{1,12}(\.\d{1,6})?", freq) or not float(freq):
            raise InputError(f"The times are plain numbers, so `freq` must be one too, not {freq!r}.")
        return Spacing("count", round(float(freq) * SECOND))
    match = re.fullmatch(r"([1-9]\d{0,3})?\s*([A-Za-z]+)(?:-([A-Za-z]{3}))?", freq.strip())
    count, alias, anchor = match.groups("") if match else ("", "", "")
    alias, anchor = _CASED.get(alias, alias.lower()), anchor.title()
    unit, size = _ALIASES.get(alias) or _ALIASES.get(alias.removesuffix("s"), ("count", 0))
    anchors = WEEKDAYS if (unit, size) == ("day", 7) else MONTHS if unit == "month" and size > 1 else ()
    if not size or (anchor and anchor not in anchors) or (unit == "weekday" and count not in ("", "1")):
        raise InputError(
            f"`freq={freq!r}` is not known. Use one such as 15min, h, D, B, W, MS, ME, QS or YS."
        )
    size *= int(count or 1)
    if unit == "clock" and size % DAY == 0:
        unit, size = "day", size // DAY
    if unit == "clock":
        return Spacing(unit, size, local=size > HOUR)
    if unit == "weekday":
        return Spacing(unit, weekdays=BUSINESS_DAYS)
    if unit == "day":  # day 4 was a Monday. As in pandas, W-SUN ends on a Sunday
        origin = (4 + (WEEKDAYS.index(anchor) if anchor else 0)) % size
        return Spacing(unit, size, origin, lead=size - 1 if anchor else 0)
    if alias in ("me", "qe", "ye"):
        return Spacing(
            unit, size, (MONTHS.index(anchor) if anchor else 11) % size, day=MONTH_END, lead=size - 1
        )
    return Spacing(unit, size, MONTHS.index(anchor) % size if anchor else 0)


def infer_spacing(times: Times, dated: bool = True) -> Spacing | None:
    """The grid that these distinct times lie on, but for a few strays. None if there is none."""
    if len(times.instants) < 2:
        return None
    if len(times.instants) > SAMPLE:
        times = times.take(np.argpartition(times.instants, -SAMPLE)[-SAMPLE:])
    gaps = np.diff(np.sort(times.instants)).astype(np.int64)
    if not dated:
        return _even("count", _commonest(gaps), times)
    if np.quantile(gaps, 0.25) >= 20 * HOUR or len(np.unique(times.wall % DAY)) == 1:
        return _by_date(times)
    exact = _commonest(gaps)
    # Rows stamped on arrival are a little early or late.
    typical = float(np.median(gaps))
    rounded = next(
        (round(typical / unit) * unit for unit in _CLOCK_UNITS.values() if _near(typical, unit)), 0
    )
    return _even("clock", rounded, times) or _even("clock", exact, times)


def aligned(spacing: Spacing, times: Times) -> Spacing:
    """The spacing, moved to where most of these times lie within its steps."""
    if spacing.unit in ("count", "clock"):
        size, slack = spacing.size, spacing.size // 10
        options = [replace(spacing, local=local, slack=slack) for local in (spacing.unit == "count", True)]
        options = [replace(one, origin=_origin(one.axis(times), size)) for one in options]
        return min(options, key=lambda one: int(one.off_grid(times).sum()))
    time_of_day = _commonest(times.wall % DAY)
    # Local midnights that were stored in UTC move by an hour, and perhaps over the date line.
    steady = (np.abs((times.wall - time_of_day + DAY // 2) % DAY - DAY // 2) <= HOUR).all()
    slack = min(0, DAY - time_of_day - 2 * HOUR) + max(0, 2 * HOUR - time_of_day) if steady else 0
    spacing = replace(spacing, time_of_day=time_of_day, slack=slack)
    origin = _commonest(spacing.units(times) % spacing.size)
    spacing = spacing if origin == spacing.origin else replace(spacing, origin=origin, lead=0)
    if spacing.unit != "month":
        return spacing
    dates = (times.wall + slack) // DAY
    months, days = month_and_day(dates)
    left = first_days(months + 1) - dates  # month ends may have been moved to a business day
    ends = (left <= 5).all() and ((left == 1).mean() > 0.5 or len(np.unique(days)) > 2)
    return replace(spacing, day=MONTH_END if ends else _commonest(days))


def _by_date(times: Times) -> Spacing | None:
    daily = aligned(Spacing("day"), times)
    days = np.unique(daily.steps(times))
    if len(days) < 2:
        return None
    gaps = np.diff(days)
    whole_weeks = len(gaps) > 1 and not (gaps % 7).any()
    if np.quantile(gaps, 0.1) >= 25 and not whole_weeks:
        months = np.diff(np.unique(month_and_day(days)[0]))
        if len(months) >= 0.95 * len(gaps):
            monthly = aligned(Spacing("month", int(np.gcd.reduce(months))), times)
            if (months == monthly.size).mean() >= 0.1:
                return monthly
    for size in (_commonest(gaps), int(np.gcd.reduce(gaps))):
        spacing = aligned(Spacing("day", size), times)
        if size > 1 and _holds(spacing, times, 0.1):
            return spacing
    weekdays = tuple(np.unique(weekday(days)).tolist())
    some = aligned(Spacing("weekday", weekdays=weekdays), times)
    # Days off must recur, and the other days be nearly full, or chance could explain them.
    weeks = (days[-1] - days[0]) / 7
    if len(weekdays) < 7 and weeks >= (1.4 if weekdays == BUSINESS_DAYS else 4) and _holds(some, times, 0.7):
        return some
    return daily if _holds(daily, times, 0.1) else None


def _even(unit: Unit, size: int, times: Times) -> Spacing | None:
    spacing = aligned(Spacing(unit, size), times) if size else None
    return spacing if spacing and _holds(spacing, times, 0.4) else None


def _holds(spacing: Spacing, times: Times, adjacent: float) -> bool:
    """Whether nearly all times are on the grid, and this share of their steps follows the one before."""
    gaps = np.diff(np.unique(spacing.steps(times)))
    return bool(len(gaps) and spacing.off_grid(times).mean() <= 0.05 and (gaps == 1).mean() >= adjacent)


def _origin(stamps: Ints, size: int) -> int:
    """Where in a step the stamps lie: at its round start, if they scatter about that."""
    places = stamps % size
    scattered = np.median(np.minimum(places, size - places)) <= size // 10 and (places != places[0]).any()
    return 0 if scattered else _commonest(places)


def _near(gap: float, unit: int) -> bool:
    return gap > unit / 2 and abs(round(gap / unit) * unit - gap) <= 0.02 * min(gap, 2 * unit)


def _commonest(values: Ints) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])
