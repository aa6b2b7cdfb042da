"""The verdicts: whether the whole, or a part of the changed rows, is clearly better or worse."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.change.significance import ALPHA, holm_correction, sign_test
from bordercase.change.transitions import Transitions

BETTER, WORSE, MIXED = "better", "worse", "mixed"
UNCLEAR, UNLABELLED = "no clear change", "unlabelled"


class ChangedRows(NamedTuple):
    """A segment: the rows that went from one class to another, or one `part` of them."""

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


def verdict_of(fixed: int, broken: int, p_value: float, negligible: float) -> str:
    """`negligible` is the net number of rows that is too small to matter."""
    if p_value >= ALPHA or abs(fixed - broken) <= negligible:
        return UNCLEAR
    return BETTER if fixed > broken else WORSE


def overall_verdict(whole: str, parts: list[str]) -> str:
    """A part that is clearly worse is never outweighed by the rest."""
    if WORSE in parts:
        return MIXED if whole == BETTER else WORSE
    return whole


def judge_parts(parts: list[Ints], transitions: Transitions, tolerance: float) -> list[Judgement]:
    """A sign test for each set of rows, corrected for their number."""
    if not (transitions.labelled and parts):
        return [Judgement()] * len(parts)
    counts = [transitions.fixed_and_broken(rows) for rows in parts]
    p_values = holm_correction(sign_test(*np.transpose(counts))).tolist()
    negligible = tolerance * transitions.labelled
    return [
        Judgement(fixed, broken, p, verdict_of(fixed, broken, p, negligible))
        for (fixed, broken), p in zip(counts, p_values, strict=True)
    ]


def judge_segments(
    segments: list[ChangedRows], transitions: Transitions, tolerance: float
) -> list[tuple[ChangedRows, Judgement]]:
    """As `judge_parts`, but churn is no clear change.

    Two equally good models trade rows at every boundary. Where one class is the commoner, that
    breaks rows on the way out of it and fixes as many on the way back.
    """
    judgements = judge_parts([segment.rows for segment in segments], transitions, tolerance)
    judged = list(zip(segments, judgements, strict=True))
    significant = sum(each.p_value is not None and each.p_value < ALPHA for each in judgements)
    # By (class, other class): the rows of the first class that were lost to the other, or regained.
    lost: Counter[tuple[int, int]] = Counter()
    regained: Counter[tuple[int, int]] = Counter()
    for segment, judgement in judged:
        lost[segment.old, segment.new] += judgement.broken or 0
        regained[segment.new, segment.old] += judgement.fixed or 0

    def without_churn(segment: ChangedRows, judgement: Judgement) -> Judgement:
        if judgement.verdict not in (BETTER, WORSE):
            return judgement
        classes = segment[:2] if judgement.verdict == WORSE else (segment.new, segment.old)
        churn = sign_test(regained[classes], lost[classes]) * significant >= ALPHA
        return judgement._replace(verdict=UNCLEAR, churn=True) if churn else judgement

    return [(segment, without_churn(segment, judgement)) for segment, judgement in judged]


def merge_hidden_harm(
    whole: list[ChangedRows], split: list[ChangedRows], transitions: Transitions, tolerance: float
) -> list[ChangedRows]:
    """The `split` segments; but one stays whole if it is worse and none of its parts would be."""
    if len(whole) == len(split):
        return whole

    def worse(segments: list[ChangedRows]) -> set[tuple[int, int]]:
        judged = judge_segments(segments, transitions, tolerance)
        return {segment[:2] for segment, judgement in judged if judgement.verdict == WORSE}

    hidden = worse(whole) - worse(split)
    return [s for s in whole if s[:2] in hidden] + [s for s in split if s[:2] not in hidden]
