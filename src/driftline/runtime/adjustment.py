"""What a job does to a core's forecast of a number, from what is generally true of series."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array
from driftline.jit import part
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

NEVER = 2**62
MEAN_RATE, NOISE_RATE = 0.01, 0.05
FREEDOM = 4.0
LEAST_SURE, PRIOR, SURE, SUREST = -6.0, -1.0, 9.0, 30.0  # log odds on the core
RARE, STOPPED = 0.3, 0.005  # where zeros were rare, a run of them as unlikely as this means a stop
MOSTLY_ZEROS, BEYOND_LUCK = 0.4, 6.0  # a share of the labels; log odds
CLOSED = 9.0  # the log of the odds against so many zeros by chance


@saved("adjustment")
@part
class Adjustment(NamedTuple):
    """Three corrections. Each uses only the labels that a delay has let through.

    Floor: a target that has never been negative is not forecast below 0.

    Shrinkage: a short or patternless history is best forecast by its mean m, which the core's many weights
    only blur. The forecast is m + w (core - m), where w is the core's posterior probability against the mean.
    Each has Student errors with n degrees of freedom and the forecast's own scale s, so a label adds
    (n + 1) / 2 log((n s^2 + (y - m)^2) / (n s^2 + (y - core)^2)) to the log odds, which are bounded.
    Among many zeros that favours whichever forecast is lower, so there the core has to win by far.

    Closing: if the target has been 0 whenever some feature had some value, as on the days that a shop is
    shut, that value means 0. The core is spared those rows, since no linear model can multiply by zero.
    """

    floor_after: int  # so many labels
    shapes: int  # 1 for shrinkage and closing
    labels: Array  # a ring of those that the delay holds back; NaN for none
    closing_values: Array  # for each feature
    closing_evidence: Array
    past: np.ndarray

    @staticmethod
    def new(features: int, delay: int, floor_after: int, shapes: bool) -> "Adjustment":
        past = scalars(
            labels=0,
            negative=0,
            y=0.0,
            mean=0.0,
            noise=0.0,
            log_odds=PRIOR,
            share=0.5,
            stops=0,
            chances=0,
            zeros=0,
            run=0,
        )
        values, evidence = np.zeros((2, features * shapes))
        return Adjustment(floor_after, int(shapes), np.full(delay + 1, np.nan), values, evidence, past)

    def floor(self) -> float:
        past = self.past[0]
        return 0.0 if past["labels"] >= self.floor_after and not past["negative"] else -math.inf

    def share(self) -> float:
        return self.past[0]["share"] if self.shapes else 1.0

    def mean(self) -> float:
        """Of the labels, or 0 for as long as they have stopped."""
        past = self.past[0]
        if past["run"] < 3:
            return past["mean"]
        before = (past["zeros"] - past["run"] + 0.5) / (past["labels"] + 2 - past["run"])
        return 0.0 if before < RARE and before ** past["run"] < STOPPED else past["mean"]

    def shrunk(self, forecast: float) -> float:
        mean = self.mean()
        return forecast if self.share() == 1 else mean + self.share() * (forecast - mean)

    def is_closed(self, x: Array) -> bool:
        closed = False
        for j in range(len(self.closing_values) if self.past[0]["stops"] else 0):
            closed |= (self.closing_evidence[j] > CLOSED) & (x[j] == self.closing_values[j])
        return closed

    def apply(self, forecast: float, closed: bool) -> float:
        return 0.0 if closed else max(self.shrunk(forecast), self.floor())

    def learn(self, step: int, label: float, x: Array, forecast: float) -> None:
        """Queue a step's label. `x` and the core's `forecast` are of the step that has now fallen due."""
        past, size = self.past[0], len(self.labels)
        self.labels[step % size] = label
        y = self.labels[(step + 1) % size]
        if not abs(y) < HUGE:
            return
        if self.shapes:
            if not (y == 0 and self.is_closed(x)):
                self.weigh(y, forecast)
            self.watch_zeros(x, y)
        past["labels"] += 1
        past["negative"] |= y < 0
        past["y"] = y

    def weigh(self, y: float, forecast: float) -> None:
        past = self.past[0]
        scored = past["labels"] - len(self.labels) + 1  # else no label preceded the forecast
        if scored > 0:
            ours, theirs = (y - max(forecast, self.floor())) ** 2, (y - self.mean()) ** 2
            made = (y - self.apply(forecast, False)) ** 2
            past["noise"] += max(NOISE_RATE, 1 / scored) * (made - past["noise"])
            usual = FREEDOM * past["noise"]
            if usual > 0 and (past["log_odds"] < SUREST or ours > theirs):
                evidence = (FREEDOM + 1) / 2 * math.log((usual + theirs) / (usual + ours))
                past["log_odds"] = odds = min(max(past["log_odds"] + evidence, LEAST_SURE), SUREST)
                past["share"] = 1.0 if odds > SURE else 1 / (1 + math.exp(-odds))
                if odds < BEYOND_LUCK and past["zeros"] > MOSTLY_ZEROS * past["labels"]:
                    past["share"] = 0.0
        past["mean"] += max(MEAN_RATE, 1 / (past["labels"] + 1)) * (y - past["mean"])

    def watch_zeros(self, x: Array, y: float) -> None:
        """Only a zero that follows something else is evidence, since zeros tend to come in runs."""
        past = self.past[0]
        past["chances"] += past["y"] != 0
        past["zeros"] += y == 0
        past["run"] = past["run"] + 1 if y == 0 else 0
        if y != 0:
            for j in range(len(x) if past["stops"] else 0):
                if x[j] == self.closing_values[j]:
                    self.closing_evidence[j] = 0.0
        elif past["y"] != 0:
            past["stops"] += 1
            surprise = math.log((past["chances"] + 2) / (past["stops"] + 1))
            for j in range(len(x)):
                if self.closing_evidence[j] == 0 and not math.isnan(x[j]):
                    self.closing_values[j] = x[j]
                if x[j] == self.closing_values[j]:
                    self.closing_evidence[j] += surprise

    def state(self) -> State:
        closing = {"closing_values": self.closing_values, "closing_evidence": self.closing_evidence}
        return {"waiting": self.labels, **closing, **fields(self.past)}


@part
class NoAdjustment(NamedTuple):
    """For forecasts that are not of a number."""

    def floor(self) -> float:
        return -math.inf

    def is_closed(self, x: Array) -> bool:
        return False

    def apply(self, forecast: float, closed: bool) -> float:
        return forecast

    def learn(self, step: int, label: float, x: Array, forecast: float) -> None:
        pass
