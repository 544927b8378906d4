"""JSON records, one on each line or all in one array."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import jiter
import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline.io import limits
from driftline.io.formats import in_parts
from driftline.io.names import fold
from driftline.io.sheet import Sheet, column_names
from driftline.io.typed import typed_column

Record = dict[str, Any]
AT_ONCE = 500  # records, which stay in the processor's cache while they become columns
_FORMS = "JSON is read as one object on each line, or as one array of objects (pandas' orient='records')."


def line_sheets(blocks: Iterator[bytes], source: str, live: bool) -> Iterator[Sheet]:
    line = 1
    for text in blocks:
        rows = text.split(b"\n")[:-1]
        frame = _frame(_records(rows, source, line), source)
        nested = [cells.name for cells in frame if cells.dtype == pl.List]
        if line == len(rows) == 1 and nested and (nested == frame.columns or "data" in nested) and not live:
            raise InputError(f"{source} holds its whole table in one JSON object. {_FORMS}")
        if frame.height:
            yield Sheet(
                frame, line + np.arange(len(rows)), source, live=live, sparse=True
            ).without_empty_rows()
        line += len(rows)


def array_sheets(texts: Iterator[str], source: str) -> Iterator[Sheet]:
    parts, size = [], 0
    for text in texts:
        parts.append(text)
        if (size := size + len(text)) > limits.JSON_ARRAY:
            raise InputError(f"{source} is a JSON array past the limit of 256 MB. Save it as JSON Lines.")
    try:
        records = jiter.from_json("".join(parts).encode())
    except ValueError as error:
        raise InputError(f"{source} is not valid JSON: {error}.") from None
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{source}, record {number} is not a JSON object. {_FORMS}")
    frame = _frame(iter(records), source)
    yield from in_parts(Sheet(frame, 1 + np.arange(frame.height), source, "record", sparse=True))


def _records(rows: list[bytes], source: str, first: int) -> Iterator[Record]:
    for line, row in enumerate(rows, first):
        try:
            record = jiter.from_json(row)
        except ValueError:
            record = None if row.strip() else {}
        if not isinstance(record, dict):
            raise InputError(f"{source}, line {line} is not a JSON object. {_FORMS}")
        yield record


def _frame(records: Iterator[Record], source: str) -> pl.DataFrame:
    """A column for each field. Fields that are spelled alike and never share a record are one."""
    columns = _columns(records, source)
    first: dict[str, str] = {}
    for name, values in list(columns.items()):
        twin = first.setdefault(fold(name), name)
        if twin != name and all(a is None or b is None for a, b in zip(columns[twin], values)):
            columns[twin] = [b if a is None else a for a, b in zip(columns[twin], columns.pop(name))]
    return pl.DataFrame(list(map(typed_column, column_names(columns, source), columns.values())))


def _columns(records: Iterator[Record], source: str) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    fields: Record = {}
    height = 0
    while some := list(islice(records, AT_ONCE)):
        for record in some:
            fields |= record
        if len(fields) > limits.FIELDS:
            raise InputError(f"{source} has more fields than the limit of {limits.FIELDS:,}.")
        for name in fields:
            if name not in columns:
                columns[name] = [None] * height
            columns[name] += [record.get(name) for record in some]
        height += len(some)
    return columns
