"""The cases of a tree, its edges and its space: what every job on a tree reads.

The jobs (explaining, boundaries, novelty, the file) take a `CaseTree`. The public `Tree` extends it
with a method for each job, so that no job has to import `Tree`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import NONE, FlatTree, Found
from bordercase.rows.hashed_ids import as_handed_over
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.tree.fields import Field
from bordercase.tree.lookalikes import CaseLooks, find_lookalikes
from bordercase.tree.shape import path_to
from bordercase.tree.space import Space

# In scores a case is near within this distance: 25 points of probability moved to another class.
SCORE_RADIUS = 0.35
# Why a class may have no case. The keys are stored in the tree's file.
WHY_ABSENT = {
    "never predicted": "the model predicted that class for no training row",
    "not shareable": "no training row of that class may be shared",
    "not chosen": "the builder kept no row of that class",
}


@dataclass(frozen=True)
class BuildInfo:
    """How a tree was built, and from how many rows.

    Attributes:
        method: The `method` of `build_tree`.
        seed: Its `seed`.
        rows: The number of training rows.
        masked: Whether some rows were not shareable.
    """

    method: str
    seed: int
    rows: int
    absent: Mapping[str, str]  # for each class without a case, a key of WHY_ABSENT
    masked: bool = False
    # Training rows whose decision was not their largest score. It is 0, and not None, only where a
    # decision broke a tie in a case. So a model that follows its scores adds nothing to the file.
    overruled: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class CaseTree:
    """A tree's cases and their links, which is all that a search needs.

    Attributes:
        cases: The training rows that it discloses, in breadth-first order, the root first.
        parents: For each case, the position of its parent; -1 for the root.
        space: How it compares rows.
        origin: How it was built.
    """

    cases: Predictions
    parents: Ints
    space: Space
    radii: tuple[float, ...]  # for each of the space's bases, how far a near case may be
    origin: BuildInfo

    def __post_init__(self) -> None:
        self.parents.setflags(write=False)

    def __len__(self) -> int:
        return len(self.parents)

    def for_others(self) -> Self:
        """The tree as its file has it: with hashes for the text ids that nobody passed as ids."""
        cases = as_handed_over(self.cases)
        return self if cases is self.cases else replace(self, cases=cases)

    @property
    def classes(self) -> tuple[Name, ...]:
        """The model's classes, with any that have no case."""
        return self.cases.classes

    @property
    def threshold(self) -> float | None:
        """With two classes, the probability from which the second is predicted, if one is set."""
        return self.cases.threshold

    @property
    def radius(self) -> float:
        """The distance within which a case is near a row."""
        return self.radii[0]

    @cached_property
    def flat(self) -> FlatTree:
        return self.space.flat(self.cases, self.parents)

    def search(self, rows: Predictions) -> Found:
        """Each row's final case, and its nearest cases in the points in which it descends."""
        return self.space.search(self.flat, rows, top_two(rows.decided))

    def match(self, rows: Predictions, top: TopTwo, found: Found, bases: Array) -> None:
        """Fill in each row's support, rival and final case, and what it was compared by.

        `bases` start as zeros, and get positions in `space.bases`.
        """
        self.space.search(self.flat, rows, top, found)
        if self.space.name == "likeness":
            find_lookalikes(self.space, self._looks, rows, top, found, bases)

    @cached_property
    def _looks(self) -> list[CaseLooks]:
        return [CaseLooks.of(self.space, self.cases, basis) for basis in self.space.alike_by]

    @cached_property
    def class_names(self) -> pl.Series:
        return series_of(self.classes)

    @cached_property
    def paths(self) -> pl.Series:
        """For each case, the ids from the root down to it."""
        ids = self.cases.ids.to_list()
        paths = [[ids[step] for step in path_to(self.parents, case)] for case in range(len(self))]
        return pl.Series(paths, dtype=pl.List(self.cases.ids.dtype))

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """How the cases' fields are compared, in whatever space the tree is."""
        return self.space.shown_fields(self.cases)

    @cached_property
    def why_no_case(self) -> list[str | None]:
        """For each class, a sentence on why it has no case, or None if it has one."""
        return [
            f"The tree has no “{name}” case: {WHY_ABSENT[self.origin.absent[str(name)]]}."
            if self.flat.members.first[position] == NONE
            else None
            for position, name in enumerate(self.classes)
        ]
