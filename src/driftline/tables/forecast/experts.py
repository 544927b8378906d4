"""Anyone's forecaster as an expert of the engine: it is given frames, and returns an array."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.tables.columns.schema import CATEGORY
from driftline.tables.forecast.covariates import KNOWN, STATIC
from driftline.tables.forecast.frames import target_name, to_pandas
from driftline.tables.forecast.history import History
from driftline.tables.forecast.panel import Prepared
from driftline.tables.forecast.table import Table

# (history, future, quantiles) -> an array with a row for each of `future`: its quantiles, or one point.
Expert = Callable[[Any, Any, list[float]], Any]
Experts = Iterable[Expert] | Mapping[str, Expert] | None


def named(experts: Experts) -> dict[str, Expert]:
    """Saved trust follows an expert by its name: its key in a dict, or else that of its function or class."""
    if isinstance(experts, Mapping):
        found = {str(name): expert for name, expert in experts.items()}
    else:
        found = {}
        for expert in [experts] if callable(experts) else experts or ():
            name = getattr(expert, "__name__", type(expert).__name__)
            found[f"{name} {len(found) + 1}" if name in found else name] = expert
    if not all(map(callable, found.values())):
        raise InputError("Each of `experts` must be a function of (history, future, quantiles).")
    return found


@dataclass
class Adapter:
    """Shows an expert every step from a series' first target up to the cutoff, and nothing later."""

    name: str
    expert: Expert
    table: Table
    prepared: Prepared

    def __call__(self, cutoff: int, series: Ints, levels: Array) -> Array:
        past, horizon = self.prepared.past, self.table.settings.horizon
        cutoff += self.prepared.epoch
        chosen = np.zeros(len(past), bool)
        chosen[series] = True
        chosen &= (past.starts < cutoff) & (past.stops > past.starts)
        forecasts = np.full((len(series), horizon, len(levels)), np.nan)
        if not chosen.any():
            return forecasts
        before = past.framed(past.starts, np.where(chosen, cutoff, past.starts))
        after = self.table.history.framed(np.full(len(past), cutoff), cutoff + horizon * chosen)
        answer = self.expert(self._frame(before, False), self._frame(after, True), levels.tolist())
        values = self._checked(answer, len(after.y), len(levels)).reshape(int(chosen.sum()), horizon, -1)
        forecasts = forecasts[:, :, : values.shape[2]].copy()
        forecasts[chosen[series]] = values[(np.cumsum(chosen) - 1)[series[chosen[series]]]]
        return forecasts

    def _frame(self, cells: History, future: bool) -> Any:
        table, series, steps = self.table, cells.series_of_cells(), cells.steps_of_cells()
        first = int(steps.min())
        times = table.spelling.time_columns(
            table.grid, table.schema.options.time, np.arange(first, steps.max() + 1)
        )
        columns = [column[series] for column in table.spelling.key_columns(table.keys, table.settings.target)]
        columns += [column[steps - first] for column in times]
        if not future:
            columns.append(pl.Series(target_name(table), cells.y, nan_to_null=True))
        past = self.prepared.past
        for at, name in enumerate(table.covariates):
            role, values = self.prepared.roles.get(name), cells.covariates[:, at]
            if role == STATIC:
                values = past.covariates[past.offsets[series], at]
            if role in (KNOWN, STATIC) or (role and not future):
                column = pl.Series(name, np.ascontiguousarray(values), nan_to_null=True)
                if table.schema.kind(name) == CATEGORY:
                    column = pl.Series(name, table.categories[name], pl.String)[column.cast(pl.UInt32)]
                columns.append(column)
        frame = pl.DataFrame(columns)
        return to_pandas(frame) if table.spelling.pandas else frame

    def _checked(self, answer: Any, rows: int, levels: int) -> Array:
        try:
            values = np.asarray(answer, float)
            found = f"shape {values.shape}"
        except (TypeError, ValueError):
            values, found = np.zeros(0), f"a {type(answer).__name__} that is not all numbers"
        if values.shape not in ((rows,), (rows, 1), (rows, levels)):
            raise InputError(
                f"The expert {self.name!r} returned {found}. It must return a row for each of `future`, in "
                f"that order: shape ({rows}, {levels}) for the quantiles, or ({rows},) for points."
            )
        return np.where(np.isfinite(values), values, np.nan)
