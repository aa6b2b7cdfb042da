"""Names that differ only in how they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import polars as pl

# What exports write for a missing value, in lower case.
GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "?")


def composed(text: str) -> str:
    """With each accent and its letter as one character. macOS often writes them as two."""
    return unicodedata.normalize("NFC", text)


def composed_column(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or column.str.len_bytes().sum() == column.str.len_chars().sum():
        return column
    return column.str.normalize("NFC")


def without_zero_decimals(text: str) -> str:
    """1 for 1.0, as pandas writes whole numbers in a column with gaps."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def is_gap(cells: pl.Series) -> pl.Series:
    """Which texts are what exports write for a missing value."""
    return cells.str.to_lowercase().is_in(GAPS).fill_null(False)


@lru_cache(maxsize=1 << 16, typed=True)  # a wide table's names are looked up again and again
def normalize_name(name: object) -> str:
    """One spelling for `ankle_boot`, `Ankle Boot` and `ANKLE-BOOT`. A minus sign stays."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", "_", composed(str(name)).strip().casefold())


def respelt(names: Iterable[Any], known: Iterable[Any]) -> list[Any]:
    """`names`, each as `known` spells it, where just one of each side is loosely that name."""
    names, known = list(names), list(known)
    if not (names and known):
        return names
    times = Counter(map(normalize_name, names)), Counter(spelt := list(map(normalize_name, known)))
    sole = {
        key: name
        for key, name in zip(spelt, known, strict=True)
        if times[0][key] == times[1][key] == 1
    }
    matches = ((name, sole.get(normalize_name(name), name)) for name in names)
    return [name if str(name) == str(match) else match for name, match in matches]
