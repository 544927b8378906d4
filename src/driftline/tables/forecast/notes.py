"""Notes on input that is valid, but perhaps not what was meant."""

from collections.abc import Iterator

import numpy as np

from driftline._base.typing import Ints
from driftline.tables.columns.vocabulary import lookalike_notes
from driftline.tables.forecast.history import NEVER
from driftline.tables.forecast.job import Outcome
from driftline.tables.forecast.merging import Changes
from driftline.tables.forecast.timing import step_name

LONG_SILENCE = 8  # steps


def input_notes(outcome: Outcome, changes: Changes) -> Iterator[str]:
    table, absent = outcome.table, outcome.prepared.absent
    yield from lookalike_notes(table.keys)
    if changes.unchanged + changes.blank and not changes.new + changes.late + changes.corrected:
        yield "The input has no new target, so the horizon starts where it did before."
    if changes.repeated_hour:
        yield (
            "The two readings of the hour that repeats when clocks go back were averaged. "
            "Pass `timezone` to keep them apart."
        )
    if changes.unlisted:
        advice = "" if table.settings.aggregate else " To remove one, give it with a blank target."
        yield f"The input lacks {changes.unlisted:,} of the state's rows in its period; they stay.{advice}"
    if table.settings.absent is None and not table.settings.aggregate and absent:
        if len(closed := _closed_series(outcome)):
            whose = f" of {table.series_name(int(closed[0]))!r}" if len(table.history) > 1 else ""
            whose += f" and {len(closed) - 1:,} more" * (len(closed) > 1)
            yield (
                f"Some steps to forecast{whose} fall at a point of the season that has had no row lately. "
                "If such a step means zero, pass `absent='zero'`. If the spacing is wrong, pass `freq`."
            )
        elif absent > len(outcome.prepared.past.y) / 10 and not (table.history.y <= 0).any():
            yield (
                "Many steps have no row, and no target is 0. If such a step means zero, pass "
                "`absent='zero'`. If the spacing is wrong, pass `freq`."
            )


def forecast_notes(outcome: Outcome) -> Iterator[str]:
    table, panel, backtest = outcome.table, outcome.prepared.panel, bool(outcome.result.backtests)
    history, last = table.history, table.history.known_span[1]
    begun, latest = int((last > NEVER).sum()), int((last == history.end - 1).sum())
    if 2 * latest < begun and not table.settings.zero_if_absent:
        yield (
            f"The horizon starts after {step_name(table.grid, history.end - 1)} for all series, though only "
            f"{latest:,} of {begun:,} had a target then."
        )
    idle = np.flatnonzero((last > NEVER) & (last < history.end - max(table.settings.horizon, LONG_SILENCE)))
    if len(idle) and table.settings.absent is None and not table.settings.aggregate:
        more = f" and {len(idle) - 1:,} more series" * (len(idle) > 1)
        yield (
            f"The targets of {table.series_name(int(idle[0]))!r}{more} have stopped, and are forecast as if "
            "they had gone on unseen. If no row means zero, pass `absent='zero'`."
        )
    ahead = int(history.stops.max()) - history.end
    if ahead > table.settings.horizon and not backtest:
        yield f"Rows with a blank target reach {ahead:,} steps ahead. For all, pass `horizon={ahead}`."
    if any(table.grid.zone.offsets) and not table.grid.spacing.local and ahead < table.settings.horizon:
        yield "The times have offsets but no zone, so clock changes cannot be foreseen. Pass `timezone`."
    if backtest and panel.past and not panel.known:
        yield (
            "No row gives covariates ahead, so the backtest used only their past. Name those that would "
            "have been known ahead in `known`."
        )
    if outcome.relearned:
        yield f"The {' and '.join(outcome.relearned)} changed, so the history was learned afresh."


def _closed_series(outcome: Outcome) -> Ints:
    """Those with rows at some points of the shortest season and lately none at others, as at night."""
    history, panel = outcome.table.history, outcome.prepared.panel
    if not panel.calendar.periods or panel.end < 3 * panel.calendar.periods[0]:
        return np.empty(0, np.int64)
    period, phases = panel.calendar.periods[0], panel.calendar.phases[0]
    reach = period * min(panel.end // period, 8)
    lately = history.framed(np.full(len(history), history.end - reach), np.full(len(history), history.end))
    series, steps = np.nonzero(lately.given.reshape(-1, reach))
    places = series * period + phases[panel.end - reach + steps]
    rows = np.bincount(places, minlength=len(history) * period).reshape(-1, period)
    regular = rows.sum(axis=1) > 0.7 * reach / period * (rows > 0).sum(axis=1)
    return np.flatnonzero(regular & (rows[:, np.unique(phases[panel.end :])] == 0).any(axis=1))
