"""`run_table`: the job behind `driftline run`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from driftline._base.errors import InputError
from driftline._base.files import locked, replacing, sweep_drafts
from driftline._base.machine import refuse_forked_polars
from driftline._base.typing import Names, StrPath
from driftline.io import output, sources
from driftline.io.sheet import Reading, Sheet, sheet_names
from driftline.tables.columns.opening import (
    advice_for_saved_state,
    open_table,
    settle_options,
    wanted_columns,
)
from driftline.tables.guards import check_amounts, check_paths
from driftline.tables.history.saving import file_digest, load_state, write_state
from driftline.tables.history.vetting import leave_out_past_only
from driftline.tables.job import Job
from driftline.tables.mode import Mode, Restart
from driftline.tables.options import OPTION_NAMES
from driftline.tables.results.chunk import Observer
from driftline.tables.results.frame import check_names
from driftline.tables.results.summary import Summary


class TableResult(NamedTuple):
    predictions: Any  # a frame, unless they went to `out`
    summary: Summary


def run_table(
    data: Any,
    target: str | None = None,
    *,
    task: str | None = None,
    features: Names = None,
    drop: Names = None,
    time: Names = None,
    lags: int | str | Sequence[int] | None = None,
    key: Names = None,
    freq: str | None = None,
    timezone: str | None = None,
    delay: int | None = None,
    interval: float | None = None,
    linear: bool | None = None,
    loss: str | None = None,
    quantile: float | None = None,
    convex: bool | None = None,
    weight: str | None = None,
    experts: Sequence[Any] | None = None,
    state: StrPath | None = None,
    learn: bool = True,
    allow_gap: bool = False,
    allow_older: bool = False,
    out: StrPath | IO[bytes] | Literal[False] | None = None,
    report: StrPath | None = None,
    scheduler: str | None = None,
    categorical: Names = None,
    classes: str | Sequence[Any] | None = None,
    na: str | Sequence[Any] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    sheet: str | Sequence[str] | None = None,
    skip_rows: int = 0,
    footer: int | None = None,
    max_memory: float | None = None,
    observer: Observer | None = None,
    progress: Callable[[int, float | None], None] | None = None,
) -> TableResult:
    """Predict each row of a table and then learn from it, as `driftline run` does.

    `data` is a frame or a series, a path, or a list of paths. The options are those of the command,
    with `learn=False` for `--no-learn`. Those left out are taken from `state`, if it exists.

    The predictions come back as a frame: pandas, with the input's index, for pandas input, and otherwise
    Polars. Or they go to `out`, which is a path, a binary file, or False for nowhere. `report` is the path
    of an HTML page to write. `progress` is called now and then with the rows done and the share of the input
    read, if that is known.

    >>> import polars as pl
    >>> sales = pl.DataFrame({"shop": ["a", "b"] * 3, "sold": [5, 70, 5, 70, None, None]})
    >>> predictions, summary = run_table(sales, "sold", key="shop")
    >>> predictions["prediction"].round().to_list()[-2:]
    [5.0, 70.0]
    >>> summary.learned, summary.keys
    (4, 2)
    """
    arguments = locals()
    given = {name: arguments[name] for name in OPTION_NAMES}
    refuse_forked_polars()
    started = perf_counter()
    paths = sources.input_paths(data)
    state_path = None if state is None else Path(state)
    out_path = Path(out) if isinstance(out, str | os.PathLike) else None
    if scheduler is not None and (report or observer or skip_rows or footer):
        raise InputError("`scheduler` does not go with `report`, `skip_rows` or `footer`.")
    written = {"`state`": state_path, "`out`": out_path, "`report`": None if report is None else Path(report)}
    check_paths(paths, written, folders=scheduler is not None)
    check_amounts(skip_rows, footer, max_memory)
    if not learn and not (state_path and state_path.exists()):
        raise InputError("`learn=False` forecasts from a saved model, so it needs a `state` that exists.")
    if experts and (state_path or scheduler):
        raise InputError(
            "A job cannot keep `experts` in a `state` or send them to a `scheduler`. Leave that option out "
            "and give the whole history each time; or add each model's forecasts to the table as a column; "
            "or, for one stream, use `Regressor` or `Classifier`, whose `save` and `load` take `experts`."
        )
    if report is not None and observer:
        raise InputError("Give report or observer, not both.")
    rereadable = all(path != sources.PIPE and (path.is_file() or path.is_dir()) for path in paths)
    mode = Mode(
        learn,
        state_path is not None,
        max_memory,
        allow_gap,
        allow_older,
        rereadable=rereadable,
        experts=experts or (),
    )

    with (
        locked(state_path) if state_path and (learn or scheduler) else nullcontext(),
        advice_for_saved_state() if state_path and state_path.exists() else nullcontext(),
    ):
        for path in filter(None, written.values() if state_path and learn else ()):
            sweep_drafts(path)
        while True:
            try:
                if scheduler is None:
                    reading = Reading((), encoding, skip_rows, footer, sheet_names(sheet))
                    places = _Places(data, paths, state_path, out_path or out, written["`report`"])
                    return _attempt(places, given, mode, reading, observer, progress, started)
                from driftline.tables.cluster.client import run_on_cluster

                summary = run_on_cluster(paths, given, mode, state_path, out_path, scheduler, progress)
                summary.seconds = perf_counter() - started
                return TableResult(None, summary)
            except Restart as restart:
                mode = restart.mode


class _Places(NamedTuple):
    data: Any
    paths: list[Path]
    state: Path | None
    out: Any
    report: Path | None


class _Repeated(Exception):
    """Abandons a new output in favour of the old one."""


def _attempt(
    places: _Places,
    given: dict[str, Any],
    mode: Mode,
    reading: Reading,
    observer: Observer | None,
    progress: Callable[[int, float | None], None] | None,
    started: float,
) -> TableResult:
    """Run the job, and write its output, report and state.

    All are whole on disk before any replaces the old one. The state goes last: if the process dies in
    between, running it again gives the same output and report.
    """
    recorder = None
    if places.report:
        from driftline.report.recorder import Recorder

        observer = recorder = Recorder(places.report, lambda: import_module("driftline.report.page"))
    job, sheets = _open(places.data, given, mode, places.state, reading)
    if observer:
        observer.start(job.schema)
    with (
        ExitStack() as state_draft,
        ExitStack() as report_draft,
        suppress(_Repeated),
        ExitStack() as out_draft,
    ):
        with ExitStack() as files, recorder or nullcontext():
            sink, staged = _sink(places.out, job, out_draft, files)
            outcome = job.run(sheets, sink, observer, progress and _reporter(progress, places.paths, reading))
            outcome.vet(mode)
            if sink:
                sink.close()
        summary, ledger = outcome.summary(mode.learn, reading.notes), job.intake.ledger
        if places.state and ledger and mode.learn and ledger.moved:
            header, parts = job.snapshot()
            header["last_run"] = {"input": ledger.digest(), "output": staged and file_digest(staged)}
            write_state(state_draft.enter_context(replacing(places.state)), header, parts)
        elif staged and ledger and job.saved and places.out.exists():
            again = {"input": mode.learn and ledger.digest(), "output": file_digest(places.out)}
            summary.repeated = not summary.rows or again == job.saved.header.get("last_run")
        summary.seconds = perf_counter() - started
        if recorder:
            from driftline.report import page

            page.write(recorder, summary, places.paths, report_draft)
        if summary.repeated:
            raise _Repeated
    return TableResult(_like(places.data, sink) if isinstance(sink, output.Frames) else None, summary)


def _open(
    data: Any, given: dict[str, Any], mode: Mode, state: Path | None, reading: Reading
) -> tuple[Job, Iterator[Sheet]]:
    saved = load_state(state) if state and state.exists() else None
    schema = saved.schema if saved else None
    options = settle_options(given, schema)
    reading.wanted = wanted_columns(options, schema)
    schema, sheets = open_table(sources.read(data, reading), reading, options, schema)
    check_names(schema.options, numbered=False)
    leave_out_past_only(schema, mode.past_only)
    return Job(schema, mode, saved), sheets


def _sink(out: Any, job: Job, drafts: ExitStack, files: ExitStack) -> tuple[output.Sink | None, Path | None]:
    """Where the predictions go, and the draft that holds them, if `out` is a file to be replaced."""
    if not out:
        return output.Frames() if out is None else None, None
    options, path = job.schema.options, out if isinstance(out, Path) else Path()
    staged = None
    if isinstance(out, Path):
        if not output.is_stream(out):
            staged = drafts.enter_context(replacing(out))
        out = files.enter_context(output.open_output(staged or out))
    if not staged and job.mode.rereadable:  # a stream cannot take rows back if the run starts again
        spool = output.Spool(out, None, path.suffix.lower() in sources.PARQUET)
        files.enter_context(spool.held)
        return spool, None
    widens = staged is not None and options.spec.classifies and not options.classes
    return output.file_sink(out, path, widens), staged


def _reporter(
    progress: Callable[[int, float | None], None], paths: list[Path], reading: Reading
) -> Callable[[int], None]:
    size = sum(file.stat().st_size for file, _ in sources.files_in(paths) if file.is_file())
    return lambda rows: progress(rows, min(reading.bytes_read / size, 1.0) if size else None)


def _like(data: Any, frames: output.Frames) -> Any:
    """The predictions as the kind of frame that came in."""
    frame = frames.frame
    if not hasattr(data, "iloc"):
        return frame
    data = data.to_frame() if data.ndim == 1 else data
    rows = np.concatenate(frames.positions)
    columns = {column.name: column.to_numpy() for column in frame}
    for name in frame.columns[: frame.columns.index("prediction") - 1]:
        if name in data.columns:  # so that they keep their types
            columns[name] = data[name].array[rows]
    return type(data)(columns, index=data.index[rows])
