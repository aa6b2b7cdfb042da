"""The boundary between two classes, as pairs that face each other across it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, overload

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.formatting import counted
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.result import PlottableResult, overruled_notes
from bordercase.rows.predictions import Chunk, Predictions, Row
from bordercase.schema.classes import Name
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import lowest_keys
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.fields import FieldDifference, differences

# For each pair that is wanted, this many rows a side are matched. More gives closer pairs, further
# from the boundary.
ROWS_PER_PAIR = 3


class BoundaryPair(NamedTuple):
    a: Row
    b: Row
    distance: float
    fields: list[FieldDifference]  # in which the two differ, most first


@dataclass(frozen=True, eq=False, repr=False)
class Boundary(PlottableResult):
    """Pairs of a row of class `a` and a row of class `b`, in order along their boundary.

    `source` says what they are: the tree's "edges"; the "closest" pair of cases, where no edge
    joins the classes; pairs of any "rows"; or "none", where a class has nothing to show.
    """

    title = "What separates two classes"
    view = "boundary"

    a: Name
    b: Name
    pairs: tuple[BoundaryPair, ...]
    source: Literal["edges", "closest", "rows", "none"]
    rows: Predictions  # that the pairs' rows belong to
    why_none: str = ""

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def size(self) -> int:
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
            "edges": f"The tree has {pairs} of cases on the boundary between {classes}.",
            "closest": f"No edge of the tree joins {classes}. These are their closest two cases.",
            "rows": f"These rows lie on the boundary between {classes}, in {pairs}. "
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

    def summary(self) -> dict[str, Any]:
        return {
            "a": self.a,
            "b": self.b,
            "source": self.source,
            "pairs": self.to_polars().to_dicts(),
        }

    def to_polars(self) -> pl.DataFrame:
        sides: dict[str, pl.Series] = {}
        for name in "ab":
            rows = self.rows.take(np.array([getattr(pair, name).position for pair in self], int))
            sides |= {f"{name}_id": rows.ids, f"{name}_label": rows.label_column}
        lengths = pl.Series([pair.distance for pair in self], dtype=pl.Float64)
        sources = pl.Series([self.source] * len(self), dtype=pl.String)
        return pl.DataFrame(sides | {"distance": lengths, "source": sources})


def boundary_of_cases(tree: CaseTree, a: int, b: int) -> Boundary:
    classes, points = tree.flat.classes, tree.flat.points
    names = tree.classes[a], tree.classes[b]
    why_none = tree.why_no_case[a] or tree.why_no_case[b]
    if why_none:
        return Boundary(*names, (), "none", tree.cases, why_none)
    edges = np.array([np.arange(1, len(tree)), tree.parents[1:]]).T
    edges = np.concatenate([edges, edges[:, ::-1]])
    edges = edges[(classes[edges] == (a, b)).all(axis=1)]
    if len(edges):
        pairs = _ordered_pairs(tree, tree.cases, points, edges)
        return Boundary(*names, pairs, "edges", tree.cases)
    return closest_cases(tree, a, b, 1)


def closest_cases(tree: CaseTree, a: int, b: int, most: int) -> Boundary:
    points = tree.flat.points
    left, right = (np.flatnonzero(tree.flat.classes == c) for c in (a, b))
    pairs = _ordered_pairs(tree, tree.cases, points, _greedy_matching(points, left, right, most))
    return Boundary(tree.classes[a], tree.classes[b], pairs, "closest", tree.cases)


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
    points = tree.space.points(rows)
    pairs = _ordered_pairs(tree, rows, points, _greedy_matching(points, sides[0], sides[1], most))
    return Boundary(*names, pairs, "rows", rows)


def _greedy_matching(points: Floats, left: Ints, right: Ints, most: int) -> Ints:
    """The closest pair, then the closest of those that are left, and so on."""
    apart, pairs = distances(points[left], points[right]), []
    for _ in range(min(most, *apart.shape)):
        i, j = np.unravel_index(apart.argmin(), apart.shape)
        apart[i], apart[:, j] = np.inf, np.inf
        pairs.append((left[i], right[j]))
    return np.array(pairs)


def _ordered_pairs(
    tree: CaseTree, rows: Predictions, points: Floats, pairs: Ints
) -> tuple[BoundaryPair, ...]:
    """The pairs in order along the line on which their midpoints spread most."""
    pairs = pairs[np.argsort(pairs.sum(axis=1), kind="stable")]
    middles = points[pairs].mean(axis=1, dtype=np.float64)
    direction = np.linalg.svd(middles - middles.mean(axis=0), full_matrices=False)[2][0]
    direction *= np.sign(direction[np.abs(direction).argmax()])

    def pair(i: int, j: int) -> BoundaryPair:
        a, b, distance = rows.row(i), rows.row(j), np.linalg.norm(points[i] - points[j])
        return BoundaryPair(a, b, float(distance), differences(tree.fields, a, [b]))

    return tuple(pair(i, j) for i, j in pairs[np.argsort(middles @ direction, kind="stable")])
