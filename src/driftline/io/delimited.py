"""Delimited text. Polars parses it, once its quotes are regular and the lines that are no rows are gone."""

import csv
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from driftline._base.errors import InputError
from driftline.io import limits
from driftline.io.layout import Layout, find_layout, is_remark, split
from driftline.io.names import fold
from driftline.io.quoting import find_rows
from driftline.io.sheet import HEADER_SEARCH, Reading, Sheet

csv.field_size_limit(max(csv.field_size_limit(), limits.LINE))


def delimited_sheets(blocks: Iterator[bytes], source: str, reading: Reading, live: bool) -> Iterator[Sheet]:
    head = b""
    for block in blocks:
        head += block
        if head.strip().count(b"\n") >= (1 if live else 2 * HEADER_SEARCH):
            break
    lines = head.split(b"\n", 2 * HEADER_SEARCH)
    layout = find_layout([line.decode() for line in lines[:-1]], reading.wanted, source)
    parser = _Parser(layout, source, reading, live)
    body = chain([b"\n".join(lines[layout.header + 1 :])], blocks)
    for text in _without_footer(body, reading.footer) if reading.footer else body:
        if text:
            yield parser.parse(text)
    parser.finish()


def _without_footer(blocks: Iterator[bytes], rows: int) -> Iterator[bytes]:
    held = b""
    for block in blocks:
        text = held + block
        cut, left = len(text), rows
        while left and cut:
            end, cut = cut, text.rfind(b"\n", 0, cut - 1) + 1
            left -= bool(text[cut:end].strip(b',;\t|" \n'))
        held = text[cut:]
        yield text[:cut]


class _Parser:
    def __init__(self, layout: Layout, source: str, reading: Reading, live: bool) -> None:
        self.layout, self.source, self.reading, self.live = layout, source, reading, live
        for name in layout.names:
            if name.startswith("^") and name.endswith("$"):  # Polars would take it for a pattern
                raise InputError(f"{source}: a column's name cannot look like ^...$. Rename {name!r}.")
        self.line = layout.header + 2  # the number of the next line to parse
        self.unfinished = b""  # a row whose quoted cell goes on in the next block
        self.remarks: list[int] = []  # lines of prose, which are a footer if no row follows
        self.typed = True  # until a number column turns out to hold something else

    def parse(self, text: bytes) -> Sheet:
        rows = find_rows(self.unfinished + text, self.layout.separator)
        data = rows.data
        lines, keep = self.line + rows.lines[:-1], np.ones(len(rows.fields), bool)
        self.line += int(rows.lines[-1])
        self.unfinished = data[rows.starts[-1] :]
        if len(self.unfinished.decode()) > limits.LINE:
            raise self._open_quote(self.line)

        for row in self._doubtful(rows.fields != len(self.layout.names)):
            if len(spelled := data[rows.starts[row] : rows.starts[row + 1]].decode()) > limits.LINE:
                raise self._open_quote(int(lines[row]))
            cells = split(spelled, self.layout.separator)
            keep[row] = any(map(str.strip, cells)) and self._is_row(cells, int(lines[row]))
        if self.unfinished or not keep.all():
            body = np.frombuffer(data, np.uint8)[: rows.starts[-1]]
            data = body[np.repeat(keep, np.diff(rows.starts))].tobytes()
        frame = self._frame(data)
        sheet = Sheet(frame, lines[keep], self.source, live=self.live, separator=self.layout.separator)
        return sheet.without_empty_rows()

    def finish(self) -> None:
        if self.unfinished:
            raise self._open_quote(self.line)
        if self.remarks:
            self.reading.notes.append(f"{self.source}: skipped the footer from line {self.remarks[0]}.")

    def _doubtful(self, odd: np.ndarray) -> Iterator[int]:
        """The rows with an odd number of fields, and every row after a line of prose."""
        last = -1
        for last in np.flatnonzero(odd).tolist() if not self.remarks else ():
            yield last
            if self.remarks:
                break
        if self.remarks:
            yield from range(last + 1, len(odd))

    def _frame(self, data: bytes) -> pl.DataFrame:
        unsure = self.reading.mark_open and self.layout.separator != "," and b"." in data
        numbers = self.reading.numbers if self.typed and not unsure else frozenset()
        schema = {name: pl.Float64 if fold(name) in numbers else pl.String for name in self.layout.names}
        # Polars takes the width from the first line, and some first letters for a sign of compression.
        header = self.layout.separator.join(f"c{position}" for position in range(len(schema))) + "\n"
        try:
            return pl.read_csv(
                header.encode() + data,
                separator=self.layout.separator,
                schema=schema,
                new_columns=self.layout.names,
                truncate_ragged_lines=True,
            )
        except pl.exceptions.PolarsError:
            if not numbers:
                raise
            self.typed = False
            return self._frame(data)

    def _is_row(self, cells: list[str], line: int) -> bool:
        width = len(self.layout.names)
        short = len(cells) < self.layout.required
        if short and cells[0].startswith("#"):
            return False
        if short and is_remark(cells):
            self.remarks.append(line)
            return False
        if self.remarks:
            raise InputError(
                f"{self.source}, line {self.remarks[0]} is text in the middle of the table. Remove it, or "
                "if the table ends there, pass `footer` with the number of rows from there on."
            )
        if short or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{self.source}, line {line} has {len(cells)} field{'s' * (len(cells) > 1)}, "
                f"but the header has {width}. Mend the "
                f"row, quoting any cell that holds {self.layout.separator!r}. If it is the last row and no "
                "part of the table, pass `footer=1`."
            )
        return True

    def _open_quote(self, line: int) -> InputError:
        return InputError(f"{self.source}, line {line}: a quotation mark opens and never closes.")
