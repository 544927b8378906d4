"""Putting rows on the calendar, and refusing those whose time cannot be right."""

from dataclasses import replace

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.calendar import Calendar
from driftline.features.zones import DAY, SECOND, Times, Zone
from driftline.tables.forecast.history import History, Mask
from driftline.tables.forecast.rows import Rows
from driftline.tables.forecast.settings import Settings
from driftline.tables.history.plausibility import OUTER_TIMES, OuterTimes

MAX_STEPS = 10_000_000  # from the first target to the last


def settle_calendar(
    rows: Rows, saved: Calendar | None, zone: Zone, settings: Settings, dated: bool
) -> Calendar:
    if saved:
        return replace(saved, zone=zone)
    calendar = Calendar.of(rows.times, zone, settings.freq, dated, binned=bool(settings.aggregate))
    if calendar is None:
        example = "`freq='D'`" if dated else "`freq=1`"
        if (rows.times.instants == rows.times.instants[0]).all():
            raise InputError(
                f"Every row has the same time, so the spacing is unknown. Give it, as in {example}."
            )
        raise InputError(
            f"The times have no regular spacing. Choose the steps to forecast, as in {example}, and how to "
            "combine the rows in each with `aggregate='sum'` or `aggregate='mean'`."
        )
    return calendar


def steps_of(rows: Rows, calendar: Calendar, settings: Settings) -> Ints:
    """Each row's step. With `freq`, a time between steps belongs to the one that it falls in."""
    spacing = calendar.spacing
    if not spacing.local and (skipped := calendar.zone.skipped(rows.times)).any():
        row = int(skipped.argmax())
        raise InputError(
            f"{rows.place(row)}: clocks in {calendar.zone.name} never showed {moment(calendar, rows, row)}. "
            "If the times are in UTC, end each with Z. Otherwise mend it, or leave `timezone` out."
        )
    checked = not settings.freq or (spacing.unit == "weekday" and not settings.aggregate)
    if checked and (stray := spacing.off_grid(rows.times)).any():
        row = int(stray.argmax())
        raise InputError(
            f"{rows.place(row)}: {moment(calendar, rows, row)} lies between the steps of the other rows "
            f"({spacing}). Mend it, or give the spacing with `freq`."
        )
    return calendar.steps(rows.times)


def check_span(rows: Rows, steps: Ints, history: History, calendar: Calendar, allow_gap: bool) -> None:
    """Refuse a few new targets that lie far from all others: one mistyped year would move the horizon."""
    beyond = ~np.isnan(rows.y) & ((steps < history.start) | (steps >= history.end))
    met, outer = pl.Series(steps).filter(beyond).unique().to_numpy(), OuterTimes()
    old = np.empty(0, np.int64)
    if history.start < history.end:  # earlier runs have judged its pauses, so it stands as if it had none
        old = np.r_[history.start, max(history.start, history.end - OUTER_TIMES) : history.end]
    if not allow_gap:
        outer.accept(calendar.times(old).wall)
        outer.add(calendar.times(met).wall, lambda at: _row_at(rows, beyond & (steps == met[at]), calendar))
        outer.refuse_strays(calendar.dated)
    if len(met) and (span := int(np.ptp(np.r_[old, met])) + 1) > MAX_STEPS:
        raise InputError(
            f"The targets span {span:,} steps ({calendar.spacing}), and the limit is "
            f"{MAX_STEPS:,}. Leave old rows out, or use longer steps with `freq` and `aggregate`."
        )


def _row_at(rows: Rows, chosen: Mask, calendar: Calendar) -> str:
    row = int(chosen.argmax())
    return f"{rows.place(row)} ({moment(calendar, rows, row)})"


def moment(calendar: Calendar, rows: Rows, row: int) -> str:
    return _name(calendar, rows.times.take(np.array([row])))


def step_name(calendar: Calendar, step: int) -> str:
    return _name(calendar, calendar.times(np.array([step])))


def _name(calendar: Calendar, time: Times) -> str:
    wall = int(time.wall[0])
    if not calendar.dated:
        return f"{wall / SECOND:.15g}"
    dated = not wall % DAY and calendar.spacing.unit != "clock"
    unit = "D" if dated else "us" if wall % SECOND else "s" if wall % (60 * SECOND) else "m"
    return str(np.datetime64(wall, "us").astype(f"M8[{unit}]")).replace("T", " ")
