"""Operations on any tree of parts, which compiled code cannot spell in Python: each unrolls by type."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, overload, type_callable

from driftline.jit.parts import _CALLEE_OPTIONS
from driftline.jit.references import PartType, leaves, reserve

Tree = TypeVar("Tree")
Function = TypeVar("Function", bound=Callable[..., Any])


def optional(default: Function) -> Function:
    """Make a function call its first argument's method of the same name, if there is one."""
    name = default.__name__

    @functools.wraps(default)
    def call(owner: object, *arguments: object) -> object:
        return getattr(type(owner), name, default)(owner, *arguments)

    @overload(call, jit_options=_CALLEE_OPTIONS, strict=False)
    @functools.wraps(default)
    def choose(owner: Any, *arguments: object) -> object:
        return getattr(owner.instance_class, name, default)

    return call  # type: ignore[return-value]


def row_of(tree: Tree, row: int) -> Tree:
    """The same tree, with each array replaced by a view of one of its rows.

    In compiled code it lives in the caller's frame, and may not be returned.
    """
    if isinstance(tree, tuple):
        return tree._make([row_of(field, row) for field in tree])  # type: ignore[attr-defined]
    return tree[row] if isinstance(tree, np.ndarray) else tree


def copy_into(target: Tree, source: Tree) -> None:
    """Overwrite each array of `target` with its twin in `source`, which has the same shape."""
    if isinstance(target, tuple) and isinstance(source, tuple):
        for pair in zip(target, source):
            copy_into(*pair)
    elif isinstance(target, np.ndarray):
        target[...] = source


def _row_type(kind: Any) -> Any:
    if isinstance(kind, PartType):
        return type(kind)([_row_type(field) for field in kind], kind.instance_class)
    return kind.copy(ndim=kind.ndim - 1) if isinstance(kind, types.Array) else kind


type_callable(row_of)(lambda context: lambda tree, row: _row_type(tree))
type_callable(copy_into)(lambda context: lambda target, source: types.none if target == source else None)


@lower_builtin(row_of, PartType, types.Integer)
def _lower_row_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    result = reserve(context, builder, signature.return_type)
    sources, targets = (
        leaves(builder, signature.args[0], values[0]),
        leaves(builder, signature.return_type, result),
    )
    for (kind, source), (row_kind, target) in zip(sources, targets):
        value = builder.load(source)
        if isinstance(kind, types.Array):
            value = context.get_function(operator.getitem, row_kind(kind, types.intp))(builder, (value, row))
        builder.store(value, target)
    return result


@lower_builtin(copy_into, PartType, PartType)
def _lower_copy_into(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    for (kind, to), (_, since) in zip(*(leaves(builder, signature.args[0], value) for value in values)):
        if isinstance(kind, types.Array):
            target, source = (
                context.make_array(kind)(context, builder, builder.load(at)) for at in (to, since)
            )
            cgutils.raw_memcpy(builder, target.data, source.data, target.nitems, target.itemsize)
    return context.get_dummy_value()
