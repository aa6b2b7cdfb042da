"""Which columns of a table are scores, and which classes they name."""

import re
from collections.abc import Sequence, Sized
from typing import Any

import polars as pl

from bordercase.data.classes import OUTSIDE, Name, plain, positions_of
from bordercase.data.errors import InputError
from bordercase.data.scores import HAIR, Kind
from bordercase.data.words import listed

PREFIX = re.compile(r"(p|prob|proba|score|logit)_(.+)", re.IGNORECASE | re.DOTALL)
# What a column without a name is called here and by pandas: an index, and never a class.
UNNAMED = re.compile(r"column \d+|Unnamed: \d+")
# Rows that are looked at to tell numeric columns from others.
PROBE_ROWS = 1000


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
        names = [str(name).split("_", 1)[1] for name in names]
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


def find_score_columns(table: pl.DataFrame, classes: Sequence[Name]) -> list[str]:
    """The score columns among those that have no other role. `classes` are a tree's, or empty."""
    by_class = positions_of(classes, table.columns)
    if (
        classes
        and OUTSIDE not in by_class
        and not _prefixes(set(table.columns) - {table.columns[n] for n in by_class})
    ):
        return [table.columns[n] for n in sorted(by_class)]
    prefixed = [name for name in table.columns if PREFIX.fullmatch(name)]
    if len(_prefixes(prefixed)) > 1 or "p_value" in map(str.lower, prefixed):
        raise InputError(
            f"It is not clear which of the columns {listed(prefixed, 12)} are the scores. "
            "Name them with --scores."
        )
    return prefixed or _adding_up(table.head(PROBE_ROWS))


def _adding_up(table: pl.DataFrame) -> list[str]:
    """Judged by medians, so that a bad cell is reported as such and does not hide its column."""
    numeric = {}
    for column in table.select(pl.selectors.numeric() | pl.selectors.string()):
        values = column.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
        if values.null_count() * 2 <= len(values) and not UNNAMED.fullmatch(column.name):
            numeric[column.name] = values.fill_nan(None)
    for total in (1, 100):
        within = {
            name: values
            for name, values in numeric.items()
            if (values.is_between(-HAIR, total * (1 + HAIR)).sum()) >= 0.9 * values.count()
        }
        if len(within) > 1:
            sums = pl.DataFrame(within).sum_horizontal()
            if ((sums / total - 1).abs() < 0.1).sum() * 2 >= len(sums):
                return list(within)
    raise NoScoresError(
        f"No score columns were found among {listed(table.columns, 12) or 'the columns'}. Call "
        "them p_CLASS or logit_CLASS, or name them with --scores. Columns are split at commas."
    )


def _prefixes(columns: Any) -> set[str]:
    return {found[1].lower() for name in columns if (found := PREFIX.fullmatch(str(name)))}


def _two_classes(positive: Any, labels: pl.Series | None) -> list[Any]:
    """A lone column names the positive class. The labels name the other, if they have just one."""
    seen = [] if labels is None else labels.drop_nulls().unique().sort().to_list()
    others = [label for label in seen if positions_of([label], [positive]) == [OUTSIDE]]
    if len(seen) == 2 and len(others) == 1:
        return [plain(others[0]), next(label for label in seen if label != others[0])]
    if len(seen) == 2 and sorted(order := positions_of([0, 1], seen)) == [0, 1]:
        return [seen[position] for position in order]
    return ["0", "1"] if str(positive) == "1" else [f"not {positive}", positive]
