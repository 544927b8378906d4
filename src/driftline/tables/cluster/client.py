"""The job on a Dask cluster. The client handles only names and sums; the workers read and write all rows."""

import logging
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from driftline._base.errors import InputError
from driftline._base.files import replacing
from driftline._base.machine import cpu_count
from driftline.io.sources import PARQUET, files_in
from driftline.tables.cluster import partitions
from driftline.tables.cluster.folders import INDEX, check_folder, remove_shares, scratch_beside, swap
from driftline.tables.cluster.partitions import Finished, Pieces, Plan, Slice
from driftline.tables.columns.opening import settle_options
from driftline.tables.history.saving import load_state, write_state
from driftline.tables.history.vetting import leave_out_past_only
from driftline.tables.mode import Mode
from driftline.tables.outcome import Outcome
from driftline.tables.results.frame import check_names
from driftline.tables.results.summary import Summary
from driftline.tables.timing import Timing


def run_on_cluster(
    paths: list[Path],
    given: dict[str, Any],
    mode: Mode,
    state: Path | None,
    out: Path | None,
    scheduler: str,
    progress: Callable[[int, float | None], None] | None,
) -> Summary:
    files = parquet_files(paths)
    if out is None:
        raise InputError("`scheduler` needs `out`, a folder for the workers to write to.")
    out, state = out.resolve(), state and state.resolve()
    check_folder("`out`", out)
    check_folder("`state`", state)
    saved = load_state(state / INDEX) if state and (state / INDEX).exists() else None
    schema, index = (saved.schema, saved.header) if saved else (None, {})
    if not (mode.learn or schema):
        raise InputError("`learn=False` forecasts from a saved model, so it needs a `state` that exists.")
    options = settle_options(given, schema)
    if not options.key:
        raise InputError("`scheduler` spreads keys over workers, so it needs `key`.")

    token = uuid.uuid4().hex
    with scratch_beside(out, token) as scratch, connected(scheduler) as client:
        slices = numbered_slices(client, files)
        schema = client.submit(partitions.decide_schema, slices, options, schema, pure=False).result()
        check_names(schema.options, numbered=True)
        leave_out_past_only(schema, mode.past_only)
        threads = sum(client.nthreads().values())
        names = index.get("partitions") or [None] * min(max(8, 4 * threads), 4096)
        fresh = [f"share-{partition:05}-{token}.dl" for partition in range(len(names))]
        timing = Timing.from_json(index["timing"]) if index.get("timing") else None
        if not saved:
            timing = client.submit(partitions.decide_timing, slices, schema, pure=False).result()
        plan = Plan(schema, mode, len(names), scratch, timing, index.get("by_identity", not index))
        if state:
            state.mkdir(exist_ok=True)
        olds = [state / name if state and name else None for name in names]
        news = [state / name if state and mode.learn else None for name in fresh]
        finished = _run_partitions(client, plan, slices, olds, news, progress)

        outcome = Outcome.merged([done.outcome for done in finished.values()])
        outcome.resumed = saved is not None
        outcome.vet(mode)
        summary = outcome.summary(mode.learn, [])
        digest = sum(done.digest for done in finished.values()) % 2**64
        moved = [partition for partition, done in finished.items() if done.moved]
        again = mode.learn and index.get("last_run") == {"input": digest, "output": _sizes(out)}
        summary.repeated = not moved and (again or (not summary.rows and bool(_sizes(out))))
        with ExitStack() as last:
            parts = _gather_parts(plan, finished)
            if state and moved:
                names = [
                    fresh[partition] if partition in moved else name for partition, name in enumerate(names)
                ]
                last_run = {"input": digest, "output": _sizes(parts)}
                header: dict[str, Any] = {
                    "schema": schema.to_json(),
                    "partitions": names,
                    "last_run": last_run,
                }
                header["timing"] = timing and timing.to_json()
                header["by_identity"] = plan.by_identity
                write_state(last.enter_context(replacing(state / INDEX)), header, {})
            if not summary.repeated:
                swap(parts, out)
    if state and mode.learn:
        remove_shares(state, names)
    return summary


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise InputError("`scheduler` needs Dask: pip install 'dask[distributed]'") from None
    from driftline.tables.cluster.profiler import GuardedSampling, guard_sampling

    guard_sampling()
    with ExitStack() as stack:
        address: Any = scheduler
        if scheduler == "local":
            address = stack.enter_context(local_cluster(cpu_count()))
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        try:
            client.wait_for_workers(1, timeout=60)
            client.register_plugin(GuardedSampling())
            yield client
        except (distributed.KilledWorker, TimeoutError) as error:
            raise OSError(f"The cluster could not finish the job: {error}") from None


def local_cluster(workers: int) -> Any:
    """Worker processes on loopback, with no dashboard."""
    import distributed

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )


def parquet_files(paths: list[Path]) -> list[tuple[Path, Path]]:
    files = [(file.absolute(), root.absolute()) for file, root in files_in(paths)]
    if not files or any(file.suffix.lower() not in PARQUET for file, _ in files):
        raise InputError("`scheduler` reads Parquet files or folders of them, which every worker must see.")
    return files


def numbered_slices(client: Any, files: list[tuple[Path, Path]]) -> list[Slice]:
    slices: list[Slice] = []
    offset = 0
    for parts in client.gather(client.map(partitions.slices_of, *zip(*files), pure=False)):
        slices += [part._replace(offset=offset) for part in parts]
        offset += sum(part.rows for part in parts)
    if not slices:
        raise InputError("The input has no rows.")
    return slices


def dealt(client: Any, plan: Plan, slices: list[Slice]) -> dict[int, Pieces]:
    """Have the workers write the rows by partition."""
    # No task takes another's result, so a worker's death never holds up the others.
    splits = [client.submit(partitions.split, plan, *numbered, pure=False) for numbered in enumerate(slices)]
    pieces: dict[int, Pieces] = {}
    for number, found in enumerate(client.gather(splits)):
        for partition in found:
            pieces.setdefault(partition, []).append((number, slices[number]))
    return pieces


def _run_partitions(
    client: Any,
    plan: Plan,
    slices: list[Slice],
    olds: list[Path | None],
    news: list[Path | None],
    progress: Callable[[int, float | None], None] | None,
) -> dict[int, Finished]:
    pieces = dealt(client, plan, slices)
    running = {
        partition: client.submit(
            partitions.run_partition, plan, partition, own, olds[partition], news[partition], pure=False
        )
        for partition, own in sorted(pieces.items())
    }
    finished, rows = {}, 0
    for partition, future in running.items():
        finished[partition] = done = future.result()
        rows += int(done.outcome.table["rows"].sum())
        if progress:
            progress(rows, len(finished) / len(running))

    columns = next(iter(finished.values())).columns
    if plan.schema.options.spec.classifies:
        shared = columns[: columns.index("prediction") + 1]
        columns = shared + sorted(
            {name for done in finished.values() for name in done.columns[len(shared) :]}
        )
    narrow = [partition for partition, done in finished.items() if done.columns != columns]
    client.gather([client.submit(partitions.widen_part, plan, part, columns, pure=False) for part in narrow])
    return finished


def _gather_parts(plan: Plan, finished: dict[int, Finished]) -> Path:
    folder = plan.scratch / "parts"
    folder.mkdir()
    for partition in finished:
        widened = plan.part(partition)
        (widened if widened.exists() else plan.result(partition)).rename(folder / widened.name)
    return folder


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("part-*")}
