"""A series' size, range and sparsity."""

import math
from typing import NamedTuple

import numpy as np

from driftline.forecasting.local.inputs import ERROR, TRAIT, VALUE, Inputs, ratio
from driftline.jit import part
from driftline.state.tree import scalars

SPARSE = 0.5  # the share of zeros


@part
class Summary(NamedTuple):
    state: np.ndarray

    @staticmethod
    def new() -> "Summary":
        means = dict.fromkeys(["mean", "size", "zeros", "recent_zeros", "miss"], 0.0)
        return Summary(
            scalars(count=0, misses=0, zero_run=0, fractions=0, low=math.inf, high=-math.inf, **means)
        )

    def learn(self, value: float, miss: float, memory: float) -> None:
        """`miss` is the value less the usual one at its phase, or NaN."""
        state = self.state[0]
        state["count"] += 1
        rate = max(1 / state["count"], memory)
        state["mean"] += rate * (value - state["mean"])
        state["size"] += rate * (abs(value) - state["size"])
        state["low"], state["high"] = min(state["low"], value), max(state["high"], value)
        state["zeros"] += rate * ((value == 0) - state["zeros"])
        state["recent_zeros"] += max(rate, 0.15) * ((value == 0) - state["recent_zeros"])
        state["zero_run"] = state["zero_run"] + 1 if value == 0 else 0
        state["fractions"] += value != np.floor(value)
        if not math.isnan(miss):
            state["misses"] += 1
            state["miss"] += max(1 / state["misses"], memory / 4) * (abs(miss) - state["miss"])

    def capped(self, forecast: float) -> float:
        """At most the largest value, if zeros are many: there one lucky step makes a seasonal factor huge."""
        state = self.state[0]
        return min(forecast, state["high"]) if state["zeros"] > SPARSE else forecast

    def describe(self, inputs: Inputs) -> None:
        state = self.state[0]
        inputs.add(VALUE, 0.0)
        inputs.add(VALUE, state["mean"])
        inputs.add(VALUE, state["low"])
        inputs.add(VALUE, state["high"])
        inputs.add(ERROR, state["miss"])
        inputs.add(ERROR, ratio(state["size"], 10 * (1 - state["zeros"])))
        inputs.add(TRAIT, 3 * state["zeros"])
        inputs.add(TRAIT, 3 * state["recent_zeros"])
        inputs.add(TRAIT, state["zero_run"] * (1 - state["zeros"]))
        # Zeros among small counts are chance. Among other values they mean that something has stopped.
        inputs.add(TRAIT, 0.0 if state["fractions"] else 4 / math.sqrt(1 + abs(state["high"])))
        inputs.add(TRAIT, 1.0 if state["low"] < 0 else 0.0)
        inputs.add(TRAIT, 8 / (state["count"] + 2))
