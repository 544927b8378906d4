"""A table with the rows of one more input. The old table stays as it was."""

import copy
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.forecasting import MAX_HORIZON
from driftline.io.read_ahead import read_ahead
from driftline.io.sheet import Reading
from driftline.runtime.memory import check_memory
from driftline.tables.columns.schema import CATEGORY
from driftline.tables.columns.vocabulary import Keys, category_vocabulary
from driftline.tables.forecast import timing
from driftline.tables.forecast.events import Events, aggregated, merge_events, unfinished_steps
from driftline.tables.forecast.history import NEVER, History
from driftline.tables.forecast.merging import Changes, digest_of, merge
from driftline.tables.forecast.opening import open_input
from driftline.tables.forecast.rows import Places, Reader, Rows, in_blocks, sorted_keys
from driftline.tables.forecast.spelling import series_ids
from driftline.tables.forecast.table import Table
from driftline.tables.history.plausibility import Overlap, inputs_ago, with_input
from driftline.tables.results.hints import named_keys


class Permissions(NamedTuple):
    """How one run goes about its job. None of this is saved."""

    allow_gap: bool = False
    allow_older: bool = False
    max_memory: float | None = None
    allow_behind: bool = False  # an input may end before the history does, since it need not be an export


def update(
    table: Table | None,
    data: Any,
    given: dict[str, Any],
    reading: Reading,
    may: Permissions,
    future: bool = False,
) -> tuple[Table, Changes]:
    """The table with the rows of `data`. With `future`, these give only the covariates of steps to come."""
    freq = table.settings.freq if table else None
    table, sheets, zone = open_input(table, data, given, reading)
    if table.calendar and table.settings.freq != freq:
        table = _respaced(table, reading, may)
    options, settings = table.schema.options, table.settings
    vocabularies = {name: category_vocabulary(options, names) for name, names in table.categories.items()}
    keys = copy.deepcopy(table.keys)
    reader = Reader(table.schema, settings.target, table.covariates, keys, vocabularies, zone)
    with closing(read_ahead(in_blocks(sheets), lambda sheet: int(sheet.frame.estimated_size()))) as ahead:
        rows = reader.read(ahead, future)
    assert reader.zone and table.schema.clock
    calendar = timing.settle_calendar(rows, table.calendar, reader.zone, settings, table.schema.clock.dated)
    categories = {name: vocabulary.names for name, vocabulary in vocabularies.items()}
    table, rows = _with_keys(replace(table, calendar=calendar, categories=categories), reader.keys, rows)
    for column in np.flatnonzero([name in table.schema.left_out for name in table.covariates]).tolist():
        table = _without(table, column)
        rows.covariates[:, column] = np.nan
    steps = timing.steps_of(rows, calendar, settings)
    timing.check_span(rows, steps, table.history, calendar, may.allow_gap)

    labelled = ~np.isnan(rows.y)
    end = max(table.history.end, int(steps.max(where=labelled, initial=NEVER)) + 1)
    if end == NEVER + 1:
        raise InputError(
            f"There is no history to forecast from: every {' and '.join(map(repr, settings.target))} is "
            "blank. Add rows whose target is known."
        )
    if future and not ((steps >= end) & (steps < end + settings.horizon)).any():
        first, last = (timing.step_name(calendar, step) for step in (end, end + settings.horizon - 1))
        raise InputError(f"No row of `future` lies in the horizon, which is from {first} to {last}.")
    if not (near := steps < end + MAX_HORIZON).all():
        rows, steps, labelled = rows.take(near), steps[near], labelled[near]
    digest = digest_of(rows, table.ids)
    merged, changes = _merged(table, rows, steps, reading, may)
    if table.inputs and not may.allow_older:
        _overlap(table, changes, digest, may).refuse_stale()
    if merged.history.end == NEVER + 1:
        raise InputError("The input leaves no target to forecast from. Add rows whose target is known.")
    if labelled.any():
        merged = replace(merged, inputs=with_input(digest, table.inputs))
    return merged, changes


def _overlap(table: Table, changes: Changes, digest: int, may: Permissions) -> Overlap:
    series = changes.withdrawn if may.allow_behind else changes.behind
    keys = np.unique(series // len(table.settings.target))
    return Overlap(
        behind=named_keys(table.keys, keys) if len(keys) else None,
        advanced=changes.advanced,
        repeats=changes.unchanged > 0,
        teaches=changes.new + changes.late + changes.corrected > changes.erased,
        corrects=changes.corrected > 0,
        inputs_ago=inputs_ago(digest, table.inputs),
    )


def _without(table: Table, column: int) -> Table:
    """Blank a covariate that is left out after all, or rows that had it would seem to be corrected."""
    dropped = np.arange(len(table.covariates)) == column
    history, events = table.history, table.events
    return replace(
        table,
        history=replace(history, covariates=np.where(dropped, np.nan, history.covariates)),
        events=events and replace(events, covariates=np.where(dropped, np.nan, events.covariates)),
    )


def _respaced(table: Table, reading: Reading, may: Permissions) -> Table:
    """The saved history on the steps of a new `freq`."""
    history, old = table.history, table.grid
    cells = history.series_of_cells(), old.times(history.steps_of_cells()), history.y, history.covariates
    rows = Rows(*cells, ~history.given, Places.unknown("the state"))
    planned = ~history.given & ~np.isnan(history.covariates).all(axis=1)
    calendar = timing.settle_calendar(rows.take(history.given), None, old.zone, table.settings, old.dated)
    rows = rows.take(planned if table.events else planned | history.given)
    empty = History.empty(len(table.covariates)).spread(np.zeros(0, np.int64), len(history))
    steps = timing.steps_of(rows, calendar, table.settings)
    quiet = replace(reading, notes=[])
    return _merged(replace(table, calendar=calendar, history=empty), rows, steps, quiet, may)[0]


def _merged(
    table: Table, rows: Rows, steps: Ints, reading: Reading, may: Permissions
) -> tuple[Table, Changes]:
    def fits(cells: int) -> None:
        remedy = "Leave out old rows or covariates, split the keys over several jobs, or raise `max_memory`."
        needed = 4 * cells * (9 + 8 * len(table.covariates))  # with the copies that a run makes
        check_memory(needed, may.max_memory, f"{cells:,} steps of all series together", remedy)

    calendar, how = table.grid, table.settings.aggregate
    if not how:
        history, changes = merge(table.history, rows, steps, calendar, table.covariates, fits)
        return replace(table, history=history), changes
    events, changes = merge_events(table.events, rows, len(table.history), may.allow_older)
    categorical = [table.schema.kind(name) == CATEGORY for name in table.covariates]
    unfinished = unfinished_steps(events, calendar) if how == "sum" else []
    rows = aggregated(events + Events.of(rows.take(np.isnan(rows.y))), unfinished, calendar, how, categorical)
    steps = calendar.steps(rows.times)
    for step in unfinished:
        name = timing.step_name(calendar, step)
        reading.notes.append(f"The rows cover only part of the step at {name}, so its sum was not learned.")
    history, _ = merge(table.history, rows, steps, calendar, table.covariates, fits)
    return replace(table, history=history, events=events), changes


def _with_keys(table: Table, keys: Keys, rows: Rows) -> tuple[Table, Rows]:
    """Number the series in the order of their keys, so that nothing depends on the order of the rows."""
    width = len(table.settings.target)
    if len(keys) * width == len(table.history):
        return table, rows
    keys, places = sorted_keys(keys)
    places = (places[:, None] * width + np.arange(width)).ravel()
    history = table.history.spread(places[: len(table.history)], len(places))
    events = table.events and replace(table.events, series=places[table.events.series])
    rows = replace(rows, series=places.astype(np.int32)[rows.series])
    ids = series_ids(keys, table.settings.target)
    return replace(table, keys=keys, ids=ids, history=history, events=events), rows
