"""Every series' values on the calendar's steps."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from driftline._base.typing import Array, Ints

Mask = NDArray[np.bool_]
NEVER = -(2**62)  # earlier than any step


@dataclass(frozen=True)
class History:
    """Series i has a cell for each step from starts[i] up to stops[i], after the cells of series i - 1."""

    starts: Ints
    stops: Ints
    y: Array  # NaN is blank
    given: Mask  # the input had a row for the cell
    covariates: Array  # (cells, columns): numbers and category codes
    whole: tuple[int, int] | None = None  # the start and end of a larger table, of which this is a partition

    @staticmethod
    def empty(columns: int) -> "History":
        none = np.zeros(0, np.int64)
        return History(none, none, np.zeros(0), np.zeros(0, bool), np.zeros((0, columns)))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def offsets(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.stops - self.starts)])

    @cached_property
    def known_span(self) -> tuple[Ints, Ints]:
        """The step of each series' first target, and of its last. NEVER for a series that has none."""
        known = ~np.isnan(self.y)
        opens, closes = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2).T
        begins, ends = self.offsets[:-1], self.offsets[1:]
        # Of the runs of known cells, the first and the last that reach into each series.
        early, late = np.searchsorted(closes, begins, "right"), np.searchsorted(opens, ends) - 1
        some = np.flatnonzero((early <= late) & (begins < ends))
        first, last = np.full((2, len(self)), NEVER)
        shift = (self.starts - begins)[some]
        first[some] = np.maximum(opens[early[some]], begins[some]) + shift
        last[some] = np.minimum(closes[late[some]], ends[some]) - 1 + shift
        return first, last

    @property
    def start(self) -> int:
        """The step of the first target of any series."""
        first = self.known_span[0]
        return self.whole[0] if self.whole else int(first[first > NEVER].min(initial=-NEVER))

    @property
    def end(self) -> int:
        """The step after the last target of any series."""
        return self.whole[1] if self.whole else int(self.known_span[1].max(initial=NEVER)) + 1

    def cells(self, series: np.ndarray, steps: Ints) -> Ints:
        cells = (self.offsets[:-1] - self.starts)[series]
        cells += steps
        return cells

    def series_of_cells(self) -> Ints:
        return np.repeat(np.arange(len(self)), self.stops - self.starts)

    def steps_of_cells(self) -> Ints:
        return np.repeat(self.starts - self.offsets[:-1], self.stops - self.starts) + np.arange(len(self.y))

    def between(self, starts: Ints | int, stops: Ints | int) -> Mask:
        """Which cells lie from each series' start up to its stop."""
        low = np.clip(starts, self.starts, self.stops)
        high = np.clip(stops, low, self.stops)
        lengths = np.stack([low - self.starts, high - low, self.stops - high], axis=1)
        return np.repeat(np.tile([False, True, False], len(self)), lengths.ravel())

    def framed(self, starts: Ints, stops: Ints) -> "History":
        """A copy with just these steps of each series, blank where this history has none."""
        size = int((stops - starts).sum())
        blank = np.full(size, np.nan), np.zeros(size, bool), np.full((size, self.covariates.shape[1]), np.nan)
        new = History(starts, stops, *blank)
        source, target = self.between(starts, stops), new.between(self.starts, self.stops)
        kept = slice(None) if source.all() else source
        new.y[target], new.given[target] = self.y[kept], self.given[kept]
        for column in range(self.covariates.shape[1]):
            new.covariates[:, column][target] = self.covariates[:, column][kept]
        return new

    def spread(self, places: Ints, count: int) -> "History":
        """The same series at these ascending places among `count`. The others have no cells."""
        if count == len(self):
            return self
        starts, stops = np.zeros((2, count), np.int64)
        starts[places], stops[places] = self.starts, self.stops
        return replace(self, starts=starts, stops=stops)

    def reach(self, series: np.ndarray, steps: Ints) -> tuple[Ints, Ints]:
        """The starts and stops that would hold these steps too."""
        first, last = span_by_series(series, steps, len(self))
        empty, unmet = self.starts == self.stops, last == NEVER
        starts = np.where(unmet, self.starts, np.where(empty, first, np.minimum(first, self.starts)))
        return starts, np.where(
            unmet, self.stops, np.where(empty, last + 1, np.maximum(last + 1, self.stops))
        )


def span_by_series(series: np.ndarray, steps: Ints, count: int) -> tuple[Ints, Ints]:
    """The least and the greatest of each series' steps; -NEVER and NEVER if it has none."""
    first, last = np.full(count, -NEVER), np.full(count, NEVER)
    least = most = steps
    changes = series[1:] != series[:-1]
    if 8 * np.count_nonzero(changes) < len(changes):  # rows that come key by key are much quicker in runs
        runs = np.r_[0, np.flatnonzero(changes) + 1]
        series, least, most = series[runs], np.minimum.reduceat(steps, runs), np.maximum.reduceat(steps, runs)
    np.minimum.at(first, series, least)
    np.maximum.at(last, series, most)
    return first, last


def differs(one: Array, other: Array) -> Mask:
    """A blank equals a blank."""
    return (one != other) & ~(np.isnan(one) & np.isnan(other))
