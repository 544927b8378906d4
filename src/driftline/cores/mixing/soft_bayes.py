"""A weighted mean of a few forecasts of a class."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.jit import part
from driftline.state.codec import State, saved

FIRST_RATE, LAST_RATE, SLOWING = 0.5, 0.1, 6.0  # between them, the rate is SLOWING / sqrt(labels)
RETURNING = 2e-4  # the share by which a label moves the weights back to the prior


@saved("soft_bayes")
@part
class SoftBayes(NamedTuple):
    """Each weight moves a little towards its Bayesian posterior (Orseau, Lattimore and Legg, 2017).

    Bayes's rule would settle on the best forecast; this finds the best mean of them, which is never much
    surer of a wrong class than the most careful forecast that has earned some weight.
    """

    prior: Array
    weights: Array
    labels: Array  # one number

    @staticmethod
    def new(prior: Sequence[float]) -> "SoftBayes":
        return SoftBayes(np.array(prior), np.array(prior), np.zeros(1))

    def mix(self, forecasts: Array, label: int) -> float:
        """One class's probability. Each forecast is a row."""
        mixed = mass = 0.0
        for i in range(len(self.weights)):
            mixed, mass = mixed + self.weights[i] * forecasts[i, label], mass + self.weights[i]
        return mixed / mass

    def learn(self, forecasts: Array, seen: int, share: float) -> None:
        self.labels[0] += share
        rate = share * min(max(SLOWING / math.sqrt(self.labels[0]), LAST_RATE), FIRST_RATE)
        inverse = 1 / self.mix(forecasts, seen)
        for i in range(len(self.weights)):
            self.weights[i] *= 1 + rate * (forecasts[i, seen] * inverse - 1)
            self.weights[i] += share * RETURNING * (self.prior[i] - self.weights[i])

    def state(self) -> State:
        return {"weights": self.weights, "labels": self.labels}
