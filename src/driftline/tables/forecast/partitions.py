"""A forecast's tasks on Dask workers. None writes a file that it reads, so each can be run again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from driftline._base.files import replacing
from driftline.forecasting import Trained
from driftline.io.formats import frame_sheets
from driftline.io.sheet import SAMPLE, Reading
from driftline.state import checkpoint
from driftline.tables.cluster.partitions import Pieces, Plan, Slice, partition_sheets
from driftline.tables.columns.schema import Schema
from driftline.tables.columns.vocabulary import Keys
from driftline.tables.forecast import job
from driftline.tables.forecast.covariates import Survey, survey
from driftline.tables.forecast.experts import Expert
from driftline.tables.forecast.history import History
from driftline.tables.forecast.merging import Changes
from driftline.tables.forecast.opening import ReadRows, open_input
from driftline.tables.forecast.panel import sides
from driftline.tables.forecast.saving import restore_state, write_state
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.summary import ForecastSummary, summarise
from driftline.tables.forecast.table import Table
from driftline.tables.forecast.updating import Permissions, update

Render = Callable[[job.Outcome, ForecastSummary], bytes]


@dataclass(frozen=True)
class Request:
    """What the caller wants of every partition."""

    given: dict[str, Any]
    may: Permissions
    windows: int | None
    experts: dict[str, Expert]
    render: Render | None  # of the report


class Updated(NamedTuple):
    path: Path  # of the partition's table
    empty: Table  # with its columns and calendar, and no keys
    span: tuple[int, int]
    series: int
    changes: Changes
    notes: list[str]


class Whole(NamedTuple):
    """What the partitions have shown of their table."""

    span: tuple[int, int]
    surveyed: Survey
    series: int


class Forecasted(NamedTuple):
    summary: ForecastSummary
    learned: job.Learned
    trained: list[Trained]
    page: bytes | None


def first_schema(first: Slice, given: dict[str, Any]) -> Schema:
    sheets = frame_sheets(first._replace(rows=min(first.rows, SAMPLE)).read(), str(first.path))
    return open_input(None, ReadRows(sheets), given, Reading(()))[0].schema


def update_partition(
    plan: Plan, request: Request, partition: int, pieces: Pieces, old: Path | Table | None, new: Path
) -> Updated:
    """`old` is the partition's state or, if it has none, the empty table that it is to be like."""
    table, reading, changes = _read(old) if isinstance(old, Path) else old, Reading(()), Changes()
    if pieces:
        rows = ReadRows(partition_sheets(plan, partition, pieces))
        table, changes = update(table, rows, request.given, reading, request.may)
    assert table
    table = replace(table, settings=Settings.settle(request.given, table.settings))
    with replacing(new) as draft:
        write_state(draft, table, job.Learned())
    no_keys, no_ids = Keys(table.keys.columns), np.empty(0, np.int64)
    empty = replace(table, keys=no_keys, ids=no_ids, history=History.empty(len(table.covariates)), inputs=())
    span = table.history.start, table.history.end
    return Updated(new, empty, span, len(table.history), changes, reading.notes)


def survey_partition(path: Path, span: tuple[int, int]) -> Survey:
    table = _read(path, span)
    return survey(table, *sides(table))


def forecast_partition(
    request: Request, updated: Updated, whole: Whole, start: job.Learned | list[Trained], out: Path
) -> Forecasted:
    """The partition that learns goes on from what it had learned. The others follow what it has trained."""
    learned, trained = (start, None) if isinstance(start, job.Learned) else (job.Learned(), start)
    table, memory = _read(updated.path, whole.span), request.may.max_memory
    outcome = job.forecast(
        table, learned, request.experts, request.windows, None, memory, None, whole.surveyed, trained
    )
    with replacing(out) as draft:
        pl.concat(outcome.frames()).write_parquet(draft)
    summary = summarise(outcome, updated.changes, updated.notes)
    if updated.series < whole.series:
        summary.notes.append(
            f"The networks learned from a sample of {updated.series:,} of the {whole.series:,} series. These "
            "notes and any report describe that sample."
        )
    page = request.render(outcome, summary) if request.render and not trained else None
    return Forecasted(summary, outcome.learned, outcome.trained, page)


def _read(path: Path, span: tuple[int, int] | None = None) -> Table:
    table = restore_state(path, *checkpoint.read(path))[0]
    return replace(table, history=replace(table.history, whole=span))
