"""What the regressor and the classifier share: scikit-learn's verbs, and telling what they are doing."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array, column_or_1d

from driftline._base.errors import InputError
from driftline._base.typing import Array, Ints
from driftline.cores.nonlinear.learner import room_for, saved_room
from driftline.cores.robust.weights import LIGHTEST
from driftline.models import inputs
from driftline.models.base import Snapshot
from driftline.models.experts.verbs import TakesExperts
from driftline.models.inputs import Table
from driftline.models.tracing import Note
from driftline.state.codec import Parts

LOOK_AHEAD = 250  # rows


class LinearModel(TakesExperts, BaseEstimator):
    coef_: Any
    intercept_: Any

    linear: bool = False  # for pickles from before there was a choice

    _transient = (*TakesExperts._transient, "_room", "_spare")
    __repr__ = BaseEstimator.__repr__

    def run(self, X: Any, y: Any, sample_weight: Any = None, *, delay: int = 0) -> Array:
        """Predict each row, then learn it, going on from the current state. Return the predictions.

        With `delay`, row t's label is learned after row t + delay has been predicted. The last labels wait
        in the model for the next call.
        """
        return self._run(self._table(X), y, sample_weight, delay)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows in order, going on from the current state."""
        self.run(X, y, sample_weight)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn the rows in order. Every row needs a label."""
        if y is None:
            raise InputError(f"{self._kind()} requires y to be passed, but the target y is None")
        table = _strict_table(X)
        y = column_or_1d(y, warn=True) if getattr(y, "ndim", 1) > 1 else y
        if not (inputs.sample_weights(sample_weight, table.values.shape[0]) > LIGHTEST).any():
            raise InputError("there is no row to learn: every sample weight is zero")
        if self._lacks_labels(y):
            raise InputError(
                "y contains NaN or infinity; run and partial_fit skip such rows, but fit does not"
            )
        fresh = type(self)(**self._parameters())
        fresh._run(table, y, sample_weight, 0)
        with self._lock:
            self.__dict__.update(fresh.__dict__, _lock=self._lock)
        return self

    @property
    def change_points_(self) -> Ints:
        """The rows, counted from 0, at which a younger expert decisively took over. The latest 100."""
        with self._lock:
            return self._view("change_points_").change_points() if self._started else np.zeros(0, np.int64)

    @property
    def expert_ages_(self) -> dict[int, float]:
        """The age in rows of each restarted expert, oldest first, and the trust that it has now."""
        with self._lock:
            return self._view("expert_ages_").expert_ages()

    @property
    def age_(self) -> float:
        """How many rows back the data still looks like the present: the experts' ages, weighted by trust."""
        return sum(age * trust for age, trust in self.expert_ages_.items())

    def _note(self) -> Note:
        return self.coef_, self.intercept_, self.expert_ages_, self.change_points_.tolist()

    # The network's replay buffer grows with the labels, so that a short stream pays nothing for it.

    def _reset(self) -> None:
        super()._reset()
        self._room = self._spare = 0  # the first is the buffer's rows

    def _room_needed(self, rows: int) -> int:
        if self.linear and not self._room:
            return 0
        return int(room_for(self._runner.core.learner.labels() + self._runner.delay + rows))

    def _make_room(self, rows: int) -> None:
        if self._spare < rows:
            if (room := self._room_needed(rows)) > self._room:
                self._room = room
                self._grow(len(self._columns))
            self._spare = rows + LOOK_AHEAD * (self._room_needed(rows + LOOK_AHEAD) <= self._room)
        self._spare -= rows

    def _feed(self, table: Table, labels: Array | None, weights: Array) -> Array:
        if labels is not None:
            if self._runner.delay:  # it may have grown
                self._spare = 0
            self._make_room(len(labels))
        return super()._feed(table, labels, weights)

    def _snapshot(self) -> Snapshot:
        with self._lock:
            room = self._room
            try:  # no spare room is saved
                self._room = min(room, self._room_needed(0)) if room else 0
                return super()._snapshot()
            finally:
                self._room = room

    def _restore(self, facts: dict[str, Any], parts: Parts) -> None:
        self._room = saved_room(parts)
        super()._restore(facts, parts)

    def _lacks_labels(self, y: Any) -> bool:
        return not np.isfinite(inputs.floats(y, "y")).all()

    def _fitted_outputs(self, X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {self._kind()} has learned nothing yet: call fit, partial_fit or run")
        table = _strict_table(X)
        if table.is_frame and table.names is not None:
            self._unseen(table)
            given = set(table.names)
            if absent := [name for name in self._input_names() if name not in given]:
                raise InputError(f"X lacks columns that the model has learned: {absent[:10]}")
        return self._predict(table)

    def __sklearn_is_fitted__(self) -> bool:
        return self.n_learned_ > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _strict_table(X: Any) -> Table:
    """A table by scikit-learn's rules, and with its messages."""
    if isinstance(X, np.ndarray) and (X.dtype.kind not in "fiub" or X.ndim != 2):
        X = check_array(X, ensure_all_finite=False)
    table = inputs.table(X, text=True)
    if 0 in table.values.shape:
        check_array(np.empty(table.values.shape))
    return table
