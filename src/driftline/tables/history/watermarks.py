"""The ledger of a job without `time`, whose rows can only be known by their content.

A row's place is its number within its key. Hashes of an input's first rows tell where it joins the history,
and running sums of hashes check that the rows skipped are the rows learned.
"""

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.zones import Times
from driftline.runtime.grouping import extended
from driftline.state.codec import Parts, SavedPart
from driftline.tables.batch import Batch, mixed
from driftline.tables.columns.encoding import Encoder
from driftline.tables.history.ledger import Counts
from driftline.tables.history.plausibility import Overlap
from driftline.tables.timing import NEVER

HEAD = 16  # first rows by which an input is recognised, and last rows by which an overlap is
TELLING = 4  # cells; fewer may well be equal by chance

# A place in a key's history is a row number, and the hash of the rows up to there.
ROW, HASH = range(2)
START = (NEVER, 0)

_USE_TIME = "Pass `time`, with a new `state`, so that rows are told apart by their times."


class Watermarks:
    reach = 0

    def __init__(self, encoder: Encoder, parts: Parts | None) -> None:
        self.encoder, self.counts = encoder, Counts()
        nowhere, none = np.empty((0, 2), np.int64), np.empty(0, np.int64)
        arrays = parts["watermarks"].arrays if parts else {}
        self.learned: Ints = arrays.get("learned", nowhere)  # per key, the place of its last label
        self.origin: Ints = arrays.get("origin", nowhere)  # where the latest new input joined
        self.heads: Ints = arrays.get("heads", np.empty((0, HEAD, 2), np.int64))
        self.digests: Ints = arrays.get("digests", none)  # of past inputs
        self.tail: Ints = arrays.get("tail", none)  # hashes of the last rows learned
        shape = len(encoder.keys) * bool(parts), 2
        if (self.learned.shape, self.origin.shape, self.heads.shape[1:]) != (shape, shape, (HEAD, 2)):
            raise InputError("its watermarks do not fit")

        self.before, self.old_tail, self.latest = self.learned.copy(), self.tail, none
        self.seen = nowhere  # per key, the place that this input has reached
        self.rows, self._digest = none, 0  # per key, of this input
        self.head: Ints | None = None  # this input's, if it starts like no earlier one
        self.stale = False  # it starts like an input too old to be continued
        self.width, self.notes = 1, list[str]()  # a row's cells
        self.overlap = Overlap()

    def admit(self, batch: Batch, events: bool) -> Batch:
        grouping, first = batch.grouping, not len(self.seen)
        keys, y = grouping.gather(batch.keys), grouping.gather(batch.y)
        self.rows = extended(self.rows, size := int(grouping.keys[-1]) + 1)
        self.learned, self.origin, self.before, self.seen = (
            extended(places, max(size, len(self.learned)), START)
            for places in (self.learned, self.origin, self.before, self.seen)
        )
        columns = list(batch.input_columns())
        content = mixed(self.encoder.key_hashes()[batch.keys], batch.instants, *columns)
        self.width = 1 + len(columns)
        if first:
            self._recognise(content[:HEAD], batch.y[:HEAD])
        self._refuse_overlap(batch, content)

        ones, carried, content = np.ones(len(y), np.int64), self.seen[grouping.keys], grouping.gather(content)
        numbers = grouping.running_sum(ones, carried[:, ROW].clip(0))
        sums = grouping.running_sum(mixed(content, y.view(np.int64), numbers), carried[:, HASH])
        own = grouping.running_sum(ones, self.rows[grouping.keys])
        self._digest += int(mixed(content, y.view(np.int64), batch.ties, own).sum())
        self.rows[grouping.keys] = own[grouping.ends - 1]
        before = self.before[keys]
        if not self.stale and (differs := (numbers == before[:, ROW]) & (sums != before[:, HASH])).any():
            raise InputError(
                f"The input starts like rows already learned, but differs from them at or before "
                f"{self.encoder.place(batch, int(grouping.order[differs].min()))}. "
                f"Give the same rows or only new ones. {_USE_TIME}"
            )

        new = (numbers > before[:, ROW]) & (not self.stale)
        labels = new & ~np.isnan(y)
        last = grouping.last(labels)
        self.learned[grouping.keys[last >= 0]] = np.c_[numbers[last[last >= 0]], sums[last[last >= 0]]]
        self.seen[grouping.keys] = np.c_[numbers[grouping.ends - 1], sums[grouping.ends - 1]]
        self.counts.new += int(new.sum())
        self.counts.learned += int(labels.sum())
        self.counts.unchanged += int((~new).sum())
        return batch.filter(grouping.restore(new))

    def _recognise(self, content: Ints, y: np.ndarray) -> None:
        """Find where the input joins the history: at its start, its latest input, or its end."""
        head = np.zeros((HEAD, 2), np.int64)
        head[: len(y)] = np.c_[content, np.where(np.isnan(y), 0, mixed(content, y.view(np.int64)))]
        # A label that was blank matches any.
        same = (self.heads[:, :, 0] == head[:, 0]) & (
            (self.heads[:, :, 1] == head[:, 1]) | (self.heads[:, :, 1] == 0)
        )
        compared = (self.heads[:, :, 0] != 0) & (head[:, 0] != 0)
        alike = (same | ~compared)[:, :3].all(axis=1) | (
            2 * (same & compared).sum(axis=1) > compared.sum(axis=1)
        )
        if not alike.any():
            self.head, self.origin = head, self.learned.copy()
        if not alike.any() or (alike[-1] and len(alike) > 1):
            self.seen = self.origin.copy()
        else:
            self.stale = not alike[0]

    def _refuse_overlap(self, batch: Batch, content: Ints) -> None:
        """An input that starts like no other must not run through the last rows learned."""
        tail, carried = self.old_tail, len(self.latest)
        searched = self.head is not None and len(tail) > 0
        rows = np.flatnonzero(~np.isnan(batch.y))[0 if searched else -HEAD :]
        hashes = np.r_[self.latest, mixed(content[rows], batch.y[rows].view(np.int64))]
        self.latest = hashes[-HEAD:]
        if not searched:
            return
        ends = carried + np.flatnonzero(hashes[carried:] == tail[-1])
        for back in range(1, len(tail)):
            ends = ends[(ends < back) | (hashes[(ends - back).clip(0)] == tail[-1 - back])]
        # One value over and over, such as a run of zeros, is no sign of an overlap.
        for end in ends[:HEAD].tolist():
            if len(np.unique(tail[-1 - end :])) * self.width >= TELLING:
                raise InputError(
                    f"The rows up to {self.encoder.place(batch, rows[end - carried])} repeat the last ones "
                    f"learned. Give the whole history or only new rows. {_USE_TIME}"
                )

    def record(self, batch: Batch, numbers: Ints, saved_rows: Ints) -> None:
        pass

    def finish(self) -> None:
        short = (self.rows > 0) & (self.seen[:, ROW] < self.before[:, ROW])[: len(self.rows)]
        if 0 < self.counts.unchanged * self.width < TELLING:
            raise InputError(
                "The input starts like an earlier one, in too few cells to tell whether they are the same "
                f"rows or new ones. {_USE_TIME}"
            )
        if self.stale or short.any():
            if self.digest() not in self.digests:
                raise InputError(
                    "The input starts like rows already learned, but is not all of them. Give the whole "
                    f"history or only new rows. {_USE_TIME}"
                )
            self.overlap = Overlap(behind="", advanced=self.moved, repeats=True)

    @property
    def moved(self) -> bool:
        return self.counts.learned > 0

    def digest(self) -> int:
        return (self._digest + 2**63) % 2**64 - 2**63

    def last_times(self) -> Times:
        return Times.naive(np.empty(0, np.int64))

    def export(self) -> tuple[np.ndarray, Parts]:
        keep = self.learned[:, ROW] != NEVER
        arrays = {
            "learned": self.learned[keep],
            "origin": self.origin[keep],
            "heads": self.heads if self.head is None else np.concatenate([self.heads, [self.head]]),
            "digests": np.append(self.digests, self.digest()),
            "tail": self.latest if self.head is None else np.r_[self.tail, self.latest][-HEAD:],
        }
        return keep, {"watermarks": SavedPart("watermarks", 1, arrays)}
