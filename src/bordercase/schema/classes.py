"""Class names, and how labels and other models' classes are matched to them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import composed

Name: TypeAlias = str | int | float | bool

# A label's code is the position of its class, or one of these.
MISSING = -1
OUTSIDE = -2


def plain(value: Any) -> Name | None:
    """A value as JSON can hold it: text, a finite number, a boolean, or None if it is missing."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")  # any finer, and it becomes an integer
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if type(value) in (int, bool):
        return value  # type: ignore[no-any-return]
    try:
        return (value if isinstance(value, bytes) else str(value).encode()).decode()
    except UnicodeError:
        raise InputError(f"The value {value!r:.40} is neither text nor a number.") from None


def as_classes(names: Any, columns: int) -> tuple[Name, ...]:
    """Checked names, one for each column of the probabilities."""
    if isinstance(names, str | set | dict) or not np.iterable(names):
        raise InputError("classes must be a list of names, in the order of the score columns.")
    values = [plain(name) for name in names]
    classes = tuple(name for name in values if name is not None and name != "")
    if len(classes) < len(values):
        raise InputError("A class name is missing. Give every column of the scores a name.")
    if len(classes) != columns:
        raise InputError(
            f"There are {len(classes)} class names for scores of {columns} classes. "
            "Give one name for each class, in the order of the columns."
        )
    repeated = [name for name, times in Counter(map(str, classes)).items() if times > 1]
    if repeated:
        raise InputError(f"Duplicate class names: {listed(repeated)}. Name each class once.")
    return classes


def positions_of(values: Iterable[object], classes: Sequence[Name]) -> list[int]:
    """Each value's class: matched as text, then as a number where only one class is that number."""
    by_text = {composed(str(name)): position for position, name in enumerate(classes)}
    by_text |= {str(name): position for position, name in enumerate(classes)}
    by_number: dict[float | None, int] = {}
    for position, name in enumerate(classes):
        number = _number(name)
        by_number[number] = OUTSIDE if number in by_number else position
    by_number[None] = OUTSIDE
    return [
        by_text.get(text, by_text.get(composed(text), by_number.get(_number(text), OUTSIDE)))
        for text in map(str, values)
    ]


def find_class(name: object, classes: Sequence[Name]) -> int:
    [position] = positions_of([name], classes)
    if position == OUTSIDE:
        raise InputError(f"There is no class {name!r}. The classes are {listed(classes, 30)}.")
    return position


def label_codes(labels: pl.Series, classes: Sequence[Name]) -> Ints:
    if labels.dtype == pl.String and (spelt := _spelt_as(labels, classes)) is not None:
        return spelt
    distinct = labels.drop_nulls().unique()
    positions = pl.Series(positions_of(distinct, classes), dtype=pl.Int32)
    if not len(distinct):
        return np.full(len(labels), MISSING, np.int32)
    codes = labels.replace_strict(distinct, positions, default=MISSING, return_dtype=pl.Int32)
    return codes.to_numpy()


def _spelt_as(labels: pl.Series, classes: Sequence[Name]) -> Ints | None:
    """The codes, if each label is spelt as a class. A hash guesses, and the text confirms."""
    names = pl.Series([str(name) for name in classes], dtype=pl.String)
    if not 0 < names.n_unique() == len(names):
        return None
    guesses = np.zeros(1 << 16, np.uint32)
    guesses[names.hash() & 0xFFFF] = np.arange(len(names))
    codes = pl.Series(guesses).gather(labels.hash() & 0xFFFF)
    if (names.gather(codes) != labels).any():  # two classes' hashes clash, or it is no class
        codes = labels.cast(pl.Enum(names), strict=False).to_physical()
        if codes.null_count() > labels.null_count():
            return None
    elif labels.has_nulls():
        codes = codes.set(labels.is_null(), None)
    return codes.cast(pl.Int32).fill_null(MISSING).to_numpy()


def column_order(given: Sequence[Name], wanted: Sequence[Name]) -> list[int]:
    """For each of a tree's classes, its position among the given ones."""
    order = positions_of(wanted, given)
    if sorted(order) == list(range(len(given))):
        return order
    absent = [name for name, at in zip(wanted, order, strict=True) if at == OUTSIDE]
    extra = [name for at, name in enumerate(given) if at not in order]
    faults = [f"they lack {listed(absent)}"] * bool(absent)
    faults += [f"the tree has no {listed(extra)}"] * bool(extra)
    raise InputError(
        f"The rows have other classes than the tree: {', and '.join(faults) or listed(given)}. "
        "Use scores from the model that the tree was built for."
    )


def _number(value: object) -> float | None:
    text = str(value).lower()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
