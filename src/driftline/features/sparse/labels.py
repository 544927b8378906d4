"""What a label, a number or a class, teaches the row in hand."""

import math

import numpy as np

from driftline.cores.robust.outliers import PATIENCE, WARM_UP, limited
from driftline.cores.robust.weights import in_rows
from driftline.features.sparse.effects import adapt, correct
from driftline.features.sparse.memory import Key, Scratch
from driftline.jit import inline

OUTLIER = 8.0  # in standard errors
MOST_SURPRISE = 5.0
NOISE_RATE, USUAL_NOISE_RATE = 0.008, 0.002
ASTRAY = 30.0  # times the error of repeating the last label
FLATTEST, OVERSHOOT = 1e-4, 0.03  # a class's curvature gains the one, and the other times its squared error


@inline
def outputs_of(key: Key) -> int:
    """Output 0 is a number, or class 1. Output 1 is class 0, which needs none while there are two classes."""
    return key.past[0]["classes"] if key.past[0]["classes"] > 2 else 1


@inline
def learn(
    table: np.ndarray, key: Key, terms: int, scratch: Scratch, y: float, weight: float, classifies: int
) -> None:
    past, outputs = key.past[0], outputs_of(key)
    past["labels"] += 1
    weight = in_rows(weight, past, past["labels"])
    share = min(weight, 1.0)
    mass = _softmax(scratch, outputs) if classifies else 0.0
    for output in range(outputs):
        result = scratch.outputs[output]
        if classifies:
            p, label = result["odds"] / mass, 1 - output if output < 2 else output
            error, unit = (1.0 if y == label else 0.0) - p, 1.0
            curvature = p * (1 - p) + OVERSHOOT * error * error + FLATTEST
        else:
            error, curvature = _tamed_error(key, y, result["raw"], result["variance"], share), 1.0
            unit = 1 / math.sqrt(past["noise"]) if past["noise"] > 1e-300 else 0.0
        precision = share * curvature / (1 + share * curvature * result["variance"])
        per_unit = unit * math.sqrt(precision)
        surprise = limited(error / curvature * per_unit, MOST_SURPRISE)
        correct(table, key, terms, output, scratch, weight * error, weight * curvature, surprise)
        if output == 0:
            adapt(key, scratch, surprise, per_unit, precision)
    if not classifies and y != past["last"]:
        astray = abs(y - past["centre"] - scratch.outputs[0]["raw"]) > ASTRAY * abs(y - past["last"])
        past["rows_astray"], past["last"] = past["rows_astray"] + 1 if astray else 0, y
        if past["rows_astray"] >= 2 * PATIENCE:  # wild labels got in
            past["used"], past["since_reset"], past["rows_astray"] = 0, 0, 0
            for place in range(len(table)):
                table[place]["tag"] = 0


@inline
def _softmax(scratch: Scratch, outputs: int) -> float:
    """Set each output's odds, and return their sum over all classes."""
    top = 0.0 if outputs == 1 else -math.inf
    for output in range(outputs):
        top = max(top, scratch.outputs[output]["raw"])
    mass = math.exp(-top) if outputs == 1 else 0.0
    for output in range(outputs):
        result = scratch.outputs[output]
        result["odds"] = math.exp(result["raw"] - top)
        mass += result["odds"]
    return mass


@inline
def _tamed_error(key: Key, y: float, raw: float, variance: float, share: float) -> float:
    """Learn the noise from an error, and return it with any outlier taken out."""
    past = key.past[0]
    past["since_reset"] += 1
    if past["since_reset"] == 1:
        past["centre"], past["noise"], past["usual_noise"] = y, 0.0, 0.0
    error, deviation = y - past["centre"] - raw, math.sqrt(1 + variance)
    if past["since_reset"] > WARM_UP and past["usual_noise"] > 0:
        error = limited(error, OUTLIER * deviation * math.sqrt(max(past["noise"], past["usual_noise"])))
    square, rate = min(abs(error) / deviation, 1e152) ** 2, 1 / past["since_reset"]
    past["noise"] += share * max(rate, NOISE_RATE) * (square - past["noise"])
    past["usual_noise"] += share * max(rate, USUAL_NOISE_RATE) * (square - past["usual_noise"])
    return error
