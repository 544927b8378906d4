"""The path that every row takes through every model: forecast now, learn when the label is due."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftline._base.typing import HUGE, Array, Ints
from driftline.cores.protocols import Core
from driftline.cores.robust.weights import LIGHTEST, WeightScale, in_rows
from driftline.cores.tickets import Tickets, TicketView
from driftline.jit import part
from driftline.state.codec import Roles, State, saved
from driftline.state.tree import arrays, mapped, scalars

FORECAST, COUNT, ADVANCE = 1, 2, 4  # flags
LEARN = FORECAST | COUNT | ADVANCE


@saved("stream")
@part
class Stream(NamedTuple):
    """A core, and the rows whose labels it may not see yet."""

    core: Core
    queue: Tickets  # this and the next three: rings of delay + 1 slots
    labels: Array
    weights: Array  # 0 where a slot holds nothing to learn
    issued: Ints  # how many labels had been learned when each ticket was made
    next_slot: Ints
    counts: np.ndarray
    scale: WeightScale

    @staticmethod
    def new(core: Core, delay: int = 0) -> "Stream":
        labels, weights = np.zeros((2, delay + 1))
        issued, next_slot = np.zeros(delay + 1, np.int64), np.zeros(1, np.int64)
        counts = scalars(rows=0, learned=0, unlearned=0, missing=0)
        return Stream(
            core, core.tickets(delay + 1), labels, weights, issued, next_slot, counts, WeightScale.new()
        )

    def next_ticket(self) -> TicketView:
        """The coming row's ticket. Fill in `x`, have the core forecast it, then call `advance`."""
        slot = self.next_slot[0]
        self.issued[slot] = self.counts[0]["learned"]
        return self.queue.at(slot)

    def has_fresh_ticket(self) -> bool:
        """Whether the coming row's ticket still holds a forecast by the core as it now is."""
        return len(self.issued) == 1 and self.issued[0] == self.counts[0]["learned"] > 0

    def advance(self, y: float, weight: float) -> None:
        """Queue the label of the row just forecast, and learn the one that has now fallen due."""
        size, slot, counts = len(self.labels), self.next_slot[0], self.counts[0]
        teaches = abs(y) < HUGE and weight > LIGHTEST
        self.labels[slot], self.weights[slot] = (y, min(weight, HUGE)) if teaches else (0.0, 0.0)
        counts["unlearned"] += not teaches
        counts["rows"] += 1
        self.next_slot[0] = due = slot + 1 if slot + 1 < size else 0
        if self.weights[due] > 0:
            row, delay = counts["rows"] - size, counts["learned"] - self.issued[due]
            rows = in_rows(self.weights[due], self.scale.sums[0], counts["learned"] + 1)
            self.core.learn(self.queue.at(due), self.labels[due], rows, row, delay)
            counts["learned"] += 1
            self.weights[due] = 0.0

    def uncount(self) -> None:
        """The blank row just advanced stood for a step without one, so it has no number."""
        self.counts[0]["rows"] -= 1
        self.counts[0]["unlearned"] -= 1

    # Python only.

    def settle(self) -> None:
        """Turn the rings so that the free slot is first, and the waiting rows follow it, oldest first."""
        for turn in set(np.unique(self.next_slot).tolist()) - {0}:
            keys = self.next_slot[:, 0] == turn
            for ring in arrays((self.queue, self.labels, self.weights, self.issued)):
                ring[keys] = np.roll(ring[keys], -turn, axis=1)
        self.next_slot[:] = 0

    def state(self) -> State:
        waiting = {name: getattr(self, name)[:, 1:] for name in ("labels", "weights", "issued")}
        return waiting | {name: self.counts[name] for name in ("rows", "learned", "unlearned", "missing")}

    def roles(self) -> Roles:
        return ("", self.core), ("", self.scale), ("", mapped(lambda ring: ring[:, 1:], self.queue))

    def lane_names(self) -> Sequence[str]:
        return self.core.lane_names()

    def is_sound(self) -> bool:
        rows, learned = self.counts["rows"], self.counts["learned"]
        ordered = (self.issued >= 0) & (self.issued <= learned) & (learned <= rows) & (rows < 2**61)
        return bool(ordered.all()) and self.core.accepts(self.labels[self.weights > 0])


def teaching_weights(y: Array, weights: Array) -> Array:
    """The weights with which `advance` would learn these labels."""
    return np.where((np.abs(y) < HUGE) & (weights > LIGHTEST), np.minimum(weights, HUGE), 0.0)


@part
class Pass(NamedTuple):
    """`steps` for each row of X: FORECAST it into `out`, COUNT its blanks, ADVANCE with its label."""

    X: Array
    y: Array
    weights: Array
    out: Array
    steps: int


def run_rows(stream: Stream, rows: Pass) -> None:
    X, y, weights, out, steps = rows
    for t in range(len(X)):
        if steps & FORECAST:
            # `learn_one` mostly follows `predict_one` of the same row, whose forecast then serves again.
            stale, missing = not stream.has_fresh_ticket(), 0
            ticket = stream.next_ticket()
            for j in range(X.shape[1]):
                stale |= ticket.x[j] != X[t, j]
                ticket.x[j] = X[t, j]
                missing += not abs(X[t, j]) < HUGE
            stream.counts[0]["missing"] += missing if steps & COUNT else 0
            if stale:
                stream.core.forecast(ticket)
            for k in range(out.shape[1]):
                out[t, k] = ticket.value[k]
        if steps & ADVANCE:
            stream.advance(y[t], weights[t])
