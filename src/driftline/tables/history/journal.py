"""The ledger of a job with `time`: each key's latest rows, which its saved model has yet to learn.

A row is known by its key and its place, which is its time and its turn among equal times. Each run merges its
input into the journal and replays the result, so a corrected or late row is learned as if it had always been
there. Older rows are only checked. If they differ, and the input has them all, their key is learned anew.
"""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.sparse.tokens import Tokens
from driftline.features.zones import Times
from driftline.runtime.grouping import extended
from driftline.state.codec import Parts, SavedPart
from driftline.tables.batch import OF_THIS_RUN, REPLAYED, Batch, mixed
from driftline.tables.columns.encoding import Encoder
from driftline.tables.history.fingerprints import KEPT, START, Fingerprints
from driftline.tables.history.ledger import Counts
from driftline.tables.history.merging import Merger, Places
from driftline.tables.history.plausibility import Overlap, inputs_ago, with_input
from driftline.tables.mode import Mode, Restart
from driftline.tables.results.hints import named_keys
from driftline.tables.timing import ENOUGH, NEVER


class Journal:
    reach = ENOUGH  # so a key's saved model is blank for as long as the timing may change

    def __init__(self, encoder: Encoder, mode: Mode, parts: Parts | None) -> None:
        self.encoder, self.mode, self.counts = encoder, mode, Counts()
        self.old, self.seen = Fingerprints(), Fingerprints()  # the state's old rows, and the input's
        self.unchecked = np.empty((0, 2), np.int64)  # per key, the last place that format 1 had learned
        self.rows = encoder.no_rows()
        self.inputs: list[int] = []  # the digests of the latest
        if parts:
            self._restore(parts)
        ends = Places(self.old.keys["instant"], self.old.keys["tie"])
        self.merger = Merger(encoder, self.rows, ends, self.counts)
        self.relearned = np.array([key for key, *_ in mode.relearn], np.int64)
        self.old.keys[self.relearned], self.merger.keys["changed"][self.relearned] = START, 1
        self.next_old = deepcopy(self.old)  # as the new state will have them
        self.recent: list[tuple[Batch, Ints]] = []  # admitted rows, with their numbers
        self.saved_rows, self._room, self._digest = np.empty(0, np.int64), 0, 0
        self.moved, self.notes = False, list[str]()
        self.overlap = Overlap()

    def _restore(self, parts: Parts) -> None:
        old, keys = parts["old_rows"].arrays, len(self.encoder.keys)
        self.old.reserve(keys)
        self.seen.reserve(keys)
        for name in START.dtype.names or ():
            self.old.keys[name] = old[name]
        self.old.rings, self.unchecked = old["rings"].astype(np.uint16), old["unchecked"].astype(np.int64)
        counts, width = self.old.keys["count"], self.old.rings.shape[1]
        if (len(self.old.rings), self.unchecked.shape) != (keys, (keys, 2)) or not (
            (counts >= 0) & (np.minimum(counts, KEPT) <= width) & (width <= KEPT)
        ).all():
            raise InputError("its hashes of old rows do not fit")
        self.inputs = old.get("inputs", np.empty(0, np.uint64)).tolist()
        if "journal" not in parts:
            return
        saved, like = parts["journal"].arrays, self.rows.arrays()
        rows = len(saved["keys"])
        arrays = {name: np.full(rows, REPLAYED) if name in OF_THIS_RUN else saved[name] for name in like}
        if any((a.dtype, a.shape) != (like[n].dtype, (rows, *like[n].shape[1:])) for n, a in arrays.items()):
            raise InputError("its journal does not fit")
        tokens = self.rows.tokens and Tokens.restored(saved, rows, len(self.encoder.schema.kinds))
        self.rows = Batch(shown=pl.DataFrame(), tokens=tokens, **arrays)
        if not self.encoder.could_have_made(self.rows) or (np.diff(self.rows.keys) < 0).any():
            raise InputError("its journal holds values that are out of range")
        self.rows.hashes = self.rows.hashed()

    def admit(self, batch: Batch, events: bool) -> Batch:
        merger, keys = self.merger, int(batch.keys.max()) + 1
        merger.reserve(keys)
        self.next_old.reserve(keys)
        if self.mode.learn:
            batch.hashes = batch.hashed()
            self._digest += int(mixed(batch.hashes, self.encoder.key_hashes()[batch.keys], batch.ties).sum())
            if not len(self.old.keys):  # the first run
                merger.count_new(batch, np.ones(len(batch), bool))
                return batch
            merger.note_reach(batch)
            old = merger.is_old(batch) & ~np.isin(batch.keys, self.relearned)
            self._check_old(batch, np.flatnonzero(old))
        else:
            old = ~merger.is_new(batch)
            self.counts.passed_over += int(old.sum())
        batch = batch.filter(~old)
        return merger.merge(batch, events) if len(batch) else batch

    def _check_old(self, batch: Batch, rows: Ints) -> None:
        self.merger.note_overlap(batch, rows)
        checked = rows[Places.of(batch, rows).after(Places(*self.unchecked[batch.keys[rows]].T))]
        self.counts.passed_over += len(rows) - len(checked)
        if self.mode.refuse:
            key, number = self.mode.refuse
            own, number = checked[batch.keys[checked] == key], number - self.seen.keys["count"][key]
            if number < len(own):
                raise self._refusal(self.encoder.name_row(batch, own[number]))
        self.seen.add(batch, checked)

    def _refusal(self, row: str) -> InputError:
        return InputError(
            f"{row} is older than its key's last {self.reach} targets, and does not match what was learned "
            f"or is more than {KEPT:,} rows further back. Give the whole history, with a new `state` if rows "
            "have been removed from it. Or pass `allow_older=True` to pass over such rows."
        )

    def record(self, batch: Batch, numbers: Ints, saved_rows: Ints) -> None:
        self.recent.append((batch.unshown(), numbers))
        self.saved_rows = saved_rows
        if sum(len(rows) for rows, _ in self.recent) > self._room:
            self._age()

    def _age(self) -> None:
        """Reduce the rows that the saved models will have learned to their hashes."""
        kept = []
        for batch, numbers in self.recent:
            young = numbers >= self.saved_rows[batch.keys]
            if not young.all():
                self.next_old.add(batch, np.flatnonzero(~young))
            if young.any():
                kept.append((batch.filter(young), numbers[young]))
        self.recent, self._room = kept, 3 * sum(len(rows) for rows, _ in kept) // 2

    def finish(self) -> None:
        if not self.mode.learn:
            return
        counts, merger, old, seen = self.counts, self.merger, self.old, self.seen
        behind, doubtful = merger.behind(), old.doubtful(seen)
        self.overlap = Overlap(
            behind=named_keys(self.encoder.keys, behind) if len(behind) else None,
            advanced=merger.advanced,
            repeats=bool(counts.unchanged or seen.keys["count"].any()),
            teaches=bool(counts.learned or self.mode.relearn),
            corrects=bool(counts.corrected or len(doubtful) or self.mode.relearn),
            inputs_ago=inputs_ago(self.digest(), self.inputs),
        )
        whole = [key for key in doubtful if old.holds_all(seen, key) and self.unchecked[key, 0] == NEVER]
        lost = sorted(set(doubtful) - set(whole if self.mode.rereadable else ()))
        if lost and not self.mode.allow_older:
            self.overlap.refuse_stale()
            if self.mode.rereadable and not self.mode.refuse:
                raise Restart(replace(self.mode, refuse=(lost[0], old.first_doubt(seen, lost[0]))))
            raise self._refusal(f"A row of {named_keys(self.encoder.keys, np.array(lost)) or 'the input'}")
        if len(lost) < len(doubtful):
            raise Restart(replace(self.mode, relearn=tuple((key, *old.changes(seen, key)) for key in whole)))

        passed = int(seen.keys["count"][lost].sum())
        corrected, late = (sum(key[field] for key in self.mode.relearn) for field in (1, 2))
        counts.passed_over += passed
        counts.unchanged += int(seen.keys["count"].sum()) - passed - corrected - late
        counts.corrected += corrected
        counts.late += late
        counts.learned += corrected + late
        self.moved = merger.moved or bool(self.mode.relearn)
        if len(behind) and merger.advanced:
            self.notes.append(
                f"The rows of {named_keys(self.encoder.keys, behind)} end before the last target "
                "learned. If that row's time was mistyped, mend it and start a new `state`."
            )
        if 0 < merger.unmet < counts.unchanged:
            self.notes.append(
                f"The input lacks {merger.unmet:,} of the recent rows that were learned, and they stay so. "
                "To withdraw a row, give it with a blank target."
            )

    def digest(self) -> int:
        return self._digest % 2**64

    def earliest(self, default: int) -> int:
        """The first instant that the state knows."""
        firsts = np.r_[self.old.keys["first"], self.rows.instants]
        return int(firsts[firsts != NEVER].min(initial=default))

    def accepted_times(self) -> Ints:
        """The first and the latest times of the targets that the state has learned."""
        latest = np.r_[self.old.keys["wall"], self.rows.wall[~np.isnan(self.rows.y)]]
        latest = latest[latest != NEVER]
        return np.append(latest, self.earliest(latest.min())) if len(latest) else latest

    def last_times(self) -> Times:
        return Times(self.old.keys["instant"], self.old.keys["wall"])

    def export(self) -> tuple[np.ndarray, Parts]:
        self._age()
        self.next_old.reserve(keys := len(self.encoder.keys))
        rows = Batch.join([*(batch for batch, _ in self.recent), self.merger.unreplayed()])
        keep = self.next_old.keys["instant"] != NEVER
        if len(rows):
            grouping = rows.grouping
            last = grouping.spread(grouping.last(~np.isnan(grouping.gather(rows.y))))
            rows = rows.take(grouping.order[np.arange(len(rows)) <= last])  # without the rows to come
            keep[rows.keys] = True
        journal = {name: array for name, array in rows.arrays().items() if name not in OF_THIS_RUN}
        journal |= rows.tokens.saved() if rows.tokens else {}
        journal["keys"] = (np.cumsum(keep) - 1)[rows.keys]
        old = {name: self.next_old.keys[name][keep] for name in START.dtype.names or ()}
        old["rings"] = self.next_old.rings[:keys, : old["count"].max(initial=0)][keep]
        old["unchecked"] = extended(self.unchecked, keys, NEVER)[keep]
        old["inputs"] = np.array(with_input(self.digest(), self.inputs), np.uint64)
        return keep, {"journal": SavedPart("journal", 1, journal), "old_rows": SavedPart("old_rows", 1, old)}
