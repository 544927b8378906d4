"""What every model shares: how tables of rows reach its core, and its state as a whole."""

import copy
import functools
import inspect
import numbers
import threading
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Array, StrPath
from driftline.cores.protocols import Core
from driftline.cores.view import ModelView
from driftline.models import inputs, saving
from driftline.models.columns import Columns
from driftline.models.inputs import Table
from driftline.runtime.memory import model_bytes
from driftline.runtime.runner import Runner
from driftline.runtime.stream import FORECAST, LEARN, Pass
from driftline.state import checkpoint, codec, format1

MOST_DELAY = 1_000_000
MOST_BYTES = 4 * 2**30  # of one model's state
CHUNK_CELLS = 2**16  # compiled code ignores Ctrl-C, so it gets this much at a time

Snapshot = tuple[dict[str, Any], codec.Parts]  # what the core does not know, and what it does


class Model:
    """Calls on one model are safe from any thread: each runs alone, and sees whole calls before it."""

    _most_columns: ClassVar[int] = 1_000_000
    _transient: ClassVar[tuple[str, ...]] = ("_lock", "_runner", "_columns", "_started", "_text")
    _lock: threading.RLock
    _runner: Runner

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        model = super().__new__(cls)
        model._lock = threading.RLock()
        model._reset()
        return model

    def save(self, path: StrPath) -> None:
        """Write the whole model to one file for `driftline.load`. An older file survives any failure."""
        saving.save(path, self._kind(), self._parameters(), *self._snapshot())

    @property
    def n_rows_(self) -> int:
        """Rows offered for learning."""
        return self._count("rows")

    @property
    def n_learned_(self) -> int:
        """Rows learned. With a delay, the last ones are still waiting."""
        return self._count("learned")

    @property
    def n_unlearned_(self) -> int:
        """Rows that taught nothing, for want of a label or a weight."""
        return self._count("unlearned")

    @property
    def n_missing_(self) -> int:
        """Missing cells in the rows offered."""
        return self._count("missing")

    def _count(self, name: str) -> int:
        return self._runner.count(name) if self._started else 0

    # What each model defines.

    def _new_core(self, features: int) -> Core:
        raise NotImplementedError

    def _outputs(self) -> int:
        return 1

    def _labels(self, y: Any, weights: Array) -> Array:
        return inputs.floats(y, "y", len(weights))

    def _results(self, out: Array) -> Array:
        return out[:, 0]

    def _uses_unseen_columns(self) -> bool:
        """Whether a column bears on a prediction before anything is learned about it."""
        return False

    # Rows.

    def _table(self, X: Any) -> Table:
        return inputs.table(X)

    def _run(self, table: Table, y: Any, sample_weight: Any, delay: int) -> Array:
        if not isinstance(delay, numbers.Integral) or not 0 <= delay <= MOST_DELAY:
            raise InputError(f"delay must be a whole number of rows from 0 to {MOST_DELAY:,}, not {delay!r}")
        weights = inputs.sample_weights(sample_weight, table.values.shape[0])
        with self._lock:
            unseen = self._unseen(table)
            self._check_size(len(self._columns) + len(unseen), delay)
            labels = self._labels(y, weights)
            if not len(labels):
                return self._results(np.empty((0, self._outputs())))
            return self._results(self._learn_rows(table, unseen, labels, weights, int(delay)))

    def _learn_rows(
        self, table: Table, unseen: list[Hashable], labels: Array, weights: Array, delay: int
    ) -> Array:
        self._join(unseen)
        if delay != self._runner.delay:
            self._runner.set_delay(delay)
        return self._feed(table, labels, weights)

    def _predict(self, table: Table) -> Array:
        """The core's outputs for each row, leaving the model as it is."""
        with self._lock:
            model, unseen = self, self._unseen(table)
            if not self._started or (unseen and self._uses_unseen_columns()):
                model = copy.copy(self)
                model._join(unseen)
            return model._feed(table, None, np.ones(1))

    def _feed(self, table: Table, labels: Array | None, weights: Array) -> Array:
        runner, rows = self._runner, table.values.shape[0]
        out = np.empty((rows, runner.outputs))
        size = CHUNK_CELLS // ((len(self._columns) + 1) * runner.outputs) + 16
        for start in range(0, rows, size):
            chunk = slice(start, start + size)
            X = self._columns.arranged(table.dense(chunk), table.names)
            if labels is None:
                runner.step(runner.predicting, Pass(X, weights, weights, out[chunk], FORECAST))
            else:
                if self._columns.blank:
                    self._columns.note(X)
                runner.step(runner.learning, Pass(X, labels[chunk], weights[chunk], out[chunk], LEARN))
        return out

    # Columns and room.

    def _reset(self) -> None:
        self._started, self._columns = False, Columns()
        vars(self).pop("_runner", None)

    def _unseen(self, table: Table) -> list[Hashable]:
        if table.names is not None:
            return self._columns.unseen(table.names)
        width, known = table.values.shape[1], len(self._columns)
        if not self._started:
            self._check_size(width, 0)
            return list(range(width))
        if width != known:
            raise InputError(
                f"X has {width} features, but {self._kind()} is expecting {known} features as input"
            )
        return []

    def _join(self, unseen: list[Hashable]) -> None:
        """Take in new columns, and make room for them and for every output."""
        width = len(self._columns) + len(unseen)
        if not self._started:
            self._check_size(width, 0)
            self._runner, self._started = Runner(self._new_core(width)), True
        elif width > self._runner.capacity or self._outputs() > self._runner.outputs:
            self._check_size(width, self._runner.delay)
            self._grow(width)
        if unseen:
            self._columns.add(unseen)
            self._runner.bind(self._columns.row)

    def _grow(self, width: int) -> None:
        # Spare room keeps a long run of new names from copying the state each time.
        capacity = self._runner.capacity
        self._runner.grow(self._new_core(capacity if width <= capacity else width + width // 16))

    def _check_size(self, width: int, delay: int, outputs: int = 0) -> None:
        if width > self._most_columns:
            raise InputError(f"{self._kind()} takes up to {self._most_columns:,} columns, not {width:,}")
        outputs = outputs or self._outputs()
        size = model_bytes(width, outputs, delay)
        if size > MOST_BYTES:
            raise InputError(
                f"{width:,} columns, {outputs:,} outputs and a delay of {delay:,} rows would take "
                f"{size / 2**30:.1f} GiB; the limit for one model is {MOST_BYTES // 2**30} GiB"
            )

    def _check_started(self, attribute: str) -> None:
        if not self._started:
            raise AttributeError(f"this {self._kind()} has seen no rows yet, so it has no {attribute}")

    def _coefficients(self, attribute: str) -> Array:
        """A row per output: the intercept, then a weight per column."""
        with self._lock:
            return self._view(attribute).coefficients()[:, : len(self._columns) + 1]

    def _view(self, attribute: str) -> ModelView:
        self._check_started(attribute)
        return ModelView(self._runner.core, self._runner.stream.counts)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns' names, in the order of the coefficients."""
        names = self._input_names()
        if not names or isinstance(names, range) or names == tuple(range(len(names))):
            raise AttributeError(
                f"this {self._kind()} has seen no named columns, so it has no feature_names_in_"
            )
        return np.fromiter(names, object, len(names))

    @property
    def n_features_in_(self) -> int:
        self._check_started("n_features_in_")
        return len(self._input_names())

    def _input_names(self) -> Sequence[Hashable]:
        return self._columns.names

    # State.

    @classmethod
    @functools.cache
    def _kind(cls) -> str:
        return next(base.__name__ for base in cls.__mro__ if base.__name__ in saving.KINDS)

    def _parameters(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in list(inspect.signature(type(self).__init__).parameters)[1:]
        }

    def _snapshot(self) -> Snapshot:
        with self._lock:
            if not self._started:
                return {}, {}
            facts = {"names": self._columns.names, "delay": self._runner.delay}
            return facts, self._runner.export(self._new_core(len(self._columns)))

    def _restore(self, facts: dict[str, Any], parts: codec.Parts) -> None:
        if parts:
            capacity = max(facts.get("capacity", 0), len(facts["names"]))  # format 1 kept spare room
            self._check_size(capacity - capacity // 17, facts["delay"])
            self._runner = Runner(self._new_core(capacity), facts["delay"])
            self._runner.restore(parts)
            self._started, self._columns = True, Columns(facts["names"])
            self._runner.bind(self._columns.row)

    def __getstate__(self) -> tuple[dict[str, Any], checkpoint.Stored]:
        attributes = {name: value for name, value in vars(self).items() if name not in self._transient}
        return attributes, checkpoint.stored(*self._snapshot())

    def __setstate__(self, state: tuple[dict[str, Any], checkpoint.Stored]) -> None:
        attributes, (facts, arrays) = state
        vars(self).update(attributes)
        if "parts" in facts:
            self._restore(facts, codec.unflattened(facts["parts"], arrays))
        else:
            self._restore(facts, format1.model_parts(self._kind(), arrays))

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value!r}" for name, value in self._parameters().items())
        return f"{self._kind()}({parameters})"
