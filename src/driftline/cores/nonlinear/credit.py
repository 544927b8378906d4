"""How much of a correction to apply, judged on the corrections that were really offered."""

from typing import NamedTuple

import numpy as np

from driftline.jit import part
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

SLOW, SLOW_PRIOR = 0.002, 2.0  # the rate of forgetting, and the curvature that the prior is worth
QUICK, QUICK_PRIOR = 0.02, 30.0
CHANCE = 1.5  # times the curvature: three times the squared pull of a useless correction
MOST = 1.3  # weight decay leaves a correction too small
USEFUL = 0.04  # a correction that saves this share of the loss deserves all the practice that it can get
FAILURE = 40.0  # in log-likelihood


@saved("credit")
@part
class Credit(NamedTuple):
    """A share b of a row's correction lowers the loss by about b pull - b^2 curvature / 2.

    The slow share maximises the discounted sum of that, and a quick one what the slow one leaves. A CUSUM
    of the slow share's harm tells when the data has changed under the correction, and since when.
    """

    sums: np.ndarray

    @staticmethod
    def new() -> "Credit":
        sums = dict.fromkeys(("pull", "curvature", "quick_pull", "quick_curvature", "gain", "loss"), 0.0)
        return Credit(scalars(share=0.0, harm=0.0, harmful_rows=0, **sums))

    def share(self) -> float:
        return self.sums[0]["share"]

    def usefulness(self) -> float:
        """From 0 to 1."""
        sums = self.sums[0]
        return min(sums["gain"] / (USEFUL * sums["loss"]), 1.0) if sums["gain"] > 0 else 0.0

    def learn(self, pull: float, curvature: float, loss: float) -> None:
        sums = self.sums[0]
        slow = min(max(sums["pull"] / (sums["curvature"] + SLOW_PRIOR), 0.0), MOST)
        gain = slow * (pull - slow * curvature / 2)
        sums["gain"] += SLOW * (gain - sums["gain"])
        sums["loss"] += SLOW * (loss - sums["loss"])
        sums["harm"] = max(sums["harm"] - gain, 0.0)
        sums["harmful_rows"] = sums["harmful_rows"] + 1 if sums["harm"] > 0 else 0

        sums["pull"] += pull - SLOW * sums["pull"]
        sums["curvature"] += curvature - SLOW * sums["curvature"]
        slow = sums["pull"] / (sums["curvature"] + SLOW_PRIOR)
        sums["quick_pull"] += pull - slow * curvature - QUICK * sums["quick_pull"]
        sums["quick_curvature"] += curvature - QUICK * sums["quick_curvature"]
        quick = sums["quick_pull"] / (sums["quick_curvature"] + QUICK_PRIOR)
        sums["share"] = min(max(slow + quick, 0.0), MOST)

    def significance(self) -> float:
        """From 0 to 1. As in James and Stein's estimator, a pull that chance could give earns no share."""
        sums = self.sums[0]
        square = sums["pull"] ** 2 + sums["quick_pull"] ** 2
        return max(1 - CHANCE * sums["curvature"] / (square + 1e-9), 0.0)

    def has_failed(self) -> bool:
        return self.sums[0]["harm"] > FAILURE

    def start_again(self) -> int:
        """Forget the record, and return how many rows ago the harm began."""
        sums = self.sums[0]
        rows, sums["harmful_rows"] = max(sums["harmful_rows"], 0), 0
        sums["share"] = sums["harm"] = sums["pull"] = sums["curvature"] = 0.0
        sums["quick_pull"] = sums["quick_curvature"] = 0.0
        return rows

    def state(self) -> State:
        return fields(self.sums)
