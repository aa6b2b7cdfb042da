"""`Tree.explain` with a model: explanations that also have reasons and changes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import counted, percent
from bordercase.base.tensors import to_numpy
from bordercase.reasons.explainer import BLOCK_ROWS, Explainer
from bordercase.reasons.preparing import prepare
from bordercase.reasons.row_details import RowDetails
from bordercase.reasons.tables import columns_of_findings, record_of
from bordercase.schema.classes import Name, find_class
from bordercase.sources.protocol import RowSource
from bordercase.tree.case_tree import CaseTree
from bordercase.tree.explanations import Explanation, Explanations, explain

# The fields that an overview lists.
LISTED_FIELDS = 12


def explain_with_model(
    tree: CaseTree,
    inputs: Any,
    model: Any,
    training: RowSource | None,
    to: Any = None,
    **options: Any,
) -> "ModelExplanations":
    """The inputs are scored now. A row's reasons and changes are found when they are asked for."""
    wanted = None if to is None else find_class(to_numpy(to), tree.classes)
    setup = prepare(tree, tree.cases, model, inputs, **options)
    by_cases = explain(tree, setup.rows, training)
    return ModelExplanations(
        **_fields_of(by_cases),
        explainer=Explainer(setup, tree.cases, wanted),
        positions=np.arange(len(setup.rows)),
    )


def _fields_of(explained: Explanations) -> dict[str, Any]:
    return {field.name: getattr(explained, field.name) for field in fields(Explanations)}


class FieldCount(NamedTuple):
    """Of the rows in an overview, those in which a field has each role.

    Attributes:
        part: The field's name.
        strongest_reason: The number of rows whose strongest reason it is.
        changed: The number of rows whose smallest change alters it.
    """

    part: str
    strongest_reason: int
    changed: int


class Overview(NamedTuple):
    """What the model answered about an even sample of the rows.

    Attributes:
        asked: The number of rows in the sample.
        found: Those for which a change was found.
        mean_parts: The mean number of parts in a row's smallest change.
        fields: How often each field mattered.
    """

    asked: int
    found: int
    mean_parts: float | None
    fields: list[FieldCount]


@dataclass(frozen=True, eq=False, repr=False)
class ModelExplanations(Explanations):
    """Explanations with reasons and changes. The model is asked only about the rows that are used.

    The table covers all rows. The sentence, the summary and the page cover an even sample.
    """

    title = "What decides the predictions"
    view = "model_explanations"

    explainer: Explainer
    positions: Ints  # of its rows among the inputs

    @overload
    def __getitem__(self, at: int) -> "ModelExplanation": ...
    @overload
    def __getitem__(self, at: slice | Array | list[int]) -> "ModelExplanations": ...
    def __getitem__(self, at: Any) -> "ModelExplanation | ModelExplanations":
        one = isinstance(at := to_numpy(at), int | np.integer)
        positions = self.positions[self.rows[:].located(at)]
        some = replace(self, searched=self.searched.at(at), positions=positions)
        return ModelExplanation(some, 0) if one else some

    def __iter__(self) -> Iterator["ModelExplanation"]:
        """Rows are asked about together when the first of them is: 1, then 2, then 4 and so on."""
        start = 0
        while start < len(self):
            some = self[start : start + min(start + 1, BLOCK_ROWS)]
            yield from (ModelExplanation(some, at, together=True) for at in range(len(some)))
            start += len(some)

    @cached_property
    def changed_inputs(self) -> Any:
        """The inputs with each row's smallest change made, in the type given.

        A row for which none was found stays as it is. Image files come back as PIL images, and a
        data set's rows as one batch.
        """
        return self.explainer.changed_inputs(self.positions)

    @cached_property
    def by_cases(self) -> Explanations:
        """The same rows, explained by their cases alone."""
        return Explanations(**_fields_of(self))

    @cached_property
    def sample(self) -> "ModelExplanations":
        """Evenly spaced rows, as many as a page can wait for. The model is asked about them now."""
        most = min(kind.sampled_rows for kind in self.explainer.setup.parts.kinds)
        count = min(most, len(self))
        some = self[np.arange(count) * len(self) // max(count, 1)]
        self.explainer.findings(some.positions)
        return some

    @cached_property
    def overview(self) -> Overview:
        """How often a change was found in the `sample`, and which fields mattered."""
        findings, parts = self.explainer.findings(self.sample.positions), self.explainer.setup.parts
        smallest = [each.changes[0] for each in findings if each.changes]
        sizes = [len(change.parts) for change in smallest if change.parts]
        strongest = Counter(each.parts[0] for each in findings if max(each.weights, default=0) > 0)
        changed = Counter(part for change in smallest for part in change.parts)
        counts = [
            FieldCount(name, strongest[part], changed[part])
            for part, name in enumerate(parts.field_names)
            if strongest[part] or changed[part]
        ]
        counts.sort(key=lambda count: (-count.strongest_reason, -count.changed))
        mean = sum(sizes) / len(sizes) if sizes else None
        return Overview(len(findings), len(smallest), mean, counts[:LISTED_FIELDS])

    @property
    def sentence(self) -> str:
        (asked, found, mean, counts), wanted = self.overview, self.explainer.wanted
        some = f"{asked:,} of " if asked < len(self) else ""
        sentences = [f"The model was asked about {some}{counted(len(self), 'row')}."]
        if counts and counts[0].strongest_reason:
            share = percent(counts[0].strongest_reason / asked)
            sentences.append(f"Its strongest reason is most often {counts[0].part} ({share}).")
        answer = "otherwise" if wanted is None else f"“{self.tree.classes[wanted]}”"
        parts = self.explainer.setup.parts.plural
        size = "" if mean is None else f", with {mean:.1f} {parts} changed on average"
        sentences.append(f"It can be made to say {answer} for {found:,} of them{size}.")
        return " ".join(sentences)

    @property
    def notes(self) -> list[str]:
        return self.explainer.setup.notes + super().notes

    def summary(self) -> dict[str, Any]:
        asked, found, mean_parts, counts = self.overview
        return super().summary() | {
            "asked": asked,
            "found": found,
            "mean_parts": mean_parts,
            "field_counts": [count._asdict() for count in counts],
            "max_calls": self.explainer.setup.max_calls,
        }

    def table_parts(self) -> Iterator[pl.DataFrame]:
        with self.explainer.showing_progress(len(self)):
            for start in range(0, max(len(self), 1), BLOCK_ROWS):
                some = self[start : start + BLOCK_ROWS]
                found = columns_of_findings(self.explainer.findings(some.positions), self.explainer)
                yield some.by_cases.to_polars().hstack(found)

    def __repr__(self) -> str:
        """It does not ask the model."""
        return f"<{type(self).__name__}: {counted(len(self), 'row')}>"


@dataclass(frozen=True, eq=False, repr=False)
class ModelExplanation(Explanation):
    """What decides one row's class and what would change it, beside its support and its rival."""

    view = "model_explanation"

    batch: ModelExplanations
    together: bool = False  # whether the model is asked about its whole batch at once

    @cached_property
    def details(self) -> RowDetails:
        explainer, position = self.batch.explainer, int(self.batch.positions[self.position])
        if self.together and position not in explainer.kept:
            explainer.findings(self.batch.positions)
        return RowDetails(explainer, position, self.batch.tree.cases)

    @property
    def against(self) -> Name:
        """The class whose cases the reasons are measured against."""
        return self.details.finding.against

    @property
    def reasons(self) -> list[dict[str, Any]]:
        """Each `part` with its `weight`, the strongest for the predicted class first."""
        return self._record["reasons"]  # type: ignore[no-any-return]

    @property
    def changes(self) -> list[dict[str, Any]] | None:
        """The smallest change, as each `part` with its `from` and `to`. None if none was found."""
        return self._record["changes"]  # type: ignore[no-any-return]

    @property
    def becomes(self) -> Name | None:
        """The model's class after the `changes`."""
        return self._record["becomes"]  # type: ignore[no-any-return]

    @property
    def alternatives(self) -> list[dict[str, Any]]:
        """Up to three `changes` that share no part, each with `becomes` and its `probability`."""
        return self._record["alternatives"]  # type: ignore[no-any-return]

    @property
    def changed_inputs(self) -> Any:
        """Inputs of this one row, with its smallest change made."""
        return self.details.changed_input(next(iter(self.details.finding.changes), None))

    @property
    def by_cases(self) -> Explanation:
        """The same row, explained by its cases alone."""
        return Explanation(self.batch.by_cases, self.position)

    @property
    def claim(self) -> str:
        """The prediction, its main reasons, and the smallest change."""
        details = self.details
        return (
            f"The model calls row {self.id} “{self.predicted}” ({details.share}){self._decided_by}"
            f"{details.why} {details.what_would_change}"
        )

    @property
    def sentence(self) -> str:
        return " ".join([self.claim, *self.details.caveats])

    def summary(self) -> dict[str, Any]:
        asked = {"max_calls": self.batch.explainer.setup.max_calls, "notes": self.notes}
        found = self._record | {"sentence": self.sentence}
        return self.by_cases.summary() | asked | found

    @property
    def _record(self) -> dict[str, Any]:
        return record_of(self.details.finding)
