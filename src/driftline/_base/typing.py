"""The types of arrays, paths and names, and what counts as a missing number."""

import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Ints = NDArray[np.int64]
StrPath = str | os.PathLike[str]
Names = str | Sequence[str] | None  # of columns: a list, or joined by commas

HUGE = 1e150  # larger values count as missing: their squares would overflow
