"""The spacings that panels come in, and the dates of a made-up country."""

from dataclasses import dataclass

import numpy as np

from driftline.forecasting.dates import COMMON_DATES, COMMON_EASTER_DAYS, easter


@dataclass(frozen=True)
class Spacing:
    share: float
    unit: str
    units: int
    periods: tuple[int, ...]
    lengths: tuple[int, int]
    horizons: tuple[int, int]


SPACINGS = [
    Spacing(0.05, "Y", 1, (), (12, 80), (2, 10)),
    Spacing(0.04, "s", 1, (), (30, 1000), (3, 60)),
    Spacing(0.09, "M", 3, (4,), (20, 160), (2, 12)),
    Spacing(0.18, "M", 1, (12,), (36, 450), (4, 30)),
    Spacing(0.07, "D", 7, (52,), (70, 700), (4, 52)),
    Spacing(0.12, "D", 1, (7,), (40, 600), (5, 60)),
    Spacing(0.22, "D", 1, (7,), (600, 2400), (5, 60)),
    Spacing(0.03, "B", 1, (5,), (60, 1500), (5, 40)),
    Spacing(0.17, "h", 1, (24, 168), (400, 20_000), (12, 120)),
    Spacing(0.01, "h", 4, (6, 42), (150, 5000), (6, 48)),
    Spacing(0.02, "m", 15, (96, 672), (1500, 12_000), (16, 192)),
]


class Dates:
    """A calendar, and the holidays of a made-up country."""

    def __init__(self, random, spacing, steps):
        start = np.datetime64("1990-01-01") + random.integers(9000)
        if spacing.unit == "B":
            times = np.busday_offset(start, np.arange(steps), "forward")
        else:
            times = start.astype(f"datetime64[{spacing.unit}]") + spacing.units * np.arange(steps)
        self.times = times.astype("datetime64[s]")
        days = self.times.astype("datetime64[D]")
        months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
        self.periods, self.daily = (
            spacing.periods,
            spacing.periods[:1] in [(5,), (7,)] or len(spacing.periods) == 2,
        )
        self.day = spacing.periods[0] if len(spacing.periods) == 2 else 1
        self.weekday, self.of_month = (days.astype(int) + 3) % 7, (days - months).astype(int)
        self.of_year = np.minimum((days - years).astype(int), 364)
        self.phases = (np.arange(steps) + self.weekday[0] * self.day) % np.array(self.periods, int).reshape(
            -1, 1
        )
        self.holidays = np.zeros(steps, np.int64)
        if self.daily:
            month, left = months.astype(int) % 12, (months + 1 - days).astype(int) - 1
            from_easter = (days - easter(years.astype(int) + 1970)).astype(int)
            rules = [
                (month == random.integers(12)) & (self.of_month == random.integers(28))
                for _ in range(random.integers(1, 7))
            ]
            for (its_month, day), share in COMMON_DATES.items():
                rules += [(month + 1 == its_month) & (self.of_month + 1 == day)] * random.chance(share)
            for _ in range(random.pick(0, 0, 3, 5)):
                week = random.pick(left // 7 == 0, *[self.of_month // 7 == random.integers(4)] * 2)
                rules.append((month == random.integers(12)) & (self.weekday == random.pick(0, 0, 3)) & week)
            movable = COMMON_EASTER_DAYS | {-3: 0.2, 39: 0.3, 50: 0.3}
            rules += [from_easter == offset for offset, share in movable.items() if random.chance(share)]
            for code, rule in enumerate(rules, 1):
                self.holidays[rule] = code
