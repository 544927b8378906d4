"""`driftline forecast` as a process, and its report."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from forecast_helpers import changed, day, forecast, sales, until
from report_helpers import Page
from table_helpers import assert_same, command

from driftline import forecast_table

FLAGS = ("--target", "sold", "--time", "day", "--key", "shop", "--horizon", 7)


def test_the_daily_job_and_an_old_export():
    sales().write_csv("today.csv")
    until(sales(), 77).write_csv("old.csv")
    done = command(
        "forecast",
        "today.csv",
        *FLAGS,
        "--quantiles",
        "0.05,0.95",
        "--state",
        "job.dl",
        "--out",
        "out.csv",
        "--json",
    )
    assert "252 read: 252 new" in done.stderr and "90% held" in done.stderr
    summary, written = json.loads(done.stdout), Path("out.csv").read_bytes()
    assert summary["errors"]["error"] < summary["errors"]["naive_error"] and len(summary["by_step"]) == 7
    assert_same(
        pl.read_csv(written, try_parse_dates=True), forecast(sales(), quantiles=[0.05, 0.95]).forecasts
    )
    done = command("forecast", "old.csv", "--state", "job.dl", "--out", "out.csv")
    assert done.returncode == 1 and "pass --allow-older" in done.stderr and "Traceback" not in done.stderr
    assert Path("out.csv").read_bytes() == written


def test_a_plain_forecast_imports_nothing_slow_that_it_does_not_need():
    sales().write_csv("sales.csv")
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "driftline",
        "forecast",
        "sales.csv",
        *map(str, FLAGS),
    ]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported and not imported & {
        "sklearn",
        "matplotlib",
        "pandas",
        "holidays",
        "distributed",
    }
    assert len(done.stdout.splitlines()) == 22


def test_the_report_names_what_needs_attention_and_escapes_it():
    frame = sales(shops=6, days=200)
    tripled = (pl.col("shop") == "s1") & (pl.col("day") >= day(170))
    frame = frame.with_columns(sold=pl.col("sold") * (1 + 2 * tripled))
    forecast(
        pl.concat([frame, pl.DataFrame({"shop": "<script>$x$", "day": [day(200)], "sold": None})]),
        report="report.html",
    )
    text = Page().text
    assert "<script>$x$ No history" in text and "<script>" not in Path("report.html").read_text()
    assert "less error than seasonal naive" in text and "Trusted experts" in text
    assert any(f"s1 {number} Jun 2024" in text for number in range(17, 22))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([1.0, 2.0], {"horizon": 1, "quantiles": 0.5}),
        ([0.0] * 40, {"horizon": 9}),
        (np.arange(60.0), {"horizon": 5, "backtest": 2}),
    ],
)
def test_reports_of_awkward_series(y, options):
    forecast_table(pl.DataFrame({"ds": range(len(y)), "y": y}), report="report.html", **options)
    assert ("Too early to tell" in Page().text) == (len(y) == 2)


def test_progress_only_goes_forward():
    told = []
    forecast(sales(), progress=lambda stage, share: told.append((stage, share)))
    shares = [share for stage, share in told if stage == "Forecasting"]
    assert (
        (told[0][0], told[-1][0]) == ("Reading", "Writing") and shares == sorted(shares) and shares[-1] == 1
    )


def test_a_key_that_a_spreadsheet_would_run_stays_text():
    forecast(changed(sales(), "s0", 83, pl.lit("=1+1"), "shop"), out="out.csv")
    assert "\n'=1+1," in Path("out.csv").read_text()
