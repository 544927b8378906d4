"""`Forecaster`, backtests, outside experts and the cluster."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from forecast_helpers import SALES, blank_from, changed, day, forecast, sales, until
from table_helpers import assert_same

import driftline as dl
from driftline._base.errors import InputError


def priced():
    frame = sales().with_columns(price=np.random.default_rng(1).uniform(1, 2, 252).round(2))
    return frame.with_columns(sold=pl.col("sold") / pl.col("price"), customers=pl.col("sold") / 9)


def test_the_model_the_job_and_a_checkpoint_agree(tmp_path):
    history, future = until(priced(), 77), priced().filter(pl.col("day") >= day(77)).drop("customers")
    model = dl.Forecaster(**SALES).update(until(history, 50)).update(history)
    expected = forecast(blank_from(priced(), 77, "sold", "customers")).forecasts
    assert_same(model.predict(future), expected)  # the targets in `future` are not looked at
    assert model.summary.covariates == {"price": "known ahead", "customers": "past only"}
    model.save(tmp_path / "model.dl")
    for copy in (dl.load(tmp_path / "model.dl"), pickle.loads(pickle.dumps(model))):
        assert_same(copy.predict(future), expected)
    dearer = model.predict(future.with_columns(price=2.0))["prediction"].sum()
    assert dearer < 0.8 * model.predict(future.with_columns(price=1.0))["prediction"].sum()
    assert dl.forecast_table(priced(), state=tmp_path / "model.dl").summary.new == 21


def test_a_failed_call_changes_nothing():
    model = dl.Forecaster(**SALES)
    with pytest.raises(InputError, match="Call update"):
        model.predict()
    before = model.update(sales()).predict()
    with pytest.raises(InputError, match="same key and time"):
        model.update(pl.concat([sales(shops=4), sales(seed=1)]))
    with pytest.raises(InputError, match="No row of `future` lies in the horizon, which is from 2024-03-25"):
        model.predict(sales())
    assert_same(model.predict(), before)


def test_old_rows_may_be_corrected_but_no_update_undoes_a_later_one_unasked():
    model = dl.Forecaster(**SALES).update(sales()).update(until(sales(), 50))
    model.update(until(changed(sales(), "s0", 40, 1.0), 50))
    for older in (sales(), blank_from(sales(), 80)):
        with pytest.raises(InputError, match="allow_older"):
            model.update(older)
    assert_same(model.update(sales(), allow_older=True).predict(), forecast(sales()).forecasts)
    with pytest.raises(InputError, match="adds to them or replaces them"):
        dl.Forecaster(**SALES, aggregate="sum").update(sales()).update(sales(seed=1)[-1])


def test_a_backtest_has_cutoffs_and_outcomes_and_sees_no_later_row():
    frame = priced()
    model = dl.Forecaster(**SALES, known="price")
    windows = model.backtest(frame, windows=3)
    assert windows.columns[:6] == ["shop", "day", "cutoff", "step", "sold", "prediction"]
    assert_same(windows.select("shop", "day", "sold"), frame.filter(pl.col("day") >= day(63))[:, :3])
    assert windows["cutoff"].unique().sort().to_list() == [day(62), day(69), day(76)]
    later = pl.col("day") > day(69)
    altered = frame.with_columns(
        pl.when(later).then(-50 * pl.col(name)).otherwise(name).alias(name) for name in ("sold", "customers")
    )
    again = forecast(changed(altered, "s0", 80, 9.0, "price"), known="price", backtest=3).forecasts
    assert_same(*(one.filter(pl.col("cutoff") <= day(69)).drop("sold") for one in (windows, again)))


def test_an_expert_sees_only_the_past_and_is_trusted_if_it_is_right():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"unique_id": np.repeat(list("cab"), 150), "ds": np.tile(pd.date_range("2024", periods=150), 3)}
    )
    frame = frame.assign(y=rng.uniform(0, 100, 450), rain=rng.random(450))
    truth = frame.set_index(["unique_id", "ds"]).y

    def oracle(history, future, quantiles):
        assert list(history) == ["unique_id", "ds", "y", "rain"] and list(future) == ["unique_id", "ds"]
        assert history.ds.max() + pd.Timedelta(days=1) == future.ds.min()
        return truth.loc[list(zip(future.unique_id, future.ds))].to_numpy()

    def noise(history, future, quantiles):
        return np.tile(1000 * np.array(quantiles), (len(future), 1))

    forecasts, summary = dl.forecast_table(frame[frame.ds < "2024-05-20"], horizon=5, experts=[oracle, noise])
    assert summary.trust["oracle"] > 0.7 and summary.trust["noise"] < 0.05
    assert (
        np.abs(forecasts["q0.5"] - truth.loc[list(zip(forecasts.unique_id, forecasts.ds))].to_numpy()).mean()
        < 8
    )


def test_an_expert_that_returns_the_wrong_shape_is_named():
    with pytest.raises(InputError, match=r"'mine' returned shape \(2,\).*\(21,"):
        forecast(sales(), experts={"mine": lambda history, future, quantiles: [1, 2]})


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    results = []
    for threads in (1, 3):
        monkeypatch.setattr("driftline.tables.forecast.job.cpu_count", lambda count=threads: count)
        results.append(forecast(sales(shops=300, days=60)).forecasts)
    assert_same(*results)
