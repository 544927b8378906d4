"""`run` and `forecast` refuse the same mistyped dates and old exports."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import driftline as dl
from driftline._base.errors import InputError
from driftline.features.zones import DAY
from driftline.tables.history.plausibility import OuterTimes

JOBS = {"run": dl.run_table, "forecast": lambda *given, **more: dl.forecast_table(*given, horizon=2, **more)}


def export(days, **changed):
    y = [changed.get(f"day{day}", 50.0 + day % 7) for day in days]
    return pl.DataFrame(
        {"day": [date(2024, 1, 1) + timedelta(day) for day in days], "y": y}, {"day": pl.Date, "y": float}
    )


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (export([40, 71]), r"row 2 \(2024-03-12\) has a target, and lies 31 days after"),
        (export([40, 405, 406]), "row 3 .* 366 days after"),
        (export([-326, *range(41)]), "row 1 .* 326 days before"),
        (export([50]), None),
        (export(range(70, 80)), None),
        (export(range(25, 35)), "old export"),
        (export([38, 39], day38=None, day39=None), "old export"),
        (export(range(40), day30=1.0), "undo later corrections"),
        (export([35], day35=2.0), None),
        (export(range(40)), None),
    ],
)
def test_both_jobs_judge_an_input_alike(tmp_path, job, rows, message):
    def take(rows, **allowed):
        JOBS[job](rows, "y", time="day", state=tmp_path / "job.dl", **allowed)

    take(export(range(40), day30=1.0))
    take(export(range(40)))
    if message:
        with pytest.raises(InputError, match=message):
            take(rows)
    take(rows, allow_gap=bool(message), allow_older=bool(message))


def test_the_outer_times_do_not_depend_on_how_rows_are_batched():
    walls = np.random.default_rng(0).permutation(np.r_[np.arange(3000).repeat(2), 3400]) * DAY
    outer = OuterTimes()
    for batch in np.array_split(walls, 17):
        outer.add(batch, lambda at: f"day {batch[at] // DAY}")  # noqa: B023
    np.testing.assert_array_equal(outer.given // DAY, np.r_[:256, 2745:3000, 3400])
    with pytest.raises(InputError, match="day 3400 has a target, and lies 401 days after"):
        outer.refuse_strays(dated=True)
