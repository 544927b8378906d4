"""Chronos-2 as one more expert. Needs `pip install chronos-forecasting pandas`, and downloads its weights."""

import functools

import pandas as pd
from chronos import Chronos2Pipeline

import driftline as dl
from driftline.tables.demo import TABLE

CONTEXT = 2048  # steps of history: more take much longer


@functools.cache
def pipeline():
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos_2(history, future, quantiles):
    forecasts = pipeline().predict_df(
        history.groupby("unique_id").tail(CONTEXT),
        future_df=future if len(future.columns) > 2 else None,
        id_column="unique_id",
        timestamp_column="ds",
        target="y",
        prediction_length=future.ds.nunique(),
        quantile_levels=quantiles,
    )
    return future.merge(forecasts, "left", ["unique_id", "ds"])[list(map(str, quantiles))]


if __name__ == "__main__":
    rentals = pd.read_csv(TABLE, parse_dates=["time"]).resample("D", on="time").bikers.sum()
    table = pd.DataFrame({"unique_id": "bikes", "ds": rentals.index, "y": rentals.to_numpy()})
    forecasts, summary = dl.forecast_table(table, horizon=7, experts=[chronos_2])
    print(forecasts, summary.trust, sep="\n")
