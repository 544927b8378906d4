"""The engine's parts, each against something independent."""

import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from dateutil.easter import easter
from panels import days, panel_of, shops
from scipy import stats

from driftline.cores.network import AdamW, Network
from driftline.forecasting import dates, head, pooling
from driftline.forecasting.distributions import Output
from driftline.forecasting.learning import WIDTHS
from driftline.forecasting.local import inputs
from driftline.forecasting.local.autoregression import Autoregression
from driftline.forecasting.local.bank import LEVELS, TRENDS, Bank
from driftline.forecasting.local.describe import describe
from driftline.forecasting.local.shared import FACTS
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.record import Record


def test_easter():
    years = np.arange(1900, 2200)
    assert dates.easter(years).tolist() == [easter(int(year)) for year in years]


def test_steps_are_linked_to_their_like():
    calendar = days(1200, "2021-01-01")
    links, steps = dates.links(calendar), calendar.times.tolist()

    def linked(day, chain):
        return steps[steps.index(day) - links[steps.index(day), chain]]

    assert linked(date(2023, 12, 25), dates.DATE) == date(2022, 12, 25)
    assert linked(date(2023, 11, 23), dates.WEEKDAY) == date(2022, 11, 24)  # Thanksgiving
    assert linked(date(2023, 4, 7), dates.FEAST) == date(2022, 4, 15)  # Good Friday
    assert linked(date(2023, 4, 15), dates.DATE) == date(2021, 4, 15)  # not last year's Good Friday
    assert linked(date(2023, 3, 31), dates.MONTH) == date(2023, 2, 28)
    assert not links[:28].any()


def test_the_bank_judges_each_smoother_on_its_own_forecasts():
    y, bank = np.random.default_rng(0).normal(size=8).cumsum(), Bank.new((), horizon=5)
    for value in y:
        bank.learn(value, np.zeros(0, np.int64), np.nan)
    for number, rate in enumerate(bank.level_rates):
        levels, near, far = [y[0]], 0.0, 0.0
        for t in range(1, len(y)):
            near += 2 / (t + 1) * (abs(y[t] - levels[-1]) - near)
            far += 2 / (t + 1) * (abs(y[t] - levels[-min(3, (t + 1) // 2)]) - far)
            levels.append(levels[-1] + max(rate, 1 / (t + 1)) * (y[t] - levels[-1]))
        np.testing.assert_allclose(bank.errors[[1, 3], number, 0, 0], [near, far])
    assert bank.errors.shape[1:3] == (LEVELS, TRENDS)


def test_the_autoregression_finds_a_known_law():
    random, model = np.random.default_rng(0), Autoregression.new(0, (), horizon=1)
    table, value, forecasts, best = np.zeros((600, 4)), 0.0, [], []
    for row in range(600):
        if row > 400:
            forecasts.append(model.natural(model.forecast(table, row - 1, 1)))
            best.append(-0.7 * value)
        value = -0.7 * value + random.normal()
        model.learn(table, row, value, 0.0)
    assert np.corrcoef(forecasts, best)[0, 1] > 0.97 and np.polyfit(best, forecasts, 1)[0] == pytest.approx(
        1, abs=0.15
    )


def pinball(network, samples):
    miss = samples.targets[:, None] - head.predict(network, samples.inputs).astype(float)
    far_off = (1 + (samples.inputs[:, : inputs.CANDIDATES] ** 2).mean(axis=1) / 4) ** 0.25
    return (np.maximum(head.LEVELS * miss, (head.LEVELS - 1) * miss).sum(axis=1) / far_off).sum()


def test_training_follows_the_gradient_of_the_pinball_loss():
    random, network = np.random.default_rng(0), Network.new(WIDTHS, 0)
    network.weights[:] += random.normal(0, 0.03, len(network.weights))
    x = random.normal(0, 2, (32, WIDTHS[0])).astype(np.float32)
    samples = head.Samples(x, random.normal(0, 3, 32).astype(np.float32), np.ones(32, np.float32))
    optimiser, average = AdamW.new(network), Network.new(WIDTHS, 0)
    head.train(network, optimiser, average, samples, np.arange(32)[None], np.zeros(1), 0.0, 0.0)
    for direction in random.normal(size=(5, len(network.weights))):
        losses = [
            pinball(network._replace(weights=np.float32(network.weights + size * direction)), samples)
            for size in (1e-4, -1e-4)
        ]
        assert 10 * optimiser.mean @ direction == pytest.approx(
            (losses[0] - losses[1]) / 2e-4, rel=0.02, abs=2
        )


def test_the_mean_and_other_quantiles_of_a_skewed_law():
    law, facts = stats.gamma(2), np.zeros(1, FACTS)
    facts["scale"], levels = 1, (0.005, 0.25, 0.75, 0.995)
    mean, quantiles = Output(levels, None, None).finish(law.ppf(head.LEVELS)[None], facts)
    assert mean[0] == pytest.approx(law.mean(), rel=0.01)
    np.testing.assert_allclose(quantiles[0], law.ppf(levels), atol=0.04)


def test_the_pool_finds_the_best_blend_and_widens_the_steps_that_need_it():
    count, horizon = 3000, 16
    facts = np.zeros((count, horizon), FACTS)
    facts["scale"] = facts["usual_scale"] = 1
    width = np.linspace(1, 2, horizon)
    outcomes = np.random.default_rng(0).logistic(0, 0.72, (count, horizon)) * width
    members = np.float32(np.broadcast_to(head.SHAPE + np.array([[-0.25], [0.75]]), (count, horizon, 2, 15)))
    record, window = Record.blank(0, horizon, 2), 100
    for start in range(0, count, window):
        rows, now = slice(start, start + window), start // window * horizon
        pool = pooling.Pool.fit(record, outcomes[:start], now, np.ones(2))
        made = (
            np.arange(window),
            np.full(window, now),
            facts[rows],
            members[rows],
            pool.forecast(members[rows]),
        )
        record = record.extended([Record(*made)])
    np.testing.assert_allclose(pool.weights, [0.75, 0.25], atol=0.05)
    quantiles = pool.forecast(members)
    inside = (quantiles[..., 3] < outcomes) & (outcomes < quantiles[..., 11])
    np.testing.assert_allclose(inside.mean(axis=0), 0.8, atol=0.07)  # 0.5 at the last step, uncalibrated


def described():
    random, y = np.random.default_rng(0), shops(2, 420)
    y[0, 6::7], y[1, random.random(420) < 0.1] = 0, np.nan
    known = np.dstack([random.normal(size=(2, 427)), random.random((2, 427)) < 0.2])
    panel = panel_of(y, 7, known=known, past=known[..., :1])
    origins = np.tile([1, 5, 200, 420, 420], 2)
    requests = Requests(np.repeat([0, 1], 5), origins, origins + np.tile([0, 6, 3, 0, 6], 2))
    return describe(panel, 7, requests, 420, dates.links(panel.calendar), []).inputs


def test_compiled_filters_equal_interpreted_ones_which_check_bounds_and_fill_their_inputs(tmp_path):
    program = f"""
import numpy as np, test_parts
from driftline.forecasting.local.inputs import COUNTS, WIDTH, Inputs
begin, ends = Inputs.begin, {{}}
def watched(self, request):
    ends[tuple(self.starts)] = self, request
    begin(self, request)
Inputs.begin = watched
np.save({str(tmp_path / "inputs.npy")!r}, test_parts.described())
written = {{tuple(each.cursors - each.starts - row * WIDTH) for each, row in ends.values()}}
assert written == set(COUNTS.values())
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "PYTHONPATH": path}
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], env=environment, check=True)
    np.testing.assert_allclose(described(), np.load(tmp_path / "inputs.npy"), atol=1e-3)
