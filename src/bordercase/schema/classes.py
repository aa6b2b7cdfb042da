"""Class names, when two labels are equal, and how labels are matched to classes."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import composed, respelt, without_zero_decimals

Name: TypeAlias = str | int | float | bool

# A label's code is the position of its class, or one of these.
MISSING = -1
OUTSIDE = -2
# Up to this many labels, Python codes them before Polars has planned its query.
FEW_LABELS = 1000

_WHOLE = re.compile(r"(-?\d+)\.0+")
_TRUTHS = {"true": "1", "false": "0"}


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


def label_key(label: object) -> str:
    """Two labels are equal if their keys are: 1, 1.0, "1" and True; é as one character or two."""
    text = composed(str(label))
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else _TRUTHS.get(text.lower(), text)


def distinct_labels(labels: Iterable[Name]) -> list[Name]:
    """The first of each group of equal labels."""
    first: dict[str, Name] = {}
    for label in labels:
        first.setdefault(label_key(label), label)
    return list(first.values())


def positions_of(values: Iterable[object], classes: Sequence[Name]) -> list[int]:
    """Each value's class: the one spelt so, else the one equal to it, else the one of its number.

    By its number, the label 7 that a spreadsheet made of 007 still finds its class.
    """
    positions = {str(name): position for position, name in enumerate(classes)}
    texts = list(map(str, values))
    found = [positions.get(text, OUTSIDE) for text in texts]
    for key in (label_key, as_number):
        if OUTSIDE not in found:
            break
        sole: dict[object, int] = {None: OUTSIDE}
        for position, name in enumerate(map(key, classes)):
            sole[name] = OUTSIDE if name in sole else position
        found = [
            sole.get(key(text), OUTSIDE) if at == OUTSIDE else at
            for text, at in zip(texts, found, strict=True)
        ]
    return found


def find_class(name: object, classes: Sequence[Name]) -> int:
    [position] = positions_of([name], classes)
    if position == OUTSIDE:
        raise InputError(f"There is no class {name!r}. The classes are {listed(classes, 30)}.")
    return position


def label_codes(labels: pl.Series, classes: Sequence[Name]) -> Ints:
    if len(labels) <= FEW_LABELS:
        values = labels.to_list()
        seen = list(set(values) - {None})
        code_of = dict(zip(seen, positions_of(seen, classes), strict=True)) | {None: MISSING}
        return np.array([code_of[value] for value in values], np.int32)
    if labels.dtype == pl.String:  # most are spelt as their class is, and an Enum finds those fast
        names = list(map(str, classes))
        spelt = labels.cast(pl.Enum(names), strict=False)
        if spelt.null_count() == labels.null_count():
            return spelt.to_physical().cast(pl.Int32).fill_null(MISSING).to_numpy()
    distinct = labels.drop_nulls().unique()
    positions = pl.Series(positions_of(distinct, classes), dtype=pl.Int32)
    if not len(distinct):
        return np.full(len(labels), MISSING, np.int32)
    codes = labels.replace_strict(distinct, positions, default=MISSING, return_dtype=pl.Int32)
    return codes.to_numpy()


def label_spellings(
    labels: Sequence[Name], classes: Sequence[Name], any_case: bool
) -> dict[str, str]:
    """The text labels that are shown as their class is spelt: 1.0 as 1, and perhaps CAT as cat."""
    texts, names = [label for label in labels if isinstance(label, str)], set(map(str, classes))
    spelt = (
        without_zero_decimals(str(t)) for t in (respelt(texts, classes) if any_case else texts)
    )
    pairs = zip(texts, spelt, strict=True)
    return {label: name for label, name in pairs if label not in names and name in names}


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


def as_number(label: object) -> float | None:
    try:
        return float(label_key(label))
    except ValueError:
        return None
