"""For each row: its support, its rival, and the case where its descent ends."""

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.blocks import search_in_blocks
from bordercase.kernels.coarse import Coarse
from bordercase.kernels.flat import FlatTree, Found
from bordercase.kernels.peaks import search_by_peaks
from bordercase.kernels.sifting import search_by_sifting
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.unit import at_unit_length


def search(
    tree: FlatTree, points: Array, top: TopTwo, into: Found | None = None, unit: bool = False
) -> Found:
    """With `unit`, the points are brought to unit length first.

    The tree alone decides the way, so that a row's result is the same in any chunk.
    """
    found = Found.room(len(points)) if into is None else into
    if isinstance(tree.shortcut, Coarse):  # it scales a row while that is in the cache
        search_by_sifting(tree, points, top, found, unit)
    else:
        way = search_in_blocks if tree.shortcut is None else search_by_peaks
        way(tree, at_unit_length(points) if unit else np.ascontiguousarray(points), top, found)
    return found
