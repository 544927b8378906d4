"""All that the sparse learner knows, for one key or many."""

from typing import NamedTuple

import numpy as np

from driftline._base.typing import Ints
from driftline.cores.robust.weights import WEIGHT_SUMS
from driftline.jit import part
from driftline.state.tree import scalars

PAIRS = 8  # of columns, in use at a time
FEW = 64  # a column with no more values than this is one-hot
# Terms come in groups. After these, each column has one for its whole values and one for its words.
LEVEL, NUMBERS, FIRST_PAIR, FIRST_COLUMN = 0, 1, 2, 2 + PAIRS
LEVEL_PRIOR, NUMBER_PRIOR, PAIR_PRIOR, VALUE_PRIOR, WORD_PRIOR = 10.0, 1.0, 0.03, 1.0, 0.5
FIRST_DRIFT, FIRST_INFORMATION = 1e-6, 3.0

PAST = scalars(
    offset=0,  # this and the next two: of the key's table in the arena
    size=0,
    used=0,
    rows=0,  # counted from the first labelled one with a token; until then the key is idle
    labels=0,
    **WEIGHT_SUMS,
    classes=2,
    slots=0,  # in use
    class_slots=0,
    has_effects=0,  # the core is given some learned effect
    has_recent=0,
    has_pairs=0,
    text_columns=0,
    next_left=0,  # the pair of columns that was last put on trial
    next_right=0,
    # The rest is for a label that is a number.
    since_reset=0,
    centre=0.0,  # the first label
    last=0.0,
    noise=0.0,  # the variance of recent errors
    usual_noise=0.0,  # and of errors over a longer time
    rows_astray=0,
)
GROUP = scalars(prior=VALUE_PRIOR, drift=FIRST_DRIFT, information=FIRST_INFORMATION, trace_square=1.0)
COLUMN = scalars(
    count=0.0,  # this and the next two: of its numbers
    mean=0.0,
    variance=0.0,
    texts=0,  # cells of text
    distinct=0,  # up to FEW + 1
    flags=0,  # of those, the ones that have a slot
    has_effect=0,  # its place among the features holds its learned effect
)
PAIR = scalars(left=-1, right=0, gain=0.0)  # twice the recent log-likelihood that it has added
SLOT = scalars(kind=0, column=0, hash=0)

TERM = scalars(tag=0, group=0, value=0.0, is_unscaled=0)
BELIEF = scalars(place=0, x=0.0, mean=0.0, variance=0.0, count=0.0, trace=0.0)
SUMS = scalars(terms=0, effect=0.0, mean_slope=0.0, variance_slope=0.0, trace=0.0)
OUTPUT = scalars(raw=0.0, variance=0.0, effect=0.0, odds=0.0)
VALUE = scalars(term=-1, hash=-1, is_code=0)


class Key(NamedTuple):
    """One key's records; or, with a leading axis on each, all keys'."""

    past: np.ndarray
    groups: np.ndarray
    columns: np.ndarray
    known: np.ndarray  # per column, the hashes of its first FEW values
    pairs: np.ndarray
    slots: np.ndarray  # the features that come after the columns' own

    @staticmethod
    def new(keys: int, columns: int, slots: int) -> "Key":
        groups = np.tile(GROUP, (keys, FIRST_COLUMN + 2 * columns))
        groups["prior"][:, :FIRST_COLUMN] = LEVEL_PRIOR, NUMBER_PRIOR, *[PAIR_PRIOR] * PAIRS
        groups["prior"][:, FIRST_COLUMN + 1 :: 2] = WORD_PRIOR
        past, pairs = np.tile(PAST, (keys, 1)), np.tile(PAIR, (keys, PAIRS))
        known = np.zeros((keys, columns, FEW), np.uint32)
        return Key(past, groups, np.tile(COLUMN, (keys, columns)), known, pairs, np.tile(SLOT, (keys, slots)))


class Scratch(NamedTuple):
    """The row in hand."""

    terms: np.ndarray
    values: np.ndarray  # per column, its whole value
    beliefs: np.ndarray  # per output and term
    sums: np.ndarray  # per group, of the first output
    outputs: np.ndarray

    @staticmethod
    def new(columns: int, tokens: int, outputs: int) -> "Scratch":
        terms = 1 + columns + tokens + PAIRS
        return Scratch(
            np.zeros(terms, TERM.dtype),
            np.repeat(VALUE, columns),
            np.zeros((outputs, terms), BELIEF.dtype),
            np.repeat(SUMS, FIRST_COLUMN + 2 * columns),
            np.repeat(OUTPUT, outputs),
        )


@part
class Memory(NamedTuple):
    arena: np.ndarray
    end: Ints  # of the arena's last table
    past: np.ndarray  # this and the next five: a `Key` of all keys
    groups: np.ndarray
    columns: np.ndarray
    known: np.ndarray
    pairs: np.ndarray
    slots: np.ndarray
    terms: np.ndarray  # this and the next four: a `Scratch`
    values: np.ndarray
    beliefs: np.ndarray
    sums: np.ndarray
    outputs: np.ndarray
    classifies: int

    def key(self, k: int) -> Key:
        return Key(self.past[k], self.groups[k], self.columns[k], self.known[k], self.pairs[k], self.slots[k])

    def scratch(self) -> Scratch:
        return Scratch(self.terms, self.values, self.beliefs, self.sums, self.outputs)
