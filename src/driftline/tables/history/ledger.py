"""What the two ways of knowing a row again, by its time and by its content, have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from driftline._base.typing import Ints
from driftline.features.zones import Times
from driftline.state.codec import Parts
from driftline.tables.batch import Batch
from driftline.tables.history.plausibility import Overlap


@dataclass
class Counts:
    """How the input's rows compare with what the state has learned."""

    new: int = 0
    unchanged: int = 0
    corrected: int = 0
    late: int = 0  # absent or blank before, though later rows had been learned
    filled_late: int = 0  # of those, the ones that were blank
    passed_over: int = 0  # not compared with the state, or too old to be taken
    copies: int = 0
    absent: int = 0  # steps of time without a row
    learned: int = 0  # the new, corrected and late rows that have a target


class Ledger(Protocol):
    counts: Counts
    reach: int  # how many of a key's labels must follow the point at which its model is saved
    notes: list[str]
    overlap: Overlap  # once it has finished

    @property
    def moved(self) -> bool:
        """Whether the state needs saving."""

    def admit(self, batch: Batch, events: bool) -> Batch:
        """The rows that the models must go through: the input's new ones, and any to be replayed."""

    def record(self, batch: Batch, numbers: Ints, saved_rows: Ints) -> None:
        """Note admitted rows, numbered within their keys. Each model will be saved after `saved_rows`."""

    def finish(self) -> None:
        """Refuse the input, or restart the run, if rows that were passed over are not those learned."""

    def digest(self) -> int:
        """A hash of the whole input."""

    def last_times(self) -> Times:
        """Of the last row in each key's saved model."""

    def export(self) -> tuple[np.ndarray, Parts]:
        """Which keys are worth saving, and the ledger of those, numbered anew."""
