"""A network that learns a stream by replaying its recent rows."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.cores.network import AdamW, Network, Tape, move_towards
from driftline.cores.nonlinear.credit import Credit
from driftline.cores.nonlinear.replay import Replay, squash
from driftline.cores.robust.scaler import Scaler
from driftline.jit import inline, part
from driftline.jit.matrices import Singles
from driftline.state.codec import Parts, State, fields, saved
from driftline.state.tree import scalars

START = 256  # labels that a stream goes through before it has a network
ROOMS = (0, *(2**power for power in range(8, 15)))  # the sizes of a replay buffer, in rows
_ROOMS, _OUTGROWN = np.array(ROOMS), START + np.array(ROOMS[:-1])
MOST_INPUTS = 128
HIDDEN, OUTPUTS, LAYERS = 32, 16, 3
BATCH = 32
ADMISSION = 64  # rows between looks for inputs that have begun to vary
SURVEY = 2048  # the most rows between surveys of their units

# Rows replayed for each new one: always, and at first; then the same again if the network proves useful.
IDLE, TRIAL, BUSY, EAGER = 0.5, 12.0, 0.75, 8.0
TRIAL_ROWS, EAGER_ROWS = 2000, 17000  # the ages at which those have halved
RATE, SLOWING_STEPS, SLOWEST_STEPS = 0.01, 2000, 20000
DECAY, DECAY_ROWS = 0.02, 100.0  # the weight decay is DECAY + DECAY_ROWS / rows
AVERAGING, AVERAGING_STEPS = 0.01, 8.0


def room_for(labels: Ints) -> Ints:
    """The rows of replay that models need until they have learned so many labels."""
    return _ROOMS[_OUTGROWN.searchsorted(labels, "right")]


def saved_room(parts: Parts) -> int:
    """The room that saved learners had."""
    found = [part.arrays["inputs"].shape[1] for part in parts.values() if part.kind == "replay"]
    if found and found[0] not in ROOMS:
        raise InputError("its replay buffer has a size that none can have")
    return found[0] if found else 0


@inline
def uniform(n: int) -> float:
    """The n-th of a fixed sequence of random numbers in [0, 1): a hash of n, by multiplying and shifting."""
    mask = (1 << 31) - 1
    z = ((n & mask) * 0x61C88647) & mask
    z = ((z ^ (z >> 15)) * 0x2C1B3C6D) & mask
    z = ((z ^ (z >> 13)) * 0x297A2D39) & mask
    return (z ^ (z >> 16)) * 2.0**-31


class Loss(Protocol):
    def slopes(self, outputs: Singles, targets: Singles, slopes: Singles) -> None:
        """Write the derivatives by the network's outputs, for a row with these stored targets."""


@saved("online_network")
@part
class Learner(NamedTuple):
    """Its inputs are a row's features and some signals of the recipe's.

    With no room it only counts labels. More room changes no bit, and the driver must keep `room_for` them.
    """

    replay: Replay
    network: Network  # its first width is the replay's columns in use, and its weights have room for the rest
    optimiser: AdamW
    average: Network  # which predicts
    tape: Tape
    places: Ints  # scratch: the batch's rows in the replay
    credit: Credit
    progress: np.ndarray  # `owed` rows of replay; the `steps` since the last change; the row last `surveyed`

    @staticmethod
    def new(room: int, sources: int, targets: int) -> "Learner":
        columns = min(sources, MOST_INPUTS) if room else 0
        widths = np.array([columns, HIDDEN, HIDDEN, OUTPUTS]) * bool(room)
        network = Network(widths, np.zeros((widths[:-1] + 1) @ widths[1:], np.float32))
        tape = Tape.new(network, BATCH)
        widths[:] = 0, HIDDEN, HIDDEN, OUTPUTS
        average = Network(widths.copy(), network.weights.copy())
        progress = scalars(labels=0, owed=0.0, draws=0, steps=0, surveyed=0)
        replay, places = Replay.new(room, columns, targets), np.zeros(BATCH * bool(room), np.int64)
        return Learner(replay, network, AdamW.new(network), average, tape, places, Credit.new(), progress)

    def is_awake(self) -> bool:
        return len(self.replay.inputs) > 0 and self.progress[0]["labels"] >= START

    def count_label(self) -> None:
        self.progress[0]["labels"] += 1

    def predict(self, x: Array, signals: Array, scaler: Scaler) -> Singles:
        """The outputs, in scratch space; zeros until the first step."""
        self.replay.gather(x, signals, scaler, self.replay.sums[0])
        self.replay.standardise(self.replay.sums[0], self.tape.values[0])
        squash(self.tape.values[0], self.replay.columns())
        self.average.forward(self.tape, 1)
        return self.tape.output(0)

    def is_admitting(self) -> bool:
        return self.replay.counts[0]["rows"] % ADMISSION == 0

    def admit(self, source: int, origin: float, unit: float) -> None:
        """Make a feature, or signal -1 - source, an input. Its weights start at 0."""
        if self.replay.admit(source, origin, unit):
            start, size = self.network.widths[0] * HIDDEN, self.network.start(LAYERS)
            for array in (
                self.network.weights,
                self.average.weights,
                self.optimiser.mean,
                self.optimiser.square,
            ):
                for i in range(size - 1, start - 1, -1):
                    array[i + HIDDEN] = array[i]
                for i in range(start, start + HIDDEN):
                    array[i] = 0.0
            self.network.widths[0] = self.average.widths[0] = self.replay.columns()

    def remember(self, x: Array, signals: Array, scaler: Scaler) -> Singles:
        """Add a row to the replay, and return the place for its targets."""
        replay = self.replay
        for j in range(len(x) if self.is_admitting() else 0):
            if scaler.varies(j):
                self.admit(j, scaler.moments[j]["centre"], scaler.moments[j]["inverse"])
        replay.counts[0]["rows"] += 1
        replay.gather(x, signals, scaler, replay.inputs[replay.place(0)])
        return replay.targets[replay.place(0)]

    def practise(self, loss: Loss, effort: float) -> None:
        """After each new row. If the data has changed, the rows before the change are forgotten.

        `effort` scales the replay that usefulness earns.
        """
        progress, counts = self.progress[0], self.replay.counts[0]
        if self.credit.has_failed():
            counts["first"] = max(counts["first"], counts["rows"] - self.credit.start_again())
            progress["steps"] = 0
        size, age = self.replay.size(), counts["rows"] - counts["first"]
        if size < BATCH:
            return
        if counts["rows"] - progress["surveyed"] >= min(size // 2, SURVEY):
            progress["surveyed"] = counts["rows"]
            for _ in range(4 if size < 4 * BATCH else 1):
                self.replay.survey()
        earned = effort * self.credit.usefulness() * (BUSY + EAGER / (1 + (age / EAGER_ROWS) ** 2))
        progress["owed"] += IDLE + TRIAL / (1 + (age / TRIAL_ROWS) ** 2) + earned
        if progress["owed"] >= BATCH:
            progress["owed"] -= BATCH
            if progress["draws"] == 0:
                self.initialise()
            self.step(loss)

    def draw(self) -> float:
        self.progress[0]["draws"] += 1
        return uniform(self.progress[0]["draws"])

    def initialise(self) -> None:
        """Point each first unit along a difference of stored rows: so the columns' order is immaterial."""
        replay, weights, row = self.replay, self.network.weights, self.tape.values[0]
        columns = replay.columns()
        for unit in range(HIDDEN):
            for k in range(4):
                replay.standardise(replay.inputs[replay.place(int(self.draw() * replay.size()))], row)
                squash(row, columns)
                for column in range(columns):
                    weights[column * HIDDEN + unit] += row[column] if k & 1 else -row[column]
            square = 1e-6
            for column in range(columns):
                square += weights[column * HIDDEN + unit] ** 2
            for column in range(columns):
                weights[column * HIDDEN + unit] /= math.sqrt(square)
            weights[columns * HIDDEN + unit] = self.draw() - 0.5
        for i in range(self.network.start(1), self.network.start(2) - HIDDEN):
            weights[i] = (2 * self.draw() - 1) * math.sqrt(3 / HIDDEN)

    def step(self, loss: Loss) -> None:
        progress, replay, tape = self.progress[0], self.replay, self.tape
        size, columns = replay.size(), replay.columns()
        progress["steps"] += 1
        for row in range(BATCH):
            u = self.draw()
            self.places[row] = place = replay.place(int(size * u * math.sqrt(u)))  # recent rows are likelier
            replay.prefetch(place)
        for row in range(BATCH):
            replay.standardise(replay.inputs[self.places[row]], tape.values[0][row * columns :])
        squash(tape.values[0], BATCH * columns)
        self.network.forward(tape, BATCH)
        for row in range(BATCH):
            loss.slopes(tape.output(row), replay.targets[self.places[row]], tape.slope(row))
        self.network.backward(tape, BATCH)

        used, steps = self.network.start(LAYERS), progress["steps"]
        rate = RATE / math.sqrt(1 + min(steps, SLOWEST_STEPS) / SLOWING_STEPS)
        self.optimiser.step(self.network.weights[:used], tape.gradient, rate, DECAY + DECAY_ROWS / size)
        share = min(max(AVERAGING, AVERAGING_STEPS / steps), 1.0)
        move_towards(self.average.weights[:used], self.network.weights, share)

    # Python only.

    def labels(self) -> np.ndarray:
        return self.progress["labels"][..., 0]

    def state(self) -> State:
        return {
            "inputs": self.network.widths[..., :1],
            "weights": self.network.weights,
            "average": self.average.weights,
            "mean": self.optimiser.mean,
            "square": self.optimiser.square,
            "updates": self.optimiser.steps,
            **fields(self.progress),
        }

    def adopt(self) -> None:
        self.average.widths[:] = self.network.widths

    def is_sound(self) -> bool:
        counted = all((self.progress[name] >= 0).all() for name in ("labels", "draws", "steps"))
        return counted and bool((self.network.widths[..., :1] == self.replay.counts["columns"]).all())


class Replaying(Protocol):
    learner: Learner
