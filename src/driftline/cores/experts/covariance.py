"""How the filters' covariances are laid out, and the one pass that each row makes over them."""

import numpy as np

from driftline._base.typing import Array
from driftline.jit import inline
from driftline.jit.lanes import STRIP, Lanes, fma, load, load_strip, store, store_strip

CORRELATED = 129  # the intercept and 128 features keep a full covariance; the rest, a variance each
TILE = 44  # columns swept at a time, so that they stay in the fastest cache; even


@inline
def variance_at(i: int) -> int:
    """Where coefficient i's variance is: the lower triangle row by row, then the lone variances."""
    return i * (i + 3) // 2 if i < CORRELATED else CORRELATED * (CORRELATED - 1) // 2 + i


@inline
def pair_at(i: int, j: int) -> int:
    return variance_at(max(i, j)) - abs(i - j)


@inline
def _updated(covariance: Array, entry: int, lane: int, left: Lanes, right: Lanes) -> Lanes:
    value = fma(left, right, load_strip(covariance, entry, lane))
    store_strip(covariance, entry, lane, value)
    return value


@inline
def sweep(covariance: Array, pending: Array, z: Array, gain: Array) -> None:
    """Off the diagonal, covariance -= pending pending'. Then gain = covariance z, in the same pass."""
    size = len(gain)
    for i in range(size):
        store(gain, i, load(covariance, variance_at(i)) * z[i])
    for first in range(0, size, TILE):
        # Two rows at a time share their loads, and give the processor two sums to interleave.
        for i in range(first + size % 2, size, 2):
            k, end = i + 1, min(i, first + TILE)
            row_i, row_k, zi, zk = pair_at(i, 0), pair_at(k, 0), z[i], z[k]
            for lane in range(0, pending.shape[1], STRIP):
                minus_i, sum_i = -load_strip(pending, i, lane), load_strip(gain, i, lane)
                minus_k, sum_k = -load_strip(pending, k, lane), load_strip(gain, k, lane)
                for j in range(first, end):
                    pending_j, zj = load_strip(pending, j, lane), z[np.uint64(j)]
                    a = _updated(covariance, row_i + j, lane, minus_i, pending_j)
                    b = _updated(covariance, row_k + j, lane, minus_k, pending_j)
                    sum_i, sum_k = fma(a, zj, sum_i), fma(b, zj, sum_k)
                    store_strip(gain, j, lane, fma(b, zk, fma(a, zi, load_strip(gain, j, lane))))
                if i < first + TILE:
                    b = _updated(covariance, row_k + i, lane, minus_k, -minus_i)
                    sum_i, sum_k = fma(b, zk, sum_i), fma(b, zi, sum_k)
                store_strip(gain, i, lane, sum_i)
                store_strip(gain, k, lane, sum_k)


def sweep_each(covariances: Array, pending: Array, z: Array, gain: Array) -> None:
    """A kernel, so as to agree with `sweep` to the last bit: NumPy has no fused multiply-add."""
    for k in range(len(covariances)):
        sweep(covariances[k], pending[k], z, gain)
