"""Forecasting a class."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from driftline._base.errors import InputError
from driftline._base.typing import Array
from driftline.cores.nonlinear.classification import CorrectedClassification
from driftline.cores.robust.weights import LIGHTEST
from driftline.models.base import Snapshot
from driftline.models.experts.scoring import ClassScoring
from driftline.models.labels import Classes, checked_label, label_column
from driftline.models.linear import LinearModel
from driftline.state.codec import Parts


class Classifier(ClassifierMixin, LinearModel):
    """Logistic or softmax regression that follows drift, for two or more classes with any labels.

    The nearest recent rows, the latest labels and a small network correct it, each as far as it has helped.
    `linear=True` leaves them out.
    `experts` are River models or scikit-learn estimators, whose copies join the pool.

    `classes` declares them, and any other label is then an error. Otherwise classes join as they come, and
    one beyond the first two has probability 0 until its first label is learned.

    >>> import numpy as np, driftline as dl
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> y = np.where((X[:, 0] > 0) == (np.arange(1000) < 500), "up", "down")
    >>> model = dl.Classifier()
    >>> model.run(X, y).shape
    (1000, 2)
    >>> model.predict_one(np.array([1.0, 0.0]))
    'down'
    """

    _transient = (*LinearModel._transient, "_classes")

    def __init__(
        self, classes: Any = None, *, linear: bool = False, experts: Sequence[Any] | None = None
    ) -> None:
        self.classes, self.linear, self.experts = classes, linear, experts

    def set_params(self, **params: Any) -> Self:
        with self._lock:
            linear = self.linear
            super().set_params(**params)
            if self._started and self.linear != linear:  # the core has other parts
                self._grow(len(self._columns))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Learn the rows in order. `classes`, on the first call, declares the classes."""
        with self._lock:
            if classes is not None:
                declared = Classes.declaring(classes)
                if not self._known().labels and not self._started:
                    self._classes = declared
                elif self._classes.declared and declared.sorted != self._classes.sorted:
                    raise InputError(
                        f"classes were declared as {self._classes.sorted}, not {declared.sorted}"
                    )
                else:
                    self._admit(self._classes.including(declared.labels))
            self.run(X, y, sample_weight)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities with the model as it is now, in the order of `classes_`."""
        with self._lock:
            return self._results(self._fitted_outputs(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class."""
        with self._lock:
            likeliest = self.predict_proba(X).argmax(axis=1)
            return self.classes_[likeliest]

    def predict_proba_one(self, x: Any) -> dict[Hashable, float]:
        """One row's probability of each class known so far."""
        with self._lock:
            return self._ticket_value(self._outputs_for(x))

    @property
    def classes_(self) -> np.ndarray:
        """The classes known so far, sorted."""
        self._check_started("classes_")
        return self._classes.as_array()

    @property
    def coef_(self) -> Array:
        """The linear logits' weights now, in the user's units: a row per class, or one for two classes."""
        return self._logits("coef_")[:, 1:]

    @property
    def intercept_(self) -> Array:
        return self._logits("intercept_")[:, 0]

    def _logits(self, attribute: str) -> Array:
        with self._lock:
            rows, order = self._coefficients(attribute), self._classes.order
            rows[self._runner.core.linear.softmax.possible == 0, 0] = -math.inf
            return rows[order] if len(order) > 2 else (rows[1:2] - rows[:1]) * (-1 if order == [1, 0] else 1)

    def _known(self) -> Classes:
        if self.classes is not None and not self._started and not self._classes.labels:
            self._classes = Classes.declaring(self.classes)
        return self._classes

    def _admit(self, classes: Classes) -> None:
        if classes is not self._classes:
            self._check_size(len(self._columns), 0, len(classes.labels))
            self._classes = classes
            if self._started:
                self._join([])

    def _reset(self) -> None:
        super()._reset()
        self._classes = Classes()

    def _new_core(self, features: int) -> CorrectedClassification:
        return CorrectedClassification.new(
            features, self._outputs(), self._classes.declared, self._room, bool(self.linear)
        )

    def _class_count(self) -> int:
        return self._outputs()

    def _scoring(self) -> ClassScoring:
        return ClassScoring()

    def _own_forecasts(self, out: Array) -> list[Any]:
        return [dict(zip(self._output_labels(), row)) for row in out.tolist()]

    def _as_outputs(self, forecast: Any) -> list[float]:
        return list(forecast.values())

    def _output_labels(self) -> list[Hashable]:
        """Outputs that no class has yet get stand-ins, which no label equals."""
        labels = self._classes.labels
        return [*labels, *((None, spare) for spare in range(len(labels), 2))]

    def _user_label(self, label: float) -> Hashable:
        return self._classes.labels[int(label)]

    def _outputs(self) -> int:
        return max(len(self._known().labels), 2)

    def _labels(self, y: Any, weights: Array) -> Array:
        classes, numbers = self._known().encode(y, weights > LIGHTEST)
        self._admit(classes)
        return numbers

    def _lacks_labels(self, y: Any) -> bool:
        return bool(np.isnan(Classes().encode(y, np.ones(len(label_column(y)), bool))[1]).any())

    def _label(self, y: Any) -> Hashable:
        return y if type(y) in (bool, int, str) else checked_label(y)

    def _stage(self, label: Any, weight: float) -> None:
        if label not in self._classes.numbers and weight > LIGHTEST:
            self._admit(self._classes.including([label]))
        LinearModel._stage(self, self._classes.numbers.get(label, math.nan), weight)

    def _results(self, out: Array) -> Array:
        order = self._classes.order
        return out.take(order, axis=1) if len(order) > 1 else np.ones((len(out), len(order)))

    def _ticket_value(self, out: Array) -> dict[Hashable, float]:
        classes = self._classes if self._started else self._known()
        if len(classes.order) == 2:
            (first, second), (i, j) = classes.sorted, classes.order
            return {first: out.item(i), second: out.item(j)}
        return dict(zip(classes.sorted, self._results(out)[0].tolist()))

    def _result(self, out: Array) -> Hashable:
        classes = self._known()
        if not classes.labels:
            return None
        return classes.labels[max(classes.order, key=out.item)]

    def _snapshot(self) -> Snapshot:
        with self._lock:
            facts, parts = super()._snapshot()
            return {**facts, "labels": self._classes.labels, "declared": self._classes.declared}, parts

    def _restore(self, facts: dict[str, Any], parts: Parts) -> None:
        self._classes = Classes(facts["labels"], facts["declared"])
        super()._restore(facts, parts)
