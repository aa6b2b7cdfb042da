"""The cases behind one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.formatting import counted, percent
from bordercase.result import Result
from bordercase.schema.classes import Name
from bordercase.schema.named_columns import columns_as_frame, dicts_as_columns, feature_title
from bordercase.schema.values import series_of


class Case(NamedTuple):
    """A row that a stream's model keeps.

    Attributes:
        id: The id that it came with, or else its `row`.
        row: Its number in the stream.
        label: Its label.
        reason: Why it was added; or, for one that is gone, why it was removed.
        fields: Its features by name.
    """

    id: Name
    row: int
    label: Name
    reason: str
    fields: dict[Any, Any]

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"fields": with_titles(self.fields)}


def with_titles(fields: dict[Any, Any]) -> dict[str, Any]:
    return {feature_title(name): value for name, value in fields.items()}


def case_table(cases: Sequence[Case], **columns: pl.Series) -> pl.DataFrame:
    """A line for each case: what it is, these other columns, and its features."""
    own = {name: series_of([getattr(case, name) for case in cases]) for name in Case._fields[:-1]}
    table = pl.DataFrame(own | columns)
    fields = dicts_as_columns([case.fields for case in cases])
    return table.hstack(columns_as_frame(fields, table.columns))


@dataclass(frozen=True, eq=False, repr=False)
class Vote(Result):
    """The cases that voted on a row.

    Attributes:
        predicted: The class that won. None if the model has no cases.
        voters: Each case with its share of the vote, the largest first.
        shares: Each class's share of the vote, the largest first.
    """

    title = "The cases behind a prediction"
    view = "vote"

    predicted: Name | None
    voters: tuple[tuple[Case, float], ...]
    shares: dict[Name, float]

    @property
    def cases(self) -> list[Case]:
        """The cases of `voters`."""
        return [case for case, _ in self.voters]

    @property
    def sentence(self) -> str:
        if self.predicted is None:
            return "No prediction: there are no cases yet."
        case, share = next(voter for voter in self.voters if voter[0].label == self.predicted)
        if len(self.voters) == 1:
            return f"“{self.predicted}”, because the row is most like case {case.id}."
        return (
            f"“{self.predicted}”, with {percent(self.shares[self.predicted])} of the vote of "
            f"{counted(len(self.voters), 'case')}; case {case.id} casts {percent(share)}."
        )

    def summary(self) -> dict[str, Any]:
        cases = [case.summary() | {"share": share} for case, share in self.voters]
        return {"predicted": self.predicted, "cases": cases}

    def to_polars(self) -> pl.DataFrame:
        """A line for each case that voted, with its `share`."""
        shares = pl.Series([share for _, share in self.voters], dtype=pl.Float64)
        return case_table(self.cases, share=shares)
