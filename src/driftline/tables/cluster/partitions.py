"""The tasks that Dask workers run. Each can be run again after a worker dies, with the same result.

The keys are dealt into partitions by a hash. Workers first split slices of the input by partition, and then
run each partition as an ordinary job.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from driftline._base.files import replacing
from driftline.io.formats import frame_sheets, parquet_faults, scan_parquet
from driftline.io.output import Spool
from driftline.io.sheet import SAMPLE, Reading, Sheet
from driftline.tables.columns.encoding import Encoder
from driftline.tables.columns.opening import open_table
from driftline.tables.columns.schema import Schema
from driftline.tables.columns.vocabulary import Keys, identities, key_hashes
from driftline.tables.history.saving import load_state, write_state
from driftline.tables.intake import Intake
from driftline.tables.job import Job
from driftline.tables.mode import Mode, Restart
from driftline.tables.options import Options
from driftline.tables.outcome import Outcome
from driftline.tables.timing import Timing

SLICE_CELLS = 1 << 24


class Slice(NamedTuple):
    path: Path
    root: Path
    start: int
    rows: int
    offset: int = 0  # rows in the files before this one

    def read(self) -> pl.DataFrame:
        with parquet_faults(self.path):
            return scan_parquet(self.path, self.root).slice(self.start, self.rows).collect()


Pieces = list[tuple[int, Slice]]  # the slices that hold rows of one partition, with their numbers


@dataclass
class Plan:
    schema: Schema
    mode: Mode
    partitions: int
    scratch: Path
    timing: Timing | None  # if the whole table has shown it for good
    by_identity: bool = True  # format 1 dealt keys by their spelling, and its partitions stay as they are

    def piece(self, partition: int, number: int) -> Path:
        return self.scratch / f"piece-{partition}-{number}.arrow"

    def result(self, partition: int) -> Path:
        return self.scratch / f"result-{partition}.parquet"

    def part(self, partition: int) -> Path:
        """The result with more columns. No two tasks write one file, so either can be run again."""
        return self.scratch / f"part-{partition:05}.parquet"


class Finished(NamedTuple):
    outcome: Outcome
    columns: list[str]
    digest: int
    moved: bool


def slices_of(path: Path, root: Path) -> list[Slice]:
    with parquet_faults(path):
        scan = scan_parquet(path, root)
        total, step = scan.select(pl.len()).collect().item(), SLICE_CELLS // len(scan.collect_schema())
    return [Slice(path, root, start, min(step, total - start)) for start in range(0, total, step)]


def decide_schema(slices: list[Slice], options: Options, saved: Schema | None = None) -> Schema:
    heads = (part._replace(rows=min(part.rows, SAMPLE)) for part in slices)
    sheets = (sheet for head in heads for sheet in frame_sheets(head.read(), str(head.path)))
    return open_table(sheets, Reading(()), options, saved)[0]


def decide_timing(slices: list[Slice], schema: Schema) -> Timing | None:
    """The timing that one process would find, unless the rows are too few or out of order."""
    intake = Intake(Encoder(Schema.from_json(schema.to_json())), Mode(), None, None)
    if intake.timing.firm:
        return intake.timing
    sheets = (sheet for part in slices for sheet in frame_sheets(part.read(), str(part.path), part.start))
    try:
        for batch, _ in intake.decide_timing(intake.batches(sheets)):
            intake.sequencer.arrange(batch, events=True)
    except Restart:
        return None
    return intake.timing if intake.timing.firm else None


def split(plan: Plan, number: int, part: Slice) -> list[int]:
    """Write one slice's rows by partition, each after its row number. Returns the partitions that got any."""
    keys = Keys(plan.schema.options.key)
    sheets = list(frame_sheets(part.read(), str(part.path), part.start))
    codes = np.concatenate([keys.encode(sheet) for sheet in sheets])
    labels = identities(keys.table) if plan.by_identity else keys.table
    partitions = (key_hashes(labels) % plan.partitions)[codes]
    frame = pl.concat(sheet.frame for sheet in sheets).with_row_index("", part.start + 1)
    order = np.argsort(partitions.astype(np.uint16), kind="stable")
    found, starts = np.unique(partitions[order], return_index=True)
    for partition, rows in zip(found, np.split(order, starts[1:])):
        with replacing(plan.piece(partition, number)) as staged:
            frame[rows].write_ipc(staged)
    return found.tolist()


def run_partition(plan: Plan, partition: int, pieces: Pieces, old: Path | None, new: Path | None) -> Finished:
    """Run a partition from its `old` state, write its output, and save its `new` state if it moved."""
    mode = replace(plan.mode, threads=False)
    while True:
        saved = load_state(old) if old else None
        schema = saved.schema if saved else Schema.from_json(plan.schema.to_json())
        schema.options, schema.clock = plan.schema.options, plan.schema.clock
        job = Job(schema, mode, saved, plan.timing)
        try:
            with replacing(plan.result(partition)) as staged, staged.open("wb") as file:
                spool = Spool(file, plan.scratch, parquet=True, numbered=True)
                with spool.held:
                    outcome = job.run(partition_sheets(plan, partition, pieces), spool)
                    spool.close()
            break
        except Restart as restart:
            mode = restart.mode
    ledger = job.intake.ledger
    moved = bool(new and ledger and ledger.moved)
    if new and moved:
        with replacing(new) as draft:
            write_state(draft, *job.snapshot())
    return Finished(outcome, spool.schema.names(), ledger.digest() if ledger else 0, moved)


def partition_sheets(plan: Plan, partition: int, pieces: Pieces) -> Iterator[Sheet]:
    for number, part in pieces:
        frame = pl.read_ipc(plan.piece(partition, number).read_bytes())
        lines = frame.drop_in_place("").cast(pl.Int64).to_numpy()
        yield Sheet(frame, lines, str(part.path), "row", offset=part.offset)


def widen_part(plan: Plan, partition: int, columns: list[str]) -> None:
    """Copy a result with the columns of the classes that only other partitions met."""
    with replacing(plan.part(partition)) as staged:
        rows = pl.scan_parquet(plan.result(partition), glob=False, hive_partitioning=False)
        absent = (pl.lit(0.0).alias(name) for name in columns if name not in rows.collect_schema())
        rows.with_columns(absent).select(pl.selectors.by_name(columns)).sink_parquet(staged)
