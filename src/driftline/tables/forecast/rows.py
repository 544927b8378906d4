"""Reading a table into arrays with one entry for each series and time."""

import bisect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.features.zones import Times, Zone
from driftline.io.cells import to_numbers
from driftline.io.names import fold
from driftline.io.numerals import Numerals
from driftline.io.sheet import Sheet, no_column
from driftline.tables.columns.schema import CATEGORY, EMPTY, NUMBER, Schema, kind_of
from driftline.tables.columns.vocabulary import Keys, Vocabulary
from driftline.tables.forecast.history import Mask

Result = TypeVar("Result")
BLOCK_CELLS = 1 << 22


@dataclass
class Places:
    """Where in the input each row was."""

    starts: list[int] = field(default_factory=list)
    sheets: list[tuple[str, range | np.ndarray]] = field(default_factory=list)

    @staticmethod
    def unknown(source: str) -> "Places":
        return Places([0], [(f"a row of {source}", range(0))])

    def add(self, start: int, sheet: Sheet) -> None:
        first, last = int(sheet.lines[0]), int(sheet.lines[-1])
        lines = range(first, last + 1) if last - first + 1 == len(sheet.lines) else sheet.lines
        self.starts.append(start)
        self.sheets.append((f"{sheet.source}, {sheet.unit}", lines))

    def __getitem__(self, position: int) -> str:
        index = bisect.bisect(self.starts, position) - 1
        source, lines = self.sheets[index]
        # A wide table's lines come round once for each target.
        return f"{source} {lines[(position - self.starts[index]) % len(lines)]}" if len(lines) else source


@dataclass(frozen=True)
class Rows:
    series: np.ndarray
    times: Times
    y: Array  # NaN is blank
    covariates: Array  # (rows, columns): numbers and category codes; NaN is blank
    planned: Mask  # from a source with no target column, which says nothing about the target
    places: Places
    positions: Ints | None = None  # in the input, if not 0, 1, 2, ...

    def __len__(self) -> int:
        return len(self.y)

    def place(self, row: int) -> str:
        return self.places[int(row if self.positions is None else self.positions[row])]

    def take(self, rows: np.ndarray) -> "Rows":
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        arrays = self.series[rows], self.times.take(rows), self.y[rows], self.covariates[rows]
        positions = rows if self.positions is None else self.positions[rows]
        return Rows(*arrays, self.planned[rows], self.places, positions)


@dataclass
class Reader:
    """Series `key * len(targets) + j` is a key's target j. Keys and categories grow as it reads."""

    schema: Schema
    targets: tuple[str, ...]
    covariates: tuple[str, ...]
    keys: Keys
    categories: dict[str, Vocabulary]
    zone: Zone | None  # None until the first rows have shown whether they have one

    def __post_init__(self) -> None:
        self._numerals = Numerals(self.schema.options.decimal, self.schema.options.na, self.schema.units)

    def read(self, sheets: Iterator[Sheet], future: bool = False) -> Rows:
        """With `future`, only the covariates are read."""
        places, parts, count = Places(), list[list[np.ndarray]](), 0
        offsets: list[Ints | None] = []
        lacking = None
        for sheet in sheets:
            places.add(count, sheet)
            if self._numerals.decimal is None:
                self._numerals.settle(sheet, [name for name in self.schema.measured() if sheet.find(name)])
                self.schema.options = replace(self.schema.options, decimal=self._numerals.decimal)
            stamps, offset = self._distinct_stamps(sheet)
            planned = future or self._is_plan(sheet)
            if planned and not (future or sheet.sparse):
                lacking = no_column(self.targets[0], sheet.frame.columns, sheet.source)
            sheet = replace(sheet, sparse=True) if planned else sheet
            width, height = len(self.targets), len(stamps)
            series = (
                self._keys(sheet).astype(np.int32) * width + np.arange(width, dtype=np.int32)[:, None]
            ).ravel()
            targets = [
                np.full(height, np.nan) if planned else self._numbers(sheet, name) for name in self.targets
            ]
            covariates = np.empty((height, len(self.covariates)))
            for column, name in enumerate(self.covariates):
                covariates[:, column] = self._covariate(sheet, name)
            shared = _stacked([stamps] * width), _stacked([covariates] * width)
            parts.append([series, _stacked(targets), np.full(len(series), planned), *shared])
            offsets.append(None if offset is None else np.tile(offset, width))
            count += len(series)
        naive = np.repeat([offset is None for offset in offsets], [len(part[0]) for part in parts])
        columns, parts = list(map(list, zip(*parts))), []
        with ThreadPoolExecutor(2) as threads:  # touching fresh memory takes most of the time
            series, y, plans, stamps, covariates = threads.map(_drained, columns)
        if lacking and plans.all():
            raise lacking
        told = [offset for offset in offsets if offset is not None]
        times = self._times(stamps, naive, np.concatenate(told) if told else None, series)
        return Rows(series, times, y, covariates, plans, places)

    def _is_plan(self, sheet: Sheet) -> bool:
        """Whether a source has only future covariates. A strange column may be a misnamed target."""
        if any(map(sheet.find, self.targets)):
            return False
        options = self.schema.options
        known = set(map(fold, (*self.covariates, *self.schema.left_out, *options.time, *options.key)))
        return sheet.sparse or known.issuperset(map(fold, sheet.frame.columns))

    def _keys(self, sheet: Sheet) -> Ints:
        """Where rows come key by key, only the first of each run is looked up."""
        opens = np.arange(sheet.frame.height) == 0
        for cells in map(sheet.column, self.keys.columns):
            if cells.dtype.is_nested() or cells.dtype == pl.Object:
                return self.keys.encode(sheet)
            opens[1:] |= cells[1:].ne_missing(cells[:-1]).to_numpy()
        starts = np.flatnonzero(opens)
        if 4 * len(starts) > len(opens):
            return self.keys.encode(sheet)
        return _sparingly(self.keys.encode, sheet, opens).repeat(np.diff(starts, append=len(opens)))

    def _distinct_stamps(self, sheet: Sheet) -> tuple[Ints, Ints | None]:
        """Series share their times, so each spelling is parsed once."""
        cells, *more = map(sheet.column, self.schema.options.time)
        if more or cells.dtype != pl.String or cells.has_nulls():
            return self._stamps(sheet)
        first = cells.is_first_distinct()
        codes = cells.cast(pl.Enum(cells.filter(first))).to_physical().to_numpy()
        stamps, offsets = _sparingly(self._stamps, sheet, first.to_numpy())
        return stamps[codes], None if offsets is None else offsets[codes]

    def _stamps(self, sheet: Sheet) -> tuple[Ints, Ints | None]:
        clock, options = self.schema.clock, self.schema.options
        assert clock
        stamps = clock.instants(sheet, options.time, options.decimal)
        if len(options.time) == 1 and sheet.column(options.time[0]).dtype == pl.Date:
            return stamps, None
        if clock.dated:
            offsets = clock.offsets(sheet, options.time)
            return stamps, np.zeros_like(stamps) if offsets is None and "Unix" in clock.style else offsets
        if len(options.time) > 1:
            raise InputError(
                f"The columns {', '.join(options.time)} do not make a date, so their steps are not evenly "
                "spaced. Give `time` a date, or one column that counts the steps."
            )
        numbers = to_numbers(sheet.column(options.time[0]), options.decimal)[0]
        return Times.counted(numbers.to_numpy()).instants, None

    def _times(self, stamps: Ints, naive: Mask, offsets: Ints | None, series: np.ndarray) -> Times:
        """`offsets` are those of the rows that are not naive."""
        zone = self.zone
        if offsets is None:
            self.zone = zone or Zone()
            return self.zone.read(stamps, None, series)
        told = (zone or Zone()).read(stamps[~naive], offsets)
        if zone and not zone.known:  # the state began with the wall clock alone
            told = Times.naive(told.wall)
        else:
            zone = (zone or Zone()).seeing(told)
        self.zone = zone
        if not naive.any():
            return told
        times = np.empty((2, len(stamps)), np.int64)
        times[:, ~naive], times[:, naive] = told, zone.read(stamps[naive], None, series[naive])
        return Times(*times)

    def _numbers(self, sheet: Sheet, name: str, advice: str = "") -> Array:
        values = self._numerals.read(sheet, name, advice).to_numpy()
        return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values

    def _covariate(self, sheet: Sheet, name: str) -> Array | float:
        if name in self.schema.left_out:
            return np.nan
        schema, cells = self.schema, sheet.column(name)
        if schema.kind(name) == EMPTY and (kind := kind_of(cells, schema.options)) != EMPTY:
            schema.settled[name] = kind
        if schema.kind(name) == CATEGORY:
            vocabulary = self.categories[name]
            try:
                codes = vocabulary.encode(sheet, cells)
            except InputError:
                # The first rows of a table that is sorted by key show few of an identifier's values.
                chosen = schema.options.features or name in schema.options.categorical
                if chosen or len(vocabulary.names) < vocabulary.limit:
                    raise
                schema.left_out[name] = f"more than {vocabulary.limit:,} categories"
                return np.nan
            return np.where(codes < 0, np.nan, codes)
        advice = "If the column holds categories, name it in `categorical`."
        return self._numbers(sheet, name, advice) if schema.kind(name) == NUMBER else np.nan


def in_blocks(sheets: Iterator[Sheet]) -> Iterator[Sheet]:
    """Join like sheets. All rows are held anyway, and each sheet costs a look-up among all the keys."""
    block: list[Sheet] = []
    for sheet in sheets:
        if block and (
            (sheet.source, sheet.frame.schema) != (block[0].source, block[0].frame.schema)
            or sum(each.frame.height for each in block) * sheet.frame.width >= BLOCK_CELLS
            or sheet.lines[0] <= block[-1].lines[-1]
        ):
            yield _joined(block)
            block = []
        block.append(sheet)
    if block:
        yield _joined(block)


def _joined(sheets: list[Sheet]) -> Sheet:
    frame = pl.concat([sheet.frame for sheet in sheets], rechunk=True)
    return replace(sheets[0], frame=frame, lines=np.concatenate([sheet.lines for sheet in sheets]))


def _drained(arrays: list[np.ndarray]) -> np.ndarray:
    whole = np.concatenate(arrays)
    arrays.clear()
    return whole


def _stacked(arrays: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _sparingly(read: Callable[[Sheet], Result], sheet: Sheet, rows: Mask) -> Result:
    """Read just these rows. An error comes from the whole sheet, since its advice depends on what follows."""
    try:
        return read(sheet.filter(rows))
    except InputError:
        return read(sheet)


def sorted_keys(keys: Keys) -> tuple[Keys, Ints]:
    """The keys in order, numbers by their value, and the new place of each."""
    if not keys.columns:
        return keys, np.zeros(1, np.int64)
    by = [part for column in keys.table for part in (column.cast(pl.Float64, strict=False), column)]
    order = keys.table.select(pl.arg_sort_by(by, nulls_last=True)).to_series().to_numpy()
    return Keys(keys.columns, [column.to_list() for column in keys.table[order]]), np.argsort(order)
