"""The folders that hold a cluster job's output and state, a file for each partition."""

import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from driftline._base.errors import InputError

INDEX = "job.dl"  # in a state folder: the schema, and which file is each partition's current state
_OURS = {
    "`out`": re.compile(r"part-\d{5}\.parquet"),
    "`state`": re.compile(r"\.*(job|share-\d{5}-[0-9a-f]{32})\.dl.*"),
}
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.directory")  # that file browsers leave


def check_folder(option: str, folder: Path | None) -> None:
    for file in folder.iterdir() if folder and folder.exists() else ():
        if not (_OURS[option].fullmatch(file.name) or _LITTER.fullmatch(file.name)):
            raise InputError(
                f"{option} {folder} holds {file.name}, which is not Driftline's. Choose another folder."
            )


@contextmanager
def scratch_beside(out: Path, token: str) -> Iterator[Path]:
    """A folder beside the output, which the workers can therefore see. What a killed run left goes too."""
    parent = out.with_name(f".{out.name}.partial")
    (parent / token).mkdir(parents=True)
    try:
        yield parent / token
    finally:
        shutil.rmtree(parent, ignore_errors=True)


def swap(new: Path, out: Path) -> None:
    """No portable call replaces a folder, so the old one steps aside, whole, until the new one is in."""
    previous = out.with_name(f".{out.name}.previous")
    if out.exists():
        shutil.rmtree(previous, ignore_errors=True)
        out.rename(previous)
    new.rename(out)
    shutil.rmtree(previous, ignore_errors=True)


def remove_shares(state: Path, kept: Collection[str | None]) -> None:
    """Of earlier runs, and of failed ones."""
    for file in state.iterdir():
        if file.name not in (INDEX, *kept) and _OURS["`state`"].fullmatch(file.name):
            file.unlink()
