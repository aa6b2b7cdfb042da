"""Flagged rows in groups of rows that are alike, each beside the cases nearest to it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FINAL, NONE, SUPPORT, Found
from bordercase.rows.predictions import Columns, Predictions, Row, chunk_rows
from bordercase.schema.classes import Name
from bordercase.schema.schema import Schema
from bordercase.sources.fetching import rows_at, taker
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import Describe, RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty import kmeans
from bordercase.tree.novelty.detector import NoveltyDetector, block_rows

# Flagged rows are cut into this many pieces, which are then joined. More find smaller groups.
PIECES, SAMPLE_ROWS = 40, 5000
# Pieces are joined while their rows are nearer to each other than this times the distance
# between neighbouring known classes. More splits fewer new classes, and merges more of them.
REACH = 1.0
# Fewer rows than this are alike by chance.
SMALLEST = 5
# The cases that are shown beside a group, and the most of its rows that choose them.
NEAREST_CASES, CASE_ROWS = 3, 100


@dataclass(frozen=True, eq=False, repr=False)
class NovelGroup:
    """Flagged rows that are alike.

    Attributes:
        number: Its place among the groups, from 1 for the largest.
        positions: The places of its rows among all that were asked about, the most typical first.
        called: The classes that the model gives them, each with its count, the commonest first.
        cases: The cases that most of them are nearest to.
        beyond_chance: Whether false alarms cannot explain it, beside the smaller groups and the
            rest.
    """

    number: int
    rows: RowSource  # all that were asked about
    positions: Ints
    called: list[tuple[Name, int]]
    cases: list[Row]
    beyond_chance: bool

    def __len__(self) -> int:
        return len(self.positions)

    def examples(self, most: int) -> list[Row]:
        """Rows spread evenly from the group's middle to its edge, so that they flatter nothing.

        Args:
            most: The most rows to return.
        """
        return rows_at(self.rows, _evenly_spaced(self.positions, most))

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


class Grouping(NamedTuple):
    """The space in which flagged rows are compared with each other."""

    kind: str  # "scores", or that of a view
    points: Callable[[Predictions], Floats]
    reach: float  # rows are alike if they are about as near as neighbouring known classes


def grouping_for(detector: NoveltyDetector, rows: Schema) -> Grouping | None:
    """By features if there are any, else by scores, else by whatever the rows have."""
    scores = detector.strangeness.scores
    view = next((each for each in detector.strangeness.views if each.is_in(rows)), None)
    if view and (view.kind == "features" or not scores):
        reach = _reach(view.centres.averages, view.centres.classes)
        return Grouping(view.kind, lambda some: view.of(some).points, reach)
    if scores:
        reach = _reach(scores.centre_points(detector.precision), scores.centres.classes)
        return Grouping("scores", lambda some: scores.points(some.proba), reach)
    return None


def find_novel_groups(
    tree: CaseTree, grouping: Grouping, rows: RowSource, flagged: Ints, by_chance: int
) -> tuple[NovelGroup, ...]:
    """The groups among the `flagged` positions. Some rows belong to none.

    There are at most `by_chance` false alarms in all. They are taken to be the rows in no group,
    and then the smallest groups. Those that are left over are beyond chance.
    """
    if len(flagged) < SMALLEST:
        return ()
    lean = keeping(rows, "scores", grouping.kind)
    sample = np.random.default_rng(0).permutation(flagged)[:SAMPLE_ROWS]
    middles, owners = _joined_pieces(grouping.points(lean.take(sample)), grouping.reach)

    def describe(some: Predictions) -> Columns:
        piece, away = kmeans.assign_to_any(middles, grouping.points(some))
        return {
            "group": np.where(away <= grouping.reach, owners[piece], NONE).astype(np.int8),
            "away": away,
            "class": top_two(some.decided).predicted.astype(np.min_scalar_type(-len(some.classes))),
        }

    group, away, classes = describe_rows(lean, flagged, describe, middles.shape[1])
    members, called = [], []
    for owner, size in _commonest(group[group != NONE]):
        if size >= SMALLEST:
            own = group == owner
            members.append(flagged[own][np.argsort(away[own], kind="stable")])
            called.append([(rows.classes[c], count) for c, count in _commonest(classes[own])])
    asked = [_evenly_spaced(each, CASE_ROWS) for each in members]
    take = taker(rows, np.concatenate([flagged[:0], *asked]))
    groups, remaining = [], len(flagged)
    for n, positions in enumerate(members):
        cases = _commonest_cases(tree, _nearest_cases(tree, take(asked[n])))
        groups.append(NovelGroup(n + 1, rows, positions, called[n], cases, remaining > by_chance))
        remaining -= len(positions)
    return tuple(groups)


def _evenly_spaced(positions: Ints, most: int) -> Ints:
    count = min(most, len(positions))
    return np.asarray(positions[np.arange(count) * len(positions) // count])


def describe_rows(rows: RowSource, positions: Ints, describe: Describe, width: int) -> list[Array]:
    """The columns of `describe`, which makes `width` numbers of a row, for these positions."""
    size = min(chunk_rows(rows.schema), block_rows(rows.schema, width))
    blocks = rows.fetch(positions, describe, size, "Grouping")
    return [np.concatenate(each) for each in zip(*(b.values() for b in blocks), strict=True)]


def _nearest_cases(tree: CaseTree, rows: Predictions) -> Ints:
    if tree.space.name == "fields" and not rows.schema.fields:
        return kmeans.assign_to_any(tree.cases.decided, rows.decided).centres
    found = Found.room(len(rows))
    tree.match(rows, top_two(rows.decided), found, np.zeros(len(rows), np.int8))
    cases = found.cases
    return np.asarray(np.where(cases[SUPPORT] == NONE, cases[FINAL], cases[SUPPORT]))


def _commonest_cases(tree: CaseTree, nearest: Ints) -> list[Row]:
    """The commonest of the rows' nearest cases; of different classes, as far as there are any."""
    ranked = np.array([case for case, _ in _commonest(nearest)])
    firsts = np.unique(tree.flat.classes[ranked], return_index=True)[1]
    order = np.argsort(~np.isin(np.arange(len(ranked)), firsts), kind="stable")
    return [tree.cases.row(case) for case in ranked[order[:NEAREST_CASES]]]


def _reach(centres: Floats, classes: Ints) -> float:
    """REACH times the median distance from a class's middle to that of the nearest other."""
    middles = kmeans.means(centres, classes)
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
