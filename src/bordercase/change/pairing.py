"""Two models' rows side by side: the same rows, the same classes, one label each."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bordercase.data.align import as_predictions, order_of
from bordercase.data.answers import from_classes, is_classes
from bordercase.data.arrays import Ints
from bordercase.data.classes import MISSING, OUTSIDE, Name, label_codes, positions_of
from bordercase.data.columns import as_labels, ids_as_text
from bordercase.data.errors import InputError
from bordercase.data.indexes import check_same_index
from bordercase.data.predictions import Predictions
from bordercase.data.read import read_predictions
from bordercase.data.respell import with_labels_respelt
from bordercase.data.spelling import respelt
from bordercase.data.tensors import untensored
from bordercase.data.words import counted, listed


@dataclass(frozen=True, eq=False)
class Pairing:
    """Both sides are whole, and have the classes of both models in one order."""

    old: Predictions
    new: Predictions
    in_old: Ints  # for each row that both have, its position on that side
    in_new: Ints
    by_position: bool
    added_classes: tuple[Name, ...]
    dropped_classes: tuple[Name, ...]

    def __len__(self) -> int:
        return len(self.in_old)

    @property
    def classes(self) -> tuple[Name, ...]:
        return self.old.classes

    @property
    def only_old(self) -> Ints:
        return _others(self.in_old, len(self.old))

    @property
    def only_new(self) -> Ints:
        return _others(self.in_new, len(self.new))

    @property
    def named_by_old(self) -> bool:
        """Common rows go by their new ids, unless only the old side has real ones."""
        return self.old.has_ids and not self.new.has_ids

    def ids(self, rows: Ints) -> pl.Series:
        if self.named_by_old:
            return self.old.ids.gather(self.in_old[rows])
        return self.new.ids.gather(self.in_new[rows])

    def label_column(self, rows: Ints) -> pl.Series:
        """The labels of some common rows, from whichever side has them."""
        old, new = self.labels(rows)
        return pl.select(
            pl.coalesce([side for side in (new, old) if side.count()] or new)
        ).to_series()

    def label_codes(self) -> tuple[Ints, Ints]:
        return self.old.code_column[self.in_old], self.new.code_column[self.in_new]

    def relabelled(self) -> Ints:
        """The common rows that both sides label, and label differently."""
        old, new = self.label_codes()
        differs = (old != new) & (old != MISSING) & (new != MISSING)
        outside = np.flatnonzero((old == OUTSIDE) & (new == OUTSIDE))
        for row, left, right in zip(outside, *self.labels(outside), strict=True):
            differs[row] = left != right and positions_of([left], [right]) != [0]
        return np.flatnonzero(differs)

    def labels(self, rows: Ints) -> tuple[pl.Series, pl.Series]:
        return (
            self.old.label_column.gather(self.in_old[rows]),
            self.new.label_column.gather(self.in_new[rows]),
        )


def pair(old: Any, new: Any, what: str = "rows", labels: Any = None) -> Pairing:
    """Match rows by id and classes by name. Rows without ids are matched by position."""
    old, new = _named_alike(*_spelt_alike(_as_side(old), _as_side(new)))
    if labels is not None:
        if old.labels is not None or new.labels is not None:
            raise InputError("The rows have labels already. Give them in one place.")
        column = as_labels(new.in_order(labels=labels)["labels"], len(new))
        new = new.replace(labels=column, label_codes=label_codes(column, new.classes))
    by_position = not (old.has_ids and new.has_ids)
    if by_position and len(old) != len(new):
        raise InputError(
            f"The old {what} are {len(old):,} and the new {len(new):,}, and without ids on both "
            "sides they cannot be matched. Give each row an id."
        )
    if by_position:
        check_same_index(old.index, new.index)
    in_old, in_new = (np.arange(len(old)),) * 2 if by_position else _by_id(old.ids, new.ids)
    places = positions_of(new.classes, old.classes)
    places = [at if at not in places[:n] else OUTSIDE for n, at in enumerate(places)]
    added = tuple(name for name, at in zip(new.classes, places, strict=True) if at == OUTSIDE)
    dropped = tuple(name for at, name in enumerate(old.classes) if at not in places)
    if len(added) == len(new.classes) and not (
        old.kind == new.kind == "classes" and 1 in (len(old.classes), len(new.classes))
    ):
        raise InputError(
            f"The models have no class in common: the old has {listed(old.classes)} and the new "
            f"{listed(new.classes)}. Give the same class the same name in both."
        )
    classes, appended = old.classes + added, iter(range(len(old.classes), len(old.classes + added)))
    places = [next(appended) if at == OUTSIDE else at for at in places]
    sides = widened(old, classes, list(range(len(old.classes)))), widened(new, classes, places)
    return Pairing(*sides, in_old, in_new, by_position, added, dropped)


def class_notes(added: Sequence[Name], dropped: Sequence[Name]) -> list[str]:
    changes = {"adds": added, "drops": dropped}
    return [f"The new model {verb} {listed(names)}." for verb, names in changes.items() if names]


def widened(rows: Predictions, classes: tuple[Name, ...], places: list[int]) -> Predictions:
    """The rows with their columns at these places among `classes`, and 0 for the other classes."""
    if rows.classes == classes:
        return rows.replace(classes=classes)
    scores = {}
    for name in {"proba", "proba" if rows.decided is rows.proba else "decided"}:
        scores[name] = np.zeros((len(rows), len(classes)), np.float32)
        scores[name][:, places] = getattr(rows, name)
    codes = None if rows.labels is None else label_codes(rows.labels, classes)
    return rows.replace(**{"decided": scores["proba"]} | scores, classes=classes, label_codes=codes)


def check_common(pairing: Pairing) -> None:
    """Rows to compare two models on must be the same rows, with the same labels."""
    if not len(pairing):
        raise InputError(
            f"No row is on both sides: the old ids are {listed(pairing.old.ids[:3])}... and the "
            f"new {listed(pairing.new.ids[:3])}... Score the same rows with both models."
        )
    texts = pairing.old.items.texts, pairing.new.items.texts
    if (
        pairing.by_position
        and texts[0] is not None
        and texts[1] is not None
        and not texts[0].equals(texts[1])
    ):
        raise InputError("The rows have no ids, and their texts differ. Give each row an id.")
    contradictions = pairing.relabelled()
    if len(contradictions):
        first = contradictions[:1]
        old, new = (labels[0] for labels in pairing.labels(first))
        remedy = (
            "Give the rows ids, or put them in one order"
            if pairing.by_position
            else "Use one set of labels"
        )
        raise InputError(
            f"The labels contradict each other in {counted(len(contradictions), 'row')}: row "
            f"{pairing.ids(first)[0]!r} is {old!r} in the old rows and {new!r} in the new. "
            f"{remedy}."
        )


def _as_side(rows: Any) -> Predictions:
    if isinstance(rows, str | os.PathLike):
        return read_predictions(rows, classes_suffice=True)
    rows = untensored(rows)
    return from_classes(rows) if is_classes(rows) else as_predictions(rows)


def _spelt_alike(old: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    """CAT and cat are one class. It is spelt as the side that has the labels spells it."""
    if old.labels is None:
        return old.replace(classes=tuple(respelt(old.classes, new.classes))), new
    return old, with_labels_respelt(new, old, rename=False)


def _named_alike(old: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    """A side whose columns have no names, or only one, takes the other side's."""

    def renamed(rows: Predictions, like: Predictions) -> Predictions:
        # Predicted classes are in no order that columns could follow.
        plain = like.kind == "classes"
        if plain or len(rows.classes) != len(like.classes):
            if rows.named or (plain and OUTSIDE not in positions_of(like.classes, rows.classes)):
                return rows
            raise InputError(
                f"One side has {len(rows.classes)} columns without names, and the other the "
                f"classes {listed(like.classes)}. Name the classes on both sides."
            )
        return widened(
            rows, like.classes, order_of(rows, like.classes) or list(range(len(like.classes)))
        )

    if not new.named or (old.named and new.one_column):
        return old, renamed(new, old)
    if not old.named or old.one_column:
        return renamed(old, new), new
    return old, new


def _by_id(old: pl.Series, new: pl.Series) -> tuple[Ints, Ints]:
    if old.dtype != new.dtype or (old.dtype == pl.String and not old.equals(new)):
        old, new = ids_as_text(old), ids_as_text(new)
    if old.equals(new):
        return np.arange(len(old)), np.arange(len(old))
    sides = old.to_frame().with_row_index("old"), new.to_frame().with_row_index("new")
    both = sides[0].join(sides[1], on="id", maintain_order="left")
    return both["old"].to_numpy().astype(int), both["new"].to_numpy().astype(int)


def _others(positions: Ints, size: int) -> Ints:
    return np.flatnonzero(np.bincount(positions, minlength=size) == 0)
