"""Which edit of a patch fixed or broke each row.

In a small model one case answers a row. So a row that changes class does so because its new case
was added, or else because its old one was removed, or else because the features were reweighed.
Each row has one cause, and the edits' counts add up to the update's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from bordercase.stream.learner.edits import REASONS
from bordercase.stream.monitor.update_details import (
    ADDED,
    REMOVED,
    CaseEdit,
    UpdateEvidence,
    WitnessRow,
    witness_rows,
)


class Reweighing(NamedTuple):
    """The edit that takes over the candidate's weights and scales.

    Attributes:
        fixed: The rows that it fixed.
        broken: The rows that it broke.
    """

    fixed: tuple[WitnessRow, ...]
    broken: tuple[WitnessRow, ...]


class PatchAccount(NamedTuple):
    edits: tuple[CaseEdit, ...]  # those that fixed and broke most rows first
    reweighing: Reweighing | None
    fixed: tuple[WitnessRow, ...]  # all of them, the latest first
    broken: tuple[WitnessRow, ...]


def account_of(evidence: UpdateEvidence, labelled: int, regions: Mapping[int, int]) -> PatchAccount:
    """The last `labelled` rows count as fixed or broken. `regions` is by a row's place."""
    assert evidence.edits is not None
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

    edits, reasons = [], list(REASONS)
    for side, change, model in (ADDED, "added", evidence.new), (REMOVED, "removed", evidence.old):
        slots = np.flatnonzero(evidence.edits[side] >= 0)
        for slot, case in zip(slots.tolist(), model.cases_in(slots), strict=True):
            places, why = caused[side, slot], reasons[evidence.edits[side, slot]]
            [(region, _)] = Counter([rows[at].region for at in places] or [None]).most_common(1)
            case = case._replace(reason=why)
            rows_of_edit = *outcomes(places), handed_over[side, slot]
            edits.append(CaseEdit(change, case, float(len(places)), region, *rows_of_edit))
    edits.sort(
        key=lambda edit: (-len(edit.fixed + edit.broken), -edit.handed_over, -edit.influence)
    )
    reweighing = Reweighing(*outcomes(caused[None])) if evidence.reweighed else None
    return PatchAccount(tuple(edits), reweighing, *outcomes(list(rows)))


def _causes(evidence: UpdateEvidence, at: int) -> Iterator[tuple[int, int]]:
    """The side and the slot of each edit that had a part in a row's change, an addition first."""
    assert evidence.edits is not None
    row = np.asarray(evidence.rows.values[at : at + 1])
    for side, model in (ADDED, evidence.new), (REMOVED, evidence.old):
        for slot in model.voters(row)[1].tolist():
            if evidence.edits[side, slot] >= 0:
                yield side, slot
