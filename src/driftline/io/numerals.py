"""How a table writes its numbers. What the rows so far have not shown stays open until they do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from driftline.io.amounts import decimal_evidence, split_units
from driftline.io.cells import as_text, is_number, is_opaque, read_numbers, stored_text
from driftline.io.sheet import Sheet

_BARE = r"-?[0.]*[1-9][0-9.]*"


@dataclass
class Numerals:
    decimal: str | None = None
    na: Sequence[str] = ()
    units: dict[str, str] = field(default_factory=dict)  # by column; "" for bare numerals

    def settle(self, sheet: Sheet, names: Sequence[str]) -> None:
        """Decide the decimal mark, if it is open and these columns show it."""
        self.decimal = self.decimal or decimal_mark(sheet, names)

    def learn_units(self, sample: Sheet, names: Sequence[str]) -> None:
        """Find the columns that have a unit. One that starts with a bare numeral can wait for `read`."""
        for cells in map(sample.column, names):
            if is_number(cells) or is_opaque(cells) or re.fullmatch(_BARE, str(cells[0])):
                continue
            if unit := read_numbers(cells, self.decimal, self.na).unit:
                self.units[cells.name] = unit

    def read(self, sheet: Sheet, name: str, advice: str = "") -> pl.Series:
        """A column as floats, null where missing. `advice` ends the error about a cell that is no number."""
        cells = sheet.column(name)
        if cells.dtype == pl.Float64 and not self.na:
            return cells
        values, bad, unit = read_numbers(cells, self.decimal, self.na, self.units.get(name))
        if bad.any():
            sheet.refuse(cells, bad, self._fault(as_text(cells).filter(bad).head(1), unit, advice))
        if unit is not None:
            self.units[name] = unit
        return values

    def _fault(self, cell: pl.Series, unit: str | None, advice: str) -> str:
        if unit and not read_numbers(cell, self.decimal).bad[0]:
            return f"is not in {unit!r}, as the column's other amounts are. Convert it. {advice}".strip()
        for mark in ",.":
            if mark != self.decimal and not read_numbers(cell, mark, (), unit or "").bad[0]:
                advice = f"If this file's decimal mark is {mark!r}, pass `decimal={mark!r}`."
        return f"is not a number. Mend it, or if it means missing, name it in `na`. {advice}".strip()


def decimal_mark(sheet: Sheet, names: Sequence[str]) -> str | None:
    """The mark that these columns show, or None if their text holds only whole numbers."""
    columns = [stored_text(cells) for cells in map(sheet.column, names) if not is_number(cells)]
    if not columns:
        return None
    text = pl.concat(columns)
    joined = text.str.join("").item()  # which is far quicker to search than each cell
    marks = [mark for mark in ".," if mark in joined]
    if not marks:
        return None
    if marks == ["."] and text.head(1000).str.contains(r"^-?[0-9]+\.[0-9]{1,2}$|^-?0\.[0-9]").any():
        return "."  # the usual case needs no more
    numerals = split_units(text.filter(text.str.contains("[.,]")).unique())[0]
    # 1,234,567 proves a point, but 192.168.100.200 should not prove a comma.
    candidates = ".," if "," in marks or sheet.separator == ";" else "."
    evidence = {mark: decimal_evidence(numerals, mark) for mark in candidates}
    proofs = {mark: int(proof.sum()) for mark, (proof, _) in evidence.items()}
    if any(proofs.values()):
        return max(proofs, key=lambda mark: proofs[mark])
    unsure = [mark for mark, (_, either) in evidence.items() if either.any()]
    if unsure == ["."] and sheet.separator != ";" and not any(_groups_thousands(sheet, c) for c in columns):
        return "."
    for cells in columns:
        for mark in unsure:
            fault = "could hold a decimal or a thousands mark. Pass `decimal='.'` or `decimal=','` to tell."
            sheet.refuse(cells, decimal_evidence(split_units(cells)[0], mark)[1], fault, marginal=False)
    return None


def _groups_thousands(sheet: Sheet, text: pl.Series) -> bool:
    """Whatever writes 990 without decimals would not write 1.02 as 1.020."""
    whole, padded = (text.str.contains(pattern).any() for pattern in (r"^[1-9][0-9]*$", r"\.[0-9]{2}0$"))
    return sheet.separator != "," and whole and padded
