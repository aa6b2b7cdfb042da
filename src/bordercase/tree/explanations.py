"""The explanations of many rows, as parallel arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import polars as pl

from bordercase.data.arrays import Array, Ints, Mask
from bordercase.data.predictions import Predictions
from bordercase.data.result import Result
from bordercase.data.source import Chunk
from bordercase.data.words import counted, percent
from bordercase.neighbors.flat import FINAL, RIVAL, SUPPORT, Found
from bordercase.neighbors.links import NONE
from bordercase.neighbors.top_two import CONTESTED, TopTwo, top_two
from bordercase.runners.threads import over_chunks
from bordercase.tree.explanation import NOT_NEAR, Explanation

if TYPE_CHECKING:
    from bordercase.tree.tree import Tree


def explain(tree: "Tree", rows: Predictions) -> "Explanations":
    top, found = TopTwo.room(len(rows)), Found.room(len(rows))

    def step(chunk: Chunk) -> None:
        """Writes in its own place of the result: a copy would take a quarter of the time."""
        place = slice(chunk.start, chunk.start + len(chunk.rows))
        classes = top_two(chunk.rows.decided, top.select(place))
        tree.space.search(tree.flat, chunk.rows, classes, found.select(place))

    list(over_chunks(step, rows, "Explaining"))
    return Explanations(tree, rows, top, found)


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Result):
    """One explanation for each row. Indexes, slices and iterates like a sequence."""

    title = "The predictions, explained"

    tree: "Tree"
    rows: Predictions
    top: TopTwo
    found: Found

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, at: int) -> Explanation: ...
    @overload
    def __getitem__(self, at: slice | Array | list[int]) -> "Explanations": ...
    def __getitem__(self, at: Any) -> "Explanation | Explanations":
        at = self.rows.located(at)
        if isinstance(at, int):
            return Explanation(self, at)
        return Explanations(self.tree, self.rows[at], self.top.select(at), self.found.select(at))

    def __iter__(self) -> Iterator[Explanation]:
        return (Explanation(self, position) for position in range(len(self)))

    def by_id(self, row_id: object) -> Explanation:
        return self[self.rows.position_of(row_id)]

    @property
    def agrees(self) -> Mask:
        """Where the descent ends at a case of the model's class."""
        return np.asarray(self.tree.flat.classes[self.found.cases[FINAL]] == self.top.predicted)

    @property
    def far(self) -> Mask:
        """Where no case of the row's class is near it."""
        return np.asarray(self.found.distances[SUPPORT] > self.tree.radius)

    @property
    def contested(self) -> Mask:
        return self.top.margin < CONTESTED

    @property
    def fidelity(self) -> float | None:
        return float(self.agrees.mean()) if len(self) else None

    def most_telling(self, most: int, each_class: bool = False) -> Ints:
        """Positions of the rows to look at first: where the tree disagrees, then the contested.

        With `each_class`, up to half of the places go to the first row of each class.
        """
        keys = self.top.margin.astype(float) + 2 * self.agrees
        groups = self.top.predicted if each_class else np.zeros(len(self), np.int32)
        table = pl.DataFrame({"key": keys, "group": groups}).with_row_index("at")
        leaders = table.filter(pl.col("key") == pl.col("key").min().over("group"))
        leaders = leaders.unique("group", keep="first").sort("key", "at").head(most // 2)
        chosen = pl.concat([leaders, table.bottom_k(most, by=["key", "at"]).sort("key", "at")])
        return (
            chosen.unique("at", maintain_order=True)
            .head(most)
            .sort("key", "at")["at"]
            .to_numpy()
            .astype(int)
        )

    @property
    def sentence(self) -> str:
        return (
            "The tree agrees with the model on "
            f"{percent(self.fidelity, 2)} of {counted(len(self), 'row')}. The model hesitates "
            f"on {self.contested.sum():,} of them, and {self.far.sum():,} lie far from the cases."
        )

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self),
            "fidelity": self.fidelity,
            "disagreements": int((~self.agrees).sum()),
            "contested": int(self.contested.sum()),
            "far": int(self.far.sum()),
            "cases": len(self.tree),
            "space": self.tree.space.name,
            "kind": self.rows.kind,
        }

    def to_polars(self) -> pl.DataFrame:
        tree, top, cases = self.tree, self.top, np.ascontiguousarray(self.found.cases)
        case_ids = tree.cases.ids.extend_constant(None, 1)  # so that NONE, the last, is null
        away = [pl.Series(each).replace(np.inf, None) for each in self.found.distances.copy()]
        absent = pl.Series([tree.why_no_case(c) for c in range(len(tree.classes))], dtype=pl.String)
        notes = [
            absent.gather(top.predicted),
            pl.when(pl.Series(self.far & (cases[SUPPORT] != NONE))).then(pl.lit(NOT_NEAR)),
            absent.gather(top.runner_up),
        ]
        return pl.select(
            id=self.rows.ids,
            predicted=tree.class_names.gather(top.predicted),
            runner_up=tree.class_names.gather(top.runner_up),
            margin=pl.Series(top.margin),
            support_id=case_ids.gather(cases[SUPPORT]),
            support_distance=away[SUPPORT],
            rival_id=case_ids.gather(cases[RIVAL]),
            final_id=case_ids.gather(cases[FINAL]),
            agrees=pl.Series(self.agrees),
            path=tree.paths.gather(cases[FINAL]),
            rival_distance=away[RIVAL],
            final_distance=away[FINAL],
            far=pl.Series(self.far),
            note=pl.concat_str(notes, separator=" ", ignore_nulls=True).replace("", None),
        )
