"""Where the rows of delimited text begin and how many fields they have, which depends on its quotes.

To keep pace with the parser, a question about every byte is answered in bits, 64 to a word.
"""

import re
from typing import NamedTuple

import numpy as np

from driftline._base.typing import Ints


class Rows(NamedTuple):
    data: bytes  # the text, with quotes only around whole fields
    starts: Ints  # each row's first byte, and then where the last whole row ends
    lines: Ints  # the lines before each of those
    fields: Ints


def find_rows(text: bytes, separator: str) -> Rows:
    """The rows of text that ends in a newline, perhaps inside quotes.

    >>> rows = find_rows(b'5" nail, "a, b"\\n', ",")
    >>> rows.data, rows.fields
    (b'"5"" nail","a, b"\\n', array([2]))
    """
    if separator == " " and (text[:1] == b" " or any(gap in text for gap in (b"  ", b" \n", b"\n "))):
        spare = rb'((?<![^ \n])"(?:[^"]|"")*+(?:"|\Z))|^ +| +$|( ) +'
        text = re.sub(spare, rb"\1\2", text, flags=re.MULTILINE)
    rows, regular = _scan(text, separator)
    return rows if regular else _scan(_requoted(text.decode(), separator).encode(), separator)[0]


def _requoted(text: str, separator: str) -> str:
    """Spaces before a quoted field are dropped, and a quote inside any other field is part of it."""

    def quoted(match: re.Match[str]) -> str:
        inside, after, unclosed, bare = match.groups()
        if unclosed is not None:
            return f'"{inside}'
        return '"' + (inside or "") + (after or bare or "").replace('"', '""') + '"'

    ends, lead = re.escape(separator) + r"\n", "" if separator == " " else " *+"
    field = rf'(?<![^{ends}])(?:{lead}"((?:[^"]|"")*+)(?:"([^{ends}]*)|(\Z))|([^{ends}"]++"[^{ends}]*))'
    return re.sub(field, quoted, text)


def _scan(data: bytes, separator: str) -> tuple[Rows, bool]:
    """The rows, and whether every quote opens or closes a field, as they assume."""
    raw = np.frombuffer(data, np.uint8)
    newlines, separators, regular = raw == ord("\n"), _bits(raw == ord(separator)), True
    ends = np.flatnonzero(newlines)
    lines = np.arange(1, len(ends) + 1)
    if b'"' in data:
        quotes = _bits(raw == ord('"'))
        inside, borders = _running_parity(quotes), separators | quotes | _bits(newlines)
        after_border = borders << 1 | np.append(np.uint64(1), borders[:-1] >> 63)
        before_border = borders >> 1 | np.append(borders[1:] << 63, np.uint64(0))
        regular = not (quotes & (inside & ~after_border | ~inside & ~before_border)).any()
        separators &= ~inside
        outside = _count_before(quotes, ends) % 2 == 0
        ends, lines = ends[outside], lines[outside]
    fields = np.diff(_count_before(separators, ends), prepend=0) + 1
    return Rows(data, np.append(0, ends + 1), np.append(0, lines), fields), regular


def _bits(flags: np.ndarray) -> np.ndarray:
    packed = np.packbits(flags, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")


def _running_parity(bits: np.ndarray) -> np.ndarray:
    """Each bit says whether an odd number of `bits` are set, up to and including it."""
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits ^ bits << shift
    odd_before = np.bitwise_xor.accumulate(bits >> 63) ^ bits >> 63
    return np.where(odd_before, ~bits, bits)


def _count_before(bits: np.ndarray, positions: Ints) -> Ints:
    totals, word = np.bitwise_count(bits).cumsum(dtype=np.int64), positions >> 6
    return totals[word] - np.bitwise_count(bits[word] >> (positions & 63).astype(np.uint64))
