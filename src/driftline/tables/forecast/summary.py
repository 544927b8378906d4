"""What a forecast read, and how its earlier forecasts turned out beside seasonal naive."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

import numpy as np
import polars as pl

from driftline.tables.forecast.covariates import UNUSED
from driftline.tables.forecast.job import Outcome
from driftline.tables.forecast.merging import Changes
from driftline.tables.forecast.notes import forecast_notes, input_notes
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.timing import step_name

MEASURES = ("error", "naive_error", "bias", "outcome", "coverage")
COUNTS = ("new", "unchanged", "corrected", "late", "copies", "blank")  # of rows


@dataclass
class ForecastSummary:
    """Errors are means in the target's units, of forecasts that were made before their outcomes were seen."""

    settings: Settings
    time: tuple[str, ...]
    key: tuple[str, ...]
    spacing: str
    timezone: str | None
    history: tuple[str, str]  # the first and last times that have a target
    forecast: tuple[str, str]  # the first and last times written
    windows: int  # of a backtest, or 0
    rows: int  # of the input. Each is in one of the six counts that follow
    new: int
    unchanged: int
    corrected: int
    late: int
    copies: int
    blank: int
    absent: int  # steps of the history that have no row
    keys: int  # series: each target of each key
    new_keys: int  # with no target yet, and forecast from the others
    short_keys: int  # with too few targets to show their own season
    idle_keys: int  # with no target in the last `horizon` steps
    covariates: dict[str, str]  # what each is used as
    left_out: dict[str, str]  # the reason for each column not used
    cutoffs: int  # from which forecasts were scored
    scored: int
    # Over all steps. error: absolute, of the median; naive_error: of seasonal naive; bias: the mean forecast
    # less the outcome; outcome: its mean size; coverage: the share of outcomes within `interval`.
    errors: dict[str, float | None]
    interval: tuple[float, float]
    trust: dict[str, float]  # the weight of each expert
    notes: list[str]
    by_step: pl.DataFrame = field(repr=False)  # step, scored, and the measures of `errors`
    by_key: pl.DataFrame = field(repr=False)  # key, known, short, idle, surprise, last_break
    seconds: float = 0.0

    def to_json(self) -> dict[str, Any]:
        """Plain values, with None for any number that is not finite."""
        plain = {item.name: getattr(self, item.name) for item in fields(self)}
        frames = {name: plain[name].to_dicts() for name in ("by_step", "by_key")}
        return plain | frames | {"settings": asdict(self.settings)}


def summarise(outcome: Outcome, changes: Changes, notes: list[str]) -> ForecastSummary:
    table, prepared, result = outcome.table, outcome.prepared, outcome.result
    settings, options, scores, diagnosis = (
        table.settings,
        table.schema.options,
        result.scores,
        result.diagnosis,
    )
    by_step = pl.DataFrame(
        {"step": np.arange(1, settings.horizon + 1), "scored": scores.count}
        | {name: _finite(getattr(scores, name)) for name in MEASURES}
    )
    unused = UNUSED + ", or mixed within each step" * bool(settings.aggregate)
    written = result.backtests or [result.forecast]

    def time(step: int) -> str:
        return step_name(table.grid, prepared.epoch + step)

    counts = {name: getattr(changes, name) for name in COUNTS}
    names = [column.cast(pl.String) for column in table.spelling.key_columns(table.keys, settings.target)]
    broken = {step: time(step) for step in np.unique(diagnosis.last_break).tolist() if step >= 0}
    by_key = pl.DataFrame(
        {
            "key": pl.select(pl.concat_str(names, separator=", ")).to_series() if names else settings.target,
            "known": diagnosis.known,
            "short": diagnosis.short,
            "idle": diagnosis.idle,
            "surprise": _finite(diagnosis.surprise),
            "last_break": pl.Series(list(map(broken.get, diagnosis.last_break.tolist())), dtype=pl.String),
        }
    )
    return ForecastSummary(
        settings=settings,
        time=options.time,
        key=options.key,
        spacing=str(table.grid.spacing),
        timezone=table.grid.zone.name,
        history=(time(0), time(prepared.panel.end - 1)),
        forecast=(time(written[0].cutoff), time(written[-1].cutoff + settings.horizon - 1)),
        windows=len(result.backtests),
        rows=sum(counts.values()),
        **counts,
        absent=prepared.absent,
        keys=len(table.history),
        new_keys=int((diagnosis.known == 0).sum()),
        short_keys=int(diagnosis.short.sum()),
        idle_keys=int(((diagnosis.known > 0) & (diagnosis.idle >= settings.horizon)).sum()),
        covariates={name: role for name, role in prepared.roles.items() if role != UNUSED},
        left_out=table.schema.left_out
        | {name: unused for name, role in prepared.roles.items() if role == UNUSED},
        cutoffs=scores.cutoffs,
        scored=int(scores.count.sum()),
        errors=over_steps(by_step),
        interval=scores.interval,
        trust=result.trust,
        notes=[*notes, *input_notes(outcome, changes), *forecast_notes(outcome)],
        by_step=by_step,
        by_key=by_key,
    )


def over_steps(by_step: pl.DataFrame) -> dict[str, Any]:
    """The measures of these steps together, or None where none was scored."""
    return by_step.select(_weighted_means()).row(0, named=True)


def joined(summaries: list[ForecastSummary]) -> ForecastSummary:
    """Of a table's partitions. The first is the one that learned."""
    steps = pl.concat(summary.by_step for summary in summaries).group_by("step", maintain_order=True)
    by_step = steps.agg(pl.sum("scored"), *_weighted_means())
    sums = ("rows", *COUNTS, "absent", "keys", "new_keys", "short_keys", "idle_keys", "scored")
    totals: dict[str, Any] = {name: sum(getattr(summary, name) for summary in summaries) for name in sums}
    by_key = pl.concat(summary.by_key for summary in summaries).sort("key")
    return replace(summaries[0], **totals, errors=over_steps(by_step), by_step=by_step, by_key=by_key)


def _weighted_means() -> list[pl.Expr]:
    scored = {name: pl.col("scored") * pl.col(name).is_not_null() for name in MEASURES}
    return [((pl.col(name) * count).sum() / count.sum()).fill_nan(None) for name, count in scored.items()]


def _finite(values: np.ndarray) -> pl.Series:
    return pl.Series(np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
