"""A bounded record of forecasts really made, by which the members are weighed and a run is scored."""

from dataclasses import dataclass

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.distributions import Output
from driftline.forecasting.head import LEVELS
from driftline.forecasting.local.shared import FACTS
from driftline.forecasting.panel import Panel
from driftline.forecasting.results import Scores
from driftline.forecasting.scoring import scores, tally
from driftline.jit.matrices import Singles

MOST_STEPS = 27_000  # of all its forecasts together, once trimmed
LEAST_FORECASTS = 8
MOST_WINDOWS = 40  # a forecast is dropped after so many horizons


def capacity(horizon: int) -> int:
    return max(MOST_STEPS // horizon, LEAST_FORECASTS)


@dataclass(frozen=True)
class Record:
    """The oldest first. Outcomes are not kept but looked up, so corrections reach them."""

    ids: Ints
    origins: Ints  # on the calendar's fixed scale
    facts: np.ndarray  # (forecasts, horizon)
    members: Singles  # (forecasts, horizon, members, levels), in scales from the base
    issued: Singles  # (forecasts, horizon, levels): the calibrated mixture

    @staticmethod
    def blank(count: int, horizon: int, members: int) -> "Record":
        ids, origins = np.zeros((2, count), np.int64)
        quantiles = np.zeros((count, horizon, members, len(LEVELS)), np.float32)
        return Record(
            ids,
            origins,
            np.zeros((count, horizon), FACTS),
            quantiles,
            np.zeros((count, horizon, len(LEVELS)), np.float32),
        )

    def take(self, rows: np.ndarray | slice) -> "Record":
        return Record(*(array[rows] for array in vars(self).values()))

    def extended(self, parts: list["Record"]) -> "Record":
        columns = zip(*(vars(part).values() for part in [self, *parts]))
        record = Record(*(np.concatenate(arrays) for arrays in columns))
        return record.take(np.lexsort((record.ids, record.origins)))

    def trimmed(self, now: int) -> "Record":
        horizon = self.facts.shape[1]
        return self.take(np.flatnonzero(self.origins >= now - MOST_WINDOWS * horizon)[-capacity(horizon) :])

    def outcomes(self, panel: Panel, cutoff: int) -> Array:
        """(forecasts, horizon): NaN where blank, or not known before `cutoff`."""
        order = np.argsort(panel.ids)
        series = order[np.searchsorted(panel.ids, self.ids, sorter=order) % len(order)]
        steps = self.origins[:, None] - panel.calendar.epoch + np.arange(self.facts.shape[1])
        known = (panel.ids[series] == self.ids)[:, None] & (steps < cutoff)
        return np.where(known, panel.at(series[:, None], steps), np.nan)

    def scores(self, panel: Panel, output: Output) -> Scores:
        outcomes = self.outcomes(panel, panel.end)
        cutoffs = len(np.unique(self.origins[~np.isnan(outcomes).all(axis=1)]))
        return scores(tally(self.issued, self.facts, outcomes, output), cutoffs, output)
