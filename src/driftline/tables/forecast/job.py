"""One forecast of a table, and the state that it leaves."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.machine import cpu_count
from driftline.forecasting import Engine, Result, Trained
from driftline.forecasting.panel import Map
from driftline.runtime.memory import check_memory
from driftline.tables.forecast.covariates import Survey
from driftline.tables.forecast.experts import Adapter, Expert
from driftline.tables.forecast.frames import check_names, forecast_frames
from driftline.tables.forecast.panel import Prepared, prepare
from driftline.tables.forecast.table import Table


@dataclass(frozen=True)
class Learned:
    """What the engine has learned, and a description of the inputs that it learned from."""

    inputs: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    table: Table
    prepared: Prepared
    result: Result
    learned: Learned
    relearned: list[str]  # what changed, so that the engine started afresh
    trained: list[Trained]  # for other partitions to follow

    def frames(self) -> Iterator[pl.DataFrame]:
        """The past windows, if any were asked for, and otherwise the forecast."""
        backtests = self.result.backtests
        return forecast_frames(
            self.table, self.prepared, backtests or [self.result.forecast], bool(backtests)
        )


def forecast(
    table: Table,
    learned: Learned,
    experts: dict[str, Expert],
    windows: int | None = None,
    scheduler: str | None = None,
    max_memory: float | None = None,
    progress: Callable[[float], None] | None = None,
    surveyed: Survey | None = None,
    trained: list[Trained] | None = None,
) -> Outcome:
    """A partition is given the survey of its whole table and, unless it is to learn, what was `trained`."""
    settings = table.settings
    check_names(table, windows is not None)
    _check_size(table, windows, max_memory)
    prepared = prepare(table, windows is None, surveyed)
    inputs = {
        "horizon": settings.horizon,
        "spacing": [table.grid.spacing.origin, str(table.grid.spacing)],
        "covariates": prepared.roles,
        "seasons": list(prepared.panel.calendar.periods),
        "holidays": settings.holidays,
        "treatment of absent rows": settings.zero_if_absent,
    }
    changed = [name for name, value in learned.inputs.items() if inputs.get(name) != value]
    engine = Engine(settings.horizon, settings.quantiles, settings.floor, settings.max)
    if learned.arrays and not changed:
        engine.restore(learned.arrays)
    adapters = {name: Adapter(name, expert, table, prepared) for name, expert in experts.items()}
    with _mapping(scheduler) as mapped:
        if trained:
            result = engine.follow(prepared.panel, trained, adapters, mapped)
        else:
            result = engine.run(prepared.panel, windows or 0, adapters, mapped, progress)
    return Outcome(table, prepared, result, Learned(inputs, engine.export()), changed, engine.trained)


def check_windows(windows: object, option: str) -> None:
    if not isinstance(windows, Integral) or int(windows) < 1:
        raise InputError(f"`{option}` is a whole number of windows, 1 or more.")


def _check_size(table: Table, windows: int | None, max_memory: float | None) -> None:
    settings = table.settings
    span = table.history.end - table.history.start
    if windows and windows * settings.horizon >= span:
        most = (span - 1) // settings.horizon
        remedy = f"Ask for at most {most:,}" if most else "Pass a shorter `horizon`"
        raise InputError(
            f"A backtest of {windows:,} x {settings.horizon:,} steps leaves no history before it: the "
            f"targets span {span:,} steps. {remedy}."
        )
    rows = len(table.history) * settings.horizon * (1 + (windows or 0))
    remedy = "Ask for fewer steps, windows or quantiles, or raise `max_memory`."
    check_memory(24 * rows * (1 + len(settings.quantiles)), max_memory, f"{rows:,} rows of forecasts", remedy)


@contextmanager
def _mapping(scheduler: str | None) -> Iterator[Map]:
    """The engine's tasks write nothing, so a worker may run one twice."""
    if scheduler is None:
        with ThreadPoolExecutor(cpu_count()) as pool:
            yield pool.map
        return
    from driftline.tables.cluster.client import connected

    with connected(scheduler) as client:
        yield lambda task, items: client.gather([client.submit(task, item, pure=False) for item in items])
