"""What each added or removed case did to the recent rows.

In a small model one case answers a row. So a row that changes class does so because its new case
was added, or else because its old one was removed, or else because the features were reweighed.
Each row has one cause, and the edits' counts add up to the update's. In a copy of the candidate
many cases vote, and an edit has only its share of those votes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.stream.learner.case_base import Snapshot
from bordercase.stream.learner.edits import ADDED, REASONS, REMOVED
from bordercase.stream.learner.vote import Case
from bordercase.stream.monitor.update_evidence import (
    RowChanges,
    UpdateEvidence,
    WitnessRow,
    witness_rows,
)

CHANGES = {ADDED: "added", REMOVED: "removed"}


class CaseEdit(NamedTuple):
    """A case that was added or removed.

    Attributes:
        change: "added" or "removed".
        case: The case.
        influence: Its share of the deciding votes, summed over the recent rows that changed.
        region: The number of the region where most of that was.
        fixed: The rows that this edit fixed. Only a patch can tell.
        broken: The rows that it broke, likewise.
    """

    change: str
    case: Case
    influence: float
    region: int | None
    fixed: tuple[WitnessRow, ...] = ()
    broken: tuple[WitnessRow, ...] = ()
    handed_over: int = 0  # a removed case's rows that count as fixed by an added one


class Reweighing(NamedTuple):
    """The edit that takes over the candidate's weights and scales.

    Attributes:
        fixed: The rows that it fixed.
        broken: The rows that it broke.
    """

    fixed: tuple[WitnessRow, ...]
    broken: tuple[WitnessRow, ...]


class EditEffects(NamedTuple):
    edits: tuple[CaseEdit, ...] = ()  # those that matter most first
    fixed: tuple[WitnessRow, ...] = ()  # of a patch all, the latest first; else a few a region
    broken: tuple[WitnessRow, ...] = ()
    reweighing: Reweighing | None = None


def effects_of_patch(
    evidence: UpdateEvidence, labelled: int, regions: Mapping[int, int]
) -> EditEffects:
    """The last `labelled` rows count as fixed or broken. `regions` is by a row's place."""
    seen = evidence.seen
    changed = np.flatnonzero(seen["served"] != evidence.answers)[::-1]
    rows = dict(zip(changed.tolist(), witness_rows(evidence, changed, regions), strict=True))
    counted = {at: row for at, row in rows.items() if at >= len(seen) - labelled}
    caused = defaultdict[tuple[int, int] | None, list[int]](list)
    handed_over = Counter[tuple[int, int]]()
    for at, row in rows.items():
        cause, *others = [*_causes(evidence, at), None]
        caused[cause].append(at)
        handed_over.update(filter(None, others if at in counted and row.new == row.label else ()))

    def outcomes(places: list[int]) -> tuple[tuple[WitnessRow, ...], tuple[WitnessRow, ...]]:
        own = [counted[at] for at in places if at in counted]
        return tuple(r for r in own if r.new == r.label), tuple(r for r in own if r.old == r.label)

    edits = []
    for side, slot, case in _edited_cases(evidence):
        places = caused[side, slot]
        [(region, _)] = Counter([rows[at].region for at in places] or [None]).most_common(1)
        effects = *outcomes(places), handed_over[side, slot]
        edits.append(CaseEdit(CHANGES[side], case, float(len(places)), region, *effects))
    edits.sort(key=lambda e: (-len(e.fixed + e.broken), -e.handed_over, -e.influence))
    reweighing = Reweighing(*outcomes(caused[None])) if evidence.reweighed else None
    return EditEffects(tuple(edits), *outcomes(list(rows)), reweighing)


def effects_of_copy(evidence: UpdateEvidence, changes: RowChanges) -> EditEffects:
    place_of = {number: at for at, number in enumerate(evidence.seen["row"].tolist())}
    found: dict[str, list[int]] = {"fixed": [], "broken": []}
    for witness in (witness for region in changes.regions for witness in region.witnesses):
        if witness.outcome in found and changes.evident[place_of[witness.id]]:
            found[witness.outcome].append(place_of[witness.id])
    fixed, broken = (
        tuple(witness_rows(evidence, np.array(places, int), changes.region_by_place))
        for places in found.values()
    )
    if evidence.edits is None:
        return EditEffects((), fixed, broken)
    influences = {
        ADDED: _influences(evidence.new, evidence, evidence.answers, changes.places),
        REMOVED: _influences(evidence.old, evidence, evidence.seen["served"], changes.places),
    }
    edits = []
    for side, slot, case in _edited_cases(evidence):
        own = influences[side][slot]
        region = own.most_common(1)[0][0] if own else None
        edits.append(CaseEdit(CHANGES[side], case, float(own.total()), region))
    edits.sort(key=lambda edit: (-edit.influence, -edit.case.row))
    return EditEffects(tuple(edits), fixed, broken)


def _edited_cases(evidence: UpdateEvidence) -> Iterator[tuple[int, int, Case]]:
    """The side, the slot and the case of each edit, with its reason. Additions come first."""
    assert evidence.edits is not None
    reasons = list(REASONS)
    for side, model in (ADDED, evidence.new), (REMOVED, evidence.old):
        slots = np.flatnonzero(evidence.edits[side] >= 0)
        for slot, case in zip(slots.tolist(), model.cases_in(slots), strict=True):
            yield side, slot, case._replace(reason=reasons[evidence.edits[side, slot]])


def _causes(evidence: UpdateEvidence, at: int) -> Iterator[tuple[int, int]]:
    """The side and the slot of each edit that had a part in a row's change, an addition first."""
    assert evidence.edits is not None
    row = np.asarray(evidence.rows.values[at : at + 1])
    for side, model in (ADDED, evidence.new), (REMOVED, evidence.old):
        for slot in model.voters(row)[1].tolist():
            if evidence.edits[side, slot] >= 0:
                yield side, slot


def _influences(
    model: Snapshot, evidence: UpdateEvidence, answers: Ints, regions: dict[int, Ints]
) -> dict[int, Any]:
    """For each slot and region: its case's share of the votes that gave the model's answers."""
    influences = defaultdict[int, Any](Counter)
    numbers = evidence.seen["row"].copy()
    for region, rows in regions.items():
        for at in rows:
            one = slice(at, at + 1)
            _, slots, shares = model.voters(np.asarray(evidence.rows.values[one]), numbers[one])
            deciding = model.arrays.labels[slots] == answers[at]
            slots, shares = slots[deciding], shares[deciding]
            for slot, share in zip(slots.tolist(), shares.tolist(), strict=True):
                influences[slot][region] += share
    return influences
