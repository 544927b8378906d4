"""Turns the covariates that are known ahead into the terms of a regression.

A flag is one term, and a category one per code. A number x, with z its standard score so far and s a moving
mean of z, gives x and, as far as there is room, max(z, 0), s, max(z - 1, 0), max(s, 0) and max(z + 1, 0);
within the day also z and max(z, 0) times the sine and cosine of the hour.

A row depends only on earlier rows of its series.
"""

import math

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.local.shared import Terms
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.panel import Panel
from driftline.jit import compiled

MOST_TERMS = 34  # that bends may bring the count to
MOST_CODES = 12  # of one category; further codes share terms
MOST_FLAGS = 3  # that may mark a day off
BENDS, DAILY_BENDS = 5, 9


def plain_terms(panel: Panel) -> int:
    categories = () if panel.known is None else panel.known.categories
    return sum(min(codes or 1, MOST_CODES) for codes in categories) + 3 * (
        panel.calendar.holidays is not None
    )


def design(panel: Panel, horizon: int, requests: Requests, cutoff: int) -> Terms:
    """Only rows before `cutoff` decide which covariates are flags."""
    holidays = panel.calendar.holidays
    if not plain_terms(panel):
        return Terms(
            np.zeros((len(panel.y) + 1, 0)), 0, np.zeros(0, np.int64), np.zeros_like(requests.series)
        )
    lengths = np.diff(panel.offsets)
    stored = np.arange(len(panel.y)) + np.repeat(panel.starts - panel.offsets[:-1], lengths)
    steps = np.concatenate([stored, np.tile(panel.end + np.arange(horizon), len(panel))])
    columns, numbers, flags = list[np.ndarray](), list[int](), list[int]()
    if panel.known is not None and panel.future is not None:
        values = np.concatenate([panel.known.values, panel.future.reshape(-1, len(panel.known.categories))])
        for column, codes in zip(values.T, panel.known.categories):
            if codes:
                width = min(codes, MOST_CODES)
                columns += [
                    np.where(np.isnan(column), np.nan, column % width == code) for code in range(width)
                ]
            else:
                measured = ((column != 0) & (column != 1) & ~np.isnan(column) & (steps < cutoff)).any()
                (numbers if measured else flags).append(len(columns))
                columns.append(0 * column if measured and _counts_steps(column, stored, cutoff) else column)
    periods = panel.calendar.periods
    day = periods[0] if len(periods) == 2 else 1
    if holidays is not None:
        flags.insert(0, len(columns))
        flag = np.pad(holidays > 0, day)
        columns += [flag[steps + day], flag[steps + 2 * day], flag[steps]]  # the day, its eve, the day after

    room = max(MOST_TERMS - len(columns), 0) // max(len(numbers), 1)
    bends = min(room, DAILY_BENDS if day > 1 else BENDS)
    terms = np.full((len(steps) + 1, len(columns) + bends * len(numbers)), np.nan)
    terms[:-1, : len(columns)] = np.transpose(columns)
    if bends and numbers:
        angles = 2 * np.pi * np.arange(day) / day
        hours = panel.calendar.phases[0, steps] if day > 1 else np.zeros_like(steps)
        waves = np.column_stack([np.sin(angles), np.cos(angles)])
        arguments = (
            terms,
            panel.offsets,
            horizon,
            np.array(numbers),
            bends,
            hours,
            waves,
            np.zeros(DAILY_BENDS),
        )
        compiled(_bend, *arguments)(*arguments)
    future = len(panel.y) + requests.series * horizon + requests.target - panel.end
    places = np.where(requests.target < panel.end, panel.places(requests.series, requests.target), future)
    weekly = max(periods, default=0) == 7 * day
    return Terms(terms, len(columns), np.array(flags[: MOST_FLAGS * weekly], np.int64), places)


def _counts_steps(column: Array, steps: Ints, cutoff: int) -> bool:
    """Such a covariate says nothing that the smoothers' trends do not, and would only bend them."""
    changes = np.diff(column[: len(steps)])[(np.diff(steps) == 1) & (steps[1:] < cutoff)]
    return len(changes) > 8 and changes[0] != 0 and np.allclose(changes, changes[0], atol=0)


def _bend(
    terms: Array,
    offsets: Ints,
    horizon: int,
    numbers: Ints,
    bends: int,
    hours: Ints,
    waves: Array,
    out: Array,
) -> None:
    smoothing = 1 / (1 + max(len(waves) / 2, 1.5))
    for series in range(len(offsets) - 1):
        stored = offsets[series + 1] - offsets[series]
        for position, column in enumerate(numbers):
            first = terms.shape[1] - bends * (len(numbers) - position)
            count = mean = variance = smooth = 0.0
            for i in range(stored + horizon):
                row = offsets[series] + i if i < stored else offsets[-1] + series * horizon + i - stored
                x = terms[row, column]
                if math.isnan(x):
                    continue
                count += 1
                variance += ((x - mean) ** 2 * (1 - 1 / count) - variance) / count
                mean += (x - mean) / count
                z = min(max((x - mean) / math.sqrt(variance), -4.0), 4.0) if variance > 0 else 0.0
                smooth += smoothing * (z - smooth)
                above, sine, cosine = max(z, 0.0), waves[hours[row], 0], waves[hours[row], 1]
                out[0], out[1], out[2], out[3] = above, smooth, max(z - 1, 0.0), max(smooth, 0.0)
                out[4] = max(z + 1, 0.0)
                out[5], out[6], out[7], out[8] = z * sine, z * cosine, above * sine, above * cosine
                for bend in range(bends):
                    terms[row, first + bend] = out[bend]
