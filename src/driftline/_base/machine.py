"""What this process may use: how many processors, how much memory, and whether Polars' threads."""

import math
import os
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def cpu_count() -> int:
    # joblib counts these too, but is slow to import; Polars does, but starts threads that rule out forking.
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("", "cpu.max") + _limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([count, *(math.ceil(quota / period) for quota, period in quotas)])


def memory_bytes() -> int:
    import psutil

    limits = _limits("", "memory.max") + _limits("memory", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


@cache
def _limits(controller: str, *files: str) -> list[list[int]]:
    """The numbers in these files, for this process's control group and each above it that sets a limit.

    Version 1 of control groups has a tree for each controller; version 2 has one tree, named "".
    """
    limits = []
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            for folder in (group, *group.parents):
                words = [
                    word for file in files for word in _read(_GROUPS / controller / folder / file).split()
                ]
                if words and all(map(str.isdigit, words)):  # no limit is "max" or -1
                    limits.append([int(word) for word in words])
    return limits


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:  # not Linux, or a group above those that a container may see
        return ""


def refuse_forked_polars() -> None:
    """Call before using Polars. A fork copies its pool without the threads, so a child would hang."""
    if _process_with_polars_threads() != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used Polars, which cannot work after a "
            "fork. Use threads, or start processes with `multiprocessing.get_context('spawn')`."
        )


@cache
def _process_with_polars_threads() -> int | None:
    import polars as pl
    import psutil

    pool = pl.thread_pool_size()  # which starts the threads, unless a parent has
    return os.getpid() if psutil.Process().num_threads() > pool else None
