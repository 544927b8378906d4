"""Products of small float32 matrices, stored flat by rows: NumPy when interpreted, vector code when compiled.

Each entry is summed in order of the inner index, so a row's result does not depend on the rows beside it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from driftline.jit.vectors import shuffle

Singles = NDArray[np.float32]
COLUMNS = 16  # a product's columns come in multiples of this
_ROWS = 4  # with COLUMNS, a tile that fills the multipliers of AVX2 and fits its registers
_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)


def product(out: Singles, a: Singles, b: Singles, rows: int, inner: int, columns: int) -> None:
    """out (rows, columns) = a (rows, inner) @ b (inner, columns)"""
    left, right = a[: rows * inner].reshape(rows, inner), b[: inner * columns].reshape(inner, columns)
    out[: rows * columns] = (left @ right).ravel()


def affine(out: Singles, a: Singles, b: Singles, rows: int, inner: int, columns: int) -> None:
    """As `product`, and then b's next row is added to each of out's."""
    product(out, a, b, rows, inner, columns)
    out[: rows * columns] += np.tile(b[inner * columns :][:columns], rows)


def transposed_product(out: Singles, a: Singles, b: Singles, rows: int, inner: int, columns: int) -> None:
    """out (rows, columns) = a (inner, rows).T @ b (inner, columns)"""
    product(out, a[: rows * inner].reshape(inner, rows).T.ravel(), b, rows, inner, columns)


def _emit(builder: Any, out: Any, a: Any, b: Any, sizes: list[Any], function: Any) -> None:
    rows, inner, columns = sizes
    whole, transposed = rows.type, function is transposed_product
    fma = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
    )

    def entry(matrix: Any, row: Any, width: Any, column: Any) -> Any:
        return builder.gep(matrix, [builder.add(builder.mul(row, width), column)], inbounds=True)

    def vector(matrix: Any, row: Any, column: Any) -> Any:
        return builder.bitcast(entry(matrix, row, columns, column), _VECTOR.as_pointer())

    def tile(first_row: Any, first_column: Any, height: int, width: int) -> None:
        cells = [
            (builder.add(first_row, whole(i)), builder.add(first_column, whole(j)))
            for i in range(height)
            for j in range(0, width, COLUMNS)
        ]
        sums = [cgutils.alloca_once_value(builder, _VECTOR([0.0] * COLUMNS)) for _ in cells]
        with cgutils.for_range(builder, inner) as loop:
            k = loop.index
            for (row, column), total in zip(cells, sums):
                right = builder.load(vector(b, k, column), align=4)
                left = builder.load(entry(a, k, rows, row) if transposed else entry(a, row, inner, k))
                single = builder.insert_element(_VECTOR(ir.Undefined), left, ir.IntType(32)(0))
                spread = shuffle(builder, single, [0] * COLUMNS)
                builder.store(builder.call(fma, [spread, right, builder.load(total)]), total)
        for (row, column), total in zip(cells, sums):
            value = builder.load(total)
            if function is affine:
                value = builder.fadd(value, builder.load(vector(b, inner, column), align=4))
            builder.store(value, vector(out, row, column), align=4)

    # A row by itself takes twice the columns at once, so that its sums do not wait on each other.
    zero, tiled, paired = (
        whole(0),
        builder.and_(rows, whole(-_ROWS)),
        builder.and_(columns, whole(-2 * COLUMNS)),
    )
    for top, bottom, height, start, stop, width in (
        (zero, tiled, _ROWS, zero, columns, COLUMNS),
        (tiled, rows, 1, zero, paired, 2 * COLUMNS),
        (tiled, rows, 1, paired, columns, COLUMNS),
    ):
        with (
            cgutils.for_range_slice(builder, top, bottom, whole(height)) as (first, _),
            cgutils.for_range_slice(builder, start, stop, whole(width)) as (column, _),
        ):
            tile(first, column, height, width)


def _teach(function: Any) -> None:
    def typer(out: Any, a: Any, b: Any, rows: Any, inner: Any, columns: Any) -> Any:
        return types.none if out == a == b == types.float32[::1] else None

    type_callable(function)(lambda context: typer)

    @lower_builtin(function, *[types.Array] * 3, *[types.Integer] * 3)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = list(zip(values, signature.args))
        out, a, b = (context.make_array(kind)(context, builder, array).data for array, kind in arguments[:3])
        sizes = [context.cast(builder, size, kind, types.intp) for size, kind in arguments[3:]]
        _emit(builder, out, a, b, sizes, function)
        return context.get_dummy_value()


_teach(product)
_teach(affine)
_teach(transposed_product)
