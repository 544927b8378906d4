"""The verbs that take one row at a time."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftline._base.errors import InputError
from driftline._base.typing import Array
from driftline.models import inputs
from driftline.models.base import Model
from driftline.models.columns import one_row
from driftline.runtime.runner import RawTicket, SavedTicket
from driftline.state import codec, format1

Record = RawTicket | SavedTicket
SparseRow = tuple[bytes, bytes, int]  # a row's numbers and tokens, and how many of its cells were missing


@dataclass(eq=False)
class Ticket:
    """A forecast that waits for its label. Hand it back to `resolve`; the model keeps no copy."""

    value: Any
    _record: Record | None = field(repr=False)
    _kind: str = field(repr=False)
    _names: tuple[Hashable, ...] = field(repr=False)
    _sparse: SparseRow | None = field(default=None, repr=False)
    _outside: Any = field(default=None, repr=False)  # what any outside experts forecast

    def __getstate__(self) -> dict[str, Any]:
        if self._record is None:
            return vars(self)
        saved = self._record.saved()
        return vars(self) | {"_record": (codec.flattened(saved.parts), saved.issued, saved.missing)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if state["_record"] is not None:
            held, issued, missing = state["_record"]
            parts = codec.unflattened(*held) if len(held) == 2 else format1.ticket_parts(self._kind, held)
            self._record = SavedTicket(parts, issued, missing)


class RowWise(Model):
    experts: Sequence[Any] | None = None
    _spare = 0  # labels that the core is sure to have room for

    def predict_one(self, x: Any) -> Any:
        """Predict one row, a dict or a 1-d array, and leave the model as it is."""
        with self._lock:
            return self._result(self._outputs_for(x))

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        """Learn one row, at sample weight `w`."""
        with self._lock:
            label, weight = self._label(y), w if w == 1.0 else inputs.sample_weight(w)
            if self.experts:
                return self.resolve(self.forecast(x), y, w)
            if not (self._started and self._columns.take_usual(x)):
                self._take_labelled(x, label, weight)
            if self._columns.blank:
                self._columns.note(self._columns.row)
            self._stage(label, weight)
            runner = self._runner
            runner.step(runner.learning, runner.both)

    def forecast(self, x: Any) -> Ticket:
        """Predict one row whose label will come later. The prediction is the ticket's `value`."""
        with self._lock:
            columns = self._columns
            sparse = None if self._started and columns.take_usual(x) else self._take_for_ticket(x)
            if columns.blank:
                columns.note(columns.row)
            runner = self._runner
            record = runner.forecast()
            ticket = Ticket(self._ticket_value(runner.out), record, self._kind(), columns.names, sparse)
            if self.experts:
                self._consult(x, ticket)
            return ticket

    def resolve(self, ticket: Ticket, y: Any, w: float = 1.0) -> None:
        """Learn a ticket's label, judging the prediction that was really made. Any order will do."""
        with self._lock:
            record = self._accepted(ticket)
            self._stage(self._label(y), w if w == 1.0 else inputs.sample_weight(w))
            if self.experts:
                self._teach(ticket, self._runner.label.item(), self._runner.weight.item())
            if not self._columns.is_plain:
                record = self._resolve_sparse(ticket._sparse, record)
            self._runner.resolve(record)
            ticket._record = ticket._sparse = ticket._outside = None

    def _label(self, y: Any) -> Any:
        return y if type(y) is float else inputs.number(y, "y")

    def _one_row(self, x: Any) -> inputs.Table:
        return one_row(x)

    def _result(self, out: Array) -> Any:
        return out.item(0)

    def _ticket_value(self, out: Array) -> Any:
        return self._result(out)

    def _stage(self, label: Any, weight: float) -> None:
        """Put a label where the kernel reads it. Labels that were waiting out a delay come first."""
        if self._spare:
            self._spare -= 1
        else:
            self._make_room(1)
        runner = self._runner
        if runner.delay:
            runner.set_delay(0)
        labels, weights = runner.staged
        labels[0], weights[0] = label, weight

    def _make_room(self, rows: int) -> None:
        """For so many more labels, in a core that grows with them."""

    def _outputs_for(self, x: Any) -> Array:
        """The core's outputs for one row. The caller holds the lock."""
        if self.experts or not ((self._started and self._columns.take_usual(x)) or self._take_to_predict(x)):
            return self._predict(self._one_row(x))
        runner = self._runner
        runner.step(runner.learning, runner.peeking)
        return runner.out

    # Each of these puts a row that is not the usual one in the buffer.

    def _take_labelled(self, x: Any, label: Any, weight: float) -> None:
        self._take(self._one_row(x))

    def _take_for_ticket(self, x: Any) -> SparseRow | None:
        self._take(self._one_row(x))
        return None

    def _take_to_predict(self, x: Any) -> bool:
        """False if it cannot."""
        return False

    def _take(self, table: inputs.Table) -> None:
        self._join(self._unseen(table))
        self._columns.row[:] = self._columns.arranged(table.dense(slice(1)), table.names)

    def _resolve_sparse(self, row: SparseRow | None, record: Record) -> Record:
        raise NotImplementedError

    def _consult(self, x: Any, ticket: Ticket) -> None:
        raise NotImplementedError

    def _teach(self, ticket: Ticket, label: float, weight: float) -> None:
        raise NotImplementedError

    def _accepted(self, ticket: Ticket) -> Record:
        if not isinstance(ticket, Ticket):
            raise InputError(f"resolve takes the ticket that forecast returned, not {type(ticket).__name__}")
        record = ticket._record
        if type(record) is RawTicket and self._started and record.layout is self._runner.layout:
            return record
        if record is None:
            raise InputError("this ticket has been resolved already")
        names, known = ticket._names, self._columns.names
        if not (
            self._started
            and ticket._kind == self._kind()
            and (names is known or names == known[: len(names)])
            and 0 <= record.issued <= self.n_learned_
            and record.outputs() <= self._runner.outputs
        ):
            raise InputError("this ticket comes from another model, or from a later state of this one")
        return record
