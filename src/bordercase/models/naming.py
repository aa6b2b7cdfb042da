"""A model's classes and a data set's targets, under the names that the user has for them."""

from collections.abc import Sized
from typing import Any

import polars as pl

from bordercase.base.arrays import Array
from bordercase.models.scorer import regression
from bordercase.schema.classes import Name, as_classes, label_codes, positions_of
from bordercase.schema.values import as_labels, series_of


def column_order(own: Any, classes: Any) -> list[int] | None:
    """Where `classes` are the model's own in another order, the column of each."""
    if own is None or not isinstance(classes, Sized) or not 1 < len(own) == len(classes):
        return None
    order = positions_of(as_classes(classes, len(own)), as_classes(own, len(own)))
    return order if sorted(order) == list(range(len(own))) else None


def renamed(labels: pl.Series, own: Any, classes: tuple[Name, ...]) -> pl.Series | None:
    """The labels as `classes`, if all are the model's `own` names for those, in their order."""
    codes = label_codes(labels, list(own))
    if len(own) != len(classes) or ((codes < 0) != labels.is_null().to_numpy()).any():
        return None
    return series_of([*classes, None]).gather(codes)


def target_labels(targets: Array, classes: tuple[Name, ...], one_column: bool) -> pl.Series:
    """A data set's targets are the positions of classes, where they can be. -100 is missing."""
    labels = as_labels(targets, len(targets))
    if not labels.dtype.is_numeric():
        return labels
    if has_fractions(labels) or (one_column and labels.filter(labels >= 0).n_unique() > 2):
        raise regression("the targets in its data set are amounts, and not classes")
    labels = labels.cast(pl.Int64)
    if (label_codes(labels, classes) >= 0).all() and not labels.is_between(
        0, len(classes) - 1
    ).all():
        return labels
    if one_column and set(labels.unique()) == {-1, 1}:
        labels = labels.clip(0)
    labels = labels.set(labels < 0, None)
    named = renamed(labels, range(len(classes)), classes)
    return labels if named is None else named


def has_fractions(labels: pl.Series) -> bool:
    return labels.dtype.is_float() and (labels != labels.round()).any()
