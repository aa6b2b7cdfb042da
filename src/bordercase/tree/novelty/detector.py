"""The novelty detector: averages of a model's training rows, calibrated on a holdout."""

from dataclasses import dataclass

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FINAL
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty.calibration import Calibration, Nonconformity
from bordercase.tree.novelty.centres import Centres
from bordercase.tree.novelty.nodes import Nodes
from bordercase.tree.novelty.noise import raised
from bordercase.tree.novelty.rounding_detection import (
    EXACT,
    Precision,
    possible_rows,
    precisions_from,
)

# Rows of each class that are averaged: as many as fit in CELLS numbers, within these bounds. More
# make steadier centres, and a slower build.
FEWEST, MOST, CELLS = 100, 6000, 10_000_000


@dataclass(frozen=True, eq=False)
class CalibratedMethod:
    """A method, with the holdout's scores for each precision and each of the method's pools."""

    method: Centres | Nodes
    calibrations: dict[Precision, tuple[Calibration, ...]]  # the finest first

    @staticmethod
    def of(
        method: Centres | Nodes, holdout: Predictions, precisions: tuple[Precision, ...]
    ) -> "CalibratedMethod":
        def step(chunk: Chunk) -> list[Nonconformity]:
            return [method.nonconformity(each.applied(chunk.rows), each) for each in precisions]

        by_precision = zip(*holdout.map_chunks(step, "Calibrating"), strict=True)
        calibrations = {}
        for precision, parts in zip(precisions, by_precision, strict=True):
            scores = np.concatenate([part.scores for part in parts])
            pools = np.concatenate([part.pools for part in parts])
            calibrations[precision] = tuple(
                Calibration.of(raised(scores[pools == pool])) for pool in range(method.pool_count)
            )
        return CalibratedMethod(method, calibrations)

    def p_values(self, rows: Predictions) -> tuple[Array, int]:
        """Each row's p-value, and how many distances they took.

        A row gets the highest p-value of all the precisions that it may have been saved at. The
        true one is among them, so the promise holds; and no row's answer depends on another row.
        """
        own, *coarser = self.calibrations
        rows = rows.replace(labels=None, label_codes=None, keys=range(len(rows)))  # less to take
        p_values, computed = self._at(own, rows)
        if coarser:
            for precision, some in zip(coarser, possible_rows(rows.proba, coarser), strict=True):
                if len(some):
                    others, more = self._at(precision, rows.take(some))
                    p_values[some], computed = np.maximum(p_values[some], others), computed + more
        return p_values, computed

    def _at(self, precision: Precision, rows: Predictions) -> tuple[Array, int]:
        scores, pools, computed = self.method.nonconformity(precision.applied(rows), precision)
        p_values, sizes = np.empty(len(rows)), np.bincount(pools)
        for pool in np.flatnonzero(sizes):
            members = slice(None) if sizes[pool] == len(rows) else pools == pool
            p_values[members] = self.calibrations[precision][pool].p_values(scores[members])
        return p_values, computed


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Both methods of telling novel rows, each calibrated on the holdout."""

    holdout_rows: int
    centres: Centres
    nodes: Nodes
    methods: dict[str, CalibratedMethod]  # by the method's name

    @staticmethod
    def fit(tree: CaseTree, train: RowSource, holdout: Predictions) -> "NoveltyDetector":
        """`holdout` must have passed `checked_holdout`."""
        seed, holdout = tree.origin.seed, tree.space.without_items(holdout)
        shareable = _shareable_by_class(train.mapped(tree.space.without_items), seed + 2)

        def ends(chunk: Chunk) -> Ints:
            return np.asarray(tree.search(chunk.rows).cases[FINAL])

        precisions = precisions_from(holdout.proba)
        features = shareable.features is not None
        for_centres = (EXACT,) if features else precisions
        for_nodes = (EXACT,) if tree.space.name == "features" else precisions
        centres = Centres.fit(shareable, for_centres, seed)
        reached = np.concatenate(list(holdout.map_chunks(ends, "Calibrating")))
        nodes = Nodes.fit(tree, shareable, reached)
        methods = {
            "centres": CalibratedMethod.of(centres, holdout, for_centres),
            "node": CalibratedMethod.of(nodes, holdout, for_nodes),
        }
        return NoveltyDetector(len(holdout), centres, nodes, methods)

    @property
    def tree(self) -> CaseTree:
        return self.nodes.tree

    @property
    def precision(self) -> Precision:
        """The finest at which the centres are used."""
        return next(iter(self.methods["centres"].calibrations))

    def points(self, rows: Predictions) -> Floats:
        """The rows in the space of the centres."""
        return self.centres.points(self.precision.applied(rows), self.precision)


def _shareable_by_class(rows: RowSource, seed: int) -> Predictions:
    classes = len(rows.classes)

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        strata = top_two(chunk.rows.decided).predicted
        if chunk.rows.shareable is not None:
            strata[~chunk.rows.shareable] = classes
        return strata, random_keys(seed, chunk.start, len(strata))

    width = rows.schema.feature_count or classes
    quota = np.clip(CELLS // (classes * width), FEWEST, MOST)
    sample = lowest_keys(rows, draw, np.array([quota] * classes + [0]), LABELS_TOO)
    return rows.take(np.sort(sample.positions))
