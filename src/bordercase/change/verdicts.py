"""The verdicts: whether the whole, or a part of the changed rows, is clearly better or worse."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.change.evidence import Evidence
from bordercase.change.significance import ALPHA, holm_correction
from bordercase.change.transitions import Transitions

BETTER, WORSE, MIXED = "better", "worse", "mixed"
UNCLEAR, UNLABELLED = "no clear change", "unlabelled"


class Segment(NamedTuple):
    """The rows that went from one class to another, or one `part` of them."""

    old: int
    new: int
    rows: Ints
    part: int | None = None


class Judgement(NamedTuple):
    """Whether some rows are better or worse off under the new model.

    Attributes:
        fixed: The rows that only the new model gets right. None without labels.
        broken: The rows that only the old model gets right. None without labels.
        p_value: Of the sign test on those two counts, weighted by any costs and units.
        verdict: "worse", "better", "no clear change" or "unlabelled".
        churn: Whether its rows only traded places with as many that went the other way.
    """

    fixed: int | None = None
    broken: int | None = None
    p_value: float | None = None
    verdict: str = UNLABELLED
    churn: bool = False


def overall_verdict(whole: str, parts: Iterable[str]) -> str:
    """A part that is clearly worse is never outweighed by the rest."""
    if WORSE in parts:
        return MIXED if whole == BETTER else WORSE
    return whole


def judge_whole(segments: list[Segment], transitions: Transitions, evidence: Evidence) -> Judgement:
    if not transitions.labelled:
        return Judgement()
    [p_value], [loss], _ = evidence.changes.test(evidence.costs)
    tallies = [_tally(segment, transitions, evidence) for segment in segments]
    fixed, broken, cost = np.sum([(0, 0, 0), *tallies], axis=0)
    verdict = _verdict(p_value, loss, cost, evidence)
    return Judgement(int(fixed), int(broken), float(p_value), verdict)


def judge_segments(
    segments: list[Segment], transitions: Transitions, evidence: Evidence
) -> list[tuple[Segment, Judgement]]:
    """A test for each, corrected for their number. Churn is no clear change.

    Two equally good models trade rows at every boundary. Where one class is the commoner, that
    breaks rows on the way out of it and fixes as many on the way back.
    """
    if not (transitions.labelled and segments):
        return [(segment, Judgement()) for segment in segments]
    changes = evidence.changes
    sets = np.empty(len(changes.positions), np.int32)
    for number, segment in enumerate(segments):
        sets[changes.find(segment.rows)] = number
    tests = changes.tests(sets, changes.losses(evidence.costs), len(segments))
    p_values = holm_correction(tests.p_values)
    significant, judged = int(np.count_nonzero(p_values < ALPHA)), []
    for segment, p_value, loss in zip(segments, p_values.tolist(), tests.loss, strict=True):
        fixed, broken, cost = _tally(segment, transitions, evidence)
        verdict = _verdict(p_value, loss, cost, evidence)
        classes = segment[:2] if verdict == WORSE else (segment.new, segment.old)
        churn = verdict != UNCLEAR and _exchange_p_value(evidence, *classes) * significant >= ALPHA
        verdict = UNCLEAR if churn else verdict
        judged.append((segment, Judgement(fixed, broken, p_value, verdict, churn)))
    return judged


def merge_hidden_harm(
    whole: list[Segment], split: list[Segment], transitions: Transitions, evidence: Evidence
) -> list[Segment]:
    """The `split` segments; but one stays whole if it is worse and none of its parts would be."""
    if len(whole) == len(split):
        return whole

    def worse(segments: list[Segment]) -> set[tuple[int, int]]:
        judged = judge_segments(segments, transitions, evidence)
        return {segment[:2] for segment, judgement in judged if judgement.verdict == WORSE}

    hidden = worse(whole) - worse(split)
    return [s for s in whole if s[:2] in hidden] + [s for s in split if s[:2] not in hidden]


def _tally(
    segment: Segment, transitions: Transitions, evidence: Evidence
) -> tuple[int, int, float]:
    """Its fixed rows, its broken rows, and their net cost. Every copy of a row counts."""
    labels = transitions.labels[segment.rows]
    fixed, broken = (int(np.count_nonzero(labels == own)) for own in (segment.new, segment.old))
    return fixed, broken, broken * evidence.costs[segment.old] - fixed * evidence.costs[segment.new]


def _verdict(p_value: float, tested_loss: float, cost: float, evidence: Evidence) -> str:
    if p_value >= ALPHA or abs(cost) <= evidence.negligible or cost * tested_loss <= 0:
        return UNCLEAR
    return WORSE if cost > 0 else BETTER


def _exchange_p_value(evidence: Evidence, label: int, other: int) -> float:
    """The p-value of the rows of a label that were lost to another class, or regained from it."""
    changes = evidence.changes
    own = changes.select(
        (changes.labels == label) & ((changes.old == other) | (changes.new == other))
    )
    return float(own.test(evidence.costs).p_values[0])
