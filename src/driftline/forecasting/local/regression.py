"""The effect of covariates on one series, by discounted ridge regression.

The target y, log(y + c) and every term pass through the same linear filter, which forecasts v as S[phase] +
L. Regressing the targets' surprises on the terms' surprises gives the terms' effects free of level and
season (Frisch and Waugh, 1933). There are four fits: of y and of its logarithm, with a long or short
memory.

A flag may mark a day off, which is like a Sunday whatever its weekday. So each flag has two more terms: its
surprise times the way from the phase's S to that of the same hour on Sunday, in either space.
"""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.local.inputs import CANDIDATE, CHANGE, ERROR, TRAIT, VALUE, Inputs, clipped, ratio
from driftline.forecasting.local.shared import Effects, Terms, two_periods
from driftline.forecasting.local.sweep import Question, Requests, Row, sweep
from driftline.forecasting.panel import Panel
from driftline.jit import part
from driftline.jit.vectors import add, assign, dot, fill
from driftline.oco.numerics.linalg import Workspace
from driftline.state.tree import Packed, scalars

SPACES = MEMORIES = 2  # y and its logarithm; long and short
FITS = SPACES * MEMORIES
PLAIN_PENALTY, BEND_PENALTY = 2.0, 25.0  # in rows of evidence that the effect is 0
SEASON_RATE, CENTRE_RATE = 0.16, 0.03
DAY_OFF_SQUARE = 0.25  # the usual square of a term for days off, where it is not 0
LOG_SHIFT = 0.05  # c, as a share of the mean size
LARGEST_LOG_EFFECT = 3.0


def regress(
    panel: Panel,
    horizon: int,
    requests: Requests,
    phases: Ints,
    terms: Terms,
    y: Array,
    table: Array,
    context: int,
) -> Effects:
    count, size = len(table), terms.values.shape[1]
    effects = Effects(y.copy() if size else y, np.zeros(len(y)), np.ones(count), *np.zeros((2, count)))
    if size:
        state = Packed(Regression.new(size, terms.plain, terms.flags, two_periods(panel.calendar), horizon))
        adjustment = Adjustment(state.tree, phases, terms, effects, Inputs.of(table, "regression"))
        sweep(adjustment, state.block, panel, y, requests, context)
    return effects


@part
class Regression(NamedTuple):
    """Vectors hold the terms, the last of which are those for days off, and then the two targets."""

    terms: int
    flags: Ints
    short: int  # the steps in the shorter season
    level_rate: float
    memories: Array  # in rows
    penalties: Array
    state: np.ndarray
    seasonal: Array  # (phases, vector): S
    visits: Array  # (phases)
    level: Array  # L
    centres: Array  # (phases of the shorter season, terms): the usual terms, from which effects are measured
    centre_visits: Array
    deviations: Array  # (terms): mean squares about the centres
    pending: Array  # (vector, vector): products of surprises since the last solve, in the lower triangle
    products: Array  # (memories, vector, vector)
    weights: Array  # (memories): the rows in each
    coefficients: Array  # (fits, terms)
    errors: Array  # of each fit, then of the filter alone
    shares: Array  # the same: how far each is trusted
    surprise: Array  # scratch
    forecasts: Array
    penalised: Array
    workspace: Workspace

    @staticmethod
    def new(given: int, plain: int, flags: Ints, periods: tuple[int, int], horizon: int) -> "Regression":
        (short, long), terms = periods, given + SPACES * len(flags)
        size, workspace = terms + SPACES, Workspace.new(terms)
        workspace.order[:] = np.arange(terms)
        # Rows within a day are far from independent.
        penalties = np.full(terms, PLAIN_PENALTY * math.sqrt(short))
        penalties[plain:given] = BEND_PENALTY * math.sqrt(short)
        return Regression(
            terms,
            flags,
            short,
            0.2 / (1 + math.sqrt(max(horizon, short))),
            np.array([500.0, 40.0]) * short**0.75,
            penalties,
            scalars(count=0.0, size=0.0, rows=0.0, pending_rows=0.0, pending_weight=0.0),
            np.zeros((long, size)),
            np.zeros(long),
            np.zeros(size),
            np.zeros((long if short == 1 else short, terms)),
            np.zeros(long),
            np.where(np.arange(terms) < given, 0.0, DAY_OFF_SQUARE),
            np.zeros((size, size)),
            np.zeros((MEMORIES, size, size)),
            np.zeros(MEMORIES),
            np.zeros((FITS, terms)),
            np.zeros(FITS + 1),
            np.zeros(FITS + 1),
            np.zeros(size),
            np.zeros(FITS + 1),
            np.zeros((terms, terms)),
            workspace,
        )

    def forecast(self, terms: Array, phases: Ints) -> tuple[float, float, float]:
        """Set the terms' surprises and each fit's forecast. Returns the terms' `Effects`."""
        seasonal, surprise, count = self.seasonal[phases[1]], self.surprise, self.terms
        centre = self.centre(phases)
        known = self.centre_visits[centre] > 0
        self.set_days_off(terms, phases)
        for j in range(len(terms)):
            surprise[j] = terms[j] - self.centres[centre, j] if known and terms[j] == terms[j] else 0.0
        growth = offset = 0.0
        for memory in range(MEMORIES):
            fit = memory * SPACES
            offset += self.shares[fit] * dot(self.coefficients[fit], surprise)
            growth += self.shares[fit + 1] * dot(self.coefficients[fit + 1], surprise)

        for j in range(len(terms)):
            surprise[j] = terms[j] - seasonal[j] - self.level[j] if terms[j] == terms[j] else 0.0
        usual, usual_log = seasonal[count] + self.level[count], seasonal[count + 1] + self.level[count + 1]
        for fit in range(FITS):
            effect = dot(self.coefficients[fit], surprise)
            if fit % SPACES:
                effect = clipped(effect, LARGEST_LOG_EFFECT)
                self.forecasts[fit] = math.exp(usual_log + effect) - self.shift()
            else:
                self.forecasts[fit] = usual + effect
        self.forecasts[FITS] = usual
        factor = math.exp(clipped(growth, LARGEST_LOG_EFFECT))
        return factor, offset, offset + (factor - 1) * self.state[0]["size"]

    def set_days_off(self, terms: Array, phases: Ints) -> None:
        sunday = len(self.seasonal) - self.short + phases[0]
        own, rest = self.seasonal[phases[1]], self.seasonal[sunday]
        known = self.visits[phases[1]] > 0 and self.visits[sunday] > 0
        for number, flag in enumerate(self.flags):
            unusual = terms[flag] - np.rint(own[flag]) if known and terms[flag] == terms[flag] else 0.0
            for space in range(SPACES):
                way = rest[self.terms + space] - own[self.terms + space]
                size = 1.0 if space else self.state[0]["size"] + 1e-300
                self.surprise[len(terms) + SPACES * number + space] = unusual * way / size

    def centre(self, phases: Ints) -> int:
        return phases[0] if len(self.centres) < len(self.seasonal) else phases[1]

    def shift(self) -> float:
        return LOG_SHIFT * self.state[0]["size"] + 1e-300

    def learn(self, value: float, terms: Array, phases: Ints) -> None:
        """Follows `forecast` of the same row."""
        state, surprise, count, phase = self.state[0], self.surprise, self.terms, phases[1]
        seasonal = self.seasonal[phase]
        state["count"] += 1
        state["size"] += max(1 / state["count"], 1 / self.memories[0]) * (abs(value) - state["size"])
        logarithm = math.log(max(value, 0.0) + self.shift()) if state["size"] > 0 else 0.0
        surprise[count] = value - seasonal[count] - self.level[count]
        surprise[count + 1] = logarithm - seasonal[count + 1] - self.level[count + 1]
        if self.visits[phase] > 0:
            self.record(value)
            add(self.level, self.level_rate, surprise)
        self.visits[phase] += 1
        rate = max(1 / self.visits[phase], SEASON_RATE)
        add(seasonal, rate * (1 - self.level_rate) if self.visits[phase] > 1 else 1.0, surprise)

        centre = self.centre(phases)
        self.centre_visits[centre] += 1
        rate = max(1 / self.centre_visits[centre], CENTRE_RATE)
        slow = max(1 / state["count"], 1 / self.memories[0])
        for j in range(len(terms)):
            if terms[j] == terms[j]:
                deviation = terms[j] - self.centres[centre, j]
                self.centres[centre, j] += rate * deviation
                if self.centre_visits[centre] > 1:
                    self.deviations[j] += slow * (deviation * deviation - self.deviations[j])

    def record(self, value: float) -> None:
        state, surprise = self.state[0], self.surprise
        state["rows"] += 1
        rate = max(2 / (state["rows"] + 1), 0.35 / self.memories[1])
        for fit in range(FITS + 1):
            self.errors[fit] += rate * (abs(value - self.forecasts[fit]) - self.errors[fit])
        miss, limit = abs(value - self.forecasts[0]), 2 * self.errors[0]
        weight = limit / miss if miss > limit else 1.0  # Huber's
        for j in range(len(surprise)):
            add(self.pending[j, : j + 1], weight * surprise[j], surprise)
        state["pending_rows"] += 1
        state["pending_weight"] += weight
        if state["pending_rows"] >= min(state["rows"] / 8, self.memories[1] / 4):
            self.solve()
            self.weigh()

    def solve(self) -> None:
        state, count = self.state[0], self.terms
        for memory in range(MEMORIES):
            kept, products = math.exp(-state["pending_rows"] / self.memories[memory]), self.products[memory]
            self.weights[memory] = kept * self.weights[memory] + state["pending_weight"]
            for i in range(len(products)):
                for j in range(i + 1):
                    products[i, j] = kept * products[i, j] + self.pending[i, j]
            for i in range(count):
                for j in range(i):
                    self.penalised[j, i] = products[i, j]
                # The penalty follows the long memory's variance, so a term gone quiet loses its effect.
                # A term that the season nearly foretells has small surprises, and needs the other bound.
                variance = max(self.products[0, i, i] / self.weights[0], 0.1 * self.deviations[i])
                self.penalised[i, i] = (
                    products[i, i] + self.penalties[i] * variance if variance > 1e-24 else 1.0
                )
            self.workspace.factorise(self.penalised, count, 0.0)
            for space in range(SPACES):
                coefficients = self.coefficients[memory * SPACES + space]
                assign(coefficients, 1.0, products[count + space])
                self.workspace.forward(coefficients)
                self.workspace.backward(coefficients)
        for row in range(len(self.pending)):
            fill(self.pending[row], 0.0)
        state["pending_rows"] = state["pending_weight"] = 0.0

    def weigh(self) -> None:
        best, total = math.inf, 0.0
        for error in self.errors:
            best = min(best, error)
        power = min(2 * math.sqrt(self.state[0]["rows"]), 30.0)
        for fit, error in enumerate(self.errors):
            self.shares[fit] = (2 if fit == FITS else 1) * (best / error if error > best else 1.0) ** power
            total += self.shares[fit]
        assign(self.shares, 1 / total, self.shares)


@part
class Adjustment(NamedTuple):
    regression: Regression
    phases: Ints
    terms: Terms
    effects: Effects
    inputs: Inputs

    def learn(self, value: float, row: Row) -> None:
        if not math.isnan(value):
            terms, phases = self.terms.values[row.place], self.phases[row.step]
            factor, offset, self.effects.size[row.place] = self.regression.forecast(terms, phases)
            self.effects.plain[row.place] = (value - offset) / factor
            self.regression.learn(value, terms, phases)

    def describe(self, question: Question) -> None:
        regression, effects, inputs, request = self.regression, self.effects, self.inputs, question.request
        phases, forecasts, errors = self.phases[question.target], regression.forecasts, regression.errors
        factor, offset, size = regression.forecast(self.terms.values[self.terms.places[request]], phases)
        effects.factor[request], effects.offset[request], effects.coming_size[request] = factor, offset, size
        if regression.visits[phases[1]] > 0:
            inputs.begin(request)
            for fit in range(FITS):
                inputs.add(CANDIDATE if fit < SPACES else VALUE, (forecasts[fit] - offset) / factor)
                inputs.add(TRAIT, 8 * (ratio(errors[fit + 1], errors[0]) - 1))
            inputs.add(CHANGE, forecasts[0] - forecasts[FITS])
            inputs.add(ERROR, errors[0])
