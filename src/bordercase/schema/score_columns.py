"""Which columns of a table are scores, and which classes they name."""

import re
from collections.abc import Sequence, Sized
from typing import Any

import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name, respelt, without_zero_decimals
from bordercase.io.table import Table
from bordercase.schema.classes import OUTSIDE, Name, plain, positions_of
from bordercase.schema.score_detection import adding_up
from bordercase.schema.scores import Kind

PREFIX = re.compile(r"(p|prob|proba|score|logit)([_ ])(.+)", re.IGNORECASE | re.DOTALL)
# What a column without a name is called here and by pandas: an index, and never a class.
UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__", re.IGNORECASE)


class NoScoresError(InputError):
    """A table in which no columns look like scores."""


def class_names(
    columns: Sequence[Any], labels: pl.Series | None
) -> tuple[list[Any] | None, Kind | None]:
    """The classes that score columns name (None if they name none), and the kind they imply."""
    if list(columns) in (list(range(len(columns))), [f"column_{n}" for n in range(len(columns))]):
        return None, None  # what pandas and Polars call columns that have no names
    names, prefixes = list(columns), _prefixes(columns)
    if len(prefixes) == 1 and all(PREFIX.fullmatch(str(name)) for name in names):
        names = [PREFIX.sub(r"\3", str(name)).strip() for name in names]
    if len(names) == 1:
        names = _two_classes(names[0], labels)
    return names, "logits" if prefixes == {"logit"} else None


def check_order(named: Sequence[Any], classes: Any) -> None:
    """Columns that name the classes in one order cannot be renamed to another."""
    if len(named) > 1 and classes is not named and isinstance(classes, Sized):
        order = positions_of(named, list(classes))  # type: ignore[call-overload]
        if sorted(order) == list(range(len(classes))) != order:
            raise InputError(
                f"The score columns are {listed(named)}, but classes has them in another order. "
                "Leave classes out, or reorder the columns."
            )


def find_score_columns(head: Table, free: list[str], classes: Sequence[Name]) -> list[str]:
    """The score columns among the `free`, which have no other role. `classes` are a tree's."""
    prefixed = [name for name in free if (found := PREFIX.fullmatch(name)) and found[2] == "_"]
    by_class = positions_of(respelt(classes, free), free)
    if classes and OUTSIDE not in by_class and not set(prefixed) - {free[n] for n in by_class}:
        return [free[n] for n in sorted(by_class)]
    if not prefixed:
        numeric = {
            name: values.to_numpy()
            for name in free
            if not UNNAMED.fullmatch(name)
            and head.table[name].dtype != pl.Boolean
            and 2 * (values := head.as_numbers(name)).null_count() <= len(values)
        }
        if summing := adding_up(numeric):
            return summing
        # A space counts for less than an underscore: "Score card" is no class.
        prefixed = [name for name in numeric if PREFIX.fullmatch(name)]
    if len(_prefixes(prefixed)) > 1 or "p_value" in map(normalize_name, prefixed):
        raise InputError(
            f"It is not clear which of the columns {listed(prefixed, 12)} are the scores. "
            "Name them with --scores."
        )
    if not prefixed:
        raise NoScoresError(
            f"No score columns were found among {listed(free, 12) or 'the columns'}. Call them "
            "p_CLASS or logit_CLASS, or name them with --scores. The outputs of multi-label and "
            "regression models are not supported."
        )
    return prefixed


def _prefixes(columns: Any) -> set[str]:
    return {found[1].lower() for name in columns if (found := PREFIX.fullmatch(str(name)))}


def _two_classes(positive: Any, labels: pl.Series | None) -> list[Any]:
    """A lone column names the positive class. The labels name the other, if they have just one."""
    seen = [] if labels is None else labels.drop_nulls().unique().sort().to_list()
    [positive] = respelt([positive], seen[:100])
    others = [label for label in seen if positions_of([label], [positive]) == [OUTSIDE]]
    if len(seen) == 2 and len(others) == 1:
        return [_whole(others[0]), _whole(next(label for label in seen if label != others[0]))]
    if len(seen) == 2 and sorted(order := positions_of([0, 1], seen)) == [0, 1]:
        return [_whole(seen[position]) for position in order]
    return ["0", "1"] if str(positive) == "1" else [f"not {positive}", positive]


def _whole(label: Any) -> Any:
    return without_zero_decimals(label) if isinstance(label, str) else plain(label)
