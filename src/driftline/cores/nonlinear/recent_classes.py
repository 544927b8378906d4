"""Which classes have come lately."""

from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.jit import part
from driftline.jit.lanes import WIDTH, fma, load, spread, sqrt, store, where
from driftline.state.codec import State, saved

RATES = 0.5, 0.1, 0.02, 0.003  # of forgetting
UNSEEN = 0.5  # added to every count
SCALE_RATE = 0.01


@saved("recent_classes")
@part
class RecentClasses(NamedTuple):
    """A class's discounted counts, one rate to a lane. They tell of bursts, and of classes that take turns.

    With m the mean class's count, its signal is (count - m) / (count + m), over the usual size of that.
    """

    rates: Array  # 0 in the lanes past RATES, whose signals are then 0
    counts: Array  # by class and lane, as are the signals
    signals: Array
    squares: Array  # the usual square of each lane's signals
    labels: Array  # one number

    @staticmethod
    def new(classes: int) -> "RecentClasses":
        rates = np.r_[RATES, np.zeros(WIDTH - len(RATES))]
        counts, signals = np.full((classes, WIDTH), UNSEEN), np.zeros((classes, WIDTH))
        return RecentClasses(rates, counts, signals, np.zeros(WIDTH), np.zeros(1))

    def learn(self, possible: Array, seen: int, share: float) -> None:
        rates, mean, square, classes = load(self.rates, 0), spread(0.0), spread(0.0), 0
        for label in range(len(self.counts)):
            if possible[label]:
                counts = load(self.counts, label)
                counts = fma(UNSEEN - counts, rates * share, counts)
                counts = counts + where(rates > 0.0, share * (label == seen), 0.0)
                store(self.counts, label, counts)
                mean, classes = mean + counts, classes + 1
        mean = mean * (1 / classes)
        for label in range(len(self.counts)):
            if possible[label]:
                counts = load(self.counts, label)
                excess = (counts - mean) / (counts + mean)
                store(self.signals, label, excess)
                square = fma(excess, excess, square)
        self.labels[0] += share
        usual, rate = load(self.squares, 0), share * max(SCALE_RATE, 1 / self.labels[0])
        store(self.squares, 0, fma(fma(square, 1 / classes, 1e-6) - usual, rate, usual))
        scale = 1.0 / sqrt(load(self.squares, 0))
        for label in range(len(self.counts)):
            store(self.signals, label, load(self.signals, label) * scale)

    def state(self) -> State:
        lanes = {"counts": self.counts, "signals": self.signals, "squares": self.squares}
        return {name: array[..., : len(RATES)] for name, array in lanes.items()} | {"labels": self.labels}
