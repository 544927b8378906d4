"""The start of an update: which columns to read, from the options, the state or the first rows."""

import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from driftline._base.errors import InputError
from driftline.features.zones import Zone
from driftline.io import sources
from driftline.io.names import fold
from driftline.io.sheet import Reading, Sheet, no_column
from driftline.tables.columns.opening import open_table, settle_options
from driftline.tables.columns.schema import CATEGORY, EMPTY, NUMBER, Schema
from driftline.tables.columns.vocabulary import Keys
from driftline.tables.forecast.history import History
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.spelling import Spelling
from driftline.tables.forecast.table import Table
from driftline.tables.options import listed

COLUMN_OPTIONS = ("time", "key", "features", "drop", "categorical", "na", "decimal", "date_format")
_DATE = re.compile(r"(19|20)\d\d\b|\d\d?[./-]\d\d?[./-]\d\d")


@dataclass(frozen=True)
class ReadRows:
    """An input that has been read already."""

    sheets: Iterator[Sheet]


def open_input(
    table: Table | None, data: Any, given: dict[str, Any], reading: Reading
) -> tuple[Table, Iterator[Sheet], Zone | None]:
    """A table that this run may change, its input, and its zone if that is settled."""
    if hasattr(data, "iloc"):
        data, given = _by_index(data, given, table)
    settings = Settings.settle(given, table.settings if table else None)
    columns = {name: given.get(name) for name in COLUMN_OPTIONS} | {"target": settings.target[0]}
    if columns["features"] is not None:
        columns["features"] = (*listed(columns["features"]), *settings.target[1:]) or None
    if table:
        schema = copy.deepcopy(table.schema)
        options = settle_options(columns, schema)
        reading.wanted = (*settings.target, *options.time, *options.key, *table.covariates)
        schema, sheets = open_table(_read(data, reading), reading, options, schema)
        return replace(table, schema=schema, settings=settings), sheets, table.grid.zone

    time, key = (
        listed(columns["time"] or "ds"),
        listed("unique_id" if columns["key"] is None else columns["key"]),
    )
    reading.wanted = (*settings.target, *time, *key, *listed(columns["features"] or ()))
    sheets = _read(data, reading)
    first = next(sheets, None)
    if first is None:
        raise InputError("The input has no rows.")
    if first.find(time[0]) is None and sum(map(bool, map(_DATE.match, first.frame.columns))) > 2:
        raise InputError(
            f"{first.source} has a column for each time. Unpivot it, so that each row holds a key, a time "
            "and a target."
        )
    for option, name, role in (("target", "y", "to forecast"), ("time", "ds", "of times")):
        if not given.get(option) and first.find(name) is None:
            names = ", ".join(map(repr, first.frame.columns[:30]))
            raise InputError(f"Name the column {role} with `{option}`. {first.source} has {names}.")
    if columns["key"] is None and first.find("unique_id") is None:
        key = ()
    options = settle_options(columns | {"time": time, "key": key}, None)
    schema, sheets = open_table(chain([first], sheets), reading, options, None)
    return _new_table(schema, settings, first, data), sheets, _first_zone(schema, settings, first)


def _read(data: Any, reading: Reading) -> Iterator[Sheet]:
    return data.sheets if isinstance(data, ReadRows) else sources.read(data, reading)


def _by_index(data: Any, given: dict[str, Any], table: Table | None) -> tuple[Any, dict[str, Any]]:
    """Unless told otherwise, a pandas series is the target, and an index of times is the time."""
    if table is None and data.ndim == 1 and data.name is not None and not given.get("target"):
        given = given | {"target": [data.name]}
    time = table.schema.options.time if table else listed(given.get("time") or data.index.name or "ds")
    columns = {fold(str(name)) for name in getattr(data, "columns", ())}
    dated = hasattr(data.index, "year")
    if not dated or len(time) > 1 or fold(time[0]) in columns or (table is None and "ds" in columns):
        return data, given
    return data.rename_axis(data.index.name or time[0]), given | {"time": time}


def _new_table(schema: Schema, settings: Settings, first: Sheet, data: Any) -> Table:
    options = schema.options
    targets = []
    for name in settings.target:
        targets.append(spelled := first.find(name) or name)
        if first.find(name) is None and not first.sparse:
            raise no_column(name, first.frame.columns, first.source)
        if spelled in (*options.time, *options.key, *options.drop):
            raise InputError(f"The target {spelled!r} cannot also be a time, key or dropped column.")
        schema.left_out.pop(spelled, None)
    settings = replace(settings, target=tuple(dict.fromkeys(targets)))
    kinds = {name: kind for name, kind in schema.kinds.items() if name not in targets}
    covariates = tuple(name for name, kind in kinds.items() if kind in (NUMBER, CATEGORY, EMPTY))
    schema.left_out |= {name: "an identifier or free text" for name in kinds if name not in covariates}
    categories: dict[str, list[str]] = {name: [] for name in covariates if kinds[name] != NUMBER}
    spelling = Spelling.of(first, schema, pandas=hasattr(data, "iloc"))
    keys, ids, history = Keys(options.key), np.empty(0, np.int64), History.empty(len(covariates))
    return Table(schema, settings, covariates, categories, keys, ids, spelling, None, history)


def _first_zone(schema: Schema, settings: Settings, first: Sheet) -> Zone | None:
    assert schema.clock
    if settings.timezone and not schema.clock.dated:
        raise InputError("`timezone` needs dates, and the times are plain numbers. Leave it out.")
    name = settings.timezone or schema.clock.zone(first, schema.options.time)
    return Zone.named(name) if name else None
