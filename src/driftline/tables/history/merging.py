"""An input's rows merged with those of the journal, batch by batch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.zones import change_night
from driftline.runtime.grouping import extended, ranges
from driftline.tables.batch import REPLAYED, Batch
from driftline.tables.columns.encoding import Encoder
from driftline.tables.history.ledger import Counts
from driftline.tables.timing import NEVER

_FIELDS = {
    "start": 0,  # of the key's rows in the journal
    "next": 0,  # the first of them that has not been replayed
    "end": 0,
    "old_instant": NEVER,  # the place of its last row before the journal
    "old_tie": 0,
    "meets_old": 0,  # the input has a row at that instant
    "last_instant": NEVER,  # and of its last label
    "last_tie": 0,
    "overlap": NEVER,  # the first instant that the input shares with the state
    "repeats": 0,  # the input has a row whose label the state has learned
    "reaches": 0,  # it has a label at or after the last one
    "changed": 0,  # so all its rows from here on are predicted anew
}
_START = np.array(tuple(_FIELDS.values()), [(name, np.int64) for name in _FIELDS])


class Places(NamedTuple):
    instants: Ints
    ties: Ints

    @staticmethod
    def of(batch: Batch, rows: Ints | slice = slice(None)) -> "Places":
        return Places(batch.instants[rows], batch.ties[rows])

    def after(self, others: "Places") -> np.ndarray:
        return (self.instants > others.instants) | (
            (self.instants == others.instants) & (self.ties > others.ties)
        )


class Merger:
    def __init__(self, encoder: Encoder, journal: Batch, old: Places, counts: Counts) -> None:
        """`journal` is sorted by key, and follows each key's `old` place."""
        self.encoder, self.journal, self.counts = encoder, journal, counts
        self.keys = keys = np.full(len(old.instants), _START)
        bounds = np.searchsorted(journal.keys, np.arange(len(keys) + 1))
        keys["start"], keys["next"], keys["end"] = bounds[:-1], bounds[:-1], bounds[1:]
        keys["old_instant"], keys["old_tie"] = keys["last_instant"], keys["last_tie"] = old
        some = keys["end"] > keys["start"]
        keys["last_instant"][some], keys["last_tie"][some] = Places.of(journal, keys["end"][some] - 1)
        self.met = np.zeros(len(journal), bool)  # the input has a row in its place
        self.unmet = 0  # labelled rows that the input passes by
        self.advanced = self.moved = False

    def reserve(self, keys: int) -> None:
        self.keys = extended(self.keys, keys, _START)

    def _places(self, which: str, keys: Ints) -> Places:
        return Places(self.keys[f"{which}_instant"][keys], self.keys[f"{which}_tie"][keys])

    def is_new(self, batch: Batch) -> np.ndarray:
        return Places.of(batch).after(self._places("last", batch.keys))

    def is_old(self, batch: Batch) -> np.ndarray:
        return ~Places.of(batch).after(self._places("old", batch.keys))

    def note_overlap(self, batch: Batch, rows: Ints, labelled: np.ndarray | slice = slice(None)) -> None:
        self.keys["repeats"][batch.keys[rows[labelled]]] = 1
        rows = rows[self.keys["overlap"][batch.keys[rows]] == NEVER][::-1]
        self.keys["overlap"][batch.keys[rows]] = batch.instants[rows]  # the last to be assigned stays

    def note_reach(self, batch: Batch) -> None:
        self.keys["meets_old"][batch.keys[batch.instants == self.keys["old_instant"][batch.keys]]] = 1
        reaching = ~np.isnan(batch.y) & ~self._places("last", batch.keys).after(Places.of(batch))
        self.keys["reaches"][batch.keys[reaching]] = 1

    def count_new(self, batch: Batch, new: np.ndarray) -> None:
        labels = int((new & ~np.isnan(batch.y)).sum())
        self.counts.new += int(new.sum())
        self.counts.learned += labels
        self.advanced |= labels > 0
        self.moved |= labels > 0

    def merge(self, batch: Batch, events: bool) -> Batch:
        """The batch, and before each of its rows any of the journal's that the input lacks."""
        journal, grouping, new = self.journal, batch.grouping, self.is_new(batch)
        self.count_new(batch, new)
        own = self.keys[grouping.keys]
        if new.all() and (own["next"] == own["end"]).all():
            return batch
        at = self.keys["end"][batch.keys]
        at[~new] = self._search(batch, np.flatnonzero(~new))
        rows = np.flatnonzero(at < self.keys["end"][batch.keys])
        rows = rows[~Places.of(journal, at[rows]).after(Places.of(batch, rows))]
        matched = np.zeros(len(batch), bool)
        matched[rows], self.met[at[rows]] = True, True
        self.note_overlap(batch, rows, ~np.isnan(journal.y[at[rows]]))

        stops = (at + matched)[grouping.order[grouping.ends - 1]]
        passed = ranges(own["next"], stops)
        passed = passed[~self.met[passed]]
        self.keys["next"][grouping.keys] = stops
        removed = self._removed(passed)
        edited = rows[batch.hashes[rows] != journal.hashes[at[rows]]]
        self._refuse_ambiguous(batch, edited, at[edited], passed[removed], events)

        changed = ~new & ~matched & ~self.is_old(batch)
        changed[edited] = True
        self._count(
            batch, changed, matched, edited[np.isnan(journal.y[at[edited]])], ~new, int(removed.sum())
        )
        if removed.any():  # so the rows after them are predicted anew
            first = np.full(len(self.keys), len(journal))
            np.minimum.at(first, journal.keys[passed[removed]], passed[removed])
            changed |= at > first[batch.keys]
        changes = grouping.running_sum(
            grouping.gather(changed).astype(np.int64), self.keys["changed"][grouping.keys]
        )
        self.keys["changed"][grouping.keys] = changes[grouping.ends - 1]
        batch = replace(
            batch, positions=np.where(new | grouping.restore(changes > 0), batch.positions, REPLAYED)
        )
        if not len(passed := passed[~removed]):
            return batch

        replayed = journal.take(passed)
        since = self.keys["overlap"][replayed.keys]
        self.unmet += int(((since != NEVER) & (since < replayed.instants) & ~np.isnan(replayed.y)).sum())
        both = Batch.join([replace(replayed, shown=batch.shown.clear(len(passed))), batch])
        return both if new.all() else both.take(np.argsort(np.r_[2 * passed + 1, 2 * at], kind="stable"))

    def _search(self, batch: Batch, rows: Ints) -> Ints:
        """For each row, the first of its key's in the journal that is not before it."""
        places, low, high = Places.of(batch, rows), *(self.keys[n][batch.keys[rows]] for n in ("next", "end"))
        while (undecided := low < high).any():
            middle = np.where(undecided, (low + high) // 2, 0)
            later = places.after(Places.of(self.journal, middle))
            low, high = (
                np.where(undecided & later, middle + 1, low),
                np.where(undecided & ~later, middle, high),
            )
        return low

    def _removed(self, passed: Ints) -> np.ndarray:
        """Which of these rows lie at a time for which the input gives fewer rows."""
        own, first = self.keys[self.journal.keys[passed]], passed - self.journal.ties[passed]
        return np.where(first < own["start"], own["meets_old"] > 0, self.met[first.clip(0, passed)])

    def _refuse_ambiguous(self, batch: Batch, edited: Ints, at: Ints, removed: Ints, events: bool) -> None:
        """An input that opens in the midst of a time's rows cannot be told from one that corrects them."""
        journal, clock = self.journal, self.encoder.schema.clock
        order = batch.grouping.order
        followed = np.zeros(len(batch), bool)
        followed[order[:-1]] = batch.ties[order[1:]] > 0
        several = (
            followed[edited] | (batch.ties[edited] > 0) | (journal.ties[(at + 1) % max(len(journal), 1)] > 0)
        )
        if clock and clock.hourly:
            several |= change_night(batch.wall[edited]) & (batch.wall[edited] == batch.instants[edited])
        doubts = np.r_[at[(several | events) & ~np.isnan(journal.y[at])], removed]
        doubts = doubts[journal.instants[doubts] == self.keys["overlap"][journal.keys[doubts]]]
        if len(doubts):
            row = np.argmax(
                (batch.keys == journal.keys[doubts[0]]) & (batch.instants >= journal.instants[doubts[0]])
            )
            raise InputError(
                f"{self.encoder.name_row(batch, int(row))}: other rows have been learned at this time, "
                "and these could add to them or correct them. Start the input at an earlier time that has "
                "been learned, and give all the rows of each time."
            )

    def _count(
        self,
        batch: Batch,
        changed: np.ndarray,
        matched: np.ndarray,
        blanks: Ints,
        known: np.ndarray,
        removed: int,
    ) -> None:
        counts, labelled = self.counts, ~np.isnan(batch.y)
        filled = int(labelled[blanks].sum())
        counts.unchanged += int((known & ~changed).sum())
        counts.corrected += int((changed & matched).sum()) - filled + removed
        counts.late += int((changed & ~matched).sum()) + filled
        counts.filled_late += filled
        counts.learned += int((changed & labelled).sum())
        self.moved |= bool(changed.any() or removed)

    def behind(self) -> Ints:
        """The keys whose input repeats learned rows, and ends before the last of them."""
        return np.flatnonzero(self.keys["repeats"] > self.keys["reaches"])

    def unreplayed(self) -> Batch:
        return self.journal.take(ranges(self.keys["next"], self.keys["end"]))
