"""The filters as a bank of experts on a class: extended Kalman filters on the logits of a softmax."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.cores.experts.covariance import CORRELATED, variance_at
from driftline.cores.experts.filters import KalmanFilters, Setting
from driftline.cores.experts.restarts import MEMBER_NAMES, TRACKERS, Restarts
from driftline.cores.likelihoods import Softmax
from driftline.cores.protocols import Example
from driftline.jit import part
from driftline.jit.lanes import WIDTH, Lanes, fma, load, spread, sqrt, store
from driftline.state.codec import State, saved

FLATTEST = 1e-4  # the least curvature, which keeps weights finite on separable data
SURPRISE = 0.03  # the share of a squared error added to the curvature, against overshooting
PROBIT = 0.15  # a logit of variance v is shrunk by 1 / sqrt(1 + PROBIT v)
PROBIT_RATE = 0.5
ABSURD_LOGIT = 1e6
MOST_ENTRIES = 32_768  # in all classes' covariances, 4 MB, past which they may share one


@saved("softmax_bank")
@part
class SoftmaxBank(NamedTuple):
    """It takes the first lanes of a mixture.

    The softmax's Hessian is diag(h) - hh' / sum(h), with h near the probabilities p. Let class k have error
    e_k = [k was seen] - p_k, logit variance v_k and damping d_k = 1 / (1 + h_k v_k), and let m = sum(h d). By
    Sherman and Morrison, the Newton step on all logits at once is d_k (e_k + h_k sum(e (1 - d)) / m) for
    class k, whose own covariance shrinks by h_k d_k (1 - h_k d_k / m).

    With `may_share`, many classes on wide rows share one covariance, which shrinks by the mean of those. That
    costs a few percent of log loss, and saves most of the time.
    """

    may_share: int  # 1 or 0
    filters: KalmanFilters
    restarts: Restarts
    probit_scale: Array  # per filter, the recent factor by which its variance shrinks its logits
    variances: Array  # scratch, by class and lane

    @staticmethod
    def new(features: int, classes: int, settings: list[Setting], may_share: bool = False) -> "SoftmaxBank":
        filters = KalmanFilters.new(features, classes, settings)
        return SoftmaxBank(
            int(may_share), filters, Restarts.new(), np.ones(WIDTH), np.zeros((classes, WIDTH))
        )

    def size(self) -> int:
        return TRACKERS + 1

    def names(self) -> Sequence[str]:
        return MEMBER_NAMES

    def predict(self, output: int, x: Array, members: Lanes, first: int) -> Lanes:
        return self.restarts.members(self.filters.predict(output, x) * load(self.probit_scale, 0))

    def coefficient(self, output: int, i: int, members: Lanes, first: int) -> Lanes:
        return self.restarts.members(load(self.filters.weights[output], i) * load(self.probit_scale, 0))

    def learn(self, softmax: Softmax, example: Example) -> float:
        self.filters.take(example.x)
        self.share_if_large(softmax)
        first, scale, modelled = softmax.first_modelled(), spread(0.0), 0
        for label in range(len(softmax.possible)):
            logit = variance = spread(0.0)
            if label >= first and softmax.possible[label]:
                if label < self.filters.covariances():
                    logit, variance = self.filters.fit(label, ABSURD_LOGIT)
                else:
                    logit, variance = self.filters.refit(label), load(self.variances, 0)
                scale, modelled = scale + 1.0 / sqrt(fma(variance, PROBIT, 1.0)), modelled + 1
            store(softmax.lanes, label, logit)
            store(self.variances, label, variance)
        # One factor for all classes, for only the differences between logits mean anything.
        scale, earlier = scale * (1 / modelled), load(self.probit_scale, 0)
        store(self.probit_scale, 0, fma(scale - earlier, PROBIT_RATE, earlier))
        for label in range(first, len(softmax.possible)):
            store(softmax.lanes, label, load(softmax.lanes, label) * scale)
        losses = softmax.log_losses(int(example.y))
        self.correct(softmax, int(example.y), example.weight, example.delay)
        self.restarts.update(losses * min(example.weight, 1.0), losses, self.filters, example.row)
        return math.inf

    def correct(self, softmax: Softmax, seen: int, weight: float, delay: int) -> None:
        mass = pull = spread(0.0)
        for label in range(len(softmax.possible)):
            if softmax.possible[label]:
                error, curvature, damping = self.slopes(softmax, label, seen, weight)
                mass = fma(curvature, damping, mass)
                pull = fma(error, 1.0 - damping, pull)
        inverse = 1.0 / mass
        shrinks, sharing = spread(0.0), 0
        # Backwards, because the first class's correction changes a shared covariance.
        for label in range(len(softmax.possible) - 1, softmax.first_modelled() - 1, -1):
            if softmax.possible[label]:
                error, curvature, damping = self.slopes(softmax, label, seen, weight)
                step, shrink = fma(curvature, pull * inverse, error) * damping, curvature * damping
                shrink = shrink * abs(1.0 - shrink * inverse)
                if label >= self.filters.covariances():
                    self.filters.move(label, step)
                    shrinks, sharing = shrinks + shrink, sharing + 1
                else:
                    self.filters.correct(label, step, (shrinks + shrink) * (1 / (sharing + 1)), delay)

    def share_if_large(self, softmax: Softmax) -> None:
        """Only features that have varied and possible classes count: the rest is spare room."""
        filters = self.filters
        if self.may_share and not filters.shared[0] and filters.covariance.size > MOST_ENTRIES * WIDTH:
            varying = 0
            for j in range(min(len(filters.z), CORRELATED) - 1):
                varying += filters.scaler.varies(j)
            filters.shared[0] = softmax.possible.sum() * variance_at(varying) > MOST_ENTRIES

    def slopes(self, softmax: Softmax, label: int, seen: int, weight: float) -> tuple[Lanes, Lanes, Lanes]:
        """One class's e, h and d."""
        p = load(softmax.lanes, label)
        error = (1.0 if label == seen else 0.0) - p
        curvature = fma(error * error, SURPRISE, p + FLATTEST) * weight
        return error * weight, curvature, 1.0 / fma(load(self.variances, label), curvature, 1.0)

    def reset(self) -> None:
        pass

    def state(self) -> State:
        return {"probit_scale": self.probit_scale}
