"""The first pass: a series' plain facts, when it is shut, and values that are absurd.

It is shut when a flag or the phase foretells a zero. They say nothing of its level, so become blanks.

A value far outside all earlier ones, as 9999 among hundreds, would swamp every mean for months. So it is
clipped. The next such value in a row is taken whole, as a new level. Clipped values widen the range, so
spikes that come again are soon taken whole too.
"""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.local.shared import Terms, two_periods
from driftline.forecasting.local.sweep import Question, Requests, Row, sweep
from driftline.forecasting.panel import Panel
from driftline.jit import part
from driftline.state.tree import Packed, scalars

# A long enough run of zeros means shut if the share of zeros on the other rows makes it this unlikely.
CHANCE = 1e-4
INTERMITTENT = 0.25  # the share of zeros above which a series counts as such
LEAST_RUN = 3  # and longer by 2 for each other value that the condition has had
LONGEST_PHASE_RUN = 14  # opening hours do change
LEAP = 4.0  # how far a value may lie outside the range so far, in its width or its size
RANGE_ROWS, RANGE_ROWS_AMONG_ZEROS = 3, 8  # the values other than 0 that it takes to show the range


def screen(
    panel: Panel, requests: Requests, phases: Ints, terms: Terms, facts: np.ndarray
) -> tuple[Array, Array]:
    """Returns the targets without those zeros and clipped, and per request 0 if it is shut, else 1."""
    long, y, is_open = two_periods(panel.calendar)[1], panel.y.copy(), np.ones(len(facts))
    runs = scalars(length=0.0, rows=0.0, zeros=0.0, open=0.0).repeat(2 * (long + terms.plain))
    state = Packed(
        (
            scalars(
                rows=0.0,
                zeros=0.0,
                shut=0.0,
                sum=0.0,
                fractions=0,
                low=0.0,
                latest=0.0,
                least=np.inf,
                most=-np.inf,
            ),
            runs,
            np.full(long, np.nan),
        )
    )
    met, season = np.zeros(2 + terms.plain, np.int64), int(len(panel.calendar.periods) < 2)
    screening = Screening(*state.tree, met, season, phases, terms, y, is_open, facts)
    sweep(screening, state.block, panel, panel.y, requests, panel.end)
    return y, is_open


@part
class Screening(NamedTuple):
    """A condition is a phase of a season, or a flag's being off or on."""

    totals: np.ndarray
    runs: np.ndarray  # per condition: its zeros in a row, the totals before them, and its other values
    naive: Array  # the last value at each phase
    met: Ints  # scratch: the conditions that the present row meets, or -1
    naive_season: int
    phases: Ints
    terms: Terms
    y: Array
    is_open: Array
    facts: np.ndarray

    def shut(self, step: int, place: int) -> bool:
        for season in range(2):
            self.met[season] = season * len(self.naive) + self.phases[step, season]
        for j in range(self.terms.plain):
            term = self.terms.values[place, j]
            self.met[2 + j] = 2 * (len(self.naive) + j) + int(term) if term == 0 or term == 1 else -1
        totals = self.totals[0]
        for position in range(len(self.met) if totals["zeros"] else 0):
            run = self.runs[self.met[position]]
            enough = min(LEAST_RUN + 2 * run["open"], LONGEST_PHASE_RUN if position < 2 else math.inf)
            if self.met[position] >= 0 and run["length"] >= enough:
                others = totals["rows"] - run["rows"] - run["length"]
                zeros = totals["zeros"] - run["zeros"] - run["length"]
                if run["length"] * math.log((zeros + 1) / (others + 2)) < math.log(CHANCE):
                    return True
        return False

    def tamed(self, value: float) -> float:
        totals = self.totals[0]
        least, most = totals["least"], totals["most"]
        shown = totals["rows"] - totals["zeros"] >= (
            RANGE_ROWS_AMONG_ZEROS if totals["zeros"] else RANGE_ROWS
        )
        if shown and least <= totals["latest"] <= most:
            reach = LEAP * max(most - least, most, -least)
            value = min(max(value, least - reach), most + reach)
        totals["least"], totals["most"] = min(least, value), max(most, value)
        return value

    def learn(self, value: float, row: Row) -> None:
        if math.isnan(value):
            return
        shut = self.shut(row.step, row.place) and value == 0
        self.y[row.place] = math.nan if shut else self.tamed(value)
        totals = self.totals[0]
        for condition in self.met:
            if condition >= 0:
                run = self.runs[condition]
                if run["length"] == 0:
                    run["rows"], run["zeros"] = totals["rows"], totals["zeros"]
                run["length"] = run["length"] + 1 if value == 0 else 0.0
                run["open"] += value != 0
        totals["low"] = min(totals["low"], value) if totals["rows"] else value
        totals["rows"] += 1
        totals["sum"] += value
        totals["fractions"] += value != np.floor(value)
        totals["zeros"] += value == 0
        totals["shut"] += shut
        totals["latest"] = self.naive[self.phases[row.step, self.naive_season]] = value

    def describe(self, question: Question) -> None:
        facts, totals = self.facts[question.request], self.totals[0]
        naive = self.naive[self.phases[question.target, self.naive_season]]
        facts["naive"] = totals["latest"] if math.isnan(naive) else naive
        facts["low"], facts["count"], facts["last"] = (
            totals["low"],
            totals["rows"],
            question.first + question.last,
        )
        facts["discrete"] = totals["low"] == 0 and totals["fractions"] == 0
        demands, open_rows = totals["rows"] - totals["zeros"], totals["rows"] - totals["shut"]
        if 0 < demands < (1 - INTERMITTENT) * open_rows:
            facts["demand_size"], facts["demand_share"] = totals["sum"] / demands, demands / open_rows
        self.is_open[question.request] = not self.shut(question.target, self.terms.places[question.request])
