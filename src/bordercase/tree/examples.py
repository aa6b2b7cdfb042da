"""Where supports and rivals come from: a tree's cases or, for the owner, all the training rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.kernels.distance import squared_distances
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import FINAL, NONE, Found
from bordercase.rows.likeness import likeness_kinds
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import SCORE_RADIUS, CaseTree
from bordercase.tree.lookalikes import has_look
from bordercase.tree.space import Space

# The rows to explain that one pass over the training rows serves, and the training rows that they
# are set against at once. Both bound the memory.
ROWS_PER_PASS, TRAINING_BLOCK = 20_000, 2048


class Examples(NamedTuple):
    """The rows that supports and rivals are positions in."""

    rows: Predictions
    bases: tuple[str, ...]  # what a row may be compared with them by, the best first
    radii: Floats  # for each basis, the distance within which an example is near
    why_none: list[str | None]  # for each class that has no example, a sentence on why

    @staticmethod
    def of(tree: CaseTree) -> "Examples":
        return Examples(tree.cases, tree.space.bases, np.array(tree.radii), tree.why_no_case)


class Nearest(NamedTuple):
    """Among some training rows. The first two have a line for the supports, and one for rivals."""

    positions: Ints
    distances: Floats
    class_sizes: Ints


def examples_among(
    tree: CaseTree, training: RowSource, rows: Predictions, top: TopTwo, found: Found, bases: Array
) -> Examples:
    """Replace each row's support and rival with the most alike training rows of their classes."""
    space = _shared_space(tree, training.schema, rows.schema)
    positions, sizes = np.full((FINAL, len(rows)), NONE), np.zeros(len(tree.classes), int)
    waiting, wanted = np.arange(len(rows)), np.array([top.predicted, top.runner_up])
    for basis, name in enumerate(space.bases):
        points_of = partial(_points, space, name)
        for start in range(0, len(waiting), ROWS_PER_PASS):
            at = waiting[start : start + ROWS_PER_PASS]
            points = points_of(rows.take(at))
            nearest = _nearest(training, points_of, name, points, wanted[:, at])
            sizes = nearest.class_sizes
            complete = ((nearest.positions != NONE) | (sizes[wanted[:, at]] == 0)).all(axis=0)
            bases[at] = basis + ~(complete & has_look(points, name))
            positions[:, at], found.distances[:FINAL, at] = nearest.positions, nearest.distances
        waiting = waiting[bases[waiting] > basis]

    distinct = np.unique(positions[positions != NONE])
    found.cases[:FINAL] = np.where(positions == NONE, NONE, np.searchsorted(distinct, positions))
    radii = {"scores": SCORE_RADIUS} | dict(zip(tree.space.bases, tree.radii, strict=True))
    why_none = [
        None if size else f"The model calls none of the training rows “{name}”."
        for name, size in zip(tree.classes, sizes, strict=True)
    ]
    near_within = np.array([radii.get(name, np.inf) for name in space.bases])
    return Examples(training.take(distinct), space.bases, near_within, why_none)


def _shared_space(tree: CaseTree, training: Schema, rows: Schema) -> Space:
    """In likeness and in scores, all that both sides have is used: the owner discloses nothing."""
    space = tree.space
    if not space.descends_in_scores:
        return space
    shared = tuple(kind for kind in likeness_kinds(training) if kind in likeness_kinds(rows))
    if "features" in shared and training.feature_count != rows.feature_count:
        raise InputError(
            f"The training rows have {training.feature_count} features, but the rows to explain "
            f"have {rows.feature_count}. Give both the same embedding."
        )
    space = replace(space, name="likeness", fields=tree.fields)
    by_fields = bool(tree.fields) and space.has(training, "fields") and space.has(rows, "fields")
    return replace(space, alike_by=shared or ("fields",) * by_fields)


def _points(space: Space, basis: str, rows: Predictions) -> Floats:
    return space.looks(rows, basis) if basis in space.alike_by else space.points(rows)


def _nearest(
    training: RowSource,
    points_of: Callable[[Predictions], Floats],
    basis: str,
    points: Floats,
    wanted: Ints,
) -> Nearest:
    """One pass. `wanted` has the class of each point's support, and that of its rival."""
    count = len(training.classes)

    def nothing() -> Nearest:
        far = np.full(wanted.shape, np.inf, np.float32)
        return Nearest(np.full(wanted.shape, NONE), far, np.zeros(count, int))

    def step(chunk: Chunk) -> Nearest:
        best, classes = nothing(), top_two(chunk.rows.decided).predicted
        for own in np.intersect1d(classes, wanted):
            members, (roles, asking) = np.flatnonzero(classes == own), np.nonzero(wanted == own)
            for at in np.array_split(members, len(members) // TRAINING_BLOCK + 1):
                others = points_of(chunk.rows.take(at))
                if (visible := has_look(others, basis)).any():
                    chosen, away = _nearest_of(points[asking], others[visible])
                    _keep_nearer(best, (roles, asking), chunk.start + at[visible][chosen], away)
        return best._replace(class_sizes=np.bincount(classes, minlength=count))

    best, every = nothing(), tuple(np.indices(wanted.shape).reshape(2, -1))
    for part in training.map_chunks(step, "Searching the training rows", ("id", "label")):
        _keep_nearer(best, every, part.positions.ravel(), part.distances.ravel())
        best.class_sizes[:] += part.class_sizes
    return best


def _nearest_of(points: Floats, others: Floats) -> tuple[Ints, Floats]:
    """It is found in 64 bits, so that rounding does not hide an equal row."""
    chosen = squared_distances(points, others.astype(np.float64)).argmin(axis=1)
    return chosen, np.linalg.norm(points - others[chosen], axis=1)


def _keep_nearer(best: Nearest, at: tuple[Ints, ...], positions: Ints, distances: Floats) -> None:
    """Of two that are equally near, the earlier row stays."""
    nearer = distances < best.distances[at]
    where = tuple(each[nearer] for each in at)
    best.positions[where], best.distances[where] = positions[nearer], distances[nearer]
