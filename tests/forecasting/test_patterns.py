"""Series whose right forecast is known."""

from functools import partial

import numpy as np
import pytest
from panels import WEEK, days, panel_of, shops

from driftline.forecasting import Calendar, Engine, Panel


def months(steps):
    return Calendar.plain(steps, 12)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def test_intervals_hold_what_they_promise_at_every_step():
    y = shops(400, 114)
    forecast = Engine(14).run(panel_of(y[:, :100], 14)).forecast
    inside = (forecast.quantiles[..., 0] <= y[:, 100:]) & (y[:, 100:] <= forecast.quantiles[..., 2])
    assert inside.mean() == pytest.approx(0.8, abs=0.03)
    np.testing.assert_allclose(inside.mean(axis=0), 0.8, atol=0.07)
    assert forecast.mean.sum() == pytest.approx(y[:, 100:].sum(), rel=0.02)


@pytest.mark.parametrize(
    ("steps", "horizon", "slope", "calendar"),
    [(400, 28, 0.2, days), (60, 12, 5, months), (60, 12, -2, months)],
)
def test_a_straight_trend_goes_on_straight(steps, horizon, slope, calendar):
    line = 200 + slope * np.arange(steps + horizon)
    forecast = Engine(horizon).run(panel_of(line[:steps] + noise(steps), horizon, calendar)).forecast
    np.testing.assert_allclose(forecast.mean[0], line[steps:], atol=1)
    assert np.ptp(forecast.quantiles[0, -1]) < 6  # 2.6 for one who knew the line


def test_closed_days_are_zero_and_leave_the_rest_alone():
    is_open = (np.arange(214) % 7 != 6) & (np.arange(214) % 23 != 20)
    truth = 100 * WEEK[np.arange(214) % 7] * is_open
    y = truth[:200] * (1 + 0.03 * noise(200))
    forecast = Engine(14).run(panel_of(y, 14, known=1.0 * is_open[None, :, None])).forecast
    assert not forecast.quantiles[0, ~is_open[200:]].any()
    np.testing.assert_allclose(forecast.mean[0], truth[200:], rtol=0.05)


def test_covariates_that_multiply():
    random = np.random.default_rng(2)
    rain, price = random.random(314) < 0.25, random.uniform(1, 2, 314)
    truth = 200 * WEEK[np.arange(314) % 7] * 0.5**rain / price
    panel = panel_of(truth[:300] * (1 + 0.03 * noise(300)), 14, known=np.dstack([rain, price]))
    assert abs(Engine(14).run(panel).forecast.mean[0] / truth[300:] - 1).mean() < 0.05


@pytest.mark.parametrize("effect", [0.3, 2])
def test_a_holiday_is_remembered_from_earlier_years(effect):
    calendar = partial(days, start="2020-01-06")
    dates = calendar(1455).times
    christmas = np.array([str(date).endswith("12-25") for date in dates])
    truth = 100 * WEEK[np.arange(1455) % 7] * np.where(christmas, effect, 1)
    forecast = Engine(14).run(panel_of(truth[:1441] * (1 + 0.02 * noise(1441)), 14, calendar)).forecast
    np.testing.assert_allclose(forecast.quantiles[0, :, 1], truth[1441:], rtol=0.02, atol=2)


def test_a_day_off_takes_the_shape_of_a_sunday():
    day, hour = np.divmod(np.arange(24 * 88), 24)
    off = np.isin(day, [17, 37, 59, 72, 87])
    commuting = 20 + 100 * np.isin(hour, [8, 17])
    truth = np.where(off | (day % 7 > 4), 20 + 50 * (abs(hour - 13) < 4), commuting)
    y, calendar = truth * (1 + 0.03 * noise(len(day))), lambda steps: Calendar.plain(steps, 24, 168)
    forecast = Engine(24).run(panel_of(y[:-24], 24, calendar, known=1.0 * off[None, :, None])).forecast
    np.testing.assert_allclose(forecast.mean[0], truth[-24:], atol=5)  # a working day is 100 off


def test_seasons_follow_the_phases_through_a_clock_change():
    local = np.arange(24 * 31 + 24) + (np.arange(24 * 31 + 24) >= 24 * 30 + 2)
    truth = 50 + 30 * np.sin(2 * np.pi * local / 24)
    calendar = Calendar((24, 168), np.stack([local % 24, local % 168]))
    panel = panel_of(truth[:-24] + 0.2 * noise(24 * 31), 24, lambda steps: calendar)
    assert abs(Engine(24).run(panel).forecast.mean[0] - truth[-24:]).mean() < 0.4


def test_the_means_of_intermittent_counts_add_up():
    random = np.random.default_rng(3)
    y = random.poisson(random.gamma(1, 0.45, (500, 1)), (500, 36))
    forecast = Engine(12).run(panel_of(y[:, :24], 12, months)).forecast
    own_means = y[:, :24].mean(axis=1, keepdims=True)
    assert forecast.quantiles.min() == 0 and forecast.quantiles.max() <= y.max()
    assert forecast.mean.sum() == pytest.approx(y[:, 24:].sum(), rel=0.07)
    assert ((forecast.mean - y[:, 24:]) ** 2).mean() < 1.01 * ((own_means - y[:, 24:]) ** 2).mean()


def test_breaks_are_followed_and_dated_but_a_dip_is_none():
    y = 100 * WEEK[np.arange(300) % 7] + 2 * noise(4, 300)
    y[1, 200:] *= 1.5
    y[2, 200:212] *= 0.5
    y[3, 280:] = 0
    result = Engine(7).run(panel_of(y, 7))
    np.testing.assert_allclose(result.diagnosis.last_break, [-1, 200, -1, 280], atol=2)
    levels = (result.forecast.quantiles[..., 1] / WEEK[np.arange(300, 307) % 7]).mean(axis=1)
    np.testing.assert_allclose(levels, [100, 150, 100, 0], atol=4)


def test_one_odd_last_value_is_more_likely_a_mistake():
    y = 100 + 2 * noise(200)
    y[-1] = 10
    assert Engine(7).run(panel_of(y, 7)).forecast.quantiles[0, :, 1].mean() > 75


@pytest.mark.parametrize("back", [8, 60])
def test_an_absurd_value_spoils_nothing_but_a_new_level_is_followed(back):
    y = 100 + 2 * noise(2, 200)
    y[0, -back], y[1, -40:] = 1e6, 1000 * y[1, -40:]
    forecast = Engine(7).run(panel_of(y, 7)).forecast
    np.testing.assert_allclose(forecast.quantiles[..., 1].mean(axis=1), [100, 100_000], rtol=0.1)
    np.testing.assert_allclose(forecast.mean[0], 100, rtol=0.1)


def test_a_key_with_no_history_is_forecast_as_others_of_its_kind():
    y = np.repeat([10.0, 1000.0], 6)[:, None] * (1 + 0.05 * noise(12, 60))
    y[[0, 11]], y[1, :57], y[2, 50:] = np.nan, np.nan, np.nan
    result = Engine(7).run(panel_of(y, 7, static=np.repeat([0.0, 1.0], 6)[:, None], categories=(2,)))
    np.testing.assert_allclose(result.forecast.mean[[0, 1, 2, 11]].mean(axis=1), [10, 10, 10, 1000], rtol=0.1)
    diagnosis = result.diagnosis
    assert diagnosis.known[:4].tolist() == [0, 3, 50, 60] and diagnosis.idle[:4].tolist() == [0, 0, 10, 0]
    assert np.flatnonzero(diagnosis.short).tolist() == [1]


def test_a_floor_and_a_ceiling_bound_everything():
    y = np.clip(3 + 2 * noise(60), 0, 6)
    bounded = Engine(5, (0.01, 0.99), floor=1, ceiling=4).run(panel_of(y, 5)).forecast
    assert (bounded.quantiles == [1, 4]).all() and ((bounded.mean > 1) & (bounded.mean < 4)).all()
    assert Engine(5, (0.0001,), floor=-np.inf).run(panel_of(y, 5)).forecast.quantiles.max() < 0


def test_series_that_ended_long_ago_cost_only_their_rows():
    starts, y = np.arange(300) * 1000, 5 + 0.1 * noise(300 * 20)
    end = int(starts[-1]) + 20
    panel = Panel(np.arange(300), starts, np.arange(301) * 20, y, end, Calendar.plain(end + 3))
    np.testing.assert_allclose(np.median(Engine(3).run(panel).forecast.mean), 5, atol=0.1)
