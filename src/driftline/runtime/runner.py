"""One model: a compiled stream with the buffers, growth and queue changes that only Python can give it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from driftline._base.typing import Array
from driftline.cores.protocols import Core
from driftline.cores.tickets import Tickets
from driftline.jit import compiled, pinned
from driftline.runtime.stream import ADVANCE, COUNT, FORECAST, LEARN, Pass, Stream, run_rows
from driftline.state import codec
from driftline.state.tree import Packed, arrays, as_one_key, transplant

Kind = TypeVar("Kind", bound=Core)


@dataclass(slots=True)
class SavedTicket:
    """A forecast in the form that outlives its model's layout."""

    parts: codec.Parts
    issued: int  # the labels learned before it
    missing: int  # cells of its row

    def outputs(self) -> int:
        return self.parts["tickets"].arrays["value"].size

    def saved(self) -> "SavedTicket":
        return self


@dataclass(slots=True)
class RawTicket:
    """The same, as a copy of its bytes, which is far quicker."""

    layout: Packed[Tickets]
    lanes: tuple[str, ...]
    block: bytes
    issued: int
    missing: int

    def outputs(self) -> int:
        return self.layout.tree.value.size

    def saved(self) -> SavedTicket:
        parts = codec.export(self.layout.views(np.frombuffer(self.block)[None]), self.lanes)
        return SavedTicket(parts, self.issued, self.missing)


class Runner(Generic[Kind]):
    """`step(learning or predicting, Pass(...))` is the one loop behind every verb."""

    def __init__(self, core: Kind, delay: int = 0) -> None:
        self.row = np.zeros((1, 0))
        self._adopt(Packed(core).tree, delay)

    def _adopt(self, core: Kind, delay: int) -> None:
        self.core, self.delay, self._lanes = core, delay, tuple(core.lane_names())
        self.stream, self._queue = _stream(core, delay)
        # Predicting through the probe leaves the stream as it is. Its queue is the layout of raw tickets.
        self._probe, self.layout = _stream(core, 0)
        self.learning, self.predicting = pinned(self.stream), pinned(self._probe)
        self.capacity, self.outputs = self.stream.queue.x.shape[1], self.stream.queue.value.shape[1]
        self.label, self.weight, self.out = np.zeros(1), np.ones(1), np.zeros((1, self.outputs))
        # Memory views are quicker to read and write through than arrays.
        self._learned: Any = self.stream.counts["learned"].data
        self._probe_missing: Any = self._probe.counts["missing"].data
        self._queue_bytes, self._probe_bytes = (
            q.block.view(np.uint8).data for q in (self._queue, self.layout)
        )
        self._issued = self.stream.issued.data
        self.staged: Any = self.label.data, self.weight.data
        self.bind(self.row)
        self.step: Callable[[Stream, Pass], None] = self._first_step

    def bind(self, row: Array) -> None:
        """Make `row` the buffer of the one-row passes, which are pinned."""
        self.row, self._one_row = row, Pass(row, self.label, self.weight, self.out, 0)
        self.peeking, self.forecasting, self.advancing, self.both = (
            pinned(self._one_row._replace(steps=steps))
            for steps in (FORECAST, FORECAST | COUNT, ADVANCE, LEARN)
        )

    def _first_step(self, stream: Stream, rows: Pass) -> None:
        """Compiles on first use, and gives way to the compiled loop."""
        self.step = compiled(run_rows, self.stream, self._one_row)
        self.step(stream, rows)

    def count(self, name: str) -> int:
        return self.stream.counts[name].item()

    def grow(self, new_core: Kind) -> None:
        old = self.stream
        self._adopt(Packed(new_core).tree, self.delay)
        transplant(old, self.stream)
        self.stream.issued[self.stream.next_slot[0]] = 0  # the smaller core's forecast is not this one's

    def set_delay(self, delay: int) -> None:
        """Carry the waiting labels into a queue of another length, learning those now overdue."""
        old, waiting = self.stream, min(self.count("rows"), self.delay)
        self._adopt(self.core, delay)
        counts = self.stream.counts
        counts[:], self.stream.scale.sums[:] = old.counts, old.scale.sums
        counts["rows"] -= waiting
        for age in range(waiting, 0, -1):
            source, target = old.next_slot[0] - age, self.stream.next_slot[0]
            for ring, new in zip(
                arrays((old.queue, old.issued)), arrays((self.stream.queue, self.stream.issued))
            ):
                new[target] = ring[source]
            self.label[0], self.weight[0] = old.labels[source], old.weights[source]
            self.step(self.learning, self.advancing)
        counts["unlearned"] = old.counts["unlearned"]

    def forecast(self) -> RawTicket:
        """Predict `row` into `out`."""
        missing = self._probe_missing
        missing[0] = 0
        self.step(self.predicting, self.forecasting)
        return RawTicket(self.layout, self._lanes, self._probe_bytes.tobytes(), self._learned[0], missing[0])

    def resolve(self, ticket: RawTicket | SavedTicket) -> None:
        """Learn `label` and `weight`, with no delay set. The ticket may date from another size of core."""
        if type(ticket) is RawTicket and ticket.layout is self.layout:
            self._queue_bytes[:] = ticket.block
        else:
            blank = self.core.tickets(1)
            codec.restore(as_one_key(blank), ticket.saved().parts, self._lanes, resized=True)
            transplant(blank, self.stream.queue)
        self._issued[0] = ticket.issued
        if ticket.missing:
            self.stream.counts["missing"] += ticket.missing
        self.step(self.learning, self.advancing)

    def export(self, exact_core: Kind) -> codec.Parts:
        """A copy of the state, made in a new core that has no room to spare."""
        return codec.export(as_one_key(transplant(self.stream, Stream.new(exact_core, self.delay))))

    def restore(self, parts: codec.Parts) -> None:
        codec.restore(as_one_key(self.stream), parts)


def _stream(core: Core, delay: int) -> tuple[Stream, Packed[Tickets]]:
    stream = Stream.new(core, delay)
    queue = Packed(stream.queue)
    return stream._replace(queue=queue.tree), queue
