"""Sixteen random-walk Kalman filters, one to a vector lane, that all see the same row."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.cores.experts.covariance import CORRELATED, pair_at, sweep, sweep_each, variance_at
from driftline.cores.robust.scaler import Scaler
from driftline.jit import compiled, part
from driftline.jit.lanes import (
    WIDTH,
    Lanes,
    Mask,
    clip,
    fma,
    largest,
    load,
    only,
    spread,
    sqrt,
    store,
    total,
    where,
)
from driftline.state.codec import State, saved

LEVEL_PRIOR = 5.0
CEILING = 1e4  # on a variance that no data holds down, as along a duplicated column
ROUNDING = 1e-6  # how far below 0 it may leave a sound variance
SETTLED_BYTES = 1 << 24  # of many keys' covariances, copied at a time


class Setting(NamedTuple):
    prior: float  # each weight's variance at the start
    drift: float  # the variance that a row adds to each weight
    level_drift: float  # and further to the intercept
    loosest: float = 0.0  # a change of units may raise a weight's variance up to this


@saved("kalman_filters")
@part
class KalmanFilters(NamedTuple):
    """Each filter has, per output, an intercept and a weight per standardised feature.

    Variances are in units of the label's noise, so nothing depends on the label's scale. With weights w,
    covariance P and a row z, `fit` gives w'z and z'Pz, and `correct` sets
    w += step Pz and P += diag(drift) - shrink (Pz)(Pz)'.
    """

    scaler: Scaler
    prior: Array  # this and the next three: the fields of a Setting, by lane
    drift: Array
    level_drift: Array
    loosest: Array
    weights: Array  # (outputs, 1 + features, lanes)
    covariance: Array  # (outputs, entries, lanes)
    z: Array  # the row being learned, after a leading 1
    gain: Array  # covariance @ z, per output, for the correlated weights
    # Off the diagonal, the true covariance is covariance - pending pending'. That is applied while
    # the next row reads the matrix anyway, which halves the traffic to memory.
    pending: Array
    begun: Array  # per output, 1 once it has learned
    shared: Ints  # 1 once all outputs use the first one's covariance

    @staticmethod
    def new(features: int, outputs: int, lanes: list[Setting]) -> "KalmanFilters":
        size, (prior, drift, level_drift, loosest) = features + 1, np.array(lanes).T.copy()
        covariance = np.zeros((outputs, variance_at(features) + 1, WIDTH))
        covariance[:, [variance_at(i) for i in range(size)]] = prior
        covariance[:, 0] = LEVEL_PRIOR
        weights = np.zeros((outputs, size, WIDTH))
        gain, pending = np.zeros((2, outputs, min(size, CORRELATED), WIDTH))
        z, begun = np.zeros(size), np.zeros(outputs)
        z[0] = 1.0
        settings = prior, drift, level_drift, loosest
        return KalmanFilters(
            Scaler.new(features),
            *settings,
            weights,
            covariance,
            z,
            gain,
            pending,
            begun,
            np.zeros(1, np.int64),
        )

    def settle(self) -> None:
        stale = np.flatnonzero(self.pending.any(axis=(1, 2, 3)))
        for keys in np.array_split(stale, self.covariance.nbytes // SETTLED_BYTES + 1) if len(stale) else ():
            copies = [np.ascontiguousarray(array[keys]) for array in (self.covariance, self.pending)]
            covariances, pending = (array.reshape(-1, *array.shape[2:]) for array in copies)
            arguments = covariances, pending, np.zeros(pending.shape[1]), np.zeros(pending.shape[1:])
            compiled(sweep_each, *arguments)(*arguments)
            self.covariance[keys], self.pending[keys] = copies[0], 0.0

    def state(self) -> State:
        return {
            "weights": self.weights,
            "covariance": self.covariance,
            "begun": self.begun,
            "shared": self.shared,
        }

    def predict(self, output: int, x: Array) -> Lanes:
        weights = self.weights[output]
        prediction = load(weights, 0)
        for j in range(len(x)):
            prediction = fma(load(weights, j + 1), self.scaler.standard(j, x[j]), prediction)
        return prediction

    def take(self, x: Array) -> None:
        """Make x the row being learned."""
        changes = 0
        for j in range(len(x)):
            changes = self.scaler.take(j, x[j], changes)
            self.z[j + 1] = self.scaler.standard(j, x[j])
        for k in range(changes):
            j, shift, ratio = self.scaler.next_change(k, min(changes, CORRELATED))
            for output in range(self.covariances()):
                if self.begun[output]:
                    self.rebase(output, j + 1, shift, ratio)

    def covariances(self) -> int:
        return 1 if self.shared[0] else len(self.weights)

    def rebase(self, output: int, i: int, shift: float, ratio: float) -> None:
        """Change feature i's units, the old being shift + ratio * the new, and keep what was learned.

        The prior was stated in the old units, so the weight's variance is then brought back within bounds.
        """
        covariance, own = self.covariance[output], variance_at(i)
        size = min(len(self.z), CORRELATED) if i < CORRELATED else 0
        if size and self.has_pending(output):
            self.apply_pending(output)
        before = load(covariance, own)
        variance = before * (ratio * ratio)
        most = load(self.loosest, 0)
        most = where(before > most, before, most)
        # Where it is too large, observe the weight to be 0 with just the precision needed.
        shrink = where(variance > most, (variance - most) / (variance * variance), 0.0)
        root = sqrt(shrink)
        if size:
            pair = load(covariance, pair_at(i, 0))
            store(covariance, 0, fma(fma(before, shift, pair * 2.0), shift, load(covariance, 0)))
            for j in range(1, size):
                level = fma(load(covariance, pair_at(i, j)), shift, load(covariance, pair_at(j, 0)))
                store(covariance, pair_at(j, 0), level)
        for j in range(size):
            if j != i:
                pair, other = load(covariance, pair_at(i, j)) * ratio, variance_at(j)
                store(covariance, pair_at(i, j), pair)
                store(self.pending[output], j, pair * root)
                store(covariance, other, fma(-pair, pair * shrink, load(covariance, other)))
        if size:
            store(self.pending[output], i, variance * root)
        store(covariance, own, clip(variance, before, most))

        for user in range(output, len(self.weights) if self.shared[0] else output + 1):
            weights = self.weights[user]
            weight = load(weights, i)
            step = -(weight * shrink) * ratio
            store(weights, 0, fma(weight, shift, load(weights, 0)))
            store(weights, i, fma(variance, step, weight * ratio))
            for j in range(size):
                if j != i:
                    store(weights, j, fma(load(covariance, pair_at(i, j)), step, load(weights, j)))

    def has_pending(self, output: int) -> bool:
        size = spread(0.0)
        for i in range(self.pending.shape[1]):
            size = size + abs(load(self.pending[output], i))
        return total(size) > 0

    def gain_at(self, output: int, i: int) -> Lanes:
        if i < CORRELATED:
            return load(self.gain[output], i)
        return load(self.covariance[output], variance_at(i)) * self.z[i]

    def apply_pending(self, output: int) -> None:
        sweep(self.covariance[output], self.pending[output], self.z, self.gain[output])

    def fit(self, output: int, absurd: float = math.inf) -> tuple[Lanes, Lanes]:
        """Each filter's prediction for the row being learned, and its variance. Once before `correct`.

        A filter starts again if its prediction is `absurd`, or rounding has left its covariance indefinite.
        """
        z, weights = self.z, self.weights[output]
        self.apply_pending(output)
        prediction = variance = spread(0.0)
        for i in range(len(z)):
            prediction = fma(load(weights, i), z[i], prediction)
            variance = fma(self.gain_at(output, i), z[i], variance)
        harm = where(abs(prediction) > absurd, 1.0, -variance)
        if largest(harm) > ROUNDING:
            self.discard(output, harm > ROUNDING)
        return prediction, where(variance > 0.0, variance, 0.0)

    def discard(self, output: int, broken: Mask) -> None:
        for user in range(output, len(self.weights) if self.shared[0] else output + 1):
            for i in range(len(self.z)):
                store(self.weights[user], i, where(broken, 0.0, load(self.weights[user], i)))
        for i in range(len(self.gain[output])):
            store(self.gain[output], i, where(broken, 0.0, load(self.gain[output], i)))
        for lane in range(WIDTH):
            if total(where(broken & only(lane), 1.0, 0.0)):
                self.forget(output, lane)

    def refit(self, output: int) -> Lanes:
        """The first half of `fit`, for a further output of a shared covariance."""
        z, weights = self.z, self.weights[output]
        even, odd = load(weights, 0), spread(0.0)
        for i in range(1, len(z) - 1, 2):
            odd, even = fma(load(weights, i), z[i], odd), fma(load(weights, i + 1), z[i + 1], even)
        if len(z) % 2 == 0:
            odd = fma(load(weights, len(z) - 1), z[len(z) - 1], odd)
        return even + odd

    def move(self, output: int, step: Lanes) -> None:
        """The step of `correct`, for a further output of a shared covariance. It comes before the first's."""
        weights = self.weights[output]
        for i in range(len(self.z)):
            store(weights, i, fma(self.gain_at(0, i), step, load(weights, i)))

    def correct(self, output: int, step: Lanes, shrink: Lanes, delay: int) -> None:
        """weights += step * gain; covariance -= shrink * gain gain'; then let the weights drift.

        They drift more slowly when labels are late: what is fleeting is gone before it can be used.
        """
        weights, covariance = self.weights[output], self.covariance[output]
        self.begun[output] = 1.0
        pending, root, drift = self.pending[output], sqrt(shrink), load(self.drift, 0) / (delay + 1)
        for i in range(len(self.z)):
            gain = self.gain_at(output, i)
            store(weights, i, fma(gain, step, load(weights, i)))
            own, entry = gain * root, variance_at(i)
            if i < CORRELATED:
                store(pending, i, own)
            variance = fma(-own, own, load(covariance, entry))
            if i == 0:
                variance = variance + where(variance < CEILING, load(self.level_drift, 0) / (delay + 1), 0.0)
            if i == 0 or self.scaler.varies(i - 1):
                variance = where(variance < CEILING, variance + drift, variance)
            store(covariance, entry, variance)

    def restart(self, lane: int, mixture: Lanes) -> None:
        """Start a lane afresh, from a weighted mean of the lanes' weights."""
        for output in range(len(self.weights)):
            weights = self.weights[output]
            for i in range(len(self.z)):
                weights[i, lane] = total(load(weights, i) * mixture)
        for output in range(self.covariances()):
            self.forget(output, lane)

    def forget(self, output: int, lane: int) -> None:
        """Put a lane's covariance back to its prior."""
        covariance, pending = self.covariance[output], self.pending[output]
        for entry in range(variance_at(len(pending) - 1)):
            covariance[entry, lane] = 0.0
        for i in range(len(pending)):
            pending[i, lane] = 0.0
        for i in range(len(self.z)):
            covariance[variance_at(i), lane] = self.prior[lane] if i else LEVEL_PRIOR
