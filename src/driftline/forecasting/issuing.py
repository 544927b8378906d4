"""Makes forecasts: every member's, their calibrated mixture, and those of series with no history."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.cores.network import Network
from driftline.forecasting import head
from driftline.forecasting.distributions import Output
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.memory import FALLBACK
from driftline.forecasting.panel import Expert, Panel
from driftline.forecasting.pooling import Pool
from driftline.forecasting.record import Record
from driftline.forecasting.scoring import tally
from driftline.forecasting.shards import Source

LEAST_PEERS = 3


@dataclass(frozen=True)
class Trained:
    """All that it takes to forecast any series from a cutoff on."""

    cutoff: int
    networks: list[Network]
    pool: Pool


@dataclass(frozen=True)
class Order:
    """Whole horizons to forecast, all in one shard."""

    source: Source
    requests: Requests
    trained: Trained
    outside: list[Array]  # per outside expert: (forecasts, horizon, levels or 1)
    output: Output
    recorded: NDArray[np.bool_]  # per forecast
    backtest: bool


class Issued(NamedTuple):
    mean: Array
    quantiles: Array
    facts: np.ndarray  # of each forecast's first step
    record: Record
    sums: Array | None  # as `tally` gives them, in a backtest


def issue(order: Order) -> Issued:
    source, requests, pool = order.source, order.requests, order.trained.pool
    described = source.describe(requests)
    facts = described.facts.reshape(-1, source.horizon)
    shape = *facts.shape, len(head.LEVELS)
    members = [np.broadcast_to(head.SHAPE.astype(np.float32), shape)]
    members += [head.predict(network, described.inputs).reshape(shape) for network in order.trained.networks]
    members += [_in_scales(values, facts, members[FALLBACK]) for values in order.outside]
    stacked = np.stack(members, axis=2)
    issued = pool.forecast(stacked)
    facts["mean_shift"] = pool.demand.shift(issued, facts)
    series, origins = requests.series[:: source.horizon], requests.origin[:: source.horizon]
    record = Record(source.panel.ids[series], origins + source.panel.calendar.epoch, facts, stacked, issued)
    recorded = record.take(order.recorded & (facts["count"][:, 0] > 0))
    sums = None
    if order.backtest:
        outcomes = source.panel.at(requests.series, requests.target).reshape(facts.shape)
        sums = tally(issued, facts, outcomes, order.output)
    return Issued(*order.output.finish(issued, facts), facts[:, 0].copy(), recorded, sums)


def _in_scales(values: Array, facts: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """A point gets the fallback's spread around it, and an expert that abstains gets the fallback."""
    scale = np.where(facts["scale"] > 0, facts["scale"], np.nan)
    z = np.clip((values - facts["base"][..., None]) / scale[..., None], -1e4, 1e4)
    if z.shape[-1] == 1:
        z = z + fallback - fallback[..., head.MEDIAN, None]
    return np.where(np.isnan(z).any(axis=-1, keepdims=True), fallback, np.sort(z)).astype(np.float32)


def ask(name: str, expert: Expert, series: Ints, origins: Ints, horizon: int) -> Array:
    """An outside expert's forecasts of these series from these origins."""
    answers = None
    for origin in np.unique(origins):
        rows = np.flatnonzero(origins == origin)
        answer = np.asarray(expert(int(origin), series[rows], head.LEVELS.copy()), float)
        if answers is None and answer.shape[2:] in [(1,), head.LEVELS.shape]:
            answers = np.empty((len(series), horizon, answer.shape[2]))
        if answers is None or answer.shape != (len(rows), *answers.shape[1:]):
            expected = len(rows), horizon, len(head.LEVELS)
            raise InputError(
                f"The expert {name!r} returned shape {answer.shape}, not {expected} or one point per step."
            )
        answers[rows] = np.where(np.isfinite(answer), answer, np.nan)
    assert answers is not None
    return answers


def fill_from_peers(
    panel: Panel, new: NDArray[np.bool_], mean: Array, quantiles: Array, levels: tuple[float, ...]
) -> None:
    """Forecast each `new` series as one drawn from the others: those of its first static category, if any.

    Its quantile at level t is the quantile at t, over those series, of their quantiles at t.
    """
    if new.all():  # as in an early window of one partition, which is not written
        return
    groups = np.zeros(len(panel))
    if panel.static is not None and any(panel.static.categories):
        groups = np.nan_to_num(panel.static.values[:, np.flatnonzero(panel.static.categories)[0]], nan=-1)
    for group in np.unique(groups[new]):
        peers, rows = ~new & (groups == group), new & (groups == group)
        peers = peers if peers.sum() >= LEAST_PEERS else ~new
        mean[rows] = mean[peers].mean(axis=0)
        for column, level in enumerate(levels):
            quantiles[rows, :, column] = np.quantile(quantiles[peers, :, column], level, axis=0)
