"""A forecast of more history than one machine holds. The workers read and write all rows.

The keys are dealt into partitions by a hash, so each is a random sample of them. Even one process learns from
a sample that does not grow with the table. So one partition learns, and the others use its networks.
"""

import operator
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from typing import Any

from driftline._base.errors import InputError
from driftline._base.files import replacing
from driftline.state import checkpoint, container
from driftline.state.codec import SavedPart
from driftline.tables.cluster import folders
from driftline.tables.cluster.client import connected, dealt, numbered_slices, parquet_files
from driftline.tables.cluster.folders import INDEX
from driftline.tables.cluster.partitions import Pieces, Plan
from driftline.tables.columns.schema import Schema
from driftline.tables.forecast import partitions
from driftline.tables.forecast.covariates import Survey
from driftline.tables.forecast.job import Learned
from driftline.tables.forecast.partitions import Request, Updated, Whole
from driftline.tables.forecast.saving import ENGINE, VERSION
from driftline.tables.forecast.summary import ForecastSummary, joined
from driftline.tables.mode import Mode

KIND = "forecast of partitions"
PARTITION_ROWS = 1 << 22  # in a first run, which fixes their number
MOST_PARTITIONS = 4096


def forecast_on_cluster(
    paths: list[Path],
    request: Request,
    state: Path | None,
    out: Path,
    report: Path | None,
    scheduler: str,
    tell: Callable[[str, float | None], None],
) -> ForecastSummary:
    files = parquet_files(paths)
    if request.given["aggregate"]:
        raise InputError("`aggregate` needs all rows in one process. Give `out` a file's name, or sum first.")
    out, state = out.resolve(), state and state.resolve()
    folders.check_folder("`out`", out)
    folders.check_folder("`state`", state)
    index, learned = _read_index(state)
    token = uuid.uuid4().hex
    with ExitStack() as stack:
        scratch = stack.enter_context(folders.scratch_beside(out, token))
        if state:
            state.mkdir(exist_ok=True)
            stack.callback(lambda: folders.remove_shares(state, _read_index(state)[0].get("partitions", ())))
        client = stack.enter_context(connected(scheduler))
        submit = partial(client.submit, pure=False)
        tell("Reading", None)
        slices = numbered_slices(client, files)
        if index:
            schema, names = Schema.from_json(index["schema"]), index["partitions"]
        else:
            schema = submit(partitions.first_schema, slices[0], request.given).result()
            count = -(-sum(part.rows for part in slices) // PARTITION_ROWS) if schema.options.key else 1
            names = [None] * min(count, MOST_PARTITIONS)
        plan = Plan(schema, Mode(), len(names), scratch, None)
        pieces = dealt(client, plan, slices)
        lead = index["lead"] if index else _largest(plan, pieces)

        def update(number: int, empty: Any) -> Any:
            old = state / names[number] if state and names[number] else empty
            new = (state or scratch) / f"share-{number:05}-{token}.dl"
            return submit(
                partitions.update_partition, plan, request, number, pieces.get(number, []), old, new
            )

        updated: dict[int, Updated] = {lead: update(lead, None).result()}
        others = [n for n, name in enumerate(names) if n != lead and (name or n in pieces)]
        updated |= zip(others, client.gather([update(number, updated[lead].empty) for number in others]))
        whole = _whole(client, list(updated.values()))

        def forecast(number: int, start: Any) -> Any:
            return submit(
                partitions.forecast_partition, request, updated[number], whole, start, plan.part(number)
            )

        tell("Forecasting", 0.0)
        first = forecast(lead, client.scatter([learned], hash=False)[0]).result()
        summaries, trained = [first.summary], client.scatter([first.trained], hash=False)[0]
        for future in [forecast(number, trained) for number in others]:
            tell("Forecasting", len(summaries) / len(updated))
            summaries.append(future.result().summary)

        tell("Writing", None)
        (parts := scratch / "parts").mkdir()
        for number in updated:
            plan.part(number).rename(parts / plan.part(number).name)
        with ExitStack() as drafts:
            if state:
                names = [updated[n].path.name if n in updated else None for n in range(len(names))]
                header = {"schema": schema.to_json(), "partitions": names, "lead": lead}
                _write_index(drafts.enter_context(replacing(state / INDEX)), header, first.learned)
            if report:
                drafts.enter_context(replacing(report)).write_bytes(first.page)
            folders.swap(parts, out)
    return joined(summaries)


def _largest(plan: Plan, pieces: dict[int, Pieces]) -> int:
    return max(
        sorted(pieces),
        key=lambda own: sum(plan.piece(own, number).stat().st_size for number, _ in pieces[own]),
    )


def _whole(client: Any, updated: list[Updated]) -> Whole:
    if len({each.empty.grid.spacing for each in updated}) > 1:
        raise InputError("A folder of partitions keeps its steps. To change `freq`, start a new `state`.")
    span = min(each.span[0] for each in updated), max(each.span[1] for each in updated)
    surveys: list[Survey] = [{}]
    if updated[0].empty.covariates:
        paths = [each.path for each in updated]
        surveys = client.gather(client.map(partitions.survey_partition, paths, span=span, pure=False))
    shared = [name for name in surveys[0] if all(name in survey for survey in surveys)]
    surveyed = {name: reduce(operator.or_, (survey[name] for survey in surveys)) for name in shared}
    return Whole(span, surveyed, sum(each.series for each in updated))


def _read_index(state: Path | None) -> tuple[checkpoint.Header, Learned]:
    if not (state and (state / INDEX).exists()):
        return {}, Learned()
    header, parts = checkpoint.read(state / INDEX)
    if header.get("kind") != KIND:
        raise InputError(f"{state} is not the state of a forecast. Choose another path for `state`.")
    with checkpoint.opening(state / INDEX):
        return header, Learned(header["learned_from"], parts[ENGINE].arrays)


def _write_index(draft: Path, header: checkpoint.Header, learned: Learned) -> None:
    header = {"kind": KIND, **header, "learned_from": learned.inputs}
    container.write_draft(
        draft, *checkpoint.stored(header, {ENGINE: SavedPart(ENGINE, VERSION, learned.arrays)})
    )
