"""A sheet is some rows of one source, each knowing where it came from."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline.io.cells import nulls, plain
from driftline.io.names import fold

SAMPLE = 10_000  # rows from which the schema is decided, unless they are very wide
HEADER_SEARCH = 100  # lines in which the header must lie
PANDAS_INDEX = re.compile(r"__index_level_\d+__")  # in Parquet, of an index that had no name
UNNAMED = re.compile(r"unnamed_\d+")


@dataclass
class Reading:
    """How to read the sources of one run."""

    wanted: tuple[str, ...]  # columns known to exist, the target first; they identify the header
    encoding: str | None = None
    skip_rows: int = 0
    footer: int | None = None
    sheets: tuple[str, ...] = ()  # the worksheets to read of each workbook, if they are named
    numbers: frozenset[str] = frozenset()  # folded names of columns that a reader may parse as floats
    mark_open: bool = False  # the decimal mark is not known, so a point may group thousands
    notes: list[str] = field(default_factory=list)
    bytes_read: int = 0


@dataclass
class Sheet:
    frame: pl.DataFrame
    lines: np.ndarray  # each row's number in its source, from 1
    source: str
    unit: str = "line"
    live: bool = False  # the next rows may be long in coming, so nothing should wait for them
    sparse: bool = False  # a column that is absent is merely missing in these rows
    separator: str = ""
    opens: bool = False  # its first row is the first under the header
    offset: int | None = None  # input rows before its source, where `lines` count rows

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def filter(self, keep: np.ndarray) -> "Sheet":
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), lines=self.lines[keep])

    def without_empty_rows(self) -> "Sheet":
        empty = np.ones(self.frame.height, bool)
        for column in sorted(map(plain, self.frame), key=lambda column: column.dtype == pl.String):
            if column.dtype == pl.String:
                empty &= (column.str.strip_chars() == "").fill_null(True).to_numpy()
            else:
                empty &= column.is_null().to_numpy()
            if not empty.any():
                break
        return self.filter(~empty)

    @cached_property
    def _columns(self) -> dict[str, pl.Series]:
        return self.frame.to_dict()

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self._columns:
            spellings.setdefault(fold(name), []).append(name)
        return spellings

    def find(self, name: str) -> str | None:
        """The column with this name, or else the only one that differs from it in case and spacing alone."""
        alike = [name] if name in self._columns else self._spellings.get(fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def column(self, name: str) -> pl.Series:
        found = self.find(name)
        if found is not None:
            return self._columns[name] if found == name else self._columns[found].alias(name)
        if self.sparse:
            return nulls(pl.String, self.frame.height, name)
        raise no_column(name, self.frame.columns, self.source)

    def refuse(self, cells: pl.Series, bad: pl.Series, fault: str, marginal: bool = True) -> None:
        """Raise an error about the first `bad` cell, if any. A `marginal` one may lie outside the table."""
        if bad.any():
            row, cells = int(bad.arg_true()[0]), plain(cells)
            cell = "an empty cell" if cells[row] is None else repr(str(cells[row])[:60])
            advice = ""
            if marginal and row == 0 and self.opens:
                advice = " If this row holds units, pass `skip_rows=1`."
            elif (
                marginal and self.unit == "line" and row >= len(cells) - 5 and not (self.live or self.sparse)
            ):
                advice = f" If the table ends above this row, pass `footer={len(cells) - row}`."
            raise InputError(f"{self.place(row)}: {cell} in column {cells.name!r} {fault}{advice}")


def sheet_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """The `sheet` option, as `Reading.sheets`."""
    return (
        tuple(map(str, given)) if isinstance(given, list | tuple) else () if given is None else (str(given),)
    )


def sample_rows(width: int) -> int:
    return min(SAMPLE, max(200, 2_000_000 // width))


def no_column(name: str, columns: Sequence[str], source: str) -> InputError:
    close = difflib.get_close_matches(name, columns, 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(repr(column[:40]) for column in columns[:30]) + ", ..." * (len(columns) > 30)
    return InputError(f"{source} has no column {name!r}.{hint} Its columns are {listed}.")


def column_names(header: Iterable[object], source: str) -> list[str]:
    """Tidy names for a header's cells. One without a name is `unnamed_<position>`."""
    names = [
        ("" if cell is None else str(cell).strip()) or f"unnamed_{position}"
        for position, cell in enumerate(header, 1)
    ]
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{source} has two columns named {twice!r}. Rename one.")
    return names


def header_score(cells: Sequence[str | None], wanted: Sequence[str]) -> tuple[int, int]:
    """Orders rows by how much they look like the header: wanted names first, then filled cells."""
    filled = [cell for cell in cells if cell and cell.strip()]
    return len(set(map(fold, set(filled))) & set(map(fold, wanted))), len(filled)
