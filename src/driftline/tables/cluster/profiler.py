"""Keeping Dask's profiler from hanging a process under Python 3.11.

It samples with `sys._current_frames`, which holds the interpreter's list of threads. A garbage collection in
there that frees a `threading.local` waits for that list for ever. Python 3.12 never collects at such a point.
"""

import sys
from functools import cache

from distributed import WorkerPlugin

from driftline._base.collector import collector_paused


@cache
def guard_sampling() -> None:
    if sys.version_info < (3, 12):
        sys._current_frames = collector_paused()(sys._current_frames)


class GuardedSampling(WorkerPlugin):
    name, idempotent = "driftline-guarded-sampling", True

    def setup(self, worker: object) -> None:
        guard_sampling()
