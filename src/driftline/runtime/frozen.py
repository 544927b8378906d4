"""How wrong a forecast is some steps past the last label, measured on frozen copies of the model."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array, Ints
from driftline.cores.mixing.quantile import quantile_step
from driftline.features.lags import Lags
from driftline.jit import inline, part
from driftline.runtime.adjustment import Adjustment, NoAdjustment
from driftline.state.codec import State, fields, saved
from driftline.state.tree import scalars

COPIES = 8
LONGEST_SPACING = 23  # labels between births; a prime, so that they keep no step with a season
PATH = 64  # steps of its own forecasts that a copy keeps. A longer lag sees the real target
BANDS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200)  # of distances; each starts at one of these
FEATURE_RATE = 0.02
ERROR_RATE = 0.2  # a band remembers about ten copies
OUTLIER = 5.0  # times the usual error
NARROWEST = 0.85  # of the usual quantile
GROWTH = 0.3  # the power of the distance that errors are expected to grow with
DOUBT = 2.0  # the copies that this expectation is worth


@inline
def band_of(distance: int) -> int:
    band = 0
    for start in BANDS[1:]:
        band += distance >= start
    return band


@saved("frozen_copies")
@part
class FrozenCopies(NamedTuple):
    """Copies of the model, born in turn, that go on forecasting with no labels but their own forecasts.

    A copy is the model's tangent at the row of its birth, found by nudging one feature at a time. That is
    exact for a linear model, and takes a few numbers where the model takes thousands.

    A row's distance is the number of steps by which it lies further ahead than usual. Its bounds are the
    forecast plus or minus the copies' mean absolute error at that distance, times a tracked quantile.
    """

    coverage: float
    usual_quantile: float
    delay: int
    first_lag: int  # its number among the features
    centres: Array  # of each feature; one that is missing is taken to be there
    spreads: Array
    row: Array  # scratch: the features, as the copies see them
    slopes: Array  # (features, COPIES)
    intercepts: Array
    born: Ints  # the step that was at distance 0
    paths: Array  # (steps, COPIES): a ring of forecasts
    forecasts: Array  # scratch
    errors: Array  # for each band
    counts: Array
    past: np.ndarray

    @staticmethod
    def new(
        coverage: float, features: int, first_lag: int, lags: tuple[int, ...], delay: int
    ) -> "FrozenCopies":
        centres, spreads, row = np.zeros((3, features))
        path = min(max(lags, default=1), PATH)
        # Halfway between normal and Laplace errors, in units of their mean size.
        tail = 1 - coverage
        quantile = (-NormalDist().inv_cdf(tail / 2) * math.sqrt(math.pi / 2) - math.log(tail)) / 2
        return FrozenCopies(
            coverage,
            quantile,
            delay,
            first_lag,
            centres + np.nan,
            spreads,
            row,
            np.zeros((features, COPIES)),
            np.zeros(COPIES),
            np.zeros(COPIES, np.int64),
            np.zeros((path, COPIES)),
            np.zeros(COPIES),
            np.zeros(len(BANDS)),
            np.zeros(len(BANDS)),
            scalars(labels=0, births=0, next_birth=3, scored=0, quantile=quantile, nudged=0.0),
        )

    def nudges(self, labelled: bool) -> int:
        """How many features to nudge before this step's forecast: none, unless a copy is to be born."""
        return len(self.row) if labelled and self.past[0]["labels"] == self.past[0]["next_birth"] else 0

    def nudge(self, x: Array, j: int) -> bool:
        """Move a feature toward its centre. False if it has never varied."""
        if not self.spreads[j] > 0:
            return False
        self.past[0]["nudged"] = x[j]
        x[j] = self.seen(x, j) + self.step(x, j)
        return True

    def restore(self, x: Array, j: int, forecast: float) -> None:
        x[j], self.slopes[j, self.past[0]["births"] % COPIES] = self.past[0]["nudged"], forecast

    def seen(self, x: Array, j: int) -> float:
        return x[j] if abs(x[j]) < HUGE else self.centres[j] if self.spreads[j] > 0 else 0.0

    def step(self, x: Array, j: int) -> float:
        return math.copysign(self.spreads[j], self.centres[j] - self.seen(x, j))

    def observe(
        self, x: Array, forecast: float, y: float, closed: bool, lags: Lags, adjustment: Adjustment
    ) -> None:
        """Run the copies through a step, which the core has forecast and `lags` has yet to remember."""
        past, now, labelled = self.past[0], lags.elapsed[0]["steps"], abs(y) < HUGE
        for j in range(len(x)):
            self.row[j] = self.seen(x, j)
        if labelled and past["labels"] == past["next_birth"]:
            self.bear(x, forecast, lags, adjustment)

        forecasts, paths, floor = self.forecasts, self.paths, adjustment.floor()
        for copy in range(COPIES):
            forecasts[copy] = self.intercepts[copy]
        for j in range(len(x)):
            for copy in range(COPIES):
                forecasts[copy] += self.slopes[j, copy] * self.row[j]
        for lag in range(len(lags.distances)):
            j, then = self.first_lag + lag, now - lags.distances[lag]
            path = paths[then % len(paths)]
            for copy in range(COPIES if now - then <= len(paths) else 0):
                if then >= self.born[copy]:
                    forecasts[copy] += self.slopes[j, copy] * (path[copy] - self.row[j])
        path = paths[now % len(paths)]
        for copy in range(COPIES):
            path[copy] = 0.0 if closed else min(max(forecasts[copy], floor, -HUGE), HUGE)
        if not labelled:
            return
        for copy in range(0 if closed else min(past["births"], COPIES)):
            if now > self.born[copy]:
                self.score(band_of(now - self.born[copy]), abs(y - path[copy]), copy == now % COPIES)
        past["labels"] += 1
        rate = max(FEATURE_RATE, 1 / past["labels"])
        for j in range(len(x)):
            deviation = self.row[j] - self.centres[j]
            if math.isnan(deviation):
                self.centres[j] = x[j] if abs(x[j]) < HUGE else math.nan
            elif abs(x[j]) < HUGE:
                self.centres[j] += rate * deviation
                self.spreads[j] += rate * (abs(deviation) - self.spreads[j])

    def bear(self, x: Array, forecast: float, lags: Lags, adjustment: Adjustment) -> None:
        """Turn the nudged forecasts into slopes, in the place of the oldest copy."""
        past, elapsed = self.past[0], lags.elapsed[0]
        copy, intercept = past["births"] % COPIES, adjustment.shrunk(forecast)
        for j in range(len(x)):
            slope = (self.slopes[j, copy] - forecast) / self.step(x, j) if self.spreads[j] > 0 else 0.0
            self.slopes[j, copy] = slope * adjustment.share()
            intercept -= self.slopes[j, copy] * self.row[j]
        self.intercepts[copy] = intercept
        distance = max(elapsed["blanks"] - self.delay, 0)
        self.born[copy] = elapsed["steps"] - distance
        for back in range(1, min(distance, len(self.paths), len(lags.targets)) + 1):
            then = elapsed["steps"] - back
            self.paths[then % len(self.paths), copy] = lags.targets[then % len(lags.targets)]
        past["births"] += 1
        # So each copy lives for two thirds of the history.
        past["next_birth"] += min(max(past["labels"] // 12, 2), LONGEST_SPACING)

    def score(self, band: int, error: float, tracked: bool) -> None:
        past, usual = self.past[0], self.errors[band]
        if not error < HUGE:
            return
        known = max(usual, self.errors[max(band - 1, 0)])
        if tracked and usual > 0 and self.counts[band] >= 4:
            past["scored"] += 1
            quantile = quantile_step(past["quantile"], error / usual, self.coverage, past["scored"] + 20, 0.5)
            past["quantile"] = max(quantile, NARROWEST * self.usual_quantile)
        self.counts[band] += 1
        # Later copies count for more, since they had learned more.
        rate = max(3 / (self.counts[band] + 2), ERROR_RATE / (BANDS[band] + 2))
        self.errors[band] += rate * ((min(error, OUTLIER * known) if known > 0 else error) - usual)

    def reach(self, distance: int) -> float:
        """How far from the forecast the bounds lie; NaN if the copies have made too few errors to tell.

        A band with few errors leans on the one before it, grown as a power of the distance.
        """
        if self.counts.sum() * (1 - self.coverage) < 2:
            return math.nan
        size, at, last = 0.0, 0.0, band_of(distance)
        for band in range(len(BANDS)):
            if self.counts[band] > 0 and (band <= last or not at):
                middle = 1.2 * BANDS[band]
                origins = self.counts[band] / (1 + BANDS[band] // 2)
                expected = size * (middle / at) ** GROWTH if at else self.errors[band]
                size = (origins * self.errors[band] + DOUBT * expected) / (origins + DOUBT)
                at = middle
        return self.past[0]["quantile"] * size * (distance / at) ** (0.5 if distance > 1.3 * at else GROWTH)

    def state(self) -> State:
        names = ("centres", "spreads", "slopes", "intercepts", "born", "paths", "errors", "counts")
        return {name: getattr(self, name) for name in names} | fields(self.past)

    def is_sound(self) -> bool:
        return bool((self.past["births"] >= 0).all() and (self.past["labels"] >= 0).all())


@part
class NoCopies(NamedTuple):
    """For forecasts that get no bounds."""

    def nudges(self, labelled: bool) -> int:
        return 0

    def nudge(self, x: Array, j: int) -> bool:
        return False

    def restore(self, x: Array, j: int, forecast: float) -> None:
        pass

    def observe(
        self,
        x: Array,
        forecast: float,
        y: float,
        closed: bool,
        lags: Lags,
        adjustment: Adjustment | NoAdjustment,
    ) -> None:
        pass

    def reach(self, distance: int) -> float:
        return math.nan
