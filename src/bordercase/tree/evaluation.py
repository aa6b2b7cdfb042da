"""How well a tree explains some rows, beside two baselines. Each chunk is tallied by itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted, percent
from bordercase.kernels.distance import squared_distances
from bordercase.kernels.search import search
from bordercase.kernels.top_two import CONTESTED, TopTwo, top_two
from bordercase.kernels.tree_arrays import FINAL, NONE, SUPPORT, FlatTree
from bordercase.result import Result, overruled_notes
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import IDS_AND_ITEMS, LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.shape import Shape, breadth_first
from bordercase.tree.space import Space

# Two trees that anyone could make, to set a tree's measures beside.
BASELINES = ("most_confident", "random")
# They are measured on about this many rows at most. Their shares are then right to within a point.
BASELINE_ROWS = 10_000
EDGES_AT_ONCE = 500  # bounds the memory that their lengths take
# A stored figure moves in one of these steps, each worth at least so many rows where it can be.
STEPS, STEP_ROWS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1), 10
# The measures that a file leaves out where there are only scores. Format 1 has none of them.
OF_LIKENESS = ("likeness_rows", "agreement_by_likeness", "guessing", "support_rank", "rival_rank")
LACKS_ITEMS = "Likeness leaves out the rows whose item is missing or cannot be read."


@dataclass(frozen=True)
class Measures:
    """How well some cases explain a model. A measure is None where it has no rows to stand on.

    The last four need items or features, and are measured on a sample.

    Attributes:
        cases: The number of training rows disclosed.
        rows: The number of rows measured on.
        contested: Those whose top two probabilities differ by less than 0.5.
        fidelity: The share of rows whose descent ends in the model's class.
        fidelity_f1: The macro F1 of the same.
        contested_fidelity: The same share among the contested rows.
        near: Over contested rows, the mean of the distances to the support and to the rival.
        final: Over contested rows, the mean distance to the final case.
        visited: The number of cases on some row's path.
        typical: Over the rows that are not contested, the mean distance to the support.
        edge: The median length of the tree's edges.
        coverage: The share of contested rows whose top two classes an edge joins.
        without_support: The number of rows whose class has no case.
        labelled: The number of rows whose label is a class.
        tree_error: The share of those whose descent ends in another class than their label.
        model_error: The share of those that the model gets wrong.
        likeness_rows: The number of rows in the sample.
        agreement_by_likeness: The share of rows whose most alike case, of any class, has the
            model's class.
        guessing: What always naming the commonest class would get for that.
        support_rank: The mean share of the class's rows that are more like a row than its support
            is. A random row of the class gives 0.5.
        rival_rank: The same for the rival.
    """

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
    # These need items or features, and are measured on a sample.
    likeness_rows: int = 0
    agreement_by_likeness: float | None = None
    guessing: float | None = None
    support_rank: float | None = None
    rival_rank: float | None = None

    def rounded(self, baseline: bool = False) -> "Measures":
        """So coarse that one row seldom changes them, and rounded against the tree."""
        rows, contested = self.rows, self.contested
        higher_is_better = {
            **dict.fromkeys(("fidelity", "fidelity_f1"), rows),
            **dict.fromkeys(("contested_fidelity", "coverage"), contested),
        }
        lower_is_better = {
            **dict.fromkeys(("near", "final"), contested),
            **dict.fromkeys(("tree_error", "model_error"), self.labelled),
            "typical": rows - contested,
        }
        coarse: dict[str, Any] = {"edge": self.edge and float(f"{self.edge:.2g}")}
        for_higher, for_lower = (math.ceil, math.floor) if baseline else (math.floor, math.ceil)
        for direction, counts in ((for_higher, higher_is_better), (for_lower, lower_is_better)):
            coarse |= {n: _coarse(getattr(self, n), c, direction) for n, c in counts.items()}
        # These have few rows, so large steps: rounding one way would outweigh what they show.
        coarse |= {n: _coarse(getattr(self, n), self.likeness_rows, round) for n in OF_LIKENESS[1:]}
        for name in ("contested", "labelled", "without_support", "likeness_rows"):
            coarse[name] = min(rows, math.ceil(getattr(self, name) / STEP_ROWS) * STEP_ROWS)
        return replace(self, **coarse)


def _coarse(mean: float | None, rows: int, direction: Callable[[float], int]) -> float | None:
    """In the finest of the `STEPS` that is worth `STEP_ROWS` rows. None for too few rows."""
    if mean is None or rows < STEP_ROWS:
        return None
    step = next((step for step in STEPS if step * rows >= STEP_ROWS), STEPS[-1])
    return round(direction(round(mean / step, 6)) * step, 3)


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """A tree's measures on all the rows given, and the baselines' on a sample of them.

    Each of the tree's measures is an attribute too: `evaluation.fidelity`.

    Attributes:
        tree: The tree's measures.
        most_confident: Those of a baseline: a tree of the most confident row of each class.
        random: Those of a baseline: as many random rows as the tree has cases.
        kind: What the rows' scores were read as.
        overruled: How many rows' decision is not their largest score. None without decisions.
        lacks_items: Whether some rows have nothing that the tree compares by.
    """

    title = "How well the tree explains the model"
    view = "evaluation"

    tree: Measures
    most_confident: Measures
    random: Measures
    kind: str
    overruled: int | None = None
    lacks_items: bool = False
    sources: Sequence[RowSource] = field(default=(), compare=False)

    def __getattr__(self, name: str) -> Any:
        if name not in Measures.__annotations__:
            raise AttributeError(f"An Evaluation has no attribute {name!r}")
        return getattr(self.tree, name)

    @property
    def lines(self) -> Mapping[str, Measures]:
        return MappingProxyType({name: getattr(self, name) for name in ("tree", *BASELINES)})

    def with_likeness(self, figures: Mapping[str, Mapping[str, Any]]) -> "Evaluation":
        lines: dict[str, Any] = {n: replace(self.lines[n], **own) for n, own in figures.items()}
        return replace(self, **lines)

    def rounded(self) -> "Evaluation":
        """As a tree keeps it, so that two releases do not give away a row that only one had."""
        lines: dict[str, Any] = {
            name: each.rounded(name in BASELINES) for name, each in self.lines.items()
        }
        return replace(self, **lines)

    @property
    def sentence(self) -> str:
        tree, cases = self.tree, counted(self.tree.cases, "case")
        if tree.agreement_by_likeness is None:
            return (
                f"With {cases}, the tree agrees with the model on "
                f"{percent(tree.fidelity, 2)} of {counted(tree.rows, 'row')}."
            )
        return (
            f"For {percent(tree.agreement_by_likeness)} of {counted(tree.likeness_rows, 'row')}, "
            f"the most alike of the {cases} has the model's class. Random cases give "
            f"{percent(self.random.agreement_by_likeness)}, and guessing {percent(tree.guessing)}."
        )

    @property
    def notes(self) -> list[str]:
        return overruled_notes(self.overruled) + [LACKS_ITEMS] * self.lacks_items

    def summary(self) -> dict[str, Any]:
        return self._laid_out(asdict)

    def stored(self) -> dict[str, Any]:
        """The summary as a tree's file has it."""
        absent = () if self.tree.likeness_rows else OF_LIKENESS
        return self._laid_out(
            lambda each: {k: v for k, v in asdict(each).items() if k not in absent}
        )

    def _laid_out(self, values: Callable[[Measures], dict[str, Any]]) -> dict[str, Any]:
        baselines = {name: values(self.lines[name]) for name in BASELINES}
        overruled = {} if self.overruled is None else {"overruled": self.overruled}
        return values(self.tree) | {"kind": self.kind, **overruled, "baselines": baselines}

    @staticmethod
    def from_stored(summary: Mapping[str, Any]) -> "Evaluation":
        def measures(values: Mapping[str, Any]) -> Measures:
            given = {name: values[name] for name in Measures.__annotations__ if name in values}
            for name, value in given.items():
                if not isinstance(value, Measures.__annotations__[name]):
                    raise TypeError(f"{name} is not a number")
            return Measures(**given)

        most_confident, random = (measures(summary["baselines"][name]) for name in BASELINES)
        return Evaluation(measures(summary), most_confident, random, str(summary["kind"]))

    def to_polars(self) -> pl.DataFrame:
        """A line for the tree and for each baseline: its `name`, then every measure."""
        types = {
            name: int if kind is int else float for name, kind in Measures.__annotations__.items()
        }
        lines = [{"name": name} | asdict(measures) for name, measures in self.lines.items()]
        return pl.DataFrame(lines, schema={"name": str} | types)


def evaluate(tree: FlatTree, space: Space, source: RowSource, kind: str, seed: int) -> Evaluation:
    trees = {"tree": tree} | make_baselines(source, space, len(tree.classes), seed)

    share = 2 * BASELINE_ROWS / len(source)

    def step(chunk: Chunk) -> list[Tally]:
        rows = chunk.rows
        scored = MeasuredRows(space.points(rows), top_two(rows.decided), rows.code_column)
        drawn = random_keys(seed + 2, chunk.start, len(rows)) < share
        some = scored.take(np.flatnonzero(drawn & held_back(chunk, seed)))
        return [tally(each, scored if each is tree else some) for each in trees.values()]

    tallies = source.map_chunks(step, "Measuring", IDS_AND_ITEMS)
    totals = reduce(lambda a, b: list(map(_added, a, b)), tallies)
    measured = dict(zip(trees, map(measures_of, trees.values(), totals), strict=True))
    most_confident, random = (measured.get(name, Measures()) for name in BASELINES)
    return Evaluation(measured["tree"], most_confident, random, kind)


def held_back(chunk: Chunk, seed: int) -> Mask:
    """The half of the rows that baselines are measured on, and not made from.

    One of each two neighbouring rows, by a coin, so that even two rows give two halves.
    """
    odd, count = chunk.start % 2, len(chunk.rows)
    first = random_keys(seed + 1, chunk.start // 2, count // 2 + 1) < 0.5
    return np.column_stack([first, ~first]).ravel()[odd : odd + count]


def make_baselines(source: RowSource, space: Space, size: int, seed: int) -> dict[str, FlatTree]:
    """The most confident row of each class, and `size` random rows. Nothing from a single row."""
    if len(source) < 2:
        return {}
    count = len(source.classes)

    def by_confidence(chunk: Chunk) -> tuple[Ints, Array]:
        top = top_two(chunk.rows.decided)
        return np.where(held_back(chunk, seed), count, top.predicted), -top.margin.astype(float)

    def by_chance(chunk: Chunk) -> tuple[Ints, Array]:
        keys = random_keys(seed, chunk.start, len(chunk.rows))
        return held_back(chunk, seed).astype(np.int32), keys

    trees = {}
    draws = [(by_confidence, [1] * count + [0]), (by_chance, [size, 0])]
    for name, (draw, quotas) in zip(BASELINES, draws, strict=True):
        rows = source.take(lowest_keys(source, draw, np.array(quotas), LABELS_TOO).positions)
        points, classes = space.points(rows), top_two(rows.decided).predicted
        star = Shape(np.arange(len(rows)), np.array([NONE] + [0] * (len(rows) - 1)))
        shape = breadth_first(_attach_to_nearest(points, classes) if name == "random" else star)
        trees[name] = space.flat(rows.take(shape.positions), shape.parents)
    return trees


def _attach_to_nearest(points: Floats, classes: Ints) -> Shape:
    """Each row under the nearest earlier row of another class."""
    second = int((classes != classes[0]).argmax())
    if not second:
        return Shape(np.array([0]), np.array([NONE]))
    order = np.array([0, second, *(row for row in range(1, len(points)) if row != second)])
    points, classes, parents = points[order], classes[order], []
    for rows in np.array_split(np.arange(len(order)), len(order) // 256 + 1):
        end = rows[-1] + 1
        barred = (classes[rows, None] == classes[:end]) | (rows[:, None] <= np.arange(end))
        away = squared_distances(points[rows], points[:end])
        parents.append(np.where(barred, np.inf, away).argmin(axis=1))
    return Shape(order, np.concatenate([[NONE], np.concatenate(parents)[1:]]))


# For each name, sums and counts. The tallies of chunks add up.
Tally = dict[str, Array]


class MeasuredRows(NamedTuple):
    """Rows as the measures need them."""

    points: Floats
    top: TopTwo
    label_codes: Ints

    def take(self, rows: Ints) -> "MeasuredRows":
        return MeasuredRows(self.points[rows], self.top.select(rows), self.label_codes[rows])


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


def _added(left: Tally, right: Tally) -> Tally:
    return {name: left[name] + right[name] for name in left}


def measures_of(tree: FlatTree, totals: Tally) -> Measures:
    totals = dict(totals)
    hits, predicted, reached = totals.pop("by_class")
    visited, without_support = totals.pop("ends") > 0, int(totals.pop("without_support"))
    for case in range(len(visited) - 1, 0, -1):
        visited[tree.parents[case]] |= visited[case]
    seen = predicted + reached > 0
    f1 = 2 * hits[seen] / (predicted + reached)[seen]
    runs = np.array_split(np.arange(1, len(visited)), len(visited) // EDGES_AT_ONCE + 1)
    gaps = (tree.points[run] - tree.points[tree.parents[run]] for run in runs)
    edges = np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
    means: dict[str, Any] = {
        name: float(sum_ / n) if n else None for name, (sum_, n) in totals.items()
    }
    return Measures(
        cases=len(visited),
        rows=int(totals["fidelity"][1]),
        contested=int(totals["final"][1]),
        labelled=int(totals["model_error"][1]),
        visited=int(visited.sum()),
        without_support=without_support,
        fidelity_f1=float(f1.mean()) if len(f1) else None,
        edge=float(np.median(edges)) if len(edges) else None,
        **means,
    )


def _sum_and_count(values: Array) -> Array:
    """A class without a case gives an infinite distance, which is left out."""
    finite = values[np.isfinite(values)]
    return np.array([finite.sum(dtype=np.float64), len(finite)])
