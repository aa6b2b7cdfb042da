"""Explaining rows: each one's support, rival and descent.

`Explanations` holds the arrays and all the rules. An `Explanation` is a view of one of its rows.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar, overload

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, percent
from bordercase.base.tensors import to_numpy
from bordercase.kernels.top_two import CONTESTED, TopTwo
from bordercase.kernels.tree_arrays import FINAL, NONE, RIVAL, SUPPORT, Found
from bordercase.result import PlottableResult, Result, overruled_notes
from bordercase.rows.predictions import Chunk, Row
from bordercase.schema.classes import Name
from bordercase.schema.values import ids_as_text, series_of
from bordercase.sources.fetching import ids_among
from bordercase.sources.per_row import Arrays, PerRow
from bordercase.sources.protocol import ALL_BUT_IDS, LABELS_TOO, RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.differences import EQUALS_RIVAL, FieldDifference, differences, has_same_fields
from bordercase.tree.examples import Examples, examples_among
from bordercase.tree.searched import Searched, search_chunk
from bordercase.tree.shape import path_to
from bordercase.tree.shortlist import rank_shortlists, shortlist_of_chunk

Part = TypeVar("Part")
# Calls of `display_order` for up to this many rows share one pass over the rows.
USUAL_LIST = 100
# A third class is shown from this probability on.
NOTABLE = 0.1
NOT_NEAR = "No case is near this row in its class."
NOT_ALIKE = "Cases that are scored like a row need not look like it."
WITHOUT_DECISIONS = (
    "These rows come without the model's decisions, so their largest scores are taken for them. "
    "In training that was wrong for {}: give the decisions as `predicted`."
)
MISSING = {
    "features": "were no features",
    "images": "was no readable image",
    "texts": "was no text",
    "fields": "were no fields",
}
# How a row stands to a case that is near it, by what the two were compared by.
NEARNESS = {"scores": "is scored like", "images": "looks like", "texts": "reads like"}
# The columns of the table. An `Explanation` has each as an attribute.
COLUMNS = (
    *("id", "predicted", "runner_up", "margin", "support_id", "support_distance", "rival_id"),
    *("final_id", "agrees", "path", "rival_distance", "final_distance", "far", "note"),
    "compared_by",
)


class Counts(NamedTuple):
    """How many of the explained rows need a second look.

    Attributes:
        rows: The number of rows explained.
        disagreements: The rows whose descent ends in another class than the model's.
        contested: The rows whose margin is below 0.5.
        far: The rows that have no case of their class near them.
        compared_by: How many rows were compared by each of features, images and so on, the best
            first.
    """

    rows: int
    disagreements: int
    contested: int
    far: int
    compared_by: dict[str, int]

    @property
    def fidelity(self) -> float | None:
        """The share of rows whose descent ends in the model's class. None without rows."""
        return (self.rows - self.disagreements) / self.rows if self.rows else None

    @property
    def best_basis(self) -> str:
        """The best that any row was compared by."""
        bases = self.compared_by
        return next((name for name, rows in bases.items() if rows), next(iter(bases)))


class RowFlags(NamedTuple):
    agrees: Mask
    contested: Mask
    far: Mask


def explain(tree: CaseTree, rows: RowSource, training: RowSource | None = None) -> "Explanations":
    """With `training`, supports and rivals come from all those rows, and not from the cases."""
    rows = rows if training is None else rows[:]
    reads = ("text", "image") * (tree.space.name == "likeness")
    job = PerRow(rows, Searched.room, partial(search_chunk, tree), "Explaining", reads)
    if training is not None:
        top, found, bases, outlying = Searched.of(job.whole)
        examples = examples_among(tree, training, rows[:], top, found, bases)
        # A row that is far from the cases is not far from a training row that lies as far out.
        for mask in tree.space.outlying(examples.rows).values():
            outlying &= ~np.append(mask, False)[found.cases[SUPPORT]]
        return Explanations(tree, job, examples)
    explained = Explanations(tree, job, Examples.of(tree))
    # The first pass is made now, so that bad rows are refused now. Images are slow to read, so of
    # those only the first is, and the others when their rows are asked for.
    slow = next((b for b in tree.space.bases if tree.space.has(rows.schema, b)), "") == "images"
    first = explained[:1] if slow else explained
    _ = first.arrays if first.rows.in_memory else first.counts
    return explained


def position_of(rows: RowSource, row_id: object) -> int:
    found = ids_among(rows, ids_as_text(series_of([row_id])), "Finding the row")
    if not found:
        hint = " These rows have no ids, and are numbered from 0." * (not rows.schema.has_ids)
        raise InputError(f"No row has the id {row_id!r}.{hint}")
    return min(found.values())


@dataclass(frozen=True, eq=False, repr=False)
class Explanations(Result):
    """One explanation for each row. Indexes, slices and iterates like a sequence.

    Attributes:
        tree: The tree that explains them.
    """

    title = "The predictions, explained"
    view = "explanations"

    tree: CaseTree
    searched: PerRow
    examples: Examples

    @property
    def rows(self) -> RowSource:
        """The rows that are explained."""
        return self.searched.source

    @cached_property
    def arrays(self) -> Searched:
        return Searched.of(self.searched.whole)

    @property
    def top(self) -> TopTwo:
        return self.arrays.top

    @property
    def found(self) -> Found:
        """Supports and rivals are positions among the `examples`, and final cases in the tree."""
        return self.arrays.found

    @property
    def from_rows(self) -> bool:
        """Whether supports and rivals come from all the training rows, which discloses those."""
        return self.examples.rows is not self.tree.cases

    @property
    def compared_by(self) -> str:
        """The best that any row was compared by: features, images, texts, fields or scores."""
        return self.counts.best_basis

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, at: int) -> "Explanation": ...
    @overload
    def __getitem__(self, at: slice | Array | list[int]) -> "Explanations": ...
    def __getitem__(self, at: Any) -> "Explanation | Explanations":
        one = isinstance(at := to_numpy(at), int | np.integer)
        if one and self.searched.is_kept:
            return Explanation(self, range(len(self))[at])
        some = replace(self, searched=self.searched.at(at))
        return Explanation(some, 0) if one else some

    def __iter__(self) -> Iterator["Explanation"]:
        for batch in self._each(lambda _, batch: batch, "Explaining", ()):
            yield from (Explanation(batch, position) for position in range(len(batch)))

    def by_id(self, row_id: object) -> "Explanation":
        """The explanation of the row that has an id.

        Args:
            row_id: That id.
        """
        return self[position_of(self.rows, row_id)]

    @property
    def agrees(self) -> Mask:
        """For each row, whether the descent ends at a case of the model's class."""
        return self._flags().agrees

    @property
    def far(self) -> Mask:
        """For each row, whether no case of its class is near it."""
        return self._flags().far

    @property
    def contested(self) -> Mask:
        """For each row, whether its top two probabilities differ by less than 0.5."""
        return self._flags().contested

    @cached_property
    def counts(self) -> Counts:
        """How many rows the tree disagrees on, how many are contested, and how many far."""

        def count(_: int, own: Explanations) -> list[int]:
            agrees, contested, far = own._flags()
            by = (own.arrays.bases == basis for basis in range(len(own.examples.bases)))
            return [int(np.count_nonzero(mask)) for mask in (~agrees, contested, far, *by)]

        totals = map(sum, zip(*self._each(count, "Explaining"), strict=True))
        disagreements, contested, far, *by_basis = totals
        bases = dict(zip(self.examples.bases, by_basis, strict=True))
        return Counts(len(self), disagreements, contested, far, bases)

    @property
    def fidelity(self) -> float | None:
        """The share of rows whose descent ends in the model's class. None without rows."""
        return self.counts.fidelity

    def display_order(self, most: int, each_class: bool = False) -> Ints:
        """Positions of the rows to look at first: where the tree disagrees, then the contested.

        With `each_class`, up to half of the places go to the first row of each class.
        """
        listed = self._usual_shortlist if most <= USUAL_LIST else self._shortlist(most)
        return rank_shortlists(listed, most, each_class)

    @property
    def sentence(self) -> str:
        examples = "training rows" if self.from_rows else "cases"
        alike = "are scored most like" if self.compared_by == "scores" else "most resemble"
        rows, them = counted(len(self), "row"), "it" if len(self) == 1 else "them"
        return f"The model's answers for {rows}, beside the {examples} that {alike} {them}."

    @property
    def notes(self) -> list[str]:
        """What a reader should know of the rows' classes, and of how they were compared."""
        return self._notes(self.counts, self.rows.overruled)

    @property
    def sources(self) -> list[RowSource]:
        return [self.rows, self.tree.cases, self.examples.rows]

    def for_others(self) -> Self:
        tree = self.tree.for_others()
        if tree is self.tree or self.from_rows:
            return self
        return replace(self, tree=tree, examples=Examples.of(tree))

    def summary(self) -> dict[str, Any]:
        return self._summary(self.counts, self.rows.overruled) | {"notes": self.notes}

    def to_polars(self) -> pl.DataFrame:
        """A line for each row, with its `id`, `predicted`, `support_id`, `rival_id` and more."""
        return pl.concat(self.table_parts())

    def table_parts(self) -> Iterator[pl.DataFrame]:
        return self._each(lambda _, batch: _table_of(batch), "Writing", ALL_BUT_IDS)

    def _summary(self, counts: Counts, overruled: int | None) -> dict[str, Any]:
        """For all rows or for one, as `_notes` is."""
        return {
            "rows": counts.rows,
            "fidelity": counts.fidelity,
            "disagreements": counts.disagreements,
            "contested": counts.contested,
            "far": counts.far,
            "cases": len(self.tree),
            "space": self.tree.space.name,
            "compared_by": counts.best_basis,
            "kind": self.rows.schema.kind,
        } | ({} if overruled is None else {"overruled": overruled})

    def _notes(self, counts: Counts, overruled: int | None) -> list[str]:
        tree, notes = self.tree, overruled_notes(overruled)
        if overruled is None and tree.origin.overruled and not tree.threshold:
            notes.append(WITHOUT_DECISIONS.format(counted(tree.origin.overruled, "row")))
        best, *others = counts.compared_by
        return notes + [
            f"For {counted(rows, 'row')} there {MISSING[best]} to compare, in the row or among a "
            f"class's cases, so the cases shown were chosen by {name}."
            + (f" {NOT_ALIKE}" if name == "scores" else "")
            for name in others
            if (rows := counts.compared_by[name])
        ]

    def _flags(self, at: int | slice = slice(None)) -> RowFlags:
        """For one row, or for all."""
        top, found, bases, outlying = self.arrays
        radii = self.examples.radii
        radius = radii[bases[at]] if len(radii) > 1 else float(radii[0])
        return RowFlags(
            agrees=self.tree.flat.classes[found.cases[FINAL, at]] == top.predicted[at],
            contested=top.margin[at] < CONTESTED,
            far=(found.distances[SUPPORT, at] > radius) | outlying[at],
        )

    @cached_property
    def _usual_shortlist(self) -> pl.DataFrame:
        return self._shortlist(USUAL_LIST)

    def _shortlist(self, most: int) -> pl.DataFrame:
        def step(start: int, own: Explanations) -> pl.DataFrame:
            keys = own.top.margin.astype(float) + 2 * own.agrees
            return shortlist_of_chunk(start, keys, own.top.predicted, most)

        return pl.concat(self._each(step, "Choosing rows to show"))

    def _each(
        self,
        use: Callable[[int, "Explanations"], Part],
        doing: str,
        unread: Collection[str] = LABELS_TOO,
    ) -> Iterator[Part]:
        """For each chunk of rows, `use(its first position, its explanations)`."""
        tree, examples, job = self.tree, self.examples, self.searched.of(self.rows[:0], ())

        def step(chunk: Chunk, arrays: Arrays) -> Part:
            return use(chunk.start, Explanations(tree, job.of(chunk.rows, arrays), examples))

        return self.searched.each(step, doing, unread)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(PlottableResult):
    """Why the model gave one row its class: the nearest case for, and the nearest against.

    Attributes:
        batch: The explanations that it is one of.
        position: Its place among those.
    """

    title = "Why this prediction"
    view = "explanation"

    batch: Explanations
    position: int

    @cached_property
    def row(self) -> Row:
        """The row that is explained, with its probabilities and its item."""
        return self.batch.rows[:].row(self.position)

    @cached_property
    def id(self) -> Name:
        """The row's id."""
        return self.row.id

    @property
    def predicted(self) -> Name:
        """The model's class for it."""
        return self.batch.tree.classes[int(self.batch.top.predicted[self.position])]

    @property
    def runner_up(self) -> Name:
        """The model's second choice."""
        return self.batch.tree.classes[int(self.batch.top.runner_up[self.position])]

    @property
    def margin(self) -> float:
        """The top probability less the second."""
        return float(self.batch.top.margin[self.position])

    @property
    def contested(self) -> bool:
        """Whether the margin is below 0.5."""
        return bool(self._flags.contested)

    @property
    def compared_by(self) -> str:
        """What its support and its rival were chosen by."""
        return self.batch.examples.bases[int(self.batch.arrays.bases[self.position])]

    @cached_property
    def support(self) -> Row | None:
        """The nearest case of the predicted class, if that has one."""
        return self._case(SUPPORT)

    @cached_property
    def rival(self) -> Row | None:
        """The nearest case of the runner-up class, if that has one."""
        return self._case(RIVAL)

    @cached_property
    def final(self) -> Row:
        """The case where the descent ends."""
        return self.batch.tree.cases.row(self.batch.found.cases[FINAL, self.position])

    @property
    def support_id(self) -> Name | None:
        """The id of the support."""
        return None if self.support is None else self.support.id

    @property
    def rival_id(self) -> Name | None:
        """The id of the rival."""
        return None if self.rival is None else self.rival.id

    @property
    def final_id(self) -> Name:
        """The id of the final case."""
        return self.final.id

    @property
    def support_distance(self) -> float | None:
        """How far the row is from its support."""
        return self._distance(SUPPORT)

    @property
    def rival_distance(self) -> float | None:
        """How far the row is from its rival."""
        return self._distance(RIVAL)

    @property
    def final_distance(self) -> float | None:
        """How far the row is from its final case."""
        return self._distance(FINAL)

    @property
    def steps(self) -> list[Row]:
        """The cases of the descent, from the root to the final one."""
        tree = self.batch.tree
        return [tree.cases.row(case) for case in path_to(tree.parents, self.final.position)]

    @property
    def path(self) -> list[Name]:
        """The ids of the `steps`."""
        tree = self.batch.tree
        return [tree.cases.id_at(case) for case in path_to(tree.parents, self.final.position)]

    @property
    def agrees(self) -> bool:
        """Whether the final case is of the predicted class."""
        return bool(self._flags.agrees)

    @property
    def far(self) -> bool:
        """Whether no case of the predicted class is near the row."""
        return bool(self._flags.far)

    @property
    def leading(self) -> list[Name]:
        """The classes whose probabilities matter here: the top two, and any close behind."""
        return [
            name for n, (name, share) in enumerate(self.row.top(4)) if n < 2 or share >= NOTABLE
        ]

    @cached_property
    def fields(self) -> list[FieldDifference]:
        """Its fields beside its cases', first those in which it sides with its support."""
        cases = [case for case in (self.support, self.rival) if case]
        return differences(self.batch.tree.fields, self.row, cases)

    @property
    def claim(self) -> str:
        """The prediction and its two cases, in one sentence."""
        shares = [share for _, share in self.row.top(2)]
        decimals = next((n for n in range(4) if abs(shares[0] - shares[1]) >= 0.01 / 10**n), 1)
        first, second = (percent(share, decimals) for share in shares)
        claim = (
            f"The model calls row {self.id} “{self.predicted}” ({first}) "
            f"rather than “{self.runner_up}” ({second}){self._decided_by}"
        )
        cases, noun = [], "training row" if self.batch.from_rows else "case"
        if self.support_id == self.id and self.support_distance == 0:
            cases.append(f"it is itself a {noun}{' of the tree' * (not self.batch.from_rows)}")
        elif self.support and not self.far:
            nearness = NEARNESS.get(self.compared_by, "resembles")
            cases.append(f"it {nearness} {noun} {self.support_id}")
        elif self.support:
            cases.append(f"its nearest “{self.predicted}” is {noun} {self.support_id}")
        if self.rival:
            cases.append(f"the nearest “{self.runner_up}” is {noun} {self.rival_id}")
        return f"{claim}: {', and '.join(cases)}." if cases else f"{claim}."

    @property
    def _decided_by(self) -> str:
        """What gave the row its class, where that is not simply its largest score."""
        rows, threshold = self.row.rows, self.batch.tree.threshold
        proba, own = rows.proba[self.row.position], self.batch.top.predicted[self.position]
        if threshold is None:
            return "" if proba[own] == proba.max() else " by its own decision, against its scores"
        if own == (proba[1] >= np.float32(threshold)):
            return f" at its threshold of {100 * threshold:g}%"
        return f" by its own decision, against its threshold of {100 * threshold:g}%"

    @property
    def note(self) -> str | None:
        """Why it lacks a support or a rival, or that its support is not near. Else None."""
        top, why_none = self.batch.top, self.batch.examples.why_none
        of_support = NOT_NEAR if self.far else None
        of_support = why_none[top.predicted[self.position]] or of_support
        return " ".join(filter(None, [of_support, why_none[top.runner_up[self.position]]])) or None

    @property
    def caveats(self) -> list[str]:
        """What weakens this explanation, a sentence each."""
        caveats = [note] if (note := self.note) else []
        if self.batch.arrays.outlying[self.position]:
            fields = self.batch.tree.space.outlying(self.row.rows[self.position])
            names = (f"“{name}”" for name, mask in fields.items() if mask[0])
            caveats.append(f"It lies far outside the cases in {' and '.join(names)}.")
        if self.compared_by == "scores" != (best := self.batch.examples.bases[0]):
            caveats.append(f"There {MISSING[best]} to compare, so its cases were chosen by scores.")
        if self.rival and has_same_fields(self.batch.tree.fields, self.row, self.rival):
            caveats.append(EQUALS_RIVAL)
        if not self.agrees:
            caveats.append(f"The tree disagrees: its path ends at “{self.final.predicted}”.")
        return caveats

    @property
    def sentence(self) -> str:
        return " ".join([self.claim, *self.caveats])

    @property
    def notes(self) -> list[str]:
        return self.batch._notes(self._counts, self.row.overruled)

    @property
    def sources(self) -> list[RowSource]:
        return self.batch.sources

    def for_others(self) -> Self:
        return replace(self, batch=self.batch.for_others())

    def summary(self) -> dict[str, Any]:
        shown = {"row": self.row, "support": self.support, "rival": self.rival}
        return (
            self.batch._summary(self._counts, self.row.overruled)
            | {name: getattr(self, name) for name in ("notes", *COLUMNS, "contested", "sentence")}
            | {role: row and _contents(row) for role, row in shown.items()}
        )

    def to_polars(self) -> pl.DataFrame:
        """Its one line of the table of `Explanations`."""
        return self.batch[self.position : self.position + 1].to_polars()

    @cached_property
    def _flags(self) -> RowFlags:
        return self.batch._flags(self.position)

    @cached_property
    def _counts(self) -> Counts:
        bases = {name: int(name == self.compared_by) for name in self.batch.examples.bases}
        return Counts(1, int(not self.agrees), int(self.contested), int(self.far), bases)

    def _distance(self, role: int) -> float | None:
        distance = float(self.batch.found.distances[role, self.position])
        return distance if distance < np.inf else None

    def _case(self, role: int) -> Row | None:
        case = self.batch.found.cases[role, self.position]
        return None if case == NONE else self.batch.examples.rows.row(case)


def _contents(row: Row) -> dict[str, Any]:
    """A row or a case as JSON values. Its image file is not opened."""
    probabilities = {str(name): share for name, share in row.probabilities.items()}
    about = {"id": row.id, "class": row.predicted, "label": row.label}
    return about | {"probabilities": probabilities, "text": row.text, "fields": row.fields}


def _table_of(batch: Explanations) -> pl.DataFrame:
    tree, top, cases = batch.tree, batch.top, np.ascontiguousarray(batch.found.cases)
    ids = batch.examples.rows.ids.extend_constant(None, 1)  # so that NONE, the last, is null
    away = [pl.Series(each).replace(np.inf, None) for each in batch.found.distances.copy()]
    flags, sentences = batch._flags(), pl.Series([*batch.examples.why_none, NOT_NEAR])
    of_support = np.where(flags.far & (cases[SUPPORT] != NONE), len(sentences) - 1, top.predicted)
    notes = [sentences.gather(of_support), sentences.gather(top.runner_up)]
    return pl.select(
        id=batch.rows[:].ids,
        predicted=tree.class_names.gather(top.predicted),
        runner_up=tree.class_names.gather(top.runner_up),
        margin=pl.Series(top.margin),
        support_id=ids.gather(cases[SUPPORT]),
        support_distance=away[SUPPORT],
        rival_id=ids.gather(cases[RIVAL]),
        final_id=tree.cases.ids.gather(cases[FINAL]),
        agrees=pl.Series(flags.agrees),
        path=tree.paths.gather(cases[FINAL]),
        rival_distance=away[RIVAL],
        final_distance=away[FINAL],
        far=pl.Series(flags.far),
        note=pl.concat_str(notes, separator=" ", ignore_nulls=True).replace("", None),
        compared_by=pl.Series(batch.examples.bases).gather(batch.arrays.bases),
    )
