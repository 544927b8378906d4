"""Which of a model's features each incoming value is."""

import struct
from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import HUGE, Array
from driftline.models import inputs


class Columns:
    """The features' names, in the order in which they first came. An array's columns are named 0, 1, ..."""

    def __init__(self, names: Iterable[Hashable] = ()) -> None:
        self.names: tuple[Hashable, ...] = ()
        self.places: dict[Hashable, int] = {}
        self.blank: set[int] = set()  # the places that have had no value yet, and so may still hold text
        self.is_plain = True  # every feature is given as a number
        self.add(list(names))

    def __len__(self) -> int:
        return len(self.names)

    def add(self, names: list[Hashable]) -> None:
        self.places.update((name, len(self.names) + offset) for offset, name in enumerate(names))
        self.names += tuple(names)
        self.row = np.zeros((1, len(self.names)))  # the buffer for the one-row verbs
        self._width = len(self.names)
        self._pack = partial(struct.Struct(f"{self._width}d").pack_into, self.row.data, 0)
        self._pick = itemgetter(*self.names) if self._width > 1 else self._some_values

    def note(self, X: Array) -> None:
        """Take note of which blank columns have numbers in X."""
        if len(X) == 1:
            self.blank = {place for place in self.blank if not abs(X.item(place)) < HUGE}
        else:
            self.blank = {place for place in self.blank if not (np.abs(X[:, place]) < HUGE).any()}

    def unseen(self, names: Iterable[Hashable]) -> list[Hashable]:
        unseen = [name for name in names if name not in self.places]
        if unseen and isinstance(unseen[0], str) and self.names and self.names == tuple(range(len(self))):
            raise InputError(
                f"this model's features came without names, so it cannot tell which is {unseen[0]!r}: "
                "pass arrays, or use named columns from the start"
            )
        return unseen

    def arranged(self, X: Array, names: tuple[Hashable, ...] | None) -> Array:
        """X in the model's order. Absent features are missing, and unseen ones are dropped."""
        if names is None or names == self.names:
            return X
        given = {name: place for place, name in enumerate(names)}
        sources = np.array([given.get(name, -1) for name in self.names], np.intp)
        arranged = X.take(sources, axis=1) if names else np.empty((len(X), len(self)))
        arranged[:, sources < 0] = np.nan
        return arranged

    def take_usual(self, x: Any) -> bool:
        """Put x in `row` if it is plain numbers under known names, or an array of the right width."""
        if not self.is_plain:
            return False
        if type(x) is dict:
            try:
                self._pack(*(self._pick(x) if len(x) == self._width else self._some_values(x)))
            except (KeyError, struct.error, OverflowError):
                return False
            return True
        if type(x) is np.ndarray and x.shape == (len(self.names),) and x.dtype.kind in "fiub":
            self.row[0] = x
            return True
        if type(x) is float and len(self.names) == 1:
            self.row[0, 0] = x
            return True
        return False

    def _some_values(self, x: dict[Hashable, Any]) -> list[Any]:
        if not x.keys() <= self.places.keys():
            raise KeyError
        return [x.get(name, np.nan) for name in self.names]


def one_row(x: Any, text: bool = False) -> inputs.Table:
    """A dict, a pandas Series, a 1-d array or a frame of one row, as a table."""
    if isinstance(x, Mapping) or (hasattr(x, "to_dict") and getattr(x, "ndim", 2) == 1):
        return inputs.table([dict(x.items())], text=text)
    is_table = inputs.is_sparse(x) or hasattr(x, "columns")
    table = inputs.table(x if is_table else np.atleast_2d(inputs.numeric(x, "x")), "x", text)
    if table.values.shape[0] != 1:
        raise InputError(f"x must be one row, not {table.values.shape[0]}")
    return table
