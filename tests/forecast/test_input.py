"""What a table may look like, and what is refused."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from forecast_helpers import SALES, WEEK, blank_from, changed, day, forecast, read, sales, targets, until
from table_helpers import assert_same

from driftline import Forecaster, forecast_table
from driftline._base.errors import InputError
from driftline.tables.forecast.panel import prepare
from driftline.tables.forecast.updating import Permissions


def test_the_output_has_a_row_for_each_key_and_step():
    forecasts, summary = forecast(sales(), quantiles="0.9,0.025,0.5")
    assert forecasts.columns == ["shop", "day", "step", "prediction", "q0.025", "q0.5", "q0.9"]
    assert forecasts[:, :3].rows() == [(f"s{k}", day(84 + h), h + 1) for k in range(3) for h in range(7)]
    np.testing.assert_allclose(forecasts["prediction"], np.outer([1, 2, 3], WEEK).ravel(), rtol=0.1)
    assert (np.diff(forecasts[:, 4:].to_numpy(), axis=1) >= 0).all()
    assert (summary.rows, summary.new, summary.keys, summary.spacing) == (252, 252, 3, "every day")


def test_order_copies_and_file_format_change_nothing(tmp_path):
    frame = sales().with_columns(
        weather=pl.Series(np.random.default_rng(0).choice(["sun", "rain", "fog"], 252))
    )
    plain = forecast(frame).forecasts
    pl.concat([frame, frame]).sample(fraction=1, shuffle=True, seed=1).write_csv(tmp_path / "doubled.csv")
    forecasts, summary = forecast(tmp_path / "doubled.csv")
    assert_same(forecasts, plain)
    assert (summary.new, summary.copies) == (252, 252)
    assert_same(forecast(frame.reverse()).forecasts, plain)


def test_an_absent_row_is_a_blank_one_or_a_zero():
    frame, gone = sales(), pl.Series(np.arange(252) % 11 == 5)
    forecasts, summary = forecast(frame.filter(~gone))
    assert_same(forecasts, forecast(frame.with_columns(pl.when(~gone).then("sold"))).forecasts)
    assert summary.absent == gone.sum()
    zeros = frame.with_columns(pl.when(~gone).then("sold").otherwise(0))
    assert_same(forecast(frame.filter(~gone), absent="zero").forecasts, forecast(zeros).forecasts)


def test_a_wide_table_is_forecast_column_by_column():
    wide = sales().pivot("shop", index="day")
    forecasts = forecast_table(wide, "s0,s1,s2", time="day", horizon=7).forecasts
    assert forecasts["series"].to_list() == [f"s{k}" for k in range(3) for _ in range(7)]
    np.testing.assert_allclose(forecasts["prediction"], np.outer([1, 2, 3], WEEK).ravel(), rtol=0.1)


def test_pandas_in_gives_pandas_out_with_default_names_and_types():
    times = pd.date_range("2024-03-20", "2024-03-30 23:00", freq="h", tz="Europe/London")
    frame = pd.concat(pd.DataFrame({"unique_id": k, "ds": times, "y": times.hour + k}) for k in (10, 9))
    forecasts = forecast_table(frame, horizon=24).forecasts
    assert forecasts.unique_id.tolist() == [9] * 24 + [10] * 24
    ahead = pd.date_range("2024-03-31", periods=24, freq="h", tz="Europe/London")
    assert forecasts.ds[:24].tolist() == ahead.tolist()
    np.testing.assert_allclose(forecasts.prediction[2:24], ahead.hour[2:] + 9, atol=0.4)


def test_the_output_joins_with_the_input_whatever_its_types():
    frame = sales().with_columns(
        pl.col("day").cast(pl.Datetime("ns")),
        pl.col("shop").cast(pl.Categorical),
        online=pl.col("shop") == "s1",
        opened=day(0),
        region=7,
    )
    keys = ["shop", "online", "opened", "region"]
    forecasts = forecast(until(frame, 77), key=keys).forecasts
    assert forecasts.join(frame, [*keys, "day"]).height == 21


def test_a_column_that_turns_out_to_be_an_identifier_is_left_out():
    frame = sales(shops=1200, days=20).with_columns(name="the " + pl.col("shop"))
    table, _ = read(frame[:12_000])
    table, changes = read(frame, table)
    assert table.schema.left_out == {"name": "more than 1,000 categories"} and prepare(table).roles == {}
    assert (changes.unchanged, changes.new) == (12_000, 12_000)


def test_a_pandas_series_needs_no_names():
    series = pd.Series(np.resize(WEEK, 70), pd.date_range("2024-01-01", periods=70))
    for data, time in ((series, "ds"), (series.rename("sold").rename_axis("day"), "day")):
        forecasts = Forecaster(7).update(data[:60]).update(data[60:]).predict()
        assert forecasts[time][0] == pd.Timestamp("2024-03-11")
        np.testing.assert_allclose(forecasts.prediction, WEEK, rtol=0.05)


def test_hours_that_never_had_a_row_are_pointed_out():
    hours = pd.date_range("2024-01-01", periods=240, freq="h")
    summary = forecast_table(pd.Series(0.0, hours[hours.hour >= 16]), horizon=24).summary
    assert summary.notes[0].startswith("Some steps") and "`absent='zero'`" in summary.notes[0]


def test_seasons_follow_the_local_clock_from_offsets_or_timezone():
    times = pd.date_range("2024-03-10", "2024-03-31 23:00", freq="h", tz="Europe/Berlin")
    load = 100.0 + 50 * (times.hour == 8)
    spellings = {None: times.astype(str), "Europe/Berlin": times.tz_convert("UTC").astype(str)}
    for zone, text in spellings.items():
        frame = pl.DataFrame({"t": list(text), "load": load})
        forecasts = forecast_table(frame, "load", time="t", horizon=24, timezone=zone).forecasts
        assert forecasts["t"][forecasts["prediction"].arg_max()] == "2024-04-01 08:00:00+02:00"


def test_local_quarter_hours_through_the_autumn_change():
    times = pd.date_range("2024-10-25", "2024-10-29", freq="15min", tz="Europe/Berlin").tz_localize(None)
    frame = pl.DataFrame({"day": times.to_numpy(), "sold": np.arange(len(times)), "shop": "a"})
    table, changes = read(frame, timezone="Europe/Berlin")
    assert table.history.y.tolist() == list(range(len(times))) and changes.copies == 0
    table, changes = read(frame)
    first = int(times.duplicated().argmax()) - 4
    assert targets(table)["a", datetime(2024, 10, 27, 2)] == first + 2 and changes.repeated_hour == 4


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"t": [f"2023-{m:02}" for m in range(1, 13)]}, (day(0),)),
        ({"year": [2023] * 12, "month": range(1, 13)}, (2024, 1)),
        ({"date": ["2023-12-31"] * 12, "hour": range(12, 24)}, (day(0), 0)),
        ({"year": [2024] * 12, "week": range(41, 53)}, (2025, 1)),
        ({"week": range(202441, 202453)}, (202501,)),
        ({"year": np.repeat([2021, 2022, 2023], 4), "quarter": [1, 2, 3, 4] * 3}, (2024, 1)),
        ({"t": np.arange(12) / 2}, (6.0,)),
        ({"t": range(2012, 2024)}, (2024,)),
        ({"t": pd.bdate_range(end="2023-12-29", periods=12).date.tolist()}, (day(0),)),
    ],
)
def test_times_go_on_as_they_were_given(columns, expected):
    frame = pl.DataFrame(columns).with_columns(y=1.0)
    forecasts = forecast_table(frame, time=list(columns), horizon=1).forecasts
    assert forecasts.select(*columns).row(0) == expected


def orders(days=70, seed=0):
    rng = np.random.default_rng(seed)
    seconds = np.sort(rng.integers(0, days * 86_400, 40 * days))
    when = (np.datetime64("2024-01-01") + seconds.astype("m8[s]")).astype("M8[us]")
    shop = rng.choice(["a", "b", "rare"], len(when), p=[0.6, 0.39, 0.01])
    return pl.DataFrame({"shop": shop, "day": when, "sold": rng.integers(1, 5, len(when))})


@pytest.mark.parametrize("how", ["sum", "mean"])
def test_transactions_are_aggregated_as_polars_does(how):
    table, changes = read(orders(), freq="D", aggregate=how)
    expected = orders().group_by("shop", pl.col("day").dt.truncate("1d")).agg(getattr(pl, how)("sold"))
    assert targets(table) == pytest.approx({(shop, when): sold for shop, when, sold in expected.rows()})
    assert changes.new == 2800
    assert np.isnan(prepare(table).panel.y).any() == (how == "mean")


def test_the_sum_of_an_unfinished_week_is_forecast_and_not_learned():
    forecasts, summary = forecast(
        orders(days=73).with_columns(price=pl.col("sold") % 3), freq="W", aggregate="sum", horizon=1
    )
    assert forecasts["day"][0] == datetime(2024, 3, 11) and "only part of the step" in summary.notes[0]
    assert forecasts["prediction"][0] == pytest.approx(0.6 * 40 * 7 * 2.5, rel=0.2)


def test_months_cut_short_are_noticed_in_a_short_history_too():
    table, _ = read(sales(shops=1, days=72)[9:], freq="MS", aggregate="sum")
    assert list(targets(table)) == [("s0", datetime(2024, 2, 1))]


def with_covariates():
    rng = np.random.default_rng(3)
    frame = sales(days=147).with_columns(
        promo=rng.random(441) < 0.3, size=pl.col("shop").str.slice(1), country=1
    )
    frame = frame.with_columns(sold=pl.col("sold") * (1 + 0.5 * pl.col("promo")))
    return frame.with_columns(customers=pl.col("sold") / 10)


def test_covariates_are_used_only_as_far_as_they_are_known(tmp_path):
    frame = with_covariates()
    forecasts, summary = forecast(blank_from(frame, 140, "sold", "customers"))
    assert summary.covariates == {"promo": "known ahead", "size": "fixed per key", "customers": "past only"}
    assert summary.left_out == {"country": "constant"}
    ahead = frame.filter(pl.col("day") >= day(140))
    np.testing.assert_allclose(forecasts["prediction"], ahead["sold"], rtol=0.2)
    until(frame, 140).write_parquet(tmp_path / "history.parquet")
    ahead.select("shop", "day", "promo").write_parquet(tmp_path / "plan.parquet")
    assert_same(forecast([tmp_path / "history.parquet", tmp_path / "plan.parquet"]).forecasts, forecasts)


def test_a_column_of_event_names_may_be_blank_on_ordinary_days():
    names = pl.when(pl.col("day").dt.day() == 20).then(pl.lit("fair"))
    panel = prepare(read(blank_from(sales().with_columns(event=names), 77))[0]).panel
    assert panel.future[0, :, 0].tolist() == [0, 0, 1, 0, 0, 0, 0] and panel.known.categories == (2,)


def test_holidays_are_coded_by_name_and_region():
    codes = {
        place: prepare(read(sales(days=400), holidays=place)[0]).panel.calendar.holidays
        for place in ("DE", "DE-BY")
    }
    assert np.flatnonzero(codes["DE"])[:3].tolist() == [0, 88, 91]  # New Year and Easter
    assert codes["DE"][0] == codes["DE"][366] != codes["DE"][88]
    assert codes["DE-BY"][5] and not codes["DE"][5]


def test_new_short_and_idle_keys_are_forecast_and_counted():
    extra = {"shop": ["new", "short", "short", "idle"], "day": [day(85), day(82), day(83), day(3)]}
    forecasts, summary = forecast(pl.concat([sales(), pl.DataFrame(extra | {"sold": [None, 70.0, 50, 9]})]))
    assert (summary.new_keys, summary.short_keys, summary.idle_keys) == (1, 2, 1)
    assert forecasts.filter(shop="new")["prediction"].is_between(30, 400).all()


def test_floor_and_ceiling():
    falling = pl.DataFrame({"ds": range(60), "y": np.linspace(120, 2, 60)})
    lowest = {
        bound: forecast_table(falling, horizon=9, min=bound).forecasts["q0.1"].min()
        for bound in (None, "none", 1)
    }
    assert lowest["none"] < lowest[None] == 0 and lowest[1] == 1
    assert forecast(sales(), max=150).forecasts[:, 3:].to_numpy().max() == 150


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (orders(), {}, "no regular spacing.*`freq='D'`.*`aggregate='sum'`"),
        (orders(), {"freq": "D"}, r"same key and step \(.*differ in the target.*`aggregate='sum'`"),
        (sales(), {"key": ()}, "row 1 and The frame, row 169 have the same key and time, 2024-01-01.*`key`"),
        (until(sales(), 1), {}, "same time.*`freq='D'`"),
        (blank_from(sales(), 0), {}, "no history"),
        (sales(), {"horizon": 10_001}, "from 1 to 10,000"),
        (sales(), {"horizon": None}, "`horizon=28`"),
        (sales(), {"target": None}, "`target`.*'shop', 'day', 'sold'"),
        (sales(), {"target": "sold,solf"}, "no column 'solf'"),
        (sales(), {"quantiles": "10,90"}, "between 0 and 1"),
        (sales(), {"min": "low"}, "`min` takes a number or none"),
        (sales(), {"min": 5, "max": 1}, "above `max`"),
        (sales(), {"holidays": "Atlantis"}, "country's code"),
        (sales(), {"known": "price"}, "`known` names 'price'"),
        (sales(), {"backtest": 12}, "at most 11"),
        (sales(), {"backtest": 0}, "1 or more"),
        (sales(), {"freq": "B"}, "row 6: 2024-01-06 lies between the steps"),
        (sales(), {"max_memory": 1e-6}, "`max_memory`"),
        (sales().rename({"shop": "step"}), {"key": "step"}, "column 'step' of its own"),
        (
            changed(sales(), "s1", 40, day(6600), "day"),
            {},
            r"row 125 \(2042-01-26\) has a target, and lies 6,517 days after.*`allow_gap",
        ),
        (changed(sales(), "s1", 40, day(-7000), "day"), {}, "row 125 .* 7,000 days before"),
        (
            blank_from(with_covariates(), 142),
            {},
            "'promo' .* missing for 6 .* 2024-05-27 of 's0'.*`horizon=5`",
        ),
    ],
    ids=range(22),
)
def test_bad_input_gets_its_cause_and_remedy(data, options, message):
    with pytest.raises(InputError, match=message):
        forecast_table(data, **SALES | options)


def test_a_real_pause_needs_permission_only_while_little_follows_it():
    frame = sales(days=300).filter(~pl.col("day").is_between(day(60), day(199)))
    with pytest.raises(InputError, match="allow_gap"):
        read(until(frame, 201))
    table, _ = read(until(frame, 201), may=Permissions(allow_gap=True))
    assert read(until(frame, 202), table)[1].new == 3
    assert read(frame)[1].new == 480


def test_a_key_that_skips_sundays_or_has_stopped_is_named():
    shop, when = pl.col("shop"), pl.col("day")
    frame = sales().filter(~((shop == "s1") & (when.dt.weekday() == 7)), ~((shop == "s2") & (when > day(50))))
    skipping, *_, stopped = forecast(frame).summary.notes
    assert "steps to forecast of 's1' fall" in skipping and "'s2' have stopped" in stopped


def test_a_column_for_each_day_is_told_to_be_unpivoted():
    with pytest.raises(InputError, match="Unpivot"):
        forecast(sales().pivot("day", index="shop", values="sold"))
