"""The inputs that mean the same in every panel: where each filter writes them, and their scaling."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.jit import compiled, inline, part
from driftline.jit.matrices import Singles

# The kinds of input, in the order in which they lie:
DEPARTURE = 0  # a forecast that the networks may weigh, given as its difference from the base
CANDIDATE = 1  # such a forecast itself
VALUE = 2  # another number on the scale of the target
CHANGE = 3  # a difference of such numbers
ERROR = 4  # a mean absolute error
TRAIT = 5  # a pure number

# How many of each kind each filter writes. Any change to the inputs needs pretraining/train.py run again.
COUNTS = {
    "regression": (0, 2, 2, 1, 1, 4),
    "smoothing": (0, 19, 19, 6, 21, 19),
    "autoregression": (0, 1, 0, 0, 1, 0),
    "anniversaries": (7, 3, 0, 5, 3, 9),
}
_COUNTS = np.array(list(COUNTS.values())).T
_STARTS = (np.cumsum(_COUNTS) - _COUNTS.ravel()).reshape(_COUNTS.shape)
CANDIDATES, WIDTH = int(_COUNTS[:VALUE].sum()), int(_COUNTS.sum())
# The inputs that stray far only on rare days: the smoothers' own forecasts, and the anniversaries'.
TELLTALES = np.r_[
    : _COUNTS[DEPARTURE].sum(),
    _STARTS[CANDIDATE, 1] + np.arange(9),
    _STARTS[CANDIDATE, 3] : CANDIDATES,
    _STARTS[CHANGE, 3],
]
LARGEST = 100.0  # in scales


@part
class Inputs(NamedTuple):
    """One filter's share of a table with a row per request. NaN stands for unknown."""

    table: Array  # flat
    starts: Ints  # per kind
    cursors: Ints

    @staticmethod
    def of(table: Array, filter: str) -> "Inputs":
        starts = _STARTS[:, list(COUNTS).index(filter)]
        return Inputs(table.reshape(-1), starts.copy(), starts.copy())

    def begin(self, request: int) -> None:
        for kind in range(TRAIT + 1):
            self.cursors[kind] = request * WIDTH + self.starts[kind]

    def add(self, kind: int, value: float) -> None:
        self.table[self.cursors[kind]] = value
        self.cursors[kind] += 1


def standardise(table: Array, bases: Array, scales: Array, out: Singles) -> None:
    """Measure all from the base and in scales. Unknown inputs become 0."""
    arguments = table, bases, scales, np.cumsum([0, *_COUNTS.sum(axis=1)]), out
    compiled(_standardise, *arguments)(*arguments)


def _standardise(table: Array, bases: Array, scales: Array, bounds: Ints, out: Singles) -> None:
    for request, row in enumerate(table):
        base, scale, target = bases[request], scales[request], out[request]
        errors = row[bounds[ERROR] : bounds[TRAIT]]
        for i in range(len(errors)):
            errors[i] = 4 * (errors[i] - scale) / (errors[i] + scale)
        factor = 1 / scale
        for i in range(WIDTH):
            value = row[i] - base if bounds[CANDIDATE] <= i < bounds[CHANGE] else row[i]
            value *= factor if i < bounds[ERROR] else 1.0
            target[i] = clipped(value, LARGEST) if value == value else 0.0


@inline
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@inline
def ratio(above: float, below: float) -> float:
    return above / below if below > 0 else math.nan
