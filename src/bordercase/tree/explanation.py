"""The explanation of one row."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from bordercase.base.formatting import percent
from bordercase.kernels.top_two import CONTESTED
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT
from bordercase.result import PlottableResult
from bordercase.rows.predictions import Row
from bordercase.schema.classes import Name
from bordercase.sources.protocol import RowSource
from bordercase.tree.differences import Difference, differences
from bordercase.tree.shape import path_to

if TYPE_CHECKING:
    from bordercase.tree.explanations import Explanations


# A third class is shown from this probability on.
NOTABLE = 0.1
NOT_NEAR = "No case is near this row in its class."


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(PlottableResult):
    """Why the model gave one row its class: the nearest case for, and the nearest against."""

    title = "Why this prediction"
    view = "explanation"

    batch: "Explanations"
    position: int

    @cached_property
    def row(self) -> Row:
        return self.batch.rows[:].row(self.position)

    @property
    def id(self) -> Name:
        return self.row.id

    @property
    def predicted(self) -> Name:
        return self.batch.tree.classes[int(self.batch.top.predicted[self.position])]

    @property
    def runner_up(self) -> Name:
        return self.batch.tree.classes[int(self.batch.top.runner_up[self.position])]

    @property
    def margin(self) -> float:
        return float(self.batch.top.margin[self.position])

    @property
    def contested(self) -> bool:
        return self.margin < CONTESTED

    @property
    def support(self) -> Row | None:
        """The nearest case of the predicted class, if that has one."""
        return self._case(SUPPORT)

    @property
    def rival(self) -> Row | None:
        """The nearest case of the runner-up class, if that has one."""
        return self._case(RIVAL)

    @property
    def final(self) -> Row:
        """The case where the descent ends."""
        return self.batch.tree.cases.row(self.batch.found.cases[FINAL, self.position])

    @property
    def support_id(self) -> Name | None:
        return None if self.support is None else self.support.id

    @property
    def rival_id(self) -> Name | None:
        return None if self.rival is None else self.rival.id

    @property
    def final_id(self) -> Name:
        return self.final.id

    @property
    def support_distance(self) -> float | None:
        distance = float(self.batch.found.distances[SUPPORT, self.position])
        return distance if distance < np.inf else None

    @property
    def steps(self) -> list[Row]:
        """The cases of the descent, from the root to the final one."""
        tree = self.batch.tree
        return [tree.cases.row(case) for case in path_to(tree.parents, self.final.position)]

    @property
    def path(self) -> list[Name]:
        return [case.id for case in self.steps]

    @property
    def agrees(self) -> bool:
        reached = self.batch.tree.flat.classes[self.final.position]
        return bool(reached == self.batch.top.predicted[self.position])

    @property
    def far(self) -> bool:
        return bool(self.batch.found.distances[SUPPORT, self.position] > self.batch.tree.radius)

    @property
    def leading(self) -> list[Name]:
        """The classes whose probabilities matter here: the top two, and any close behind."""
        return [
            name for n, (name, share) in enumerate(self.row.top(4)) if n < 2 or share >= NOTABLE
        ]

    @cached_property
    def fields(self) -> list[Difference]:
        """How the row's fields differ from those of its support and its rival, most first."""
        cases = [case for case in (self.support, self.rival) if case]
        return differences(self.batch.tree.fields, self.row, cases)

    @property
    def claim(self) -> str:
        """The prediction and its two cases, in one sentence."""
        tree, shares = self.batch.tree, [share for _, share in self.row.top(2)]
        decimals = next((n for n in range(4) if abs(shares[0] - shares[1]) >= 0.01 / 10**n), 1)
        first, second = (percent(share, decimals) for share in shares)
        decided = (
            "" if tree.threshold is None else f" at its threshold of {100 * tree.threshold:g}%"
        )
        claim = (
            f"The model calls row {self.id} “{self.predicted}” ({first}) "
            f"rather than “{self.runner_up}” ({second}){decided}"
        )
        cases = []
        if self.support_id == self.id and self.support_distance == 0:
            cases.append("it is itself a case of the tree")
        elif self.support and not self.far:
            cases.append(f"it {tree.space.likeness} case {self.support_id}")
        elif self.support:
            cases.append(f"its nearest “{self.predicted}” is case {self.support_id}")
        if self.rival:
            cases.append(f"the nearest “{self.runner_up}” is case {self.rival_id}")
        return f"{claim}: {', and '.join(cases)}." if cases else f"{claim}."

    @property
    def caveats(self) -> list[str]:
        """What weakens this explanation, a sentence each."""
        tree, top = self.batch.tree, self.batch.top
        caveats = [
            tree.why_no_case(top.predicted[self.position]),
            NOT_NEAR if self.far and self.support else None,
            tree.why_no_case(top.runner_up[self.position]),
            None
            if self.agrees
            else f"The tree disagrees: its path ends at “{self.final.predicted}”.",
        ]
        return [caveat for caveat in caveats if caveat]

    @property
    def sentence(self) -> str:
        return " ".join([self.claim, *self.caveats])

    @property
    def notes(self) -> list[str]:
        return self._alone().notes

    @property
    def sources(self) -> list[RowSource]:
        return self.batch.sources

    def summary(self) -> dict[str, Any]:
        alone = self._alone()
        return (
            alone.summary()
            | alone.to_polars().row(0, named=True)
            | {"contested": self.contested, "sentence": self.sentence}
        )

    def to_polars(self) -> pl.DataFrame:
        return self._alone().to_polars()

    def _alone(self) -> "Explanations":
        return self.batch[self.position : self.position + 1]

    def _case(self, role: int) -> Row | None:
        case = self.batch.found.cases[role, self.position]
        return None if case == NONE else self.batch.tree.cases.row(case)
