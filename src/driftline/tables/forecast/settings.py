"""What a forecast is asked to do, beyond which columns to read. A state keeps these for later runs."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

from driftline._base.errors import InputError
from driftline.forecasting import MAX_HORIZON
from driftline.io.names import fold
from driftline.tables.options import listed, shown

MAX_QUANTILES = 99
MAX_SEASON = 100_000  # steps
_FIXED = ("target", "timezone", "aggregate")  # they decide what the saved history means


@dataclass(frozen=True)
class Settings:
    horizon: int
    target: tuple[str, ...] = ("y",)  # several for a wide table
    quantiles: tuple[float, ...] = (0.1, 0.5, 0.9)
    freq: str | None = None
    timezone: str | None = None
    absent: str | None = None
    aggregate: str | None = None
    holidays: str | None = None
    season: tuple[int, ...] = ()
    known: tuple[str, ...] = ()
    min: float | str | None = None  # None: 0 for a series that was never negative. "none": no floor
    max: float | None = None

    @staticmethod
    def settle(given: dict[str, Any], saved: "Settings | None" = None) -> "Settings":
        """What a user typed, over what a state holds. None means not given."""
        values = {name: _parsed(name, given[name]) for name in SETTING_NAMES if given.get(name) is not None}
        if saved is None:
            if "horizon" not in values:
                raise InputError("Say how many steps to forecast, as in `horizon=28`.")
            return Settings(**values)
        for name in values.keys() & _FIXED:
            new, old = values.pop(name), getattr(saved, name)
            if list(map(fold, new)) != list(map(fold, old)) if name == "target" else new != old:
                before = f"no `{name}`" if old is None else f"`{name}={shown(old)}`"
                raise InputError(
                    f"`{name}={shown(new)}` contradicts the saved state, which was made with {before}. "
                    f"Leave `{name}` out, or start a new `state`."
                )
        return replace(saved, **values)

    def __post_init__(self) -> None:
        faults = {
            f"`horizon` must be a whole number of steps from 1 to {MAX_HORIZON:,}. To look further ahead, "
            "use longer steps with `freq` and `aggregate`.": not (
                isinstance(self.horizon, int) and 1 <= self.horizon <= MAX_HORIZON
            ),
            "Name the column to forecast with `target`.": not self.target,
            f"`quantiles` takes from 1 to {MAX_QUANTILES} numbers between 0 and 1, such as "
            "0.1,0.5,0.9.": not (
                1 <= len(self.quantiles) <= MAX_QUANTILES and all(0 < level < 1 for level in self.quantiles)
            ),
            f"`absent` must be blank or zero, not {self.absent!r}.": self.absent
            not in (None, "blank", "zero"),
            f"`aggregate` must be sum or mean, not {self.aggregate!r}.": (
                self.aggregate not in (None, "sum", "mean")
            ),
            f"`season` takes one or two whole numbers of steps, each from 2 to {MAX_SEASON:,}.": (
                len(self.season) > 2 or not all(2 <= period <= MAX_SEASON for period in self.season)
            ),
            "`min` must not lie above `max`.": (
                isinstance(self.min, float) and self.max is not None and self.min > self.max
            ),
        }
        for message, found in faults.items():
            if found:
                raise InputError(message)

    @property
    def floor(self) -> float | None:
        if isinstance(self.min, str) or (self.min is None and (self.max or 0) < 0):
            return -math.inf
        return self.min

    @property
    def zero_if_absent(self) -> bool:
        """A step with no transaction sums to zero, unless the user says otherwise."""
        return self.absent == "zero" or (self.absent is None and self.aggregate == "sum")


SETTING_NAMES = tuple(field.name for field in fields(Settings))


def _parsed(name: str, value: Any) -> Any:
    if name in ("target", "known"):
        return listed(value)
    if name == "horizon":
        return int(value) if isinstance(value, Integral) or str(value).isdecimal() else value
    if name in ("min", "max", "holidays") and str(value).lower() in (
        "none",
        "-inf" if name == "min" else "inf",
    ):
        return "none" if name == "min" else None
    if name not in ("quantiles", "season", "min", "max"):
        return str(value).strip()
    try:
        numbers = sorted({(int if name == "season" else float)(item) for item in listed(value)})
    except ValueError:
        numbers = [math.nan]
    if not all(map(math.isfinite, numbers)) or (name in ("min", "max") and len(numbers) != 1):
        wanted = {"quantiles": "numbers such as 0.1,0.9", "season": "whole numbers"}.get(
            name, "a number or none"
        )
        raise InputError(f"`{name}` takes {wanted}, not {value!r}.")
    return numbers[0] if name in ("min", "max") else tuple(numbers)
