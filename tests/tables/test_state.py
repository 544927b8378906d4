"""Daily runs: every row is learned exactly once, and nothing that goes wrong costs the old state."""

import errno

import numpy as np
import polars as pl
import pytest
from table_helpers import DAILY, assert_same, blanked, predict, shops

from driftline import run
from driftline._base.errors import InputError
from driftline._base.files import locked
from driftline.io import formats, output
from driftline.run import run_table
from driftline.state import container as checkpoint

TABLE = shops()
ROW = np.arange(len(TABLE))
DAY = len(TABLE) // 30
UNTIMED = {**DAILY, "time": None, "drop": "when"}
both_ways = pytest.mark.parametrize("options", [DAILY, UNTIMED], ids=["time", "no time"])


@pytest.fixture
def state(tmp_path):
    return tmp_path / "job.dl"


@both_ways
@pytest.mark.parametrize("history", ["new rows only", "whole history"])
def test_thirty_daily_runs_equal_one(state, options, history):
    """Each day's file ends in tomorrow's rows, blank. Some older targets stay blank for good."""
    table = blanked(TABLE, (ROW % DAY < DAY - 4) & (np.random.default_rng(0).random(len(ROW)) < 0.1))
    days = []
    for end in range(DAY, len(table) + 1, DAY):
        file = blanked(table, end <= ROW)[0 if history == "whole history" else end - DAY : end + DAY]
        result, summary = run_table(file, state=state, **options)
        days.append(result[:DAY])
        assert summary.skipped == (end - DAY if history == "whole history" else 0)
    assert_same(pl.concat(days), predict(table, **options))


def test_daily_classification_equals_one_run(state):
    table = TABLE.with_columns(sales=(pl.col("price") // 2).clip(4, 5 + pl.lit(ROW // 300)).cast(int))
    options = {**DAILY, "task": "classify", "interval": None}
    days = [predict(day, state=state, **options) for day in table.iter_slices(5 * DAY)]
    whole = predict(table, **options)
    # Until a key has met two classes, its probabilities are shared among those of the schema.
    assert_same(pl.concat(output.widened(day, whole.columns) for day in days)[100:], whole[100:])


@both_ways
@pytest.mark.parametrize("cells", [80, formats.CELLS])
def test_future_rows_leave_no_trace(tmp_path, monkeypatch, options, cells):
    monkeypatch.setattr(formats, "CELLS", cells)
    future = blanked(TABLE, ROW >= 0)[200:300].with_columns(weather=pl.lit("hail"))
    stranger = future.with_columns(shop=pl.lit("new"))
    run_table(pl.concat([TABLE[:200], future, stranger]), state=tmp_path / "a", **options)
    run_table(TABLE[:200], state=tmp_path / "b", **options)
    assert_same(*(predict(TABLE[200:400], state=tmp_path / name) for name in "ab"))
    assert checkpoint.read(tmp_path / "a")[0]["vocabulary"]["keys"] == [["s0", "s1", "s2", "s3"]]


@pytest.mark.parametrize("cells", [16, formats.CELLS])
def test_a_sliding_window_with_repeated_times(state, monkeypatch, cells):
    """In one batch, the saved model stops in the midst of a time that the next window lacks."""
    monkeypatch.setattr(formats, "CELLS", cells)
    table = TABLE[:120].drop("shop")  # four rows at each time
    parts = [
        predict(table[start:end], "sales", time="when", state=state)
        for start, end in ((0, 50), (40, 83), (80, 120))
    ]
    assert_same(pl.concat(parts), predict(table, "sales", time="when"))


@both_ways
def test_no_rerun_learns_a_row_twice(state, options):
    days = [TABLE[:100], TABLE[100:200], TABLE[200:300]]
    for day in days:
        assert run_table(day, state=state, **options).summary.learned == 100
    saved = state.read_bytes()
    for again in (days[-1], TABLE[:300]):
        result, summary = run_table(again, state=state)
        assert (len(result), summary.learned, summary.unchanged) == (0, 0, len(again))
    for older in days[:-1]:
        with pytest.raises(InputError, match="old export"):
            run_table(older, state=state)
        assert run_table(older, state=state, allow_older=True).summary.skipped == 100
    assert state.read_bytes() == saved
    assert_same(predict(TABLE[200:400], state=state), predict(TABLE[:400], **options)[300:])


@both_ways
def test_repeating_the_last_run_leaves_its_output(tmp_path, state, options):
    table, out = blanked(TABLE, ROW > 900), tmp_path / "out.csv"
    run_table(table, state=state, out=out, **options)
    written = out.read_bytes()
    assert run_table(table, state=state, out=out).summary.repeated
    assert out.read_bytes() == written
    revised = table.with_columns(price=pl.col("price") + pl.lit(ROW > 900))
    assert not run_table(revised, state=state, out=out).summary.repeated
    assert len(pl.read_csv(out)) == 59


def test_a_label_filled_in_late_is_learned(state):
    run_table(blanked(TABLE, np.isin(ROW, [2, 50, 51, 70]))[:200], state=state, **DAILY)
    result, summary = run_table(table := blanked(TABLE, ROW == 70)[:300], state=state)
    assert (summary.filled_late, summary.late, summary.unchanged, summary.learned) == (3, 3, 197, 103)
    assert_same(result[-100:], predict(table, **DAILY)[200:])


@pytest.mark.parametrize("column", ["price", "sales"])
@pytest.mark.parametrize("row", [0, 5, 199])
def test_without_time_an_edited_history_is_refused(state, column, row):
    run_table(TABLE[:200], state=state, **UNTIMED)
    edited = TABLE.with_columns(pl.col(column) + pl.lit(row == ROW))
    with pytest.raises(ValueError, match="starts like rows already learned, but differs"):
        run_table(edited, state=state)
    with pytest.raises(ValueError, match="not all of them"):
        run_table(TABLE[:100], state=state)


def test_no_learn_only_forecasts(state):
    run_table(TABLE[:500], state=state, **DAILY)
    saved = state.read_bytes()
    forecasts = predict(TABLE[500:540].drop("sales"), state=state, learn=False)
    assert_same(forecasts, predict(blanked(TABLE, ROW >= 500), **DAILY)[500:540])
    assert run_table(TABLE, state=state, learn=False).summary.learned == 0
    assert state.read_bytes() == saved


def test_no_learn_ignores_the_targets_that_it_is_given(state):
    table = TABLE[["price", "sales"]]
    run_table(table[:500], "sales", state=state)
    frozen = [
        predict(rows, state=state, learn=False)["prediction"] for rows in (table[500:], table[500:, :1])
    ]
    assert frozen[0].equals(frozen[1])


def test_a_column_that_starts_empty_can_become_either_kind(state):
    late = {name: pl.when(pl.lit(ROW >= 100)).then(name) for name in ("price", "weather")}
    table = TABLE.with_columns(**late)
    days = [predict(day, state=state, **DAILY) for day in table.iter_slices(100)]
    assert_same(pl.concat(days), predict(table, **DAILY))


@pytest.mark.parametrize(
    "change",
    [
        {"target": "price"},
        {"task": "combine"},
        {"lags": "3"},
        {"delay": 0},
        {"interval": 0.9},
        {"key": "weather"},
    ],
    ids=str,
)
def test_a_contradiction_is_refused_by_name(state, change):
    run_table(TABLE[:50], state=state, **DAILY)
    with pytest.raises(ValueError, match=f"`{next(iter(change))}=.* contradicts the saved state"):
        run_table(TABLE, state=state, **change)


def test_the_date_order_is_frozen(state):
    run_table(pl.DataFrame({"day": ["30/01/2024", "31/01/2024"], "y": [1, 2]}), "y", time="day", state=state)
    assert run_table(pl.DataFrame({"day": ["01/02/2024"], "y": [1]}), state=state).summary.learned == 1
    with pytest.raises(ValueError, match="row 1: '02/13/2024'"):
        run_table(pl.DataFrame({"day": ["02/13/2024"], "y": [1]}), state=state)


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("fault", ["bad row", "full output", "full state", "ctrl-c"])
def test_a_failure_leaves_the_old_state_and_output(tmp_path, state, monkeypatch, fault):
    out = tmp_path / "out.csv"
    run_table(TABLE[:100], state=state, out=out, **DAILY)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(formats, "CELLS", 800)
    table = pl.concat([TABLE, TABLE[:1].with_columns(shop=pl.lit(""))]) if fault == "bad row" else TABLE
    if fault == "full output":
        monkeypatch.setattr(output.Csv, "write", full_disk)
    if fault == "full state":
        monkeypatch.setattr(run, "write_state", full_disk)
    with pytest.raises((ValueError, OSError, KeyboardInterrupt)):
        run_table(table, state=state, out=out, progress=interrupt if fault == "ctrl-c" else None)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_state_in_use_is_refused(state):
    with locked(state), pytest.raises(ValueError, match="Another run"):
        run_table(TABLE, state=state, **DAILY)
    assert run_table(TABLE, state=state, **DAILY).summary.learned == len(TABLE)


def test_no_path_may_overwrite_another(tmp_path):
    TABLE.write_csv(data := tmp_path / "in.csv")
    (tmp_path / "link.csv").symlink_to(data)
    for paths in (
        {"out": data},
        {"out": tmp_path / "link.csv"},
        {"state": data},
        {"out": tmp_path / "x", "state": tmp_path / "x"},
    ):
        with pytest.raises(ValueError, match="would overwrite"):
            run_table(data, "sales", **paths)
    with pytest.raises(ValueError, match="given twice"):
        run_table([data, tmp_path / "link.csv"], "sales")


def test_a_damaged_or_foreign_state_is_refused_and_kept(state):
    run_table(TABLE[:500], state=state, **DAILY)
    whole = state.read_bytes()
    header, arrays = checkpoint.read(state)
    lags = next(name for name in arrays if name.startswith("models.") and name.endswith("lags/targets"))
    checkpoint.write(state, header, arrays | {lags: arrays[lags][:, :-1]})
    faults = {"lags/targets is absent or does not fit": state.read_bytes()}
    checkpoint.write(state, header, arrays | {"journal/keys": arrays["journal/keys"] + 1})
    faults |= {
        "journal holds values that are out of range": state.read_bytes(),
        "cut short": whole[: len(whole) // 2],
        "is damaged": b"",
        "not a Driftline checkpoint": b"when,sales\n",
    }
    for message, content in faults.items():
        state.write_bytes(content)
        with pytest.raises(InputError, match=message):
            run_table(TABLE, state=state)
        assert state.read_bytes() == content


def test_long_keys_with_few_rows_in_each_batch_are_saved_whole(state, monkeypatch):
    """So each key's copy is succeeded several times, and moves as its network wakes."""
    monkeypatch.setattr(formats, "CELLS", 8 * 30)
    table, options = shops(hours=330), {"target": "sales", "time": "when", "key": "shop", "lags": 1}
    parts = [predict(rows, state=state, **options) for rows in (table[:700], table[700:1280], table[1280:])]
    assert_same(pl.concat(parts), predict(table, **options))
