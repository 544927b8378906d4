"""The regressor's whole core: the linear mixture, moved to any quantile, and corrected by a network."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array
from driftline.cores.experts.restarts import Restarts
from driftline.cores.likelihoods import Gaussian, Poisson
from driftline.cores.losses import REGRESSOR_LOSSES, quantile_of
from driftline.cores.mixing.mixture import MixtureCache
from driftline.cores.mixing.quantile import quantile_step
from driftline.cores.nonlinear.learner import Learner
from driftline.cores.regression import Regression
from driftline.cores.robust.outliers import limited
from driftline.cores.robust.shocks import Shocks
from driftline.cores.tickets import Tickets, TicketView
from driftline.jit import part
from driftline.jit.matrices import Singles
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

SIGNALS = 7
LEVEL_RATE = 0.05
LARGEST_ERROR = 8.0  # in usual errors
HUBER = 4.0
CALMED = 4.0  # the usual squared error is at most so many recent ones, so that it falls soon after a shock


@part
class ErrorLoss(NamedTuple):
    """Huber's loss, or the pinball loss. A row's targets are its error and its weight."""

    quantile: float  # 0 for the mean

    def pull(self, error: float) -> float:
        """Minus the slope. The pinball's is divided by a typical density, so both have a curvature near 1."""
        if self.quantile == 0:
            return limited(error, HUBER)
        return (self.quantile - (0.0 if error > 0 else 1.0)) / (1.8 * self.quantile * (1 - self.quantile))

    def slopes(self, outputs: Singles, targets: Singles, slopes: Singles) -> None:
        slopes[0] = -targets[1] * self.pull(targets[0] - outputs[0])


@saved("correction_cache")
@part
class CorrectionCache(NamedTuple):
    """What a corrected forecast was made of, by ticket."""

    mixture: MixtureCache
    linear: Array  # the linear forecast, if the ticket's was `moved` from it
    signals: Array
    made: (
        np.ndarray
    )  # the recent and the usual error, 0 if not needed; the forecast before the network's part

    @staticmethod
    def new(slots: int) -> "CorrectionCache":
        made = scalars(
            moved=0, recent=0.0, usual=0.0, plain=0.0, corrected=0.0, correction=0.0, share=0.0
        ).repeat(slots)
        return CorrectionCache(
            MixtureCache.new(slots, 1), np.zeros((slots, 1)), np.zeros((slots, SIGNALS)), made
        )

    def state(self) -> State:
        return {"linear": self.linear, "signals": self.signals, **fields(self.made)}


@saved("corrected_regression")
@part
class CorrectedRegression(NamedTuple):
    """The forecast is linear + recent error * offset + usual error * share * the network's output."""

    linear: Regression
    loss: ErrorLoss
    learner: Learner
    shocks: Shocks
    past: (
        np.ndarray
    )  # of the tamed labels and the linear errors; and the quantile's offset, from so many errors

    @staticmethod
    def new(
        features: int, room: int = 0, loss: str = "square", quantile: float | None = None
    ) -> "CorrectedRegression":
        linear = Regression.new(features, Poisson() if loss == "poisson" else Gaussian())
        history = dict.fromkeys(("y", "change", "earlier_change", "level", "error", "earlier_error"), 0.0)
        error_loss = ErrorLoss(quantile_of(loss, quantile, REGRESSOR_LOSSES))
        learner = Learner.new(room, features + SIGNALS, 2)
        return CorrectedRegression(
            linear, error_loss, learner, Shocks.new(), scalars(offset=0.0, errors=0, **history)
        )

    def forecast(self, ticket: TicketView) -> None:
        cache, slot, linear = ticket.cache, ticket.slot, self.linear
        linear.forecast(TicketView(ticket.x, ticket.value, ticket.baseline, cache.mixture, slot))
        made, past, forecast = cache.made[slot], self.past[0], ticket.value[0]
        made["moved"], made["recent"], made["usual"], cache.linear[slot, 0] = 1, 0.0, 0.0, forecast
        if self.loss.quantile > 0:
            made["recent"] = math.sqrt(linear.noise.variance())
            ticket.value[0] += made["recent"] * past["offset"]
            ticket.baseline[0] += made["recent"] * past["offset"]
        made["plain"] = ticket.value[0]
        square = min(linear.clipper.usual_square(), CALMED * linear.noise.variance())
        if self.learner.is_awake() and square > 1 / HUGE:
            signals = cache.signals[slot]
            signals[0], signals[1], signals[2] = forecast, forecast - past["y"], past["y"] - past["level"]
            signals[3], signals[4] = past["change"], past["earlier_change"]
            signals[5], signals[6] = past["error"], past["earlier_error"]
            made["usual"] = math.sqrt(square * linear.likelihood.variance(forecast))
            made["correction"] = limited(
                self.learner.predict(ticket.x, signals, linear.scaler())[0], LARGEST_ERROR
            )
            made["share"] = self.learner.credit.share() * self.learner.credit.significance()
            shift = made["usual"] * made["share"] * made["correction"]
            ticket.value[0] = linear.likelihood.shifted(made["plain"], shift)
        made["corrected"] = self.shocks.bounded(ticket.value[0], ticket.baseline[0])
        ticket.value[0] = linear.likelihood.shifted(self.shocks.adjusted(made["corrected"]), self.spikes())

    def spikes(self) -> float:
        return self.shocks.spikes.mean() if self.loss.quantile == 0 else 0.0

    def learn(self, ticket: TicketView, y: float, weight: float, row: int, delay: int) -> None:
        cache, slot, past = ticket.cache, ticket.slot, self.past[0]
        made = cache.made[slot]
        value = cache.linear[slot] if made["moved"] else ticket.value
        self.linear.learn(
            TicketView(ticket.x, value, ticket.baseline, cache.mixture, slot), y, weight, row, delay
        )
        if made["recent"] > 0:
            past["errors"] += 1
            error, pace = (y - value[0]) / made["recent"], min(weight, 1.0) / (delay + 1)
            past["offset"] = quantile_step(past["offset"], error, self.loss.quantile, past["errors"], pace)
        tame_y = self.linear.past[0]["tame_y"]
        if made["usual"] > 0 and self.learner.is_awake():
            self.teach(ticket, y, weight, delay)
        self.learner.count_label()
        self.shocks.learn(y, made["corrected"] if made["moved"] else value[0], tame_y, delay)
        past["earlier_change"], past["change"], past["y"] = past["change"], tame_y - past["y"], tame_y
        past["earlier_error"], past["error"] = past["error"], tame_y - value[0]
        past["level"] += (LEVEL_RATE if self.learner.is_awake() else 1.0) * (tame_y - past["level"])

    def teach(self, ticket: TicketView, y: float, weight: float, delay: int) -> None:
        learner, made, signals = (
            self.learner,
            ticket.cache.made[ticket.slot],
            ticket.cache.signals[ticket.slot],
        )
        error, correction = limited((y - made["plain"]) / made["usual"], LARGEST_ERROR), made["correction"]
        applied, share = made["share"] * correction, min(weight, 1.0) / math.sqrt(delay + 1)
        pull = share * correction * (self.loss.pull(error - applied) + applied)
        learner.credit.learn(pull, share * correction * correction, share / 2)

        for signal in range(SIGNALS if learner.is_admitting() else 0):
            learner.admit(-1 - signal, 0.0 if signal else signals[0], 1 / (2 * made["usual"]))
        targets = learner.remember(ticket.x, signals, self.linear.scaler())
        targets[0], targets[1] = error, weight
        learner.practise(self.loss, 1.0)

    # Python only.

    def tickets(self, slots: int) -> Tickets:
        return self.linear.tickets(slots)._replace(cache=CorrectionCache.new(slots))

    def coefficients(self) -> Array:
        """Of all but the network."""
        coefficients = self.linear.coefficients()
        coefficients[0, 0] += math.sqrt(self.linear.noise.variance()) * self.past[0]["offset"]
        intercept = self.shocks.adjusted(coefficients[0, 0]) + self.spikes()
        coefficients *= 1 - self.shocks.jumps.share()
        coefficients[0, 0] = intercept
        return coefficients

    def restarts(self) -> Restarts:
        return self.linear.restarts()

    def lane_names(self) -> Sequence[str]:
        return self.linear.lane_names()

    def accepts(self, labels: Array) -> bool:
        return self.linear.accepts(labels)

    def state(self) -> State:
        return fields(self.past)

    def is_sound(self) -> bool:
        return self.learner.replay.fits(self.linear.scaler().moments.shape[-1], SIGNALS)
