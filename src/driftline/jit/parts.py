"""Parts are NamedTuples with plain methods; `compiled` specialises a kernel to the parts it is given.

The same source runs compiled or interpreted. Compiled code cannot allocate: scratch space is a field.
"""

import functools
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload_method, register_jitable, register_model, typeof_impl

from driftline._base.collector import collector_paused
from driftline.jit.cache import ADVICE, KernelCache, source_digest
from driftline.jit.pipeline import CalleePipeline, KernelPipeline
from driftline.jit.references import PartModel, PartType, native_bytes

Class = TypeVar("Class", bound=type)
Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., Any])

# Reference counting costs more than the arithmetic of a small model, hence the private `_nrt` flag.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_CALLEE_OPTIONS = {
    **_OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": CalleePipeline,
}

_parts: set[type] = set()
_entry_points: dict[object, Any] = {}
_compiling = threading.RLock()
_log = logging.getLogger("driftline.jit")


def inline(function: Function) -> Function:
    """Let compiled code call a plain function."""
    return cast(Function, register_jitable(**_CALLEE_OPTIONS)(function))


def pinned(value: Value) -> Value:
    """A stand-in for a part, which kernels take at no cost. The caller keeps the part itself alive."""
    try:
        return cast(Value, native_bytes(value)) if _compilable(value) else value
    except KeyError:  # a field narrower than a word
        return value


def part(cls: Class) -> Class:
    """Give a NamedTuple its own Numba type, whose methods are the class's public methods."""

    class Type(PartType):
        pass

    # The disk cache pickles the type by name.
    Type.__module__, Type.__qualname__ = cls.__module__, f"{cls.__qualname__}._Type"
    cast(Any, cls)._Type = Type
    register_model(Type)(PartModel)
    typeof_impl.register(cls, lambda value, c: cast(Any, Type)([typeof_impl(v, c) for v in value], cls))
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            choose = functools.wraps(method)(lambda *_, _method=method, **__: _method)
            overload_method(Type, name, jit_options=_CALLEE_OPTIONS, strict=False)(choose)
    _parts.add(cls)
    return cls


def compiled(kernel: Function, *example: object) -> Function:
    """Return `kernel` for exactly the example's types, or `kernel` itself if a part is plain Python.

    The result checks nothing: a wrong dtype, rank or layout corrupts memory. It releases the GIL, unless
    every argument is `pinned`.
    """
    key = (kernel, _fingerprint(example))
    if key not in _entry_points:
        with _compiling:
            _entry_points[key] = _specialise(cast(FunctionType, kernel), example)
    return cast(Function, _entry_points[key])


def _fingerprint(value: object) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return type(value), *map(_fingerprint, value)
    return type(value)


def _classes(value: object) -> Iterator[type]:
    if isinstance(value, tuple):
        if type(value) is not tuple:
            yield type(value)
        for field in value:
            yield from _classes(field)
    elif not isinstance(value, int | float | np.ndarray | np.generic | None):
        yield type(value)


def _compilable(value: object) -> bool:
    return not numba.config.DISABLE_JIT and set(_classes(value)) <= _parts


def _specialise(kernel: FunctionType, example: tuple[object, ...]) -> Any:
    if not _compilable(example):
        return kernel
    signature = tuple(numba.typeof(argument) for argument in example)
    modules = {__name__, kernel.__module__, *(cls.__module__ for cls in _classes(example))}
    # A user's own part is not cached: other programs could not import it to read the index.
    ours = all(module.startswith("driftline.") for module in modules)

    clone = FunctionType(kernel.__code__, kernel.__globals__)
    dispatcher = numba.njit(**_OPTIONS, nogil=True, pipeline_class=KernelPipeline)(clone)
    message = "Compiling for this machine; later runs start at once."
    if ours and Path(__file__).is_file():  # a zipped or frozen program has no source to watch
        # The cache knows a kernel by its name, so the name carries every source.
        digest = hashlib.sha256(repr(signature).encode() + source_digest(modules))
        clone.__qualname__ += "_" + digest.hexdigest()[:16]
        try:
            dispatcher._cache = KernelCache(clone)
        except RuntimeError:  # no folder for the cache is writable
            message = f"Compiling for this machine. {ADVICE}"
    # The compiler makes millions of objects that stay alive, and each collection would go through them.
    with event.install_listener("numba:compile", _Announcer(dispatcher, message)), collector_paused():
        return dispatcher.compile(signature)


class _Announcer(event.Listener):
    """Logs when a kernel is really compiled, as opposed to loaded from the cache."""

    def __init__(self, dispatcher: object, message: str) -> None:
        self.dispatcher, self.message = dispatcher, message

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] is self.dispatcher:
            _log.info(self.message)

    def on_end(self, ended: Any) -> None:
        pass
