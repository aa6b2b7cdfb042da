"""The boundary between two classes, as pairs that face each other across it.

Two cases are neighbours if the model scores them alike, and weighs the one's class as the other's
second choice. An edge of the tree is no sign of that: the root has one to every class.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.result import PlottableResult, overruled_notes
from bordercase.rows.hashed_ids import as_handed_over
from bordercase.rows.predictions import Chunk, Predictions, Row
from bordercase.schema.classes import Name
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import lowest_keys
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.differences import FieldDifference, differences

# For each pair that is wanted, this many rows a side are matched. More gives closer pairs, further
# from the boundary.
ROWS_PER_PAIR = 3
# Neighbours' scores are at most this far apart, which one at 99% is from one at 50% against 50%.
# More finds neighbours for more classes, and admits pairs that have less in common.
NEIGHBOUR_DISTANCE = 0.7
# A second choice counts if it has this share of the first one's probability. Below, it is noise.
SECOND_CHOICE = 0.1
USUAL_PAIRS = 10


class BoundaryPair(NamedTuple):
    """Two rows that face each other across a boundary.

    Attributes:
        a: The row of the first class.
        b: The row of the second class.
        distance: How far apart they are.
        fields: The fields in which they differ, most first.
    """

    a: Row
    b: Row
    distance: float
    fields: list[FieldDifference]


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(PlottableResult):
    """Pairs of a row of class `a` and a row of class `b`. No row stands in two of them.

    `source` says what they are: "edges", cases that are neighbours across the boundary, the
    nearest first; the "closest" two cases of classes that have no neighbours; pairs of any "rows",
    in order along the boundary; or "none", where a class has nothing to show.

    Attributes:
        a: The first class.
        b: The second class.
        pairs: The pairs.
        source: "edges", "closest", "rows" or "none".
        rows: The cases or the rows that the pairs were drawn from.
    """

    title = "What separates two classes"
    view = "boundary"

    a: Name
    b: Name
    pairs: tuple[BoundaryPair, ...]
    source: Literal["edges", "closest", "rows", "none"]
    rows: Predictions
    why_none: str = ""

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Iterator[BoundaryPair]:
        return iter(self.pairs)

    @overload
    def __getitem__(self, at: int) -> BoundaryPair: ...
    @overload
    def __getitem__(self, at: slice) -> "Boundary": ...
    def __getitem__(self, at: int | slice) -> "BoundaryPair | Boundary":
        return replace(self, pairs=self.pairs[at]) if isinstance(at, slice) else self.pairs[at]

    @property
    def sentence(self) -> str:
        classes, pairs = f"“{self.a}” and “{self.b}”", counted(len(self), "pair")
        return {
            "edges": f"The tree shows the boundary between {classes} with {pairs} of cases.",
            "closest": f"No pair of cases lies on a boundary between {classes}. "
            "These two are the closest, but they are not neighbours.",
            "rows": f"These rows are the nearest to the boundary between {classes}, in {pairs}. "
            "They were drawn from all the rows given, not only from the tree's cases.",
            "none": f"There is no pair to show between {classes}. {self.why_none}",
        }[self.source]

    @property
    def notes(self) -> list[str]:
        shown = np.unique([row.position for pair in self for row in (pair.a, pair.b)])
        return overruled_notes(self.rows[shown].overruled)

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows]

    def for_others(self) -> Self:
        rows = self.rows if self.source == "rows" else as_handed_over(self.rows)
        pairs = (p._replace(a=rows.row(p.a.position), b=rows.row(p.b.position)) for p in self.pairs)
        return self if rows is self.rows else replace(self, pairs=tuple(pairs), rows=rows)

    def summary(self) -> dict[str, Any]:
        return {
            "a": self.a,
            "b": self.b,
            "source": self.source,
            "pairs": self.to_polars().to_dicts(),
        }

    def to_polars(self) -> pl.DataFrame:
        """A line for each pair: `a_id`, `a_label`, `b_id`, `b_label`, `distance` and `source`."""
        sides: dict[str, pl.Series] = {}
        for name in "ab":
            rows = self.rows.take(np.array([getattr(pair, name).position for pair in self], int))
            sides |= {f"{name}_id": rows.ids, f"{name}_label": rows.label_column}
        lengths = pl.Series([pair.distance for pair in self], dtype=pl.Float64)
        sources = pl.Series([self.source] * len(self), dtype=pl.String)
        return pl.DataFrame(sides | {"distance": lengths, "source": sources})


@dataclass(frozen=True, eq=False)
class CaseBoundaries:
    """Finds the boundaries among a tree's cases. Classes are given by their positions."""

    tree: CaseTree
    # Pairs of cases that stay together while they are neighbours, even if others are nearer.
    partners: Sequence[tuple[int, int]] = ()

    def between(self, a: int, b: int, most: int = USUAL_PAIRS) -> Boundary:
        tree = self.tree
        names, why_none = (tree.classes[a], tree.classes[b]), tree.why_no_case
        if why_none[a] or why_none[b]:
            return Boundary(*names, (), "none", tree.cases, why_none[a] or why_none[b] or "")
        left, right = (np.flatnonzero(tree.flat.classes == c) for c in (a, b))
        apart = _apart(self._views, left, right)
        for pair in self._partners_of.get((a, b), ()):
            apart[left == pair[0], right == pair[1]] = -1
        if (neighbours := self._neighbours(left, right)).any():
            found = _greedy_matching(np.where(neighbours, apart, np.inf), left, right, most)
        else:
            found = _greedy_matching(apart, left, right, 1)
        pairs = sorted(_pairs(tree, tree.cases, tree.flat.points, found), key=lambda p: p.distance)
        return Boundary(
            *names, tuple(pairs), "edges" if neighbours.any() else "closest", tree.cases
        )

    def all(self, closest: bool) -> dict[tuple[int, int], Boundary]:
        """Those that have neighbours; with `closest`, those of all classes that have cases."""
        own = self.tree.flat.classes
        if closest:
            return {p: self.between(*p) for p in combinations(np.unique(own).tolist(), 2)}
        cases, seconds = np.nonzero(self._second_choices)
        weighed = np.unique(np.sort(np.c_[own[cases], seconds], axis=1), axis=0).tolist()
        found = {(a, b): self.between(a, b) for a, b in weighed}
        return {classes: each for classes, each in found.items() if each.source == "edges"}

    def _neighbours(self, left: Ints, right: Ints) -> Mask:
        """For each case on the left, which of those on the right are its neighbours."""
        scores, own, second = self.tree.cases.decided, self.tree.flat.classes, self._second_choices
        torn = second[left, own[right[0]], None] | second[right, own[left[0]]]
        return np.asarray(torn & (distances(scores[left], scores[right]) <= NEIGHBOUR_DISTANCE))

    @cached_property
    def _second_choices(self) -> Mask:
        """Cases x classes: true at a case's runner-up, if the model gives it any weight."""
        scores = self.tree.cases.decided
        top, cases = top_two(scores), np.arange(len(scores))
        first, second = scores[cases, top.predicted], scores[cases, top.runner_up]
        chosen = np.zeros(scores.shape, np.bool_)
        chosen[cases, top.runner_up] = second >= SECOND_CHOICE * first
        return chosen

    @cached_property
    def _partners_of(self) -> dict[tuple[int, int], list[tuple[int, int]]]:
        """By their two classes, in either order."""
        own, by_classes = self.tree.flat.classes.tolist(), defaultdict(list)
        for i, j in (*self.partners, *((j, i) for i, j in self.partners)):
            by_classes[own[i], own[j]].append((i, j))
        return by_classes

    @cached_property
    def _views(self) -> list[Floats]:
        return _views_of(self.tree, self.tree.cases)


def boundary_of_rows(tree: CaseTree, a: int, b: int, source: RowSource, most: int) -> Boundary:
    """The rows nearest to the boundary on either side, whatever their labels, paired up."""

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        proba, top = chunk.rows.decided, top_two(chunk.rows.decided)
        sides = np.select([top.predicted == a, top.predicted == b], [0, 1], 2)
        elsewhere = (top.runner_up != a) & (top.runner_up != b)
        return sides, np.abs(proba[:, a] - proba[:, b]).astype(float) + elsewhere

    sample = lowest_keys(source, draw, np.array([1, 1, 0]) * ROWS_PER_PAIR * most)
    rows, names = source.take(sample.positions), (tree.classes[a], tree.classes[b])
    sides = [np.flatnonzero(sample.strata == side) for side in range(2)]
    for name, side in zip(names, sides, strict=True):
        if not len(side):
            why_none = f"The model calls none of the rows “{name}”."
            return Boundary(*names, (), "none", tree.cases, why_none)
    views, (left, right) = _views_of(tree, rows), sides
    found = _greedy_matching(_apart(views, left, right), left, right, most)
    pairs = _pairs(tree, rows, views[0], _along_the_boundary(views[0], found))
    return Boundary(*names, tuple(pairs), "rows", rows)


def _views_of(tree: CaseTree, rows: Predictions) -> list[Floats]:
    """The rows' points in each space in which a pair should be close, the tree's own first."""
    looks = tree.space.likeness_points(rows) if tree.space.name == "likeness" else None
    return [tree.space.points(rows), *([] if looks is None else [looks])]


def _apart(views: list[Floats], left: Ints, right: Ints) -> Array:
    return np.asarray(sum(distances(points[left], points[right]) for points in views))


def _greedy_matching(apart: Array, left: Ints, right: Ints, most: int) -> Ints:
    """The closest pair, then the closest of those that are left, and so on. It uses `apart` up."""
    pairs: list[tuple[int, int]] = []
    while len(pairs) < most and apart.min() < np.inf:
        i, j = np.unravel_index(apart.argmin(), apart.shape)
        apart[i], apart[:, j] = np.inf, np.inf
        pairs.append((left[i], right[j]))
    return np.array(pairs)


def _along_the_boundary(points: Floats, pairs: Ints) -> Ints:
    """The pairs in order along the line on which their midpoints spread most."""
    pairs = pairs[np.argsort(pairs.sum(axis=1), kind="stable")]
    middles = points[pairs].mean(axis=1, dtype=np.float64)
    direction = np.linalg.svd(middles - middles.mean(axis=0), full_matrices=False)[2][0]
    direction *= np.sign(direction[np.abs(direction).argmax()])
    return pairs[np.argsort(middles @ direction, kind="stable")]


def _pairs(tree: CaseTree, rows: Predictions, points: Floats, at: Ints) -> Iterator[BoundaryPair]:
    for i, j in at:
        a, b, distance = rows.row(i), rows.row(j), np.linalg.norm(points[i] - points[j])
        yield BoundaryPair(a, b, float(distance), differences(tree.fields, a, [b]))
