"""Folding new rows into the history: what is new, what is a copy, and what corrects an earlier row."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.calendar import Calendar
from driftline.features.zones import HOUR, repeated_hour
from driftline.tables.forecast.history import NEVER, History, Mask, differs, span_by_series
from driftline.tables.forecast.rows import Rows
from driftline.tables.forecast.timing import moment


@dataclass
class Changes:
    """What one input did to the history. Each of its rows is in one of the first six counts."""

    new: int = 0
    unchanged: int = 0
    corrected: int = 0
    late: int = 0  # older than the history's last target, and not in it
    copies: int = 0
    blank: int = 0  # with no target
    repeated_hour: int = 0  # of the copies: second readings when clocks went back, averaged with the first
    unlisted: int = 0  # earlier rows that lie between this input's rows of their key, and are not among them
    advanced: bool = False  # some series has a target after its last
    # The series whose rows meet known ones and end before their last target, and those that blank it.
    behind: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    withdrawn: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    erased: int = 0  # of the corrected: by a blank

    def set_ends(self, series: np.ndarray, met: Mask, last: Ints, last_known: Ints) -> None:
        """From the rows' series, which rows meet known ones, and each series' last target now and before."""
        short = last < last_known
        self.behind = np.unique(series[met & short[series]]) if short.any() else np.flatnonzero(short)
        self.advanced = bool((last > last_known).any())


def without_copies(
    rows: Rows, cells: Ints, size: int, calendar: Calendar, names: tuple[str, ...], changes: Changes
) -> tuple[Rows, Ints]:
    """One row for each cell. A row with a target wins over one without; rows that disagree are refused."""
    taken = np.zeros(size, bool)
    taken[cells] = True
    if np.count_nonzero(taken) == len(cells):
        return rows, cells
    shared = np.flatnonzero((np.bincount(cells, minlength=size) > 1)[cells])
    shared = shared[np.lexsort((np.isnan(rows.y[shared]), cells[shared]))]
    opens = np.diff(cells[shared], prepend=-1) != 0
    starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
    values = np.column_stack([rows.y[shared], rows.covariates[shared]])
    values[np.isnan(values[:, 0]) & ~np.isnan(values[starts, 0])[group]] = np.nan
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    clash = differs(low, high)
    if calendar.spacing.unit == "clock" and calendar.spacing.size <= HOUR and not calendar.zone.known:
        twice = np.logical_or.reduceat(repeated_hour(rows.times.wall[shared], rows.series[shared]), starts)
        twice &= np.diff(starts, append=len(shared)) == 2
        changes.repeated_hour = int((twice & clash.any(axis=1)).sum())
        low[twice, 0] = low[twice, 0] / 2 + high[twice, 0] / 2
        low[twice, 1:] = values[starts[twice], 1:]
        clash[twice] = False
    if clash.any():
        at, column = np.argwhere(clash)[0]
        members = np.flatnonzero(group == at)
        pair = sorted(shared[members[find(values[members, column])]] for find in (np.nanargmin, np.nanargmax))
        raise InputError(_clash(rows, pair, calendar, names[column - 1] if column else None))
    keep = np.ones(len(cells), bool)
    keep[shared[~opens]] = False
    changes.copies = len(shared) - len(starts)
    y, covariates = rows.y.copy(), rows.covariates.copy()
    y[shared[starts]], covariates[shared[starts]] = low[:, 0], low[:, 1:]
    return replace(rows, y=y, covariates=covariates).take(keep), cells[keep]


def _clash(rows: Rows, pair: list[int], calendar: Calendar, covariate: str | None) -> str:
    times = dict.fromkeys(moment(calendar, rows, row) for row in pair)
    what = "the target" if covariate is None else f"{covariate!r} (which `drop` would leave out)"
    when = f"time, {next(iter(times))}" if len(times) == 1 else f"step ({' and '.join(times)})"
    return (
        f"{rows.place(pair[0])} and {rows.place(pair[1])} have the same key and {when}, but differ in "
        f"{what}. If they are different series, name the columns that tell them apart in `key`. To combine "
        "them, pass `aggregate='sum'` or `aggregate='mean'`. Otherwise remove one."
    )


def merge(
    old: History,
    rows: Rows,
    steps: Ints,
    calendar: Calendar,
    names: tuple[str, ...],
    fits: Callable[[int], None],
) -> tuple[History, Changes]:
    """The history with these rows in it. `fits` is told the number of cells before they are made."""
    starts, stops = old.reach(rows.series, steps)
    fits(int((stops - starts).sum()))
    new, changes = old.framed(starts, stops), Changes()
    rows, cells = without_copies(rows, new.cells(rows.series, steps), len(new.y), calendar, names, changes)
    if changes.copies:
        steps = calendar.steps(rows.times)
    labelled = ~np.isnan(rows.y)
    if old.start < old.end:
        written = _compare(old, new, rows, steps, cells, changes)
        rows, cells, steps, labelled = rows.take(written), cells[written], steps[written], labelled[written]
    else:
        changes.new = int(labelled.sum())
        changes.blank = len(rows) - changes.new
    new.y[cells], new.covariates[cells] = rows.y, rows.covariates
    # A row to come promises nothing: if no row follows it, its step is absent like any other.
    end = max(old.end, int(steps.max(where=labelled, initial=NEVER)) + 1)
    new.given[cells] |= labelled | ((steps < end) & ~rows.planned)
    return new, changes


def _compare(old: History, new: History, rows: Rows, steps: Ints, cells: Ints, changes: Changes) -> Ints:
    """Count the rows by what they change, and say which to write. `new` holds the old values as yet."""
    same = new.y[cells] == rows.y
    for column in range(rows.covariates.shape[1]):
        same &= ~differs(new.covariates[cells, column], rows.covariates[:, column])
    blank, last_known = np.isnan(rows.y), old.known_span[1]
    some = ~blank if blank.any() else slice(None)
    first, last = span_by_series(rows.series[some], steps[some], len(old))

    others = np.flatnonzero(~same)  # few, in a whole export
    series, steps, blank = rows.series[others], steps[others], blank[others]
    had = ~np.isnan(new.y[cells[others]])
    corrected, fresh = had & ~rows.planned[others], ~blank & ~had
    erased = corrected & blank
    changes.late = int((fresh & (steps < old.end) & (last_known[series] > NEVER)).sum())
    changes.new, changes.unchanged = int(fresh.sum()) - changes.late, len(rows) - len(others)
    changes.corrected, changes.erased = int(corrected.sum()), int(erased.sum())
    changes.blank = int((blank & ~corrected).sum())
    changes.withdrawn = np.unique(series[erased & (steps > last[series])])
    met = same.copy()
    met[others[corrected]] = True
    changes.set_ends(rows.series, met, last, last_known)
    if changes.unchanged:
        unlisted = new.between(first, last + 1) & ~np.isnan(new.y)
        unlisted[cells] = False
        changes.unlisted = int(np.count_nonzero(unlisted))
    return others[corrected | ~had]


def row_hashes(seeds: np.ndarray, *columns: np.ndarray) -> np.ndarray:
    """Sums of these do not depend on the order of the rows. Columns hold 64 bits a row."""
    hashes = seeds.astype(np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def digest_of(rows: Rows, ids: Ints) -> int:
    """Tells one input's targets from another's. Blocks keep the work in the processor's cache."""
    total = 0
    for start in range(0, len(rows), 1 << 15):
        block = slice(start, start + (1 << 15))
        hashes = row_hashes(ids[rows.series[block]], rows.times.instants[block], rows.y[block])
        total += int(hashes.sum(where=~np.isnan(rows.y[block])))
    return total % 2**64
