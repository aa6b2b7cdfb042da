"""How the training set changed, and which of those changes most likely caused a harm."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.change.class_alignment import with_classes
from bordercase.change.conditions import Condition
from bordercase.change.field_table import FieldTable
from bordercase.change.label_checks import relabelled
from bordercase.change.pairing import Pairing, pair_rows
from bordercase.change.transitions import ONE_SIDED, find_transitions
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Predictions, Row, with_item
from bordercase.schema.classes import MISSING, OUTSIDE, Name, positions_of

# Causes that a region lists, and the rows of it that a training row is measured against.
CAUSES, NEAREST = 50, 5
# To bound the work: the region's rows that are used, and the training rows that are measured.
REGION_ROWS, SHORTLIST = 500, 5000
# Stands in for the distance in the scores of a model that never saw the row, so that half the
# evidence does not rank above the whole.
UNSEEN = 0.1
ABSENT = -1


class Cause(NamedTuple):
    """A changed training row, as each training set has it.

    Attributes:
        id: The row's id.
        old: The row in the old training set. None if it was added.
        new: The row in the new training set. None if it was removed.
    """

    id: Name
    old: Row | None
    new: Row | None

    @property
    def change(self) -> str:
        """Whether it was "added", "removed" or "relabelled"."""
        return "added" if self.old is None else "removed" if self.new is None else "relabelled"

    @property
    def row(self) -> Row:
        """The row as the newer set that has it gives it, with its item from either set."""
        return with_item(self.new, self.old)


@dataclass(frozen=True, eq=False)
class TrainingChanges:
    """The changed rows of two training sets.

    Attributes:
        ids: Their ids.
    """

    pairing: Pairing  # of the two sets, whole
    sides: tuple[Predictions, Predictions]  # the changed rows that the old set has, and the new
    ids: list[Name]
    positions: Ints  # a line for each side; ABSENT where it lacks the row
    labels: Ints  # likewise; MISSING there
    predicted: Ints  # likewise

    def ids_by_change(self) -> dict[str, list[Name]]:
        """The ids of the rows that were "added", "removed" and "relabelled"."""
        absent = self.positions == ABSENT
        kinds = {"added": absent[0], "removed": absent[1], "relabelled": ~absent.any(axis=0)}
        return {kind: [self.ids[n] for n in np.flatnonzero(rows)] for kind, rows in kinds.items()}

    def causes(
        self,
        old: int,
        new: int,
        region: tuple[Floats, Floats],
        conditions: Sequence[Condition] = (),
    ) -> tuple[Cause, ...]:
        """The likeliest causes of a region from class `old` to `new`, given its rows' two scores.

        First come rows that took a label from `old` or gave one to `new`, and among them those that
        meet the conditions; then those whose scores under both models are nearest to the region's,
        since they moved as its rows did.
        """
        classes = np.concatenate([self.labels, self.predicted])
        rows = np.flatnonzero(((classes == old) | (classes == new)).any(axis=0))
        pushes = (self.labels[0, rows] == old) | (self.labels[1, rows] == new)
        tiers = 2 * ~pushes + ~self._meeting(conditions)[rows]
        needed = tiers <= np.searchsorted(np.bincount(tiers).cumsum(), CAUSES)
        rows, tiers = rows[needed], tiers[needed]
        away, (in_old, in_new) = np.full(len(rows), np.inf), self.positions[:, rows] != ABSENT
        for sides, own in ((0, 1), in_old & in_new), ((0,), ~in_new), ((1,), ~in_old):
            if len(at := np.flatnonzero(own)):
                points = np.hstack(
                    [self.sides[s].proba[self.positions[s, rows[at]]] for s in sides]
                )
                kept, apart = _nearest(points, np.hstack([region[s] for s in sides]), tiers[at])
                away[at[kept]] = np.hypot(apart, UNSEEN * (2 - len(sides)))
        measured = np.flatnonzero(away < np.inf)
        first = measured[np.lexsort((away[measured], tiers[measured]))[:CAUSES]]
        return tuple(map(self._cause, rows[first].tolist()))

    def _meeting(self, conditions: Sequence[Condition]) -> Mask:
        """The changed rows that meet them in either training set."""
        meets = np.zeros(len(self.ids), np.bool_)
        for side, at in zip(self.sides, self.positions, strict=True):
            fields = side.items.fields
            if conditions and fields is not None and (table := FieldTable(fields)).has(conditions):
                meets[at != ABSENT] |= table.meets_all(conditions)[at[at != ABSENT]]
        return meets

    def _cause(self, row: int) -> Cause:
        old, new = (
            None if at == ABSENT else self.sides[s].row(at)
            for s, at in enumerate(self.positions[:, row].tolist())
        )
        return Cause(self.ids[row], old, new)


def find_training_changes(old_train: Any, new_train: Any, like: Pairing) -> TrainingChanges:
    """The two training sets, in the classes of the rows that the models are compared on."""
    pairing = _in_classes(pair_rows(old_train, new_train, "training rows"), like.classes)
    if pairing.by_position and not _both_labelled(pairing):
        raise InputError("To tell how the training rows changed, both sets need labels or ids.")
    transitions = find_transitions(pairing)
    one_label = transitions.label_match == ONE_SIDED
    both = np.union1d(
        relabelled(pairing, transitions), np.flatnonzero(one_label & _both_labelled(pairing))
    )
    old = pairing.old.take(np.concatenate([pairing.in_old[both], pairing.only_old]))
    new = pairing.new.take(np.concatenate([pairing.in_new[both], pairing.only_new]))
    # The relabelled rows, then the added, then the removed.
    positions = np.full((2, len(old) + len(new) - len(both)), ABSENT)
    positions[0, : len(both)], positions[0, len(new) :] = np.split(np.arange(len(old)), [len(both)])
    positions[1, : len(new)] = np.arange(len(new))
    labels, predicted = np.full((2, *positions.shape), MISSING, np.int32)
    for side, rows in enumerate((old, new)):
        present = positions[side] != ABSENT
        predicted[side, present] = top_two(rows.decided).predicted
        labels[side, present] = rows.code_column
    shared = len(both)
    naming = old if pairing.named_by_old else new
    ids = naming.ids[:shared].to_list() + new.ids[shared:].to_list() + old.ids[shared:].to_list()
    return TrainingChanges(pairing, (old, new), ids, positions, labels, predicted)


def _both_labelled(pairing: Pairing) -> bool:
    return pairing.old.schema.has_labels and pairing.new.schema.has_labels


def _in_classes(pairing: Pairing, classes: tuple[Name, ...]) -> Pairing:
    places = positions_of(pairing.classes, classes)
    if not (pairing.old.schema.named or pairing.new.schema.named) and len(places) == len(classes):
        places = list(range(len(classes)))
    if OUTSIDE in places:
        raise InputError(
            f"The training sets have the classes {listed(pairing.classes)}, but the compared rows "
            f"have {listed(classes)}. Score each training set with its own model."
        )
    old, new = (with_classes(side, classes, places) for side in (pairing.old, pairing.new))
    return replace(pairing, old=old, new=new)


def _nearest(points: Floats, region: Floats, tiers: Array) -> tuple[Ints, Array]:
    """Some of the points, and the mean distance of each to its nearest rows of the region."""
    off_centre = distances(points, region.mean(axis=0, keepdims=True))[:, 0]
    kept = np.argsort(3.0 * tiers + off_centre, kind="stable")[:SHORTLIST]  # distances are up to 2
    apart = distances(points[kept], region[:: len(region) // REGION_ROWS + 1])
    nearest = min(NEAREST, apart.shape[1])
    return kept, np.partition(apart, nearest - 1, axis=1)[:, :nearest].mean(axis=1)
