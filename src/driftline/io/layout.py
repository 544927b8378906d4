"""Where the table is in a delimited file: its separator, its header line and its columns."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from driftline._base.errors import InputError
from driftline.io.sheet import HEADER_SEARCH, column_names, header_score, no_column
from driftline.io.text import NAME_ENCODING

SEPARATORS = ",;\t| "
BELOW = 20  # lines that show whether the one above them is as wide as the table


@dataclass(frozen=True)
class Layout:
    separator: str
    header: int  # index of the header's line
    names: list[str]
    required: int  # fields that a row must have: those up to the last named one


def find_layout(lines: Sequence[str], wanted: Sequence[str], source: str) -> Layout:
    """The header is the line that names the wanted columns, and the separator is the one that reveals it."""
    scores = {}
    for separator in SEPARATORS:
        rows = [split(line, separator) for line in lines[: HEADER_SEARCH + BELOW]]
        widths = list(map(_width, rows))
        for index, cells in enumerate(rows[:HEADER_SEARCH]):
            matches, filled = header_score(cells, wanted)
            fits = _usual(widths[index + 1 :], len(cells)) - len(cells) in (0, 1)
            # Any sentence splits at its spaces, so they count only if the rows below agree.
            if separator != " " or (fits and not set(lines[index]) & set(SEPARATORS.strip(" "))):
                scores[separator, index] = (matches, filled > 1 and fits, filled)
    separator, index = max(scores, key=lambda candidate: scores[candidate])
    header = split(lines[index], separator)
    if not scores[separator, index][0]:
        if any("\0" in line for line in lines):
            raise InputError(f"{source} is not text in an encoding that can be recognised. {NAME_ENCODING}")
        if records := [number for number, line in enumerate(lines, 1) if line.lstrip().startswith('{"')]:
            raise InputError(
                f"{source} seems to hold JSON from line {records[0]}. Remove the text around it."
            )
        raise no_column(wanted[0], [cell.strip() for cell in header], source)
    if len(header) == 1:
        separator = "\t"  # so that a decimal comma does not split the only column

    below = [split(line, separator) for line in lines[index + 1 : index + HEADER_SEARCH]]
    longer = [cells for cells in below if len(cells) == len(header) + 1]
    if len(header) > 1 and _usual(list(map(_width, below)), 0) == len(header) + 1:
        # Either the rows end in a separator, or they start with a name, as R writes them.
        if not any(cells[-1].strip() for cells in longer):
            return Layout(separator, index, column_names([*header, ""], source), len(header))
        # Unquoted commas in numbers or dates also make rows too long, so bare digits must count the rows.
        first = [cells[0] for cells in longer]
        bare = separator == "," and all(line[:1] != '"' for line in lines[index + 1 : index + 3])
        if bare and all(name[:1].isdigit() for name in first):
            start = int(first[0]) if first[0].isdecimal() and len(first[0]) < 20 else 0
            named = all(name.lstrip("0") == str(start + row).lstrip("0") for row, name in enumerate(first))
        else:
            named = len(set(first)) == len(first)
        if named:
            header = ["", *header]
    required = max(position for position, cell in enumerate(header, 1) if cell.strip())
    return Layout(separator, index, column_names(header, source), required)


def split(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _width(cells: list[str]) -> int:
    """0 for what is no row."""
    return len(cells) if any(cells) and not is_remark(cells) else 0


def _usual(widths: Sequence[int], default: int) -> int:
    counts = Counter(filter(None, widths[:BELOW]))
    return max(counts, key=counts.__getitem__, default=default)


def is_remark(cells: Sequence[str]) -> bool:
    """Whether a row is prose, such as a comment or a copyright line."""
    first = cells[0].strip()
    prose = first.startswith("#") or (" " in first and not first[0].isdigit())
    return prose and not any(map(str.strip, cells[1:]))
