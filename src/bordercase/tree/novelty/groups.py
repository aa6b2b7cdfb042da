"""Flagged rows in groups of rows that are alike, each beside the cases nearest to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FINAL, NONE, SUPPORT
from bordercase.rows.predictions import Columns, Predictions, Row, chunk_rows
from bordercase.schema.classes import Name
from bordercase.sources.fetching import rows_at
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty import kmeans
from bordercase.tree.novelty.detector import NoveltyDetector

# Flagged rows are cut into this many pieces, which are then joined. More find smaller groups.
PIECES, SAMPLE_ROWS = 40, 5000
# Pieces are joined while their rows are nearer to each other than this times the distance
# between neighbouring known classes. More splits fewer new classes, and merges more of them.
REACH = 1.0
# Fewer rows than this are alike by chance.
SMALLEST = 5
NEAREST_CASES = 3


@dataclass(frozen=True, eq=False, repr=False)
class NovelGroup:
    """Flagged rows that are alike."""

    number: int  # from 1, the largest first
    rows: RowSource  # all that were asked about
    positions: Ints  # of its own among them, the most typical first
    called: list[tuple[Name, int]]  # what the model takes them for, the commonest first
    cases: list[Row]  # those that most of them are nearest to
    beyond_chance: bool  # it has more rows than all the false alarms together could explain

    def __len__(self) -> int:
        return len(self.positions)

    def examples(self, most: int) -> list[Row]:
        """Rows spread evenly from the group's middle to its edge, so that they flatter nothing."""
        count = min(most, len(self))
        return rows_at(self.rows, self.positions[np.arange(count) * len(self) // count])

    def summary(self) -> dict[str, Any]:
        return {
            "group": self.number,
            "rows": len(self),
            "beyond_chance": self.beyond_chance,
            "called": [{"class": name, "rows": count} for name, count in self.called],
            "nearest_cases": [case.id for case in self.cases],
        }

    def __repr__(self) -> str:
        return f"NovelGroup({self.number}, rows={len(self)}, beyond_chance={self.beyond_chance})"


def grouped(
    detector: NoveltyDetector, rows: RowSource, flagged: Ints, by_chance: int
) -> tuple[NovelGroup, ...]:
    """The groups among the `flagged` positions. Some rows belong to none."""
    if len(flagged) < SMALLEST:
        return ()
    reach, lean = _reach(detector), rows.mapped(detector.tree.space.without_items)
    sample = np.random.default_rng(0).permutation(flagged)[:SAMPLE_ROWS]
    middles, owners = _joined_pieces(detector.points(lean.take(sample)), reach)

    def describe(some: Predictions) -> Columns:
        piece, away = kmeans.assign_to_any(middles, detector.points(some))
        cases = detector.tree.search(some).cases
        return {
            "group": np.where(away <= reach, owners[piece], NONE).astype(np.int8),
            "away": away,
            "class": top_two(some.decided).predicted.astype(np.min_scalar_type(-len(some.classes))),
            "case": np.where(cases[SUPPORT] == NONE, cases[FINAL], cases[SUPPORT]),
        }

    size = chunk_rows(lean.schema)
    found = [np.empty(len(flagged), each.dtype) for each in describe(lean[:0]).values()]
    for n, block in enumerate(lean.fetch(flagged, describe, size, "Grouping")):
        for column, values in zip(found, block.values(), strict=True):
            column[n * size : (n + 1) * size] = values
    group, away, classes, nearest = found
    groups: list[NovelGroup] = []
    for owner, size in _commonest(group[group != NONE]):
        if size >= SMALLEST:
            own = group == owner
            positions = flagged[own][np.argsort(away[own], kind="stable")]
            called = [(rows.classes[c], count) for c, count in _commonest(classes[own])]
            cases = _cases_for(detector.tree, nearest[own])
            groups.append(
                NovelGroup(len(groups) + 1, rows, positions, called, cases, size > by_chance)
            )
    return tuple(groups)


def _cases_for(tree: CaseTree, nearest: Ints) -> list[Row]:
    """The commonest of the rows' nearest cases; of different classes, as far as there are any."""
    ranked = np.array([case for case, _ in _commonest(nearest)])
    firsts = np.unique(tree.flat.classes[ranked], return_index=True)[1]
    order = np.argsort(~np.isin(np.arange(len(ranked)), firsts), kind="stable")
    return [tree.cases.row(case) for case in ranked[order[:NEAREST_CASES]]]


def _reach(detector: NoveltyDetector) -> float:
    """Rows are alike if they are about as near to each other as neighbouring known classes."""
    centres = detector.centres
    middles = kmeans.means(centres.as_points(detector.precision), centres.classes)
    if len(middles) < 2:
        return REACH / 2  # the points are of length 1
    between = np.sort(distances(middles, middles), axis=1)[:, 1]
    return REACH * float(np.median(between))


def _joined_pieces(points: Floats, reach: float) -> tuple[Floats, Ints]:
    """The middles of small clusters, and the group of each: average linkage, weighted by size."""
    quota = np.array([min(PIECES, len(points))])
    pieces = kmeans.k_means(points, np.zeros(len(points), np.int32), quota, 1, seed=0)
    middles, sizes = kmeans.means(points, pieces), np.bincount(pieces).astype(float)
    apart, owners = distances(middles, middles).astype(float), np.arange(len(middles))
    np.fill_diagonal(apart, np.inf)
    while apart.min() <= reach:
        kept, gone = np.unravel_index(apart.argmin(), apart.shape)
        pair = [kept, gone]
        apart[kept] = apart[:, kept] = np.average(apart[pair], axis=0, weights=sizes[pair])
        apart[gone] = apart[:, gone] = np.inf
        sizes[kept] += sizes[gone]
        owners[owners == gone] = kept
    return middles, owners


def _commonest(values: Ints) -> list[tuple[int, int]]:
    found, counts = np.unique(values, return_counts=True)
    return sorted(zip(found.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1])
