"""How well each candidate would cover its class, as a facility location problem.

A class has targets: rows that will be shown one of its cases, and values that its cases should
have. Each candidate has a cost for each target of its class, and a target adds its cheapest case to
the loss. A row's cost is the candidate's rank: the share of the class that looks more like the row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.distance import distances, padded
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import StratifiedSample, lowest_keys, random_keys
from bordercase.tree.fit.agreement import PROBES, Probes, probes_of
from bordercase.tree.fit.common_values import CommonValues
from bordercase.tree.fit.pool import Pool
from bordercase.tree.lookalikes import has_look
from bordercase.tree.space import WITH_LOOKS, Space

# What the mean rank of the supports, and that of the rivals, count for in the loss. More makes the
# cases look more like their rows, and puts them further from the boundaries.
SUPPORT_WEIGHT, RIVAL_WEIGHT = 28.0, 4.0
# The rows of a class that are targets: this many in all, within these bounds for each class.
# More finds more typical cases, and opens more image files.
TARGETS, TARGETS_PER_CLASS = 10_000, (40, 200)
FEWEST_TARGETS = 1500


class Coverage(NamedTuple):
    """A line for each candidate. There are no columns where there is nothing to cover or see."""

    costs: Floats  # for the targets of its class
    looks: Floats  # padded, and scaled so that two random candidates are about 1 apart
    probes: Probes

    def of(self, rows: Ints) -> "Coverage":
        """For these candidates. NONE stands for one that covers nothing and pulls on nothing."""

        def lines(table: Floats) -> Floats:
            chosen = table[rows]
            chosen[rows == NONE] = 0
            return chosen

        pulling = self.probes._replace(pulls=lines(self.probes.pulls))
        return Coverage(lines(self.costs), lines(self.looks), pulling)


class Originals(NamedTuple):
    """All the training rows, with their items."""

    rows: RowSource
    held_out: Ints  # positions of those that are no targets, and that the tree is measured on


class Targets(NamedTuple):
    """The rows that need a support, and those that need a rival. Their strata are those classes."""

    supports: StratifiedSample
    rivals: StratifiedSample


def looked_at(class_count: int) -> int:
    """The rows of each class that are targets for its supports."""
    return int(np.clip(TARGETS // class_count, *TARGETS_PER_CLASS))


def draw_targets(
    source: RowSource, space: Space, all_classes: int, held_out: Ints, seed: int
) -> Targets:
    """They are drawn by the keys that candidates are, so that most items are read once for both."""
    count = len(source.classes)

    def of_role(name: str, needed: bool) -> StratifiedSample:
        def draw(chunk: Chunk) -> tuple[Ints, Array]:
            wanted = getattr(top_two(chunk.rows.decided), name)
            wanted[np.isin(chunk.start + np.arange(len(wanted)), held_out)] = count
            return wanted, random_keys(seed, chunk.start, len(wanted))

        if not needed:
            return StratifiedSample(*np.empty((3, 0), int))
        quota = max(looked_at(all_classes), FEWEST_TARGETS // all_classes)
        return lowest_keys(source, draw, np.array([quota] * count + [0]), LABELS_TOO)

    return Targets(
        of_role("predicted", space.name in WITH_LOOKS),
        of_role("runner_up", space.name == "likeness"),
    )


def looks_at(source: RowSource, space: Space, positions: Ints) -> Callable[[Ints], Floats]:
    """Reads the items at these positions. The result gives the points of any rows among them."""
    if space.name not in WITH_LOOKS:
        return lambda some: np.empty((len(some), 0), np.float32)
    distinct = np.unique(positions)
    points = padded(space.looks_at(source, distinct, space.compared_by))
    return lambda some: points[np.searchsorted(distinct, some)]


def coverage_of(
    pool: Pool,
    targets: Targets,
    values: CommonValues,
    looks_of: Callable[[Ints], Floats],
    space: Space,
    budget: int,
) -> Coverage:
    looks, supports = looks_of(pool.positions), targets.supports
    every = np.arange(0, len(supports.positions), len(supports.positions) // PROBES + 1)
    seen = looks_of(supports.positions[every])
    every, seen = every[visible := has_look(seen, space.compared_by)], seen[visible]
    probes = probes_of(looks, seen, supports.strata[every], supports.weights[every], budget)
    costs = [values.costs(pool.rows)]
    if space.name == "likeness":
        for sample, weight in zip(targets, (SUPPORT_WEIGHT, RIVAL_WEIGHT), strict=True):
            costs.append(weight * _rank_costs(pool, looks, sample, looks_of))
        looks = looks / max(np.sqrt(2 * looks.var(axis=0).sum()), 1e-6)
    else:  # the points in which rows descend hold their fields already
        looks = np.empty((len(looks), 0), np.float32)
    return Coverage(padded(np.hstack(costs)), looks, probes)


def _rank_costs(
    pool: Pool, looks: Floats, targets: StratifiedSample, looks_of: Callable[[Ints], Floats]
) -> Floats:
    """Each candidate's rank for each target of its class, times that target's share of all."""
    # Halfway to equal shares for the classes, so that a rare one keeps a say.
    shares = targets.weights / np.sqrt(targets.sizes[targets.strata])
    costs = np.zeros((len(looks), np.bincount(targets.strata).max()), np.float32)

    def rank(wanted: int) -> None:
        own, wanting = np.flatnonzero(pool.classes == wanted), targets.strata == wanted
        seen = looks_of(targets.positions[wanting])
        weights = shares[wanting] / shares.sum() * seen.any(axis=1)
        costs[own, : len(seen)] = _ranks(distances(looks[own], seen), pool.weights[own]) * weights

    list(in_parallel(rank, np.intersect1d(targets.strata, pool.classes)))
    return costs


def _ranks(apart: Floats, weights: Array) -> Array:
    """For each candidate and target, the share of the candidates' weight that is nearer to it."""
    order = np.argsort(apart, axis=0, kind="stable")
    shares = weights[order] / weights.sum()
    ranks = np.empty(apart.shape)
    np.put_along_axis(ranks, order, shares.cumsum(axis=0) - shares / 2, axis=0)
    return ranks
