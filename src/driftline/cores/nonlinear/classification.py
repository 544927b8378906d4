"""The classifier's whole core: the linear mixture, with a network's correction, then refined."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array
from driftline.cores.classification import Classification
from driftline.cores.experts.restarts import Restarts
from driftline.cores.mixing.mixture import MixtureCache
from driftline.cores.nonlinear.learner import OUTPUTS, Learner
from driftline.cores.nonlinear.neighbours import FEW, MANY
from driftline.cores.nonlinear.refinement import GIVEN, Label, Refinement, RefinementCache
from driftline.cores.robust.outliers import limited
from driftline.cores.tickets import Tickets, TicketView
from driftline.jit import part
from driftline.jit.matrices import Singles
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

SIGNALS = 3  # per class: its log odds, and its share of the labels at two rates
QUICK, SLOW = 0.5, 0.1
LARGEST_LOGIT = 12.0
SURPRISE = 0.1  # the share of a squared slope added to the curvature, against overshooting
EFFORT = 0.5  # beside the nearest rows, twice the replay would save under 1% of the loss
FIRST_CLASS = 3  # a row's targets are its label, its weight, the other classes' probability, and then each's


@part
class LogLoss(NamedTuple):
    def slopes(self, outputs: Singles, targets: Singles, slopes: Singles) -> None:
        classes, mass = len(targets) - FIRST_CLASS, np.float64(targets[2])
        for label in range(classes):
            p = targets[FIRST_CLASS + label]
            slopes[label] = p * math.exp(limited(outputs[label], LARGEST_LOGIT)) if p > 0 else 0.0
            mass += slopes[label]
        for label in range(classes):
            slopes[label] = targets[1] * (slopes[label] / mass - (1.0 if label == targets[0] else 0.0))


@saved("logit_correction_cache")
@part
class CorrectionCache(NamedTuple):
    """What corrected probabilities were made of, by ticket. It is filled only if they were `moved`."""

    mixture: MixtureCache
    refinement: RefinementCache
    linear: Array
    signals: Array
    corrections: Array
    made: np.ndarray

    @staticmethod
    def new(slots: int, classes: int, refined: int) -> "CorrectionCache":
        corrected = min(classes, OUTPUTS)
        linear, signals, corrections = (
            np.zeros((slots, n)) for n in (classes, SIGNALS * corrected, corrected)
        )
        return CorrectionCache(
            MixtureCache.new(slots, classes),
            RefinementCache.new(slots, refined),
            linear,
            signals,
            corrections,
            scalars(moved=0, share=0.0).repeat(slots),
        )

    def state(self) -> State:
        return {
            "linear": self.linear,
            "signals": self.signals,
            "corrections": self.corrections,
            **fields(self.made),
        }


@saved("corrected_classification")
@part
class CorrectedClassification(NamedTuple):
    """The first OUTPUTS classes have their odds multiplied by exp(share * the network's output)."""

    linear: Classification
    loss: LogLoss
    learner: Learner
    refinement: Refinement
    shares: np.ndarray  # of the recent labels, per corrected class

    @staticmethod
    def new(
        features: int, classes: int, declared: bool = False, room: int = 0, linear: bool = False
    ) -> "CorrectedClassification":
        corrected = min(max(classes, 2), OUTPUTS)
        learner = Learner.new(room, features + SIGNALS * corrected, FIRST_CLASS + corrected)
        shares = scalars(quick=0.0, slow=0.0).repeat(corrected)
        sizes = (0, 0, 0) if linear and not room else (features, max(classes, 2), MANY if room else FEW)
        mixture = Classification.new(features, classes, declared, may_share=linear)
        return CorrectedClassification(mixture, LogLoss(), learner, Refinement.new(*sizes), shares)

    def forecast(self, ticket: TicketView) -> None:
        cache, slot = ticket.cache, ticket.slot
        self.linear.forecast(TicketView(ticket.x, ticket.value, ticket.baseline, cache.mixture, slot))
        cache.made[slot]["moved"] = self.learner.is_awake()
        if self.learner.is_awake():
            self.correct(ticket)
        self.refinement.forecast(ticket, cache.refinement, self.linear.scaler())

    def correct(self, ticket: TicketView) -> None:
        cache, slot, value = ticket.cache, ticket.slot, ticket.value
        made, signals, corrections = cache.made[slot], cache.signals[slot], cache.corrections[slot]
        for label in range(len(self.shares)):
            p, shares, first = value[label], self.shares[label], SIGNALS * label
            signals[first] = limited(math.log(p / (1 - p + 1e-9)), LARGEST_LOGIT) if p > 0 else 0.0
            signals[first + 1], signals[first + 2] = shares["quick"], shares["slow"]
        outputs = self.learner.predict(ticket.x, signals, self.linear.scaler())
        made["share"], mass = self.learner.credit.share(), 0.0
        for label in range(len(value)):
            cache.linear[slot, label] = value[label]
            if label < len(corrections):
                corrections[label] = limited(outputs[label], LARGEST_LOGIT) if value[label] > 0 else 0.0
                value[label] *= math.exp(made["share"] * corrections[label])
            mass += value[label]
        for label in range(len(value)):
            value[label] /= mass

    def learn(self, ticket: TicketView, y: float, weight: float, row: int, delay: int) -> None:
        cache, slot, seen = ticket.cache, ticket.slot, int(y)
        moved = cache.made[slot]["moved"]
        value = cache.linear[slot] if moved else ticket.value
        self.linear.learn(
            TicketView(ticket.x, value, ticket.baseline, cache.mixture, slot), y, weight, row, delay
        )
        if self.learner.is_awake():
            if moved and value[seen] > 0:
                self.judge(ticket, seen, min(weight, 1.0) / math.sqrt(delay + 1))
                self.teach(ticket, seen, weight)
            self.note_class(seen)
        label, room = Label(seen, min(weight, 1.0), delay), MANY if self.learner.is_awake() else FEW
        self.refinement.learn(ticket, cache.refinement, self.linear, label, room)
        self.learner.count_label()

    def note_class(self, seen: int) -> None:
        for label in range(len(self.shares)):
            shares, hit = self.shares[label], 1.0 if label == seen else 0.0
            shares["quick"] += QUICK * (hit - shares["quick"])
            shares["slow"] += SLOW * (hit - shares["slow"])
            if shares["slow"] < 1e-9:  # else they would turn subnormal, which is slow
                shares["quick"] = shares["slow"] = 0.0

    def judge(self, ticket: TicketView, seen: int, share: float) -> None:
        """The log loss's slope and curvature in the share are a mean and a variance of the corrections."""
        corrections, mean, square = ticket.cache.corrections[ticket.slot], 0.0, 0.0
        refined = ticket.cache.refinement
        value = refined.pooled[ticket.slot, GIVEN] if refined.is_filled(ticket.slot) else ticket.value
        for label in range(len(corrections)):
            mean += value[label] * corrections[label]
            square += value[label] * corrections[label] ** 2
        pull = (corrections[seen] if seen < len(corrections) else 0.0) - mean
        curvature = max(square - mean * mean, 0.0) + SURPRISE * pull * pull
        pull += curvature * ticket.cache.made[ticket.slot]["share"]
        self.learner.credit.learn(share * pull, share * curvature, -share * math.log(value[seen]))

    def teach(self, ticket: TicketView, seen: int, weight: float) -> None:
        learner, softmax, linear = self.learner, self.linear.softmax, ticket.cache.linear[ticket.slot]
        for signal in range(SIGNALS * len(self.shares) if learner.is_admitting() else 0):
            if signal >= SIGNALS * softmax.first_modelled() and softmax.possible[signal // SIGNALS]:
                learner.admit(-1 - signal, 0.0, 1.0)
        targets = learner.remember(ticket.x, ticket.cache.signals[ticket.slot], self.linear.scaler())
        targets[0], targets[1], targets[2] = seen, weight, linear[len(self.shares) :].sum()
        for label in range(len(self.shares)):
            targets[FIRST_CLASS + label] = linear[label]
        learner.practise(self.loss, EFFORT)

    # Python only.

    def tickets(self, slots: int) -> Tickets:
        tickets = self.linear.tickets(slots)
        cache = CorrectionCache.new(slots, tickets.value.shape[1], self.refinement.classes())
        return tickets._replace(cache=cache)

    def coefficients(self) -> Array:
        """Of the linear mixture."""
        return self.linear.coefficients()

    def restarts(self) -> Restarts:
        return self.linear.restarts()

    def lane_names(self) -> Sequence[str]:
        return self.linear.lane_names()

    def accepts(self, labels: Array) -> bool:
        return self.linear.accepts(labels)

    def state(self) -> State:
        return fields(self.shares)

    def is_sound(self) -> bool:
        return self.learner.replay.fits(
            self.linear.scaler().moments.shape[-1], SIGNALS * self.shares.shape[-1]
        )
