"""What is normal for a model: averages of its training rows, and the scores of a holdout."""

from dataclasses import dataclass

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.tree_arrays import FINAL
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.tree.novelty.calibration import Calibration
from bordercase.tree.novelty.centres import Centres
from bordercase.tree.novelty.known import Known, Strangeness
from bordercase.tree.novelty.nodes import Nodes
from bordercase.tree.novelty.origins import possible
from bordercase.tree.novelty.precision import EXACT, Precision, precisions_from


@dataclass(frozen=True, eq=False)
class Gauge:
    """A method, with the holdout's scores for each precision and each of the method's pools."""

    method: Centres | Nodes
    calibrations: dict[Precision, tuple[Calibration, ...]]  # the finest first

    @staticmethod
    def calibrated(
        method: Centres | Nodes, holdout: Predictions, precisions: tuple[Precision, ...]
    ) -> "Gauge":
        def step(chunk: Chunk) -> list[Strangeness]:
            return [method.strangeness(each.applied(chunk.rows), each) for each in precisions]

        by_precision = zip(*holdout.map_chunks(step, "Calibrating"), strict=True)
        calibrations = {}
        for precision, parts in zip(precisions, by_precision, strict=True):
            scores = np.concatenate([part.scores for part in parts])
            pools = np.concatenate([part.pools for part in parts])
            calibrations[precision] = tuple(
                Calibration.of(scores[pools == pool]) for pool in range(method.pool_count)
            )
        return Gauge(method, calibrations)

    def p_values(self, rows: Predictions) -> tuple[Array, int]:
        """Each row's p-value, and how many distances they took.

        A row gets the highest p-value of all the precisions that it may have been saved at. The
        true one is among them, so the promise holds; and no row's answer depends on another row.
        """
        own, *coarser = self.calibrations
        rows = rows.replace(labels=None, label_codes=None, keys=range(len(rows)))  # less to take
        p_values, computed = self._at(own, rows)
        if coarser:
            for precision, some in zip(coarser, possible(rows.proba, coarser), strict=True):
                if len(some):
                    others, more = self._at(precision, rows.take(some))
                    p_values[some], computed = np.maximum(p_values[some], others), computed + more
        return p_values, computed

    def _at(self, precision: Precision, rows: Predictions) -> tuple[Array, int]:
        scores, pools, computed = self.method.strangeness(precision.applied(rows), precision)
        p_values, sizes = np.empty(len(rows)), np.bincount(pools)
        for pool in np.flatnonzero(sizes):
            members = slice(None) if sizes[pool] == len(rows) else pools == pool
            p_values[members] = self.calibrations[precision][pool].p_values(scores[members])
        return p_values, computed


@dataclass(frozen=True, eq=False)
class Normal:
    holdout_rows: int
    centres: Centres
    nodes: Nodes
    gauges: dict[str, Gauge]  # by the method's name

    @staticmethod
    def learnt(known: Known, shareable: Predictions, holdout: Predictions, seed: int) -> "Normal":
        """From a sample of the shareable training rows, and a holdout that has been checked."""

        def ends(chunk: Chunk) -> Ints:
            return np.asarray(known.search(chunk.rows)[1].cases[FINAL])

        precisions = precisions_from(holdout.proba)
        features = shareable.features is not None
        for_centres = (EXACT,) if features else precisions
        for_nodes = (EXACT,) if known.space.name == "features" else precisions
        centres = Centres.learnt(shareable, for_centres, seed)
        reached = np.concatenate(list(holdout.map_chunks(ends, "Calibrating")))
        nodes = Nodes.learnt(known, shareable, reached)
        gauges = {
            "centres": Gauge.calibrated(centres, holdout, for_centres),
            "node": Gauge.calibrated(nodes, holdout, for_nodes),
        }
        return Normal(len(holdout), centres, nodes, gauges)

    @property
    def known(self) -> Known:
        return self.nodes.known

    @property
    def precision(self) -> Precision:
        """The finest at which the centres are used."""
        return next(iter(self.gauges["centres"].calibrations))

    def points(self, rows: Predictions) -> Floats:
        """The rows in the space of the centres."""
        return self.centres.points(self.precision.applied(rows), self.precision)
