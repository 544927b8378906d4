"""When a costly layer is worth running."""

from typing import NamedTuple

import numpy as np

from driftline.jit import part
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

FIRST_SHIFT, SHIFT, REST = 4096, 512, 3584  # in labels
FORGET = 0.0005
WORTHWHILE = 0.004  # of the loss


@saved("duty")
@part
class Duty(NamedTuple):
    """A layer works in shifts. After one, it rests unless it has lately saved enough of the loss."""

    sums: np.ndarray  # labels `left` in this shift, or less than 0 by those left in this rest

    @staticmethod
    def new() -> "Duty":
        return Duty(scalars(left=FIRST_SHIFT, saved=0.0, loss=0.0))

    def is_resting(self) -> bool:
        return self.sums[0]["left"] < 0

    def record(self, loss: float, loss_without: float) -> None:
        sums = self.sums[0]
        sums["saved"] += loss_without - loss - FORGET * sums["saved"]
        sums["loss"] += loss - FORGET * sums["loss"]

    def count_label(self) -> None:
        sums = self.sums[0]
        rested = self.is_resting()
        sums["left"] += 1 if rested else -1
        if sums["left"] == 0:
            sums["left"] = SHIFT if rested or sums["saved"] > WORTHWHILE * sums["loss"] else -REST

    def state(self) -> State:
        return fields(self.sums)
