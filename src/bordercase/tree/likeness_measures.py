"""How much a tree's cases look like the rows that they explain, measured on a sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.distance import squared_distances
from bordercase.kernels.search import search
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import SUPPORT
from bordercase.rows.likeness import likeness_kinds
from bordercase.rows.predictions import Columns, Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_positions
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.lookalikes import CaseLooks, has_look
from bordercase.tree.space import LOOK_BLOCK, Space

# The most rows that `evaluate` measures likeness on, and that a build does. Their items are read.
EVALUATED_ROWS, TRAINING_ROWS = 10_000, 1200
# A build measures on at most one of so many rows, since `fit` has the others to aim at.
HELD_OUT_ONE_IN = 5
# The rows that tell how near a near case is.
RADIUS_ROWS = 1000
# The most rows of a class that a case is ranked among.
PEERS = 500
# Squared distances that differ by less than this are equal.
TIE = 1e-5
NO_POSITIONS = np.empty(0, int)

Figures = dict[str, float | int | None]


class Seen(NamedTuple):
    """Rows or cases as the measures need them."""

    points: Floats  # how they look
    matched: Floats  # the points by which the tree chooses supports and rivals
    predicted: Ints
    runner_up: Ints
    margin: Floats

    def at(self, rows: Array | slice) -> "Seen":
        return Seen._make(each[rows] for each in self)


def evaluated_rows(tree: CaseTree, source: RowSource, seed: int) -> Ints:
    """Positions in random order. Some more are drawn than are measured, to be the random cases."""
    if not _has_looks(source.schema):
        return NO_POSITIONS
    return _draw(source, EVALUATED_ROWS + len(tree), seed)


def held_out_rows(source: RowSource, budget: int, seed: int) -> Ints:
    """The same for training rows that `fit` must not aim at, or it would flatter even noise."""
    if not _has_looks(source.schema):
        return NO_POSITIONS
    return _draw(source, min(TRAINING_ROWS + budget, len(source) // HELD_OUT_ONE_IN), seed)


def _has_looks(rows: Schema) -> bool:
    return bool(rows.item_kinds or rows.feature_count)


def measure_likeness(tree: CaseTree, source: RowSource, positions: Ints) -> dict[str, Figures]:
    """For the tree and each baseline. Nothing where rows and cases share no item or features."""
    space = replace(tree.space, fields=tree.fields)
    basis = _shared_basis(space, tree.cases.schema, source.schema)
    if basis is None or not len(positions):
        return {}
    if basis == "features":
        space.features(source[:0])  # refuses another embedding than the cases have

    def describe(rows: Predictions) -> Columns:
        return _seen(space, rows, basis)._asdict()

    blocks = list(source.fetch(positions, describe, LOOK_BLOCK, "Measuring likeness"))
    drawn = Seen._make(np.concatenate([each[name] for each in blocks]) for name in Seen._fields)
    rows, cases = (
        each.at(has_look(each.points, basis)) for each in (drawn, _seen(space, tree.cases, basis))
    )
    figures = {"tree": _figures(rows, cases)}

    # The rows are in random order, so the first ones are a random choice.
    half = rows.at(slice(len(rows.points) // 2))
    surest = np.lexsort((-half.margin, half.predicted))
    surest = surest[np.unique(half.predicted[surest], return_index=True)[1]]
    random = half.at(slice(len(tree)))
    figures["most_confident"] = _figures(rows.at(slice(len(half.points), None)), half.at(surest))
    figures["random"] = _figures(rows.at(slice(len(random.points), None)), random)
    return figures


def support_distances(tree: CaseTree, source: RowSource, basis: str, seed: int) -> Floats:
    """For a sample of the rows that have such an item, how far their most alike case is."""
    space, flat = tree.space, CaseLooks.of(tree.space, tree.cases, basis).flat

    def describe(rows: Predictions) -> Columns:
        points = space.looks(rows, basis)
        away = search(flat, points, top_two(rows.decided)).distances[SUPPORT]
        return {"away": np.where(has_look(points, basis), away, np.inf)}

    positions = _draw(source, RADIUS_ROWS, seed)
    blocks = source.fetch(positions, describe, LOOK_BLOCK, "Measuring likeness")
    return np.concatenate([each["away"] for each in blocks])


def _draw(source: RowSource, most: int, seed: int) -> Ints:
    """By keys of its own, so that the rows are not those that `fit` draws first."""
    return draw_positions(source, most, seed + 3)


def _shared_basis(space: Space, cases: Schema, rows: Schema) -> str | None:
    """What the tree compares by if the rows have it, else any other item that both have."""
    bases = (space.compared_by, *likeness_kinds(cases), *["fields"] * bool(space.fields))
    return next((each for each in bases if space.has(rows, each) and space.has(cases, each)), None)


def _seen(space: Space, rows: Predictions, basis: str) -> Seen:
    points = space.looks(rows, basis)
    matched = points if space.name == "likeness" else space.points(rows)
    return Seen(points, matched, *top_two(rows.decided))


def _figures(rows: Seen, cases: Seen) -> Figures:
    if not (len(rows.points) and len(cases.points)):
        return {}
    blocks = np.array_split(rows.points, len(rows.points) // LOOK_BLOCK + 1)
    nearest = np.concatenate(
        [squared_distances(each, cases.points).argmin(axis=1) for each in blocks]
    )
    ranks: list[list[Array]] = [[], []]
    for own in np.unique(cases.predicted):
        members, peers = cases.at(cases.predicted == own), np.flatnonzero(rows.predicted == own)
        for role, wanted in enumerate((rows.predicted, rows.runner_up)):
            at = np.flatnonzero(wanted == own)
            shown = squared_distances(rows.matched[at], members.matched).argmin(axis=1)
            away = np.square(rows.points[at] - members.points[shown]).sum(axis=1)
            ranks[role].append(_ranks(rows.points, at, peers[:PEERS], away))
    support, rival = (np.concatenate([np.empty(0), *each]) for each in ranks)
    return {
        "likeness_rows": len(rows.points),
        "agreement_by_likeness": float(np.mean(cases.predicted[nearest] == rows.predicted)),
        "guessing": float(np.bincount(rows.predicted).max() / len(rows.points)),
        "support_rank": float(support.mean()) if len(support) else None,
        "rival_rank": float(rival.mean()) if len(rival) else None,
    }


def _ranks(points: Floats, at: Ints, peers: Ints, away: Array) -> Array:
    """For each row `at`, the share of its peers that are nearer than `away`. A tie counts half.

    A row is not its own peer, and one without any other is left out.
    """
    others, apart = (
        at[:, None] != peers,
        squared_distances(points[at], points[peers]) - away[:, None],
    )
    nearer = ((others & (apart < -TIE)).sum(axis=1) + (others & (apart < TIE)).sum(axis=1)) / 2
    counts = others.sum(axis=1)
    return np.asarray(nearer[counts > 0] / counts[counts > 0])
