"""The compiled loop over many keys' streams. A job without keys has one key."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array, Ints
from driftline.cores.outputs import OutputSpec
from driftline.cores.tickets import TicketView
from driftline.features.categories import OneHot
from driftline.features.lags import Lags
from driftline.features.seasons import Seasons
from driftline.jit import inline, part
from driftline.runtime.adjustment import Adjustment, NoAdjustment
from driftline.runtime.frozen import FrozenCopies, NoCopies
from driftline.runtime.stream import Stream


@part
class Series(NamedTuple):
    """All that one key knows. A row's features are its numbers, seasons, trend, lags and categories.

    Lagged classes are categories.
    """

    stream: Stream
    output: OutputSpec
    lags: Lags
    categories: OneHot
    trend: int  # 1 if the step's number is a feature
    adjustment: Adjustment | NoAdjustment
    frozen: FrozenCopies | NoCopies

    def fill(self, x: Array, rows: "Rows", row: int, back: int) -> bool:
        """Write to x the features of a row or, if `back` is not 0, of the absent step so far before it.

        False if a new category finds no free slot.
        """
        numbers, codes, wall = rows.numbers[row], rows.codes[row], rows.wall[row]
        if back:
            wall = rows.gaps.walls[rows.gaps.ends[row] - back] + rows.gaps.shifts[row]
        for j in range(len(numbers)):
            x[j] = math.nan if back else numbers[j]
        for j in range(len(codes)):
            self.categories.row[j] = -1 if back else codes[j]
        first = rows.seasons.fill(x, len(numbers), wall, self.lags.history(wall))
        if self.trend:
            x[first] = self.lags.elapsed[0]["steps"]
            first += 1
        for j in range(len(self.lags.distances)):
            value = self.lags.value(j)
            if self.output.is_class():
                self.categories.row[len(codes) + j] = -1 if math.isnan(value) else int(value)
            else:
                x[first + j] = value
        return self.categories.encode(x, rows.derived[row], back != 0)

    def forecast(self, ticket: TicketView, labelled: bool) -> None:
        """One loop serves the nudged rows and the real one, so that the core's forecast is compiled once."""
        nudges = self.frozen.nudges(labelled)
        for j in range(nudges + 1):
            if j == nudges or self.frozen.nudge(ticket.x, j):
                self.stream.core.forecast(ticket)
                if j < nudges:
                    self.frozen.restore(ticket.x, j, ticket.value[0])

    def step(self, ticket: TicketView, y: float, weight: float, out: "Results", at: int) -> None:
        """Forecast the features in the ticket, and go on to the next step."""
        stream, adjustment, elapsed = self.stream, self.adjustment, self.lags.elapsed[0]
        label, now = y if weight > 0 else math.nan, elapsed["steps"]
        self.forecast(ticket, abs(label) < HUGE)
        closed, distance = adjustment.is_closed(ticket.x), max(elapsed["blanks"] + 1 - len(stream.labels), 0)
        for k in range(len(ticket.value)):
            out.value[at, k] = adjustment.apply(ticket.value[k], closed)
            out.baseline[at, k] = 0.0 if closed else max(ticket.baseline[k], adjustment.floor())
        for j in range(min(out.features.shape[1], len(ticket.x))):
            out.features[at, j] = ticket.x[j]
        out.distance[at], out.floor[at] = distance, adjustment.floor()
        out.reach[at] = 0.0 if closed else self.frozen.reach(distance) if distance else math.nan
        self.frozen.observe(ticket.x, ticket.value[0], label, closed, self.lags, adjustment)  # type: ignore[arg-type]

        # A blank is filled whether or not a label follows, so that no forecast depends on a later row.
        guesses = math.isnan(y) and stream.counts[0]["learned"] > 0
        out.last[at] = self.lags.remember(y, self.output.point(out.value[at]) if guesses else y)
        stream.advance(y, 0.0 if closed and y == 0 else weight)
        due = stream.next_slot[0]
        adjustment.learn(now, label, stream.queue.x[due], stream.queue.value[due, 0])


@part
class Gaps(NamedTuple):
    """The steps of time that have no row. They are run as blank rows, which nobody sees."""

    absent: Ints  # before each row
    filled: Ints  # how many of those to forecast; the rest only pass
    ends: Ints  # the step k before row i was at walls[ends[i] - k] + shifts[i]
    shifts: Ints
    walls: Ints

    @staticmethod
    def none(rows: int) -> "Gaps":
        zeros = np.zeros(rows, np.int64)
        return Gaps(zeros, zeros, zeros, zeros, zeros[:0])


@part
class Rows(NamedTuple):
    """A chunk's input, in input order."""

    numbers: Array
    codes: Ints
    y: Array
    weights: Array
    wall: Ints
    gaps: Gaps
    seasons: Seasons
    derived: Array  # the sparse learner's slots


@part
class Groups(NamedTuple):
    """Some keys' rows: those of `keys[g]` are `order[cursors[g] : ends[g]]`."""

    order: Ints
    keys: Ints
    cursors: Ints
    ends: Ints
    filled: Ints  # how many absent steps before the cursor's row have been run
    copy_at: Ints  # where the key's state is to be copied, for saving; or -1
    copy_to: Ints  # which of the tables takes that copy


@part
class Results(NamedTuple):
    """A chunk's output, in the order of `Groups.order`, so that threads share no cache line."""

    value: Array
    baseline: Array
    last: Array
    distance: Ints  # how many steps further ahead than usual the row lies
    floor: Array
    reach: Array  # of its bounds, where the usual ones do not serve; else NaN
    features: Array  # no columns unless they are wanted


def run_keys(
    series: Series, block: Array, tables: tuple[Array, ...], rows: Rows, groups: Groups, out: Results
) -> None:
    """Run each key's rows in `series`, whose arrays are views of `block`. A key out of slots stops early."""
    stream, table = series.stream, tables[0]
    for g in range(len(groups.keys)):
        key, at = groups.keys[g], groups.cursors[g]
        _copy(table[key], block)
        while at < groups.ends[g]:
            if at == groups.copy_at[g]:
                _copy(block, tables[groups.copy_to[g]][key])
                groups.copy_at[g] = -1
            row, ticket = groups.order[at], stream.next_ticket()
            back = rows.gaps.filled[row] - groups.filled[g]
            skipped = 0 if back else rows.gaps.absent[row] - rows.gaps.filled[row]
            series.lags.skip(skipped)
            if not series.fill(ticket.x, rows, row, back):
                series.lags.skip(-skipped)
                break
            series.step(ticket, math.nan if back else rows.y[row], rows.weights[row], out, at)
            if back:
                stream.uncount()
                groups.filled[g] += 1
            else:
                at, groups.filled[g] = at + 1, 0
        groups.cursors[g] = at
        _copy(block, table[key])


@inline
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]
