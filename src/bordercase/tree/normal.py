"""A tree's summary of what is normal, from a sample of its shareable training rows."""

from dataclasses import replace

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.novelty.normal import Normal
from bordercase.tree.tree import Tree

# Rows of each class that are averaged: as many as fit in CELLS numbers, within these bounds. More
# make steadier centres, and a slower build.
FEWEST, MOST, CELLS = 100, 6000, 10_000_000


def with_normal(tree: Tree, train: RowSource, holdout: Predictions) -> Tree:
    known, seed = tree.known, tree.origin.seed
    sample = _shareable_by_class(train.mapped(known.lean), seed + 2)
    return replace(tree, normal=Normal.learnt(known, sample, known.lean(holdout), seed))


def _shareable_by_class(rows: RowSource, seed: int) -> Predictions:
    classes = len(rows.classes)

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        strata = top_two(chunk.rows.decided).predicted
        if chunk.rows.shareable is not None:
            strata[~chunk.rows.shareable] = classes
        return strata, random_keys(seed, chunk.start, len(strata))

    width = rows.schema.feature_count or classes
    quota = np.clip(CELLS // (classes * width), FEWEST, MOST)
    return rows.take(
        np.sort(lowest_keys(rows, draw, np.array([quota] * classes + [0]), LABELS_TOO).positions)
    )
