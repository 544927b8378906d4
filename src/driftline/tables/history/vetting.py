"""Columns that are unknown in the rows to come, which only a whole input shows."""

import numpy as np

from driftline._base.typing import Ints
from driftline.runtime.grouping import extended
from driftline.tables.batch import REPLAYED, Batch
from driftline.tables.columns.encoding import Encoder
from driftline.tables.columns.schema import Schema

CHANCE = 1e-3  # that a column is as empty in the rows to come by accident


class Emptiness:
    """How often each column is missing: in labelled rows, and in those after their key's last label."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder, width = encoder, 1 + len(encoder.schema.kinds)  # the count of rows comes first
        self.missing = np.zeros(width - 1, np.int64)  # in the rows of this run's output
        self.past, self.to_come = np.zeros(width, np.int64), np.zeros((0, width), np.int64)

    def add(self, batch: Batch) -> None:
        if len(self.past) == 1:
            return
        blank, missing = np.isnan(batch.y), self.encoder.missing_cells(batch)
        self.past[0] += len(batch) - blank.sum()
        if missing is not None:
            self.past[1:] += missing[~blank].sum(axis=0)
            self.missing += missing[batch.positions != REPLAYED].sum(axis=0)
        if not (blank.any() or len(self.to_come)):
            return
        grouping = batch.grouping
        self.to_come = extended(self.to_come, grouping.keys[-1] + 1)
        last = grouping.last(~grouping.gather(blank))
        self.to_come[grouping.keys[last >= 0]] = 0
        rows = grouping.order[np.arange(len(batch)) > grouping.spread(last)]
        np.add.at(self.to_come[:, 0], batch.keys[rows], 1)
        if missing is not None:
            np.add.at(self.to_come[:, 1:], batch.keys[rows], missing[rows])

    def counts(self) -> Ints:
        return np.stack([self.past, self.to_come.sum(axis=0)])


def past_only(schema: Schema, emptiness: Ints) -> tuple[str, ...]:
    """The columns that the labelled rows have, and most of the rows to come lack."""
    (rows, *missing), (to_come, *unknown) = emptiness.tolist()
    return tuple(
        name
        for name, before, after in zip(schema.kinds, missing, unknown)
        if 2 * after > to_come and 10 * before < rows and (before / rows) ** after < CHANCE
        if not schema.options.spec.weighs_forecasts
    )


def leave_out_past_only(schema: Schema, names: tuple[str, ...]) -> None:
    for name in names:
        del schema.kinds[name]
        schema.left_out[name] = "known only in the past"
