"""Supports and rivals by likeness: the cases of a row's top two classes that look most like it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel
from bordercase.kernels.search import flat_classes, search
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import FINAL, SUPPORT, FlatTree, Found
from bordercase.rows.predictions import Predictions
from bordercase.tree.space import LOOK_BLOCK, Space


class CaseLooks(NamedTuple):
    """How a tree's cases look, by one of its space's bases."""

    basis: str
    flat: FlatTree  # of the cases that have such an item
    blind: Mask  # the classes that have cases, but none with such an item

    @staticmethod
    def of(space: Space, cases: Predictions, basis: str) -> "CaseLooks":
        points, classes = space.looks(cases, basis), top_two(cases.decided).predicted
        visible, every = has_look(points, basis), np.arange(len(cases.classes))
        flat = flat_classes(points, classes, len(every), np.flatnonzero(visible))
        return CaseLooks(basis, flat, np.isin(every, np.setdiff1d(classes, classes[visible])))


def has_look(points: Array, basis: str) -> Mask:
    """Zeros stand for a missing item or missing features. Only fields are always there."""
    return np.asarray(points.any(axis=1)) if basis != "fields" else np.full(len(points), True)


def find_lookalikes(
    space: Space,
    cases: Sequence[CaseLooks],
    rows: Predictions,
    top: TopTwo,
    found: Found,
    bases: Array,
) -> None:
    """Replace the supports and rivals that were `found` in scores, for each row that has an item.

    `bases` gets the position in `space.bases` of what each row was compared by.
    """
    by_scores = bases[:] = len(cases)

    def search_block(block: slice) -> None:
        some, own = rows[block], top.select(block)
        for basis, (name, flat, blind) in enumerate(cases):
            if space.has(some.schema, name) and (bases[block] == by_scores).any():
                as_given = name == "features"  # the search scales them, which spares a copy
                points = space.features(some) if as_given else space.looks(some, name)
                alike = search(flat, points, own, unit=as_given)
                # Zeros are exactly 1 away from every case, so only such rows need a second look.
                visible = np.isfinite(away := alike.distances[SUPPORT]) & (np.abs(away - 1) > 1e-4)
                visible[~visible] = has_look(points[~visible], name)
                lines = alike.records, found.records[block]
                _take_over(*lines, visible, blind, own[:2], bases[block], basis)

    size = (
        len(rows) if space.compared_by == "features" and rows.schema.feature_count else LOOK_BLOCK
    )
    blocks = (slice(start, start + size) for start in range(0, len(rows), max(size, 1)))
    list(in_parallel(search_block, blocks))


@kernel
def _take_over(
    alike: Ints,
    records: Ints,
    visible: Mask,
    blind: Mask,
    classes: tuple[Ints, ...],
    bases: Array,
    basis: int,
) -> None:
    """For the rows that this basis serves and no better one did. The descent's columns stay."""
    for i in range(len(records)):
        if bases[i] > basis and visible[i] and not (blind[classes[0][i]] or blind[classes[1][i]]):
            bases[i] = basis
            for role in range(FINAL):  # a record has three cases, and then their distances
                records[i, role], records[i, 3 + role] = alike[i, role], alike[i, 3 + role]
