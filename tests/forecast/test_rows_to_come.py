"""Series whose future is plain to see."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from forecast_helpers import blank_from, day, forecast, sales

import driftline as dl


def months(count):
    return pl.date_range(date(2018, 1, 1), date(2030, 1, 1), "1mo", eager=True)[:count]


def panel(y, times):
    keys = np.arange(len(y)).repeat(y.shape[1])
    return pl.DataFrame({"unique_id": keys, "ds": pl.concat([times] * len(y)), "y": y.ravel()})


def test_a_monthly_trend_goes_on():
    y = 100 + 5 * np.arange(60) + np.random.default_rng(0).normal(0, 1, 60)
    last = dl.forecast_table(pl.DataFrame({"ds": months(60), "y": y}), horizon=12).forecasts.row(
        -1, named=True
    )
    assert last["q0.1"] < 455 < last["q0.9"] and last["prediction"] == pytest.approx(455, abs=2)


@pytest.mark.parametrize("with_time_as_covariate", [False, True])
def test_bounds_on_a_trend_hold_at_every_distance_as_the_summary_says(with_time_as_covariate):
    y = np.arange(428) / 2 + np.random.default_rng(1).normal(size=(60, 428))
    frame = panel(y, pl.Series(map(day, range(428)))).rename({"ds": "day"})
    frame = frame.with_columns(t=pl.int_range(pl.len()) % 428) if with_time_as_covariate else frame
    forecasts, summary = dl.forecast_table(
        blank_from(frame, 400, "y"), time="day", horizon=28, quantiles="0.05,0.95"
    )
    low, mean, high = (
        forecasts[name].to_numpy().reshape(60, 28) for name in ("q0.05", "prediction", "q0.95")
    )
    held = (low <= y[:, 400:]) & (y[:, 400:] <= high)
    assert ((low < mean) & (mean < high)).all()
    np.testing.assert_allclose(
        [held[:, :7].mean(), held[:, -7:].mean(), summary.errors["coverage"]], 0.9, atol=0.05
    )


def test_an_item_that_stopped_selling_stays_near_zero():
    forecasts = dl.forecast_table(
        pl.DataFrame({"ds": months(5), "y": [80_000, 2_500, 0, 0, 0]}), horizon=3
    ).forecasts
    assert forecasts["prediction"].max() < 0.01 * 80_000 and forecasts["q0.5"].max() < 0.001 * 80_000


def test_closed_days_are_zero_and_nothing_is_negative():
    is_open = pl.Series("open", np.random.default_rng(2).random(300) > 0.2)
    frame = sales(shops=1, days=300).with_columns(is_open, sold=pl.col("sold") * is_open)
    forecasts = forecast(blank_from(frame, 272), horizon=28).forecasts
    assert forecasts.filter(~is_open[272:])["prediction"].max() < 1 and forecasts["q0.1"].min() == 0


def test_spare_parts_are_forecast_no_worse_than_by_their_means():
    rng = np.random.default_rng(3)
    y = (rng.random((1000, 30)) > 0.7) * (1 + rng.poisson(rng.gamma(2, 2, (1000, 1)), (1000, 30)))
    forecasts = dl.forecast_table(panel(y[:, :24], months(24)), horizon=6).forecasts
    error = np.mean((forecasts["prediction"].to_numpy().reshape(1000, 6) - y[:, 24:]) ** 2)
    assert error <= np.mean((y[:, :24].mean(axis=1, keepdims=True) - y[:, 24:]) ** 2)
    assert forecasts["q0.1"].min() >= 0 and forecasts["q0.9"].max() <= 1.5 * y.max()


def test_a_month_of_noise_is_forecast_about_as_well_as_by_its_mean():
    y = np.random.default_rng(4).normal(100, 10, (100, 37))
    history = panel(y[:, :30], pl.Series(map(day, range(30))))
    mean = dl.forecast_table(history, horizon=7).forecasts["prediction"].to_numpy().reshape(100, 7)
    assert np.mean((mean - y[:, 30:]) ** 2) < 1.15 * np.mean(
        (y[:, :30].mean(axis=1, keepdims=True) - y[:, 30:]) ** 2
    )
