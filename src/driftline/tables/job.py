"""A job in progress: its reader, models and writer, each on a thread, and the state that they leave."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace

import numpy as np

from driftline._base.machine import cpu_count
from driftline.io.output import Sink
from driftline.io.read_ahead import read_ahead
from driftline.io.sheet import Sheet
from driftline.runtime.model_table import Capacity
from driftline.state import codec
from driftline.state.checkpoint import Header, opening
from driftline.tables.batch import REPLAYED, Batch
from driftline.tables.columns.encoding import Encoder
from driftline.tables.columns.schema import Schema
from driftline.tables.history.plausibility import Overlap
from driftline.tables.history.saving import SavedJob
from driftline.tables.intake import Intake, Work
from driftline.tables.mode import Mode
from driftline.tables.outcome import Outcome
from driftline.tables.predictor import Predictor
from driftline.tables.results.chunk import Chunk, Observer
from driftline.tables.results.frame import output_frame
from driftline.tables.results.hints import key_notes
from driftline.tables.results.summary import Tally
from driftline.tables.timing import Timing


class Job:
    def __init__(
        self, schema: Schema, mode: Mode, saved: SavedJob | None = None, timing: Timing | None = None
    ) -> None:
        """A new job, or the one that `snapshot` described. `timing` stands in for one that is undecided."""
        self.schema, self.mode, self.saved = schema, mode, saved
        with self._opening():
            own = saved and Timing.from_json(saved.header["timing"])
            self.has_models = bool(own and own.firm)  # until then the journal holds every row
            self.encoder = Encoder(schema, saved.header["vocabulary"] if saved else None)
            self.intake = Intake(
                self.encoder, mode, own if self.has_models else timing, saved and saved.parts
            )
        self.tally = Tally(schema.options)
        self.known_keys = len(self.encoder.keys)

    def _opening(self) -> AbstractContextManager[None]:
        return opening(self.saved.path) if self.saved else nullcontext()

    def _new_predictor(self) -> Predictor:
        saved = self.saved if self.has_models else None
        with self._opening():
            capacity = Capacity(*saved.header["capacity"][:2]) if saved else Capacity()
        classes = len(self.saved.header["vocabulary"]["classes"] if self.saved else self.schema.classes)
        predictor = Predictor(self.encoder, self.intake.timing, self.mode.max_memory, capacity, classes)
        if self.mode.experts:
            from driftline.tables.outside import OutsideExperts  # which imports scikit-learn

            predictor.outside = OutsideExperts(self.mode.experts, self.schema.options)
        if saved:
            relearned = np.array([key for key, *_ in self.mode.relearn], np.int64)
            for role, models in predictor.model_tables.items():
                with self._opening():
                    models.restore(codec.take_role(role, saved.parts), self.known_keys)
                models.forget(relearned)
            with self._opening():
                predictor.numbering.restore(saved.parts["class_numbering"], capacity.classes)
            predictor.numbering.forget(relearned)
            if predictor.text:
                with self._opening():
                    predictor.text.restore(saved.parts, self.known_keys, capacity.classes)
                predictor.text.forget(relearned)
        return predictor

    def snapshot(self) -> tuple[Header, codec.Parts]:
        """The job as it is to be saved. It cannot run on after this."""
        intake, predictor = self.intake, self.predictor
        assert intake.ledger and intake.save_points
        (keep, parts), saved_rows = intake.ledger.export(), intake.save_points.saved_rows
        timing = replace(intake.timing, firm=intake.timing.firm or bool(saved_rows.any()))
        if timing.firm:
            parts["class_numbering"] = predictor.numbering.export(keep, saved_rows)
            for role, models in predictor.model_tables.items():
                models.reserve(len(keep))
                parts |= codec.in_role(role, models.export(keep))
            parts |= predictor.text.export(keep) if predictor.text else {}
        header = {
            "schema": self.schema.to_json(),
            "timing": timing.to_json(),
            "vocabulary": self.encoder.to_json(keep),
            "capacity": list(predictor.model_tables["models"].capacity[:2]),
        }
        return header, parts

    def run(
        self,
        sheets: Iterator[Sheet],
        sink: Sink | None,
        observer: Observer | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Outcome:
        """The caller closes the sink, once it has vetted the outcome."""
        works = self.intake.open(sheets)
        self.predictor = predictor = self._new_predictor()
        written: Future[None] | None = None
        text_worker = ThreadPoolExecutor(1)
        if predictor.text:
            works = predictor.text.ahead(works, self.mode.learn, predictor.numbering, text_worker)
        with (
            text_worker,
            closing(read_ahead(works, _nbytes)) as ready,
            ThreadPoolExecutor(cpu_count()) as pool,
            ThreadPoolExecutor(1) as writer,
        ):
            for work in ready:
                if len(work.batch):
                    chunk = predictor.run(
                        work, self.mode.learn, pool if self.mode.threads else None, observer
                    )
                else:
                    chunk = self._no_rows()
                if observer and len(chunk.y):
                    observer.on_batch(chunk)
                if written:
                    written.result()
                written = writer.submit(self._write, work.batch, chunk, sink)
                if work.live:
                    written.result()
                if progress:
                    progress(predictor.rows)
            if written:
                written.result()
        if self.intake.ledger:
            self.intake.ledger.finish()
        return self._outcome()

    def _no_rows(self) -> Chunk:
        """An empty chunk, which still gives the output its header."""
        options, none = self.schema.options, np.empty(0)
        chunk = Chunk(
            np.empty(0, np.int64), np.empty(0, np.int64), None, none, none, none, none, np.empty(0, np.int64)
        )
        if options.interval:
            chunk.bounds = np.empty((0, 2))
        if options.spec.classifies:
            chunk.classes = self.predictor.class_names()
            chunk.probabilities = np.empty((0, len(chunk.classes)))
        return chunk

    def _write(self, batch: Batch, chunk: Chunk, sink: Sink | None) -> None:
        self.tally.add(chunk)
        if not sink:
            return
        shown, positions = batch.shown, batch.positions
        if len(chunk.y) < len(batch):
            shown, positions = shown.filter(positions != REPLAYED), positions[positions != REPLAYED]
        frame = output_frame(self.schema.options, shown, chunk)
        if (positions[1:] < positions[:-1]).any():
            frame, positions = frame[np.argsort(positions)], np.sort(positions)
        sink.write(frame, positions)

    def _outcome(self) -> Outcome:
        intake, predictor, ledger = self.intake, self.predictor, self.intake.ledger
        first_row = predictor.model_rows() if predictor.first_row is None else predictor.first_row
        return Outcome(
            self.schema,
            intake.timing,
            self.tally.table(self.encoder.keys.table, predictor.model_tables["models"].change_points()),
            predictor.derived(intake.timing, intake.history),
            +Counter(dict(zip(self.schema.kinds, intake.emptiness.missing.tolist()))),
            key_notes(self.encoder.keys, self.known_keys) + (ledger.notes if ledger else []),
            intake.counts,
            0 if self.schema.options.key else first_row,
            self.tally.steps_ahead,
            self.saved is not None,
            ledger.overlap if ledger else Overlap(),
            intake.outer_times,
            intake.emptiness.counts(),
        )


def _nbytes(work: Work) -> int:
    batch = work.batch
    return batch.numbers.nbytes + (batch.tokens.items.nbytes if batch.tokens else 0)
