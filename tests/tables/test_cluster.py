"""A real two-worker Dask cluster, on loopback, gives the single-process result."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from table_helpers import DAILY, assert_same, blanked, predict, shops

from driftline.run import run_table
from driftline.tables.cluster import client, partitions
from driftline.tables.cluster.client import local_cluster

distributed = pytest.importorskip("distributed")
TABLE = shops(keys=20, hours=100).with_columns(pl.col("shop").replace({"s0": "../x", "s1": "=1+1"}))


@pytest.fixture(scope="module")
def cluster():
    predict(TABLE[:50], **DAILY)  # compiles once, for both workers
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def run(cluster, tmp_path):
    def run(table, **options):
        (folder := tmp_path / "in").mkdir(exist_ok=True)
        for number, part in enumerate(np.array_split(np.arange(len(table)), 11)):
            table[part].write_parquet(folder / f"part.{number}.parquet")
        summary = run_table(
            folder, out=tmp_path / "out", scheduler=cluster.scheduler_address, **options
        ).summary
        return pl.read_parquet(tmp_path / "out").sort("row"), summary

    return run


def test_two_days_equal_one_local_run(run, tmp_path):
    expected, state = (
        predict(TABLE, **DAILY).with_row_index("row").cast({"row": pl.Int64}),
        tmp_path / "state",
    )
    first, _ = run(blanked(TABLE, np.arange(2000) >= 1000)[:1200], state=state, **DAILY)
    second, summary = run(TABLE, state=state)
    assert_same(pl.concat([first[:1000], second]), expected)
    assert (summary.skipped, summary.learned, summary.keys) == (1000, 1000, 20)

    again, summary = run(TABLE, state=state)
    assert summary.repeated
    assert_same(again, second)
    assert {path.name for path in tmp_path.iterdir()} <= {"in", "out", "state", "state.lock"}
    assert len(list(state.iterdir())) <= 9


def test_keys_keep_their_models_in_another_type(run, tmp_path):
    table, state = shops(keys=20, hours=20), tmp_path / "state"
    table = table.with_columns(pl.col("shop").str.slice(1).cast(int))
    run(table[:200], state=state, **DAILY)
    (state / ".DS_Store").touch()
    respelled = table.with_columns(shop=pl.format("{}.0", "shop"), when=pl.col("when").dt.epoch("ms"))
    result, _ = run(respelled, state=state)
    assert_same(result[["prediction"]], predict(table, **DAILY)[200:, ["prediction"]])


def test_classes_that_only_some_workers_meet_with_tasks_run_twice(run, monkeypatch):
    submit, gather, submitted = distributed.Client.submit, client._gather_parts, []

    def noted(self, task, *arguments, **options):
        submitted.append((task, arguments))
        return submit(self, task, *arguments, **options)

    def after_a_death(plan, finished):
        """Dask runs a dead worker's finished tasks again, though later ones have used what they wrote."""
        for task, arguments in submitted:
            if task in (partitions.split, partitions.run_partition):
                task(*arguments)
        return gather(plan, finished)

    monkeypatch.setattr(distributed.Client, "submit", noted)
    monkeypatch.setattr(client, "_gather_parts", after_a_death)
    table = shops(keys=20, hours=520)
    rare = (pl.col("shop") == "s3") & pl.lit(np.arange(len(table)) > 10_100)
    table = table.with_columns(sales=pl.when(rare).then(2).otherwise(pl.col("price") > 10))
    options = {"target": "sales", "task": "classify", "key": "shop"}
    local = run_table(table, **options)
    result, summary = run(table, **options)
    assert_same(result.drop("row"), local.predictions)
    assert summary.errors["driftline"] == pytest.approx(local.summary.errors["driftline"])


def test_corrected_and_shuffled_rows(run, tmp_path):
    run(
        TABLE[:1800].with_columns(pl.col("sales").shift(1, fill_value=0).over("shop")),
        state=tmp_path / "s",
        **DAILY,
    )
    order = np.random.default_rng(0).permutation(2000)
    result, summary = run(TABLE[order], state=tmp_path / "s")
    assert_same(result.drop("row"), predict(TABLE, **DAILY)[order])
    assert (summary.new, summary.corrected + summary.unchanged) == (200, 1800)


def test_a_bad_row_is_named_and_costs_nothing(run, tmp_path):
    before, _ = run(TABLE[:500], state=tmp_path / "state", **DAILY)
    with pytest.raises(ValueError, match=r"part\.10\.parquet, row 181: .* is no key"):
        run(pl.concat([TABLE, TABLE[:1].with_columns(shop=pl.lit(""))]), state=tmp_path / "state")
    assert_same(pl.read_parquet(tmp_path / "out").sort("row"), before)
    assert run(TABLE, state=tmp_path / "state")[1].skipped == 500


def test_a_folder_of_other_files_is_never_replaced(run, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "thesis.txt").write_text("years of work")
    with pytest.raises(ValueError, match=r"thesis\.txt"):
        run(TABLE, **DAILY)


def test_a_worker_killed_midway(cluster, run, tmp_path):
    marker = str(tmp_path / "killed")

    def arm():
        from driftline.io.output import Spool

        close = Spool.close

        def die_once(self):
            try:
                os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                return close(self)
            self.file.write(b"half a part")
            self.file.flush()
            os.kill(os.getpid(), signal.SIGKILL)

        Spool.close = die_once

    with distributed.Client(cluster) as connection:
        connection.run(arm)
    result, summary = run(TABLE, state=tmp_path / "state", **DAILY)
    assert os.path.exists(marker)
    assert_same(result.drop("row"), predict(TABLE, **DAILY))
    assert summary.learned == len(TABLE)
    assert run(TABLE, state=tmp_path / "state")[1].skipped == len(TABLE)


def test_sampling_frames_survives_a_collection():
    script = """
import gc, sys, threading
from driftline.tables.cluster.profiler import guard_sampling
guard_sampling()
def sample():
    return sys._current_frames()
for threshold in range(1, 40):
    gc.collect(0)
    gc.set_threshold(threshold)
    for _ in range(20):
        cycle = threading.local()
        cycle.itself = cycle
        del cycle
        assert threading.get_ident() in sample()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
