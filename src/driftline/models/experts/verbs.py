"""How a model's verbs reach its outside experts."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import HUGE, Array, StrPath
from driftline.cores.robust.weights import LIGHTEST
from driftline.models import saving
from driftline.models.experts.members import Example, Row, check_experts
from driftline.models.experts.pool import Pool
from driftline.models.experts.scoring import Scoring
from driftline.models.inputs import Table
from driftline.models.rowwise import Ticket
from driftline.models.text import TakesText

CHUNK_ROWS = 4096
MOST_COLUMNS = 10_000


class TakesExperts(TakesText):
    _pool: Pool | None = None

    # What each model defines.

    def _scoring(self) -> Scoring:
        raise NotImplementedError

    def _own_forecasts(self, out: Array) -> list[Any]:
        return out[:, 0].tolist()

    def _as_outputs(self, forecast: Any) -> list[float]:
        return [forecast]

    def _user_label(self, label: float) -> Any:
        return label

    @property
    def expert_weights_(self) -> Array:
        """The trust that each of `experts` has now, over all its copies. The rest is the model's own."""
        with self._lock:
            self._check_started("expert_weights_")
            return np.array(self._experts().shares() if self.experts else [])

    def save(self, path: StrPath) -> None:
        """Write the model to one file for `driftline.load`. An older file survives any failure.

        Of `experts`, the file holds the latest rows, which they learn again when they are passed to `load`.
        """
        with self._lock:
            facts, parts = self._snapshot()
            if self.experts:
                facts = facts | {"experts": self._experts().facts()}
            saving.save(path, self._kind(), self._parameters() | {"experts": None}, facts, parts)

    def _rejoin(self, experts: Sequence[Any] | None, facts: Sequence[Any] | None) -> None:
        """After loading."""
        if facts and (experts is None or len(experts) not in (0, facts[0])):
            raise InputError(
                f"This model was saved with {facts[0]} outside expert(s), which a file cannot hold. Pass the "
                "same again as `experts`, or `experts=[]` to go on without."
            )
        self.experts = experts
        if facts and experts:
            self._experts().restore(facts)

    def _experts(self) -> Pool:
        if self._pool is None or len(self._pool.experts) != len(self.experts or ()):
            scoring = self._scoring()
            self._pool = Pool(check_experts(self.experts, scoring.classifies), scoring)
        return self._pool

    def _reset(self) -> None:
        super()._reset()
        self._pool = None

    def _unseen(self, table: Table) -> list[Hashable]:
        if self.experts:
            self._experts()
            if table.values.shape[1] > MOST_COLUMNS:
                raise InputError(
                    f"`experts` take up to {MOST_COLUMNS:,} columns, not {table.values.shape[1]:,}."
                )
        return super()._unseen(table)

    def _learn_rows(
        self, table: Table, unseen: list[Hashable], labels: Array, weights: Array, delay: int
    ) -> Array:
        out = super()._learn_rows(table, unseen, labels, weights, delay)
        return self._mix(table, out, labels, weights, delay) if self.experts else out

    def _predict(self, table: Table) -> Array:
        with self._lock:
            out = super()._predict(table)
            return (
                self._mix(table, out, np.zeros(0), np.zeros(0), 0) if self.experts and self._started else out
            )

    def _mix(self, table: Table, out: Array, labels: Array, weights: Array, delay: int) -> Array:
        for start in range(0, len(out), CHUNK_ROWS):
            part = slice(start, min(start + CHUNK_ROWS, len(out)))
            rows = self._rows(table.rows(part))
            examples = list(map(self._example, rows, labels[part].tolist(), weights[part].tolist()))
            issued = self._experts().run(rows, self._own_forecasts(out[part]), examples, delay)
            out[part] = [self._as_outputs(one.mixed) for one in issued]
        return out

    def _consult(self, x: Any, ticket: Ticket) -> None:
        rows, out = self._rows(self._one_row(x)), self._runner.out
        ticket._outside = self._experts().run(rows, self._own_forecasts(out))[0]
        ticket.value = self._ticket_value(np.array([self._as_outputs(ticket._outside.mixed)]))

    def _teach(self, ticket: Ticket, label: float, weight: float) -> None:
        self._experts().catch_up(0)
        if ticket._outside is not None:
            self._experts().learn(ticket._outside, self._example(ticket._outside.row, label, weight))

    def _example(self, row: Row, label: float, weight: float) -> Example | None:
        return (
            Example(row, self._user_label(label), weight) if abs(label) < HUGE and weight > LIGHTEST else None
        )

    def _rows(self, table: Table) -> list[Row]:
        names = self._input_names() if table.names is None else table.names
        rows: list[Row] = [
            {name: cell for name, cell in zip(names, cells) if abs(cell) < HUGE}
            for cells in table.dense(slice(None)).tolist()
        ]
        for place, texts in (table.texts or {}).items():
            for row, text in zip(rows, texts):
                if text:
                    row[names[place]] = text
        return rows
