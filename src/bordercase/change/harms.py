"""The classes and the groups that are clearly worse, each with typical rows and likely causes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.change.by_class import ClassChange
from bordercase.change.evidence import Changes, Evidence
from bordercase.change.groups.group import Group
from bordercase.change.pairing import Pairing
from bordercase.change.training.causes import Cause, TrainingChanges
from bordercase.change.training.data_changes import TrainingRows
from bordercase.change.transitions import Transitions
from bordercase.change.typical_rows import Subject, TypicalRow, illustrate
from bordercase.change.verdicts import WORSE

# The share of a class's broken rows that a group must hold to be named before the class.
EXPLAINED = 1 / 3


@dataclass(frozen=True, eq=False)
class Harm:
    """A class or a group that is clearly worse off.

    Attributes:
        of: That class or group.
        witnesses: A few of its rows that are typical.
        causes: The changed training rows most likely behind it. Needs both training sets.
        training_rows: A group's rows in each training set, if those have its fields.
    """

    of: ClassChange | Group
    positions: Ints  # of its broken rows, among the common rows
    witnesses: tuple[TypicalRow, ...]
    causes: tuple[Cause, ...]
    training_rows: TrainingRows | None = None

    @property
    def group(self) -> Group | None:
        return self.of if isinstance(self.of, Group) else None

    @property
    def by_precision(self) -> bool:
        """Whether its broken rows are those of other labels, which are now given its class."""
        return isinstance(self.of, ClassChange) and self.of.measure == "precision"

    @property
    def name(self) -> str:
        """The class or the group in words."""
        return self.of.name if isinstance(self.of, Group) else f"the class “{self.of.name}”"

    @property
    def redacted_name(self) -> str:
        """The name without a value that only a few rows have."""
        return self.group.redacted_name if self.group else self.name

    @property
    def text(self) -> str:
        """What it lost, as a clause."""
        return self._in_words(self.name)

    @property
    def redacted_text(self) -> str:
        return self._in_words(self.redacted_name)

    def _in_words(self, name: str) -> str:
        return f"accuracy on {name} {self.of.fall}" if isinstance(self.of, Group) else self.of.text

    def summary(self) -> dict[str, Any]:
        return {
            "witnesses": [witness.summary() for witness in self.witnesses],
            "causes": [cause.id for cause in self.causes],
            "training_rows": self.training_rows and self.training_rows.summary(),
        }


def find_harms(
    by_class: Sequence[ClassChange],
    groups: Sequence[Group],
    pairing: Pairing,
    transitions: Transitions,
    evidence: Evidence,
    training: TrainingChanges | None,
) -> list[Harm]:
    """Worst first. A group comes before a class whose loss is mostly the group's."""
    worse = [group for group in groups if group.verdict == WORSE and not group.through_label]
    of_groups = [(group, group.broken_positions) for group in worse]
    classes = [(n, each) for n, each in enumerate(by_class) if each.verdict == WORSE]
    of_classes = []
    if classes:
        changes = Changes.among(transitions.old, transitions.new, transitions.labels)
        broken = changes.select(changes.broken)
        for number, each in sorted(
            classes, key=lambda pair: (pair[1].measure != "recall", pair[1].p_value)
        ):
            own = (broken.labels if each.measure == "recall" else broken.new) == number
            of_classes.append((each, broken.positions[own]))
    leads = bool(of_groups and of_classes) and _explains(worse[0], *of_classes[0])
    ordered: list[tuple[ClassChange | Group, Ints]] = (
        [*of_groups, *of_classes] if leads else [*of_classes, *of_groups]
    )
    ordered = [(each, rows) for each, rows in ordered if len(rows)]
    subjects = [
        Subject.of_harm(rows, transitions, getattr(each, "conditions", ()))
        for each, rows in ordered
    ]
    details = illustrate(subjects, pairing, transitions, evidence.copies, training)
    return [Harm(each, rows, *own) for (each, rows), own in zip(ordered, details, strict=True)]


def _explains(group: Group, whole: ClassChange, broken: Ints) -> bool:
    """Whether it says more than the class does, and has much of the class's loss, or more."""
    tells = bool(group.conditions) or 2 * group.rows <= whole.rows
    shared = np.isin(broken, group.broken_positions).sum()
    larger = len(group.broken_positions) > len(broken)
    return tells and bool(larger or shared >= EXPLAINED * len(broken))
