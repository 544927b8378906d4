"""The observer of a table job. It keeps what the report needs, in memory that does not grow with the rows."""

import random
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.cores.view import ModelView
from driftline.features.spec import Feature
from driftline.report import regret
from driftline.report.bins import Sample, padded
from driftline.report.changes import Track, against_first, spread
from driftline.report.timeline import Calibration, Timeline, covered, forecast_terms, indicators, losses
from driftline.tables.columns.schema import Schema
from driftline.tables.results.chunk import Chunk
from driftline.tables.results.summary import METHODS

NOTES = 400  # of the model, in a short run; a long one has up to MOST_NOTES
MOST_NOTES = 2048
LONG_RUN = 40_000  # rows
NOTE_CELLS = 1 << 21
LONGEST_GAP = 12_000  # rows; a core keeps 100 change points, so none is lost unless they come very thick
JITTER = 0.15  # on each gap between notes, so that they keep no step with a cycle in the data
LONGEST_STRIDE = round(LONGEST_GAP * (1 + JITTER))
IDLE_GAP = 4000  # rows between notes, from which the models seldom have to wait for Python
TAIL = 168  # the latest rows, which are drawn one by one
RECENT_TIMES = 1 << 16
AVERAGE = "average"  # of the forecasters


class Recorder:
    """Use it as a context manager: its arithmetic runs on a thread of its own, beside the models."""

    def __init__(self, path: Path, while_idle: Callable[[], object] = lambda: None) -> None:
        """`while_idle` is called once, on a thread, if the kernels come to leave Python idle."""
        # A report replaces its file, so a slip of the hand must not cost a file of data.
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"`report` writes a web page, so its name must end in .html, unlike {path}.")
        tempfile.TemporaryFile(
            dir=path.resolve().parent
        ).close()  # fail now, not after the state has moved on
        self.path, self.stride = path, 0
        self.notes = Notes()
        self.change_times: dict[int, Any] = {}
        self._recent_times = np.zeros(0)
        self._worker = ThreadPoolExecutor(1)
        self._digested: Future[None] | None = None
        self._importer = threading.Thread(target=while_idle)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._worker.shutdown()
        if self._importer.ident:
            self._importer.join()
        if self._digested and not failure:
            self._digested.result()

    def start(self, schema: Schema) -> None:
        self.schema, self.digest = schema, Digest(schema)

    def before_batch(self, rows: int, model: ModelView) -> None:
        self.stride = self.notes.plan(rows, model)

    def on_model(self, rows: int, model: ModelView) -> None:
        self.stride = self.notes.take(model)

    def on_batch(self, chunk: Chunk) -> None:
        rows = chunk.rows + self.notes.first_row
        if chunk.times is not None and not self.schema.options.key:
            self._date_changes(int(rows[-1]), chunk.times)
        if self._digested:
            self._digested.result()
        if not self._importer.ident and (self.schema.options.key or self.notes.gap >= IDLE_GAP):
            self._importer.start()
        self._digested = self._worker.submit(self.digest.take, rows, chunk)

    def _date_changes(self, last_row: int, times: np.ndarray) -> None:
        times = self._recent_times = np.r_[self._recent_times[-RECENT_TIMES:].astype(times.dtype), times]
        while self.notes.undated:
            if (age := last_row - (row := self.notes.undated.pop())) < len(times):
                self.change_times[row] = times[-1 - age]


class Notes:
    """Copies of a model along the run, and every change point that it found."""

    def __init__(self) -> None:
        self.first_row = 0
        self.earlier_changes: set[int] = set()  # those that earlier runs found
        self.change_points: set[int] = set()
        self.undated: set[int] = set()  # those whose time has not been looked up
        self._notes: list[tuple[int, Array, dict[int, float]]] = []
        self._end = self._due = -1
        self.gap, self._random = 1, random.Random(0)

    def plan(self, rows: int, model: ModelView) -> int:
        """Plan for `rows` more rows, and return how many may pass before the next note."""
        model_rows = model.rows
        if self._end < 0:
            self.first_row, self._due = model_rows, max(model_rows, 1)
            self.earlier_changes = set(model.change_points().tolist())
        self._end = model_rows + rows
        length = self._end - self.first_row
        # A run that has come this far is likely to go much further, and close notes would be wasted on it.
        gap = min(length * min(1 + length // LONG_RUN, 6) // NOTES, LONGEST_GAP)
        self.gap = max(gap, self.gap)
        return self.take(model)

    def take(self, model: ModelView) -> int:
        model_rows = model.rows
        fresh = set(model.change_points().tolist()) - self.change_points - self.earlier_changes
        self.change_points |= fresh
        self.undated |= fresh
        if model_rows >= self._due or model_rows == self._end:
            self._latest = model_rows, model.coefficients(), model.expert_ages()
        if model_rows >= self._due:
            self._notes.append(self._latest)
            if len(self._notes) > min(MOST_NOTES, max(NOTE_CELLS // self._latest[1].size, 32)):
                self._thin()
            self._due = model_rows + round(self.gap * self._random.uniform(1 - JITTER, 1 + JITTER))
        return max(min(self._due - model_rows, self._end - model_rows, LONGEST_STRIDE), 1)

    def _thin(self) -> None:
        """Keep about half of the notes, evenly spread over the rows."""
        rows = np.array([note[0] for note in self._notes])
        self._notes = [self._notes[index] for index in spread(rows, len(rows) // 2)]
        self.gap = max(int(rows[-1] - rows[0]) // (len(rows) // 2), self.gap)

    def track(self, features: int, classes: Sequence[str]) -> Track:
        notes = self._notes + [self._latest] * (not self._notes or self._notes[-1] is not self._latest)
        rows, models, ages = zip(*notes)
        stacked = np.array(
            [padded(model, (max(len(classes), len(models[-1])), models[-1].shape[1])) for model in models]
        )[:, :, : features + 1]
        if classes:
            stacked = against_first(stacked[:, np.argsort(classes)] if len(classes) > 1 else stacked)
        points = np.array(sorted(self.change_points), np.int64)
        return Track(np.array(rows), stacked[:, :, 1:], stacked[:, :, 0], ages, points, bool(classes))


class Digest:
    """The finished rows, reduced."""

    def __init__(self, schema: Schema) -> None:
        self.options = schema.options
        self.timeline, self.calibration, self.sample = Timeline(), Calibration(), Sample()
        self.windows: regret.Windows | None = None if self.options.key else regret.Windows()
        self.classes: tuple[str, ...] = ()
        self.features: tuple[Feature, ...] = ()
        self.tail: dict[str, np.ndarray] = {}  # with keys, of the first key met
        self.tail_key = 0
        self.rivals = np.zeros((3, 0))  # per forecaster: summed squared and absolute error, and blank rows
        self.span: list[Any] = []  # the earliest and the latest time

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(feature.name for feature in self.features)

    def take(self, rows: Ints, chunk: Chunk) -> None:
        if not self.timeline.ends:
            self.timeline = Timeline(by_time=bool(self.options.key) and chunk.times is not None)
            self.tail_key = int(chunk.keys[0])
        if chunk.times is not None:
            seen = [*self.span, chunk.times.min(), chunk.times.max()]
            self.span = [min(seen), max(seen)]
        self.classes, self.features = chunk.classes, chunk.feature_specs
        y = chunk.y + 0 * chunk.last_value  # blank on the rows that the summary does not score
        blank = np.isnan(y)
        scored: Any = ~blank if blank.any() else slice(None)
        forecasts = zip(METHODS, (chunk.prediction, chunk.last_value, chunk.no_adaptation))
        scoring = self.options.scoring
        terms = {method: scoring.losses(y, values)[scoring.measures()[0]] for method, values in forecasts}
        with np.errstate(all="ignore"):
            if chunk.probabilities is None:
                targets, judged = self._take_numbers(rows, chunk, y, scored, terms)
            else:
                targets, judged = self._take_classes(chunk, y, scored, terms)
        self.timeline.take(rows, chunk.times, terms)
        if chunk.features is not None:
            self.sample.take(int(rows[0]), chunk.features)
            if chunk.features.shape[1] > regret.FEATURES:
                self.windows = None
            if self.windows:
                self.windows.take(chunk.features[scored], targets, judged)

    def _take_numbers(
        self, rows: Ints, chunk: Chunk, y: Array, scored: Any, terms: dict[str, Array]
    ) -> tuple[Array, dict[str, Array]]:
        """Add to `terms`. Return the scored rows' targets, and the losses on them that count for regret."""
        shown = forecast_terms(chunk.y, chunk.prediction, chunk.bounds)
        latest = np.flatnonzero(chunk.keys == self.tail_key)[-TAIL:]
        for name, values in {"x": rows if chunk.times is None else chunk.times, **shown}.items():
            self.tail[name] = np.r_[self.tail.get(name, values[:0]), values[latest]][-TAIL:]
        terms |= shown
        if chunk.bounds is not None:
            terms["covered"] = covered(y, chunk.bounds)
        if self.options.spec.weighs_forecasts and chunk.features is not None:
            self._take_rivals(chunk, chunk.features, y, scored, terms)
        return y[scored, None], {method: terms[method][scored] for method in ("driftline", "no_adaptation")}

    def _take_rivals(
        self, chunk: Chunk, forecasts: Array, y: Array, scored: Any, terms: dict[str, Array]
    ) -> None:
        """Score the forecasters and their average, which stands in for any that is blank."""
        count = forecasts.shape[1]
        average, blanks = forecasts @ np.full(count, 1 / max(count, 1)), np.zeros(count)
        if not count or np.isnan(average).any():
            absent = np.isnan(forecasts)
            average = np.nansum(forecasts, axis=1) / (~absent).sum(axis=1)
            average = np.where(np.isnan(average), chunk.last_value, average)
            forecasts, blanks = np.where(absent, average[:, None], forecasts), absent[scored].sum(axis=0)
        terms[AVERAGE], terms[f"{AVERAGE} mae"] = losses(y, average), np.abs(average - y)
        misses = forecasts[scored] - y[scored, None]
        np.abs(misses, out=misses)
        sums = np.einsum("ij,ij->j", misses, misses), np.einsum("ij->j", misses), blanks
        self.rivals = padded(self.rivals, (3, count)) + sums

    def _take_classes(
        self, chunk: Chunk, y: Array, scored: Any, terms: dict[str, Array]
    ) -> tuple[Array, dict[str, Array]]:
        """As `_take_numbers`, with a target per class and the Brier score as the loss."""
        assert chunk.probabilities is not None and chunk.baseline_probabilities is not None
        happened = indicators(y, len(chunk.classes))
        for code in range(len(chunk.classes)):
            terms[f"outcome {code}"], terms[f"forecast {code}"] = (
                happened[:, code],
                chunk.probabilities[:, code],
            )
        happened = happened[scored]
        self.calibration.take(happened, chunk.probabilities[scored])
        misses = {"driftline": chunk.probabilities[scored] - happened}
        misses["no_adaptation"] = chunk.baseline_probabilities[scored] - happened
        return happened, {method: np.einsum("ij,ij->i", miss, miss) for method, miss in misses.items()}
