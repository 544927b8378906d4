"""Text, ids and wide sparse rows, which a sparse learner turns into a few features for the model's core."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import HUGE, Array
from driftline.cores.robust.weights import LIGHTEST
from driftline.features.sparse.kernel import ADVANCE, OPEN_SLOTS, PREDICT
from driftline.features.sparse.rows import Rows
from driftline.features.sparse.saving import columns_in
from driftline.features.sparse.tokens import KINDS, TOKEN, Tokens
from driftline.models import cells, inputs
from driftline.models.base import Snapshot
from driftline.models.columns import one_row
from driftline.models.inputs import Table
from driftline.models.rowwise import Record, SparseRow
from driftline.models.text_state import OneRow, TextState, slot_name
from driftline.models.tracing import Traceable
from driftline.runtime.sparse import SparseLearner
from driftline.runtime.stream import teaching_weights
from driftline.state.codec import Parts

NARROW = 1024  # a sparse matrix with no more columns than this is taken as a dense one
WIDEST = 2**32
CHUNK_ROWS = 8192
PROBE = 1e-100  # an entry that no limit binds


class TakesText(Traceable):
    _text: TextState | None

    def _class_count(self) -> int:
        """0 if the label is a number."""
        return 0

    def _table(self, X: Any) -> Table:
        return inputs.table(X, text=True)

    def _one_row(self, x: Any) -> Table:
        return one_row(x, text=True)

    # Columns.

    def _reset(self) -> None:
        super()._reset()
        self._text = None

    def _input_names(self) -> Sequence[Hashable]:
        if self._text is None:
            return self._columns.names
        if self._text.matrix_width:
            return range(self._text.matrix_width)
        return tuple(self._columns.names[place] for place in self._input_places(self._text))

    def _input_places(self, text: TextState) -> list[int]:
        return sorted(set(range(len(self._columns))).difference(text.slot_places))

    def _is_wide(self, table: Table) -> bool:
        if self._started:
            return self._text is not None and self._text.matrix_width > 0
        return inputs.is_sparse(table.values) and table.values.shape[1] > NARROW

    def _unseen(self, table: Table) -> list[Hashable]:
        text, width = self._text, table.values.shape[1]
        if self._is_wide(table) and table.names:
            raise InputError("this model began with a sparse matrix, so it takes no named columns")
        if text is not None and table.names is None and width != (known := self.n_features_in_):
            raise InputError(
                f"X has {width} features, but {self._kind()} is expecting {known} features as input"
            )
        if self._is_wide(table):
            if width > WIDEST:
                raise InputError(f"{self._kind()} takes up to {WIDEST:,} sparse columns, not {width:,}")
            return [] if self._started else [0]
        if text is not None and table.names is None:
            return []
        unseen = super()._unseen(table)
        if table.texts:
            self._new_text(table)
        return unseen

    def _new_text(self, table: Table) -> list[Hashable]:
        return cells.new_text_columns(table, self._columns, self._text.places if self._text else set())

    def _join(self, unseen: list[Hashable]) -> None:
        super()._join(unseen)
        if unseen and (text := self._text) is not None:
            text.row = None
        self._columns.blank.update(self._columns.places[name] for name in unseen if type(name) is not int)

    def _join_text(self, table: Table, names: int, fresh: list[Hashable]) -> TextState:
        """Take in the first so many of the table's names, of which any in `fresh` are text."""
        columns, wide = self._columns, self._is_wide(table)
        met = (table.names or ())[:names]
        self._join(self._unseen(table) if wide else columns.unseen(met))
        if self._text is None:
            learner = SparseLearner(self._class_count() > 0, len(columns))
            self._text, columns.is_plain = TextState(learner, set(), table.values.shape[1] * wide), False
        text, places = self._text, {columns.places[name] for name in fresh if name in met}
        if places - text.places:
            text.places, text.row = text.places | places, None
            columns.blank -= places
        text.learner.reserve(columns=self._input_places(text)[-1] + 1 if len(columns) else 0)
        return text

    def _join_slots(self, text: TextState) -> None:
        first, names = len(self._columns), range(len(text.slot_places), text.learner.slots().item())
        if names:
            super()._join([slot_name(slot) for slot in names])
            text.slot_places += range(first, len(self._columns))

    def _sparse_rows(self, text: TextState, table: Table, part: slice) -> tuple[Array, Tokens]:
        if text.matrix_width:
            return cells.matrix_rows(table, part)
        named = table if table.names is not None else table._replace(names=tuple(self._input_names()))
        return cells.named_rows(named, part, self._columns, text.places, text.learner.columns)

    # Tables.

    def _learn_rows(
        self, table: Table, unseen: list[Hashable], labels: Array, weights: Array, delay: int
    ) -> Array:
        fresh = self._new_text(table)
        if self._text is None and not fresh and not self._is_wide(table):
            return super()._learn_rows(table, unseen, labels, weights, delay)
        outs = []
        # Features join in the order that they would if the rows came one at a time.
        for part, names in cells.stretches(table, CHUNK_ROWS):
            text = self._join_text(table, names, fresh)
            text.learner.set_delay(delay)
            numbers, tokens = self._sparse_rows(text, table, part)
            y, weight = labels[part], weights[part]
            features = text.learner.run(Rows.new(numbers, tokens, y, teaching_weights(y, weight)))
            self._join_slots(text)
            missing = self.n_missing_ + text.missing(numbers, tokens)
            outs.append(
                super()._learn_rows(Table(text.arranged(features, len(self._columns))), [], y, weight, delay)
            )
            self._runner.stream.counts["missing"] = missing
        return np.concatenate(outs)

    def _predict(self, table: Table) -> Array:
        with self._lock:
            self._unseen(table)
            if self._text is None:
                if self._is_wide(table):
                    table = Table(np.full((table.values.shape[0], 1), np.nan))
                return super()._predict(table._replace(texts=None))
            outs, rows = [np.empty((0, self._runner.outputs))], table.values.shape[0]
            for start in range(0, rows, CHUNK_ROWS):
                features = self._features(
                    self._text, *self._sparse_rows(self._text, table, slice(start, start + CHUNK_ROWS))
                )
                outs.append(self._feed(Table(features), None, np.ones(1)))
            return np.concatenate(outs)

    def _features(self, text: TextState, numbers: Array, tokens: Tokens) -> Array:
        features = text.learner.run(Rows.new(numbers, tokens, *np.zeros((2, len(numbers)))), PREDICT)
        return text.arranged(features, len(self._columns))

    def _coefficients(self, attribute: str) -> Array:
        with self._lock:
            rows, text = super()._coefficients(attribute), self._text
            if text is None:
                return rows
            if not text.matrix_width or attribute == "intercept_":
                return rows[:, [0, *(place + 1 for place in self._input_places(text))]]
            weights = [rows[:, :1]]  # the features are linear in the matrix's entries
            for start in range(0, text.matrix_width, CHUNK_ROWS):
                some = np.arange(start, min(start + CHUNK_ROWS, text.matrix_width))
                tokens = Tokens.of_matrix(np.arange(len(some) + 1), some, np.full(len(some), PROBE))
                features = self._features(text, np.full((len(some), 1), np.nan), tokens)
                weights.append(rows[:, 1:] @ np.nan_to_num(features).T / PROBE)
            return np.hstack(weights)

    # One row.

    def _row(self, text: TextState, tokens: int = 0) -> OneRow:
        if text.row is None or tokens > text.row.room:
            text.row = OneRow(text, self._columns, 2 * tokens)
        return text.row

    def _take_sparse(self, x: Any) -> TextState | None:
        """Put x in the sparse learner's buffers; or in the core's, if the model needs no such learner."""
        if self._text is not None and self._row(self._text).take_usual(x):
            return self._text
        table = self._one_row(x)
        self._unseen(table)
        fresh = self._new_text(table)
        if self._text is None and not fresh and not self._is_wide(table):
            self._take(table)
            return None
        text = self._join_text(table, table.values.shape[1], fresh)
        numbers, tokens = self._sparse_rows(text, table, slice(0, 1))
        size = max(len(tokens.items), sum(len(texts[0]) + 2 for texts in (table.texts or {}).values()))
        self._row(text, size).take(numbers[0], tokens.items, text.missing(numbers, tokens))
        return text

    def _pass_on(self, text: TextState, features: Array) -> None:
        if text.learner.slots().item() > len(text.slot_places):
            self._join_slots(text)
        self._columns.row[:] = text.arranged(features, len(self._columns))

    def _staged_label(self, text: TextState) -> tuple[float, float]:
        y, weight = self._runner.label.item(), self._runner.weight.item()
        if text.learner.delay:
            text.learner.set_delay(0)
        if not (abs(y) < HUGE and weight > LIGHTEST):
            return y, 0.0
        if text.learner.classifies and y >= len(text.learner.scratch.outputs):
            text.learner.reserve(classes=int(y) + 1)
        return y, min(weight, HUGE)

    def _take_labelled(self, x: Any, label: Any, weight: float) -> None:
        if text := self._take_sparse(x):
            self._stage(label, weight)
            row = self._row(text)
            self._pass_on(text, row.run(ADVANCE, *self._staged_label(text)))
            absent = len([value for value in self._columns.row.tolist()[0] if not -HUGE < value < HUGE])
            if absent != row.missing:  # the core is about to count its own
                self._runner.stream.counts[0]["missing"] += row.missing - absent

    def _take_for_ticket(self, x: Any) -> SparseRow | None:
        if not (text := self._take_sparse(x)):
            return None
        row = self._row(text)
        self._pass_on(text, row.run(OPEN_SLOTS, 0.0, 1.0))
        return row.work.numbers.tobytes(), row.tokens().tobytes(), row.missing

    def _take_to_predict(self, x: Any) -> bool:
        if (text := self._text) is None or not (row := self._row(text)).take_usual(x):
            return False
        self._pass_on(text, row.run(PREDICT, 0.0, 0.0))
        return True

    def _resolve_sparse(self, row: SparseRow | None, record: Record) -> Record:
        assert self._text is not None
        label, past = self._staged_label(self._text), self._text.learner.keys.past[0, 0]
        if row is None:
            return record
        numbers, tokens = np.frombuffer(row[0]), np.frombuffer(row[1], TOKEN)
        columns = self._text.learner.columns
        if len(numbers) > columns or (tokens["source"].view(np.uint32) >= KINDS * columns).any():
            raise InputError("this ticket comes from another model")
        if past["rows"] or (len(tokens) and label[1]):
            past["rows"] += 1
            buffers = self._row(self._text, len(tokens))
            buffers.take(numbers, tokens, 0)
            buffers.run(ADVANCE, *label, predicted=True)
        return replace(record, missing=row[2])

    # State.

    def _snapshot(self) -> Snapshot:
        with self._lock:
            facts, parts = super()._snapshot()
            if self._columns.blank:
                facts["blank"] = sorted(self._columns.blank)
            if text := self._text:
                facts |= {"text": sorted(text.places), "matrix_width": text.matrix_width}
                parts |= text.learner.export(np.ones(1, bool))
            return facts, parts

    def _restore(self, facts: dict[str, Any], parts: Parts) -> None:
        super()._restore(facts, parts)
        columns, places = self._columns, range(len(self._columns))
        columns.blank = {places[place] for place in facts.get("blank", ())}
        if "text" in facts:
            learner = SparseLearner(self._class_count() > 0, columns_in(parts))
            learner.restore(parts, 1, self._class_count(), facts["delay"])
            text = TextState(
                learner,
                {range(learner.columns).index(place) for place in facts["text"]},
                int(facts["matrix_width"]),
            )
            text.slot_places = [columns.places[slot_name(slot)] for slot in range(learner.slots().item())]
            inputs_end = self._input_places(text)[-1] + 1 if len(columns) else 0
            if inputs_end != learner.columns or text.slot_places != sorted(text.slot_places):
                raise InputError("its columns do not fit its sparse learner")
            self._text, columns.is_plain = text, False
