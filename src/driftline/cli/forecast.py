"""`driftline forecast`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from driftline.cli.options import (
    AllowGap,
    AllowOlder,
    Categorical,
    DateFormat,
    Decimal,
    Encoding,
    Footer,
    Freq,
    Json,
    MaxMemory,
    Na,
    Names,
    Sheets,
    SkipRows,
    State,
    Timezone,
    option,
    python_options,
)
from driftline.cli.terminal import app, destination, progress_bar, respell, say


@app.command()
def forecast(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", readable=False, help="CSV, TSV, Parquet, JSON or workbooks; - for a pipe."
        ),
    ],
    target: Annotated[Names, option("COLS", "The column to forecast, or one for each series [y].")] = None,
    time: Annotated[Names, option("COLS", "When each row happened [ds].")] = None,
    horizon: Annotated[int | None, option("N", "How many steps to forecast.")] = None,
    key: Annotated[Names, option("COLS", "The columns that name a series [unique_id, if present].")] = None,
    quantiles: Annotated[Names, option("0.1,0.5,0.9", "The quantiles to give beside the mean.")] = None,
    freq: Freq = None,
    timezone: Timezone = None,
    absent: Annotated[str | None, option("blank|zero", "What a step with no row means.")] = None,
    aggregate: Annotated[str | None, option("sum|mean", "Combine the rows of each key and step.")] = None,
    holidays: Annotated[
        str | None, option("DE", "Use the public holidays of a country, or of DE-BY.")
    ] = None,
    season: Annotated[Names, option("N", "The steps in a season, if the times do not tell.")] = None,
    min: Annotated[str | None, option("X|none", "The floor [0 for a series never negative].")] = None,
    max: Annotated[str | None, option("X", "The ceiling.")] = None,
    features: Annotated[Names, option("COLS", "Use only these covariates.")] = None,
    drop: Annotated[Names, option("COLS", "Use all covariates but these.")] = None,
    known: Annotated[Names, option("COLS", "Covariates that a backtest may take as known ahead.")] = None,
    backtest: Annotated[
        int | None, option("WINDOWS", "Write the forecasts of the last windows, with their outcomes.")
    ] = None,
    state: State = None,
    allow_gap: AllowGap = False,
    allow_older: AllowOlder = False,
    out: Annotated[
        Path | None, option("PATH", "Write forecasts here: CSV, .csv.gz, .parquet, or a cluster's folder.")
    ] = None,
    report: Annotated[Path | None, option("PATH.html", "Write a page of fan charts and accuracy.")] = None,
    as_json: Json = False,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Spread the work over a Dask cluster; 'local' starts one.")
    ] = None,
    categorical: Categorical = None,
    na: Na = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    sheet: Sheets = None,
    skip_rows: SkipRows = 0,
    footer: Footer = None,
    max_memory: MaxMemory = None,
) -> None:
    """Forecast the next steps of every series, with quantiles.

    COLS are column names joined by commas. Other columns are covariates; rows with a blank target give their
    future values. Forecasts go to stdout or --out, and the summary to stderr.
    """
    forecast_job(**python_options(locals()))


def forecast_job(files: list[Path], as_json: bool, out: Path | None, **options: Any) -> None:
    from driftline.forecast import forecast_table
    from driftline.tables.forecast.wording import describe

    with progress_bar(out, as_json) as progress:
        summary = forecast_table(files, out=destination(out, as_json), progress=progress, **options).summary
    respell(summary)
    say(describe(summary))
    if out:
        say(f"\nThe forecasts are in {out}.")
    if options["report"]:
        say(f"The report is in {options['report']}.")
    if as_json:
        print(json.dumps(summary.to_json(), allow_nan=False))
