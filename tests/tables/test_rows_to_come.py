"""Blank rows after the last target: their forecasts, and bounds that hold at every distance."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from table_helpers import assert_same, blanked, days, predict

from driftline import InputError, run_table
from driftline.tables.results.wording import describe


def ahead(y, known, unit="D", extra=None, **options):
    """Forecasts and 90% bounds for the columns of y, of which the first rows are known."""
    steps, keys = y.shape
    times = (np.datetime64("2021-01", unit) + np.arange(steps)).astype("M8[D]")
    labels = np.where(np.arange(steps)[:, None] < known, y, np.nan).ravel()
    table = pl.DataFrame({"t": np.repeat(times, keys), "k": np.tile(np.arange(keys), steps), "y": labels})
    result = predict(table.with_columns(**extra or {}), "y", key="k", interval=0.9, **{"time": "t"} | options)
    return (result[name].to_numpy().reshape(y.shape) for name in ("prediction", "lower", "upper"))


@pytest.mark.parametrize(
    ("feedback", "lags", "delay"),
    [([], [1], 0), ([-1], None, 0), ([-1], [1], 0), ([-1], [4], 3), ([0, 0, -0.9], [3], 0)],
)
@pytest.mark.parametrize("time", [None, "t"])
def test_bounds_hold_at_every_distance(feedback, lags, delay, time):
    y = lfilter([1], [1, *feedback], np.random.default_rng(0).normal(size=(214, 300)), axis=0)
    _, lower, upper = ahead(y, 200, lags=lags, delay=delay, time=time)
    coverage = ((lower <= y) & (y <= upper)).mean(axis=1)[200:]
    assert coverage.min() > 0.8 and 0.85 < coverage.mean() < 0.95


@pytest.mark.parametrize("extra", [{}, {"n": pl.col("t").cast(int)}], ids=["alone", "with t as a feature"])
def test_a_trend_goes_on(extra):
    y = np.arange(428)[:, None] / 2 + np.random.default_rng(0).normal(size=(428, 100))
    forecast, lower, upper = ahead(y, 400, extra=extra)
    coverage = ((lower <= y) & (y <= upper)).mean(axis=1)[400:]
    assert coverage.min() > 0.8 and coverage.mean() < 0.95
    assert np.abs(forecast - y)[-1].mean() < 2
    assert ((lower <= forecast) & (forecast <= upper)).all()


def test_a_monthly_trend_goes_on_for_a_year():
    y = 100 + 5 * np.arange(72)[:, None] + np.random.default_rng(0).normal(0, 2, (72, 50))
    forecast, lower, upper = (values[-1] for values in ahead(y, 60, "M", lags=[1, 12]))
    assert np.abs(forecast - 455).mean() < 10 and ((lower < 455) & (upper > 455)).mean() > 0.9


def test_a_month_of_noise_is_forecast_as_well_as_by_its_mean():
    y = np.random.default_rng(0).normal(100, 10, (30, 300))
    forecast, *_ = ahead(y, 30, lags=[1, 7])
    means = np.cumsum(y, axis=0) / np.arange(1, 31)[:, None]
    assert ((forecast - y)[1:] ** 2).mean() < 1.15 * ((means[:-1] - y[1:]) ** 2).mean()


def test_spare_parts_are_forecast_as_well_as_by_their_means():
    rng = np.random.default_rng(0)
    y = (rng.random((36, 1000)) > 0.7) * rng.poisson(rng.uniform(1, 12, 1000), (36, 1000))
    forecast, lower, upper = (values[24:] for values in ahead(y, 24, "M", lags=[1, 12]))
    assert ((forecast - y[24:]) ** 2).mean() <= 1.0001 * ((y[:24].mean(axis=0) - y[24:]) ** 2).mean()
    assert forecast.min() >= 0 and lower.min() >= 0 and upper.max() < 3 * y.max()


def test_a_stopped_item_stays_stopped():
    forecast, *_ = ahead(np.array([[90_000.0, 3000, 0, 0, 0, 0, 0, 0]]).T, 5, "M")
    assert forecast[5:].min() >= 0 and forecast[5:].max() < 900


def test_closed_days_are_zero_until_the_shop_opens_on_one():
    rng, day = np.random.default_rng(0), np.arange(420)
    is_open, promo = (day % 7 != 6) & (rng.random(420) > 0.03), day // 7 % 2
    sold = is_open * (100 + 50 * promo + rng.normal(0, 5, 420))
    table, options = days(sold).with_columns(open=is_open * 1, promo=promo), {"time": "day", "lags": [1, 7]}
    forecast = predict(blanked(table, day >= 406, "y"), "y", **options)["prediction"].to_numpy()[406:]
    assert not forecast[~is_open[406:]].any() and np.abs(forecast - sold[406:]).mean() < 6
    reopened = days(np.where(day > 300, 100, sold)).with_columns(open=is_open * 1, promo=promo)
    assert predict(reopened, "y", **options)["prediction"][330:].min() > 50


def test_a_column_unknown_in_the_rows_to_come_is_not_used(tmp_path):
    sold = 100 + 20 * (np.arange(203) % 7 == 5) + np.random.default_rng(0).normal(0, 3, 203)
    table = days(sold).with_columns(customers=sold / 10)
    known = blanked(blanked(table, np.arange(203) >= 200, "y"), np.arange(203) >= 200, "customers")
    options = {"target": "y", "time": "day", "lags": [1, 7], "interval": 0.9}
    result, summary = run_table(known, **options)
    assert_same(result, predict(known.drop("customers"), **options))
    assert summary.left_out == {"customers": "known only in the past"}
    assert "lack customers" in run_table(known, features="customers", **options).summary.notes[0]
    run_table(table[:200], state=tmp_path / "job.dl", **options)
    with pytest.raises(InputError, match="rows to come lack customers"):
        run_table(known, state=tmp_path / "job.dl")


def test_the_summary_says_what_it_measured():
    old = blanked(days(np.random.default_rng(0).normal(size=103)), np.arange(103) >= 100, "y")
    table = pl.concat([old.with_columns(shop=pl.lit("old")), old[100:].with_columns(shop=pl.lit("new"))])
    result, summary = run_table(table, "y", time="day", key="shop", interval=0.9)
    assert result["prediction"].is_null().to_list() == [False] * 103 + [True] * 3
    assert (summary.no_history, summary.steps_ahead, summary.interval["steps_ahead"]) == (3, 3, 1)
    assert summary.interval["infinite"] == pytest.approx(result["upper"][1:100].is_infinite().mean())
    assert "1 step ahead" in describe(summary) and "driftline forecast" in describe(summary)
