"""A forecast's checkpoint, which is both a job's state and a saved `Forecaster`."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from driftline._base.errors import InputError
from driftline._base.typing import StrPath
from driftline.features.calendar import Calendar
from driftline.state import checkpoint, container
from driftline.state.codec import Parts, SavedPart
from driftline.tables.columns.schema import Schema
from driftline.tables.columns.vocabulary import Keys
from driftline.tables.forecast.events import Events
from driftline.tables.forecast.history import History
from driftline.tables.forecast.job import Learned
from driftline.tables.forecast.settings import Settings
from driftline.tables.forecast.spelling import Spelling, series_ids
from driftline.tables.forecast.table import Table

KIND, VERSION = "Forecaster", 1
ENGINE = "forecasting_engine"


def write_state(draft: Path, table: Table, learned: Learned) -> None:
    """`draft` comes from `replacing`, so the caller decides when the state takes effect."""
    header = {
        "kind": KIND,
        "schema": table.schema.to_json(),
        "settings": asdict(table.settings),
        "covariates": table.covariates,
        "categories": table.categories,
        "keys": [column.to_list() for column in table.keys.table],
        "spelling": asdict(table.spelling),
        "calendar": table.grid.to_json(),
        "inputs": table.inputs,
        "learned_from": learned.inputs,
    }
    arrays = {"history": _arrays(table.history), ENGINE: learned.arrays}
    arrays |= {"events": _arrays(table.events)} if table.events else {}
    parts = {kind: SavedPart(kind, VERSION, named) for kind, named in arrays.items()}
    container.write_draft(draft, *checkpoint.stored(header, parts))


def restore_state(path: StrPath, header: checkpoint.Header, parts: Parts) -> tuple[Table, Learned]:
    if header.get("kind") != KIND:
        raise InputError(f"{path} is not the state of a forecast. Choose another path for `state`.")
    with checkpoint.opening(path):
        if any(part.version > VERSION for part in parts.values()):
            raise InputError("it was saved by a later release: upgrade Driftline")
        schema = Schema.from_json(header["schema"])
        settings, keys = Settings.settle(header["settings"]), Keys(schema.options.key, header["keys"])
        table = Table(
            schema,
            settings,
            tuple(header["covariates"]),
            header["categories"],
            keys,
            series_ids(keys, settings.target),
            Spelling(**header["spelling"]),
            Calendar.from_json(header["calendar"]),
            History(**parts["history"].arrays, whole=None),
            Events(**parts["events"].arrays) if "events" in parts else None,
            tuple(header["inputs"]),
        )
        history, cells = table.history, int(table.history.offsets[-1])
        shapes = history.starts.shape, history.y.shape, history.given.shape, history.covariates.shape
        if shapes != (table.ids.shape, (cells,), (cells,), (cells, len(table.covariates))):
            raise InputError("its history does not fit its keys")
        return table, Learned(header["learned_from"], parts[ENGINE].arrays)


def _arrays(part: History | Events) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in fields(part) if field.name != "whole"}
