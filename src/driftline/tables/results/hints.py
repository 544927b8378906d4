"""Notes on input that is valid, but probably not what was meant."""

import re

import numpy as np

from driftline._base.typing import Ints
from driftline.features.sparse.tokens import identity
from driftline.io.cells import as_text, to_numbers
from driftline.io.sheet import Sheet
from driftline.tables.columns.schema import CATEGORY, EMPTY, NUMBER, Schema
from driftline.tables.columns.vocabulary import Keys, lookalike_notes

SHOWN = 5
NO_COLUMNS = "No column is usable as a feature"
_ID = re.compile(r"(?i:(^|[ _.-])id)$|[a-z]I[dD]$")


def missing_codes(sample: Sheet, schema: Schema) -> list[str]:
    """A whole number such as -999 that recurs far below all of a column's other values."""
    options = schema.options
    found: dict[float, str] = {}
    for name in [options.target] * (not options.spec.classifies) + schema.columns(NUMBER):
        values = to_numbers(sample.column(name), options.decimal, options.na)[0].to_numpy()
        values = values[np.isfinite(values)]
        lowest = values.min(initial=0)
        others = values[values > lowest]
        recurs = 0 < len(others) <= len(values) - 3
        if lowest <= -99 and lowest % 1 == 0 and recurs and others.min() > lowest / 3:
            found.setdefault(lowest, name)
    return [
        f"{code:.0f} recurs far below the other values of {name}. If it means missing, pass `na={code:.0f}`"
        for code, name in found.items()
    ]


def numeric_ids(sample: Sheet, schema: Schema) -> list[str]:
    """Whole numbers under a name such as `user_id` or `movieId`."""
    options = schema.options
    named = [name for name, kind in schema.kinds.items() if kind == NUMBER and _ID.search(name)]
    ids = [name for name in named if (to_numbers(sample.column(name), options.decimal)[0] % 1 == 0).all()]
    if not ids or options.spec.weighs_forecasts:
        return []
    return [f"Taken as amounts: {', '.join(ids)}. If they are ids, pass `categorical={','.join(ids)!r}`"]


def lookalike_categories(sample: Sheet, schema: Schema) -> list[str]:
    """Two categories of a column that differ only in a last full stop."""
    notes = []
    for name in (name for name, kind in schema.kinds.items() if kind == CATEGORY):
        labels = {identity(text): text for text in as_text(sample.column(name)).drop_nulls().unique().sort()}
        if twice := [label for label in labels if label.strip(".") and f"{label}." in labels]:
            notes.append(
                f"{labels[twice[0]]!r} and {labels[twice[0] + '.']!r} are two categories of {name}. "
                "If they are one, spell them alike."
            )
    return notes


def no_columns(schema: Schema) -> list[str]:
    """If the input has columns that might have been features, and none is usable."""
    unusable = [name for name, reason in schema.left_out.items() if reason != "dropped"] + [*schema.kinds]
    if any(schema.kind(name) != EMPTY for name in schema.kinds) or not unusable:
        return []
    basis = "the time and earlier targets" if schema.options.time else "earlier targets"
    return [f"{NO_COLUMNS}, so the predictions rest on {basis} alone."]


def key_notes(keys: Keys, known: int) -> list[str]:
    """On keys beyond the `known` ones of the state, and on keys that look alike."""
    notes = lookalike_notes(keys)
    if not (keys.columns and 0 < known < len(keys)):
        return notes
    names = named_keys(keys, np.arange(known, len(keys)))
    return [*notes, f"New keys, each with a new model: {names}. Keys match only if they are spelled alike."]


def named_keys(keys: Keys, codes: Ints) -> str:
    """Nothing, in a job without keys."""
    if not keys.columns:
        return ""
    names = ", ".join(repr(keys.name(code)) for code in codes[:SHOWN].tolist())
    return names + f" and {len(codes) - SHOWN:,} more" * (len(codes) > SHOWN)
