"""What the package assumes of Numba."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numba import types
from numba.core.errors import NumbaError
from numpy.testing import assert_allclose

import driftline
from driftline._base.typing import Array
from driftline.jit import cache, compiled, lanes, part, pinned
from driftline.state.tree import ALIGNMENT, Packed, arrays, transplant

GIL_CHECK = types.ExternalFunction("PyGILState_Check", types.int32())


@part
class Grid(NamedTuple):
    scale: float
    cells: Array
    row: int

    def chosen(self):
        return self.cells[self.row]


def scaled_sum(grid):
    return grid.scale * grid.chosen().sum()


def test_a_pinned_part_reads_as_the_part_itself():
    grid = Grid(0.5, np.arange(6.0).reshape(2, 3), 1)
    kernel = compiled(scaled_sum, grid)
    assert isinstance(pinned(grid), bytes)
    assert kernel(pinned(grid)) == kernel(grid) == scaled_sum(grid) == 6


def taken_apart(grids):
    scale, cells, _ = grids[1]
    return scale * cells[grids[0][-1], 0]


def test_a_part_is_still_a_tuple_in_compiled_code():
    grids = Grid(1.0, np.zeros((1, 1)), 1), Grid(0.5, np.arange(6.0).reshape(2, 3), 0)
    assert compiled(taken_apart, grids)(grids) == taken_apart(grids) == 1.5


def holds_gil(grid):
    return GIL_CHECK()


def test_a_call_keeps_the_gil_only_if_its_arguments_are_pinned():
    grid = Grid(0.5, np.zeros((1, 1)), 0)
    kernel = compiled(holds_gil, grid)
    assert (kernel(grid), kernel(pinned(grid))) == (0, 1)


def test_reference_counting_is_really_off():
    with pytest.raises(NumbaError, match="NRT"):
        compiled(lambda size: np.zeros(size).sum(), 3)


def test_packing_and_growing_keep_the_state():
    packed = Packed(transplant(Grid(1.0, np.ones((1, 2)), 0), Grid(1.0, np.zeros((2, 3)), 0)))
    grid, block = packed.tree, packed.block
    assert grid.cells.tolist() == [[1, 1, 0], [0, 0, 0]]
    assert all(np.shares_memory(a, block) and a.ctypes.data % ALIGNMENT == 0 for a in arrays(grid))


def exp_and_log(x, positive, exps, logs):
    for block in range(len(x) // lanes.WIDTH):
        lanes.store(exps, block, lanes.exp(lanes.load(x, block)))
        lanes.store(logs, block, lanes.log(lanes.load(positive, block)))


def test_compiled_exp_and_log_have_eight_digits():
    # Both split their argument at a power of two, so the places where the power changes are included.
    edges = np.arange(-864, 864) / 2 * np.log(2)
    x = np.concatenate([np.linspace(-300, 300, 4000), edges, np.geomspace(301, 1e300, 16) * ([1, -1] * 8)])
    clipped = x.clip(-300, 300)
    arguments = x, np.exp(clipped), np.empty_like(x), np.empty_like(x)
    kernel = compiled(exp_and_log, *arguments)
    assert kernel is not exp_and_log
    kernel(*arguments)
    assert_allclose(arguments[2], np.exp(clipped), rtol=1e-8)
    assert_allclose(arguments[3], clipped, rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "statement",
    [
        "from driftline.pkg.constant import C",
        "from driftline.pkg import constant",
        "from driftline.pkg import constant as unrelated",
        "from driftline.pkg import (\n    other,  # (a comment)\n    constant,\n)",
        "from .pkg import constant",
        "import driftline.pkg.constant as constant",
        "from driftline.pkg import C",
        "from driftline.pkg import other",
    ],
)
def test_the_key_follows_imports_and_nothing_else(statement, tmp_path, monkeypatch):
    (tmp_path / "driftline/pkg").mkdir(parents=True)
    monkeypatch.setattr(cache, "_ROOT", tmp_path)
    for name in ("_scan", "_listing"):
        monkeypatch.setattr(cache, name, getattr(cache, name).__wrapped__)

    def key_after(name, source):
        (tmp_path / "driftline" / name).write_text(source + "\n")
        return cache.source_digest({"driftline.kernel"})

    key_after("pkg/__init__.py", "")
    key_after("pkg/__init__.pyi", "from .constant import C as C\nfrom .unrelated import D as D")
    key_after("pkg/other.py", "" if "constant" in statement else "from . import constant")
    key_after("kernel.py", statement)
    before = key_after("pkg/constant.py", "C = 2")
    assert key_after("pkg/unrelated.py", "D = 1") == before
    assert key_after("pkg/constant.py", "C = 3") != before


def test_the_cache_serves_other_processes_and_any_fault_in_it_means_compiling_again(tmp_path):
    package, folder = tmp_path / "driftline", tmp_path / "driftline/__pycache__"
    for name in ("jit", "_base"):
        shutil.copytree(
            Path(driftline.__file__).parent / name, package / name, ignore=lambda *_: ["__pycache__"]
        )
    (package / "__init__.py").touch()
    kernels = "".join(f"def f{number}(x): return constant.C * x\n" for number in range(4))
    (package / "kernel.py").write_text("from driftline import constant\n" + kernels)
    script = (
        "import logging; logging.basicConfig(level='INFO'); from driftline import jit, kernel;"
        "print(*{jit.compiled(getattr(kernel, f'f{number}'), 1)(1) for number in range(4)})"
    )

    def run(constant, setup="", **variables):
        """The kernels' result, and how many were compiled."""
        (package / "constant.py").write_text(f"C = {constant}\n")
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""} | variables
        done = subprocess.run(
            [sys.executable, "-B", "-c", setup + script], env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return int(done.stdout), done.stderr.count(b"Compiling")

    assert run(2) == (2, 4)
    empty, cut, flipped, _ = folder.iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-100])
    flipped.write_bytes(flipped.read_bytes().replace(b"\x48", b"\xcc"))
    assert run(2) == (2, 3)
    assert run(2, "import sys; sys.modules['numba.np.arraymath'] = None;") == (
        2,
        0,
    )  # loading needs no compiler

    full_disk = "import numba, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
    assert run(3, full_disk) == (3, 4)
    assert len(list(folder.iterdir())) == 4

    shutil.rmtree(folder)
    folder.touch()  # a file, so not even root can put a cache there
    assert run(3, HOME=str(folder), XDG_CACHE_HOME=str(folder)) == (3, 4)
