"""Teaches the forecaster's networks on simulated series, and writes src/driftline/forecasting/pretrained.npy.

usage: python pretraining/train.py

Run it again after any change to the networks' inputs or widths.
"""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import simulate
from processes import Random

from driftline.cores.network import AdamW, Network
from driftline.forecasting import dates, head, learning
from driftline.forecasting.local.describe import describe
from driftline.forecasting.local.inputs import TELLTALES, WIDTH
from driftline.forecasting.local.sweep import Requests
from driftline.forecasting.samples import labelled

POOL, RENEWED = 3_000_000, 300_000  # samples held, and replaced after each round
ROUNDS, SHOWN = 20, 4_000_000  # samples shown in each
BATCH, RATE, DECAY = 512, 5e-3, 0.04
ATTENTION = 0.4  # more for each scale beyond 3 by which a candidate strays
ROWS, ORIGINS, STEPS = 8000, 1300, 4  # of one panel; steps per origin


def panel_samples(random):
    panel, horizon = simulate.panel(random, ROWS)
    series = random.integers(len(panel), size=ORIGINS)
    origins = 1 + ((panel.end - 2) * random.random(ORIGINS) ** 0.7).astype(int)
    origins[: ORIGINS // 14] = random.integers(1, 12, ORIGINS // 14)  # new series
    order = np.lexsort((origins, series)).repeat(STEPS)
    series, origins = series[order], origins[order]
    targets = np.minimum(origins + random.integers(horizon, size=len(order)), panel.end - 1)
    described = describe(
        panel, horizon, Requests(series, origins, targets), panel.end, dates.links(panel.calendar), []
    )
    return labelled(described, panel.at(series, targets))


def attention(inputs):
    """How often to show each sample, relatively. Holidays and jumps are rare, and cause much of the error.

    It depends only on the inputs, so it biases no quantile.
    """
    return 1 + np.clip(abs(inputs[:, TELLTALES]).max(axis=1) - 3.0, 0, 21, dtype=float) * ATTENTION


def batches(attention, steps, size, random):
    """Systematic resampling, which shows each sample as nearly as often as it should be."""
    marks = (np.arange(steps * size) + 0.5) * (attention.sum() / (steps * size))
    return random.permutation(np.searchsorted(np.cumsum(attention), marks)).reshape(steps, size)


def fill(pool, shares, start, stop, random):
    while start < stop:
        inputs, targets, weights = (array[: stop - start] for array in panel_samples(random))
        rows = slice(start, start := start + len(targets))
        pool.inputs[rows], pool.targets[rows], pool.weights[rows] = inputs[:, :WIDTH], targets, weights
        shares[rows] = attention(inputs)


def pretrain(seed):
    random = Random(np.random.PCG64(seed))
    pool = head.Samples(np.empty((POOL, WIDTH), np.float32), *np.empty((2, POOL), np.float32))
    shares = np.empty(POOL)
    network, average = Network.new(learning.WIDTHS, seed), Network.new(learning.WIDTHS, seed)
    optimiser, steps = AdamW.new(network), SHOWN // BATCH
    for number in range(ROUNDS):
        start = number * RENEWED % POOL
        fill(pool, shares, start, start + RENEWED if number else POOL, random)
        done = (number + np.arange(steps) / steps) / ROUNDS
        rates = RATE * np.minimum(np.minimum(0.01 + 50 * done, 1.3 * (1 - done)), 1)
        head.train(
            network, optimiser, average, pool, batches(shares, steps, BATCH, random), rates, DECAY, 0.005
        )
        print(f"network {seed}: round {number + 1} of {ROUNDS}", flush=True)
    return average.weights.astype(np.float16)


if __name__ == "__main__":
    with ProcessPoolExecutor() as processes:
        weights = list(processes.map(pretrain, range(len(learning.TEMPERAMENTS))))
    np.save(Path(learning.__file__).with_name("pretrained.npy"), weights)
