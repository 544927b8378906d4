"""`driftline run`."""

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
def run(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            readable=False,
            help="CSV, TSV, Parquet, JSON or workbooks, oldest first; - for a pipe.",
        ),
    ],
    target: Annotated[str | None, option("COL", "The column to predict.")] = None,
    task: Annotated[
        str | None, option("TASK", "regress (the default), classify, or combine forecasts.", "--task")
    ] = None,
    features: Annotated[Names, option("COLS", "Use only these columns.")] = None,
    drop: Annotated[Names, option("COLS", "Use all columns but these.")] = None,
    time: Annotated[Names, option("COLS", "When each row happened. Adds time of day, week and year.")] = None,
    freq: Freq = None,
    timezone: Timezone = None,
    lags: Annotated[Names, option("1,24", "Add the targets of so many steps before.")] = None,
    key: Annotated[Names, option("COLS", "Give each value of these columns its own model.")] = None,
    delay: Annotated[int | None, option("N", "Learn each target only after N more steps.")] = None,
    interval: Annotated[float | None, option("0.9", "Add lower and upper bounds with this coverage.")] = None,
    linear: Annotated[
        bool | None, typer.Option("--linear", help="Learn linear effects only: faster, and smaller.")
    ] = None,
    loss: Annotated[str | None, option("NAME", "square (the default), poisson, absolute or pinball.")] = None,
    quantile: Annotated[float | None, option("0.9", "The quantile that --loss pinball forecasts.")] = None,
    convex: Annotated[
        bool | None, typer.Option("--convex", help="Combine by a weighted mean, uncorrected.")
    ] = None,
    weight: Annotated[str | None, option("COL", "How much each row counts when it is learned.")] = None,
    state: State = None,
    no_learn: Annotated[
        bool, typer.Option("--no-learn", help="Only forecast; leave the state as it is.")
    ] = False,
    allow_gap: AllowGap = False,
    allow_older: AllowOlder = False,
    out: Annotated[
        Path | None, option("PATH", "Write predictions here, as CSV, .csv.gz or .parquet, not to stdout.")
    ] = None,
    report: Annotated[
        Path | None, option("PATH.html", "Write a page on the accuracy, and on when and what changed.")
    ] = None,
    as_json: Json = False,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Run the keys on a Dask cluster; 'local' starts one.")
    ] = None,
    categorical: Categorical = None,
    classes: Annotated[Names, option("A,B", "Every class that the target can take.")] = None,
    na: Na = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    sheet: Sheets = None,
    skip_rows: SkipRows = 0,
    footer: Footer = None,
    max_memory: MaxMemory = None,
) -> None:
    """Predict each row of a table, then learn from it.

    COLS are column names joined by commas. Predictions go to stdout or --out, and the summary to stderr.
    """
    _run_job(**python_options(locals()))


def _run_job(files: list[Path], as_json: bool, out: Path | None, no_learn: bool, **options: Any) -> None:
    from driftline.run import run_table
    from driftline.tables.results.wording import describe

    with progress_bar(out, as_json) as show:
        progress = (lambda rows, share: show(f"{rows:,} rows", share)) if show else None
        summary = run_table(
            files, out=destination(out, as_json), learn=not no_learn, progress=progress, **options
        ).summary
    respell(summary)
    say(describe(summary))
    if out and not summary.repeated:
        say(f"Predictions are in {out}.")
    if options["report"] and summary.rows:
        say(f"The report is in {options['report']}.")
    if as_json:
        print(json.dumps(summary.to_json(), allow_nan=False))
