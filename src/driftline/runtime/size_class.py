"""The models of one size, each a row of one table."""

import threading
from typing import Any

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.cores.network import Tape
from driftline.jit import compiled
from driftline.runtime.keyed import Groups, Results, Rows, Series, run_keys
from driftline.state.tree import Packed, mapped, replaced, transplant

MOVED_BYTES = 1 << 25  # copied at a time


class SizeClass:
    """`tables` are the states now, and two for earlier ones, which have no rows until they are needed.

    A network's tape is scratch, so only threads have one.
    """

    def __init__(self, series: Series) -> None:
        self._tapes: list[Tape] = []
        self.layout = Packed(replaced(series, Tape, self._set_aside))
        self.blank = self.layout.block
        self.tables = [np.empty((0, len(self.blank))) for _ in range(3)]
        self.free = np.zeros(0, np.int64)  # rows whose keys have moved on
        self._workspaces = threading.local()
        self._viewed: tuple[int, Series] | None = None

    def _set_aside(self, tape: Tape) -> Tape:
        self._tapes.append(tape)
        return mapped(lambda array: array[:0], tape)

    def __len__(self) -> int:
        return len(self.tables[0]) - len(self.free)

    def nbytes(self, more_keys: int = 0, kept: int = 0) -> int:
        """With so many more keys, and if so many of the tables are in use."""
        kept = max(kept, 1, sum(len(table) > 0 for table in self.tables))
        return kept * (len(self) + max(more_keys, len(self.free))) * self.blank.nbytes

    def allot(self, count: int) -> Ints:
        """Rows for so many new models."""
        old, reused, self.free = len(self.tables[0]), self.free[:count], self.free[count:]
        size = old + count - len(reused)
        self._lengthen(0, size)
        self.tables[0][old:] = self.tables[0][reused] = self.blank
        return np.r_[reused, np.arange(old, size)]

    def table(self, which: int) -> Array:
        """One of `tables`, with a row for every model."""
        self._lengthen(which, len(self.tables[0]))
        return self.tables[which]

    def _lengthen(self, which: int, rows: int) -> None:
        if not len(self.tables[which]):  # a fresh array gets large pages, and a resized one does not
            self.tables[which] = np.zeros((rows, len(self.blank)))
        self.tables[which].resize((rows, len(self.blank)), refcheck=False)  # so memory never doubles

    def take_over(self, other: "SizeClass", rows: Ints) -> Ints:
        """Move some of a smaller class's models here, and return their new rows."""
        places, step = self.allot(len(rows)), MOVED_BYTES // self.blank.nbytes + 1
        for which in (which for which, table in enumerate(other.tables) if len(table)):
            for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                moved = np.repeat(self.blank[None], len(rows[part]), axis=0)
                transplant(other.layout.views(other.table(which)[rows[part]]), self.layout.views(moved))
                self.table(which)[places[part]] = moved
        other.free = np.r_[other.free, rows]
        if not len(other):
            other.tables, other.free = [np.empty((0, len(other.blank))) for _ in range(3)], other.free[:0]
        return places

    def views(self, rows: Ints) -> Series:
        """Those models as one with a leading axis: views if they are the whole table, else copies."""
        return self.layout.views(self.tables[0] if self.is_whole(rows) else self.tables[0][rows])

    def series(self, row: int) -> Series:
        """One model, as views. They are slow to make, so the last are kept while their memory stays put."""
        block = self.tables[0][row : row + 1]
        if not self._viewed or self._viewed[0] != block.ctypes.data:
            self._viewed = block.ctypes.data, mapped(lambda array: array[0], self.layout.views(block))
        return self._viewed[1]

    def is_whole(self, rows: Ints) -> bool:
        return np.array_equal(rows, np.arange(len(self.tables[0])))

    def run(self, rows: Rows, groups: Groups, out: Results) -> None:
        """`groups.keys` are rows of this table."""
        own: Any = self._workspaces
        arguments = (tuple(self.tables), rows, groups, out)
        if not hasattr(own, "kernel"):
            packed, tapes = Packed(self.layout.tree), iter(self._tapes)
            own.series, own.block = (
                replaced(packed.tree, Tape, lambda _: Packed(next(tapes)).tree),
                packed.block,
            )
            own.kernel = compiled(run_keys, own.series, own.block, *arguments)
        own.kernel(own.series, own.block, *arguments)
