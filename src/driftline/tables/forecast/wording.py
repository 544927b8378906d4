"""A forecast's summary in words, for a terminal or a log."""

from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from driftline.tables.forecast.covariates import KNOWN, PAST, STATIC
from driftline.tables.forecast.summary import ForecastSummary, over_steps
from driftline.tables.results.wording import figure, listing, some

BANDS = 7  # the most lines that the steps are shown in


def describe(summary: ForecastSummary) -> str:
    blocks = (listing(facts(summary)), _scores(summary), summary.notes)
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def facts(summary: ForecastSummary) -> dict[str, str]:
    settings = summary.settings
    rows = {
        "new": summary.new,
        "unchanged": summary.unchanged,
        "corrected": summary.corrected,
        "late": summary.late,
        "copies": summary.copies,
        "with no target": summary.blank,
    }
    keys = {
        "with no history, forecast from the others": summary.new_keys,
        "short": summary.short_keys,
        "with no recent target": summary.idle_keys,
    }
    by = f" by {', '.join(summary.key)}" if summary.key else ""
    zeros = "zero" if settings.zero_if_absent else "blank"
    span = " to ".join(dict.fromkeys(summary.forecast))
    steps = f"{settings.horizon:,} step{'s' * (settings.horizon > 1)}"
    known = {
        "Target": some(settings.target)
        + f" ({settings.aggregate} of each step's rows)" * bool(settings.aggregate),
        "Time": f"{', '.join(summary.time)}: {summary.spacing}, {' to '.join(summary.history)}"
        + f" ({summary.timezone})" * bool(summary.timezone),
        "Keys": f"{summary.keys:,} series{by}{_counts(keys)}" if by or summary.keys > 1 else "",
        **{
            role.capitalize(): some(name for name, found in summary.covariates.items() if found == role)
            for role in (KNOWN, PAST, STATIC)
        },
        "Holidays": settings.holidays or "",
        "Left out": some(f"{name} ({reason})" for name, reason in summary.left_out.items()),
        "Rows": f"{summary.rows:,} read{_counts(rows)}",
        "Absent": f"{summary.absent:,} of the steps had no row, and counted as {zeros}"
        if summary.absent
        else "",
        "Backtest" if summary.windows else "Forecast": f"{summary.windows:,} x " * bool(summary.windows)
        + f"{steps}, {span}, in {summary.seconds:.1f} s",
    }
    return {label: text for label, text in known.items() if text}


def bands(summary: ForecastSummary) -> list[dict[str, Any]]:
    """The measures over a few runs of steps, the first step by itself, and then over all."""
    horizon, scored = summary.settings.horizon, pl.col("scored")
    edges = range(horizon + 1) if horizon <= BANDS else [0, 1, *np.linspace(0, horizon, 5)[1:].astype(int)]
    spans = [*pairwise(edges), *[(0, horizon)] * (horizon > 1)]
    rows = []
    for low, high in spans:
        steps = summary.by_step[low:high].filter(scored > 0)
        if steps.height:
            name = str(high) if high == low + 1 else f"{low + 1}-{high}" if low else "All"
            rows.append({"steps": name} | over_steps(steps))
    return rows


def interval_name(summary: ForecastSummary) -> str:
    return f"{100 * (summary.interval[1] - summary.interval[0]):.3g}%"


def _scores(summary: ForecastSummary) -> list[str]:
    if not summary.scored:
        return ["The history is too short to score any forecast, so take the quantiles as rough."]
    held = f"{interval_name(summary)} held"
    lines = [
        f"How {summary.scored:,} earlier forecasts turned out, from {summary.cutoffs:,} "
        f"cutoff{'s' * (summary.cutoffs > 1)}:",
        f"{'Steps':15}{'absolute error':>16}{'seasonal naive':>16}{'bias':>12}{held:>12}",
    ]
    for band in bands(summary):
        errors = f"{figure(band['error']):>16}{figure(band['naive_error']):>16}"
        lines.append(f"{band['steps']:15}{errors}{bias(band):>12}{band['coverage']:>12.0%}")
    return lines


def bias(band: dict[str, Any]) -> str:
    """As a share of the outcomes' size."""
    return f"{band['bias'] / band['outcome']:+.1%}" if band["outcome"] else figure(band["bias"])


def _counts(counts: dict[str, int]) -> str:
    text = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f": {text}" if text else ""
