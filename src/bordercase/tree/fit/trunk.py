"""A typical case of each of many classes, chosen so that a row's first step is to its own class.

A row is nearest to the case c with the highest 2 row.c - |c|^2. So the root's children must be
equally long: one that is shorter by d draws the rows of all classes whose top score is under d / 2.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.tree.fit.candidates import Candidates

# Squared lengths within this of each other count as equal where a row is cheaper, or disclosed.
ALIKE = 0.01
# The squared lengths that are tried as the common one.
LEVELS = np.linspace(0, 1, 501)
# The share of a class's rows that miss it when its typical case is not a child of the root.
STRAYING = 0.5


class Anchors(NamedTuple):
    """A family's typical cases, one for each class."""

    rows: Ints  # among its candidates
    on_trunk: int  # the first so many are the root or its children; the others are too short


def choose_anchors(families: list[Candidates], tops: Array) -> list[Anchors]:
    """`tops` are the top scores of a sample of rows."""
    gaps = (
        np.abs(squares[:, None] - LEVELS).min(axis=0)
        for candidates in families
        for _, squares in _typical(candidates)
    )
    level = LEVELS[np.argmin(sum(gaps))]
    chosen = [_nearest_to(level, candidates) for candidates in families]
    allowed = _most_shortfall(np.concatenate([shortfalls for _, shortfalls in chosen]), tops)
    anchors = []
    for rows, shortfalls in chosen:  # two stay, so that the others have one to hang from
        short = shortfalls > max(allowed, np.sort(shortfalls)[:2][-1])
        anchors.append(Anchors(rows[np.argsort(short, kind="stable")], int((~short).sum())))
    return anchors


def _typical(candidates: Candidates) -> Iterator[tuple[Ints, Array]]:
    """For each class, its typical rows and their squared lengths."""
    for own in np.flatnonzero(candidates.typical):
        rows = candidates.starts[own] + np.arange(candidates.typical[own])
        yield rows, np.square(candidates.points[rows]).sum(axis=1)


def _nearest_to(level: float, candidates: Candidates) -> tuple[Ints, Array]:
    """For each class, the typical row of about this squared length, and how far it falls short."""
    chosen, shortfalls = [], []
    for rows, squares in _typical(candidates):
        gaps = np.abs(squares - level)
        best = np.lexsort((gaps, candidates.prices[rows], gaps > gaps.min() + ALIKE))[0]
        chosen.append(rows[best])
        shortfalls.append(level - squares[best])
    return np.array(chosen), np.array(shortfalls)


def _most_shortfall(shortfalls: Array, tops: Array) -> float:
    """The shortest leave the trunk, while they draw more rows of other classes than they lose."""
    ordered = np.sort(shortfalls)[::-1]
    drawn = np.searchsorted(np.sort(tops), ordered / 2) / len(tops)
    lost = STRAYING * np.arange(len(ordered)) / len(ordered)
    return float(ordered[np.argmin(drawn + lost)])
