"""Sheets of cells become the arrays that the kernel reads."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.features.sparse.tokens import Tokens
from driftline.io.cells import as_text, nulls, plain
from driftline.io.numerals import Numerals
from driftline.io.sheet import Sheet
from driftline.tables.batch import Batch
from driftline.tables.columns.hashing import Hasher
from driftline.tables.columns.local_clock import LocalClock
from driftline.tables.columns.schema import CATEGORY, EMPTY, NUMBER, TEXT, Schema, kind_of
from driftline.tables.columns.vocabulary import Keys, category_vocabulary, class_vocabulary, key_hashes


class Encoder:
    def __init__(self, schema: Schema, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {"keys": (), "classes": schema.classes, "categories": {}}
        self.schema, options = schema, schema.options
        self.keys = Keys(options.key, saved["keys"])
        self.classes = class_vocabulary(options, saved["classes"])
        self.coded = schema.columns(CATEGORY, TEXT)
        self.hasher = Hasher(schema, saved["categories"]) if schema.hashed and self.coded else None
        self.categories = {
            name: category_vocabulary(options, saved["categories"].get(name, ()), strict=False)
            for name in self.coded
            if not schema.hashed
        }
        self.numerals = Numerals(options.decimal, options.na, schema.units)
        self.rows = 0
        self.clock = LocalClock(schema)
        self.sources: dict[str, int] = {}  # such as "a.csv, line", numbered in order
        self._key_hashes = np.zeros(0 if options.key else 1, np.int64)
        self._shown_types: pl.Schema | None = None

    def to_json(self, keep: np.ndarray) -> dict[str, Any]:
        names = {name: vocabulary.names for name, vocabulary in self.categories.items()}
        if self.hasher:
            names = {name: list(known.values()) for name, known in self.hasher.spellings.items()}
        return {
            "keys": [column.filter(keep).to_list() for column in self.keys.table],
            "classes": self.classes.names,
            "categories": names,
        }

    def encode(self, sheet: Sheet, target_optional: bool) -> Batch:
        self._settle_decimal(sheet)
        schema, options, height = self.schema, self.schema.options, sheet.frame.height
        for name in schema.kinds:
            if schema.kind(name) == EMPTY and (kind := kind_of(sheet.column(name), options)) != EMPTY:
                schema.settled[name] = kind

        keys = self.keys.encode(sheet)
        instants, wall = self.clock.read(sheet, keys)
        if target_optional and sheet.find(options.target) is None:
            y = np.full(height, np.nan)
        else:
            y = self._target(sheet)
        numbers = self._number_columns(sheet)
        tokens, codes = (
            self.hasher.encode(sheet) if self.hasher else (None, np.full((height, len(self.coded)), -1))
        )
        for position, (name, vocabulary) in enumerate(self.categories.items()):
            if schema.kind(name) == CATEGORY:
                codes[:, position] = vocabulary.encode(sheet, sheet.column(name))

        positions = self.rows + np.arange(height) if sheet.offset is None else sheet.offset + sheet.lines - 1
        self.rows += height
        source = self.sources.setdefault(f"{sheet.source}, {sheet.unit}", len(self.sources))
        zeros = np.zeros(height, np.int64)
        origin = positions, sheet.lines, np.full(height, source), zeros, self._shown(sheet)
        return Batch(*origin, keys, instants, zeros, wall, y, numbers, codes, self._weight(sheet, y), tokens)

    def _settle_decimal(self, sheet: Sheet) -> None:
        if self.numerals.decimal is None:
            self.numerals.settle(sheet, [name for name in self.schema.measured() if sheet.find(name)])
            self.schema.options = replace(self.schema.options, decimal=self.numerals.decimal)

    def no_rows(self) -> Batch:
        """An empty batch, whose arrays have the types and widths of every other's."""
        none, columns = np.empty(0, np.int64), len(self.schema.columns(NUMBER))
        inputs = np.empty((0, columns)), np.empty((0, len(self.coded)), np.int64)
        weight = np.empty((0, int(bool(self.schema.options.weight))))
        origin, tokens = (none, none, none, none, pl.DataFrame()), Tokens.none(0) if self.hasher else None
        return Batch(*origin, none, none, none, none, np.empty(0), *inputs, weight, tokens)

    def could_have_made(self, batch: Batch) -> bool:
        """Whether all that is used as an index is in range."""
        sizes = np.array([len(known.names) for known in self.categories.values()], np.int64)
        labels = batch.y[~np.isnan(batch.y)] if self.schema.options.spec.classifies else np.empty(0)
        return bool(
            ((batch.keys >= 0) & (batch.keys < len(self.keys)) & (batch.ties >= 0)).all()
            and (self.hasher or ((batch.codes >= -1) & (batch.codes < sizes)).all())
            and np.isin(labels, np.arange(len(self.classes.names))).all()
        )

    def missing_cells(self, batch: Batch) -> np.ndarray | None:
        """For each row and each of the schema's columns, whether the cell is missing. None if none is."""
        blanks, unknown = np.isnan(batch.numbers), batch.codes < 0
        if not (blanks.any() or unknown.any()):
            return None
        columns = dict(zip(self.schema.columns(NUMBER), blanks.T))
        for name, absent in zip(self.coded, unknown.T):
            columns[name] = absent & columns.get(name, True)
        return np.stack([columns.get(name, np.zeros(len(batch), bool)) for name in self.schema.kinds], axis=1)

    def key_hashes(self) -> Ints:
        if (known := len(self._key_hashes)) < len(self.keys):
            self._key_hashes = np.r_[self._key_hashes, key_hashes(self.keys.table[known:])]
        return self._key_hashes

    def place(self, batch: Batch, row: int) -> str:
        return f"{list(self.sources)[batch.sources[row]]} {batch.lines[row]}"

    def name_row(self, batch: Batch, row: int) -> str:
        """Its place, time and key."""
        return f"{self.place(batch, row)} ({', '.join(str(cells[int(row)]) for cells in batch.shown)})"

    def _target(self, sheet: Sheet) -> Array:
        name = self.schema.options.target
        if self.schema.options.spec.classifies:
            codes = self.classes.encode(sheet, sheet.column(name))
            return np.where(codes < 0, np.nan, codes)
        y = _finite(
            self.numerals.read(sheet, name, "If the target holds classes, pass `task='classify'`.").to_numpy()
        )
        if self.schema.options.loss == "poisson":
            _refuse(sheet, y < 0, "the target is negative, which `loss='poisson'` does not allow")
        return y

    def _weight(self, sheet: Sheet, y: Array) -> Array:
        """Rows without a target need none."""
        name, labelled = self.schema.options.weight, ~np.isnan(y)
        if not name or not labelled.any():
            return np.ones((len(y), int(bool(name))))
        weight = _finite(self.numerals.read(sheet, name, "A `weight` must be a number.").to_numpy())
        _refuse(sheet, labelled & ~(weight >= 0), f"the `weight` {name!r} is blank or negative")
        return np.where(labelled, weight, 1.0)[:, None]

    def _number_columns(self, sheet: Sheet) -> Array:
        advice = "If the column holds categories, name it in `categorical`."
        blank = nulls(pl.Float64, sheet.frame.height)
        columns = [
            self.numerals.read(sheet, name, advice) if self.schema.kind(name) == NUMBER else blank.alias(name)
            for name in self.schema.columns(NUMBER)
        ]
        if not columns:
            return np.empty((sheet.frame.height, 0))
        return _finite(pl.DataFrame(columns).to_numpy(order="c", writable=True))

    def _shown(self, sheet: Sheet) -> pl.DataFrame:
        options = self.schema.options
        shown = [plain(sheet.column(name)) for name in dict.fromkeys((*options.time, *options.key))]
        if self._shown_types is None:
            self._shown_types = pl.DataFrame(shown).schema
        try:
            return pl.DataFrame(
                [
                    as_text(cells).str.strip_chars() if kind == pl.String else cells.cast(kind)
                    for cells, kind in zip(shown, self._shown_types.dtypes())
                ]
            )
        except pl.exceptions.PolarsError:
            raise InputError(
                f"{sheet.source} stores its time or key columns as other types than the input before it. "
                "Run the files one at a time with `state`."
            ) from None


def _refuse(sheet: Sheet, faults: np.ndarray, fault: str) -> None:
    if faults.any():
        raise InputError(f"{sheet.source}, {sheet.unit} {sheet.lines[faults.argmax()]}: {fault}.")


def _finite(values: np.ndarray) -> Array:
    """A writable array in which every missing value has the same bits."""
    usable = np.isfinite(values)
    return np.require(values, requirements=["C", "W"]) if usable.all() else np.where(usable, values, np.nan)
