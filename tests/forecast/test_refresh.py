"""The daily job: after any exports, the state is that of the corrected history, or nothing has changed."""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from forecast_helpers import blank_from, changed, day, forecast, read, sales, targets, until
from table_helpers import assert_same

from driftline import forecast_table
from driftline._base.errors import InputError
from driftline._base.files import locked
from driftline.state import checkpoint
from driftline.tables.forecast.job import Learned
from driftline.tables.forecast.saving import restore_state, write_state
from driftline.tables.forecast.updating import Permissions

FILES = {"state": "job.dl", "out": "out.csv"}


def on_disk():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.suffix != ".lock"}


def counts(summary):
    return summary.new, summary.unchanged, summary.corrected, summary.late


@pytest.mark.parametrize(
    ("yesterday", "expected"),
    [
        (changed(until(sales(), 83), "s0", 77, 10.0), (3, 248, 1, 0)),  # or cut in the middle of a number
        (changed(until(sales(), 83), "s0", 77, None), (3, 248, 0, 1)),
        (changed(until(sales(), 83), "s0", 77, None).drop_nulls(), (3, 248, 0, 1)),
        (changed(until(sales(), 83), "s0", 2, 10.0), (3, 248, 1, 0)),
    ],
    ids=["corrected", "filled in", "late", "corrected long after"],
)
def test_corrected_and_late_rows_are_learned_and_counted(yesterday, expected):
    forecast(yesterday, state="job.dl")
    forecasts, summary = forecast(sales(), state="job.dl")
    assert counts(summary) == expected
    np.testing.assert_allclose(forecasts["prediction"], forecast(sales()).forecasts["prediction"], rtol=0.05)


def test_only_the_new_rows_give_what_the_whole_export_gives_and_a_rerun_repeats_it():
    forecast(until(sales(), 80), state="job.dl", quantiles=[0.2, 0.8])
    Path("copy.dl").write_bytes(Path("job.dl").read_bytes())
    whole = forecast_table(sales(), state="copy.dl").forecasts
    for _ in range(2):
        assert_same(forecast_table(sales().filter(pl.col("day") >= day(80)), state="job.dl").forecasts, whole)
    assert whole.columns[-2:] == ["q0.2", "q0.8"]


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (until(sales(), 77), "of 's0', 's1', 's2' ends before the last target"),
        (blank_from(sales(), 77), "old export"),
        (changed(until(sales(), 77), "s1", 70, 1.0), "old export"),
        (changed(sales(), "s0", 77, 10.0), "would undo later corrections"),
        (changed(sales(days=85), "s2", 84, day(6600), "day"), r"row 255 \(2042-01-26\)"),
    ],
    ids=["stale", "stale with rows to come", "stale and since corrected", "this morning's", "mistyped year"],
)
def test_a_wrong_export_changes_nothing(export, message):
    forecast(changed(sales(), "s0", 77, 10.0), **FILES)
    forecast(sales(), **FILES)
    before = on_disk()
    with pytest.raises(InputError, match=message):
        forecast(export, **FILES)
    assert on_disk() == before
    forecast(export, **FILES, allow_older=True, allow_gap=True)


def test_a_file_of_corrections_alone_is_taken_and_a_blank_removes_a_target():
    table, _ = read(sales())
    patch = changed(changed(sales(), "s1", 5, None), "s1", 6, 1.0)[89:91]
    table, changes = read(patch, table)
    assert changes.corrected == 2 and targets(table)["s1", datetime(2024, 1, 7)] == 1
    assert ("s1", datetime(2024, 1, 6)) not in targets(table)


def test_a_plan_that_overlaps_the_history_erases_nothing_and_a_renamed_target_is_no_plan():
    frame = sales().with_columns(price=pl.int_range(252) % 5)
    table, _ = read(until(frame, 77))
    until(frame, 77)[-1].write_csv("today.csv")
    frame.drop("sold").write_csv("plan.csv")
    assert targets(read(["today.csv", "plan.csv"], table)[0]) == targets(table)
    frame.rename({"sold": "units"}).write_csv("renamed.csv")
    for files in (["plan.csv"], ["today.csv", "renamed.csv"]):
        with pytest.raises(InputError, match="no column 'sold'"):
            read(files, table)


def test_more_transactions_on_the_last_date_are_never_skipped_or_taken_for_all():
    frame = sales(shops=1, days=20).select(pl.all().repeat_by(3).explode())
    table, _ = read(frame, aggregate="sum")
    extra = frame[-1].with_columns(sold=5.0)
    with pytest.raises(InputError, match="adds to them or replaces them"):
        read(extra, table, aggregate="sum")
    table, _ = read(pl.concat([frame[-6:], extra]), table, aggregate="sum")
    assert table.history.y[-1] == pytest.approx(3 * frame["sold"][-1] + 5)


def test_state_output_and_report_advance_together(monkeypatch):
    forecast(until(sales(), 80), **FILES, report="page.html")
    before = on_disk()

    def full_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["driftline.report.forecast.page"], "render", full_disk)
        with pytest.raises(OSError, match="No space"):
            forecast(sales(), **FILES, report="page.html")
    with locked(Path("job.dl")), pytest.raises(InputError, match="Another run"):
        forecast(sales(), **FILES)
    assert on_disk() == before
    forecast(sales(), **FILES, report="page.html")
    assert all(content != before[name] for name, content in on_disk().items())


def test_the_horizon_may_change_but_not_what_the_history_means():
    forecast(sales(), state="job.dl")
    forecasts, summary = forecast(sales(), state="job.dl", horizon=3)
    assert_same(forecasts, forecast(sales(), horizon=3).forecasts)
    assert "no new target" in summary.notes[0] and "horizon changed" in summary.notes[1]
    with pytest.raises(InputError, match="`aggregate='sum'` contradicts"):
        forecast(sales(), state="job.dl", aggregate="sum")


def test_a_new_freq_keeps_the_saved_history():
    weekdays = sales().filter(pl.col("day").dt.weekday() < 6)
    saturday = sales().filter(pl.col("day") == day(82))
    table, _ = read(weekdays)
    with pytest.raises(InputError, match=r"every business day.*`freq`"):
        read(saturday, table)
    assert targets(read(saturday, table, freq="D")[0]) == targets(read(pl.concat([weekdays, saturday]))[0])
    with pytest.raises(InputError, match="a row of the state have the same key and step"):
        read(saturday, table, freq="W")
    table, _ = read(until(sales(), 80), aggregate="sum")
    weekly = {"aggregate": "sum", "freq": "W"}
    assert targets(read(sales(), table, **weekly)[0]) == targets(read(sales(), **weekly)[0])


@pytest.mark.parametrize("seed", range(12))
def test_any_sequence_of_exports_gives_the_corrected_history_or_is_refused(seed):
    rng = np.random.default_rng(seed)
    zone, keyed, aggregate = ("Europe/London" if seed % 2 else None), seed % 3 > 0, seed % 4 == 3
    step = timedelta(hours=1) if zone else timedelta(days=1)
    options = {"key": "shop" if keyed else (), "aggregate": "mean" if aggregate else None}
    options["freq"] = "3h" if aggregate else None

    def frame_of(rows):
        frame = pl.DataFrame(
            [(shop, datetime(2024, 10, 25, 12) + number * step, sold) for (shop, number), sold in rows],
            {"shop": pl.String, "day": pl.Datetime("us"), "sold": pl.Float64},
            orient="row",
        )
        zoned = frame.with_columns(
            pl.col("day").dt.replace_time_zone("UTC").dt.convert_time_zone(zone or "UTC")
        )
        return (zoned if zone else frame).drop(() if keyed else "shop")

    source, sent, accepted, table, now, refused = {}, [], {}, None, 20, 0
    for _ in range(14):
        now += int(rng.integers(0, 4))
        shops = ["m", "z", "a", "10", "9"][: 2 + now // 12] if keyed else ["m"]
        for cell in ((shop, number) for shop in shops for number in range(now)):
            if rng.random() < (0.02 if cell in source else 0.8):  # corrected, or perhaps late
                source[cell] = float(rng.integers(100))
        since = now - int(rng.choice([now, 8, 2])) if sent else 0
        rows = [(cell, sold) for cell, sold in source.items() if cell[1] >= since]
        fault = rng.choice(["none", "none", "doubled", "cut", "repeated", "stale"]) if sent else "none"
        if fault in ("repeated", "stale"):
            rows = sent[-1 if fault == "repeated" else rng.integers(len(sent))]
        rows = (
            rows[: 1 + len(rows) // 2]
            if fault == "cut"
            else rows * (1 + (fault == "doubled" and not aggregate))
        )
        if not rows:
            continue
        export = frame_of([rows[i] for i in rng.permutation(len(rows))])
        try:
            after, changes = read(export, table, Permissions(), **options)
        except InputError as error:
            assert "allow_older" in str(error)
            refused += 1
        else:
            if fault == "stale":
                assert not changes.corrected
            assert changes.corrected == sum(
                accepted.get(cell, sold) != sold for cell, sold in dict(rows).items()
            )
            sent.append(rows)
            accepted |= dict(rows)
            write_state(Path("job.dl"), after, Learned())
            table = restore_state("job.dl", *checkpoint.read("job.dl"))[0]
        fresh = read(frame_of(accepted.items()), **options)[0]
        assert targets(table) == targets(fresh) and table.ids.tolist() == fresh.ids.tolist()
        if not aggregate:
            assert sorted(table.history.y[table.history.given]) == sorted(accepted.values())
    assert refused < 10
