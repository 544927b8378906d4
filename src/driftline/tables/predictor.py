"""A job's models: batches of encoded rows in, finished chunks out."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.cores.intervals import IntervalCore
from driftline.cores.outputs import Point
from driftline.cores.robust.scaler import Scaler
from driftline.features.categories import DERIVED, FREE, OneHot
from driftline.features.lags import Lags
from driftline.features.seasons import WAVE_SCALE, Seasons, cycles_within, season_specs
from driftline.features.spec import Feature, FeatureKind
from driftline.runtime.adjustment import NEVER, Adjustment, NoAdjustment
from driftline.runtime.frozen import FrozenCopies, NoCopies
from driftline.runtime.keyed import Groups, Results, Rows, Series
from driftline.runtime.memory import check_memory, model_bytes
from driftline.runtime.model_table import Capacity, ModelTable, rounded_up
from driftline.runtime.stream import Stream
from driftline.state.tree import parts_of
from driftline.tables import limits
from driftline.tables.batch import REPLAYED, Batch
from driftline.tables.columns.encoding import Encoder
from driftline.tables.columns.local_clock import counter_values
from driftline.tables.columns.schema import EMPTY, NUMBER
from driftline.tables.intake import Work
from driftline.tables.numbering import ClassNumbering
from driftline.tables.results.chunk import Chunk, Observer
from driftline.tables.text import TextFeatures
from driftline.tables.timing import Timing

if TYPE_CHECKING:
    from driftline.tables.outside import OutsideExperts

FLOOR_AFTER = 30  # labels, in a job without `time`


class Predictor:
    def __init__(
        self, encoder: Encoder, timing: Timing, max_memory: float | None, capacity: Capacity, classes: int
    ) -> None:
        self.encoder, self.options = encoder, encoder.schema.options
        schema, options = encoder.schema, self.options
        self.classifies = options.spec.classifies
        self.lags = [
            Feature(name := f"{options.target} lag {lag}", name, FeatureKind.LAG) for lag in options.lags
        ]
        self.text = TextFeatures(schema, max_memory) if encoder.hasher else None
        self.numbers = [
            Feature(name, name, FeatureKind.NUMBER if kind in (NUMBER, EMPTY) else FeatureKind.CATEGORY)
            for name, kind in schema.kinds.items()
            if self.text or kind in (NUMBER, EMPTY)
        ]
        # Only a job with `time` is known to be a series.
        series = bool(options.time) and options.task == "regress" and not timing.legacy
        self.shapes = series and options.loss == "square"
        self.floor_after = NEVER if timing.legacy else 1 if options.time else FLOOR_AFTER
        self.trend = [Feature("trend", "trend", FeatureKind.CYCLE)] * (series and options.loss != "poisson")
        # A wave that is met for a few steps seems hardly to vary, so its real scale is declared.
        self.waves = len(self.numbers) + np.arange(0 if timing.legacy else len(season_specs(timing.cycles)))
        self.numbers += season_specs(timing.cycles) + self.trend + ([] if self.classifies else self.lags)
        self.max_memory = max_memory
        self.numbering = ClassNumbering(len(options.classes), len(schema.classes))
        replays = not (options.linear or options.spec.weighs_forecasts)
        self.model_tables = {"models": ModelTable(self._series, capacity, max_memory, replays)}
        self.outside: OutsideExperts | None = None
        if options.interval:
            stream = Stream.new(IntervalCore.new(options.interval), options.delay)
            bounds = Series(
                stream, Point(), Lags.new((), options.delay), OneHot.new(0, 0), 0, NoAdjustment(), NoCopies()
            )
            self.model_tables["intervals"] = ModelTable(lambda _: bounds, Capacity(), max_memory)
        # The reader runs ahead, so its vocabularies may already hold more than these.
        self.classes, self.categories = classes, np.zeros(len(encoder.categories), np.int64)
        self.rows = 0  # of this run
        self.first_row: int | None = None  # without keys: its number among all that the model has met
        self._looked = 0

    def derived(self, timing: Timing, history: int) -> list[Feature]:
        """The features that are made from the time and the target."""
        cycles = timing.cycles if timing.legacy else cycles_within(timing.shown_cycles(), history)
        return season_specs(cycles) + self.trend + self.lags

    def class_names(self) -> tuple[str, ...]:
        return tuple(self.encoder.classes.names[: self.classes])

    def _series(self, capacity: Capacity) -> Series:
        options, features = self.options, len(self.numbers) + capacity.slots
        if features > limits.FEATURES:
            raise InputError(
                f"With its categories the model would have {features:,} features; the limit is "
                f"{limits.FEATURES:,}. Leave some columns out with `drop`."
            )
        size = model_bytes(features, max(capacity.classes, 1), options.delay)
        check_memory(
            size, self.max_memory, f"A model with the rows that `delay={options.delay}` keeps waiting"
        )
        core = options.spec.new_core(features, capacity, options)
        for scaler in parts_of(core, Scaler):
            scaler.fix(self.waves, WAVE_SCALE)
        columns = len(self.encoder.categories) + len(options.lags) * self.classifies
        first_lag = len(self.numbers) - len(options.lags)
        return Series(
            Stream.new(core, options.delay),
            options.spec.output,
            Lags.new(options.lags, options.delay),
            OneHot.new(columns, capacity.slots),
            len(self.trend),
            NoAdjustment()
            if self.classifies
            else Adjustment.new(features, options.delay, self.floor_after, self.shapes),
            FrozenCopies.new(options.interval, features, first_lag, options.lags, options.delay)
            if options.interval
            else NoCopies(),
        )

    def run(
        self, work: Work, learn: bool, pool: ThreadPoolExecutor | None, observer: Observer | None
    ) -> Chunk:
        """Run all of a batch's rows, and return those that are not replayed."""
        models, batch, timing = self.model_tables["models"], work.batch, work.timing
        grouping, y, replayed = batch.grouping, batch.y, batch.positions == REPLAYED
        codes = batch.codes[:, : len(self.categories)]  # none, if they are hashes
        self.categories = np.maximum(self.categories, codes.max(axis=0) + 1)
        if self.classifies:
            self.classes = max(self.classes, int(np.nanmax(y, initial=-1)) + 1)
        classes = self.class_names()
        if self.classifies:
            y = self.numbering.own(batch.keys, y, len(classes), work.numbers)
            if self.numbering.width > models.capacity.classes:
                models.grow(models.capacity._replace(classes=self.numbering.width))
        if self.options.key:
            observer = None
        weights, values, derived = batch.weights(learn), batch.numbers, np.empty((len(batch), 0))
        if self.text:
            values, derived, slots = self.text.next_batch()
            models.reserve_slots(rounded_up(slots) if self.options.key else slots)
        if not len(models) and codes.size:
            # Growing is cheap only while there are no keys to copy.
            models.grow(models.capacity._replace(slots=_most_categories(batch)))
        for table in self.model_tables.values():
            table.reserve(int(grouping.keys[-1]) + 1)

        seasons = Seasons.new(timing.cycles, timing.shown_cycles(), wait=not timing.legacy)
        wall = batch.instants if timing.legacy else batch.wall
        rows = Rows(values, codes, y, weights, wall, work.gaps, seasons, derived)
        models.expect(grouping, ~np.isnan(y) & (weights > 0))
        groups, out = models.groups(grouping, work.copies), models.results(len(batch))
        if not self.options.key and self.first_row is None:
            lead = len(batch) if replayed.all() else int(replayed.argmin())
            out = self._run_models(rows, groups._replace(ends=np.array([lead])), out, pool, None)
            self.first_row = None if replayed.all() else self.model_rows()
        observer = None if replayed.all() else observer
        if observer or self.outside:
            out = out._replace(
                features=np.full((len(batch), len(self.numbers) + models.most_slots()), np.nan)
            )
        if observer:
            observer.before_batch(len(batch) - groups.cursors[0], models.view(0))
        out = self._run_models(rows, groups, out, pool, observer)
        if self.outside:
            self.outside.mix(grouping, y, weights, out)
            np.maximum(out.value, out.floor[:, None], out=out.value)
        value, baseline, last, distance = map(grouping.restore, out[:4])
        clock = self.encoder.schema.clock
        times = batch.instants.view("datetime64[us]") if clock and clock.dated else None
        if clock and not clock.dated and len(self.options.time) == 1:
            times = counter_values(batch.instants)
        numbers = self.rows + np.cumsum(~replayed) - 1
        chunk = Chunk(numbers, batch.keys, times, batch.y, value[:, 0], last, baseline[:, 0], distance)
        self.rows = int(numbers[-1]) + 1

        if self.classifies:
            self.numbering.translate(chunk, classes, value, baseline)
        if "intervals" in self.model_tables:
            floor, reach = map(grouping.restore, (out.floor, out.reach))
            chunk.bounds = self._bounds(work, rows._replace(numbers=value), distance, floor, reach, pool)
        if observer:
            chunk.feature_specs = self._features(classes)
            chunk.features = out.features[:, : len(chunk.feature_specs)]
        return chunk.take(np.flatnonzero(~replayed)) if replayed.any() else chunk

    def _bounds(
        self,
        work: Work,
        rows: Rows,
        distance: Ints,
        floor: Array,
        reach: Array,
        pool: ThreadPoolExecutor | None,
    ) -> Array:
        """`rows` has the forecasts as its numbers. The interval models learn from those made as usual."""
        intervals, grouping, forecast = self.model_tables["intervals"], work.batch.grouping, rows.numbers
        unusual, out = (distance > 0) | (reach == 0), intervals.results(len(distance))
        no_codes, y = np.empty((len(distance), 0), np.int64), np.where(unusual, np.nan, rows.y)
        rows = rows._replace(
            codes=no_codes, y=y, seasons=Seasons.new((), (), False), derived=rows.derived[:, :0]
        )
        intervals.run(rows, intervals.groups(grouping, work.copies), out, pool)
        bounds = grouping.restore(out.value)
        if len(far := np.flatnonzero(unusual)):
            # Until the copies have erred often enough, errors are taken to add up as a random walk's do.
            guess = np.diff(bounds[far])[:, 0] / 2 * np.sqrt(1 + distance[far])
            bounds[far] = forecast[far] + np.where(np.isnan(reach[far]), guess, reach[far])[:, None] * [-1, 1]
        if self.shapes:
            np.minimum(bounds[:, :1], forecast, out=bounds[:, :1])
            np.maximum(bounds[:, 1:], forecast, out=bounds[:, 1:])
        return np.maximum(bounds, floor[:, None], out=bounds, where=np.isfinite(bounds))

    def _run_models(
        self,
        rows: Rows,
        groups: Groups,
        out: Results,
        pool: ThreadPoolExecutor | None,
        observer: Observer | None,
    ) -> Results:
        models, before = self.model_tables["models"], self.rows - groups.cursors[0]
        while (groups.cursors < groups.ends).any():
            stops = groups.ends
            if observer and observer.stride:
                due = max(self._looked + observer.stride - before, groups.cursors[0] + 1)
                stops = np.minimum(stops, due)
            models.run(rows, groups._replace(ends=stops), out, pool)
            if (groups.cursors < stops).any():
                added = self._add_slots()
                if observer or self.outside:
                    wider = np.pad(out.features, ((0, 0), (0, added)), constant_values=np.nan)
                    out = out._replace(features=wider)
            elif observer and observer.stride and stops[0] == due:
                self._looked = int(before + due)
                observer.on_model(self._looked, models.view(0))
        return out

    def _add_slots(self) -> int:
        """Make room for more categories: a few at a time, since spare ones cost memory and time."""
        models, sizes = self.model_tables["models"], self.categories.tolist()
        sizes += [self.numbering.width] * (len(self.options.lags) * self.classifies)
        old = models.capacity.slots
        slots = min(sum(sizes), max(old + 1 + old // 4, len(sizes)))
        slots = max(old + 1, min(slots, limits.FEATURES - len(self.numbers)))
        models.grow(models.capacity._replace(slots=slots))
        return slots - old

    def _features(self, classes: tuple[str, ...]) -> tuple[Feature, ...]:
        columns = [(name, vocabulary.names) for name, vocabulary in self.encoder.categories.items()]
        columns += [(lag.name, list(classes)) for lag in self.lags]
        slots = self.model_tables["models"].series(0).categories
        hasher, features = self.encoder.hasher, list(self.numbers)
        derived = self.text.slot_specs(hasher.spellings) if self.text and hasher else []
        for column, code in zip(slots.columns.tolist(), slots.codes.tolist()):
            if column == DERIVED:
                features.append(derived[code])
            elif column != FREE:
                source, names = columns[column]
                features.append(Feature(f"{source} = {names[code]}", source, FeatureKind.CATEGORY))
        return tuple(features)

    def model_rows(self) -> int:
        """How many rows the first key's model has been through."""
        models = self.model_tables["models"]
        return models.view(0).rows if len(models) else 0


def _most_categories(batch: Batch) -> int:
    """The most categories that any one key meets in the batch."""
    met = np.zeros(batch.keys.max() + 1, np.int64)
    for codes in batch.codes.T:
        pairs = np.unique((batch.keys * limits.CATEGORIES + codes)[codes >= 0])
        met += np.bincount(pairs // limits.CATEGORIES, minlength=len(met))
    return int(met.max())
