"""The novelty detector: averages of a model's training rows, calibrated on a holdout."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError, one_of
from bordercase.base.formatting import listed
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.novelty.calibration import (
    Calibration,
    CalibrationTable,
    Measured,
    Nonconformity,
    in_first_pool,
    stored_scores,
)
from bordercase.tree.novelty.class_fairness import (
    SCORES_MARGIN,
    class_shares,
    fit_allowances,
    subtract_allowances,
)
from bordercase.tree.novelty.nodes import Nodes
from bordercase.tree.novelty.rounding_detection import (
    EXACT,
    Precision,
    likeliest_levels,
    possible_levels,
    precisions_from,
    rounded_rows,
)
from bordercase.tree.novelty.strangeness import Strangeness

# A p-value up to this, or up to the false-alarm rate, is the highest of all the precisions that the
# row may have been saved at. Others are that of the likeliest. More makes rounded rows slower.
RECHECKED = 0.03
# Scores and coordinates that are measured at once. More take more memory, and fewer more calls.
BLOCK_CELLS = 1 << 20


class PValues(NamedTuple):
    """The p-values of some rows, and what the result counts of them."""

    p_values: Array
    class_counts: Ints
    without_items: int  # rows that lack an item which the method reads
    distances: int  # how many were computed


@dataclass(frozen=True, eq=False)
class CalibratedMethod:
    """A method, with the holdout's scores for each precision and each of the method's pools."""

    method: Strangeness | Nodes
    calibrations: dict[Precision, tuple[Calibration, ...]]  # the finest first
    allowances: Floats | None = None  # precisions x classes
    fallback: "CalibratedMethod | None" = None  # for rows that lack an item

    @staticmethod
    def of(
        method: Strangeness | Nodes,
        holdout: Predictions,
        precisions: tuple[Precision, ...],
        left_over: Mask | None = None,
    ) -> "CalibratedMethod":
        """A fallback is told the rows `left_over` for it, which may be stranger than the rest."""
        complete, at_each = _holdout_scores(method, holdout, precisions)
        covered = (np.zeros(len(holdout), bool) if left_over is None else left_over)[complete]
        calibrations, allowances = {}, []
        for precision, found in zip(precisions, at_each, strict=True):
            scores, (pools, own, other) = found[0], found[1:].astype(int)
            if isinstance(method, Strangeness):
                margin, counted = 0 if method.views else SCORES_MARGIN, in_first_pool(pools)
                allowance, scores = fit_allowances(
                    scores, (own, other), counted, len(holdout.classes), margin
                )
                allowances.append(allowance)
            calibrations[precision] = tuple(
                Calibration.of(stored_scores(scores[pools == pool], covered[pools == pool]))
                for pool in range(method.pool_count)
            )
        fallback = None
        if isinstance(method, Strangeness) and (bare := method.without_items()):
            fallback = CalibratedMethod.of(bare, holdout, precisions, ~complete)
        table = np.array(allowances) if allowances else None
        return CalibratedMethod(method, calibrations, table, fallback)

    def judge(self, rows: Predictions, rechecked: float) -> PValues:
        """No row's answer depends on another row."""
        parts = [self._judge_block(block, rechecked) for block in _blocks(rows, self.method.width)]
        if len(parts) == 1:
            return parts[0]
        p_values, counts, lacking, computed = zip(*parts, strict=True)
        return PValues(
            np.concatenate(p_values), np.sum(counts, axis=0), sum(lacking), sum(computed)
        )

    def _judge_block(self, rows: Predictions, rechecked: float) -> PValues:
        """A row that might be flagged gets its highest p-value of all its possible precisions.

        The true one is among them, so the promise holds.
        """
        measured, precisions = self.method.measure(rows), tuple(self.calibrations)
        first = likeliest_levels(rows.proba, precisions)
        p_values, found = self._p_values_at(measured, None, first)
        computed, low = found.distances, np.flatnonzero(p_values <= rechecked)
        again, levels = possible_levels(rows.proba, low, first, precisions)
        if len(again):
            others, more = self._p_values_at(measured, again, levels)
            np.maximum.at(p_values, again, others)
            computed += more.distances
        lacking = low[:0] if measured.complete is None else np.flatnonzero(~measured.complete)
        if len(lacking):
            p_values[lacking] = 1
            if self.fallback:
                bare = self.fallback.judge(rows.take(lacking), rechecked)
                p_values[lacking], computed = bare.p_values, computed + bare.distances
        counts = np.bincount(found.classes[0], minlength=len(rows.classes))
        return PValues(p_values, counts, len(lacking), computed)

    def _p_values_at(
        self, measured: Measured, positions: Ints | None, levels: Ints
    ) -> tuple[Array, Nonconformity]:
        found = _scored(measured, tuple(self.calibrations), positions, levels)
        if self.allowances is not None:
            subtract_allowances(self.allowances, levels, found.classes, found.scores)
        lines = levels * np.int32(self.method.pool_count) + found.pools
        return self._table.p_values(found.scores, lines), found

    @cached_property
    def _table(self) -> CalibrationTable:
        return CalibrationTable.of([each for pools in self.calibrations.values() for each in pools])


def _holdout_scores(
    method: Strangeness | Nodes, holdout: Predictions, precisions: tuple[Precision, ...]
) -> tuple[Mask, Iterator[Array]]:
    """The rows that the method can judge; and at each precision their scores, pools and classes."""

    def of_block(rows: Predictions) -> list[Array]:
        measured = method.measure(rows)
        complete = np.ones(len(rows), bool) if measured.complete is None else measured.complete
        kept, parts = np.flatnonzero(complete), [complete]
        for level in range(len(precisions)):
            found = _scored(measured, precisions, kept, np.full(len(kept), level, np.int32))
            parts.append(np.array([found.scores, found.pools, *found.classes], np.float32))
        return parts

    def step(chunk: Chunk) -> list[list[Array]]:
        return [of_block(block) for block in _blocks(chunk.rows, method.width)]

    blocks = [block for part in holdout.map_chunks(step, "Calibrating") for block in part]
    joined = map(np.hstack, zip(*blocks, strict=True))
    return next(joined), joined


def _scored(
    measured: Measured, precisions: tuple[Precision, ...], positions: Ints | None, levels: Ints
) -> Nonconformity:
    """The rows at `positions`, or all of them, each rounded to the precision at its level."""
    rows = measured.rows if positions is None else measured.rows.take(positions)
    positions = np.arange(len(rows)) if positions is None else positions
    return measured.score(rounded_rows(rows, precisions, levels), positions, levels)


def block_rows(schema: Schema, width: int) -> int:
    """The rows that are measured at once, if each has `width` coordinates beside its scores."""
    return max(1, BLOCK_CELLS // (len(schema.classes) + width))


def _blocks(rows: Predictions, width: int) -> Iterator[Predictions]:
    size = block_rows(rows.schema, width)
    for start in range(0, len(rows), size):
        yield rows if len(rows) <= size else rows[start : start + size]


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Both methods of telling novel rows, each calibrated on the holdout."""

    holdout_rows: int
    strangeness: Strangeness
    nodes: Nodes
    methods: dict[str, CalibratedMethod]  # by the method's name
    class_shares: Floats  # in the holdout
    rechecked: float = RECHECKED

    @staticmethod
    def fit(tree: CaseTree, train: RowSource, holdout: Predictions) -> "NoveltyDetector":
        """`holdout` must have passed `checked_holdout`."""
        precisions, count = precisions_from(holdout.proba), len(tree.classes)
        for_centres = precisions if count > 2 else (EXACT,)
        for_nodes = (EXACT,) if tree.space.name == "features" else precisions
        strangeness = Strangeness.fit(train, holdout, for_centres, tree.origin.seed)
        nodes = Nodes.fit(tree, train, holdout)
        methods = {
            "centres": CalibratedMethod.of(strangeness, holdout, for_centres),
            "node": CalibratedMethod.of(nodes, holdout, for_nodes),
        }
        classes = top_two(holdout.decided).predicted
        shares = class_shares(classes, count, np.sort(holdout.proba[:, 0]))
        return NoveltyDetector(len(holdout), strangeness, nodes, methods, shares)

    @property
    def tree(self) -> CaseTree:
        return self.nodes.tree

    @property
    def precision(self) -> Precision:
        """The finest at which the centres are used."""
        return next(iter(self.methods["centres"].calibrations))

    def method_for(self, name: str, rows: Schema) -> CalibratedMethod:
        """The method of this name, as far as such rows allow it."""
        calibrated = self.methods[one_of(name, "method", self.methods)]
        absent = [each for each in self.strangeness.views if not each.is_in(rows)]
        if name == "node" or not absent:
            return calibrated
        view = absent[0]
        if view.kind == "features":
            raise InputError(
                f"The tree tells new rows by {view.width} features, but these rows have "
                f"{rows.feature_count or 'none'}. Give the embedding that it was built with, or "
                "build it from rows without features."
            )
        missing = [each.name for each in view.checks if each.name not in rows.fields]
        if missing and (rows.fields or not calibrated.fallback):
            raise InputError(
                f"The tree tells new rows by their fields, but these lack {listed(missing)}. Give "
                "them as columns of the file, or as a data frame in items=."
            )
        if not calibrated.fallback:
            raise InputError(
                f"The tree tells new rows by their {view.kind}, and these rows have none. With two "
                "classes, the scores alone cannot tell a new kind of row from a close call."
            )
        return calibrated.fallback
