"""The features that the core is given: one in each column's own place, and then the key's slots.

A column with few values is one-hot, since the core learns flags together with all its other features. Any
other column's place holds its learned effect. A feature is missing until it is first needed, and a core
ignores one that has always been missing, so a row's own label cannot move its prediction by opening a slot.
"""

import math

import numpy as np

from driftline._base.typing import Array
from driftline.features.sparse.labels import outputs_of
from driftline.features.sparse.memory import FEW, FIRST_COLUMN, FIRST_PAIR, PAIRS, Key, Scratch
from driftline.jit import inline

FLAG, RECENT_ERRORS, PAIR_EFFECTS, CLASS_EFFECT = SLOT_KINDS = range(4)
MOST_FLAGS, MOST_CLASS_SLOTS = 1024, 128
EARNED = 20.0  # the gain at which pairs become a feature
AT_SIGHT = 32  # values of a column that get a flag as soon as they come, unless they are codes
PROOF = 12  # otherwise, d values get theirs once they have filled d (1 + d / PROOF) cells


@inline
def slots_needed(key: Key, scratch: Scratch) -> int:
    """The most slots that the key can have after `open_slots`."""
    needed = key.past[0]["slots"] + 2 + min(outputs_of(key), MOST_CLASS_SLOTS) - key.past[0]["class_slots"]
    for j in range(len(key.columns)):
        column = key.columns[j]
        if scratch.values[j]["term"] >= 0 and _earns_flags(column, column["texts"] + 1):
            needed += 1 + column["distinct"] - column["flags"]
    return needed


@inline
def _earns_flags(column: np.void, texts: int) -> bool:
    """A flag costs time for ever, so a column that may have many values must first show that it has few."""
    distinct = column["distinct"]
    return distinct <= FEW and (not column["has_effect"] or texts * PROOF >= distinct * (PROOF + distinct))


@inline
def open_slots(key: Key, scratch: Scratch) -> None:
    """Take note of the row in hand, and open the slots that the key has come to need."""
    past = key.past[0]
    for j in range(len(key.columns)):
        column, value = key.columns[j], scratch.values[j]
        if value["term"] >= 0:
            past["text_columns"] += 1 if column["texts"] == 0 else 0
            column["texts"] += 1
            if column["distinct"] <= FEW:
                _note_value(key, j, value["hash"], value["is_code"])
        elif scratch.sums[FIRST_COLUMN + 2 * j + 1]["terms"]:  # the entries of a matrix
            column["has_effect"] = past["has_effects"] = 1
    for seat in range(PAIRS):
        if key.pairs[seat]["gain"] > EARNED and not past["has_pairs"]:
            past["has_pairs"] = past["has_effects"] = 1
            _open(key, PAIR_EFFECTS, 0, 0)
    while (
        past["has_effects"]
        and past["classes"] > 2
        and past["class_slots"] < min(past["classes"], MOST_CLASS_SLOTS)
    ):
        _open(key, CLASS_EFFECT, past["class_slots"], 0)
        past["class_slots"] += 1


@inline
def _note_value(key: Key, j: int, value: int, is_code: int) -> None:
    past, column, known = key.past[0], key.columns[j], key.known[j]
    place = 0
    while place < column["distinct"] and known[place] != value:
        place += 1
    if place == column["distinct"]:
        column["distinct"] = place + 1 if past["slots"] < MOST_FLAGS else FEW + 1
        if place < FEW:
            known[place] = value
        if is_code or column["distinct"] > AT_SIGHT:
            column["has_effect"] = past["has_effects"] = 1
    distinct = column["distinct"]
    if distinct > FEW:
        if not past["has_recent"]:
            past["has_recent"] = 1
            _open(key, RECENT_ERRORS, 0, 0)
    elif _earns_flags(column, column["texts"]):
        while column["flags"] < distinct:
            _open(key, FLAG, j, known[column["flags"]])
            column["flags"] += 1


@inline
def _open(key: Key, kind: int, column: int, value: int) -> None:
    past = key.past[0]
    slot = key.slots[past["slots"]]
    slot["kind"], slot["column"], slot["hash"] = kind, column, value
    past["slots"] += 1


@inline
def write_features(key: Key, numbers: Array, scratch: Scratch, out: Array) -> None:
    sums, columns = scratch.sums, len(numbers)
    for j in range(columns):
        effect = sums[FIRST_COLUMN + 2 * j]["effect"] + sums[FIRST_COLUMN + 2 * j + 1]["effect"]
        is_blank = key.columns[j]["texts"] > 0 and scratch.values[j]["term"] < 0
        out[j] = effect if key.columns[j]["has_effect"] and not is_blank else numbers[j]
    for i in range(len(out) - columns):
        slot, value = key.slots[i], 0.0
        if i >= key.past[0]["slots"]:
            value = math.nan
        elif slot["kind"] == FLAG:
            value = 1.0 if scratch.values[slot["column"]]["hash"] == slot["hash"] else 0.0
        elif slot["kind"] == CLASS_EFFECT:
            value = scratch.outputs[slot["column"]]["effect"]
        elif slot["kind"] == PAIR_EFFECTS:
            for group in range(FIRST_PAIR, FIRST_COLUMN):
                value += sums[group]["effect"]
        else:
            for group in range(FIRST_PAIR, len(sums)):
                value += sums[group]["trace"]
        out[columns + i] = value
