"""A table as the engine's panel: what each covariate may be used for, and what the calendar holds."""

from dataclasses import dataclass, replace

import numpy as np

from driftline import forecasting
from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.features.holidays import holiday_codes
from driftline.forecasting import Covariates, Panel
from driftline.io.names import fold
from driftline.tables.forecast.covariates import (
    KNOWN,
    PAST,
    STATIC,
    UNUSED,
    Survey,
    first_values,
    survey,
)
from driftline.tables.forecast.history import NEVER, History, Mask
from driftline.tables.forecast.table import Table
from driftline.tables.forecast.timing import step_name


@dataclass(frozen=True)
class Prepared:
    panel: Panel
    past: History  # the panel's cells, with the covariates as they were read
    future: History  # those of the horizon
    roles: dict[str, str]  # of each covariate
    absent: int  # steps with no row, between a series' first target and its last or, as zeros, the table's

    @property
    def epoch(self) -> int:
        """The calendar's number for the panel's step 0."""
        return self.panel.calendar.epoch


def sides(table: Table) -> tuple[History, History]:
    """The cells of the panel, and those of the horizon."""
    history, settings = table.history, table.settings
    (first, last), start, end = history.known_span, history.start, history.end
    begun = last > NEVER
    stops = np.where(begun, end if settings.zero_if_absent else last + 1, start)
    past = history.framed(np.where(begun, first, start), stops)
    return past, history.framed(np.full(len(history), end), np.full(len(history), end + settings.horizon))


def prepare(table: Table, ahead: bool = True, surveyed: Survey | None = None) -> Prepared:
    """Without `ahead` only past windows are wanted, so the covariates of the horizon may be missing.

    A partition is given the survey of its whole table.
    """
    history, settings, (past, future) = table.history, table.settings, sides(table)
    surveyed = survey(table, past, future) if surveyed is None else surveyed
    epoch, end, labelled = history.start, history.end, ~np.isnan(past.y)
    if settings.zero_if_absent:
        past.y[~past.given] = 0.0

    forced = {fold(name): name for name in settings.known}
    roles = dict[str, str]()
    columns: dict[str, list[tuple[Array, Array, int]]] = {KNOWN: [], PAST: [], STATIC: []}
    for name, usage in surveyed.items():
        column = table.covariates.index(name)
        role = roles[name] = usage.role(known=forced.pop(fold(name), None) is not None)
        if role == UNUSED:
            continue
        before, after = past.covariates[:, column].copy(), future.covariates[:, column].copy()
        if role == KNOWN and ahead and not (usage.often_blank and _reaches(history, settings.horizon)):
            _check_future(table, name, after.reshape(len(history), -1))
        if role == STATIC:
            before = first_values(past, before, after)
        elif usage.often_blank:
            _fill_blanks(before, after, labelled, bool(usage.categories))
        elif role == KNOWN and settings.zero_if_absent:
            _carry_forward(before, ~past.given)
        count = 0
        if usage.categories:
            codes, count = usage.codes(table.categories[name], blanks=role != STATIC and usage.often_blank)
            before, after = _recoded(before, codes), _recoded(after, codes)
        columns[role].append((before, after, count))
    if forced:
        names = ", ".join(map(repr, table.covariates)) or "none"
        raise InputError(f"`known` names {next(iter(forced.values()))!r}, and the covariates are {names}.")

    def stacked(role: str) -> Covariates | None:
        values, _, counts = zip(*columns[role]) if columns[role] else ((), (), ())
        return Covariates(np.column_stack(values), tuple(counts)) if values else None

    coming = [after.reshape(len(history), -1) for _, after, _ in columns[KNOWN]]
    panel = Panel(
        table.ids,
        past.starts - epoch,
        past.offsets,
        past.y,
        end - epoch,
        _calendar(table, np.arange(epoch, end + settings.horizon)),
        known=stacked(KNOWN),
        future=np.stack(coming, axis=2) if coming else None,
        past=stacked(PAST),
        static=stacked(STATIC),
    )
    return Prepared(panel, past, future, roles, len(past.given) - int(np.count_nonzero(past.given)))


def _calendar(table: Table, steps: Ints) -> forecasting.Calendar:
    grid, settings = table.grid, table.settings
    calendar = forecasting.Calendar(grid.periods, grid.phases(steps), epoch=int(steps[0]))
    if settings.season and settings.season != grid.periods:
        calendar = replace(
            calendar, periods=settings.season, phases=steps % np.array(settings.season)[:, None]
        )
    if grid.dated:
        calendar = replace(calendar, times=grid.times(steps).wall.astype("M8[us]"))
    if settings.holidays:
        calendar = replace(calendar, holidays=holiday_codes(settings.holidays, grid, steps))
    return calendar


def _reaches(history: History, horizon: int) -> bool:
    """Whether every series that is going on has rows to the end of the horizon."""
    going_on = history.known_span[1] == history.end - 1
    return bool((history.stops[going_on] >= history.end + horizon).all())


def _check_future(table: Table, name: str, values: Array) -> None:
    """A key that has stopped needs no rows to come."""
    history, missing = table.history, np.isnan(values)
    missing[(history.known_span[1] < history.end - 1) & missing.all(axis=1)] = False
    if missing.any():
        series, step = np.argwhere(missing)[0].tolist()
        whose = f" of {table.series_name(series)!r}" if len(history) > 1 else ""
        shorter = f", pass `horizon={steps}`" if (steps := int(missing.any(axis=0).argmax())) else ""
        raise InputError(
            f"{name!r} is known ahead, but is missing for {int(missing.sum()):,} of the steps to forecast, "
            f"first at {step_name(table.grid, history.end + step)}{whose}. Add those values in rows with a "
            f"blank target{shorter}, or leave the column blank in all such rows to use only its past."
        )


def _fill_blanks(before: Array, after: Array, labelled: Mask, categorical: bool) -> None:
    """A blank becomes a category of its own, or 0 beside a flag's one other value."""
    if categorical or np.fmin.reduce(before, initial=np.inf) == np.fmax.reduce(before, initial=-np.inf):
        before[np.isnan(before) & labelled] = after[np.isnan(after)] = -1 if categorical else 0


def _carry_forward(values: Array, absent: Mask) -> None:
    """Or a blank covariate would tell the engine that the target is 0. A series never starts absent."""
    empty = absent & np.isnan(values)
    values[:] = values[np.maximum.accumulate(np.where(empty, 0, np.arange(len(values))))]


def _recoded(values: Array, codes: Ints) -> Array:
    return np.where(np.isnan(values), np.nan, codes[np.nan_to_num(values).astype(np.int64)])
