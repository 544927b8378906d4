"""Learning what a stream's shocks are like, where the limits on errors take each for an outlier.

A shock is a move of the label that is far larger than usual and was not forecast. If shocks tend to last, the
last label stands in for the model until that has caught up. If they come and go, and keep coming, their
mean belongs in the forecast.
"""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE
from driftline.cores.robust.outliers import limited
from driftline.jit import part
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

SHOCK, JUMP = 8.0, 20.0  # usual moves. The filters keep up with less than a JUMP by themselves.
UP, DOWN = 1.2, 1.2**-0.25  # so the usual move is exceeded one time in five
WARM_UP = 16
GROWTH = 3.0  # a shock counts for at most so many of the last of its kind
LASTING_RATE = 0.15
CATCHING_UP = 0.1  # the rate of the mean squared errors since a shock
CAUGHT_UP = 2.0  # the model's, over the last label's
SWITCHING = 500  # rows since a lasting shock
SPIKE_RATE = 0.001
FEWEST_SPIKES = 2.5
REPAYING = 0.2  # the share of the forecasts' shortfall that is made up in one mean gap between spikes
LONGEST_GAP = 8.0  # mean gaps without a spike, after which they are over
ERROR_CODE = 1000.0  # usual moves


@saved("jumps")
@part
class Jumps(NamedTuple):
    """`lasting` is the share of jumps that were still there a row later, and `largest` is of those."""

    past: np.ndarray

    @staticmethod
    def new() -> "Jumps":
        sums = dict.fromkeys(("lasting", "largest", "model_square", "last_square", "share"), 0.0)
        return Jumps(scalars(open=0, count=0, following=0, rises=0, falls=0, since=0, **sums))

    def share(self) -> float:
        """Of the last label in the next forecast."""
        return self.past[0]["share"]

    def begin(self, size: float) -> None:
        past = self.past[0]
        past["open"], past["following"] = 1, 0
        past["share"] = past["lasting"] if past["lasting"] > 0.5 and size < GROWTH * past["largest"] else 0.0

    def alternate(self) -> bool:
        """Whether the label has lately been switching between levels."""
        past = self.past[0]
        return min(past["rises"], past["falls"]) > 0 and past["since"] < SWITCHING and past["lasting"] > 0.5

    def is_open(self) -> bool:
        return self.past[0]["open"] > 0

    def judge(self, shock: float, lasted: bool) -> None:
        """On the row after a jump."""
        past, size = self.past[0], abs(shock)
        past["open"] = 0
        if lasted:
            past["rises"], past["falls"], past["since"] = (
                past["rises"] + (shock > 0),
                past["falls"] + (shock < 0),
                0,
            )
        past["count"] += 1
        past["lasting"] += max(LASTING_RATE, 1 / past["count"]) * (lasted - past["lasting"])
        past["largest"] = max(past["largest"], size) if lasted else past["largest"]
        past["following"], past["share"] = lasted and past["lasting"] > 0.5, 0.0
        past["model_square"], past["last_square"] = size * size / 16, 0.0

    def follow(self, error: float, move: float) -> None:
        past = self.past[0]
        past["since"] = 0 if 2 * abs(move) > past["largest"] else past["since"] + 1
        if past["following"]:
            past["model_square"] += CATCHING_UP * (error * error - past["model_square"])
            past["last_square"] += CATCHING_UP * (move * move - past["last_square"])
            past["following"] = past["model_square"] > CAUGHT_UP * past["last_square"] + 1 / HUGE
            behind = past["last_square"] / past["model_square"] if past["following"] else 1.0
            past["share"] = 1 - behind

    def state(self) -> State:
        return fields(self.past)


@saved("spikes")
@part
class Spikes(NamedTuple):
    """Discounted sums over the rows, and over the parts of passing shocks that the model ignored.

    A running mean of rare spikes lags, so forecasts would add up to too little. They make up what is `owed`.
    """

    sums: np.ndarray

    @staticmethod
    def new() -> "Spikes":
        return Spikes(scalars(rows=0.0, count=0.0, total=0.0, size=0.0, last=0.0, owed=0.0, gap=0))

    def mean(self) -> float:
        sums = self.sums[0]
        recur = sums["count"] > FEWEST_SPIKES and sums["gap"] * sums["count"] < LONGEST_GAP * sums["rows"]
        if not (recur and 2 * abs(sums["total"]) > sums["size"]):
            return 0.0
        repaid = limited(REPAYING * sums["count"] * sums["owed"], abs(sums["total"]))
        return (sums["total"] + repaid) / sums["rows"]

    def pass_row(self) -> None:
        sums = self.sums[0]
        kept = 1 - SPIKE_RATE if sums["count"] > 0.01 else 0.0
        sums["owed"] = kept * (sums["owed"] - self.mean())
        sums["count"] *= kept
        sums["total"] *= kept
        sums["size"] *= kept
        sums["rows"] += 1 - SPIKE_RATE * sums["rows"]
        sums["gap"] += 1

    def add(self, excess: float) -> None:
        """Nothing vouches for the size of the first, so the second counts for both."""
        sums = self.sums[0]
        size = min(abs(excess), GROWTH * sums["last"]) * (2 if sums["size"] == 0 else 1)
        sums["count"] += 1
        sums["total"] += math.copysign(size, excess)
        sums["owed"] += math.copysign(size, excess)
        sums["size"] += size
        sums["last"], sums["gap"] = abs(excess), 0

    def state(self) -> State:
        return fields(self.sums)


@saved("shocks")
@part
class Shocks(NamedTuple):
    jumps: Jumps
    spikes: Spikes
    past: np.ndarray  # the last label, usual move and range; the last shock, and its ignored part

    @staticmethod
    def new() -> "Shocks":
        return Shocks(
            Jumps.new(),
            Spikes.new(),
            scalars(labels=0, y=0.0, usual=0.0, low=HUGE, high=-HUGE, shock=0.0, excess=0.0),
        )

    def bounded(self, forecast: float, baseline: float) -> float:
        """Between levels the trackers overshoot, so only features may then lead beyond the labels seen."""
        past = self.past[0]
        if not self.jumps.alternate():
            return forecast
        margin = GROWTH * past["usual"]
        return min(max(forecast, min(past["low"], baseline) - margin), max(past["high"], baseline) + margin)

    def adjusted(self, forecast: float) -> float:
        share = self.jumps.share()
        return forecast + share * (self.past[0]["y"] - forecast) if share > 0 else forecast

    def learn(self, y: float, forecast: float, tame_y: float, delay: int) -> None:
        """`forecast` is the one before it was adjusted. A late label cannot stand in for the model."""
        past = self.past[0]
        move, error, shock = y - past["y"], y - forecast, past["shock"]
        past["labels"] += 1
        past["y"], past["shock"] = y, 0.0
        past["low"], past["high"] = min(past["low"], y), max(past["high"], y)
        self.spikes.pass_row()
        if shock != 0:
            lasted = 2 * abs(move) < abs(shock)
            if self.jumps.is_open():
                self.jumps.judge(shock, lasted)
            if not lasted and 0 < abs(past["excess"]) < ERROR_CODE * past["usual"]:
                self.spikes.add(past["excess"])
        elif past["labels"] > WARM_UP and SHOCK * past["usual"] < abs(move) < 2 * abs(error):
            past["shock"], past["excess"] = move, y - tame_y
            if abs(move) > JUMP * past["usual"] and not delay:
                self.jumps.begin(abs(move))
        self.jumps.follow(error, move)
        if past["usual"] == 0 or past["labels"] <= 2:
            past["usual"] = abs(move) if past["labels"] > 1 else 0.0
        elif past["labels"] <= WARM_UP:  # wider steps, to find the scale
            past["usual"] = min(max(abs(move), past["usual"] / 2), past["usual"] * 4)
        else:
            past["usual"] = max(past["usual"] * (UP if abs(move) > past["usual"] else DOWN), 1 / HUGE)

    def state(self) -> State:
        return fields(self.past)
