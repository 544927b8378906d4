"""The main pass: the bank of smoothers, the seasonal lags and the summary of a series."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.local.bank import Bank
from driftline.forecasting.local.breaks import Breaks
from driftline.forecasting.local.inputs import CANDIDATE, TRAIT, Inputs
from driftline.forecasting.local.lags import Lags
from driftline.forecasting.local.shared import Effects, two_periods
from driftline.forecasting.local.summary import Summary
from driftline.forecasting.local.sweep import Question, Requests, Row, longest, sweep
from driftline.forecasting.panel import Panel
from driftline.jit import part
from driftline.state.tree import Packed


def smooth(
    panel: Panel,
    horizon: int,
    requests: Requests,
    phases: Ints,
    effects: Effects,
    table: Array,
    facts: np.ndarray,
) -> None:
    """Sets the base and scale of the plain series."""
    periods, rows = panel.calendar.periods, longest(panel)
    state = Packed(
        (
            Bank.new(periods, horizon),
            Lags.new(two_periods(panel.calendar)),
            Summary.new(),
            Breaks.new(max(periods, default=1)),
        )
    )
    own_phases, inputs = np.ascontiguousarray(panel.calendar.phases.T), Inputs.of(table, "smoothing")
    smoothing = Smoothing(
        *state.tree, np.zeros(rows + 1), horizon, phases, own_phases, effects, inputs, facts
    )
    context = max(500, 18 * smoothing.bank.span, 14 * max(periods, default=1))
    sweep(smoothing, state.block, panel, effects.plain, requests, context)


@part
class Smoothing(NamedTuple):
    bank: Bank
    lags: Lags
    summary: Summary
    breaks: Breaks
    sums: Array  # of the values before each row, with blanks filled in from a season before
    horizon: int
    phases: Ints  # in the two seasons of `lags`
    own_phases: Ints  # in the calendar's
    effects: Effects
    inputs: Inputs
    facts: np.ndarray

    def learn(self, value: float, row: Row) -> None:
        bank, lags, sums = self.bank, self.lags, self.sums
        phases, memory = self.phases[row.step], 0.15 / bank.span
        if math.isnan(value):
            earlier = row.number - (lags.periods[1] if row.number >= lags.periods[1] else 1)
            value = sums[earlier + 1] - sums[earlier]
        else:
            miss, summary = value - lags.medians[1, phases[1]], self.summary.state[0]
            if summary["misses"] >= 8 and not math.isnan(miss):
                self.breaks.learn(miss, summary["miss"], summary["zeros"], row.number, sums)
            self.summary.learn(value, miss, memory)
            bank.learn(value, self.own_phases[row.step], lags.growth(value, row.number, phases))
            lags.learn(value, row.number, phases, memory)
        sums[row.number + 1] = sums[row.number] + value
        values = self.effects.plain[row.place - row.number :]
        bank.profiles.learn(values, sums, self.own_phases[row.step - row.number :], row.number)

    def describe(self, question: Question) -> None:
        bank, inputs, request, long = self.bank, self.inputs, question.request, self.lags.periods[1]
        if question.fresh:
            bank.mix()
        inputs.begin(request)
        row = question.target - question.first
        ahead = min(row - question.last, 2 * self.horizon + long)
        base, scale = bank.describe(self.own_phases[question.target], ahead, inputs)
        base = self.summary.capped(base)
        inputs.add(CANDIDATE, (base - self.effects.offset[request]) / self.effects.factor[request])
        self.summary.describe(inputs)
        self.lags.describe(self.phases[question.target], row, inputs)
        inputs.add(TRAIT, math.log2(ahead) / 2 - 1)
        inputs.add(TRAIT, 2 / ahead)
        inputs.add(TRAIT, 2 * self.breaks.pressure())
        inputs.add(TRAIT, min(ahead / long, 8.0) / 2)
        inputs.add(TRAIT, math.log2(long) / 2 - 1.5)
        inputs.add(TRAIT, len(bank.profiles.periods) - 1.0)

        facts, summary = self.facts[request], self.summary.state[0]
        # A few rows say little about the size of errors, and no scale may vanish beside the values.
        doubt = 0.3 * math.exp(-0.9 * min(summary["count"] - 1, 40.0)) + 1e-9
        facts["base"], facts["scale"] = (
            base,
            max(scale + doubt * summary["size"], 0.02 * summary["miss"], 1e-150),
        )
        facts["usual_scale"] = max(summary["miss"], 0.1 * facts["scale"])
        facts["surprise"] = (bank.mixed_error[0] + 1e-300) / (bank.mixed_error[1] + 1e-300)
        facts["last_break"] = question.first + self.breaks.latest() if self.breaks.latest() >= 0 else -1
