"""Which groups of changed rows are clearly better or worse."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.change import evidence
from bordercase.change.evidence import LEVEL, UNCLEAR, UNLABELLED, WORSE
from bordercase.change.flows import BROKEN, FIXED, Flows


class Group(NamedTuple):
    """Rows that went from one class to another: all of them, or one `part`."""

    old: int
    new: int
    rows: Ints
    part: int | None = None


class Judgement(NamedTuple):
    fixed: int | None = None
    broken: int | None = None
    p_value: float | None = None
    verdict: str = UNLABELLED
    churn: bool = False  # its rows only traded places with as many that went the other way


def judge(groups: list[Group], flows: Flows, tolerance: float) -> list[Judgement]:
    labelled = flows.labelled
    if not (labelled and groups):
        return [Judgement()] * len(groups)
    outcomes = (flows.outcomes(group.rows) for group in groups)
    counts = np.array(
        [[np.count_nonzero(own == kind) for kind in (BROKEN, FIXED)] for own in outcomes]
    )
    p_values = evidence.corrected(evidence.sign_test(counts[:, FIXED], counts[:, BROKEN]))
    totals: Counter[tuple[int, int, int]] = Counter()
    for group, own in zip(groups, counts, strict=True):
        totals.update({(group.old, group.new, kind): own[kind] for kind in (BROKEN, FIXED)})

    def is_churn(group: Group, lost: bool) -> bool:
        """Two equally good models trade rows at every boundary. Where one class is the commoner,
        that breaks rows on the way out of it and fixes as many on the way back."""
        kind, mirror = (BROKEN, FIXED) if lost else (FIXED, BROKEN)
        there, back = totals[group.old, group.new, kind], totals[group.new, group.old, mirror]
        return bool(
            evidence.sign_test(*np.array([there, back])) * (p_values < LEVEL).sum() >= LEVEL
        )

    judgements = []
    for group, (broken, fixed), p in zip(groups, counts.tolist(), p_values.tolist(), strict=True):
        verdict = evidence.judged(fixed, broken, p, tolerance * labelled)
        churn = verdict != UNCLEAR and is_churn(group, broken > fixed)
        judgements.append(Judgement(fixed, broken, p, UNCLEAR if churn else verdict, churn))
    return judgements


def without_hiding(
    whole: list[Group], split: list[Group], flows: Flows, tolerance: float
) -> list[Group]:
    """The `split` groups; but a flow stays whole if it is worse and none of its parts would be."""
    if len(whole) == len(split):
        return whole
    as_whole, as_split = (
        {
            group[:2]
            for group, each in zip(groups, judge(groups, flows, tolerance), strict=True)
            if each.verdict == WORSE
        }
        for groups in (whole, split)
    )
    hidden = as_whole - as_split
    return [g for g in whole if g[:2] in hidden] + [g for g in split if g[:2] not in hidden]
