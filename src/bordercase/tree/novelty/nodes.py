"""The paper's method: a row is compared with the rows whose descent ends at the same case.

Each row becomes a distribution over that case, its parent and its children, by the softmax of the
negative distances. The paper compares it with each training row's; here with their average, so that
the tree need hold none of them.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.base.arrays import Floats, Ints, members_of
from bordercase.kernels.distance import distances
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FINAL, FlatTree
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty.calibration import TAIL_ROWS, Measured, Nonconformity
from bordercase.tree.novelty.kmeans import FEWEST_ROWS, distinct
from bordercase.tree.novelty.noise import noisy_means, seeded_by
from bordercase.tree.novelty.strangeness import shareable_by_class
from bordercase.tree.shape import path_to


@dataclass(frozen=True, eq=False)
class Nodes:
    tree: CaseTree
    averages: dict[int, Floats]  # by case; one that too few rows reach stands for itself
    sizes: Ints  # for each case, roughly the distinct rows behind its average, or 0
    pools: Ints  # of each case

    width = 0  # `measure` keeps no coordinates

    @staticmethod
    def fit(tree: CaseTree, train: RowSource, holdout: Predictions) -> "Nodes":
        """From shareable training rows, and the cases where the holdout's descents end."""

        def ends(chunk: Chunk) -> Ints:
            return np.asarray(tree.search(tree.space.lean(chunk.rows)).cases[FINAL])

        reached = np.concatenate(list(holdout.map_chunks(ends, "Calibrating")))
        rows = shareable_by_class(train.mapped(tree.space.lean), tree.space.width, tree.origin.seed)
        points, found = tree.space.points(rows), tree.search(rows)
        kept, random = distinct(points), seeded_by(points, tree.flat.points)
        averages, sizes = {}, np.zeros(len(tree.cases), np.int64)
        for case, members in members_of(found.cases[FINAL][kept]):
            if len(members) >= FEWEST_ROWS:
                shares = _shares(tree.flat, case, points[kept[members]])
                even = np.float32(1 / shares.shape[1])  # it says nothing, so it needs no noise
                alike = np.ones(len(shares), int)  # one cluster, in a class of one fold
                [offset], [sizes[case]] = noisy_means(shares - even, alike, alike, random)
                averages[case] = even + offset
        return Nodes(tree, averages, sizes, _pooled(tree.flat.parents, reached))

    @property
    def pool_count(self) -> int:
        return int(self.pools.max()) + 1

    @property
    def uses(self) -> tuple[str, ...]:
        return ("scores" if self.tree.space.descends_in_scores else self.tree.space.name,)

    def measure(self, rows: Predictions) -> Measured:
        return Measured(self.tree.space.lean(rows), None, lambda some, *_: self.nonconformity(some))

    def nonconformity(self, rows: Predictions) -> Nonconformity:
        flat, points, found = self.tree.flat, self.tree.space.points(rows), self.tree.search(rows)
        scores, computed = np.empty(len(rows), np.float32), 0
        for case, members in members_of(found.cases[FINAL]):
            shares = _shares(flat, case, points[members])
            itself = flat.points[[case], : points.shape[1]]
            usual = self.averages[case] if self.sizes[case] else _shares(flat, case, itself)[0]
            scores[members] = np.linalg.norm(shares - usual, axis=1)
            computed += len(members) * (_descent_length(flat, case) + len(usual) + 1)
        pools = self.pools[found.cases[FINAL]]
        return Nonconformity(scores, pools, top_two(rows.decided)[:2], computed)


def neighbourhood(parents: Ints, case: int) -> Ints:
    """A case, its parent and its children, in the tree's order."""
    cases = np.arange(len(parents))
    return np.flatnonzero((cases == case) | (cases == parents[case]) | (parents == case))


def _shares(tree: FlatTree, case: int, points: Floats) -> Floats:
    """For each point, the softmax of its negative distances to the case's neighbourhood."""
    away = distances(points, tree.points[neighbourhood(tree.parents, case)])
    odds = np.exp(away.min(axis=1, keepdims=True) - away)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _descent_length(tree: FlatTree, case: int) -> int:
    """The distances that a descent to this case takes: to the root, and each step's children."""
    steps = path_to(tree.parents, case)
    return 1 + sum(int(np.count_nonzero(tree.parents == step)) for step in steps)


def _pooled(parents: Ints, ends: Ints) -> Ints:
    """Each case's pool. One that few holdout rows reach joins its parent's.

    A pool is large enough to flag a row at any rate that the whole holdout allows.
    """
    reached = np.bincount(ends, minlength=len(parents))
    enough, heads = len(ends) / TAIL_ROWS, np.arange(len(parents))
    for case in range(len(parents) - 1, 0, -1):  # children come after their parents
        if reached[case] < enough:
            reached[parents[case]] += reached[case]
    if reached[0] < enough:
        heads[0] = np.flatnonzero(reached >= enough)[0]
    for case in range(1, len(parents)):
        if reached[case] < enough:
            heads[case] = heads[parents[case]]
    return np.unique(heads, return_inverse=True)[1]
