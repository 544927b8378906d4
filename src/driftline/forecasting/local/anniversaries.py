"""What a series did on the same occasion in earlier years and months: holidays, without being told of any.

A value's anomaly is (value - usual) / (|usual| + noise), where `usual` is a slow, robust mean at its phase.
Signals made from it are averaged along the chains of steps that dates.py links.

Where n earlier values of a signal agree, with mean m and spread s, the occasion has the effect
m max(0, 1 - 2 doubt / m^2), with doubt = (6 noise^2 + 2 s^2) / n: James and Stein's shrinkage, made so strict
that chance passes it on about one day in a thousand. The other filters see the series without such effects.
"""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.dates import DATE, FEAST, MONTH, WEEKDAY, days_off
from driftline.forecasting.local.inputs import (
    CANDIDATE,
    CHANGE,
    DEPARTURE,
    ERROR,
    TRAIT,
    Inputs,
    clipped,
    ratio,
)
from driftline.forecasting.local.shared import two_periods
from driftline.forecasting.local.sweep import Question, Requests, Row, longest, sweep
from driftline.forecasting.panel import Panel
from driftline.jit import inline, part
from driftline.jit.vectors import fill
from driftline.state.tree import Packed, scalars

# The signals:
SMOOTH, SMOOTHER = 0, 1  # moving means of the anomaly
SUDDEN = 2  # the anomaly less SMOOTH
ANY_WEEKDAY = 3  # the same, but measured from the usual value over all days of the week
SMOOTH_DAYS, SMOOTHER_DAYS = 6, 24

# A channel averages one signal along one chain. The first four are numbered as their signals.
CHANNELS = np.array(
    [
        (SMOOTH, DATE, 0.3),
        (SMOOTHER, DATE, 0.3),
        (SUDDEN, DATE, 0.3),
        (ANY_WEEKDAY, DATE, 0.4),
        (SUDDEN, WEEKDAY, 0.3),
        (SUDDEN, FEAST, 0.3),
        (SUDDEN, MONTH, 0.1),
    ],
    [("signal", np.int64), ("chain", np.int64), ("rate", float)],
)


def recall(
    panel: Panel,
    requests: Requests,
    phases: Ints,
    links: Ints,
    y: Array,
    table: Array,
    context: int,
) -> tuple[Array, Array]:
    """Returns the occasions' effects: on each row of the panel, and on each request."""
    effects = np.zeros(len(y)), np.zeros(len(table))
    if not len(links):
        return effects
    day, week = two_periods(panel.calendar)
    anomalies = Anomalies(
        day,
        np.zeros((2, week)),
        np.zeros((2, week)),
        scalars(count=0.0, noise=0.0, smooth=0.0, smoother=0.0),
        np.zeros(4),
    )
    state = Packed((anomalies, scalars(product=0.0, square=0.0).repeat(len(CHANNELS))))
    cells = np.empty(
        (longest(panel), len(CHANNELS)), scalars(mean=0.0, spread=0.0, count=0.0, unit=0.0).dtype
    )
    inputs = Inputs.of(table, "anniversaries")
    anniversaries = Anniversaries(
        *state.tree, cells, CHANNELS, phases, links, days_off(panel.calendar), *effects, inputs
    )
    sweep(anniversaries, state.block, panel, y, requests, context)
    return effects


@part
class Anomalies(NamedTuple):
    day: int  # in steps
    usual: Array  # (2, phases): at each time of day, and at each time of the week
    visits: Array
    state: np.ndarray
    signals: Array  # of the last row

    def unit(self, season: int, phases: Ints) -> float:
        return abs(self.usual[season, phases[season]]) + self.state[0]["noise"] + 1e-300

    def on_sunday(self, phases: Ints) -> float:
        """The usual value at this time of the week's last day."""
        sunday = len(self.usual[1]) - self.day + phases[0]
        return self.usual[1, sunday] if self.visits[1, sunday] > 0 else math.nan

    def on_any_weekday(self, anomaly: float, phases: Ints) -> float:
        """The value that this anomaly of ANY_WEEKDAY stands for."""
        return self.usual[0, phases[0]] + (anomaly + self.state[0]["smooth"]) * self.unit(0, phases)

    def learn(self, value: float, phases: Ints) -> None:
        state, signals = self.state[0], self.signals
        fill(signals, math.nan)
        if math.isnan(value):
            return
        if self.visits[1, phases[1]] > 0:
            miss = value - self.usual[1, phases[1]]
            state["count"] += 1
            state["noise"] += max(1 / state["count"], 0.02 / self.day) * (abs(miss) - state["noise"])
            per_unit, any_weekday = (
                1 / self.unit(1, phases),
                (value - self.usual[0, phases[0]]) / self.unit(0, phases),
            )
            signals[SUDDEN] = clipped(miss * per_unit, 5.0) - state["smooth"]
            signals[ANY_WEEKDAY] = clipped(any_weekday, 5.0) - state["smooth"]
            state["smooth"] += clipped(signals[SUDDEN], 2 * state["noise"] * per_unit) / (
                SMOOTH_DAYS * self.day
            )
            state["smoother"] += (state["smooth"] - state["smoother"]) / (SMOOTHER_DAYS * self.day)
            signals[SMOOTH], signals[SMOOTHER] = state["smooth"], state["smoother"]
        for season in range(2):
            phase = phases[season]
            self.visits[season, phase] += 1
            visits, miss = self.visits[season, phase], value - self.usual[season, phase]
            if season and visits > 3:
                miss = clipped(miss, 2.5 * state["noise"])
            self.usual[season, phase] += max(1 / visits, 0.1 if season else 0.1 / 7) * miss


@part
class Anniversaries(NamedTuple):
    anomalies: Anomalies
    skill: np.ndarray  # per channel, sums for the regression of its signal on its forecast
    cells: np.ndarray  # (rows, channels): the average along the chain, up to and with the row
    channels: np.ndarray
    phases: Ints
    links: Ints
    days_off: Array
    row_effects: Array
    request_effects: Array
    inputs: Inputs

    def learn(self, value: float, row: Row) -> None:
        self.anomalies.learn(value, self.phases[row.step])
        skill_rate, unit = 1 / (700 * self.anomalies.day), self.anomalies.unit(1, self.phases[row.step])
        notable, noise = False, self.anomalies.state[0]["noise"] / unit
        for number in range(len(self.channels)):
            channel, cell, skill = self.channels[number], self.cells[row.number, number], self.skill[number]
            signal, back = self.anomalies.signals[channel["signal"]], self.links[row.step, channel["chain"]]
            mean = spread = count = 0.0
            if 0 < back <= row.number:
                earlier = self.cells[row.number - back, number]
                mean, spread, count = earlier["mean"], earlier["spread"], earlier["count"]
                notable |= channel["signal"] == SUDDEN and mean * mean * count > 12 * noise * noise
            if not math.isnan(signal):
                skill["product"] += skill_rate * (mean * signal - skill["product"])
                skill["square"] += skill_rate * (mean * mean - skill["square"])
                count += 1
                rate = max(1 / count, channel["rate"])
                spread += (rate if count > 2 else count - 1) * (abs(signal - mean) - spread)
                mean += rate * (signal - mean)
            cell["mean"], cell["spread"], cell["count"], cell["unit"] = mean, spread, count, unit
        if notable:
            question = Question(0, row.step, row.step - row.number, row.number, row.number - 1, True)
            self.row_effects[row.place] = self.occasion(question)[0]

    def occasion(self, question: Question) -> tuple[float, float]:
        """The effect that the target's day is known to have, and how sure that is, from 0 to 1."""
        anomalies, phases = self.anomalies, self.phases[question.target]
        unit, now = anomalies.unit(1, phases), anomalies.state[0]["smooth"]
        noise, effect, surest = anomalies.state[0]["noise"] / unit, 0.0, 0.0
        for number in range(len(self.channels)):
            if self.channels[number]["signal"] != SUDDEN:
                continue
            mean, spread, count = self.earlier(question, question.target, number, 0)
            if not (count > 1 and abs(mean) > 0):
                continue
            size = mean
            if number == SUDDEN:  # a date may bring one level whatever its weekday, as a day off does
                level, level_spread, _ = self.earlier(question, question.target, ANY_WEEKDAY, 0)
                level_spread *= anomalies.unit(0, phases) / unit
                share = (spread**2 + noise**2 / 4) / (spread**2 + level_spread**2 + noise**2 / 2 + 1e-300)
                usual = anomalies.usual[1, phases[1]] + now * unit
                size += share * ((anomalies.on_any_weekday(level, phases) - usual) / unit - mean)
                spread += share * (level_spread - spread)
            doubt = _doubt(noise, spread, min(count, 2 / self.channels[number]["rate"]))
            sureness = max(1 - 2 * doubt / (mean * mean), 0.0)
            if abs(sureness * size) > abs(effect):
                effect, surest = sureness * size, sureness
        return effect * unit, surest

    def earlier(self, question: Question, step: int, number: int, later: int) -> tuple[float, float, float]:
        """The cell at the last link of a step's chain that has been read, or `later` steps after it."""
        chain, stop = self.channels[number]["chain"], question.first + question.rows
        while step >= stop and self.links[step, chain] > 0:
            step -= self.links[step, chain]
        if question.first <= step < stop:
            cell = self.cells[min(step + later, stop - 1) - question.first, number]
            if cell["count"] > 0:
                # Where the series has grown much, what was noise then must not be scaled up with it.
                kept = min(2 * cell["unit"] / self.anomalies.unit(1, self.phases[question.target]), 1.0)
                kept = kept if self.channels[number]["signal"] != ANY_WEEKDAY else 1.0
                spread = cell["spread"] if cell["count"] > 1 else math.nan
                return kept * cell["mean"], kept * spread, cell["count"]
        return math.nan, math.nan, 0.0

    def describe(self, question: Question) -> None:
        anomalies, inputs, target = self.anomalies, self.inputs, question.target
        phases, origin = self.phases[target], question.first + question.rows
        effect, sureness = self.occasion(question)
        self.request_effects[question.request] = effect
        unit, usual, now = (
            anomalies.unit(1, phases),
            anomalies.usual[1, phases[1]],
            anomalies.state[0]["smooth"],
        )
        inputs.begin(question.request)
        inputs.add(CHANGE, effect)
        inputs.add(CHANGE, now * unit)
        inputs.add(TRAIT, 3 * sureness)
        chance, year_end = self.days_off[target, 0], self.days_off[target, 1]
        to_sunday = anomalies.on_sunday(phases) - usual
        inputs.add(DEPARTURE, (1 - sureness) * max(chance, year_end / 4) * to_sunday)
        inputs.add(TRAIT, 4 * chance)
        inputs.add(TRAIT, 3 * year_end)
        inputs.add(TRAIT, 3 * max(self.days_off[origin - 1, 0], self.days_off[origin - 1, 1]))
        noise, surest = anomalies.state[0]["noise"] / unit, 0.0
        for number in range(len(self.channels)):
            signal, chain = self.channels[number]["signal"], self.channels[number]["chain"]
            # A moving mean trails, so the one that stands for a step comes some days after it.
            later = (
                SMOOTH_DAYS // 2 if signal == SMOOTH else SMOOTHER_DAYS if signal == SMOOTHER else 0
            ) * anomalies.day
            mean, spread, count = self.earlier(question, target, number, later)
            if signal == SUDDEN:
                inputs.add(DEPARTURE, (1 - sureness) * mean * unit)
                if chain != MONTH:
                    inputs.add(ERROR, spread * unit)
                    # An effect seen only once may have been an accident.
                    doubt = _doubt(noise, spread if count > 1 else mean / 2, count)
                    sure = mean * max(1 - doubt / (mean * mean), 0.0) if abs(mean) > 0 else 0.0
                    surest = sure if abs(sure) > abs(surest) else surest
            elif signal == ANY_WEEKDAY:
                inputs.add(CANDIDATE, anomalies.on_any_weekday(mean, phases) - effect)
                inputs.add(TRAIT, min(count, 4.0) / 2)
            else:
                then = self.earlier(question, origin, number, 0 if signal == SMOOTH else later)[0]
                inputs.add(CANDIDATE, usual + mean * unit)
                inputs.add(CHANGE, then * unit)
                if signal == SMOOTH:
                    inputs.add(DEPARTURE, (mean - then) * unit)
                else:
                    inputs.add(CHANGE, (mean - then) * unit)
            if signal == SMOOTH or (signal == SUDDEN and chain != FEAST):
                skill = self.skill[number]
                inputs.add(TRAIT, 2 * clipped(ratio(skill["product"], skill["square"]), 1.5))
        inputs.add(DEPARTURE, (1 - sureness) * surest * unit)


@inline
def _doubt(noise: float, spread: float, count: float) -> float:
    return (6 * noise * noise + 2 * spread * spread) / count
