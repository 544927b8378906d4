"""Sample weights in any units: a weight counts as so many rows, unless the usual one is far from 1."""

import math
from typing import Any, NamedTuple

import numpy as np

from driftline.jit import inline, part
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

LIGHTEST = 1e-12  # lighter rows teach nothing
LEAST_USUAL, MOST_USUAL = 0.25, 10.0
HEAVIEST = 1e3  # with more, one label can throw a classifier's filters out of bounds

WEIGHT_SUMS = {"weight_excess": 0.0, "weight_logs": 0.0}  # over the labels, of weight - 1 and log(weight)


@inline
def in_rows(weight: float, sums: Any, labels: int) -> float:
    """What the weight of the latest of so many labels counts for. `sums` is a record with WEIGHT_SUMS.

    Weights shrink if their geometric mean is above MOST_USUAL, and grow if their mean is below LEAST_USUAL.
    So a few heavy rows do not mute the rest, and a stretch of light ones stays light. The further out that
    mean, the nearer to 1 it is brought, so that there is no jump at the limits.
    """
    if weight != 1:
        sums["weight_excess"] += weight - 1
        sums["weight_logs"] += math.log(weight)
    if sums["weight_logs"] > labels * math.log(MOST_USUAL):
        usual = math.exp(sums["weight_logs"] / labels)
        weight = max(weight / usual * max(MOST_USUAL**2 / usual, 1.0), LIGHTEST)
    elif sums["weight_excess"] < labels * (LEAST_USUAL - 1) and weight < MOST_USUAL:
        usual = max(1 + sums["weight_excess"] / labels, LIGHTEST)
        weight = min(weight / usual * min(LEAST_USUAL**2 / usual, 1.0), MOST_USUAL)
    return min(weight, HEAVIEST)


@saved("weight_scale")
@part
class WeightScale(NamedTuple):
    sums: np.ndarray

    @staticmethod
    def new() -> "WeightScale":
        return WeightScale(scalars(**WEIGHT_SUMS))

    def state(self) -> State:
        return fields(self.sums)
