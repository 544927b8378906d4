"""What the package asks of the operating system."""

import multiprocessing
import os
import stat
import subprocess
import sys

import polars as pl
import psutil
import pytest

import driftline as dl
from driftline._base import files, machine

GB = 2**30
V1 = "4:memory:/docker/a\n2:cpu,cpuacct:/docker/a\n0::/\n"
CONTAINERS = {
    "no control groups": (None, {}, 64, 256),
    "v2": ("0::/\n", {"cpu.max": "150000 100000", "memory.max": 2 * GB}, 2, 2),
    "v2, no limits": ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 64, 256),
    "v2, more than there is": ("0::/\n", {"cpu.max": "99000 1000", "memory.max": 999 * GB}, 64, 256),
    "v2, the tightest of nested groups": (
        "0::/a/b\n",
        {"a/cpu.max": "400 100", "a/b/cpu.max": "10 100", "a/memory.max": GB, "a/b/memory.max": 8 * GB},
        1,
        1,
    ),
    "v1, mounted at the container's own group": (
        V1,
        {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100, "memory/memory.limit_in_bytes": 4 * GB},
        3,
        4,
    ),
    "v1, no limits": (
        V1,
        {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100, "memory/memory.limit_in_bytes": 2**63},
        64,
        256,
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_containers_limits_are_respected(container, tmp_path, monkeypatch):
    membership, settings, cpus, gigabytes = CONTAINERS[container]
    if membership:
        (tmp_path / "membership").write_text(membership)
    for name, value in settings.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_limits", machine._limits.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    host = psutil.virtual_memory()._replace(total=256 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: host)
    assert (machine.cpu_count(), machine.memory_bytes()) == (cpus, gigabytes * GB)


def test_a_file_is_synced_before_its_rename_and_the_folder_after(tmp_path, monkeypatch):
    target, synced = tmp_path / "file", []
    monkeypatch.setattr(
        os, "fsync", lambda opened: synced.append((stat.S_ISDIR(os.fstat(opened).st_mode), target.exists()))
    )
    with files.replacing(target) as draft:
        draft.write_text("new")
    assert synced == [(False, False), (True, True)]


def small_job():
    return dl.run_table(pl.DataFrame({"y": [1.0, 2.0, 3.0]}), "y").summary.learned


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_at_once():
    assert small_job() == 3
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(small_job).get(timeout=60)
    assert small_job() == 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.parametrize(
    ("parent", "refused"), [("pl.read_csv(b'a\\n1').group_by('a').len()", True), ("", False)]
)
def test_a_child_is_refused_only_if_its_parent_has_used_polars(parent, refused):
    script = (
        f"import os, polars as pl\n{parent}\n"
        "if os.fork(): os.wait()\n"
        "else: from driftline._base.machine import refuse_forked_polars as check; check(); print('passed')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert ("spawn" in done.stderr, "passed" in done.stdout) == (refused, not refused)
