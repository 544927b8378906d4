"""From sheets to the work that the models do: rows in order, each once, and what to replay among them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from driftline.features.zones import Times
from driftline.io.sheet import SAMPLE, Sheet
from driftline.runtime.grouping import extended
from driftline.runtime.keyed import Gaps
from driftline.runtime.model_table import Copies
from driftline.state.codec import Parts
from driftline.tables.batch import REPLAYED, Batch
from driftline.tables.columns.encoding import Encoder
from driftline.tables.history.journal import Journal
from driftline.tables.history.ledger import Counts, Ledger
from driftline.tables.history.ordering import Sequencer, in_time_order
from driftline.tables.history.plausibility import OuterTimes
from driftline.tables.history.save_points import SavePoints
from driftline.tables.history.vetting import Emptiness
from driftline.tables.history.watermarks import Watermarks
from driftline.tables.mode import Mode
from driftline.tables.timing import ENOUGH, GapFinder, Timing

# Fetching and copying a key's model must be a small part of running it, so a batch joins sheets.
FEWEST_ROWS, MOST_CELLS = 8, 1 << 23  # rows for each key, unless that takes more cells
AMPLE_ROWS, FEW_SHEETS = 128, 3  # likewise, unless that takes more sheets


class Work(NamedTuple):
    batch: Batch
    timing: Timing
    gaps: Gaps
    copies: Copies | None  # None unless a state is to be saved
    numbers: np.ndarray | None  # of each row within its key in this run, likewise
    live: bool  # the next rows may be long in coming


class Intake:
    def __init__(self, encoder: Encoder, mode: Mode, timing: Timing | None, parts: Parts | None) -> None:
        self.encoder, self.mode, self.timed = encoder, mode, encoder.schema.clock is not None
        self.timing = timing or Timing(firm=not self.timed)
        self.ledger: Ledger | None = None
        self.sequencer, self.emptiness = Sequencer(encoder, mode), Emptiness(encoder)
        self.outer_times = OuterTimes()
        self.sample = encoder.no_rows()  # the rows from which the timing is decided
        self.earliest, self.history = 2**62, 0  # the first instant, and the time from there to the last
        self.unsampled: list[Batch] = []
        if mode.remembers and self.timed:
            self.ledger = journal = Journal(encoder, mode, parts)
            self.outer_times.accept(journal.accepted_times())
            self.earliest = journal.earliest(self.earliest)
            self.sample = self.sample if self.timing.firm else journal.rows
        elif mode.remembers:
            self.ledger = Watermarks(encoder, parts)
        self.counts = self.ledger.counts if self.ledger else Counts()
        self.save_points = SavePoints(self.ledger.reach) if self.ledger and mode.learn else None
        last = self.ledger.last_times() if self.ledger else Times.naive(np.empty(0, np.int64))
        self.gap_finder = GapFinder(encoder.schema, last)

    def open(self, sheets: Iterator[Sheet]) -> Iterator[Work]:
        """Reads enough to decide `timing`, before it returns."""
        batches = self.batches(sheets)
        if self.mode.sort:
            batches = iter([(in_time_order(Batch.join([batch for batch, _ in batches])), False)])
        held = [] if self.timing.firm else self.decide_timing(batches)
        drained = (held.pop(0) for _ in range(len(held)))
        return (self._work(batch, live) for batch, live in chain(drained, batches))

    def batches(self, sheets: Iterator[Sheet]) -> Iterator[tuple[Batch, bool]]:
        held: list[Batch] = []
        for sheet in sheets:
            held.append(batch := self.encoder.encode(sheet, not self.mode.learn))
            width = batch.numbers.shape[1] + batch.codes.shape[1]
            rows, keys = sum(map(len, held)), len(self.encoder.keys)
            enough = rows >= FEWEST_ROWS * keys or rows * max(width, 4) >= MOST_CELLS
            if sheet.live or (enough and (rows >= AMPLE_ROWS * keys or len(held) >= FEW_SHEETS)):
                batch, held = Batch.join(held), []
                yield batch, sheet.live
        if held:
            yield Batch.join(held), False

    def decide_timing(self, batches: Iterator[tuple[Batch, bool]]) -> list[tuple[Batch, bool]]:
        """Decide from the first SAMPLE rows, or from as many more as give one key over ENOUGH."""
        held, first, counts, rows = [], [], np.zeros(0, np.int64), 0
        for batch, live in batches:
            held.append((batch, live))
            if live:
                self._revise_timing(batch)
                self.timing = self.timing if self.timing.firm else self.timing.with_room(self.encoder.schema)
                return held
            grouping = batch.grouping
            counts = extended(counts, grouping.keys[-1] + 1)
            numbers = grouping.running_sum(np.ones(len(batch), np.int64), counts[grouping.keys])
            shown = 0 if counts.max() > ENOUGH else grouping.order[numbers > ENOUGH].min(initial=len(batch))
            counts[grouping.keys], end = numbers[grouping.ends - 1], max(shown + 1, SAMPLE - rows)
            first.append(batch.unshown().take(np.arange(min(end, len(batch)))))
            rows += len(batch)
            if end <= len(batch):
                break
        self._revise_timing(Batch.join(first))
        self.sample = self.encoder.no_rows()
        return held

    def _revise_timing(self, rows: Batch) -> None:
        if len(earlier := self.sample):
            places = [pl.DataFrame({"key": b.keys, "instant": b.instants}) for b in (earlier, rows)]
            replaced = places[0].with_row_index().join(places[1], ["key", "instant"], "semi")["index"]
            gone = np.isin(np.arange(len(earlier)), replaced) & (earlier.positions == REPLAYED)
            rows = Batch.join([earlier.filter(~gone), rows.unshown()])
        self.sample, self.timing = rows.unshown(), Timing.of(self.encoder.schema, rows)

    def _follow(self, batch: Batch) -> None:
        """A pipe's rows cannot wait for the timing, so it is revised as they come."""
        if batch.positions[0] > 0:
            self.unsampled.append(batch.unshown())
        if sum(map(len, self.unsampled)) > len(self.sample) // 8:
            cycles = self.timing.cycles
            self._revise_timing(Batch.join(self.unsampled))
            self.timing, self.unsampled = replace(self.timing, cycles=cycles), []

    def _work(self, batch: Batch, live: bool) -> Work:
        if live and not self.timing.firm:
            self._follow(batch)
        if self.timed:
            labelled = np.flatnonzero(~np.isnan(batch.y))
            self.outer_times.add(batch.wall[labelled], lambda at: self.encoder.name_row(batch, labelled[at]))
            self.earliest = min(self.earliest, int(batch.instants.min()))
            self.history = max(self.history, int(batch.instants.max()) - self.earliest)
            batch = self.sequencer.arrange(batch, self.timing.events)
            self.counts.copies = self.sequencer.copies
        if not self.ledger:
            self.counts.new += len(batch)
            self.counts.learned += int((~np.isnan(batch.y)).sum())
        elif len(batch):
            batch = self.ledger.admit(batch, self.timing.events)
        if not len(batch):
            return Work(batch, self.timing, Gaps.none(0), None, None, live)

        self.emptiness.add(batch)
        _ = batch.grouping  # here, so that the models' threads need not wait for it
        gaps = self.gap_finder.find(batch, self.timing.grid) if self.timed else Gaps.none(len(batch))
        self.counts.absent += int(gaps.absent[batch.positions != REPLAYED].sum())
        if not (self.ledger and self.save_points):
            return Work(batch, self.timing, gaps, None, None, live)
        copies, numbers = self.save_points.plan(batch)
        self.ledger.record(batch, numbers, self.save_points.saved_rows)
        return Work(batch, self.timing, gaps, copies, numbers, live)
