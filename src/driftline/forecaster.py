"""`Forecaster`: the forecast job, held in memory."""

from collections.abc import Sequence
from dataclasses import asdict
from time import perf_counter
from typing import Any, Self

import polars as pl

from driftline._base.errors import InputError
from driftline._base.files import replacing
from driftline._base.machine import refuse_forked_polars
from driftline._base.typing import Names, StrPath
from driftline.io.sheet import Reading
from driftline.state.codec import Parts
from driftline.tables.forecast import job
from driftline.tables.forecast.experts import Experts, named
from driftline.tables.forecast.frames import to_pandas
from driftline.tables.forecast.merging import Changes
from driftline.tables.forecast.opening import COLUMN_OPTIONS
from driftline.tables.forecast.saving import restore_state, write_state
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.summary import ForecastSummary, summarise
from driftline.tables.forecast.table import Table
from driftline.tables.forecast.updating import Permissions, update


class Forecaster:
    """Forecasts of many series, as distributions, with nothing to tune.

    The options are those of `forecast_table`. The columns are y, ds and, if there is one, unique_id, unless
    they are named. Frames come back as pandas if the first history was, and otherwise as Polars. `summary`
    describes the latest `predict` or `backtest`. A call that fails changes nothing.

    >>> import polars as pl
    >>> history = pl.DataFrame({"unique_id": ["a"] * 30 + ["b"] * 30, "ds": [*range(30)] * 2})
    >>> model = Forecaster(horizon=2).update(history.with_columns(y=pl.Series([5] * 30 + [70] * 30)))
    >>> model.predict().select("unique_id", "ds", pl.col("prediction").round()).rows()
    [('a', 30, 5.0), ('a', 31, 5.0), ('b', 30, 70.0), ('b', 31, 70.0)]
    """

    def __init__(
        self,
        horizon: int,
        *,
        target: Names = None,
        time: Names = None,
        key: Names = None,
        quantiles: float | str | Sequence[float] | None = None,
        freq: str | int | None = None,
        timezone: str | None = None,
        absent: str | None = None,
        aggregate: str | None = None,
        holidays: str | None = None,
        season: int | str | Sequence[int] | None = None,
        min: float | str | None = None,
        max: float | str | None = None,
        features: Names = None,
        drop: Names = None,
        known: Names = None,
        experts: Experts = None,
        scheduler: str | None = None,
        categorical: Names = None,
        na: str | Sequence[Any] | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        max_memory: float | None = None,
    ) -> None:
        self._given = {name: value for name, value in locals().items() if name not in ("self", "experts")}
        Settings.settle(self._given)
        self.experts: Experts = named(experts)  # a checkpoint holds no code, so set these again after loading
        self.scheduler = scheduler
        self.summary: ForecastSummary | None = None
        self._table: Table | None = None
        self._learned = job.Learned()
        self._changes = Changes()
        self._notes: list[str] = []

    def update(self, history: Any, *, allow_gap: bool = False, allow_older: bool = False) -> Self:
        """Take new or corrected rows, in any order. Each replaces any earlier row of its key and time.

        `allow_gap` accepts a few rows after a long pause, and `allow_older` rows that undo later ones.
        """
        reading = Reading(())
        self._table, self._changes = self._updated(
            self._table, history, reading, allow_gap=allow_gap, allow_older=allow_older
        )
        self._notes = reading.notes
        return self

    def predict(self, future: Any = None) -> Any:
        """The next `horizon` steps of every series. `future` holds their covariates, and is not kept."""
        started, table, reading = perf_counter(), self._known(), Reading((), notes=list(self._notes))
        if future is not None:
            table, _ = self._updated(table, future, reading, future=True)
        outcome = self._forecast(table, self._learned, None)
        self._learned = outcome.learned
        return self._delivered(outcome, self._changes, reading.notes, started)

    def backtest(self, history: Any = None, windows: int = 1, *, allow_gap: bool = False) -> Any:
        """Forecasts of the last `windows` horizons, each from the rows before it, beside their outcomes.

        They are of `history` alone or, without it, of the rows given so far. The model stays as it is.
        """
        job.check_windows(windows, "windows")
        started, reading = perf_counter(), Reading((), notes=self._notes if history is None else [])
        if history is None:
            table, changes = self._known(), self._changes
        else:
            table, changes = self._updated(None, history, reading, allow_gap=allow_gap)
        return self._delivered(self._forecast(table, job.Learned(), windows), changes, reading.notes, started)

    def save(self, path: StrPath) -> None:
        """Write the history and what was learned from it: for `driftline.load`, or as a job's `state`."""
        with replacing(path) as draft:
            write_state(draft, self._known(), self._learned)

    @classmethod
    def _from_checkpoint(cls, path: StrPath, header: dict[str, Any], parts: Parts) -> Self:
        table, learned = restore_state(path, header, parts)
        options = table.schema.options
        columns: dict[str, Any] = {name: getattr(options, name) or None for name in COLUMN_OPTIONS}
        model = cls(**asdict(table.settings), **columns)
        model._table, model._learned = table, learned
        return model

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self._given.items() if value not in (None, ()))
        return f"Forecaster({', '.join(options)})"

    def _known(self) -> Table:
        if self._table is None:
            raise InputError("There is no history to forecast from. Call update(history) first.")
        return self._table

    def _updated(
        self, table: Table | None, data: Any, reading: Reading, future: bool = False, **allowed: bool
    ) -> tuple[Table, Changes]:
        refuse_forked_polars()
        may = Permissions(max_memory=self._given["max_memory"], allow_behind=True, **allowed)
        return update(table, data, {} if table else self._given, reading, may, future)

    def _forecast(self, table: Table, learned: job.Learned, windows: int | None) -> job.Outcome:
        refuse_forked_polars()
        return job.forecast(
            table, learned, named(self.experts), windows, self.scheduler, self._given["max_memory"]
        )

    def _delivered(self, outcome: job.Outcome, changes: Changes, notes: list[str], started: float) -> Any:
        frame = pl.concat(outcome.frames())
        self.summary = summarise(outcome, changes, notes)
        self.summary.seconds = perf_counter() - started
        return to_pandas(frame) if outcome.table.spelling.pandas else frame
