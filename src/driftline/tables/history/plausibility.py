"""How both jobs tell an input that is likely a mistake: a mistyped date, or an old export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.features.zones import DAY

OUTER_TIMES = 256  # kept at each end
DATED_STEPS, COUNTED_STEPS = 8, 50  # the usual steps that a suspect pause lasts at least
# And how long: as a mistyped month makes it. But an early row moves no horizon, and a few show no rhythm.
WRONG_MONTH, WRONG_YEAR, FEW_TIMES = 27 * DAY, 300 * DAY, 10
OVER_OTHER_PAUSES = 4
STEPS_PER_STRAY = 20  # a pause is real if more times lie beyond it than one for each so many of its steps
INPUTS_KEPT = 1000


def _no_times() -> Ints:
    return np.empty(0, np.int64)


@dataclass
class OuterTimes:
    """The earliest and the latest distinct times that have a target, on the wall clock."""

    accepted: Ints = field(default_factory=_no_times)  # the state's own
    given: Ints = field(default_factory=_no_times)  # the input's
    first_row: str = ""  # the name of the input's earliest row
    last_row: str = ""

    def accept(self, walls: Ints) -> None:
        self.accepted = _outermost(np.r_[self.accepted, walls])

    def add(self, walls: Ints, name: Callable[[int], str]) -> None:
        """`name(i)` names the row of walls[i]."""
        outer = walls
        if len(self.given) == 2 * OUTER_TIMES:
            outer = walls[(walls < self.given[OUTER_TIMES - 1]) | (walls > self.given[OUTER_TIMES])]
        if len(outer):
            first, last = name(int(walls.argmin())), name(int(walls.argmax()))
            self.merge(OuterTimes(given=_outermost(outer), first_row=first, last_row=last))

    def merge(self, other: "OuterTimes") -> None:
        self.accept(other.accepted)
        if len(other.given):
            if not len(self.given) or other.given[0] < self.given[0]:
                self.first_row = other.first_row
            if not len(self.given) or other.given[-1] > self.given[-1]:
                self.last_row = other.last_row
            self.given = _outermost(np.r_[self.given, other.given])

    def refuse_strays(self, dated: bool) -> None:
        """Refuse a few new times that a long pause parts from all the others."""
        walls = np.union1d(self.accepted, self.given)
        for row, side, sign, shortest in (
            (self.last_row, "after", -1, WRONG_MONTH if len(walls) > FEW_TIMES else WRONG_YEAR),
            (self.first_row, "before", 1, WRONG_YEAR),
        ):
            inwards = walls[::sign][:OUTER_TIMES]
            known = np.isin(inwards, self.accepted)
            new = int(known.argmax()) if known.any() else len(inwards)
            gaps = abs(np.diff(inwards.astype(float)))
            if pause := _stray_pause(gaps, new, dated, shortest * dated):
                far = f"{pause / DAY:,.0f} days" if dated else "far"
                raise InputError(
                    f"{row} has a target, and lies {far} {side} the others. Mend the time if it is "
                    "mistyped, or pass `allow_gap=True` if the pause is real."
                )


def _outermost(walls: Ints) -> Ints:
    walls = np.sort(walls, kind="stable")  # one pass, where they come in order
    walls = np.r_[walls[:1], walls[1:][walls[1:] != walls[:-1]]]
    return walls if len(walls) <= 2 * OUTER_TIMES else np.r_[walls[:OUTER_TIMES], walls[-OUTER_TIMES:]]


def _stray_pause(gaps: np.ndarray, new: int, dated: bool, shortest: int) -> float:
    """How far a few `new` times at one end lie from the rest, or 0. `gaps` run from that end inwards."""
    for strays in 1 + np.flatnonzero(gaps[: min(new, len(gaps) // 2)] >= shortest):
        pause, inner = gaps[strays - 1], np.sort(gaps[strays:])
        usual, long = inner[(len(inner) - 1) // 2], inner[int(0.95 * (len(inner) - 1))]
        if (
            pause >= max(usual * (DATED_STEPS if dated else COUNTED_STEPS), OVER_OTHER_PAUSES * long)
            and strays <= 1 + pause / usual / STEPS_PER_STRAY
        ):
            return float(gaps[:strays].sum())
    return 0.0


@dataclass(frozen=True)
class Overlap:
    """How an input stands to the state."""

    behind: str | None = None  # names the keys whose rows meet learned ones, and end before their last target
    advanced: bool = False  # some key has a target after its last
    repeats: bool = False  # some rows are as they were learned
    teaches: bool = False  # some target is new, late or corrected
    corrects: bool = False
    inputs_ago: int = 0  # 1 if the last run had this very input, 2 if the one before; 0 if none had

    def __or__(self, other: "Overlap") -> "Overlap":
        """Of two sets of keys together."""
        return Overlap(
            other.behind if self.behind is None else self.behind,
            self.advanced or other.advanced,
            self.repeats or other.repeats,
            self.teaches or other.teaches,
            self.corrects or other.corrects,
            max(self.inputs_ago, other.inputs_ago),
        )

    def refuse_stale(self) -> None:
        """An old export would undo corrections, or pass for today's. A file of corrections alone is none."""
        advice = "Give the latest one, or pass `allow_older=True` to take these rows."
        if self.inputs_ago > 1 and self.corrects:
            raise InputError(
                "An earlier run had this input, and it would undo later corrections, so it looks like an "
                f"old export. {advice}"
            )
        if self.behind is None or self.advanced or self.inputs_ago == 1:
            return
        if self.repeats or not self.teaches:
            raise InputError(
                f"The input{f' of {self.behind}' * bool(self.behind)} ends before the last target that the "
                f"state has learned, so it looks like an old export. {advice}"
            )


def inputs_ago(digest: int, earlier: Sequence[int]) -> int:
    return list(earlier)[::-1].index(digest) + 1 if digest in earlier else 0


def with_input(digest: int, earlier: Sequence[int]) -> tuple[int, ...]:
    """The digests of the latest inputs, oldest first."""
    return tuple(earlier) if inputs_ago(digest, earlier) == 1 else (*earlier[-INPUTS_KEPT:], digest)
