"""Takes the engine's memory through a run, stage by stage: learn, judge the record, forecast."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from driftline._base.typing import Ints
from driftline.forecasting.distributions import Output
from driftline.forecasting.issuing import Issued, Order, Trained, ask, issue
from driftline.forecasting.learning import teach
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.memory import Memory
from driftline.forecasting.panel import Expert, Map, Panel
from driftline.forecasting.pooling import Pool
from driftline.forecasting.record import capacity
from driftline.forecasting.schedule import Stage, lesson_due
from driftline.forecasting.shards import Source, begun

RECORDED_WINDOWS = 3  # of a large panel, the record has room for samples from so many


@dataclass(frozen=True)
class Run:
    panel: Panel
    horizon: int
    links: Ints
    output: Output
    experts: Mapping[str, Expert]
    map: Map

    def perform(
        self, memory: Memory, stage: Stage, progress: Callable[[float], None]
    ) -> tuple[Trained, list[Issued]]:
        """Returns what made the forecasts, and the forecasts shard by shard."""
        panel, now = self.panel, stage.cutoff + self.panel.calendar.epoch
        source, advance = Source.new(panel, self.horizon, stage.cutoff, self.links), now - memory.reached
        if advance and lesson_due(now - memory.learned, stage.cutoff, self.horizon):
            teach(memory.learners, source, memory.learned - panel.calendar.epoch, self.map)
            memory.learned = now
        if advance:  # so that a run with nothing new repeats the last
            memory.record = memory.record.trimmed(now)
        earlier = memory.record.take(slice(np.searchsorted(memory.record.origins, now)))
        pool = Pool.fit(earlier, earlier.outcomes(panel, stage.cutoff), now, memory.prior())
        trained = Trained(stage.cutoff, deepcopy(memory.networks()), pool)

        # The record fills at the same pace whether runs come every step or every horizon.
        room = capacity(self.horizon) / RECORDED_WINDOWS * min(advance / self.horizon, 1) / len(stage.origins)
        shuffled = np.random.default_rng([abs(now), 1]).permutation(begun(panel, stage.cutoff))
        sample = np.sort(shuffled[: int(np.ceil(room))])
        series = np.arange(len(panel)) if stage.wanted else sample
        parts, done = [], 0
        for part in self.map(issue, self.orders(source, series, stage, sample, trained)):
            parts.append(part)
            done += len(part.mean)
            progress(done / len(series) / len(stage.origins))
        memory.reached, memory.record = now, memory.record.extended([part.record for part in parts])
        return trained, parts

    def follow(self, trained: Trained) -> list[Issued]:
        """Forecast every series, and learn nothing."""
        source, series = (
            Source.new(self.panel, self.horizon, trained.cutoff, self.links),
            np.arange(len(self.panel)),
        )
        stage = Stage(trained.cutoff, (trained.cutoff,), wanted=True)
        return list(self.map(issue, self.orders(source, series, stage, series[:0], trained)))

    def orders(
        self, source: Source, chosen: Ints, stage: Stage, sample: Ints, trained: Trained
    ) -> Iterator[Order]:
        """Asks the outside experts at once, in this thread. The shards are cut only as they are needed."""
        horizon = self.horizon
        series, origins = np.repeat(chosen, len(stage.origins)), np.tile(stage.origins, len(chosen))
        targets = (origins[:, None] + np.arange(horizon)).ravel()
        requests = Requests(series.repeat(horizon), origins.repeat(horizon), targets)
        outside = [ask(name, expert, series, origins, horizon) for name, expert in self.experts.items()]
        recorded, backtest = np.isin(series, sample), stage.wanted and stage.cutoff < self.panel.end

        def order(shard: Source, own: Requests, place: slice) -> Order:
            rows = slice(place.start // horizon, place.stop // horizon)
            answers = [each[rows] for each in outside]
            return Order(shard, own, trained, answers, self.output, recorded[rows], backtest)

        return (order(*piece) for piece in source.split(requests))
