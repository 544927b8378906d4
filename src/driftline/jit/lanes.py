"""Sixteen floats that compiled code holds in vector registers, and interpreted code in an array.

Writing the vectors out, rather than hoping that a loop is vectorised, also fixes the order of every sum,
so results do not depend on which kernel a part was inlined into. Arithmetic and comparisons take
lanes or scalars.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from driftline.jit.parts import inline
from driftline.jit.vectors import shuffle

WIDTH = 16
# The lanes that a loop with many live values should take at once, so that they all stay in registers.
STRIP = WIDTH if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 4
Lanes = Any  # an array of WIDTH floats, or a float that stands for WIDTH equal ones
Mask = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)
_NUMBERS = _FLOATS([*map(float, range(WIDTH))])


class _VectorType(types.Type):
    pass


_lanes, _strip, _mask = map(_VectorType, ("lanes", "strip", "mask"))
_LAYOUTS = {
    _lanes: _FLOATS,
    _strip: ir.VectorType(ir.DoubleType(), STRIP),
    _mask: ir.VectorType(ir.IntType(1), WIDTH),
}


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _LAYOUTS[kind])


def load(array: NDArray[np.floating], block: int) -> Lanes:
    """Elements WIDTH * block onwards of a contiguous float array of any rank. Unchecked."""
    return array.reshape(-1)[WIDTH * block : WIDTH * (block + 1)].astype(np.float64)


def store(array: NDArray[np.floating], block: int, value: Lanes) -> None:
    array.reshape(-1)[WIDTH * block : WIDTH * (block + 1)] = value


def load_strip(array: NDArray[np.float64], block: int, lane: int) -> Lanes:
    """STRIP lanes of a block, from `lane` on. Good for arithmetic with scalars and other strips."""
    return array.reshape(-1)[WIDTH * block + lane :][:STRIP].copy()


def store_strip(array: NDArray[np.float64], block: int, lane: int, value: Lanes) -> None:
    array.reshape(-1)[WIDTH * block + lane :][:STRIP] = value


def spread(value: float) -> Lanes:
    return np.full(WIDTH, value, np.float64)


def before(lane: int) -> Mask:
    """True in the lanes numbered below `lane`."""
    return np.arange(WIDTH) < lane


def only(lane: int) -> Mask:
    return np.arange(WIDTH) == lane


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a * b + c, in one instruction where the processor has it."""
    return a * b + c


def where(mask: Mask, a: Lanes, b: Lanes) -> Lanes:
    return np.where(mask, a, b)


def total(value: Lanes) -> float:
    return float(value.sum())


def largest(value: Lanes) -> float:
    return float(value.max())


def sqrt(value: Lanes) -> Lanes:
    return np.sqrt(value)


def _power_of_two(whole: Lanes) -> Lanes:
    return np.exp2(whole)


def _exponent(positive: Lanes) -> Lanes:
    return np.frexp(positive)[1] - 1.0


def _nearest(value: Lanes) -> Lanes:
    return np.rint(value)


def _native(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba a function of lanes, masks and scalars; `emit` receives the scalars spread."""

    def typer(*arguments: Any) -> Any:
        vector = function in (spread, before, only) or any(
            isinstance(kind, _VectorType) for kind in arguments
        )
        known = all(isinstance(kind, _VectorType | types.Number) for kind in arguments)
        return (_strip if _strip in arguments else result) if vector and known else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def vector(value: Any, kind: Any) -> Any:
            if isinstance(kind, _VectorType):
                return value
            scalar = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_FLOATS(ir.Undefined), scalar, _INDEX(0))
            return shuffle(builder, first, [0] * (STRIP if _strip in signature.args else WIDTH))

        return emit(builder, *map(vector, values, signature.args))

    arity = emit.__code__.co_argcount - 1
    typers = [lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c)]
    type_callable(function)(lambda context: typers[arity - 1])
    for kinds in np.ndindex((2,) * arity):
        if any(kinds) or function in (spread, before, only):
            lower_builtin(function, *[(types.Number, _VectorType)[kind] for kind in kinds])(lower)


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    kind, full_name = ir.FunctionType(vector, [vector] * len(values)), f"llvm.{name}.v{vector.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), values)


def _fold(builder: Any, value: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (size := value.type.count) > 1:
        halves = range(size // 2), range(size // 2, size)
        value = combine(*(shuffle(builder, value, list(half)) for half in halves))
    return builder.extract_element(value, _INDEX(0))


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    # Adding 2**52 leaves the biased exponent in the lowest bits.
    bits = builder.bitcast(builder.fadd(whole, _FLOATS([2.0**52 + 1023] * WIDTH)), _INTEGERS)
    return builder.bitcast(builder.shl(bits, _INTEGERS([52] * WIDTH)), _FLOATS)


def _emit_exponent(builder: Any, positive: Any) -> Any:
    biased = builder.lshr(builder.bitcast(positive, _INTEGERS), _INTEGERS([52] * WIDTH))
    return builder.sitofp(builder.sub(biased, _INTEGERS([1023] * WIDTH)), _FLOATS)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


_native(operator.add, _lanes, lambda builder, a, b: builder.fadd(a, b))
_native(operator.sub, _lanes, lambda builder, a, b: builder.fsub(a, b))
_native(operator.mul, _lanes, lambda builder, a, b: builder.fmul(a, b))
_native(operator.truediv, _lanes, lambda builder, a, b: builder.fdiv(a, b))
_native(operator.neg, _lanes, lambda builder, a: builder.fneg(a))
_native(operator.lt, _mask, _comparison("<"))
_native(operator.gt, _mask, _comparison(">"))
_native(operator.and_, _mask, lambda builder, a, b: builder.and_(a, b))
_native(abs, _lanes, lambda builder, a: _llvm(builder, "fabs", a))
_native(sqrt, _lanes, lambda builder, a: _llvm(builder, "sqrt", a))
_native(fma, _lanes, lambda builder, a, b, c: _llvm(builder, "fmuladd", a, b, c))
_native(where, _lanes, lambda builder, mask, a, b: builder.select(mask, a, b))
_native(spread, _lanes, lambda builder, a: a)
_native(before, _mask, lambda builder, a: builder.fcmp_ordered("<", _NUMBERS, a))
_native(only, _mask, lambda builder, a: builder.fcmp_ordered("==", _NUMBERS, a))
_native(total, types.float64, lambda builder, a: _fold(builder, a, builder.fadd))
_native(
    largest,
    types.float64,
    lambda builder, a: _fold(builder, a, lambda x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y)),
)
_native(_nearest, _lanes, lambda builder, a: _llvm(builder, "rint", a))
_native(_power_of_two, _lanes, _emit_power_of_two)
_native(_exponent, _lanes, _emit_exponent)


def _is_contiguous(kind: Any) -> bool:
    return isinstance(kind, types.Array) and isinstance(kind.dtype, types.Float) and kind.layout == "C"


def _stored(context: Any, signature: Any) -> Any:
    return ir.VectorType(context.get_value_type(signature.args[0].dtype), WIDTH)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    block = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(
        builder.bitcast(data, _stored(context, signature).as_pointer()), [block], inbounds=True
    )


type_callable(load)(lambda context: lambda array, block: _lanes if _is_contiguous(array) else None)
type_callable(store)(
    lambda context: lambda array, block, value: types.none if _is_contiguous(array) else None
)


@lower_builtin(load, types.Array, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # A cast to the same type emits nothing.
    return builder.fpext(builder.load(_address(context, builder, signature, values), align=4), _FLOATS)


@lower_builtin(store, types.Array, types.Integer, _VectorType)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    value = builder.fptrunc(values[2], _stored(context, signature))
    builder.store(value, _address(context, builder, signature, values), align=4)
    return context.get_dummy_value()


def _strip_address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    first = builder.bitcast(_address(context, builder, signature, values), ir.DoubleType().as_pointer())
    lane = context.cast(builder, values[2], signature.args[2], types.intp)
    return builder.bitcast(builder.gep(first, [lane], inbounds=True), _LAYOUTS[_strip].as_pointer())


type_callable(load_strip)(lambda context: lambda array, block, lane: _strip)
type_callable(store_strip)(lambda context: lambda array, block, lane, value: types.none)


@lower_builtin(load_strip, types.Array, types.Integer, types.Integer)
def _lower_load_strip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_strip_address(context, builder, signature, values), align=8)


@lower_builtin(store_strip, types.Array, types.Integer, types.Integer, _VectorType)
def _lower_store_strip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[3], _strip_address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@inline
def clip(value: Lanes, low: Lanes, high: Lanes) -> Lanes:
    raised = where(value < low, low, value)
    return where(raised > high, high, raised)


@inline
def exp(value: Lanes) -> Lanes:
    """The exponential to eight digits, of the argument clipped to [-300, 300], so never 0 or infinite."""
    x = clip(value, -300.0, 300.0)
    whole = _nearest(x * (1 / math.log(2)))
    r = fma(whole, -math.log(2), x)
    square = r * r
    low = fma(square, fma(r, 1 / 6, 1 / 2), r + 1.0)
    high = fma(square, fma(r, 1 / 5040, 1 / 720), fma(r, 1 / 120, 1 / 24))
    return fma(square * square, high, low) * _power_of_two(whole)


@inline
def log(positive: Lanes) -> Lanes:
    """The logarithm to eight decimals, by the series of artanh."""
    whole = _exponent(positive * math.sqrt(2))
    mantissa = positive * _power_of_two(-whole)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = fma(square * square, fma(square, fma(square, 2 / 9, 2 / 7), 2 / 5), fma(square, 2 / 3, 2.0))
    return fma(whole, math.log(2), s * series)
