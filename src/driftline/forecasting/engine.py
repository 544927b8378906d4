"""The forecaster's numerics, from a panel of arrays to distributions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from driftline._base.errors import InputError
from driftline.forecasting import dates
from driftline.forecasting.checks import check_panel
from driftline.forecasting.distributions import Output
from driftline.forecasting.issuing import Issued, Trained, fill_from_peers
from driftline.forecasting.memory import Memory
from driftline.forecasting.panel import Expert, Map, Panel, Progress
from driftline.forecasting.record import Record
from driftline.forecasting.results import Diagnosis, Forecast, Result
from driftline.forecasting.schedule import Stage, catching_up, rehearsals
from driftline.forecasting.scoring import scores
from driftline.forecasting.shards import Source, begun
from driftline.forecasting.stages import Run

MAX_HORIZON = 10_000
SHORT = 8  # a series with fewer targets than this, or than two of its shorter season


class _Made(NamedTuple):
    forecast: Forecast
    facts: np.ndarray
    sums: list[np.ndarray]  # of each shard, in a backtest


class Engine:
    """Forecasts `horizon` steps of every series. docs/how-forecasting-works.md has the method.

    With `floor=None`, a series that has never been negative is not forecast below 0.

    >>> from driftline.forecasting import Calendar, Panel
    >>> y, zero = np.tile([10.0, 20.0, 40.0, 30.0], 15), np.zeros(1, np.int64)
    >>> panel = Panel(zero, zero, np.array([0, 60]), y, 60, Calendar.plain(64, 4))
    >>> Engine(horizon=4).run(panel).forecast.mean.round()
    array([[10., 20., 40., 30.]])
    """

    def __init__(
        self,
        horizon: int,
        quantiles: Sequence[float] = (0.1, 0.5, 0.9),
        floor: float | None = None,
        ceiling: float | None = None,
    ) -> None:
        if not 1 <= horizon <= MAX_HORIZON:
            raise InputError(f"`horizon` must be from 1 to {MAX_HORIZON:,}, not {horizon}.")
        if not (np.diff([0, *quantiles, 1]) > 0).all():
            raise InputError(f"`quantiles` must rise, and lie between 0 and 1: not {list(quantiles)}.")
        if floor is not None and ceiling is not None and not floor <= ceiling:
            raise InputError(f"The floor, {floor}, is above the ceiling, {ceiling}.")
        self.horizon = int(horizon)
        self.output = Output(tuple(map(float, quantiles)), floor, ceiling)
        self.trained: list[Trained] = []  # at each cutoff of the last run
        self._memory: Memory | None = None

    def run(
        self,
        panel: Panel,
        windows: int = 0,
        experts: Mapping[str, Expert] | None = None,
        map: Map = map,
        progress: Progress | None = None,
    ) -> Result:
        """Learn the steps that are new, and forecast from the panel's end. A failure changes nothing.

        `panel` is the whole history as it now stands, with any corrections. The engine starts afresh to
        backtest `windows`, to judge a new expert, or if the panel ends earlier or has other columns.
        """
        check_panel(panel, self.horizon)
        links, experts = dates.links(panel.calendar), experts or {}
        width = Source.new(panel, self.horizon, panel.end, links).width()
        memory, stages = self._plan(panel, windows, width, list(experts))
        run = Run(panel, self.horizon, links, self.output, experts, map)
        made, self.trained = [], []
        for number, stage in enumerate(stages):
            trained, parts = run.perform(memory, stage, partial(_report, progress, number, len(stages)))
            if stage.wanted:
                made.append(self._gathered(panel, stage.cutoff, parts))
                self.trained.append(trained)
        self._memory = memory
        trust = dict(zip(memory.names(), trained.pool.weights.tolist()))
        return self._result(panel, made, memory.record, trust)

    def follow(
        self, panel: Panel, trained: Sequence[Trained], experts: Mapping[str, Expert], map: Map = map
    ) -> Result:
        """Forecast as another engine was `trained` to, on other series with the same steps and columns."""
        check_panel(panel, self.horizon)
        run = Run(panel, self.horizon, dates.links(panel.calendar), self.output, experts, map)
        made = [self._gathered(panel, each.cutoff, run.follow(each)) for each in trained]
        return self._result(panel, made, Record.blank(0, self.horizon, 0), {})

    def _gathered(self, panel: Panel, cutoff: int, parts: list[Issued]) -> _Made:
        facts = np.concatenate([part.facts for part in parts])
        mean = np.concatenate([part.mean for part in parts])
        quantiles = np.concatenate([part.quantiles for part in parts])
        fill_from_peers(panel, facts["count"] == 0, mean, quantiles, self.output.levels)
        return _Made(
            Forecast(cutoff, mean, quantiles), facts, [part.sums for part in parts if part.sums is not None]
        )

    def _result(self, panel: Panel, made: list[_Made], record: Record, trust: dict[str, float]) -> Result:
        *backtests, last = made
        if sums := [sums for window in backtests for sums in window.sums]:
            scored = scores(np.sum(sums, axis=0), len(backtests), self.output)
        else:
            scored = record.scores(panel, self.output)
        forecasts = [window.forecast for window in backtests]
        return Result(last.forecast, forecasts, scored, trust, _diagnosis(panel, last.facts))

    def _plan(self, panel: Panel, windows: int, width: int, experts: list[str]) -> tuple[Memory, list[Stage]]:
        """A memory to work on, and the stages that bring it to the panel's end."""
        first, epoch, horizon, memory = _first_target(panel), panel.calendar.epoch, self.horizon, self._memory
        start = panel.end - horizon * min(windows, (panel.end - first - 1) // horizon)
        wanted = [Stage(cutoff, (cutoff,), wanted=True) for cutoff in range(start, panel.end + 1, horizon)]
        if (
            memory
            and not windows
            and memory.suits(width, experts)
            and first < memory.reached - epoch <= start
        ):
            return memory.copy(experts), catching_up(memory.reached - epoch, start, horizon) + wanted
        earlier = rehearsals(first, start, horizon, len(begun(panel, start)))
        return Memory.new(horizon, width, first + epoch, experts), earlier + wanted

    def export(self) -> dict[str, np.ndarray]:
        """What has been learned, as named arrays. There are none before the first run."""
        return {name: array.copy() for name, array in self._memory.export().items()} if self._memory else {}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """What was learned from other pretrained networks is dropped, and learned again in the next run."""
        self._memory = Memory.restored(saved, self.horizon) if saved else None


def _report(progress: Progress | None, stage: int, stages: int, done: float) -> None:
    if progress:
        progress((stage + done) / stages)


def _first_target(panel: Panel) -> int:
    known = ~np.isnan(panel.y)
    if not known.any():
        raise InputError("There is no history to forecast from: every target is blank.")
    stored = np.flatnonzero(np.diff(panel.offsets))
    begins = known[panel.offsets[stored]]
    first = panel.starts[stored[begins]].min(initial=panel.end)
    for series in stored[~begins & (panel.starts[stored] < first)]:
        rows = known[panel.offsets[series] : panel.offsets[series + 1]]
        first = min(first, panel.starts[series] + rows.argmax()) if rows.any() else first
    return int(first)


def _diagnosis(panel: Panel, facts: np.ndarray) -> Diagnosis:
    known = facts["count"].astype(np.int64)
    short = (known > 0) & (known < max(SHORT, 2 * min(panel.calendar.periods, default=0)))
    return Diagnosis(
        known,
        short,
        np.where(known, panel.end - 1 - facts["last"], 0).astype(np.int64),
        facts["surprise"],
        facts["last_break"].astype(np.int64),
    )
