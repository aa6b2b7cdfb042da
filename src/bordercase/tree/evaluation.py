"""How well a tree explains some rows, beside two baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from types import MappingProxyType
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.formatting import counted, percent
from bordercase.kernels.distance import as_padded, distances
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE, FlatTree
from bordercase.result import Result, overruled_notes
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import IDS_AND_ITEMS, LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.measures import MeasuredRows, Measures, Tally, add, measures_of, tally
from bordercase.tree.shape import Shape, breadth_first
from bordercase.tree.space import Space

# Two trees that anyone could make, to set a tree's measures beside.
BASELINES = ("most_confident", "random")


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """A tree's measures on all the rows given, and the baselines' on half of them.

    Each of the tree's measures is an attribute too: `evaluation.fidelity`.
    """

    title = "How well the tree explains the model"
    view = "evaluation"

    tree: Measures
    most_confident: Measures
    random: Measures
    kind: str
    overruled: int | None = None  # rows whose decision is not their largest score
    sources: Sequence[RowSource] = field(default=(), compare=False)

    def __getattr__(self, name: str) -> Any:
        if name not in Measures.__annotations__:
            raise AttributeError(f"An Evaluation has no attribute {name!r}")
        return getattr(self.tree, name)

    @property
    def lines(self) -> Mapping[str, Measures]:
        return MappingProxyType({name: getattr(self, name) for name in ("tree", *BASELINES)})

    @property
    def sentence(self) -> str:
        return (
            f"With {counted(self.tree.cases, 'case')}, the tree agrees with the model on "
            f"{percent(self.tree.fidelity, 2)} of {counted(self.tree.rows, 'row')}."
        )

    @property
    def notes(self) -> list[str]:
        return overruled_notes(self.overruled)

    def summary(self) -> dict[str, Any]:
        baselines = {name: asdict(self.lines[name]) for name in BASELINES}
        overruled = {} if self.overruled is None else {"overruled": self.overruled}
        return asdict(self.tree) | {"kind": self.kind, **overruled, "baselines": baselines}

    @staticmethod
    def from_summary(summary: Mapping[str, Any]) -> "Evaluation":
        def measures(values: Mapping[str, Any]) -> Measures:
            given = {name: values[name] for name in Measures.__annotations__}
            for name, value in given.items():
                if not isinstance(value, Measures.__annotations__[name]):
                    raise TypeError(f"{name} is not a number")
            return Measures(**given)

        most_confident, random = (measures(summary["baselines"][name]) for name in BASELINES)
        return Evaluation(measures(summary), most_confident, random, str(summary["kind"]))

    def to_polars(self) -> pl.DataFrame:
        types = {
            name: int if kind is int else float for name, kind in Measures.__annotations__.items()
        }
        lines = [{"name": name} | asdict(measures) for name, measures in self.lines.items()]
        return pl.DataFrame(lines, schema={"name": str} | types)


def evaluate(tree: FlatTree, space: Space, source: RowSource, kind: str, seed: int) -> Evaluation:
    trees = {"tree": tree} | make_baselines(source, space, len(tree.classes), seed)

    def step(chunk: Chunk) -> list[Tally]:
        rows = chunk.rows
        scored = MeasuredRows(space.points(rows), top_two(rows.decided), rows.code_column)
        half = scored.where(held_back(chunk, seed))
        return [tally(each, scored if each is tree else half) for each in trees.values()]

    totals = reduce(
        lambda a, b: list(map(add, a, b)), source.map_chunks(step, "Measuring", IDS_AND_ITEMS)
    )
    measured = dict(zip(trees, map(measures_of, trees.values(), totals), strict=True))
    most_confident, random = (measured.get(name, Measures()) for name in BASELINES)
    return Evaluation(measured["tree"], most_confident, random, kind)


def held_back(chunk: Chunk, seed: int) -> Mask:
    """The half of the rows that baselines are measured on, and not made from.

    One of each two neighbouring rows, by a coin, so that even two rows give two halves.
    """
    positions = np.arange(chunk.start, chunk.start + len(chunk.rows))
    coins = random_keys(seed + 1, chunk.start // 2, len(positions) // 2 + 1) < 0.5
    return np.asarray(coins[positions // 2 - chunk.start // 2] ^ (positions % 2 == 1))


def make_baselines(source: RowSource, space: Space, size: int, seed: int) -> dict[str, FlatTree]:
    """The most confident row of each class, and `size` random rows. Nothing from a single row."""
    if len(source) < 2:
        return {}
    count = len(source.classes)

    def by_confidence(chunk: Chunk) -> tuple[Ints, Array]:
        top = top_two(chunk.rows.decided)
        return np.where(held_back(chunk, seed), count, top.predicted), -top.margin.astype(float)

    def by_chance(chunk: Chunk) -> tuple[Ints, Array]:
        return held_back(chunk, seed).astype(np.int32), random_keys(
            seed, chunk.start, len(chunk.rows)
        )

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
    points, classes, parents = as_padded(points[order]), classes[order], []
    for rows in np.array_split(np.arange(len(order)), len(order) // 256 + 1):
        end = rows[-1] + 1
        barred = (classes[rows, None] == classes[:end]) | (rows[:, None] <= np.arange(end))
        away = distances(points[:end], points[rows]).T
        parents.append(np.where(barred, np.inf, away).argmin(axis=1))
    return Shape(order, np.concatenate([[NONE], np.concatenate(parents)[1:]]))
