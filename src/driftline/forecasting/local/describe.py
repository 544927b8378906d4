"""Runs the filters in turn, to describe forecasts to the networks."""

from dataclasses import dataclass

import numpy as np

from driftline._base.typing import Ints
from driftline.forecasting.local.anniversaries import recall
from driftline.forecasting.local.autoregression import autoregress
from driftline.forecasting.local.covariates import MOST_SHOWN, VIEWS, score
from driftline.forecasting.local.design import design, plain_terms
from driftline.forecasting.local.inputs import WIDTH, standardise
from driftline.forecasting.local.regression import regress
from driftline.forecasting.local.screening import screen
from driftline.forecasting.local.shared import FACTS, two_periods, two_phases
from driftline.forecasting.local.smoothing import smooth
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.panel import Panel
from driftline.jit.matrices import Singles


@dataclass(frozen=True)
class Descriptions:
    """A row per request."""

    inputs: Singles  # WIDTH that mean the same in every panel, then the covariates, then the caller's own
    facts: np.ndarray


def input_count(panel: Panel) -> int:
    """Of `describe`, before the caller's own."""
    past = 0 if panel.past is None else len(panel.past.categories)
    return WIDTH + VIEWS * (min(plain_terms(panel), MOST_SHOWN) + min(past, MOST_SHOWN))


def describe(
    panel: Panel, horizon: int, requests: Requests, cutoff: int, links: Ints, own: list[np.ndarray]
) -> Descriptions:
    """`cutoff` is no later than any forecast to be issued, and `own` are further inputs."""
    count, (day, week) = len(requests.series), two_periods(panel.calendar)
    facts, table = np.zeros(count, FACTS), np.full((count, WIDTH), np.nan)
    facts["last_break"] = -1
    phases, terms = two_phases(panel.calendar), design(panel, horizon, requests, cutoff)
    years = max(2600, 8 * horizon, 14 * week, min(1150 * day, 60_000))  # the rows that slow filters read

    y, is_open = screen(panel, requests, phases, terms, facts)
    effects = regress(panel, horizon, requests, phases, terms, y, table, years)
    of_rows, of_requests = recall(panel, requests, phases, links, effects.plain, table, years)
    autoregress(panel, horizon, requests, phases, terms, y - of_rows, effects, table)
    smooth(panel, horizon, requests, phases, effects._replace(plain=effects.plain - of_rows), table, facts)
    bases, scales = facts["base"].copy(), facts["scale"].copy()
    facts["base"] = is_open * ((bases + of_requests) * effects.factor + effects.offset)
    facts["scale"] = is_open * scales * effects.factor

    more = [score(panel, requests, terms.values, terms.plain, terms.places, years)]
    if panel.past is not None:  # a horizon before the target is the latest row that every step knows
        lagged = panel.places(requests.series, requests.target - horizon)
        values = np.ascontiguousarray(panel.past.values)
        more.append(score(panel, requests, values, values.shape[1], lagged, years))
    more += own
    inputs = np.empty((count, WIDTH + sum(each.shape[1] for each in more)), np.float32)
    standardise(table, bases, scales, inputs)
    np.concatenate(more, axis=1, out=inputs[:, WIDTH:])
    return Descriptions(inputs, facts)
