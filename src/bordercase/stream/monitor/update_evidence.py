"""What an update keeps of its two models and the recent rows, and how those rows changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.change.comparison import compare
from bordercase.change.groups.group import Group
from bordercase.change.harms import Harm
from bordercase.change.regions import Region
from bordercase.change.result import Comparison
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name
from bordercase.schema.named_columns import columns_as_dicts, columns_as_frame, id_and_fields, is_id
from bordercase.schema.scores import ScoreScale
from bordercase.stream.learner.case_base import CaseBase
from bordercase.stream.learner.edits import REASONS
from bordercase.stream.learner.vote import with_titles
from bordercase.stream.monitor.recent_rows import EncodedRows, RecentRows

NO_ANSWER = "(no answer)"


@dataclass(frozen=True, eq=False)
class UpdateEvidence:
    """What an update keeps so that it can be explained later."""

    old: Any
    new: Any
    classes: tuple[Name, ...]
    rows: RecentRows  # the recent ones
    seen: Array  # their numbers, labels and old classes
    answers: Ints  # their new classes, for a whole model each without the vote of the row itself
    edits: Ints | None  # by slot, why a case was REMOVED, and why one was ADDED; else -1

    @property
    def reasons(self) -> list[int]:
        """The cases for each reason; all -1 for a model without cases."""
        if self.edits is None:
            return [-1] * len(REASONS)
        return list(np.bincount(self.edits[self.edits >= 0], minlength=len(REASONS)).tolist())

    @property
    def is_patch(self) -> bool:
        """Whether the models are small ones."""
        return isinstance(self.new, CaseBase) and self.new.small

    @property
    def reweighed(self) -> bool:
        """Whether the features count otherwise than they did."""
        return (
            isinstance(self.old, CaseBase)
            and bool(self.old)
            and self.old.settings != self.new.settings
        )

    @property
    def new_classes(self) -> list[Name]:
        """Those that the new model has cases of, and that came after all of the old model's."""
        if not isinstance(self.old, CaseBase):
            return []
        held = np.unique(self.new.arrays.labels[self.new.slots]).tolist()
        last = self.old.arrays.labels[self.old.slots].max(initial=-1)
        known = len(self.old.classes.names) if self.is_patch else last + 1
        return [self.classes[code] for code in held if code >= known]

    def name_of(self, code: int) -> Name | None:
        return None if code < 0 else self.classes[code]


class WitnessRow(NamedTuple):
    """A recent row that one of the two models gets right and the other wrong.

    Attributes:
        id: The id that it came with, or else its `row`.
        row: Its number in the stream.
        label: Its label.
        old: The old model's answer.
        new: The new model's answer.
        region: The number of its region, if it is in one.
        fields: Its features by name.
    """

    id: Name
    row: int
    label: Name
    old: Name | None
    new: Name | None
    region: int | None
    fields: dict[Any, Any]

    @property
    def text(self) -> str:
        """What happened to it, in words."""
        if self.new != self.label:
            outcome = f"is now called “{self.new}”"
        else:
            outcome = "had no answer" if self.old is None else f"was called “{self.old}”"
        return f"row {self.id}, a “{self.label}” that {outcome}"

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"fields": with_titles(self.fields)}


class RowChanges(NamedTuple):
    """The recent rows under the two models, as `compare` sees them."""

    regions: tuple[Region, ...]  # the largest first
    places: dict[int, Ints]  # by region, those of its rows among the recent ones
    evident: Mask  # by place, whether the new model really gives the row its new class
    groups: tuple[Group, ...] = ()  # the worst first
    harms: tuple[Harm, ...] = ()

    @property
    def region_by_place(self) -> dict[int, int]:
        return {at: region for region, places in self.places.items() for at in places.tolist()}


def lead_labels(evidence: UpdateEvidence, labelled: int) -> Ints:
    """The recent rows' last `labelled` labels. Earlier ones may be of a concept that is past.

    A copy's lead is that of the candidate as it learnt, and may span a drift. So its labels count
    only from where the copy itself starts to gain on the old model.
    """
    labels = evidence.seen["label"]
    labels = np.where(np.cumsum(labels[::-1] >= 0)[::-1] <= labelled, labels, -1)
    if not evidence.is_patch:
        gains = (evidence.answers == labels).astype(int) - (evidence.seen["served"] == labels)
        gains[labels < 0] = 0
        labels[: np.argmin(np.cumsum(gains) - gains)] = -1
    return labels


def row_changes(evidence: UpdateEvidence, labelled: int) -> RowChanges:
    # A row that a whole model holds as a case may vote itself into another class. It counts as it
    # would without that vote, but it makes no witness, since nobody could see that for themselves.
    evident = np.ones(len(evidence.seen), bool)
    if isinstance(evidence.rows, EncodedRows):
        evident = evidence.new.predict_codes(evidence.rows.values) == evidence.answers
    if (evidence.seen["served"] == evidence.answers).all():
        return RowChanges((), {}, evident)
    order = np.lexsort((-evidence.seen["row"], ~evident))
    comparison = _compared(evidence, order, lead_labels(evidence, labelled)[order])
    largest = sorted(comparison.regions, key=lambda region: -region.rows)
    regions = tuple(replace(region, region=rank) for rank, region in enumerate(largest, 1))
    places = {each.region: order[each.positions] for each in regions}
    return RowChanges(regions, places, evident, comparison.groups, comparison.harms)


def witness_rows(
    evidence: UpdateEvidence, places: Ints, regions: Mapping[int, int]
) -> list[WitnessRow]:
    """The recent rows at these places. `regions` has their regions by place."""
    columns = evidence.rows.take(places).columns()
    if isinstance(evidence.new, CaseBase):
        columns = evidence.new.by_weight(columns)
    rows = []
    for at, x in zip(places.tolist(), columns_as_dicts(columns, len(places)), strict=True):
        number, *codes = evidence.seen[at].item()
        row_id, fields = id_and_fields(x, number)
        names = map(evidence.name_of, (*codes, evidence.answers[at]))
        rows.append(WitnessRow._make([row_id, number, *names, regions.get(at), fields]))
    return rows


def _compared(evidence: UpdateEvidence, order: Ints, labels: Ints) -> Comparison:
    seen, answers = evidence.seen[order], evidence.answers[order]
    used = np.unique([*seen["served"], *answers, *labels[labels >= 0]])
    nothing = NO_ANSWER
    while nothing in evidence.classes:
        nothing = f"({nothing})"
    classes = [nothing if code < 0 else evidence.classes[code] for code in used]
    columns = {name: c for name, c in evidence.rows.columns().items() if not is_id(name)}
    known: dict[str, Any] = {
        "ids": seen["row"],
        "labels": list(map(evidence.name_of, labels)),
        "items": columns_as_frame(columns)[order] if columns else None,
    }
    sides = (
        Predictions(np.float32(codes[:, None] == used), classes, **known).with_schema(
            scale=ScoreScale("classes")
        )
        for codes in (seen["served"], answers)
    )
    return compare(*sides)
