"""What an update changed: the regions of rows, examples of them, and the cases that did it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.change.comparison import compare
from bordercase.change.regions import Region
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name
from bordercase.schema.named_columns import columns_as_dicts, columns_as_frame, id_and_fields, is_id
from bordercase.schema.scores import ScoreScale
from bordercase.stream.learner.case_base import Snapshot
from bordercase.stream.learner.edits import REASONS
from bordercase.stream.learner.vote import Case, titled
from bordercase.stream.monitor.pairs import EncodedRows, RecentRows

NO_ANSWER = "(no answer)"
REMOVED, ADDED = range(2)


@dataclass(frozen=True, eq=False)
class UpdateEvidence:
    """What an update keeps so that it can be explained later."""

    old: Any
    new: Any
    classes: tuple[Name, ...]
    rows: RecentRows  # the recent ones
    seen: Array  # their numbers, labels and old classes
    answers: Ints  # their new classes, each without the vote of the row itself
    edits: Ints | None  # by slot, why a case was REMOVED, and why one was ADDED; else -1

    @property
    def reasons(self) -> list[int]:
        """The cases for each reason; all -1 for a model without cases."""
        if self.edits is None:
            return [-1] * len(REASONS)
        return list(np.bincount(self.edits[self.edits >= 0], minlength=len(REASONS)).tolist())


class WitnessRow(NamedTuple):
    """A recent row that one of the two models gets right and the other wrong."""

    id: Name
    row: int
    label: Name
    old: Name | None
    new: Name | None
    region: int
    fields: dict[Any, Any]

    @property
    def text(self) -> str:
        if self.new != self.label:
            outcome = f"is now called “{self.new}”"
        else:
            outcome = "had no answer" if self.old is None else f"was called “{self.old}”"
        return f"row {self.id}, a “{self.label}” that {outcome}"

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"fields": titled(self.fields)}


class CaseEdit(NamedTuple):
    """A case that was added or removed."""

    change: str
    case: Case
    influence: float  # its share of the deciding votes, summed over the recent rows that changed
    region: int | None  # where most of that was


class UpdateDetails(NamedTuple):
    regions: tuple[Region, ...]  # the largest first
    fixed: tuple[WitnessRow, ...]
    broken: tuple[WitnessRow, ...]
    edits: tuple[CaseEdit, ...]  # the most influential first


def details_of(evidence: UpdateEvidence, since: int) -> UpdateDetails:
    """Labels count from row `since`: before it, they may be those of a concept that is past."""
    seen, answers = evidence.seen, evidence.answers
    # A row that the new model holds as a case may vote itself into another class. It counts as it
    # would without that vote, but it makes no witness, since nobody could see that for themselves.
    evident, columns = np.ones(len(seen), bool), evidence.rows.columns()
    if isinstance(evidence.rows, EncodedRows):
        evident = evidence.new.predict_codes(evidence.rows.values) == answers
        columns = evidence.new.by_weight(columns)
    order = np.lexsort((-seen["row"], ~evident))
    regions = _regions(evidence, order, since)
    rows = columns_as_dicts(columns, len(seen))
    found: dict[str, list[WitnessRow]] = {"fixed": [], "broken": []}
    for region in regions:
        for witness in region.witnesses:
            at = int(np.searchsorted(seen["row"], witness.id))
            if witness.outcome in found and evident[at]:
                row_id, fields = id_and_fields(rows[at], witness.id)
                codes = seen["label"][at], seen["served"][at], answers[at]
                names = [None if code < 0 else evidence.classes[code] for code in codes]
                row = WitnessRow._make([row_id, witness.id, *names, region.region, fields])
                found[witness.outcome].append(row)
    edits = _edits(evidence, {region.region: order[region.positions] for region in regions})
    return UpdateDetails(regions, tuple(found["fixed"]), tuple(found["broken"]), edits)


def _regions(evidence: UpdateEvidence, order: Ints, since: int) -> tuple[Region, ...]:
    seen, answers = evidence.seen[order], evidence.answers[order]
    if (seen["served"] == answers).all():
        return ()
    labels = np.where(seen["row"] >= since, seen["label"], -1)
    used = np.unique([*seen["served"], *answers, *labels[labels >= 0]])
    nothing = NO_ANSWER
    while nothing in evidence.classes:
        nothing = f"({nothing})"
    classes = [nothing if code < 0 else evidence.classes[code] for code in used]
    columns = {name: c for name, c in evidence.rows.columns().items() if not is_id(name)}
    known: dict[str, Any] = {
        "ids": seen["row"],
        "labels": [None if code < 0 else evidence.classes[code] for code in labels],
        "items": columns_as_frame(columns)[order] if columns else None,
    }
    sides = (
        Predictions(np.float32(codes[:, None] == used), classes, **known).with_schema(
            scale=ScoreScale("classes")
        )
        for codes in (seen["served"], answers)
    )
    largest = sorted(compare(*sides).regions, key=lambda region: -region.rows)
    return tuple(replace(region, region=rank) for rank, region in enumerate(largest, 1))


def _edits(evidence: UpdateEvidence, regions: dict[int, Ints]) -> tuple[CaseEdit, ...]:
    if evidence.edits is None:
        return ()
    edits, reasons = [], list(REASONS)
    sides = {
        "added": (evidence.new, evidence.edits[ADDED], evidence.answers),
        "removed": (evidence.old, evidence.edits[REMOVED], evidence.seen["served"]),
    }
    for change, (model, why, answers) in sides.items():
        influences = _influences(model, evidence, answers, regions)
        slots = np.flatnonzero(why >= 0)
        for slot, case in zip(slots, model.cases_in(slots), strict=True):
            own = influences.get(int(slot), Counter())
            region = own.most_common(1)[0][0] if own else None
            case = case._replace(reason=reasons[why[slot]])
            edits.append(CaseEdit(change, case, float(own.total()), region))
    return tuple(sorted(edits, key=lambda edit: (-edit.influence, -edit.case.row)))


def _influences(
    model: Snapshot, evidence: UpdateEvidence, answers: Ints, regions: dict[int, Ints]
) -> dict[int, Any]:
    """For each slot and region: its case's share of the votes that gave the model's answers."""
    influences: dict[int, Any] = {}
    numbers = evidence.seen["row"].copy()
    for region, rows in regions.items():
        for at in rows:
            one = slice(at, at + 1)
            _, slots, shares = model.voters(np.asarray(evidence.rows.values[one]), numbers[one])
            deciding = model.arrays.labels[slots] == answers[at]
            for slot, share in zip(
                slots[deciding].tolist(), shares[deciding].tolist(), strict=True
            ):
                influences.setdefault(slot, Counter())[region] += share
    return influences
