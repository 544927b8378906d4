"""Panels of made-up series, with the features that real ones have. No real data goes into them."""

import numpy as np
from calendars import SPACINGS, Dates
from processes import level
from scipy.signal import lfilter

from driftline.forecasting.panel import Calendar, Covariates, Panel


def seasons(random, dates, noise):
    """The seasonal part of a series' logarithm."""
    n, periods = len(dates.times), dates.periods
    strength = min(
        noise * random.log_uniform(0.4, 25 if dates.day > 1 else 10), 0.9 if dates.day > 1 else 0.5
    )
    if not periods or random.chance(0.25 if not dates.daily else 0.12):
        return yearly(random, dates, noise) if dates.daily and random.chance(0.4) else np.zeros(n)
    values = strength * random.season(dates.phases[0], periods[0])
    if not dates.daily:
        return values
    rest = np.array([0, 0, 0, 0, random.uniform(-0.1, 0.2), random.uniform(0.3, 1), 1])[dates.weekday]
    if random.chance(0.75):
        likeness = np.append(0, np.clip(random.normal(0.85, 0.35, dates.holidays.max()), 0, 1.6))[
            dates.holidays
        ]
        bridges = np.maximum(np.roll(likeness, dates.day), np.roll(likeness, -dates.day)) * random.uniform(
            0, 0.35
        )
        year_end = (dates.of_year >= 357 - random.pick(0, 0, 2)) | (dates.of_year < random.pick(1, 2, 6))
        rest = np.max([rest, likeness, bridges, year_end * random.uniform(-0.1, 0.8)], axis=0)
    contrast = random.normal(-1, 1.2) * strength * (2 if dates.day == 1 else 0.5)
    if random.chance(0.75):
        if dates.day == 1:
            values *= random.uniform(0, 0.5)
        else:
            contrast = contrast + random.uniform(0, 1) * (
                strength * random.season(dates.phases[0], periods[0]) - values
            )
            values += random.log_uniform(0.02, 0.3) * strength * random.season(dates.phases[1], periods[1])
        values += rest * contrast
    if dates.day > 1:  # days differ in their shapes, as weather makes them
        for _ in range(random.pick(0, 2, 4)):
            shape = random.shape(periods[0])[dates.phases[0]]
            values += (
                noise
                * random.log_uniform(0.2, 2)
                * shape
                * random.wander(n, dates.day * random.log_uniform(0.7, 10))
            )
    return values + yearly(random, dates, noise) * random.chance(0.75)


def yearly(random, dates, noise):
    year = random.log_uniform(0.3, 4) * np.interp(
        np.arange(365), np.arange(26) * 14.04, random.shape(26), period=365
    )
    depth = random.log_uniform(1, 4)
    for _ in range(random.pick(0, 1, 2, 4)):  # school holidays, the end of the year
        days = random.integers(365) + np.arange(int(random.log_uniform(3, 40)))
        days = (
            np.arange(random.integers(350, 358), random.integers(366, 373)) if random.chance(0.25) else days
        ) % 365
        year[days] += depth * random.normal(-2, 3) * np.sin(np.linspace(0.4, 2.7, len(days)))
    if random.chance(0.5):
        year += random.log_uniform(1, 10) * np.sin(2 * np.pi * np.arange(365) / 365 + random.uniform(0, 7))
    values = year[dates.of_year]
    if random.chance(0.2):
        values = values + random.log_uniform(0.3, 2) * random.shape(31)[dates.of_month]
    if random.chance(0.3):
        values = (
            values + np.append(0, random.normal(random.normal(0, 4), 3, dates.holidays.max()))[dates.holidays]
        )
    return min(noise, 0.1) * values


def covariate(random, dates, kind, span):
    """A covariate, and its effect in units of about 1."""
    n = len(dates.times)
    if kind == "flag":
        length = random.log_uniform(1, 8)
        x = np.repeat(random.spells(n, length * random.log_uniform(1.5, 30), length), dates.day)[:n]
        after = np.maximum(np.roll(x, dates.day) - x, 0) * random.pick(0, -0.3)
        return x, 2 * (x + after) * (1 + random.uniform(0, 0.4) * random.wander(n, 3 * dates.day))
    x = random.pick(random.wander, random.smooth)(n, dates.day * random.log_uniform(0.5, 8))
    if kind == "price":
        x = x[np.maximum.accumulate(np.arange(n) * (random.random(n) < random.log_uniform(0.3, 5) / span))]
    elif kind == "rain":
        x = np.maximum(x - random.uniform(0, 1), 0) * 2
    else:
        if dates.periods:
            x = x + random.uniform(0, 1.5) * random.season(dates.phases[0], dates.periods[0])
        x = x + random.uniform(0, 2) * np.sin(2 * np.pi * dates.of_year / 365 + random.uniform(0, 7))
        x = (x - x.mean()) / (x.std() + 1e-9)
    felt = x
    if random.chance(0.4):
        kept = np.exp(-1 / (dates.day * random.log_uniform(0.2, 2)))
        felt = (x + lfilter([1 - kept], [1, -kept], x)) / 2
    effect = (
        felt
        + random.pick(0, random.normal(0, 1.5)) * np.logaddexp(0, 3 * (felt - random.normal(0.3, 0.6))) / 3
    )
    if dates.day > 1:
        effect = effect * (1 + random.uniform(0, 0.5) * random.shape(dates.day)[dates.phases[0]])
    return x, effect * (1 + random.uniform(0, 0.4) * random.wander(n, span * random.log_uniform(1, 30)))


def textbook(random, dates):
    """A straight line or a flat one, a season that never changes, and plain noise of any size."""
    n = len(dates.times)
    noise, line = random.log_uniform(0.002, 0.15), np.ones(n)
    if random.chance(0.75):
        line = np.linspace(random.pick(random.uniform(0, 0.4), random.uniform(0.2, 0.9)), 1, n)
        line = line[::-1] if random.chance(0.3) else line
    season = np.zeros(n)
    for phases, period in zip(dates.phases, dates.periods):
        season += random.chance(0.6) * random.log_uniform(0.02, 0.3) * random.shape(period)[phases]
    y = line + season * random.pick(1, line) + noise * random.standard_normal(n) * random.pick(1, 1, line)
    return y * np.exp(occasions(random, dates))


def occasions(random, dates):
    """Of some series, the logarithm of what a few holidays do to them, alike in every year."""
    count = dates.holidays.max()
    effects = random.normal(-0.4, random.log_uniform(0.2, 1.2), count) * (random.random(count) < 0.5)
    return random.chance(0.25) * np.append(0, effects)[dates.holidays]


def series(random, dates, kinds):
    if not kinds and random.chance(0.13):
        return textbook(random, dates), np.zeros((len(dates.times), 0))
    n = len(dates.times)
    span, noise = max((*dates.periods[:1], 7 if dates.daily else 4)), random.log_uniform(0.008, 0.3)
    moving = noise * level(random, n, span, drifting=not dates.daily)
    logarithm = moving / max(moving.std(), 1) + seasons(random, dates, noise)
    logarithm += random.chance(0.5) * occasions(random, dates)
    covariates, opened = np.zeros((n, len(kinds))), np.ones(n)
    for column, kind in enumerate(kinds):
        if kind == "open":
            covariates[:, column] = opened = (dates.holidays == 0) * (dates.weekday < random.pick(6, 7))
        elif kind == "holiday":
            covariates[:, column] = dates.holidays > 0
        else:
            covariates[:, column], effect = covariate(random, dates, kind, span)
            logarithm += (
                random.chance(0.8)
                * random.pick(-1, 1)
                * min(noise * random.log_uniform(0.4, 6), 0.5)
                * effect
            )
    if dates.daily and random.chance(0.04):
        opened = opened * (
            (dates.weekday < 6) if dates.day == 1 else (random.shape(dates.day)[dates.phases[0]] > -0.5)
        )
    if random.chance(0.03):  # a launch that fades
        logarithm += random.log_uniform(0.5, 8) * (
            np.exp(-np.arange(n) / random.log_uniform(1, 4 * span)) - 0.5
        )
    if random.chance(0.06):  # a collapse, and perhaps a recovery
        since = np.arange(n) - random.integers(n)
        fall = np.clip(since / random.log_uniform(1, 2 * span), 0, 1) * np.exp(
            -np.maximum(since, 0) / (span * random.log_uniform(2, 100))
        )
        logarithm -= random.log_uniform(0.5, 6) * fall
    return observed(random, np.clip(logarithm, -12, 5), opened), covariates


def observed(random, logarithm, opened):
    n, counted = len(logarithm), random.chance(0.27)
    if counted:
        rate = np.exp(logarithm * random.pick(1, 1, 1, 0.1)) * random.pick(
            random.log_uniform(0.08, 3), random.log_uniform(1, 300)
        )
        dispersion = random.pick(1e-3, random.log_uniform(0.1, 3) / (1 + rate.mean()))
        y = random.poisson(rate * random.gamma(1 / dispersion, dispersion, n)).astype(float)
        if rate.mean() < 1 and random.chance(0.4):
            y *= random.geometric(random.uniform(0.2, 0.8), n)
    else:
        power = random.pick(0, 0, 0.5, 1, 1)
        y = (
            1 + logarithm
            if power == 1
            else np.maximum(1 + logarithm / 2, 0) ** 2
            if power
            else np.exp(logarithm)
        )
        if power == 1 and random.chance(0.3):  # extremes beget spikes, as in prices
            y = 1 + y.std() * np.sinh(
                np.clip((y - y.mean()) / (y.std() + 1e-9) * random.uniform(0.5, 1.2), -5, 5)
            )
        if power == 1 and random.chance(0.3):
            y = y - random.normal(1, y.std())
    y = y * opened
    if random.chance(0.04):  # it is soon withdrawn
        y *= np.maximum(1 - np.arange(n) / random.log_uniform(1.1, 4 * np.sqrt(n)), 0) ** random.uniform(
            0.1, 5
        )
    elif random.chance(0.07):  # it sells in one burst
        life = random.log_uniform(1.5, 8)
        y *= np.exp(-np.arange(n) / life * random.uniform(0, 9)) * (np.arange(n) < life)
        y = np.rint(y * random.log_uniform(30, 1e5)) if random.chance(0.7) else y
    if random.chance(0.04):  # it stops selling, or starts late, or is out of stock at times
        y *= random.pick(
            np.arange(n) < random.integers(n),
            np.arange(n) > random.integers(n),
            1 - random.spells(n, n / 4, n / 40),
        )
    if random.chance(0.18):  # typos and dropouts
        wrong = random.random(n) < random.log_uniform(0.0007, 0.02)
        y[wrong] *= random.choice([0, 0.1, 0.1, 0.3, 0.5, 2, 3, 10], wrong.sum())
    if random.chance(0.1):
        length = random.log_uniform(1, 20)
        y[random.spells(n, length * random.log_uniform(4, 60), length) > 0] = np.nan
    return y


def panel(random, rows):
    """A panel of about so many rows, and its horizon. Its series all end at `end`."""
    spacing = SPACINGS[random.choice(len(SPACINGS), p=[each.share for each in SPACINGS])]
    end, horizon = int(random.log_uniform(*spacing.lengths)), int(random.log_uniform(*spacing.horizons))
    if random.chance(0.1):
        horizon = random.pick(1, 2, min(5 * horizon, end))
    dates, kinds = Dates(random, spacing, end + horizon), []
    if random.chance(0.35 if dates.daily else 0.12):
        options = ["flag", "weather", "weather", "price", "rain"] + ["open", "holiday"] * dates.daily
        kinds = [random.pick(*options) for _ in range(random.pick(1, 2, 2, 3, 5))]
    count = max(rows // (end + 150), 2)
    y, covariates = (np.array(part) for part in zip(*(series(random, dates, kinds) for _ in range(count))))
    told = dates.holidays if dates.daily and random.chance(0.15) else None
    calendar = Calendar(spacing.periods, dates.phases, None if random.chance(0.03) else dates.times, told)
    known = Covariates(covariates[:, :end].reshape(-1, len(kinds)), (0,) * len(kinds)) if kinds else None
    every = np.arange(count)
    future = covariates[:, end:].copy() if kinds else None
    return Panel(
        every, 0 * every, np.arange(count + 1) * end, y[:, :end].ravel(), end, calendar, known, future
    ), horizon
