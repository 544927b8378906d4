"""Compiled kernels on disk. Whatever happens to these files, the worst result is compiling again."""

import hashlib
import logging
import os
import pickle
import re
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.environment import Environment
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from driftline._base.files import replacing

ADVICE = "Set NUMBA_CACHE_DIR to a writable folder to compile only once."

_ROOT = Path(__file__).parents[2]
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Imports at the top level only: compiled code can reach no others. Parsing with `ast` would slow each start.
_IMPORT = re.compile(r"\n(?:from ((?:driftline|\.)[\w.]*) )?import (\([^)]*\)|.*)")
_log = logging.getLogger("driftline.jit")


class KernelCache(FunctionCache):
    """Numba's cache, with its index and data files replaced by `_CheckedFiles`."""

    def __init__(self, kernel: FunctionType) -> None:
        super().__init__(kernel)
        self._cache_file = _CheckedFiles(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which takes ten times as long as loading."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            _log.info("The compiled code could not be kept (%s). %s", error.strerror, ADVICE)


class _CheckedFiles:
    """One file for each entry, led by a checksum: damaged machine code would crash the process."""

    def __init__(self, folder: Path, kernel: str) -> None:
        self.folder, self.kernel = folder, kernel

    def load(self, key: object) -> object:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, entry = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return pickle.loads(entry) if hashlib.sha256(entry).digest() == checksum else None

    def save(self, key: object, result: tuple[object, ...]) -> None:
        entry = dumps(tuple(map(_without_environments, result)))
        with replacing(self._path(key)) as draft:
            draft.write_bytes(hashlib.sha256(entry).digest() + entry)

    def _path(self, key: object) -> Path:
        """Numba's key holds the signature, the processor and the kernel's bytecode."""
        digest = hashlib.sha256(repr((key, numba.__version__)).encode())
        return self.folder / f"{self.kernel}.{digest.hexdigest()[:16]}.nbc"


def _without_environments(field: object) -> object:
    """Callees touch no Python object, so they need none. Loading them would import SciPy, among others."""
    if type(field) is tuple:
        return tuple(item for item in field if not isinstance(item, Environment))
    return field


def source_digest(modules: set[str]) -> bytes:
    """A digest of these modules, and of all in this package that they import, at any depth.

    It depends on the files alone, not on what this process happens to have imported.
    """
    found: dict[str, bytes] = {}
    waiting = set(modules)
    while waiting:
        name = waiting.pop()
        found[name], imported = _scan(name)
        waiting |= imported - found.keys() - {__name__}  # how code is stored does not change the code
    return hashlib.sha256(b"".join(found[name] for name in sorted(found))).digest()


@cache
def _scan(name: str) -> tuple[bytes, set[str]]:
    """A module's digest and what it may import. Nothing, if the name is that of a class or the like."""
    path, parent = _ROOT.joinpath(*name.split(".")), name.rpartition(".")[0]
    for file, package in (path / "__init__.py", name), (path.with_suffix(".py"), parent):
        if _exists(file):
            source = file.read_text("utf-8")
            imported = {module for _, modules in _imports(source, package) for module in modules}
            return hashlib.sha256(source.encode()).digest(), imported
    stub = path.with_name("__init__.pyi")  # says where a name that is exported lazily comes from
    exports = dict(_imports(stub.read_text("utf-8"), parent)) if _exists(stub) else {}
    return b"", exports.get(path.name, set())


def _exists(file: Path) -> bool:
    """With exactly this name, even where the file system takes the class `Pool` for the module `pool`."""
    return file.name in _listing(file.parent)


@cache
def _listing(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()


def _imports(source: str, package: str) -> Iterator[tuple[str, set[str]]]:
    """Each imported name, with the modules of this package that it may be or come from."""
    for origin, names in _IMPORT.findall("\n" + re.sub("#.*", "", source)):
        for name in re.findall(r"([\w.]+)(?: as \w+)?", names):
            if origin:
                module = resolve_name(origin, package)
                yield name, {module, f"{module}.{name}"}
            elif name.startswith("driftline."):
                yield name, {name}
