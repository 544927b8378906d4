"""The mean of an intermittent series. Few of its quantiles are above 0, so those give only a rough one.

A second estimate is the mean size of its demands times their share of the steps. The share, from n steps, is
shrunk towards the panel's mean share p by a / (n + a), where a + 1 = p (1 - p) / (the variance of the true
shares): the beta-binomial rule, fitted by moments. The record shows how far to go towards this estimate.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from driftline._base.typing import Array
from driftline.forecasting.distributions import integrated_mean
from driftline.forecasting.record import Record
from driftline.jit.matrices import Singles

PRIOR_TRUST, DOUBT = 0.5, 20.0  # the centre and the penalty of the ridge
LEAST_ROWS = 12  # fewer give no mean worth having
LEAST_SERIES = 20  # fewer show no spread of shares


def intermittent(facts: np.ndarray) -> NDArray[np.bool_]:
    return (facts["demand_size"] != 0) & (facts["count"] >= LEAST_ROWS)


@dataclass(frozen=True)
class Demand:
    trust: float = 0.0  # how far a mean goes towards the second estimate
    usual_share: float = 0.0  # p
    usual_rows: float = 0.0  # a

    @staticmethod
    def fit(record: Record, quantiles: Singles, z: Singles, evidence: Array) -> "Demand":
        """`quantiles` are the record's mixtures, and `z` their outcomes."""
        facts, demand = record.facts, Demand(trust=1.0)
        latest = facts[::-1, 0][np.unique(record.ids[::-1], return_index=True)[1]]
        if len(latest := latest[intermittent(latest)]) >= LEAST_SERIES:
            shares, usual = latest["demand_share"], latest["demand_share"].mean()
            luck = (shares * (1 - shares) / (latest["count"] - 1)).mean()
            variance = max(shares.var() - luck, luck / np.sqrt(len(shares)))
            demand = Demand(1.0, usual, max(usual * (1 - usual) / variance - 1, 0))

        scale = np.where(evidence > 0, facts["scale"], np.inf)
        way = demand.shift(quantiles, facts) / scale
        miss = np.clip(z - (integrated_mean(quantiles, facts) - facts["base"]) / scale, -30, 30)
        sized = evidence * (facts["scale"] / facts["scale"].max()) ** 2 * (way != 0)  # means get added up
        evidence = sized * evidence[way != 0].sum() / (sized.sum() + 1e-300)
        product, square = (evidence * way * miss).sum(), (evidence * way * way).sum()
        return replace(demand, trust=float(np.clip((product + DOUBT * PRIOR_TRUST) / (square + DOUBT), 0, 1)))

    def shift(self, quantiles: Singles, facts: np.ndarray) -> Array:
        """What to add to the quantiles' mean: at most half of it, since demand may have stopped."""
        shift, rows = np.zeros(facts.shape), intermittent(facts)
        own, mean = facts[rows], integrated_mean(quantiles[rows], facts[rows])
        shrinkage = self.usual_rows / (own["count"] + self.usual_rows)
        share = own["demand_share"] + shrinkage * (self.usual_share - own["demand_share"])
        shift[rows] = self.trust * np.clip(share * own["demand_size"] - mean, -abs(mean), abs(mean) / 2)
        return shift
