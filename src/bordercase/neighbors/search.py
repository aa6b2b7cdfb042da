"""For each row: its support, its rival, and the case where its descent ends."""

from collections.abc import Callable

import numpy as np

from bordercase.data.arrays import Floats
from bordercase.neighbors.blocks import search_in_blocks
from bordercase.neighbors.coarse import Coarse
from bordercase.neighbors.flat import FlatTree, Found
from bordercase.neighbors.fork import Fork
from bordercase.neighbors.peaks import search_by_peaks
from bordercase.neighbors.sifting import search_by_sifting
from bordercase.neighbors.top_two import TopTwo

WAYS: dict[type, Callable[..., None]] = {Fork: search_by_peaks, Coarse: search_by_sifting}


def search(tree: FlatTree, points: Floats, top: TopTwo, into: Found | None = None) -> Found:
    """The tree alone decides the way, so that a row's result is the same in any chunk."""
    found = Found.room(len(points)) if into is None else into
    way = WAYS.get(type(tree.shortcut), search_in_blocks)
    way(tree, np.ascontiguousarray(points), top, found)
    return found
