"""Rows brought to a tree's classes and threshold, from whatever form a user has them in."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.spelling import normalize_name, respelt
from bordercase.base.tensors import to_numpy
from bordercase.rows.arguments import attributes
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import OUTSIDE, Name, column_order, label_spellings, positions_of
from bordercase.schema.decisions import decided_scores
from bordercase.schema.options import ReadOptions
from bordercase.schema.schema import Schema
from bordercase.schema.scores import keep_winners
from bordercase.schema.values import feature_order


def from_scores(scores: Any, options: ReadOptions) -> Predictions:
    """Bare scores or a data frame. For a tree, a flat list may be the scores of one row."""
    scores = scores.collect() if isinstance(scores, pl.LazyFrame) else scores
    if options.known_classes and _is_one_row(
        scores := to_numpy(scores), len(options.known_classes)
    ):
        named = hasattr(scores, "to_frame") and hasattr(scores, "iloc")
        scores = scores.to_frame().T if named else np.asarray(scores)[None]
    return Predictions.of(attributes(scores, {}, options))


def _is_one_row(scores: Any, classes: int) -> bool:
    """Whether a flat list is the scores of one row, and not a column of a binary model."""
    if hasattr(scores, "columns") or (
        getattr(scores, "ndim", isinstance(scores, list | tuple)) != 1
        and not hasattr(scores, "to_frame")
    ):
        return False
    if len(scores) != classes or not np.isscalar(first := next(iter(scores))):
        return False
    if classes == 2 and not isinstance(first, str):
        raise InputError(
            "Two scores could be one row of two classes or two rows of the positive class. "
            "Pass [[a, b]] for one row, or [[a], [b]] for two."
        )
    return True


def aligned_to(rows: Predictions, like: Schema) -> Predictions:
    """The rows in the classes, the threshold, the order of features and the brightness of cases."""
    if like.pixel_range and (own := rows.items.brightness):
        rows = rows.replace(items=replace(rows.items, brightness=own.or_known(like.pixel_range)))
    return _with_features_of(_with_classes_of(rows, like), like)


def _with_classes_of(rows: Predictions, like: Schema) -> Predictions:
    own, classes, threshold = rows.schema, like.classes, like.threshold
    # A threshold that the tree's owner set is the rule. One found from decisions yields to them.
    decide = own.has_decisions and (threshold is None or like.has_decisions)
    if (own.classes, own.threshold, own.has_decisions) == (classes, threshold, decide):
        return rows
    order = order_of(own, classes)
    proba = rows.proba if order is None else np.ascontiguousarray(rows.proba[:, order])
    decisions = None
    if decide:
        decisions = rows.decided.argmax(axis=1)
        decisions = decisions if order is None else np.argsort(order)[decisions]
    elif own.threshold is not None and not own.has_decisions:
        given = own.threshold if order is None else 1 - own.threshold
        if not math.isclose(given, threshold or 0.5):
            raise InputError(
                f"The rows are decided at the threshold {given:g}, but the tree at "
                f"{threshold or 0.5:g}. Leave the threshold out, or build a tree with it."
            )
        threshold = threshold or 0.5
    rows = rows.replace(
        proba=proba,
        decided=decided_scores(proba, threshold, decisions),
        schema=replace(own, classes=classes, threshold=threshold, named=True, has_decisions=decide),
    )
    return rows if own.classes == classes else rows.with_labels(rows.labels)


def _with_features_of(rows: Predictions, like: Schema) -> Predictions:
    own, wanted = rows.schema.feature_names, like.feature_names
    if rows.features is None or not own or not wanted or own == wanted:
        return rows
    features = rows.features.take(feature_order(own, wanted), axis=1)
    return rows.replace(features=features).with_schema(feature_names=wanted)


def spelt_as(rows: Predictions, known: tuple[Name, ...]) -> Predictions:
    """With the classes, and their labels, spelt as the `known` ones are: CAT as cat."""
    rows, labels = rows.with_schema(classes=tuple(respelt(rows.classes, known))), rows.labels
    if labels is None or labels.dtype != pl.String:
        return rows
    spellings = label_spellings(labels.drop_nulls().unique().to_list(), rows.classes, any_case=True)
    return rows.with_labels(labels.replace(spellings))


def in_name_order(rows: Predictions) -> Predictions:
    """For a random search, whose course must not depend on the order of a file's columns."""
    names = [normalize_name(name) for name in rows.classes]
    order = sorted(range(len(names)), key=lambda n: (names[n].isdigit() * len(names[n]), names[n]))
    if order == sorted(order):
        return rows
    decided = np.take(rows.decided, order, axis=1)
    keep_winners(decided, np.argsort(order)[rows.decided.argmax(axis=1)])  # ties stay as they fell
    proba = decided if rows.proba is rows.decided else np.take(rows.proba, order, axis=1)
    classes = tuple(rows.classes[n] for n in order)
    rows = rows.replace(proba=proba, decided=decided).with_schema(classes=classes)
    return rows.with_labels(rows.labels)


def order_of(rows: Schema, classes: tuple[Name, ...]) -> list[int] | None:
    """The columns of `rows` in the order of `classes`; None if they are in that order already."""
    if rows.classes == classes:
        return None
    numbered = rows.classes == tuple(map(str, range(len(classes))))  # p_0, p_1... name nothing
    if not rows.named or (numbered and set(positions_of(classes, rows.classes)) == {OUTSIDE}):
        if len(rows.classes) != len(classes):
            given = 1 if rows.one_column else len(rows.classes)
            raise InputError(
                f"The tree has {len(classes)} classes, but the rows have scores for {given}. "
                "Use scores from the model that the tree was built for."
            )
        return None
    if rows.one_column and len(classes) == 2:  # only the positive class has a name of its own
        [positive] = positions_of(rows.classes[1:], classes)
        if positive != OUTSIDE:
            return None if positive == 1 else [1, 0]
    order = column_order(rows.classes, classes)
    return None if order == sorted(order) else order
