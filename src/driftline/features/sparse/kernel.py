"""The sparse learner's loop: each row's features now, and its label once that is due."""

from typing import NamedTuple

import numpy as np

from driftline._base.typing import Array, Ints
from driftline.features.sparse.effects import believe
from driftline.features.sparse.hash_tables import CACHED, rehash, size_for
from driftline.features.sparse.labels import learn, outputs_of
from driftline.features.sparse.memory import PAIRS, Key, Memory
from driftline.features.sparse.slots import open_slots, slots_needed, write_features
from driftline.features.sparse.terms import fetch_tokens, list_terms, observe_numbers, review_pairs
from driftline.jit import inline, part

DONE, NEEDS_ARENA, NEEDS_SLOTS = range(3)
PREDICT, OPEN_SLOTS, ADVANCE = range(3)  # each mode does what the one before does, and more


@part
class Work(NamedTuple):
    """Rows, and for each of some keys the stretch of `order` that lists its own."""

    numbers: Array
    starts: Ints  # this and the next: `Tokens`
    tokens: np.ndarray
    y: Array
    weights: Array  # 0 where there is nothing to learn
    row_numbers: Ints  # as in `Rows`
    order: Ints
    keys: Ints
    learned: Ints  # the key's rows before this place have been learned
    cursors: Ints  # and those before this one, predicted
    ends: Ints
    features: Array


def run_sparse(memory: Memory, work: Work, mode: int, delay: int) -> int:
    """Go on until DONE, or until Python must make room."""
    scratch = memory.scratch()
    for g in range(len(work.keys)):
        key = memory.key(work.keys[g])
        past, in_hand, terms = key.past[0], -1, 0
        while True:
            learned, cursor = work.learned[g], work.cursors[g]
            learning = (
                mode == ADVANCE
                and learned < cursor
                and work.row_numbers[work.order[learned]] < past["rows"] - delay
            )
            if not learning and cursor == work.ends[g]:
                break
            row = work.order[learned if learning else cursor]
            numbers, tokens = work.numbers[row], work.tokens[work.starts[row] : work.starts[row + 1]]
            if learning:
                if work.weights[row] == 0:
                    work.learned[g] += 1
                    continue
                if memory.classifies and work.y[row] >= past["classes"]:
                    past["classes"], in_hand = int(work.y[row]) + 1, -1
                new_entries = outputs_of(key) * (1 + len(numbers) + len(tokens) + PAIRS)
                size = size_for(past["used"] + new_entries, past["size"])
                if size > past["size"]:
                    if memory.end[0] + size > len(memory.arena):
                        return NEEDS_ARENA
                    _move_table(memory, key, size)
                    in_hand = -1
            elif work.row_numbers[row] > 0:
                past["rows"] += work.row_numbers[row] if past["rows"] else 0
                work.row_numbers[row] = 0
                continue
            table = memory.arena[past["offset"] : past["offset"] + past["size"]]
            if not learning and len(table) > CACHED and cursor + 1 < work.ends[g]:
                coming = work.order[cursor + 1]
                fetch_tokens(table, work.tokens[work.starts[coming] : work.starts[coming + 1]])
            if in_hand != row:
                terms, in_hand = list_terms(table, key, numbers, tokens, scratch), row
                for output in range(outputs_of(key)):
                    believe(table, key, terms, output, scratch)
            if learning:
                learn(table, key, terms, scratch, work.y[row], work.weights[row], memory.classifies)
                observe_numbers(key, numbers)
                review_pairs(key)
                work.learned[g], in_hand = learned + 1, -1
                continue

            if past["rows"] == 0 and len(tokens) == 0:
                work.weights[row] = 0.0
            labelled = mode != PREDICT and work.weights[row] > 0
            if labelled:
                if slots_needed(key, scratch) > len(key.slots):
                    return NEEDS_SLOTS
                open_slots(key, scratch)
            write_features(key, numbers, scratch, work.features[row])
            work.row_numbers[row], work.cursors[g] = past["rows"], cursor + 1
            if mode == ADVANCE and (labelled or past["rows"] > 0):
                past["rows"] += 1
    return DONE


@inline
def _move_table(memory: Memory, key: Key, size: int) -> None:
    past, end = key.past[0], memory.end[0]
    rehash(
        memory.arena[past["offset"] : past["offset"] + past["size"]],
        memory.arena[end : end + size],
        past["labels"],
    )
    past["offset"], past["size"], memory.end[0] = end, size, end + size
