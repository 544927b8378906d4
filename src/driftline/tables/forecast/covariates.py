"""What each covariate may be used for, from facts that the partitions of a table can add up."""

from dataclasses import dataclass

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.tables.columns.schema import CATEGORY
from driftline.tables.forecast.history import NEVER, History, differs
from driftline.tables.forecast.table import Table

KNOWN, PAST, STATIC, UNUSED = "known ahead", "past only", "fixed per key", "constant"
OFTEN_BLANK = 0.2  # of the history: then a blank is a value, as in a column of holiday names
BLANK = ""  # as the name of a category


@dataclass(frozen=True)
class Usage:
    """How a table uses one covariate."""

    varies: bool  # within some series. In the history a blank counts as a value
    fixed: frozenset[float | str]  # up to two of the series' first values
    ahead: bool  # it has a value in the horizon
    blanks: int  # among the rows with a target
    targets: int
    categories: dict[str, int]  # the step at which each is first seen; empty for numbers

    def __or__(self, other: "Usage") -> "Usage":
        firsts = {name: min(step, self.categories.get(name, step)) for name, step in other.categories.items()}
        return Usage(
            self.varies or other.varies,
            self.fixed | other.fixed,
            self.ahead or other.ahead,
            self.blanks + other.blanks,
            self.targets + other.targets,
            self.categories | firsts,
        )

    @property
    def often_blank(self) -> bool:
        return self.blanks >= OFTEN_BLANK * self.targets

    def role(self, known: bool) -> str:
        if not self.varies:
            return STATIC if len(self.fixed) > 1 else UNUSED
        return KNOWN if self.ahead or known else PAST

    def codes(self, names: list[str], blanks: bool) -> tuple[Ints, int]:
        """New codes for these names and then the blank, and how many there are.

        They follow time, so that they depend on no later row, nor on the order of the input.
        """
        seen = [name for name in self.categories if blanks or name != BLANK]
        seen.sort(key=lambda name: (self.categories[name], name.casefold()))
        numbers = {name: number for number, name in enumerate(seen)}
        return np.array([numbers.get(name, 0) for name in (*names, BLANK)]), max(len(seen), 1)


Survey = dict[str, Usage]


def survey(table: Table, past: History, future: History) -> Survey:
    labelled, found = ~np.isnan(past.y), Survey()
    for column, name in enumerate(table.covariates):
        if name in table.schema.left_out:
            continue
        before, after = past.covariates[:, column], future.covariates[:, column]
        firsts = first_values(past, before, after)
        varies = (differs(before, np.repeat(firsts, past.stops - past.starts)) & labelled).any()
        varies |= ((after != np.repeat(firsts, future.stops - future.starts)) & ~np.isnan(after)).any()
        names = table.categories[name] if table.schema.kind(name) == CATEGORY else None
        fixed = [
            BLANK if np.isnan(value) else names[int(value)] if names else value
            for value in np.unique(firsts)[:2].tolist()
        ]
        categories = {}
        if names:
            steps = np.concatenate(
                [past.steps_of_cells()[labelled | ~np.isnan(before)], future.steps_of_cells()]
            )
            codes = np.concatenate([before[labelled | ~np.isnan(before)], after])
            first = np.full(len(names) + 1, -NEVER)
            np.minimum.at(first, np.nan_to_num(codes, nan=-1).astype(np.int64), steps)
            categories = {name: step for name, step in zip((*names, BLANK), first.tolist()) if step < -NEVER}
        counts = int((np.isnan(before) & labelled).sum()), int(labelled.sum())
        found[name] = Usage(bool(varies), frozenset(fixed), not np.isnan(after).all(), *counts, categories)
    return found


def first_values(past: History, before: Array, after: Array) -> Array:
    """Of each series. One with no history has only those of the horizon."""
    begun, values = past.stops > past.starts, np.fmax.reduce(after.reshape(len(past), -1), axis=1)
    values[begun] = before[past.offsets[:-1][begun]]
    return values
