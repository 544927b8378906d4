"""The pretrained networks, and how they go on learning from a panel's past."""

import math
import zlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from driftline.cores.network import AdamW, Network
from driftline.forecasting import head
from driftline.forecasting.local.inputs import WIDTH
from driftline.forecasting.panel import Map
from driftline.forecasting.samples import draw
from driftline.forecasting.shards import Source, begun

WIDTHS = WIDTH, 64, 64, head.OUTPUTS
BATCH = 128
WARM_UP = 30  # steps over which the rate rises
MOST_SHOWN = 130_000  # samples that one learner is shown in a lesson
MOST_SHOWN_PER_HORIZON = 40_000  # after the first lesson
REPEATS = 2  # of each sample


@dataclass(frozen=True)
class Temperament:
    visits: int  # how often a new target is shown, on average, if the limits above allow
    rate: float


# Which is better depends on how much the panel can teach. The pool finds out.
TEMPERAMENTS = Temperament(visits=8, rate=8e-4), Temperament(visits=30, rate=2e-3)


@cache
def pretrained() -> list[Network]:
    """One for each temperament, as pretraining/train.py taught them on simulated series."""
    networks = [Network.new(WIDTHS, seed=0) for _ in TEMPERAMENTS]
    with (files("driftline.forecasting") / "pretrained.npy").open("rb") as file:
        for network, weights in zip(networks, np.load(file), strict=True):
            network.weights[:] = weights  # fails if the inputs have changed since
    return networks


def edition() -> int:
    """Tells one release's pretrained networks, and so its inputs, from another's."""
    return zlib.crc32(pretrained()[0].weights.tobytes())


def widened(network: Network, width: int) -> Network:
    """A copy with more inputs, which it ignores so far."""
    inputs, first = network.widths[:2]
    weights = np.insert(network.weights, inputs * first, np.zeros((width - inputs) * first, np.float32))
    return Network(np.array([width, *network.widths[1:]]), weights)


@dataclass(frozen=True)
class Learner:
    network: Network
    optimiser: AdamW
    average: Network  # of the weights over the last steps; this one forecasts

    @staticmethod
    def new(start: Network, width: int) -> "Learner":
        network = widened(start, width)
        return Learner(network, AdamW.new(network), widened(start, width))

    def learn(self, samples: head.Samples, shown: float, rate: float, random: np.random.Generator) -> None:
        steps, count = math.ceil(shown / BATCH), len(samples.targets)
        order = np.concatenate([random.permutation(count) for _ in range(math.ceil(steps * BATCH / count))])
        batches = order[: steps * BATCH].reshape(steps, BATCH)
        rates = rate * np.minimum((self.optimiser.steps[0] + 1 + np.arange(steps)) / WARM_UP, 1)
        head.train(
            self.network, self.optimiser, self.average, samples, batches, rates, 0.0, min(3 / steps, 0.05)
        )


def teach(learners: list[Learner], source: Source, since: int, map: Map) -> None:
    """A lesson on the targets from step `since` to the source's cutoff, and on older ones again."""
    panel, cutoff = source.panel, source.cutoff
    new = int((cutoff - np.maximum(panel.starts[begun(panel, cutoff)], since)).sum())
    most = float(MOST_SHOWN)
    if learners[0].optimiser.steps[0] > 0:
        most = min(MOST_SHOWN_PER_HORIZON * (cutoff - since) / source.horizon, most)
    shown = [min(each.visits * new, most) for each in TEMPERAMENTS]
    random, wanted = (
        np.random.default_rng(abs(cutoff + panel.calendar.epoch)),
        math.ceil(max(shown) / REPEATS),
    )
    if samples := draw(source, since, wanted, random, map):
        for learner, temperament, count in zip(learners, TEMPERAMENTS, shown):
            learner.learn(samples, count * len(samples.targets) / wanted, temperament.rate, random)
