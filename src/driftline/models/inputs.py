"""From what users pass to checked arrays of floats. Nothing unchecked reaches a compiled core."""

import datetime
import math
import numbers
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from driftline._base.errors import InputError
from driftline._base.typing import Array


class Table(NamedTuple):
    """Rows of features: a 2-d array of numbers or a SciPy CSR matrix, and column names if it has any."""

    values: Any
    names: tuple[Hashable, ...] | None = None
    is_frame: bool = False
    texts: Mapping[int, list[str]] | None = None  # the columns that hold any; "" where a cell is no text
    arrivals: tuple[int, ...] | None = None  # of dicts: the first row that has each name

    def rows(self, part: slice) -> "Table":
        texts = self.texts and {place: cells[part] for place, cells in self.texts.items()}
        arrivals = self.arrivals and tuple(row - part.start for row in self.arrivals)
        return self._replace(values=self.values[part], texts=texts, arrivals=arrivals)

    def dense(self, rows: slice) -> Array:
        values = self.values[rows]
        return np.ascontiguousarray(values.toarray() if is_sparse(values) else values, np.float64)


def is_sparse(value: object) -> bool:
    scipy_sparse = sys.modules.get("scipy.sparse")
    return scipy_sparse is not None and scipy_sparse.issparse(value)


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return not math.isfinite(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number(value: Any, what: str) -> float:
    """A float, NaN if the value is missing."""
    try:
        if not isinstance(value, str | bytes | np.ndarray | np.complexfloating):
            return float(value)
    except TypeError:
        if is_missing(value):
            return math.nan
    except OverflowError:
        return math.inf
    if isinstance(value, np.ndarray) and value.size == 1:
        return number(value.item(), what)
    hint = ""
    if isinstance(value, str) and what.startswith("each cell of X"):
        hint = "; pass text in dicts or a data frame"
    elif isinstance(value, datetime.date):
        hint = "; leave the time out, or give it to `run_table` as `time` to have its seasons learned"
    raise InputError(f"{what} must be a number, not {value!r}{hint}")


def fraction(value: Any, what: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise InputError(f"{what} must be between 0 and 1, such as 0.9, not {value!r}")
    return float(value)


def plain_array(values: Any, what: str) -> np.ndarray:
    """An array of any dtype, from an array, a sequence, a series or a frame."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    try:
        array = np.asarray(values)
        # NumPy would turn the numbers of a mixed list into text.
        return np.array(values, object) if array.dtype.kind in "US" and isinstance(values, list) else array
    except ValueError:
        raise InputError(f"the rows of {what} differ in length") from None


def numeric(values: Any, what: str) -> np.ndarray:
    """An array of numbers, not copied if it is one already."""
    array = plain_array(values, what)
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind not in "OUST":
        raise InputError(f"{what} must hold real numbers, not {array.dtype}")
    cells = (number(cell, f"each cell of {what}") for cell in array.ravel().tolist())
    return np.fromiter(cells, np.float64, array.size).reshape(array.shape)


def column(array: np.ndarray, what: str, rows: int | None = None) -> np.ndarray:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{what} must have one value for each row, but its shape is {array.shape}")
    if rows is not None and len(array) != rows:
        raise InputError(f"{what} has {len(array)} values for {rows} rows")
    return array


def floats(values: Any, what: str, rows: int | None = None) -> Array:
    return np.ascontiguousarray(column(numeric(values, what), what, rows), np.float64)


def sample_weights(weights: Any, rows: int) -> Array:
    if weights is None:
        return np.ones(rows)
    if isinstance(weights, numbers.Real):
        raise InputError(
            f"sample_weight must have one value for each row; for a delay, write delay={weights}"
        )
    checked = floats(weights, "sample_weight", rows)
    if rows:
        sample_weight(checked.min()), sample_weight(checked.max())
    return checked


def sample_weight(weight: Any) -> float:
    checked = number(weight, "a sample weight")
    if not 0 <= checked < math.inf:
        raise InputError(f"a sample weight must be finite and not negative, but one is {weight}")
    return checked


def table(X: Any, what: str = "X", text: bool = False) -> Table:
    """With `text`, dicts and frames may hold some."""
    if is_sparse(X) and X.dtype.kind != "c":
        return Table(X.reshape(-1, X.shape[-1]).tocsr() if X.ndim == 1 else X.tocsr())
    if isinstance(X, list | tuple) and (not X or isinstance(X[0], Mapping)):
        return _from_dicts(X, text)
    if not isinstance(X, np.ndarray):
        if isinstance(X, Mapping):
            raise InputError(f"{what} is one dict: pass a list of dicts, or use predict_one and learn_one")
        frame = _as_frame(X)
        if isinstance(frame, nw.DataFrame):
            return _from_frame(frame, text)
    values = numeric(X, what)
    if values.ndim != 2:
        raise InputError(
            f"{what} must be 2-d, rows by columns, but its shape is {values.shape}. "
            "Reshape your data with reshape(-1, 1) for one column, or reshape(1, -1) for one row"
        )
    return Table(values)


def _as_frame(X: Any) -> Any:
    try:
        return nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"column names must be distinct. {error}") from None


def _from_frame(frame: "nw.DataFrame[Any]", text: bool) -> Table:
    schema, texts, columns = frame.schema, {}, {}
    for place, (name, dtype) in enumerate(schema.items()):
        if dtype.is_numeric() or dtype == nw.Boolean:
            continue
        if text and dtype == nw.String:
            texts[place] = frame.get_column(name).fill_null("").to_list()
            columns[name] = np.full(len(frame), np.nan)
            continue
        cells = frame.get_column(name).to_list()
        if text and any(isinstance(cell, str) for cell in cells):
            texts[place] = [cell if isinstance(cell, str) else "" for cell in cells]
            cells = [None if isinstance(cell, str) else cell for cell in cells]
        what = f"feature {name!r}"
        columns[name] = np.array([math.nan if cell is None else number(cell, what) for cell in cells])
    values = frame.to_numpy() if schema and not columns else np.empty((len(frame), 0))
    if columns or values.dtype.kind not in "fiub":
        for name in schema.keys() - columns.keys():
            columns[name] = numeric(frame.get_column(name).to_numpy(), f"column {name!r}")
        values = np.column_stack([columns[name] for name in schema])
    return Table(values, tuple(schema), is_frame=True, texts=texts)


def _from_dicts(rows: Iterable[Any], text: bool) -> Table:
    rows = list(rows)
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("either every row is a dict, or none is")
    places = {name: place for place, name in enumerate(dict.fromkeys(name for row in rows for name in row))}
    values = np.full((len(rows), len(places)), np.nan)
    arrivals: list[int] = []
    texts: dict[int, list[str]] = defaultdict(lambda: [""] * len(rows))
    for t, row in enumerate(rows):
        for name, value in row.items():
            place = places[name]
            if place == len(arrivals):
                arrivals.append(t)
            if type(value) is float:
                values[t, place] = value
            elif text and isinstance(value, str):
                texts[place][t] = value
            else:
                values[t, place] = number(value, f"feature {name!r}")
    return Table(values, tuple(places), texts=dict(texts), arrivals=tuple(arrivals))
