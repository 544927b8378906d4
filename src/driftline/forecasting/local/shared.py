"""What the filters read, and what each leaves for the next."""

from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.forecasting.panel import Calendar
from driftline.jit import part

# Known of each request. A forecast z of the networks stands for base + scale z.
FACTS = np.dtype(
    [
        ("base", float),  # the smoothers' forecast
        ("scale", float),  # the size of error to expect of it; 0 where the series is shut
        ("usual_scale", float),  # the same over the long run
        ("naive", float),  # the seasonal naive forecast
        ("low", float),  # the least value so far
        ("demand_size", float),  # the mean of the values other than 0, if the series is intermittent, else 0
        ("demand_share", float),  # their share of the values
        ("mean_shift", float),  # what the pool adds to the mean of the quantiles
        ("discrete", float),  # 1 if the values so far are whole numbers from 0 up, and include 0
        ("count", float),  # the values so far
        ("last", float),  # the step of the last
        ("surprise", float),  # the recent error over the usual one
        ("last_break", float),
    ]
)


@part
class Effects(NamedTuple):
    """What the covariates do. The other filters see the plain series: (target - offset) / factor."""

    plain: Array  # per row of the panel
    size: Array  # per row: the effect on a value of the usual size
    factor: Array  # per request
    offset: Array
    coming_size: Array


@part
class Terms(NamedTuple):
    """The regression's. The rows are those of the panel, then each series' future, then one of blanks."""

    values: Array
    plain: int  # the first so many are the covariates themselves; the rest are bends
    flags: Ints  # the columns that may mark a day off
    places: Ints  # per request, the row of its target


def two_periods(calendar: Calendar) -> tuple[int, int]:
    """Always two seasons: with only one, or none, the shorter is one step long."""
    short, long = (1, 1, *calendar.periods)[-2:]
    return short, long


def two_phases(calendar: Calendar) -> Ints:
    """(steps, 2): the phases in `two_periods`."""
    phases = np.zeros((calendar.phases.shape[1], 2), np.int64)
    phases[:, 2 - len(calendar.periods) :] = calendar.phases.T
    return phases
