"""Bytes from a file or a pipe, as blocks of whole lines."""

import codecs
import io
import math
import os
import queue
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from driftline._base.errors import InputError
from driftline.io import limits
from driftline.io.packing import unpacked
from driftline.io.sheet import Reading

BLOCK = 1 << 22
PAUSE = 0.5  # seconds of silence after which a pipe's first rows must do for deciding the schema
ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # that need not be named
NAME_ENCODING = (
    "Name the file's encoding, as in `encoding='cp1252'`, `encoding='shift_jis'` or `encoding='utf-16-le'`. "
    "If it is not plain text, give its name the right ending, such as .gz or .xlsx."
)


def file_bytes(path: Path, reading: Reading) -> Iterator[bytes]:
    # glibc keeps twice as much free memory as the largest piece that it has been given back. Otherwise each
    # block's buffers would be fetched from the system anew, which takes a tenth of the time of reading.
    np.empty(7 * BLOCK, np.uint8)
    with path.open("rb") as file, unpacked(file, path) as stream:
        before = reading.bytes_read
        while data := stream.read(BLOCK):
            reading.bytes_read = before + file.tell()
            yield data


def pipe_bytes(descriptor: int) -> Iterator[bytes]:
    """Whatever has arrived, without waiting for a full block."""
    arrived: queue.Queue[bytes | OSError] = queue.Queue(64)

    def pump() -> None:
        try:
            while data := os.read(descriptor, 1 << 16):
                arrived.put(data)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    patience = PAUSE
    block = bytearray()
    while True:
        try:
            data = arrived.get(timeout=patience if block else PAUSE)
        except queue.Empty:
            if not block:
                continue
            data = None
        if isinstance(data, OSError):
            raise data
        block += data or b""
        if not data or len(block) >= BLOCK:
            yield bytes(block)
            if block.count(b"\n") > 1:
                patience = 0.001
            block.clear()
        if data == b"":
            return


def decoded(chunks: Iterator[bytes], source: str, reading: Reading) -> Iterator[str]:
    """The text, with "\\n" for whatever line ends the file has."""
    encoding = reading.encoding
    try:
        "".encode(encoding or "ascii")
        codec = codecs.getincrementaldecoder(encoding or "ascii")()
    except LookupError:
        raise InputError(f"`encoding={encoding!r}` is not a known text encoding.") from None
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        for data in chunks:
            if encoding is None and not data.isascii():  # until then, the encodings agree
                while data[-1] > 127 and (more := next(chunks, b"")):  # or it may end inside a character
                    data += more
                encoding = _encoding_of(data)
                codec = codecs.getincrementaldecoder(encoding)()
                if encoding != "UTF-8":
                    reading.notes.append(f"{source}: read as {encoding}. If it is not, pass `encoding`.")
            text = newlines.decode(codec.decode(data))
            yield text.removeprefix("\ufeff") if line == 1 else text
            line += _newlines(data)
        yield newlines.decode(codec.decode(b"", final=True), final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise InputError(f"{source}, line {line}: the text is not {encoding}. {NAME_ENCODING}") from None


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # A table has too little prose to tell its language by, and its symbols would count against the right
    # encoding. So the choice is among those that the bytes alone tell apart.
    match = from_bytes(
        data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=[*ENCODINGS], preemptive_behaviour=False
    ).best()
    return ENCODINGS[match.encoding if match else "utf_8"]


def line_blocks(texts: Iterator[str], source: str) -> Iterator[bytes]:
    """The text as UTF-8, which is what the parsers take, in blocks that each end in a newline."""
    rest, line = "", 1
    for text in texts:
        text = rest + text
        _check_line_lengths(text, source, line)
        end = text.rfind("\n") + 1
        rest = text[end:]
        if end:
            yield (block := text[:end].encode())
            line += _newlines(block)
    if rest:
        yield rest.encode() + b"\n"


def _newlines(data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _check_line_lengths(text: str, source: str, line: int) -> None:
    start = 0
    while len(text) - start > limits.LINE:
        end = text.rfind("\n", start, start + limits.LINE + 1)
        if end < 0:
            line += text.count("\n", 0, start)
            raise InputError(f"{source}, line {line} is longer than the limit of {limits.LINE:,} characters.")
        start = end + 1
