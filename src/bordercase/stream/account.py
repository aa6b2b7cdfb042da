"""What an update changed: its regions, their witnesses, and the cases that did it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.change.comparison import compare
from bordercase.change.regions import Region
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name
from bordercase.schema.scores import ScoreScale
from bordercase.stream.cases import Snapshot
from bordercase.stream.kernels.edits import REASONS
from bordercase.stream.pairs import Encoded, Given
from bordercase.stream.shapes import frame_of, is_id, plain_fields, rows_of, title_of
from bordercase.stream.vote import Case

NO_ANSWER = "(no answer)"
GONE, CAME = range(2)


@dataclass(frozen=True, eq=False)
class Evidence:
    """What an update keeps so that it can be explained later."""

    old: Any
    new: Any
    classes: tuple[Name, ...]
    rows: Encoded | Given  # the recent ones
    seen: Array  # their numbers, labels and old classes
    answers: Ints  # their new classes, each without the vote of the row itself
    edits: Ints | None  # by slot, the reason for which a case is GONE, or CAME; else -1

    @property
    def reasons(self) -> list[int]:
        """The cases for each reason; all -1 for a model without cases."""
        if self.edits is None:
            return [-1] * len(REASONS)
        return list(np.bincount(self.edits[self.edits >= 0], minlength=len(REASONS)).tolist())


class Witness(NamedTuple):
    """A recent row that one of the two models gets right and the other wrong."""

    id: Name
    row: int
    label: Name
    old: Name | None
    new: Name | None
    region: int
    fields: dict[Any, Any]

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"fields": {title_of(name): v for name, v in self.fields.items()}}


class Edit(NamedTuple):
    """A case that was added or removed."""

    change: str
    case: Case
    influence: float  # its share of the deciding votes, summed over the recent rows that changed
    region: int | None  # where most of that was


class Account(NamedTuple):
    regions: tuple[Region, ...]  # the largest first
    fixed: tuple[Witness, ...]
    broken: tuple[Witness, ...]
    edits: tuple[Edit, ...]  # the most influential first


def account_of(evidence: Evidence, since: int) -> Account:
    """Labels count from row `since`: before it, they may be those of a concept that is past."""
    seen, answers = evidence.seen, evidence.answers
    # A row that the new model holds as a case may vote itself into another class. It counts as it
    # would without that vote, but it makes no witness, since nobody could see that for themselves.
    evident, columns = np.ones(len(seen), bool), evidence.rows.columns()
    if isinstance(evidence.rows, Encoded):
        evident = evidence.new.codes_for(evidence.rows.values) == answers
        columns = evidence.new.by_weight(columns)
    order = np.lexsort((-seen["row"], ~evident))
    regions = _regions(evidence, order, since)
    rows = rows_of(columns, len(seen))
    found: dict[str, list[Witness]] = {"fixed": [], "broken": []}
    for region in regions:
        for witness in region.witnesses:
            at = order[witness.new.position]
            if witness.outcome in found and evident[at]:
                own_id, fields = plain_fields(rows[at])
                codes = seen["label"][at], seen["served"][at], answers[at]
                names = [None if code < 0 else evidence.classes[code] for code in codes]
                ids = witness.id if own_id is None else own_id, witness.id
                found[witness.outcome].append(Witness._make([*ids, *names, region.region, fields]))
    edits = _edits(evidence, {region.region: order[region.positions] for region in regions})
    return Account(regions, tuple(found["fixed"]), tuple(found["broken"]), edits)


def _regions(evidence: Evidence, order: Ints, since: int) -> tuple[Region, ...]:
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
        "items": frame_of(columns)[order] if columns else None,
    }
    sides = (
        Predictions(np.float32(codes[:, None] == used), classes, **known).with_schema(
            scale=ScoreScale("classes")
        )
        for codes in (seen["served"], answers)
    )
    largest = sorted(compare(*sides).regions, key=lambda region: -region.rows)
    return tuple(replace(region, region=rank) for rank, region in enumerate(largest, 1))


def _edits(evidence: Evidence, regions: dict[int, Ints]) -> tuple[Edit, ...]:
    if evidence.edits is None:
        return ()
    edits, reasons = [], list(REASONS)
    sides = {
        "added": (evidence.new, evidence.edits[CAME], evidence.answers),
        "removed": (evidence.old, evidence.edits[GONE], evidence.seen["served"]),
    }
    for change, (model, why, answers) in sides.items():
        pull = _pull(model, evidence, answers, regions)
        slots = np.flatnonzero(why >= 0)
        for slot, case in zip(slots, model.cases_in(slots), strict=True):
            own = pull.get(int(slot), Counter())
            region = own.most_common(1)[0][0] if own else None
            case = case._replace(reason=reasons[why[slot]])
            edits.append(Edit(change, case, float(own.total()), region))
    return tuple(sorted(edits, key=lambda edit: (-edit.influence, -edit.case.row)))


def _pull(
    model: Snapshot, evidence: Evidence, answers: Ints, regions: dict[int, Ints]
) -> dict[int, Any]:
    """For each slot and region: its case's share of the votes that gave the model's answers."""
    pull: dict[int, Any] = {}
    for region, rows in regions.items():
        for at in rows:
            slots, shares = model.voters(evidence.rows.values[at], evidence.seen["row"][at])
            deciding = model.base.labels[slots] == answers[at]
            for slot, share in zip(
                slots[deciding].tolist(), shares[deciding].tolist(), strict=True
            ):
                pull.setdefault(slot, Counter())[region] += share
    return pull
