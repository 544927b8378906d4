"""Whom to trust, and how wide to be: both judged on the record's forecasts whose outcomes are known."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from driftline._base.typing import Array
from driftline.forecasting.distributions import logit
from driftline.forecasting.head import LEVELS, MEDIAN, SHAPE
from driftline.forecasting.intermittent import Demand, intermittent
from driftline.forecasting.record import Record
from driftline.forecasting.samples import in_scales
from driftline.jit.matrices import Singles
from driftline.oco.parts.pool import NEVER, Roster
from driftline.oco.parts.weightings import Hedge

LEAST_ROUNDS, MOST_ROUNDS = 24, 120  # into which the record is cut for Hedge: one per independent forecast
RATE = 0.55  # per independent forecast, or per round if that is less: larger steps would swing
LARGEST_LOSS = 3.0  # of a member in a round, relative to the mixture's
USUAL_DISAGREEMENT = 0.4  # as a share of the quantiles' mean distance from the median
TRUST_MEMORY, WIDTH_MEMORY = 16, 5  # in horizons: calm and wild spells pass sooner than a member's merits
CORRELATION = 0.05  # assumed between the errors of two series at one origin
CALIBRATION_DOUBT = 45.0  # windows' worth of evidence that the widths are right
SIGNIFICANCE = 2.0  # squared standard errors
KNOTS = 6
STEP_BANDWIDTH = 0.2  # of the kernel that pools neighbouring steps, as a share of the horizon's square root
FEEDBACK, MOST_FEEDBACK = 0.17, 0.4  # on the logarithm of the widths: per window's excess of misses; in all
LOWER, UPPER = np.searchsorted(LEVELS, [0.1, 0.9])
INNERMOST = 4  # levels nearer the median are too noisy to calibrate, and follow this one


@dataclass(frozen=True)
class Pool:
    weights: Array  # (members)
    stretch: Array  # (horizon, levels): of each quantile's distance from the median
    demand: Demand

    @staticmethod
    def fit(record: Record, outcomes: Array, now: int, prior: Array) -> "Pool":
        horizon, (z, importance) = outcomes.shape[1], in_scales(record.facts, outcomes)
        if not importance.any():
            return Pool(prior / prior.sum(), np.ones((horizon, len(LEVELS))), Demand())
        evidence, recent = (
            (importance > 0) * _evidence(record, now, memory)[:, None]
            for memory in (TRUST_MEMORY, WIDTH_MEMORY)
        )
        weights = _weights(record.members, z, evidence * importance / horizon, prior)
        window = float(_independent(len(np.unique(record.ids))))
        stretch = _stretch(_blended(record.members, weights), z, recent, CALIBRATION_DOUBT * window)
        pool = Pool(weights, stretch * _feedback(record.issued, z, evidence / window), Demand())
        if not intermittent(record.facts).any():
            return pool
        return replace(
            pool, demand=Demand.fit(record, pool.forecast(record.members), z, evidence * importance)
        )

    def forecast(self, members: Singles) -> Singles:
        """From (forecasts, horizon, members, levels) to sorted quantiles."""
        mixed = _blended(members, self.weights)
        median = mixed[..., MEDIAN, None]
        return np.sort(median + self.stretch.astype(np.float32) * (mixed - median), axis=-1)


def _mixed(members: Singles, weights: Array) -> Singles:
    return np.einsum("fhml,m->fhl", members, weights.astype(np.float32))


def _blended(members: Singles, weights: Array) -> Singles:
    """The mixture, widened where the members' medians lie further apart than its width allows for."""
    mixed = _mixed(members, weights)
    median, distance = mixed[..., MEDIAN, None], mixed - mixed[..., MEDIAN, None]
    apart = _mixed(abs(members[..., MEDIAN, None] - median[..., None]), weights)
    excess = np.maximum(apart - USUAL_DISAGREEMENT * abs(distance).mean(axis=-1, keepdims=True), 0)
    return mixed + excess * SHAPE.astype(np.float32)


def _independent(series: ArrayLike) -> Array:
    """How many independent forecasts those of so many series in one window are worth."""
    return np.divide(series, 1 + CORRELATION * np.subtract(series, 1))


def _evidence(record: Record, now: int, memory: int) -> Array:
    """Each forecast's worth in independent ones. A window's share its shocks, and old ones fade."""
    horizon = record.facts.shape[1]
    age = (now - record.origins - 1) // horizon
    _, window, sizes = np.unique(age, return_inverse=True, return_counts=True)
    series = np.minimum(sizes, len(np.unique(record.ids)))
    return (_independent(series) / sizes)[window] * np.exp(-age / memory)


def _weights(members: Singles, z: Singles, evidence: Array, prior: Array) -> Array:
    """Hedge on the gradient of the mixture's pinball loss: it finds the best blend, not the best member."""
    roster, hedge = Roster.new(len(prior)), Hedge(RATE, np.log(prior))
    for _ in prior:
        roster.enrol(NEVER)
    levels, judged = LEVELS.astype(np.float32), np.flatnonzero(evidence.any(axis=1))
    rounds = int(np.clip(evidence.sum(), LEAST_ROUNDS, MOST_ROUNDS))
    for rows in np.array_split(judged, min(rounds, len(judged))):
        hedge.trust(roster)
        quantiles = members[rows]
        mixed = _mixed(quantiles, roster.weight)
        miss = mixed - z[rows, :, None]
        slopes = ((miss > 0) - levels) * evidence[rows, :, None].astype(np.float32)
        # In units of the round's own loss, so that one wild round cannot decide all.
        losses = np.einsum("fhml,fhl->m", quantiles - mixed[:, :, None], slopes) / (
            (miss * slopes).sum() + 1e-30
        )
        worth = min(evidence[rows].sum(), 1.0)
        hedge.judge(roster, worth * np.clip(losses, -LARGEST_LOSS, LARGEST_LOSS), 0.0)
    hedge.trust(roster)
    return roster.weight


def _feedback(issued: Singles, z: Singles, windows: Array) -> Array:
    """Widens while the issued 80% intervals miss more than a fifth, and narrows while they miss less.

    A small fault that lasts is taken for luck by `_stretch`, but here it adds up.
    """
    lower, upper = issued[..., LOWER], issued[..., UPPER]
    excess = ((z < lower) | (z > upper)) - 2 * LEVELS[LOWER]
    by_step = (windows * np.minimum(2 * (upper - lower), 1) * excess).sum(axis=0)
    kernel = _kernel(len(by_step))
    totals = np.einsum("kh,h->k", kernel, by_step) / kernel.sum(axis=1)
    return np.exp(_at_steps(np.clip(FEEDBACK * totals, -MOST_FEEDBACK, MOST_FEEDBACK), len(by_step)))[:, None]


def _stretch(mixed: Singles, z: Singles, evidence: Array, doubt: float) -> Array:
    """If a share m fell beyond the quantiles at level t, a logistic law must stretch by logit t / logit m."""
    horizon = z.shape[1]
    distance = mixed - mixed[..., MEDIAN, None]
    # Quantiles that coincide, as at a run of zeros, say nothing about width.
    weight = np.minimum(abs(distance) * 4, 1) * evidence[..., None].astype(np.float32)
    beyond = (z[..., None] - mixed) * distance > 0
    totals = np.stack([(weight * beyond).sum(axis=0), weight.sum(axis=0)])
    totals = (totals + totals[..., ::-1])[..., : INNERMOST + 1] / 2
    kernel = _kernel(horizon)
    # A forecast's steps err together, so they count as only a few.
    kernel *= np.sqrt(kernel.sum(axis=1, keepdims=True)) / kernel.sum(axis=1, keepdims=True)
    misses, counts = np.einsum("kh,thl->tkl", kernel, totals)
    levels = LEVELS[: INNERMOST + 1]
    excess = (misses - levels * counts) / (counts + 1e-9)
    # A small excess is mostly luck, and is shrunk hard. One far beyond luck is believed.
    luck = SIGNIFICANCE * levels * (1 - levels) / (counts + 1e-9)
    believed = np.maximum(counts / (counts + doubt), 1 - luck / (excess * excess + 1e-12))
    share = np.minimum(levels + believed * excess, 0.45)
    at_knots = np.clip(logit(levels) / logit(share), 0.5, 3.0)
    lower = np.column_stack([_at_steps(at_knots[:, min(k, INNERMOST)], horizon) for k in range(MEDIAN + 1)])
    return np.hstack([lower, lower[:, -2::-1]])


def _knots(horizon: int) -> tuple[Array, Array]:
    """The square roots of the steps, and a few points that are spread evenly among them."""
    roots = np.sqrt(np.arange(1, horizon + 1))
    return roots, np.linspace(1, roots[-1], KNOTS)


def _kernel(horizon: int) -> Array:
    """(knots, horizon): how much each step counts at each knot."""
    roots, knots = _knots(horizon)
    return np.exp(-0.5 * ((knots[:, None] - roots) / (STEP_BANDWIDTH * roots[-1])) ** 2)


def _at_steps(at_knots: Array, horizon: int) -> Array:
    return np.interp(*_knots(horizon), at_knots)
