"""The classes that score columns stand for, by their names and the labels."""

import os
import re
from collections.abc import Sequence, Sized
from itertools import product
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import respelt, without_zero_decimals
from bordercase.schema.classes import OUTSIDE, Name, as_number, distinct_labels, positions_of
from bordercase.schema.column_names import CLASS_SCORE
from bordercase.schema.values import NO, YES


def class_names(headers: Sequence[Any], seen: Sequence[Name] = ()) -> list[Any] | None:
    """The classes of columns with these names, or None if the names say nothing.

    `seen` are distinct values that should be classes: labels, decisions, or a tree's classes.
    """
    numbers = range(len(headers))
    if list(headers) in (list(numbers), [f"column_{n}" for n in numbers]):
        return None  # what pandas and Polars call columns that have no names
    names, found = list(headers), [CLASS_SCORE.fullmatch(str(name)) for name in headers]
    if all(found) and len({each[1].lower() for each in found if each}) == 1:
        names = [each[3].strip() for each in found if each]
    return _two_classes(names[0], seen) if len(names) == 1 else _without_affixes(names, seen)


def names_a_class(header: Any, seen: Sequence[Name]) -> bool:
    """Whether a lone column says whose score it is, as `p_spam` does and `y_prob` does not."""
    return bool(CLASS_SCORE.fullmatch(str(header))) or is_among(header, seen)


def is_among(header: Any, seen: Sequence[Name]) -> bool:
    """Whether a lone column is named after one of these labels or classes."""
    return bool(_matches([header], seen) or _matches([CLASS_SCORE.sub(r"\3", str(header))], seen))


def negative_first(seen: Sequence[Name]) -> list[Name] | None:
    """Two labels in the order that needs no saying: the smaller number, or no before yes."""
    pair = distinct_labels(seen)
    ranks = [_ANSWERS.get(str(label).lower(), as_number(label)) for label in pair]
    if len(pair) != 2 or ranks[0] is None or ranks[1] is None:
        return None
    return [_whole(label) for label in (pair if ranks[0] < ranks[1] else pair[::-1])]


def check_order(named: Sequence[Any], classes: Any) -> None:
    """Columns that name the classes in one order cannot be renamed to another."""
    if len(named) > 1 and isinstance(classes, Sized):
        order = positions_of(named, list(classes))  # type: ignore[call-overload]
        if sorted(order) == list(range(len(classes))) != order:
            raise InputError(
                f"The score columns are {listed(named)}, but classes has them in another order. "
                "Leave classes out, or reorder the columns."
            )


_ANSWERS = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)


def _two_classes(positive: Any, seen: Sequence[Name]) -> list[Any]:
    """A lone column names the positive class. The labels name the other, if they have just one."""
    pair = distinct_labels(seen)
    [positive] = respelt([positive], pair[:100])
    [at] = positions_of([positive], pair)
    if len(pair) == 2 and at != OUTSIDE:
        return [_whole(pair[1 - at]), _whole(pair[at])]
    ordered = negative_first(pair)
    if ordered and at == OUTSIDE and _sounds_negative(positive, ordered[0]):
        raise InputError(
            f"The one score column, of {positive!r}, could be that of {ordered[0]!r} or of "
            f"{ordered[1]!r}. Name its class second, as in --classes {ordered[1]},{ordered[0]}."
        )
    return ordered or (["0", "1"] if str(positive) == "1" else [f"not {positive}", positive])


def _sounds_negative(name: Any, negative: Name) -> bool:
    """Whether a name ends as `class_0` or `no` does."""
    last = re.findall(r"\d+|[a-z]+|$", str(name).lower())[-2:][0]
    return last in ("no", "false", "neg", "negative") or positions_of([last], [negative]) == [0]


def _without_affixes(names: list[Any], seen: Sequence[Name]) -> list[Any]:
    """p0 and p1 are the classes 0 and 1, if the labels are. So are out(0) and out(1)."""
    if not seen or _matches(names, seen):
        return names
    texts = list(map(str, names))
    before = len(os.path.commonprefix(texts))  # noqa: RUF071 (these are no paths)
    after = len(os.path.commonprefix([text[::-1] for text in texts]))  # noqa: RUF071
    # Classes may begin or end alike themselves, so each shorter cut is tried too.
    cuts = product(range(before + 1), range(after + 1))
    tried = ([text[start : len(text) - end] for text in texts] for start, end in cuts)
    best = max((cut for cut in tried if all(cut)), key=lambda cut: _matches(cut, seen), default=[])
    return best if 2 * _matches(best, seen) > min(len(seen), len(names)) else names


def _matches(names: Sequence[Any], seen: Sequence[Name]) -> int:
    """How many of the names are among the values seen, in any spelling."""
    return len(set(positions_of(seen, respelt(names, seen))) - {OUTSIDE})


def _whole(label: Name) -> Name:
    return without_zero_decimals(label) if isinstance(label, str) else label
