"""The places that a table of predictions can go."""

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Protocol

import polars as pl

from driftline._base.errors import InputError
from driftline._base.typing import Ints
from driftline.io.packing import PACKED, packed
from driftline.io.sources import PARQUET

# Text that a spreadsheet would run as a formula. A signed number is not.
_FORMULA = r"(?s)^\s*(?:[=@].|[-+].*[^\d.,eE\s]|[-+][eE])"


def widened(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """The frame with probability 0 for the classes that came after it."""
    absent = [
        pl.repeat(0.0, frame.height, eager=True).alias(name) for name in columns if name not in frame.columns
    ]
    return frame.hstack(absent)[list(columns)]


class Sink(Protocol):
    def write(self, frame: pl.DataFrame, positions: Ints) -> None:
        """Take rows, perhaps none, and their positions in the input. Later ones may have more classes."""

    def close(self) -> None:
        """Finish a run that has succeeded."""


def file_sink(file: IO[bytes], path: Path, may_widen: bool) -> Sink:
    parquet = path.suffix.lower() in PARQUET
    device = is_stream(path)
    spools = parquet or (may_widen and file.seekable())
    stream = packed(file, path) if path.suffix.lower() in PACKED else file
    sink: Sink = Spool(stream, None if device else path.resolve().parent, parquet) if spools else Csv(stream)
    return sink if stream is file else _Packed(sink, stream)


def _descriptor(path: Path) -> int | None:
    named = {"/dev/stdout": "/dev/fd/1", "/dev/stderr": "/dev/fd/2"}.get(str(path), str(path))
    match = re.fullmatch(r"(?:/dev|/proc/self)/fd/([0-9]+)", named)
    return int(match[1]) if match else None


def is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or a file that the shell has opened: none may be replaced."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file())


def open_output(path: Path) -> IO[bytes]:
    """Opening /dev/stdout anew would empty a file that the shell is appending to."""
    descriptor = _descriptor(path)
    return path.open("wb") if descriptor is None else open(descriptor, "wb", closefd=False)


class _Packed:
    def __init__(self, sink: Sink, stream: IO[bytes]) -> None:
        self.sink, self.stream = sink, stream

    def write(self, frame: pl.DataFrame, positions: Ints) -> None:
        self.sink.write(frame, positions)

    def close(self) -> None:
        self.sink.close()
        self.stream.close()


class Frames:
    """Keeps the rows in memory."""

    def __init__(self) -> None:
        self.frames: list[pl.DataFrame] = []
        self.positions: list[Ints] = []

    def write(self, frame: pl.DataFrame, positions: Ints) -> None:
        self.frames.append(frame)
        self.positions.append(positions)

    def close(self) -> None:
        self.frame = pl.concat([widened(frame, self.frames[-1].columns) for frame in self.frames])


class Csv:
    """Writes and flushes rows as they come."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.columns: list[str] = []

    def write(self, frame: pl.DataFrame, positions: Ints | None = None) -> None:
        first = not self.columns
        if not first and frame.columns != self.columns:
            late = next(name for name in frame.columns if name not in self.columns)
            raise InputError(
                f"The class {late[2:]!r} first appears after the header was written. Name every class in "
                "`classes`, or write to a file with `out`."
            )
        self.columns = frame.columns
        frame = pl.DataFrame([_inert(column) for column in frame])
        if first:
            frame.columns = _inert(pl.Series(self.columns)).to_list()
        text = io.BytesIO()
        frame.write_csv(text, include_header=first, datetime_format=_datetime_format(frame))
        self.file.write(text.getbuffer())
        self.file.flush()

    def close(self) -> None:
        pass


def _datetime_format(frame: pl.DataFrame) -> str:
    zoned = all(dtype.time_zone for dtype in frame.dtypes if isinstance(dtype, pl.Datetime))
    return "%Y-%m-%d %H:%M:%S%.f" + "%:z" * zoned


def _inert(cells: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever a spreadsheet would run."""
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String)
    if not (formulas := text.str.contains(_FORMULA)).any():
        return text
    return ("'" + text).zip_with(formulas.fill_null(False), text).alias(cells.name)


class Spool:
    """Holds rows on disk until the end, when the last class is known and Parquet can be written in one go."""

    def __init__(self, file: IO[bytes], folder: Path | None, parquet: bool, numbered: bool = False) -> None:
        self.file, self.parquet, self.numbered = file, parquet, numbered
        self.held = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.sizes: list[int] = []

    def write(self, frame: pl.DataFrame, positions: Ints) -> None:
        if self.numbered:
            frame = frame.insert_column(0, pl.Series("row", positions))
        self.schema = frame.schema
        self.sizes.append(self.held.write(frame.write_ipc(None).getbuffer()))

    def _frames(self, *_: Any) -> Iterator[pl.DataFrame]:
        self.held.seek(0)
        for size in self.sizes:
            yield widened(pl.read_ipc(io.BytesIO(self.held.read(size))), self.schema.names())

    def close(self) -> None:
        with self.held:
            if self.parquet:
                rows = pl.io.plugins.register_io_source(self._frames, schema=self.schema)
                try:
                    rows.sink_parquet(self.file, compression="snappy")
                except pl.exceptions.PolarsError as error:
                    raise OSError(f"The output could not be written: {str(error).splitlines()[0]}") from None
            else:
                csv = Csv(self.file)
                for frame in self._frames():
                    csv.write(frame)
