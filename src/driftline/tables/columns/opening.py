"""The start of a run: its options, its first rows, and the schema that they or the saved state give."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline.io.cells import as_mixed, is_opaque
from driftline.io.names import fold
from driftline.io.sheet import Reading, Sheet, sample_rows
from driftline.tables.columns.schema import Schema, infer_schema
from driftline.tables.options import Options
from driftline.tables.results.hints import lookalike_categories, missing_codes, numeric_ids

_SPELLING = ("na", "decimal", "date_format")


def settle_options(given: dict[str, Any], saved: Schema | None) -> Options:
    """The options given, or else the saved ones, which the given ones must not contradict."""
    if saved is None:
        return Options.new(given)
    # These say how an input is spelled, which may differ from one to the next.
    spelling = Options.new({"target": saved.options.target, **{name: given[name] for name in _SPELLING}})
    saved.options.confirm(given | dict.fromkeys(_SPELLING))
    na = tuple(dict.fromkeys((*saved.options.na, *spelling.na)))
    saved.options = replace(saved.options, na=na, decimal=spelling.decimal or saved.options.decimal)
    if saved.clock and spelling.date_format:
        saved.set_clock(saved.clock.with_format(spelling.date_format))
    return saved.options


@contextmanager
def advice_for_saved_state() -> Iterator[None]:
    """Where an error advises an option that the saved state has fixed, add what it takes to follow it."""
    try:
        yield
    except InputError as error:
        fixed = re.search(r"`(categorical|classes|drop|features|key|linear|task)[`=]", str(error))
        if fixed and "`state`" not in str(error):
            error.args = (f"{error} To change `{fixed[1]}`, start a new `state`.",)
        raise


def wanted_columns(options: Options, saved: Schema | None) -> tuple[str, ...]:
    return (options.target, *options.time, *options.key, *(saved.kinds if saved else options.features))


def open_table(
    sheets: Iterator[Sheet], reading: Reading, options: Options, saved: Schema | None
) -> tuple[Schema, Iterator[Sheet]]:
    """The schema, and all the sheets, including those read to decide it."""
    head: list[Sheet] = []
    for sheet in sheets:
        head.append(sheet)
        if saved or sheet.live or sum(len(sheet.lines) for sheet in head) >= sample_rows(sheet.frame.width):
            break
    if not head:
        raise InputError("The input has no rows.")
    if (schema := saved) is None:
        schema = infer_schema(sample := _sample(head), options)
        for hint in (missing_codes, numeric_ids, lookalike_categories):
            reading.notes += hint(sample, schema)
    elif schema.clock:
        schema.set_clock(schema.clock.continued(head[0], options.time, options.decimal))
    reading.numbers, reading.mark_open = schema.float_columns(), schema.options.decimal is None
    known = set(map(fold, (*schema.kinds, *schema.left_out, options.target, *options.time, *options.key)))
    known.add(fold(options.weight or options.target))
    if fresh := [name for name in head[0].frame.columns if saved and fold(name) not in known]:
        reading.notes.append(f"Not used, because the state began without them: {', '.join(fresh[:20])}.")
    return schema, chain(_drained(head), sheets)


def _drained(sheets: list[Sheet]) -> Iterator[Sheet]:
    while sheets:
        yield sheets.pop(0)


def _sample(head: list[Sheet]) -> Sheet:
    """The first rows as one sheet, however many files they come from."""
    first = head[0]
    names = first.frame.columns
    if first.sparse:
        names = list(dict.fromkeys(name for sheet in head for name in sheet.frame.columns))
    columns, rows = [], sample_rows(len(names))
    head = [replace(sheet, frame=sheet.frame.head(rows), sparse=True) for sheet in head]
    for name in names:
        parts = [sheet.column(name) for sheet in head]
        if len({part.dtype for part in parts}) > 1:
            opaque = [part for part in parts if is_opaque(part)]
            parts = [opaque[0].clear(sum(map(len, parts)))] if opaque else list(map(as_mixed, parts))
        columns.append(pl.concat(parts).head(rows))
    lines = np.concatenate([sheet.lines for sheet in head])[:rows]
    sources = dict.fromkeys(sheet.source for sheet in head)
    source = first.source if len(sources) == 1 else f"{first.source} or a file after it"
    return replace(first, frame=pl.DataFrame(columns), lines=lines, source=source)
