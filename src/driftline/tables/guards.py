"""Checks on a run's paths and amounts, made before any work."""

import os
from collections.abc import Sequence
from pathlib import Path

from driftline._base.errors import InputError
from driftline.io.formats import ARROW, PARQUET
from driftline.io.packing import PACKED
from driftline.io.sources import PIPE
from driftline.io.workbooks import WORKBOOKS


def check_paths(inputs: Sequence[Path], written: dict[str, Path | None], folders: bool = False) -> None:
    """Refuse to write, under the options that key `written`, over an input or over each other."""
    taken = {path: "an input" for path in inputs if path != PIPE}
    for option, path in written.items():
        if path is None:
            continue
        for other, role in taken.items():
            if _overlap(path, other):
                raise InputError(f"{option} {path} would overwrite {role}, {other}. Choose another path.")
        if option == "`out`" and not folders:
            _check_format(path)
        if not path.resolve().parent.is_dir():
            raise InputError(f"{option} {path}: there is no folder {path.parent}.")
        folder = folders and option != "`report`"
        if path.exists() and path.is_dir() != folder:
            fault = (
                "is a file, and `scheduler` needs a folder"
                if folder
                else "is a folder, which only `scheduler` uses"
            )
            raise InputError(f"{option} {path} {fault}.")
        taken[path] = f"the {option} path"


def check_amounts(skip_rows: int, footer: int | None, max_memory: float | None) -> None:
    if skip_rows < 0 or (footer or 0) < 0 or not (max_memory is None or max_memory > 0):
        raise InputError("`skip_rows` and `footer` cannot be negative, and `max_memory` must be positive.")


def _check_format(out: Path) -> None:
    suffix = out.suffix.lower()
    inner = Path(out.stem).suffix.lower() if suffix in PACKED else ""
    if suffix in (*WORKBOOKS, *ARROW, ".zip") or inner in (*WORKBOOKS, *ARROW, *PARQUET):
        raise InputError(
            f"`out` {out}: {inner}{suffix} files are not written. Name it .csv, .csv.gz or .parquet."
        )


def _overlap(first: Path, second: Path) -> bool:
    one, two = first.resolve(), second.resolve()
    same = first.exists() and second.exists() and os.path.samefile(first, second)
    return same or one.is_relative_to(two) or two.is_relative_to(one)
