"""The classifier's last layer: what the nearest rows and the latest labels add to a forecast."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.cores.classification import Classification
from driftline.cores.likelihoods import to_probabilities
from driftline.cores.mixing.soft_bayes import SoftBayes
from driftline.cores.mixing.stacker import KalmanStacker
from driftline.cores.nonlinear.duty import Duty
from driftline.cores.nonlinear.neighbours import Neighbours
from driftline.cores.nonlinear.recent_classes import RATES, RecentClasses
from driftline.cores.robust.scaler import Scaler
from driftline.cores.tickets import TicketView
from driftline.jit import part
from driftline.jit.lanes import WIDTH, fma, load, log, spread, store
from driftline.state.codec import ByLane, Roles, State, saved

START = 64  # labels before the first refined forecast
COUNTS = tuple(f"count at rate {rate}" for rate in RATES)
# Each further signal is scale * log(floor + measure). A measure with a floor is relative to the best class.
MEASURES = {  # the scale and the floor
    "probability": (0.35, 1e-13),
    "nearest row": (2.0, 0.0),
    "broad density": (1.0, 1e-2),
    "narrow density": (0.5, 1e-3),
    "nearness of the mean": (2.0, 0.0),
}
SIGNALS = (*COUNTS, *MEASURES)
PROBABILITY, NEAREST, BROAD, NARROW, MEAN, USED = range(len(COUNTS), len(SIGNALS) + 1)
STACKER_PRIOR, STACKER_DRIFT, SURPRISE = 1.0, 5e-5, 0.03

GIVEN, STACKED, BASELINE = range(3)  # the forecasts that are pooled
POOL_PRIOR = 0.35, 0.45, 0.2


class Label(NamedTuple):
    seen: int
    share: float  # its weight, up to 1
    delay: int


@saved("refinement_cache")
@part
class RefinementCache(NamedTuple):
    """What refined probabilities were made of, by ticket."""

    pooled: Array  # by forecast and class
    signals: Array  # by class and lane

    @staticmethod
    def new(slots: int, classes: int) -> "RefinementCache":
        return RefinementCache(np.zeros((slots, len(POOL_PRIOR), classes)), np.zeros((slots, classes, WIDTH)))

    def is_filled(self, slot: int) -> bool:
        return self.pooled.shape[2] > 0 and self.pooled[slot, GIVEN, 0] > 0

    def lane_names(self) -> Sequence[str]:
        return SIGNALS

    def state(self) -> State:
        return {"pooled": self.pooled, "signals": ByLane(self.signals)}


@part
class Refinement(NamedTuple):
    """A stacker adds w'signals to each class's logit, with one w for all classes, so it learns fast.

    The result is pooled with the forecast as it was given, and with the baseline, which cannot have been
    carried away by recent rows. With no classes, this part does nothing.
    """

    neighbours: Neighbours
    recent: RecentClasses
    stacker: KalmanStacker
    pool: SoftBayes
    duty: Duty
    scales: Array  # this and the next: of MEASURES, by lane
    floors: Array

    @staticmethod
    def new(features: int, classes: int, room: int) -> "Refinement":
        """`room` is for each class's rows."""
        scales, floors = np.zeros(WIDTH), np.ones(WIDTH)
        scales[PROBABILITY:USED], floors[PROBABILITY:USED] = zip(*MEASURES.values())
        parts = Neighbours.new(features, classes, room), RecentClasses.new(classes)
        mixers = KalmanStacker.new(STACKER_PRIOR), SoftBayes.new(POOL_PRIOR)
        return Refinement(*parts, *mixers, Duty.new(), scales, floors)

    def classes(self) -> int:
        return self.recent.counts.shape[-2]

    def forecast(self, ticket: TicketView, cache: RefinementCache, scaler: Scaler) -> None:
        """Refine the ticket's value."""
        if self.classes() == 0:
            return
        value, pooled, signals = ticket.value, cache.pooled[ticket.slot], cache.signals[ticket.slot]
        if self.recent.labels[0] < START or self.duty.is_resting():
            pooled[GIVEN, 0] = 0.0
            return
        for label in range(len(value)):
            pooled[GIVEN, label], pooled[BASELINE, label] = value[label], ticket.baseline[label]
        self.neighbours.take(ticket.x, scaler)
        self.describe(value, signals)
        self.stack(pooled, signals)
        for label in range(len(value)):
            value[label] = self.pool.mix(pooled, label)

    def describe(self, value: Array, signals: Array) -> None:
        """Write the signals of each class that is possible."""
        nearest = likeliest = 0.0
        for label in range(len(value)):
            store(signals, label, spread(0.0))
            if value[label] > 0:
                own, near = signals[label], self.neighbours.nearness(label)
                own[PROBABILITY], own[NEAREST], own[MEAN] = value[label], near.nearest, near.mean
                own[BROAD], own[NARROW] = near.broad, near.narrow
                nearest, likeliest = max(nearest, near.nearest), max(likeliest, value[label])
        for label in range(len(value)):
            if value[label] > 0:
                own = signals[label]
                own[PROBABILITY] /= likeliest
                own[BROAD] /= nearest**4
                own[NARROW] /= nearest**12
        for label in range(len(value)):
            if value[label] > 0:
                logs = log(load(signals, label) + load(self.floors, 0))
                store(signals, label, fma(logs, load(self.scales, 0), load(self.recent.signals, label)))

    def stack(self, pooled: Array, signals: Array) -> None:
        stacked = pooled[STACKED]
        for label in range(len(stacked)):
            logit = (
                signals[label, PROBABILITY] / self.scales[PROBABILITY] if pooled[GIVEN, label] else -math.inf
            )
            stacked[label] = logit + self.stacker.correction(load(signals, label))
        to_probabilities(stacked)

    def learn(
        self, ticket: TicketView, cache: RefinementCache, linear: Classification, label: Label, room: int
    ) -> None:
        """After the linear model has. Each class may fill `room` rows."""
        if self.classes() == 0:
            return
        self.duty.count_label()
        if self.duty.is_resting():
            return
        (seen, share, delay), slot = label, ticket.slot
        pooled, given, pace = cache.pooled[slot], 0.0, share / math.sqrt(delay + 1)
        if cache.is_filled(slot) and pooled[GIVEN, seen] > 0:
            given = pooled[GIVEN, seen]
            self.duty.record(-share * math.log(self.pool.mix(pooled, seen)), -share * math.log(given))
            self.pool.learn(pooled, seen, pace)
            if delay:  # the stacker has moved since
                self.stack(pooled, cache.signals[slot])
            self.restack(pooled, cache.signals[slot], seen, pace)
        self.neighbours.follow(linear.scaler())
        self.neighbours.take(ticket.x, linear.scaler())
        self.neighbours.learn(seen, share, given, room)
        self.recent.learn(linear.softmax.possible, seen, share)

    def restack(self, pooled: Array, signals: Array, seen: int, pace: float) -> None:
        """A Newton step on the logistic loss of the class seen against the others as one."""
        others, mass = spread(0.0), 0.0
        for label in range(len(signals)):
            if label != seen:
                others, mass = (
                    fma(load(signals, label), pooled[STACKED, label], others),
                    mass + pooled[STACKED, label],
                )
        curvature = mass * (pooled[STACKED, seen] + SURPRISE * mass)
        difference = load(signals, seen) - others * (1 / mass)
        self.stacker.learn(difference, -pace * mass, pace * curvature, STACKER_DRIFT, USED)

    # Python only.

    def lane_names(self) -> Sequence[str]:
        return SIGNALS

    def roles(self) -> Roles:
        return (("refinement", tuple(self)),) if self.classes() else ()
