"""The limits on wild values must let real signal through."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from streams import rms

import driftline as dl


def forecasts(y, *columns):
    noise = np.random.default_rng(99).normal(size=len(y))
    return dl.Regressor().run(np.column_stack([*columns, noise]), y)


@pytest.mark.parametrize("first", [0, 5, 15, 29])
def test_a_flagged_sale_is_forecast_from_the_third_time(first):
    flag = np.arange(600) % 30 == first
    y = 100 + 500 * flag + np.random.default_rng(first).normal(size=600)
    predicted = forecasts(y, flag)
    assert_allclose(predicted[flag][2:], 600, rtol=0.1)
    assert_allclose(predicted[~flag][100:], 100, atol=5)


@pytest.mark.parametrize("noise", [1, 10, 50])
def test_a_yearly_closure_is_forecast_from_the_third_time(noise):
    closed = np.arange(6 * 365) % 365 == 358
    y = np.random.default_rng(0).normal(1000, noise, len(closed)) * ~closed
    assert abs(forecasts(y, closed)[closed][2:]).max() < 100


def test_a_wild_label_on_a_flagged_row_is_not_the_flags_effect():
    flag = np.arange(900) % 30 == 29
    y = np.random.default_rng(0).normal(100, 1, 900)
    y[[299, 599]] = 9999
    assert_allclose(forecasts(y, flag)[100:], 100, atol=8)


@pytest.mark.parametrize("seed", range(4))
def test_a_skewed_feature_is_followed_into_its_tail(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 1.5, 3000)
    y = 2 * x + rng.normal(size=3000)
    assert rms((forecasts(y, x) - y)[150:]) < 1.3
    x[2500] = 1e12
    assert abs(forecasts(y, x)[2500]) < 2 * y.max()


def test_recurring_spikes_count_in_the_mean_and_two_do_not():
    rng = np.random.default_rng(0)
    y = rng.poisson(5, 6000).astype(float)
    spiky = y + 1000 * (rng.random(6000) < 0.01)
    assert forecasts(spiky).sum() == pytest.approx(spiky.sum(), rel=0.15)
    y[[1000, 1200]] = 1000
    assert forecasts(y)[1000:2000].mean() == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("seed", range(8))
def test_forecasts_add_up_to_the_total_after_only_twenty_spikes(seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(5, 2000) + 1000.0 * (rng.random(2000) < 0.01)
    assert forecasts(y).sum() == pytest.approx(y.sum(), rel=0.2)


@pytest.mark.parametrize("row", [0, 3, 8])
def test_a_wild_label_among_the_first_spoils_few_forecasts(row):
    y = np.random.default_rng(row).normal(100, 2, 300)
    y[row] = 9999
    assert (abs(forecasts(y) - 100) > 10).sum() <= 6


def test_one_wild_label_among_zeros_spoils_none():
    assert not forecasts(1e6 * (np.arange(400) == 100)).any()


@pytest.mark.parametrize("period", [100, 200, 700])
def test_a_sensor_that_keeps_dropping_out_is_followed_at_once(period):
    rows = np.arange(15 * period)
    y = np.where(rows % period < period - 30, np.random.default_rng(0).normal(1000, 3, len(rows)), 0)
    predicted = forecasts(y)[period + 5 :]
    assert rms(predicted - y[period + 5 :]) ** 2 < 1.1 * rms(np.diff(y)[period + 4 :]) ** 2
    assert predicted.min() > -60 and predicted.max() < 1070


@pytest.mark.parametrize("convex", [False, True])
def test_a_wild_forecast_does_not_reach_the_combination(convex):
    rng = np.random.default_rng(0)
    y = 100 + rng.normal(size=1000).cumsum()
    rivals = y[:, None] + rng.normal(size=(1000, 3)) * [0.5, 1, 5]
    rivals[500, 2] = rivals[700:800, 1] = 1e9
    assert abs(dl.Combiner(convex=convex).run(rivals, y) - y)[100:].max() < 3


def test_the_order_of_the_columns_does_not_matter():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 5)) * [1, 10, 100, 1, 3]
    y = X @ rng.normal(size=5) + rng.normal(size=500)
    X[:30] = X[0]
    difference = abs(dl.Regressor().run(X, y) - dl.Regressor().run(X[:, ::-1], y))
    assert difference[:256].max() < 1e-7 and difference.max() < 1e-3  # the network has single precision
    forward, backward = (dl.Classifier().run(rows[:250], y[:250] > 0) for rows in (X, X[:, ::-1]))
    assert abs(forward - backward).max() < 1e-7
