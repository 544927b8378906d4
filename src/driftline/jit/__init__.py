"""Compiling parts with Numba. Nothing outside this package knows Numba's internals."""

from driftline.jit.parts import compiled, inline, part, pinned

__all__ = ["compiled", "inline", "part", "pinned"]
