"""A sheet's categories, ids and text, as tokens."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from driftline._base.missing import MISSING
from driftline._base.typing import Ints
from driftline.features.sparse.memory import FEW
from driftline.features.sparse.tokens import Cells, Tokeniser, Tokens, identity, value_hash
from driftline.io.cells import as_text, nulls
from driftline.io.sheet import Sheet
from driftline.tables.columns.schema import CATEGORY, TEXT, Schema
from driftline.tables.columns.vocabulary import MIDNIGHT, tidy

NAMED = 4 * FEW  # of a column's first values are kept as they were spelled, to name the report's flags


class Hasher:
    def __init__(self, schema: Schema, saved: Mapping[str, Sequence[str]]) -> None:
        self.schema, self.names = schema, schema.columns(CATEGORY, TEXT)
        self.places = np.flatnonzero(np.isin(list(schema.kinds), self.names)).tolist()
        self.tokeniser = Tokeniser((*MISSING, *schema.options.na))
        self.spellings = {
            name: {value_hash(text): text for text in saved.get(name, ())} for name in self.names
        }

    def encode(self, sheet: Sheet) -> tuple[Tokens, Ints]:
        """The tokens, and each cell's hash, or -1 where it is missing."""
        blank = nulls(pl.String, sheet.frame.height)
        texts = [
            _text(sheet.column(name) if self.schema.kind(name) in (CATEGORY, TEXT) else blank)
            for name in self.names
        ]
        tokens, hashes = self.tokeniser.tokens(list(map(_cells, texts)), self.places)
        for name, text, column in zip(self.names, texts, hashes.T):
            known = self.spellings[name]
            if len(known) < NAMED and self.schema.kind(name) == CATEGORY and not self.schema.options.key:
                for row in pl.Series(column).arg_unique().head(NAMED):
                    if column[row] >= 0 and len(known) < NAMED:
                        known.setdefault(int(column[row]), tidy(text[row]))
        return tokens, hashes


def _text(cells: pl.Series) -> pl.Series:
    text = as_text(cells).fill_null("")
    return text.str.replace(MIDNIGHT, "$1") if text.str.contains(":00:00", literal=True).any() else text


def _cells(text: pl.Series) -> Cells:
    data = text.str.join("").cast(pl.Binary).item()
    if not data.isascii():
        foreign = text.filter(text.str.len_bytes() != text.str.len_chars()).unique()
        text = text.replace(foreign, pl.Series([identity(spelling) for spelling in foreign]))
        data = text.str.join("").cast(pl.Binary).item()
    return Cells(data, text.str.len_bytes().to_numpy())
