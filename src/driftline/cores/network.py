"""A small multilayer perceptron in float32, and AdamW. It knows no loss: the caller supplies the slopes.

One training step, in a kernel or in plain Python:

>>> network = Network.new([3, 16, 16], seed=0)
>>> tape, optimiser = Tape.new(network, batch=1), AdamW.new(network)
>>> tape.input(0)[:] = 1.0, -2.0, 0.5
>>> for _ in range(300):
...     network.forward(tape, 1)
...     tape.slope(0)[0] = tape.output(0)[0] - 3.0  # of half the squared error
...     network.backward(tape, 1)
...     optimiser.step(network.weights, tape.gradient, 0.01, 0.0)
>>> round(float(tape.output(0)[0]), 2)
3.0
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.jit import inline, part
from driftline.jit.matrices import COLUMNS, Singles, affine, product, transposed_product

MOMENTUM, SQUARES_MOMENTUM = 0.9, 0.99
# Smaller moments are dropped: left to decay they turn subnormal, which is slow on some processors.
NEGLIGIBLE = 1e-15


@part
class Tape(NamedTuple):
    """Scratch space for a batch. Networks of the same widths can share one; it holds no state."""

    inputs: int
    outputs: int
    values: Singles  # per layer, its (rows, width) values
    derivatives: Singles  # likewise, of the activation
    slopes: Singles  # likewise, of the loss
    transposed: Singles
    gradient: Singles
    ones: Singles  # the input of the biases, by row

    @staticmethod
    def new(network: "Network", batch: int) -> "Tape":
        widths = network.widths
        values, derivatives, slopes = np.zeros((3, len(widths), batch * widths.max()), np.float32)
        transposed = np.zeros(widths[1:].max() ** 2, np.float32)
        gradient, ones = np.zeros_like(network.weights), np.ones(batch, np.float32)
        return Tape(int(widths[0]), int(widths[-1]), values, derivatives, slopes, transposed, gradient, ones)

    def input(self, row: int) -> Singles:
        return self.values[0][row * self.inputs : (row + 1) * self.inputs]

    def output(self, row: int) -> Singles:
        return self.values[-1][row * self.outputs : (row + 1) * self.outputs]

    def slope(self, row: int) -> Singles:
        """Where the caller writes the loss's derivatives by this row's outputs."""
        return self.slopes[-1][row * self.outputs : (row + 1) * self.outputs]


@part
class Network(NamedTuple):
    """Hidden units give x clip(x / 4 + 1 / 2, 0, 1), a hard swish. The outputs are linear."""

    widths: Ints  # the inputs, each hidden layer, the outputs
    weights: Singles  # per layer, its (inputs, outputs) matrix and then its biases

    @staticmethod
    def new(widths: Sequence[int], seed: int) -> "Network":
        """A network that outputs zeros. All widths but the first are multiples of 16."""
        if any(width % COLUMNS for width in widths[1:]):
            raise ValueError(f"Layers must be multiples of {COLUMNS} wide, not {widths[1:]}.")
        sizes = np.array(widths, np.int64)
        network = Network(sizes, np.zeros((sizes[:-1] + 1) @ sizes[1:], np.float32))
        random = np.random.default_rng(seed)
        for layer in range(len(widths) - 2):
            matrix = network.matrix(layer)
            matrix[:] = random.uniform(-1, 1, len(matrix)) * math.sqrt(3 / max(widths[layer], 1))
        return network

    def start(self, layer: int) -> int:
        """Where a layer's weights begin."""
        position = 0
        for earlier in range(layer):
            position += (self.widths[earlier] + 1) * self.widths[earlier + 1]
        return position

    def matrix(self, layer: int) -> Singles:
        start = self.start(layer)
        return self.weights[start : start + self.widths[layer] * self.widths[layer + 1]]

    def forward(self, tape: Tape, rows: int) -> None:
        """From the tape's first `rows` inputs to its outputs."""
        layers = len(self.widths) - 1
        for layer in range(layers):
            inputs, width = self.widths[layer], self.widths[layer + 1]
            weights, values = self.weights[self.start(layer) :], tape.values[layer + 1]
            affine(values, tape.values[layer], weights, rows, inputs, width)
            if layer + 1 < layers:
                _activate(values, tape.derivatives[layer + 1], rows * width)

    def backward(self, tape: Tape, rows: int) -> None:
        """After `forward`, from the tape's slopes to its gradient, summed over the rows."""
        for layer in range(len(self.widths) - 2, -1, -1):
            inputs, width, start = self.widths[layer], self.widths[layer + 1], self.start(layer)
            slopes, gradient = tape.slopes[layer + 1], tape.gradient[start:]
            transposed_product(gradient, tape.values[layer], slopes, inputs, rows, width)
            product(gradient[inputs * width :], tape.ones, slopes, 1, rows, width)
            if layer > 0:
                _transpose(tape.transposed, self.weights[start:], inputs, width)
                earlier, derivatives = tape.slopes[layer], tape.derivatives[layer]
                product(earlier, slopes, tape.transposed, rows, width, inputs)
                for i in range(rows * inputs):
                    earlier[i] *= derivatives[i]


@inline
def _activate(values: Singles, derivatives: Singles, size: int) -> None:
    zero, one = np.float32(0), np.float32(1)
    for i in range(size):
        quarter = values[i] * np.float32(0.25)
        line = quarter + np.float32(0.5)
        gate = min(max(line, zero), one)
        derivatives[i] = gate + (quarter if gate == line else zero)
        values[i] *= gate


@inline
def _transpose(out: Singles, matrix: Singles, rows: int, columns: int) -> None:
    for j in range(columns):
        target, source = out[j * rows :], matrix[j:]
        for i in range(rows):
            target[i] = source[np.uint64(i * columns)]  # unsigned, so not tested for counting from the end


@part
class AdamW(NamedTuple):
    """Adam with decoupled weight decay. Loshchilov and Hutter (2019)."""

    mean: Singles  # of the gradient
    square: Singles
    steps: Array  # one number

    @staticmethod
    def new(network: Network) -> "AdamW":
        return AdamW(np.zeros_like(network.weights), np.zeros_like(network.weights), np.zeros(1))

    def step(self, weights: Singles, gradient: Singles, rate: float, decay: float) -> None:
        """weights -= rate (mean / sqrt(square) + decay weights), with the moments' bias corrected."""
        self.steps[0] += 1
        correction = math.sqrt(1 - SQUARES_MOMENTUM ** self.steps[0]) / (1 - MOMENTUM ** self.steps[0])
        size, kept = np.float32(rate * correction), np.float32(1 - rate * decay)
        least = np.float32(NEGLIGIBLE)
        for i in range(len(weights)):
            slope = gradient[i]
            mean = self.mean[i] + np.float32(1 - MOMENTUM) * (slope - self.mean[i])
            square = self.square[i] + np.float32(1 - SQUARES_MOMENTUM) * (slope * slope - self.square[i])
            self.mean[i] = mean if abs(mean) > least else np.float32(0)
            self.square[i] = max(square, least)
            weights[i] = kept * weights[i] - size * mean / np.sqrt(self.square[i])


@inline
def move_towards(average: Singles, weights: Singles, share: float) -> None:
    """One step of a moving average of the weights, which usually predicts better than the last weights."""
    for i in range(len(average)):
        average[i] += np.float32(share) * (weights[i] - average[i])
