"""`forecast_table`: the job behind `driftline forecast`."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import polars as pl

from driftline._base.files import locked, replacing, sweep_drafts
from driftline._base.machine import refuse_forked_polars
from driftline._base.typing import Names, StrPath
from driftline.io import output, sources
from driftline.io.sheet import Reading, sheet_names
from driftline.state import checkpoint
from driftline.tables.columns.opening import advice_for_saved_state
from driftline.tables.forecast import job
from driftline.tables.forecast.experts import Experts, named
from driftline.tables.forecast.frames import to_pandas
from driftline.tables.forecast.opening import COLUMN_OPTIONS
from driftline.tables.forecast.saving import restore_state, write_state
from driftline.tables.forecast.settings import SETTING_NAMES
from driftline.tables.forecast.summary import ForecastSummary, summarise
from driftline.tables.forecast.updating import Permissions, update
from driftline.tables.guards import check_amounts, check_paths


class ForecastResult(NamedTuple):
    forecasts: Any  # a frame, unless they went to `out`
    summary: ForecastSummary


def forecast_table(
    data: Any,
    target: Names = None,
    *,
    time: Names = None,
    horizon: int | None = None,
    key: Names = None,
    quantiles: float | str | Sequence[float] | None = None,
    freq: str | int | None = None,
    timezone: str | None = None,
    absent: str | None = None,
    aggregate: str | None = None,
    holidays: str | None = None,
    season: int | str | Sequence[int] | None = None,
    min: float | str | None = None,
    max: float | str | None = None,
    features: Names = None,
    drop: Names = None,
    known: Names = None,
    backtest: int | None = None,
    experts: Experts = None,
    state: StrPath | None = None,
    allow_gap: bool = False,
    allow_older: bool = False,
    out: StrPath | IO[bytes] | Literal[False] | None = None,
    report: StrPath | None = None,
    scheduler: str | None = None,
    categorical: Names = None,
    na: str | Sequence[Any] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    sheet: Names = None,
    skip_rows: int = 0,
    footer: int | None = None,
    max_memory: float | None = None,
    progress: Callable[[str, float | None], None] | None = None,
) -> ForecastResult:
    """Forecast the next `horizon` steps of every series in a table, as `driftline forecast` does.

    `data` is a pandas or Polars frame, a path, or a list of paths. The options are those of the command.
    Those left out are taken from `state`, if it exists; the columns are otherwise y, ds and unique_id.

    The forecasts come back as a frame: pandas for pandas input, and otherwise Polars. Or they go to `out`,
    which is a path, a binary file, False for nowhere or, with `scheduler`, a folder. Each of `experts` is a
    function of (history, future, quantiles). `progress` is called now and then with the stage and the share
    of it done, if that is known.

    >>> import polars as pl
    >>> sales = pl.DataFrame({"week": range(40), "sold": [5, 9] * 20})
    >>> forecasts, summary = forecast_table(sales, "sold", time="week", horizon=2, season=2)
    >>> forecasts.columns
    ['week', 'step', 'prediction', 'q0.1', 'q0.5', 'q0.9']
    >>> forecasts["week"].to_list(), forecasts["prediction"].round().to_list()
    ([40, 41], [5.0, 9.0])
    """
    given = dict(locals())
    refuse_forked_polars()
    started = perf_counter()
    paths = sources.input_paths(data)
    written = {
        option: Path(path) if isinstance(path, str | os.PathLike) else None
        for option, path in (("`state`", state), ("`out`", out), ("`report`", report))
    }
    state_path, out_path, report_path = written.values()
    partitioned = bool(
        scheduler and out_path and (out_path.is_dir() or not (out_path.suffix or output.is_stream(out_path)))
    )
    check_paths(paths, written, partitioned)
    check_amounts(skip_rows, footer, max_memory)
    if backtest is not None:
        job.check_windows(backtest, "backtest")
    outside, tell = named(experts), progress or (lambda stage, share: None)
    may = Permissions(allow_gap, allow_older, max_memory)
    render = partial(_page, paths) if report_path else None

    with locked(state_path) if state_path else nullcontext(), ExitStack() as drafts:
        if scheduler and out_path and partitioned:
            from driftline.tables.forecast.cluster import forecast_on_cluster
            from driftline.tables.forecast.partitions import Request

            request = Request(
                {name: given[name] for name in (*SETTING_NAMES, *COLUMN_OPTIONS)},
                may,
                backtest,
                outside,
                render,
            )
            summary = forecast_on_cluster(paths, request, state_path, out_path, report_path, scheduler, tell)
            summary.seconds = perf_counter() - started
            return ForecastResult(None, summary)
        for path in filter(None, written.values() if state_path else ()):
            sweep_drafts(path)
        # Each is whole on disk before any replaces the old one. The state goes last: if the process dies in
        # between, running it again gives the same output.
        state_draft, report_draft, out_draft = (
            path and _draft(path, drafts) for path in (state_path, report_path, out_path)
        )
        tell("Reading", None)
        table, learned = None, job.Learned()
        if state_path and state_path.exists():
            table, learned = restore_state(state_path, *checkpoint.read(state_path))
            drafts.enter_context(advice_for_saved_state())
        reading = Reading((), encoding, skip_rows, footer, sheet_names(sheet))
        table, changes = update(table, data, given, reading, may)
        outcome = job.forecast(
            table, learned, outside, backtest, scheduler, max_memory, lambda share: tell("Forecasting", share)
        )
        tell("Writing", None)
        summary = summarise(outcome, changes, reading.notes)
        summary.seconds = perf_counter() - started
        if state_draft:
            write_state(state_draft, table, outcome.learned)
        if report_draft:
            report_draft.write_bytes(_page(paths, outcome, summary))
        forecasts = None
        if out_path and out_draft:
            with output.open_output(out_draft) as file:
                _write(outcome, output.file_sink(file, out_path, False))
        elif out is None:
            forecasts = pl.concat(outcome.frames())
            forecasts = to_pandas(forecasts) if hasattr(data, "iloc") else forecasts
        elif out is not False:
            _write(outcome, output.Csv(out))  # type: ignore[arg-type]
    summary.seconds = perf_counter() - started
    return ForecastResult(forecasts, summary)


def _page(sources: list[Path], outcome: job.Outcome, summary: ForecastSummary) -> bytes:
    from driftline.report.forecast.page import render

    return render(outcome, summary, sources)


def _draft(path: Path, drafts: ExitStack) -> Path:
    """Where to write what will be at `path`. A device or a pipe is written in place."""
    return path if output.is_stream(path) else drafts.enter_context(replacing(path))


def _write(outcome: job.Outcome, sink: output.Sink) -> None:
    for frame in outcome.frames():
        sink.write(frame, np.arange(frame.height))
    sink.close()
