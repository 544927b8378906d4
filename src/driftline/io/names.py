"""Matching the names of columns."""

import unicodedata
from functools import lru_cache


@lru_cache(1 << 15)  # every sheet folds every name
def fold(name: str) -> str:
    """A column name without what varies between two savings of one file."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split())
