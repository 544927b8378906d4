"""Standardising features as they arrive, so that outliers are ignored and real jumps are followed."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array, Ints
from driftline.jit import part
from driftline.state.codec import State, adding, fields, saved
from driftline.state.tree import scalars

CLIP = 6.0
STRAY = 0.2  # in scales: how far the moments may move before the units follow
WIDENING = 4.0
WATCH = 16.0  # distinct values in a watch
WATCHES = 4
SLIVER = 40.0
HEAVY = 4.0  # standard deviations that the peak of a heavy tail exceeds

_MOMENTS = scalars(
    centre=0.0,  # the units in use
    scale=0.0,
    inverse=0.0,  # of the scale; 0 while the feature has never varied
    count=0.0,
    sum=0.0,  # of deviations from the centre in use
    squares=0.0,
    peak=0.0,  # the largest deviation
    slack=1.0,  # by which the limit is widened
    last=0.0,
    watching=0,  # values left to watch
    window=int(WATCH),
    low=0.0,  # of the values watched
    high=0.0,
    sparse=0,  # absent means 0
    reach=0.0,  # in scales: how far labels have vouched for a heavy tail
    blamed=0.0,  # a wild error that came with the last rare value
    usual=0.0,  # the value before that one
)


@saved("scaler", [adding(reach=0.0, blamed=0.0, usual=0.0)])
@part
class Scaler(NamedTuple):
    """A running centre and scale per feature.

    The scale is the standard deviation, or more where that keeps accepted values within CLIP scales, as
    for a rare flag. A value is limited to that range before it enters the moments, and the limit widens
    each time it binds in a row. Whenever a value gets in that the limit could not vouch for, the next
    ones are watched: if they fill only a sliver of the scale, the moments restart from them.

    The units in use change seldom, so that the filters can afford to follow each change exactly.
    """

    moments: np.ndarray  # one record per feature
    changes: Array  # scratch: a row's changes of units, each a feature, a shift, a ratio and a priority

    @staticmethod
    def new(features: int) -> "Scaler":
        return Scaler(np.repeat(_MOMENTS, features), np.zeros((features, 4)))

    def state(self) -> State:
        return fields(self.moments)

    def is_sound(self) -> bool:
        return bool((self.moments["window"] > 0).all())

    def standard(self, feature: int, value: float) -> float:
        """The value in standard units; 0 if the feature has never varied, and as a rule if it is missing."""
        own = self.moments[feature]
        z = (value - own["centre"]) * own["inverse"]
        if abs(z) < CLIP:
            return z
        if abs(value) < HUGE:
            return self.limited_standard(feature, z)
        return max(-own["centre"] * own["inverse"], -CLIP) if own["sparse"] else 0.0

    def limited_standard(self, feature: int, z: float) -> float:
        own = self.moments[feature]
        heavy = own["peak"] ** 2 * own["count"] > HEAVY**2 * own["squares"]
        return z if abs(z) < CLIP or (heavy and abs(z) < own["reach"]) else math.copysign(CLIP, z)

    def unscaled(self, coefficients: Array) -> Array:
        """Rows of an intercept and weights, from standard units to the user's. Python only."""
        weights = coefficients[:, 1:] * self.moments["inverse"]
        return np.column_stack([coefficients[:, 0] - weights @ self.moments["centre"], weights])

    def fix(self, features: Ints, scale: float) -> None:
        """Declare that these features have a centre of 0 and this scale, for good. Python only."""
        own, count = self.moments, 1e15
        own["scale"][features], own["inverse"][features] = scale, 1 / scale
        own["count"][features], own["squares"][features] = count, count * scale**2

    def varies(self, feature: int) -> bool:
        return self.moments[feature]["inverse"] > 0

    def take(self, feature: int, value: float, changes: int) -> int:
        """Observe a value, and return the number of changes of units that its row has made so far."""
        shift, ratio = self.observe(feature, value)
        if ratio > 0:
            change, own = self.changes[changes], self.moments[feature]
            # Values that were limited make equal ratios, so their own sizes break the tie.
            size = abs(value - own["centre"]) if abs(value) < HUGE else 0.0
            change[0], change[1], change[2] = feature, shift, ratio
            change[3] = ratio * (1 + 1e-6 * size / (size + own["scale"]))
        return changes + (ratio > 0)

    def next_change(self, done: int, sorted_until: int) -> tuple[int, float, float]:
        """Changes do not commute, so the largest comes first: then the columns' order does not matter."""
        changes, largest = self.changes, done
        for k in range(done + 1, sorted_until):
            largest = k if changes[k, 3] > changes[largest, 3] else largest
        feature, shift, ratio = changes[largest, 0], changes[largest, 1], changes[largest, 2]
        for k in range(4):
            changes[largest, k] = changes[done, k]
        return int(feature), shift, ratio

    def observe(self, feature: int, value: float) -> tuple[float, float]:
        """Take in a value. If the units change, the old are shift + ratio * new; else ratio is 0."""
        own = self.moments[feature]
        if not abs(value) < HUGE:
            # A flag that is only ever 1 or absent could teach nothing unless absent meant 0.
            if not (own["sparse"] or (own["scale"] == 0 and own["centre"] == 1)):
                return 0.0, 0.0
            own["sparse"], value = 1, 0.0
        deviation = value - own["centre"]
        # A repeat, such as the zeros of a sparse column, says nothing on whether a jump was real.
        fresh = value != own["last"]
        unusual = not abs(deviation) < CLIP * own["scale"]
        if unusual:
            deviation = self.limited(feature, value)
        else:
            own["slack"] = 1.0 if fresh else own["slack"]
            own["last"] = value
        own["count"] += 1
        own["sum"] += deviation
        own["squares"] += deviation * deviation
        own["peak"] = max(own["peak"], abs(deviation))
        if own["watching"] > 0 and fresh and not unusual:
            centre, scale = self.watch(feature, value)
            if scale > 0:
                return self.move(feature, centre, scale)
        if unusual or own["count"] < 64 or int(own["count"]) & 15 == 0:
            return self.refresh(feature)
        return 0.0, 0.0

    def limited(self, feature: int, value: float) -> float:
        """The deviation with which a value out of the usual range enters the moments."""
        own = self.moments[feature]
        if own["count"] == 0:
            own["centre"] = value
        deviation = value - own["centre"]
        limit = CLIP * own["scale"] * own["slack"]
        vouched = abs(deviation) < own["reach"] * own["scale"]
        if limit == 0 or own["slack"] > WIDENING or (vouched and abs(deviation) > SLIVER * own["scale"]):
            own["watching"], own["low"], own["high"] = WATCHES * own["window"], math.inf, -math.inf
        if 0 < limit < abs(deviation) and not vouched:
            own["slack"] *= WIDENING
            return math.copysign(limit, deviation)
        own["last"] = value
        return deviation

    def refresh(self, feature: int) -> tuple[float, float]:
        """Move to the current moments, if the units in use have strayed from them."""
        own = self.moments[feature]
        shift = own["sum"] / own["count"]
        squares = max(own["squares"] - shift * own["sum"], 0.0)
        scale = max(math.sqrt(squares / own["count"]), own["peak"] / CLIP)
        if not scale > 1 / HUGE or max(abs(shift), abs(scale - own["scale"])) < STRAY * scale:
            return 0.0, 0.0
        own["squares"] = squares
        return self.move(feature, own["centre"] + shift, scale)

    def move(self, feature: int, centre: float, scale: float) -> tuple[float, float]:
        own = self.moments[feature]
        change = (centre - own["centre"]) * own["inverse"], scale * own["inverse"]
        own["centre"], own["scale"], own["inverse"], own["sum"] = centre, scale, 1 / scale, 0.0
        return change

    def watch(self, feature: int, value: float) -> tuple[float, float]:
        """The centre and scale to restart from, if the watched values call for that; else zeros."""
        own = self.moments[feature]
        own["low"], own["high"] = min(own["low"], value), max(own["high"], value)
        own["watching"] -= 1
        if own["watching"] % own["window"]:
            return 0.0, 0.0
        centre, scale = (own["low"] + own["high"]) / 2, (own["high"] - own["low"]) / 3.5
        own["low"], own["high"] = math.inf, -math.inf
        if not 1 / HUGE < scale < own["scale"] / SLIVER:
            return 0.0, 0.0
        own["count"], own["squares"], own["peak"], own["watching"] = WATCH, WATCH * scale * scale, 0.0, 0
        own["window"] *= 2  # so a feature that alternates between two levels comes to keep both
        return centre, scale
