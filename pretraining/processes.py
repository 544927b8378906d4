"""Random processes and seasonal shapes, from which simulate.py builds series."""

import numpy as np
from scipy.signal import lfilter


class Random(np.random.Generator):
    def chance(self, probability):
        return self.random() < probability

    def log_uniform(self, low, high):
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def pick(self, *options):
        return options[self.integers(len(options))]

    def shocks(self, n):
        """Normal or heavy-tailed, sometimes skewed, sometimes with a wandering variance."""
        x = self.standard_normal(n) if self.chance(0.45) else 0.8 * self.standard_t(self.uniform(2.5, 8), n)
        if self.chance(0.2):
            x = x + self.normal(0, 0.25) * (np.minimum(x * x, 16) - 1)
        if self.chance(0.4):
            x = x * np.exp(self.uniform(0, 0.6) * self.wander(n, self.log_uniform(3, 300)))
        return x

    def wander(self, n, memory, shocks=None):
        """An autoregression with variance 1 that forgets in about `memory` steps."""
        kept = np.exp(-1 / memory)
        shocks = self.standard_normal(n) if shocks is None else shocks
        return lfilter([np.sqrt(1 - kept * kept)], [1, -kept], shocks, zi=[kept * self.normal()])[0]

    def smooth(self, n, memory):
        """As `wander`, but with a slope that lasts."""
        return self.wander(n, memory, self.wander(n, memory / 2) / np.sqrt(1 + 2 * memory / 3))

    def spells(self, n, gap, length):
        """1 during spells of about this length, this far apart."""
        count = int(n / (gap + length)) * 2 + 4
        lengths = np.column_stack(
            [self.geometric(1 / max(gap, 1), count), self.geometric(1 / max(length, 1), count)]
        )
        return np.resize(np.repeat(np.tile([0.0, 1.0], count), np.minimum(lengths.ravel(), n)), n)

    def shape(self, period):
        """One cycle of a season, with mean 0 and variance 1."""
        harmonics = np.arange(1, period // 2 + 1)
        waves = (
            self.normal(size=len(harmonics)) + 1j * self.normal(size=len(harmonics))
        ) / harmonics ** self.uniform(0.3, 2.5)
        shape = np.fft.irfft(np.concatenate([[0], waves]), period)
        shape /= shape.std()
        if self.chance(0.25):
            shape[self.integers(period)] += self.normal(1, 3)
        if period > 12 and self.chance(0.3):  # a quiet night, or off season
            shape = np.logaddexp(0, 3 * shape)
        return (shape - shape.mean()) / shape.std()

    def season(self, phases, period):
        """A season whose shape and strength may drift."""
        n, values = len(phases), self.shape(period)[phases]
        if self.chance(0.7):
            drift, memory = self.log_uniform(0.05, 0.5), period * self.log_uniform(1, 30)
            values = values * (1 + drift * self.wander(n, memory))
            for _ in range(3):
                values += 0.6 * drift * self.wander(n, memory) * self.shape(period)[phases]
        return values


def level(random, n, span, drifting):
    """What is left without seasons, in units of the noise. `span` is about a season or a horizon."""
    values = random.shocks(n) * random.pick(1, 1, 1, random.random(), random.log_uniform(0.03, 1))
    if random.chance(0.04):  # a sensor of something slow, with hardly any noise
        return (
            5 * random.smooth(n, span * random.log_uniform(0.1, 3)) + random.log_uniform(0.01, 0.3) * values
        )
    if random.chance(0.65):
        values += random.log_uniform(0.3, 3) * random.wander(
            n, random.log_uniform(0.7, 2 * span), random.shocks(n)
        )
    if random.chance(0.12):  # a price: all wandering, perhaps with momentum
        steps = random.wander(n, random.log_uniform(0.2, 1.5), random.shocks(n))
        values = random.pick(0, 0.2) * values + lfilter(
            [1], [1, -np.exp(-1 / random.log_uniform(10, 500))], steps
        )
        return values - values.mean()
    if random.chance(0.25):
        values += random.log_uniform(0.5, 6) * random.smooth(n, span * random.log_uniform(0.15, 3))
    if random.chance(0.8 if drifting else 0.6):
        pace = random.log_uniform(0.08, 1.5) if drifting else random.log_uniform(0.1, 1.2) / np.sqrt(span)
        memory = span * random.log_uniform(3, 100)
        values += pace * np.sqrt(memory / 2) * random.wander(n, memory, random.shocks(n))
    if random.chance(0.75 if drifting else 0.3):
        slope = random.normal(0.6, 0.8) + random.uniform(0, 1) * random.wander(
            n, span * random.log_uniform(0.5, 15)
        )
        values += np.cumsum(slope) * random.log_uniform(0.1, 6 if drifting else 1) / span
    if random.chance(0.25):
        jumps = random.random(n) < 1 / (span * random.log_uniform(3, 50))
        shifts = jumps * random.normal(0, random.log_uniform(2, 25), n)
        values += lfilter([1], [1, -random.pick(1, np.exp(-1 / (span * random.log_uniform(0.3, 8))))], shifts)
    if random.chance(0.3):
        length = random.log_uniform(1, max(span / 3, 1.5))
        spells = random.spells(n, length * random.log_uniform(15, 150), length)
        values += spells * random.log_uniform(2, 10) * (random.normal() + 0.6 * random.wander(n, 2 * length))
    return values - values.mean()
