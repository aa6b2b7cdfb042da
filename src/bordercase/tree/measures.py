"""The measures of a tree on some rows: tallied for each chunk, then added up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.search import search
from bordercase.kernels.top_two import CONTESTED, TopTwo
from bordercase.kernels.tree_arrays import FINAL, NONE, SUPPORT, FlatTree

EDGES_AT_ONCE = 500  # bounds the memory that their lengths take


@dataclass(frozen=True)
class Measures:
    """A measure is None where it has no rows to stand on. The manual defines each."""

    cases: int = 0
    rows: int = 0
    contested: int = 0
    fidelity: float | None = None
    fidelity_f1: float | None = None
    contested_fidelity: float | None = None
    near: float | None = None
    final: float | None = None
    visited: int = 0
    typical: float | None = None
    edge: float | None = None
    coverage: float | None = None
    without_support: int = 0
    labelled: int = 0
    tree_error: float | None = None
    model_error: float | None = None


# For each name, sums and counts. The tallies of chunks add up.
Tally = dict[str, Array]


class MeasuredRows(NamedTuple):
    """Rows as the measures need them."""

    points: Floats
    top: TopTwo
    label_codes: Ints

    def where(self, mask: Array) -> "MeasuredRows":
        return MeasuredRows(self.points[mask], self.top.select(mask), self.label_codes[mask])


def tally(tree: FlatTree, rows: MeasuredRows) -> Tally:
    top, labels, class_count = rows.top, rows.label_codes, len(tree.members.first)
    found = search(tree, rows.points, top)
    reached = tree.classes[found.cases[FINAL]]
    agrees, contested, labelled = reached == top.predicted, top.margin < CONTESTED, labels >= 0
    joined = np.zeros((class_count, class_count), np.bool_)
    joined[tree.classes[1:], tree.classes[tree.parents[1:]]] = True
    pairs = top.predicted[contested], top.runner_up[contested]
    means = {
        "fidelity": agrees,
        "contested_fidelity": agrees[contested],
        "near": found.distances[:FINAL, contested],
        "final": found.distances[FINAL, contested],
        "typical": found.distances[SUPPORT, ~contested],
        "coverage": joined[pairs] | joined[pairs[::-1]],
        "tree_error": (reached != labels)[labelled],
        "model_error": (top.predicted != labels)[labelled],
    }
    by_class = (top.predicted[agrees], top.predicted, reached)
    return {name: _sum_and_count(values) for name, values in means.items()} | {
        "by_class": np.array([np.bincount(each, minlength=class_count) for each in by_class]),
        "ends": np.bincount(found.cases[FINAL], minlength=len(tree.classes)),
        "without_support": np.sum(found.cases[SUPPORT] == NONE),
    }


def add(left: Tally, right: Tally) -> Tally:
    return {name: left[name] + right[name] for name in left}


def measures_of(tree: FlatTree, totals: Tally) -> Measures:
    totals = dict(totals)
    hits, predicted, reached = totals.pop("by_class")
    visited, without_support = totals.pop("ends") > 0, int(totals.pop("without_support"))
    for case in range(len(visited) - 1, 0, -1):
        visited[tree.parents[case]] |= visited[case]
    seen = predicted + reached > 0
    runs = np.array_split(np.arange(1, len(visited)), len(visited) // EDGES_AT_ONCE + 1)
    gaps = (tree.points[run] - tree.points[tree.parents[run]] for run in runs)
    edges = np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
    return Measures(
        cases=len(visited),
        rows=int(totals["fidelity"][1]),
        contested=int(totals["final"][1]),
        labelled=int(totals["model_error"][1]),
        visited=int(visited.sum()),
        without_support=without_support,
        fidelity_f1=float(np.mean(2 * hits[seen] / (predicted + reached)[seen]))
        if seen.any()
        else None,
        edge=float(np.median(edges)) if len(edges) else None,
        **{name: float(total / n) if n else None for name, (total, n) in totals.items()},
    )


def _sum_and_count(values: Array) -> Array:
    """A class without a case gives an infinite distance, which is left out."""
    finite = values[np.isfinite(values)]
    return np.array([finite.sum(dtype=np.float64), len(finite)])
