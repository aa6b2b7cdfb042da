"""How well a tree explains some rows, beside two baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from types import MappingProxyType
from typing import Any

import polars as pl

from bordercase.base.formatting import counted, percent
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import FlatTree
from bordercase.result import Result, overruled_notes
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource
from bordercase.tree.baselines import BASELINES, held_back, make_baselines
from bordercase.tree.measures import Measures, Scored, Tally, add, measures_of, tally
from bordercase.tree.space import Space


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
        scored = Scored(space.points(rows), top_two(rows.decided), rows.code_column)
        half = scored.where(held_back(chunk, seed))
        return [tally(each, scored if each is tree else half) for each in trees.values()]

    totals = reduce(
        lambda a, b: list(map(add, a, b)), source.map_chunks(step, "Measuring", IDS_AND_ITEMS)
    )
    measured = dict(zip(trees, map(measures_of, trees.values(), totals), strict=True))
    most_confident, random = (measured.get(name, Measures()) for name in BASELINES)
    return Evaluation(measured["tree"], most_confident, random, kind)
