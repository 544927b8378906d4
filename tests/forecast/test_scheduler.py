"""`scheduler`: the arithmetic alone on a cluster, or the history too."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from forecast_helpers import SALES, blank_from, day, forecast, sales, until

from driftline import forecast_table
from driftline._base.errors import InputError
from driftline.forecasting import Trained

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def scheduler():
    settings = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp", **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def every_task_twice(monkeypatch):
    submit = distributed.Client.submit

    def twice(client, *arguments, **options):
        submit(client, *arguments, **options).result()
        return submit(client, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", twice)


def table(shops):
    """The weather is known ahead, and only one shop ever has a promotion."""
    frame, random = sales(shops=shops, days=91), np.random.default_rng(0)
    sky = pl.Series("sky", random.choice(["sun", "rain", "fog"], frame.height))
    promo = (pl.col("shop") == "s5") & (pl.col("day").dt.day() % 5 == 0)
    return frame.with_columns(
        sky, promo=promo, sold=pl.col("sold") * (1 - 0.4 * (sky == "rain")) * (1 + promo)
    )


def partitioned(frame, scheduler, **options):
    frame.write_parquet("sales.parquet")
    summary = forecast_table("sales.parquet", scheduler=scheduler, out="out", **SALES | options).summary
    return pl.read_parquet("out").sort("shop", "day"), summary


def test_a_cluster_gives_the_bits_of_one_process(scheduler):
    frame = blank_from(table(6), 84)
    alone = forecast(frame).forecasts
    assert forecast(frame, scheduler=scheduler).forecasts.equals(alone)
    assert partitioned(frame, scheduler)[0].equals(alone)


def test_partitions_give_what_one_process_gives_with_the_same_networks_and_pool(scheduler, monkeypatch):
    monkeypatch.setattr("driftline.tables.forecast.cluster.PARTITION_ROWS", 700)
    frame, taught = blank_from(table(21).filter((pl.col("shop") != "s3") | (pl.col("day") < day(60))), 84), []

    def first(*fields):
        taught.append(Trained(*fields))
        return next(each for each in taught if each.cutoff == taught[-1].cutoff)

    monkeypatch.setattr("driftline.forecasting.stages.Trained", first)
    alone = forecast(frame, drop="promo").forecasts.sort("shop", "day")
    assert partitioned(frame, scheduler, drop="promo")[0].equals(alone)


def test_partitions_read_the_table_as_one_process_does_and_refresh_together(scheduler, monkeypatch):
    monkeypatch.setattr("driftline.tables.forecast.cluster.PARTITION_ROWS", 800)
    truth, files = table(24).sort("shop", "day"), {"state": "state", "report": "page.html"}
    partitioned(blank_from(until(truth, 90), 83), scheduler, **files)
    frame = blank_from(truth, 84)
    _, summary = partitioned(frame.filter(pl.col("day") >= day(82)), scheduler, **files)
    own = forecast(frame).summary
    assert len(list(Path("out").iterdir())) == 3 and len(list(Path("state").iterdir())) == 4
    assert (summary.keys, summary.new, summary.unchanged) == (24, 24, 24)
    assert summary.covariates == own.covariates and "sample of" in Path("page.html").read_text()

    def on_disk():
        return {path: path.read_bytes() for name in ("state", "out") for path in Path(name).iterdir()}

    before = on_disk()
    with pytest.raises(InputError, match="old export"):
        partitioned(until(frame, 70), scheduler, **files)
    assert on_disk() == before

    windows, summary = partitioned(frame, scheduler, backtest=2)
    assert summary.scored == windows.height == 24 * 14
    assert summary.errors["error"] == pytest.approx((windows["q0.5"] - windows["sold"]).abs().mean())
