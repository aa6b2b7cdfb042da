"""Two models' rows, brought to the classes of both in one order."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bordercase.base.arrays import Floats
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import respelt
from bordercase.rows.alignment import order_of, spelt_as
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import OUTSIDE, Name, positions_of
from bordercase.schema.column_names import synonyms_of
from bordercase.schema.schema import Schema
from bordercase.schema.scores import keep_winners
from bordercase.sources.opening import as_source
from bordercase.sources.protocol import RowSource

Sides = tuple[RowSource, RowSource]


def open_sides(old: Any, new: Any) -> Sides:
    return _share_class_names(*_unify_spelling(*(_opened(side) for side in (old, new))))


def _opened(rows: Any) -> RowSource:
    """Without labels, a lone column such as `score` gives the classes no names worth keeping."""
    side = as_source(rows, classes_suffice=True)
    if side.schema.one_column and synonyms_of("scores", [str(side.classes[1])]):
        return side.mapped(partial(Predictions.with_schema, named=False))
    return side


def with_all_classes(
    old: RowSource, new: RowSource
) -> tuple[Sides, tuple[Name, ...], tuple[Name, ...]]:
    """Both sides, the classes that the new one adds, and those that it drops."""
    places = positions_of(new.classes, old.classes)
    first = {at: n for n, at in reversed(list(enumerate(places)))}  # of those that match one class
    places = [at if first[at] == n else OUTSIDE for n, at in enumerate(places)]
    added = tuple(name for name, at in zip(new.classes, places, strict=True) if at == OUTSIDE)
    dropped = tuple(name for at, name in enumerate(old.classes) if at not in first)
    if len(added) == len(new.classes) and not (
        old.schema.kind == new.schema.kind == "classes"
        and 1 in (len(old.classes), len(new.classes))
    ):
        raise InputError(
            f"The models have no class in common: the old has {listed(old.classes)} and the new "
            f"{listed(new.classes)}. Give the same class the same name in both."
        )
    classes, appended = old.classes + added, iter(range(len(old.classes), len(old.classes + added)))
    places = [next(appended) if at == OUTSIDE else at for at in places]
    sides = (
        with_classes(old, classes, list(range(len(old.classes)))),
        with_classes(new, classes, places),
    )
    return sides, added, dropped


def class_notes(added: Sequence[Name], dropped: Sequence[Name]) -> list[str]:
    changes = {"adds": added, "drops": dropped}
    return [f"The new model {verb} {listed(names)}." for verb, names in changes.items() if names]


def with_classes(source: RowSource, classes: tuple[Name, ...], places: list[int]) -> RowSource:
    """The rows with their columns at these places among `classes`, and 0 for the other classes."""
    return source.mapped(partial(_reorder_columns, classes=classes, places=places))


def _reorder_columns(
    rows: Predictions, classes: tuple[Name, ...], places: list[int]
) -> Predictions:
    if rows.classes == classes:
        return rows.with_schema(classes=classes)  # equal, as 1 and 1.0 are, but now spelt alike

    def reordered(scores: Floats) -> Floats:
        wide = np.zeros((len(rows), len(classes)), np.float32)
        wide[:, places] = scores
        return wide

    proba = decided = reordered(rows.proba)
    if rows.schema.has_decisions or rows.decided is not rows.proba:
        # A decision may win only a tie, by the order of the columns.
        decided = reordered(rows.decided)
        keep_winners(decided, np.array(places)[rows.decided.argmax(axis=1)])
    # A threshold is that of the second class.
    threshold = 1 - rows.threshold if rows.threshold and places == [1, 0] else rows.threshold
    rows = rows.replace(proba=proba, decided=decided)
    rows = rows.with_schema(classes=classes, threshold=threshold)
    return rows.with_labels(rows.labels)


def _unify_spelling(old: RowSource, new: RowSource) -> Sides:
    """CAT and cat are one class. It is spelt as the side that has the labels spells it."""
    if not old.schema.has_labels:
        classes = tuple(respelt(old.classes, new.classes))
        return old.mapped(partial(Predictions.with_schema, classes=classes)), new
    return old, new.mapped(partial(spelt_as, known=old.classes))


def _share_class_names(old: RowSource, new: RowSource) -> Sides:
    """A side whose columns have no names, or only one, takes the other side's."""

    def renamed(source: RowSource, like: Schema) -> RowSource:
        # Predicted classes are in no order that columns could follow.
        rows, plain = source.schema, like.kind == "classes"
        if plain or len(rows.classes) != len(like.classes):
            if rows.named or (plain and OUTSIDE not in positions_of(like.classes, rows.classes)):
                return source
            raise InputError(
                f"One side has {len(rows.classes)} columns without names, and the other the "
                f"classes {listed(like.classes)}. Name the classes on both sides."
            )
        return with_classes(
            source, like.classes, order_of(rows, like.classes) or list(range(len(like.classes)))
        )

    before, after = old.schema, new.schema
    if not after.named or (before.named and after.one_column):
        return old, renamed(new, before)
    if not before.named or before.one_column:
        return renamed(old, after), new
    return old, new
