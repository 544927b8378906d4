"""What the local clock says about each step: its like in earlier years, and the networks' calendar inputs."""

import numpy as np
from numpy.typing import NDArray

from driftline._base.typing import Array, Ints
from driftline.forecasting.panel import Calendar

Days = NDArray[np.datetime64]

# The chains. A step is linked to the same time of day on the last earlier day with the same:
DATE = 0  # month and day
WEEKDAY = 1  # weekday and week of the month, as Thanksgiving has
FEAST = 2  # named holiday or distance from Easter; failing those, weekday and week from the month's end
MONTH = 3  # day of the month
CHAINS = 4

EASTER_DAYS = range(-3, 2)
MOVABLE_DAYS = [-48, -47, *range(-8, 9), 39, 40, 49, 50, 60]  # from carnival to Corpus Christi
DAY = np.timedelta64(1, "D")
# Roughly, the share of countries that have the day off.
COMMON_DATES = {(1, 1): 0.9, (5, 1): 0.5, (12, 24): 0.5, (12, 25): 0.9, (12, 26): 0.6, (12, 31): 0.4}
COMMON_EASTER_DAYS = {-2: 0.5, 0: 0.5, 1: 0.5}


def easter(years: Ints) -> Days:
    """Western Easter Sunday, by Oudin's rule (1940)."""
    century, golden = years // 100, years % 19
    epact = (century - century // 4 - (8 * century + 13) // 25 + 19 * golden + 15) % 30
    moon = epact - epact // 28 * (1 - 29 // (epact + 1) * ((21 - golden) // 11))
    weekday = (years + years // 4 + moon + 2 - century + century // 4) % 7
    march = ((years - 1970) * 12 + 2).astype("datetime64[M]").astype("datetime64[D]")
    return march + (27 + moon - weekday)


def spacing(calendar: Calendar) -> float:
    """Days from one step to the next, or NaN if there are no dates."""
    if calendar.times is None or len(calendar.times) < 2:
        return np.nan
    return float(np.median(np.diff(calendar.times[:16]) / DAY))


def days_off(calendar: Calendar) -> Array:
    """(steps, 2): the chance that the day is a holiday, and whether it is from Christmas Eve to New Year."""
    assert calendar.times is not None
    days = calendar.times.astype("datetime64[D]")
    month, day, from_easter = _places(days)
    chance = np.zeros(len(days)) if calendar.holidays is None else 1.0 * (calendar.holidays > 0)
    for (its_month, its_day), share in COMMON_DATES.items():
        chance[(month + 1 == its_month) & (day + 1 == its_day) & (chance == 0)] = share
    for distance, share in COMMON_EASTER_DAYS.items():
        chance[(from_easter == distance) & (chance == 0)] = share
    return np.column_stack([chance, ((month == 11) & (day >= 23)) | ((month == 0) & (day == 0))])


def _places(days: Days) -> tuple[Ints, Ints, Ints]:
    """The month and the day in it, both from 0, and the days from that year's Easter."""
    months = days.astype("datetime64[M]")
    years, year_of = np.unique(months.astype(np.int64) // 12, return_inverse=True)
    return months.astype(np.int64) % 12, (days - months) // DAY, (days - easter(years + 1970)[year_of]) // DAY


def links(calendar: Calendar) -> Ints:
    """(steps, chains): how many steps back each chain's last link is, or 0. No rows unless daily or finer."""
    if calendar.times is None or not spacing(calendar) <= 1:
        return np.zeros((0, CHAINS), np.int64)
    times = np.maximum.accumulate(calendar.times.astype("datetime64[s]"))  # clocks go back in autumn
    dates = times.astype("datetime64[D]")
    days, day_of = np.arange(dates[0], dates[-1] + 1), (dates - dates[0]).astype(np.int64)
    holidays = np.zeros(len(days), np.int64)
    if calendar.holidays is not None:
        holidays[day_of] = calendar.holidays
    found_back = np.zeros((len(times), CHAINS), np.int64)
    for chain, back in enumerate(_days_back(days, holidays)):
        wanted = times - back[day_of] * DAY
        found = np.searchsorted(times, wanted)
        found_back[:, chain] = np.where(
            (times[found] == wanted) & (back[day_of] > 0), np.arange(len(times)) - found, 0
        )
    return found_back


def _days_back(days: Days, holidays: Ints) -> list[Ints]:
    (month, day, from_easter), weekday = _places(days), days.astype(np.int64) % 7
    left = (days.astype("datetime64[M]") + 1 - days) // DAY - 1
    feast = np.where(
        np.isin(from_easter, MOVABLE_DAYS), 1000 + from_easter, (month * 7 + weekday) * 5 + left // 7
    )
    feast = np.where(holidays > 0, -holidays, feast)
    ordinary = ~np.isin(from_easter, EASTER_DAYS)  # Easter says nothing about its date in another year
    everyday = np.ones(len(days), bool)
    return [
        _back(month * 31 + day, ordinary),
        _back((month * 7 + weekday) * 5 + day // 7, ordinary),
        _back(feast, everyday),
        _back(np.where(left < 4, -1 - left, day), everyday),
    ]


def _back(keys: Ints, eligible: NDArray[np.bool_]) -> Ints:
    """How far each entry is from the last earlier eligible one with its key, or 0."""
    order = np.argsort(keys, kind="stable")
    latest = np.maximum.accumulate(np.where(eligible[order], np.arange(len(keys)), -1))
    earlier = np.concatenate([[-1], latest[:-1]])
    back = np.zeros(len(keys), np.int64)
    back[order] = np.where((earlier >= 0) & (keys[order[earlier]] == keys[order]), order - order[earlier], 0)
    return back


def features(calendar: Calendar, steps: Ints) -> Array:
    """(steps, features). How many there are depends only on the seasons and the spacing."""
    columns = [np.zeros((len(steps), 0))]
    for period, phases in zip(calendar.periods, calendar.phases[:, steps]):
        if period == calendar.periods[0] and period > 12:
            columns.append(_waves(phases / period, 3))
        else:  # the month, the quarter or the day of the week
            places = period if period <= 12 else min(period // calendar.periods[0], 12)
            columns.append(1.5 * np.eye(places)[phases * places // period])
    apart = spacing(calendar)
    if calendar.times is not None and apart < 100:
        days = calendar.times[steps].astype("datetime64[D]")
        years, months = days.astype("datetime64[Y]"), days.astype("datetime64[M]")
        if apart <= 1:
            columns.append(_waves((days - years) / DAY / 365.25, 2))
        if apart <= 7:
            columns.append(_waves((days - months) / (months + 1 - months.astype("datetime64[D]")), 1))
        if apart > 1:
            columns.append(_contents(days, apart))
    return np.hstack(columns)


def _waves(turns: Array, harmonics: int) -> Array:
    angles = 2 * np.pi * turns[:, None] * np.arange(1, harmonics + 1)
    return np.hstack([np.sin(angles), np.cos(angles)])


def _contents(days: Days, apart: float) -> Array:
    """Whether the week, month or quarter holds Easter, and its spare days of each part of the week."""
    if apart < 28:
        first, stop = days - 3, days + 4  # a week may be named by either end
    else:
        months = days.astype("datetime64[M]")
        first, stop = months.astype("datetime64[D]"), (months + round(apart / 30.4)).astype("datetime64[D]")
    sunday = easter(days.astype("datetime64[Y]").astype(np.int64) + 1970)
    weeks = (stop - first) // DAY // 7
    spare = [
        np.busday_count(first, stop, mask) - weeks * mask.count("1")
        for mask in ("0000110", "0000001", "1111000")
    ]
    return np.column_stack([2.0 * ((first <= sunday) & (sunday < stop)), *spare])
