"""The recent rows that a network learns from, and the units in which it reads them."""

import math
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array, Ints
from driftline.cores.robust.outliers import limited
from driftline.cores.robust.scaler import Scaler
from driftline.jit import inline, part
from driftline.jit.matrices import Singles
from driftline.jit.prefetching import prefetch
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

CLIP = 3.0  # standard deviations, in the moments
SURVEYED = 1024  # the most rows that the moments are taken from
LARGEST = 1e15  # of a stored value, whose square must fit single precision
SOFTNESS = np.float32(1 / 9)


@inline
def squash(values: Singles, size: int) -> None:
    """Little changes within one unit of 0, and nothing stays beyond 3."""
    for i in range(size):
        values[i] /= np.sqrt(np.float32(1) + SOFTNESS * values[i] * values[i])


@saved("replay")
@part
class Replay(NamedTuple):
    """A ring of rows. A signal or feature gets the next free column once it has shown that it varies.

    Rows are kept in the units of that moment, and standardised as they are read, so that old and new agree.
    """

    inputs: Singles  # by row and column
    targets: Singles  # by row: what the loss needs to know
    sources: Ints  # per column: a feature's number, or -1 less a signal's
    origin: Array  # this and the next: from a source's units to the stored ones
    unit: Array
    centre: Singles  # this and the next: from those to standard ones
    inverse: Singles
    sums: Singles  # scratch
    counts: np.ndarray  # rows ever added; the first one that is still believed; columns in use

    @staticmethod
    def new(rows: int, columns: int, targets: int) -> "Replay":
        inputs, kept = (np.zeros((rows, width), np.float32) for width in (columns, targets))
        origin, unit = np.zeros((2, columns))
        centre, inverse = np.zeros((2, columns), np.float32)
        sources, sums = np.zeros(columns, np.int64), np.zeros((2, columns), np.float32)
        counts = scalars(rows=0, first=0, columns=0)
        return Replay(inputs, kept, sources, origin, unit, centre, inverse, sums, counts)

    def columns(self) -> int:
        return self.counts[0]["columns"]

    def size(self) -> int:
        return min(self.counts[0]["rows"] - self.counts[0]["first"], len(self.inputs))

    def place(self, age: int) -> int:
        """Where a row is. The newest has age 0."""
        return (self.counts[0]["rows"] - 1 - age) & (len(self.inputs) - 1)

    def admit(self, source: int, origin: float, unit: float) -> bool:
        """Give a source a column, if it has none and one is free."""
        columns = self.columns()
        if columns == len(self.sources):
            return False
        for column in range(columns):
            if self.sources[column] == source:
                return False
        self.sources[columns], self.origin[columns], self.unit[columns] = source, origin, unit
        self.inverse[columns] = 1.0
        self.counts[0]["columns"] += 1
        return True

    def gather(self, x: Array, signals: Array, scaler: Scaler, out: Singles) -> None:
        """A row in the stored units. A missing value is the usual one, or 0 in a sparse flag."""
        for column in range(self.columns()):
            source = self.sources[column]
            value = x[source] if source >= 0 else signals[-1 - source]
            if abs(value) < HUGE:
                out[column] = limited((value - self.origin[column]) * self.unit[column], LARGEST)
            elif source >= 0 and scaler.moments[source]["sparse"]:
                out[column] = limited(-self.origin[column] * self.unit[column], LARGEST)
            else:
                out[column] = self.centre[column]

    def standardise(self, stored: Singles, out: Singles) -> None:
        """The network reads the result once it is squashed."""
        for column in range(self.columns()):
            out[column] = (stored[column] - self.centre[column]) * self.inverse[column]

    def prefetch(self, place: int) -> None:
        width = self.inputs.shape[1]
        prefetch(self.inputs, place * width)
        prefetch(self.inputs, place * width + self.columns() - 1)
        prefetch(self.targets, place * self.targets.shape[1])

    def survey(self) -> None:
        """Move the standard units one step towards Huber's centre and scale of the rows."""
        size, columns, sums, squares = self.size(), self.columns(), self.sums[0], self.sums[1]
        count, clip = min(size, SURVEYED), np.float32(CLIP)
        for column in range(columns):
            sums[column] = squares[column] = 0.0
        for k in range(count):
            stored = self.inputs[self.place(k * size // count)]
            for column in range(columns):
                z = min(max((stored[column] - self.centre[column]) * self.inverse[column], -clip), clip)
                sums[column] += z
                squares[column] += z * z
        for column in range(columns):
            shift = sums[column] / count
            ratio = math.sqrt(max(squares[column] / count - shift * shift, 0.0))
            self.centre[column] += shift / self.inverse[column]
            if ratio > 1e-3:  # else it has not varied lately
                self.inverse[column] = min(self.inverse[column] / ratio, 1e3)

    def state(self) -> State:
        names = "inputs", "targets", "sources", "origin", "unit", "centre", "inverse"
        return {name: getattr(self, name) for name in names} | fields(self.counts)

    def fits(self, features: int, signals: int) -> bool:
        """Whether every index is in range. Python only."""
        rows, first, columns = (self.counts[name] for name in ("rows", "first", "columns"))
        counted = (first >= 0) & (first <= rows) & (columns >= 0) & (columns <= self.sources.shape[-1])
        used = np.arange(self.sources.shape[-1]) < columns
        return bool(counted.all() and ((self.sources >= -signals) & (self.sources < features))[used].all())
