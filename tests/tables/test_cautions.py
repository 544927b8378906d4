"""Where the job could mislead without a word: odd keys, codes, reruns."""

import numpy as np
import polars as pl
import pytest

from driftline import run_table


def shops(names, days):
    return pl.DataFrame({"shop": names}).join(pl.DataFrame({"day": days, "y": 1.0}), how="cross")


def test_new_keys_and_keys_that_lag_behind_are_named(tmp_path):
    state = tmp_path / "job.dl"
    assert (
        run_table(shops(["007", "north"], [1, 2]), "y", key="shop", time="day", state=state).summary.notes
        == []
    )
    second = pl.concat([shops(["007"], [1]), shops(["north", "North"], [3])])
    _, new, behind = run_table(second, state=state).summary.notes
    assert "new model: 'North'." in new and "rows of '007' end before" in behind


def test_a_likely_code_for_missing_is_pointed_out():
    y = np.random.default_rng(0).normal(size=100)
    assert run_table(pl.DataFrame({"y": (300 * y).round()}), "y").summary.notes == []
    y[::10] = -200
    assert "`na=-200`" in run_table(pl.DataFrame({"y": y}), "y").summary.notes[0]
    assert run_table(pl.DataFrame({"y": y}), "y", na="-200").summary.notes == []


def test_categories_that_look_alike_are_pointed_out_and_keys_lose_their_spaces():
    table = pl.DataFrame({"shop": [" a", "a ", "a"], "sky": ["Sun", "sun.", "rain"], "y": [1, 2, 3]})
    predictions, summary = run_table(table, "y", key="shop")
    assert summary.notes == ["'Sun' and 'sun.' are two categories of sky. If they are one, spell them alike."]
    assert predictions["shop"].to_list() == ["a"] * 3


def test_a_rerun_with_future_rows_keeps_the_report(tmp_path):
    table = pl.DataFrame({"y": [*np.sin(np.arange(50)), None]})
    paths = {"state": tmp_path / "job.dl", "out": tmp_path / "out.csv", "report": tmp_path / "page.html"}
    run_table(table.with_columns(x=1), "y", **paths)
    page = paths["report"].read_bytes()
    assert run_table(table.with_columns(x=1), "y", **paths).summary.repeated
    assert paths["report"].read_bytes() == page


def test_text_is_not_written_under_a_workbooks_name(tmp_path):
    with pytest.raises(ValueError, match="xlsx files are not written"):
        run_table(pl.DataFrame({"y": [1]}), "y", out=tmp_path / "out.xlsx")


def test_polars_default_names_are_real_columns():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(20, 3))).rename({"column_2": "y"})
    assert list(run_table(table, "y").summary.features) == ["column_0", "column_1"]
