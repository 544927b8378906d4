"""Compiled code holds a part as a pointer into one read-only struct, which holds the inner parts too.

By value, a model is some 600 words, which each call would copy and the compiler take apart in each method.
"""

import hashlib
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.pythonapi import PythonAPI
from numba.extending import NativeValue, models, unbox

_ZERO = ir.IntType(32)(0)


class PartType(types.NamedTuple):
    def __bool__(self) -> bool:
        return True  # else Numba drops `self` when there are no fields

    @property
    def mangling_args(self) -> object:
        return self.instance_class.__name__ + hashlib.sha256(self.name.encode()).hexdigest()[:8], ()


class PartModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: PartType) -> None:
        super().__init__(manager, kind, _layout(manager, kind).as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        # So a kernel knows that no store to an array moves another. What it inlines then knows too.
        if "alwaysinline" not in builder.function.attributes:
            value.add_attribute("noalias")
        return value


def _layout(manager: Any, kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return ir.LiteralStructType([_layout(manager, inner) for inner in kind])
    return manager[kind].get_value_type()


def _field(builder: Any, address: Any, place: int) -> Any:
    return builder.gep(address, [_ZERO, _ZERO.type(place)], inbounds=True)


def leaves(builder: Any, kind: Any, address: Any) -> Iterator[tuple[Any, Any]]:
    """The type and address of each array and number in a part."""
    if not isinstance(kind, types.BaseTuple):
        yield kind, address
        return
    for place, inner in enumerate(kind):
        yield from leaves(builder, inner, _field(builder, address, place))


def reserve(context: Any, builder: Any, kind: PartType) -> Any:
    """Room for a part, until the function that asks for it returns."""
    with builder.goto_entry_block():
        return builder.alloca(context.get_value_type(kind).pointee)


def _read(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    if isinstance(kind, PartType):
        return address
    if isinstance(kind, types.BaseTuple):
        fields = [_read(context, builder, inner, _field(builder, address, k)) for k, inner in enumerate(kind)]
        return context.make_tuple(builder, kind, fields)
    return builder.load(address)


@lower_getattr_generic(PartType)
def _lower_attribute(context: Any, builder: Any, kind: PartType, address: Any, name: str) -> Any:
    place = kind.fields.index(name)
    return _read(context, builder, kind[place], _field(builder, address, place))


@lower_builtin("static_getitem", PartType, types.IntegerLiteral)
def _lower_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, place = signature.args
    return _lower_attribute(context, builder, kind, values[0], kind.fields[place.literal_value])


def native_bytes(value: Any) -> bytes:
    """The value as compiled code lays it out. Every field takes whole words, so there is no padding."""
    if isinstance(value, tuple):
        return b"".join(map(native_bytes, value))
    if isinstance(value, np.ndarray):
        no_owner = 0, 0
        words = *no_owner, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return struct.pack(f"{len(words)}q", *words)
    return struct.pack({int: "q", float: "d"}[type(value)], value)


def _is_pinned(api: PythonAPI, python_object: Any) -> Any:
    return api.builder.icmp_unsigned("==", api.get_type(python_object), api.get_c_object("PyBytes_Type"))


@unbox(PartType)
def _unbox_part(kind: PartType, python_object: Any, c: Any) -> Any:
    """Read a part from its NamedTuple, or point at its `native_bytes`."""
    builder, room = c.builder, reserve(c.context, c.builder, kind)
    address, failed = (
        cgutils.alloca_once(builder, room.type),
        cgutils.alloca_once_value(builder, cgutils.false_bit),
    )

    def fill(kind: Any, item: Any, target: Any) -> None:
        if isinstance(kind, types.BaseTuple):
            for place, inner in enumerate(kind):
                fill(inner, c.pyapi.tuple_getitem(item, place), _field(builder, target, place))
        else:
            native = c.unbox(kind, item)
            builder.store(native.value, target)
            builder.store(builder.or_(builder.load(failed), native.is_error), failed)

    with builder.if_else(_is_pinned(c.pyapi, python_object)) as (ready, boxed):
        with ready:
            builder.store(builder.bitcast(c.pyapi.bytes_as_string(python_object), room.type), address)
        with boxed:
            fill(kind, python_object, room)
            builder.store(room, address)
    return NativeValue(builder.load(address), is_error=builder.load(failed))


class KeepingTheGil(PythonAPI):
    """A call with only pinned arguments is brief, and keeps the GIL: a busy thread would hold it for 5 ms."""

    def __init__(self, context: Any, arity: int, builder: Any) -> None:
        super().__init__(context, builder)
        self.arity = arity

    def save_thread(self) -> Any:
        builder, arguments, brief = self.builder, self.builder.function.args[1], cgutils.true_bit
        for place in range(self.arity):
            brief = builder.and_(brief, _is_pinned(self, self.tuple_getitem(arguments, place)))
        thread = cgutils.alloca_once_value(builder, self.voidptr(None))
        with builder.if_then(builder.not_(brief)):
            builder.store(super().save_thread(), thread)
        return builder.load(thread)

    def restore_thread(self, thread: Any) -> None:
        with self.builder.if_then(cgutils.is_not_null(self.builder, thread)):
            super().restore_thread(thread)
