"""The cases behind one prediction."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from bordercase.base.formatting import counted, percent
from bordercase.result import Result
from bordercase.schema.classes import Name
from bordercase.schema.values import series_of
from bordercase.stream.shapes import frame_of, named_columns, plain_fields, title_of


class Case(NamedTuple):
    id: Name  # its row, unless it came with an id
    row: int
    label: Name
    reason: str  # why it was added; or, for one that is gone, removed
    fields: dict[Any, Any]

    @classmethod
    def of(cls, row: int, label: Name, reason: str, x: Mapping[Any, Any]) -> "Case":
        own_id, fields = plain_fields(x)
        return cls(row if own_id is None else own_id, row, label, reason, fields)

    def summary(self) -> dict[str, Any]:
        return self._asdict() | {"fields": {title_of(name): v for name, v in self.fields.items()}}


def table_of(cases: Sequence[Case], **columns: pl.Series) -> pl.DataFrame:
    """A line for each case: what it is, these other columns, and its features."""
    own = {name: series_of([getattr(case, name) for case in cases]) for name in Case._fields[:-1]}
    table = pl.DataFrame(own | columns)
    fields = named_columns([case.fields for case in cases], ())[0]
    return table.hstack(frame_of(fields, table.columns))


@dataclass(frozen=True, eq=False, repr=False)
class Vote(Result):
    """The cases that voted on a row."""

    title = "The cases behind a prediction"
    view = "vote"

    predicted: Name | None
    voters: tuple[tuple[Case, float], ...]  # each with its share of the vote, the largest first

    @property
    def cases(self) -> list[Case]:
        return [case for case, _ in self.voters]

    @property
    def shares(self) -> dict[Name, float]:
        """Each class's share of the vote, the largest first."""
        totals: Counter[Name] = Counter()
        for case, share in self.voters:
            totals[case.label] += share  # type: ignore[assignment]
        return dict(totals.most_common())

    @property
    def sentence(self) -> str:
        if self.predicted is None:
            return "No prediction: there are no cases yet."
        case, share = next(voter for voter in self.voters if voter[0].label == self.predicted)
        return (
            f"“{self.predicted}”, with {percent(self.shares[self.predicted])} of the vote of "
            f"{counted(len(self.voters), 'case')}; case {case.id} casts {percent(share)}."
        )

    def summary(self) -> dict[str, Any]:
        cases = [case.summary() | {"share": share} for case, share in self.voters]
        return {"predicted": self.predicted, "cases": cases}

    def to_polars(self) -> pl.DataFrame:
        shares = pl.Series([share for _, share in self.voters], dtype=pl.Float64)
        return table_of(self.cases, share=shares)
