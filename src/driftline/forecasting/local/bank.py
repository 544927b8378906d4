"""A bank of exponential smoothers: every profile, under every level, with every trend.

Each expert is judged on the forecasts that it really made, one step and many steps ahead, over a short and
a long memory. That gives four mixtures, with weights max(0, 1 - power (error / least error - 1) / 8)^8.
"""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.local.inputs import CANDIDATE, ERROR, TRAIT, VALUE, Inputs
from driftline.forecasting.local.profiles import FLAT, MULTIPLICATIVE, OUTLIER, QUICK, STEADY, Profiles
from driftline.jit import inline, part
from driftline.jit.lanes import WIDTH, Lanes, clip, fma, largest, load, only, spread, store, total, where
from driftline.state.tree import scalars

LEVELS = 6
TRENDS = 3  # none, the long-run slope, the recent slope damped
REFERENCE = 2  # the level from which outliers are measured
REACHES = MEMORIES = 2  # near and far; short and long
MIXTURES = REACHES * MEMORIES
RECENT = 4  # deseasonalised values shown to the networks


@part
class Bank(NamedTuple):
    profiles: Profiles
    far: int  # steps ahead of the far judgement
    span: float  # the steps that count as recent: the horizon or the shorter season
    level_rates: Array
    state: np.ndarray
    lags: Array  # (levels): how many steps each trails a straight line by
    noise: Array  # (lanes)
    levels: Array  # (a ring of recent rows, levels, lanes)
    slopes: Array  # (the same ring, trends)
    errors: Array  # (mixtures, levels, trends, lanes)
    # Each mixture, as `mix` reduces it to one smoother per profile:
    mixed_weight: Array  # (mixtures, lanes)
    mixed_level: Array
    mixed_trend: Array  # (mixtures, trends, lanes): the weight on each slope
    mixed_error: Array  # (mixtures)

    @staticmethod
    def new(periods: tuple[int, ...], horizon: int) -> "Bank":
        far, span = max(2, round(0.6 * horizon)), float(max(horizon, *periods[:1], 6))
        ring = 1 << max(far, RECENT).bit_length()
        return Bank(
            Profiles.new(periods),
            far,
            span,
            np.geomspace(1, 1 / (6 * span), LEVELS),
            scalars(count=0.0, slope_count=0.0),
            np.zeros(LEVELS),
            np.zeros(WIDTH),
            np.zeros((ring, LEVELS, WIDTH)),
            np.zeros((ring, TRENDS)),
            np.zeros((MIXTURES, LEVELS, TRENDS, WIDTH)),
            np.zeros((MIXTURES, WIDTH)),
            np.zeros((MIXTURES, WIDTH)),
            np.zeros((MIXTURES, TRENDS, WIDTH)),
            np.zeros(MIXTURES),
        )

    def slot(self, back: int) -> int:
        """The place in the rings of the state after the value `back` before the last."""
        return (int(self.state[0]["count"]) - back) & (len(self.levels) - 1)

    def learn(self, value: float, phases: Ints, growth: float) -> None:
        """`growth` is the change per step since the same phase of the longest season, or NaN."""
        state = self.state[0]
        factor, offset = self.profiles.at(phases, len(self.profiles.periods))
        count = state["count"]
        if count > 0:
            self.judge(value - offset, factor)
        last, now = self.slot(0), self.slot(-1)
        state["count"] += 1

        plain = (value - offset) / factor
        reliability = where(factor < 1.0, factor, 1.0) if count > 0 else spread(1.0)
        reference, noise = load(self.levels[last], REFERENCE), load(self.noise, 0)
        limit = OUTLIER * noise / reliability
        tamed = clip(plain, reference - limit, reference + limit) if count > 8 else plain
        if count > 0:
            pace = max(1 / count, 0.08)
            store(self.noise, 0, noise + pace * (abs(plain - reference) * reliability - noise))
        for level in range(LEVELS):
            old, rate = load(self.levels[last], level), max(self.level_rates[level], 1 / (count + 1))
            store(self.levels[now], level, fma(rate * reliability, (tamed if level else plain) - old, old))
            self.lags[level] = (1 - rate) * (self.lags[level] + 1)

        state["slope_count"] += not math.isnan(growth)
        for trend in range(1, TRENDS):
            slope = self.slopes[last, trend]
            if not math.isnan(growth):
                pace = (0.1 if trend == 1 else 1) / self.span
                slope += max(1 / state["slope_count"], pace) * (growth - slope)
            self.slopes[now, trend] = slope

    def judge(self, target: Lanes, factor: Lanes) -> None:
        count = self.state[0]["count"]
        short, long = max(2 / (count + 1), 0.7 / self.span), max(2 / (count + 1), 0.1 / self.span)
        for reach in range(REACHES):
            ahead = min(self.far, int(count + 1) // 2) if reach else 1
            then = self.slot(ahead - 1)
            levels, slopes = self.levels[then], self.slopes[then]
            recent, lasting = self.errors[reach * MEMORIES], self.errors[reach * MEMORIES + 1]
            damped = _damped(ahead, self.span)
            for level in range(LEVELS):
                miss, lag = target - factor * load(levels, level), self.lags[level]
                for trend in range(TRENDS):
                    rise = slopes[trend] * (ahead + lag if trend == 1 else damped + min(lag, self.span / 2))
                    error, expert = abs(fma(factor, -rise, miss)), level * TRENDS + trend
                    mean = load(recent, expert)
                    store(recent, expert, fma(short, error - mean, mean))
                    mean = load(lasting, expert)
                    store(lasting, expert, fma(long, error - mean, mean))

    def mix(self) -> None:
        """Prepare to forecast from the rows learned so far."""
        levels, slopes = self.levels[self.slot(0)], self.slopes[self.slot(0)]
        for mixture in range(MIXTURES):
            errors, least = self.errors[mixture], spread(math.inf)
            for expert in range(LEVELS * TRENDS):
                least = where(load(errors, expert) < least, load(errors, expert), least)
            best = self.mixed_error[mixture] = -largest(-least)
            power = min(2 + 1.5 * math.sqrt(self.state[0]["count"]), 25.0 if mixture % MEMORIES else 12.0)
            steepness, weights, mixed = power / 8 / (best + 1e-300), spread(0.0), spread(0.0)
            for trend in range(TRENDS):
                share = spread(0.0)
                for level in range(LEVELS):
                    weight = clip(fma(best - load(errors, level * TRENDS + trend), steepness, 1.0), 0.0, 1.0)
                    for _ in range(3):
                        weight = weight * weight
                    lag = self.lags[level] if trend == 1 else min(self.lags[level], self.span / 2)
                    share = share + weight
                    mixed = fma(weight, load(levels, level) + lag * slopes[trend], mixed)
                store(self.mixed_trend[mixture], trend, share)
                weights = weights + share
            share = spread(1 / total(weights))
            store(self.mixed_weight, mixture, weights * share)
            store(self.mixed_level, mixture, mixed * share)
            for trend in range(TRENDS):
                store(self.mixed_trend[mixture], trend, load(self.mixed_trend[mixture], trend) * share)

    def describe(self, phases: Ints, ahead: int, inputs: Inputs) -> tuple[float, float]:
        """Returns the bank's forecast, and the size of error to expect of it."""
        factor, offset = self.profiles.at(phases, len(self.profiles.periods))
        levels, slopes = self.levels[self.slot(0)], self.slopes[self.slot(0)]
        steady, damped = slopes[1] * ahead, slopes[2] * _damped(ahead, self.span)
        farness = (math.sqrt(ahead) - 1) / (math.sqrt(self.far) - 1)
        base = scale = 0.0
        for mixture in range(MIXTURES):
            trends = self.mixed_trend[mixture]
            level = load(self.mixed_level, mixture) + load(trends, 1) * steady + load(trends, 2) * damped
            forecast = total(fma(level, factor, load(self.mixed_weight, mixture) * offset))
            inputs.add(CANDIDATE, forecast)
            inputs.add(ERROR, self.mixed_error[mixture])
            share = min(farness, 1.0) if mixture >= MEMORIES else 1 - min(farness, 1.0)
            base += share / MEMORIES * forecast
            scale += share / MEMORIES * self.mixed_error[mixture]

        weights = (load(self.mixed_weight, 1) + load(self.mixed_weight, MIXTURES - 1)) * 0.5
        weighted, shift = weights * factor, total(weights * offset)
        for level in range(LEVELS):
            kind = VALUE if REFERENCE < level < LEVELS - 1 else CANDIDATE  # only so many candidates have room
            inputs.add(kind, total(weighted * load(levels, level)) + shift)
        for back in range(1, RECENT):
            value = total(weighted * load(self.levels[self.slot(back)], 0)) + shift
            inputs.add(VALUE, value if back < self.state[0]["count"] else math.nan)
        inputs.add(CANDIDATE, base + steady * total(weighted))
        inputs.add(CANDIDATE, base + damped * total(weighted))
        by_profile = fma(load(levels, REFERENCE), factor, offset)
        for lane in (STEADY, QUICK):
            inputs.add(CANDIDATE, total(where(only(lane), by_profile, 0.0)))
        inputs.add(VALUE, total(where(only(MULTIPLICATIVE + STEADY), by_profile, 0.0)))
        inputs.add(VALUE, levels[REFERENCE, FLAT])
        for lane in (FLAT, STEADY, QUICK, MULTIPLICATIVE + STEADY):
            inputs.add(ERROR, self.errors[1, REFERENCE, 0, lane])
        for level in (0, REFERENCE, LEVELS - 1):
            inputs.add(ERROR, total(weights * load(self.errors[MIXTURES - 1], level * TRENDS)))
        for trend in range(1, TRENDS):
            inputs.add(ERROR, total(weights * load(self.errors[MIXTURES - 1], TRENDS + trend)))
        inputs.add(TRAIT, farness)
        return base, scale


@inline
def _damped(ahead: int, span: float) -> float:
    """The steps for which a recent slope is taken to go on."""
    return ahead * span / (ahead + span)
