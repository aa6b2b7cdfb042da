"""Conditions on a field, such as `age over 60`, and their words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bordercase.schema.classes import Name, plain
from bordercase.tree.categories import Categories
from bordercase.tree.fields import Number
from bordercase.tree.time_fields import TimeKind, written_time

# A value that fewer rows have may point at a person, and stays out of a Markdown summary.
FEW_ROWS = 20
# Dates and durations: what a cut may be rounded to, in seconds, and the least steps in a spread.
TIME_UNITS, TIME_STEPS = (86_400, 3600, 60, 1, 1e-3), 40


class Condition(NamedTuple):
    """A condition on one field, such as age > 57.

    Attributes:
        field: The field's name.
        op: "==", "!=", "<=" or ">".
        value: What the field is compared with. None stands for a missing value.
    """

    field: str
    op: str
    value: Name | None
    number: float | None = None  # in a field of numbers or times: the value as one, or NaN
    time_kind: TimeKind | None = None
    spelling: str | None = None  # in a category: the value as `as_text` spells it

    @staticmethod
    def on_category(field: str, op: str, known: Categories, code: int) -> "Condition":
        return Condition(field, op, plain(known.values[code]), spelling=known.spellings[code])

    @staticmethod
    def missing(field: str, kind: Number | None) -> "Condition":
        """That a field has no value. The `kind` is None for a category."""
        return Condition(field, "==", None, *((np.nan, kind.time_kind) if kind else ()))

    @property
    def phrase(self) -> str:
        """Such as "over 57" or "is Sales"."""
        over = "after" if self.time_kind == "date" else "over"
        words = {"==": "is", "!=": "is not", "<=": "up to", ">": over}
        return f"{words[self.op]} {'missing' if self.value is None else self.value}"

    @property
    def text(self) -> str:
        """The condition in words, such as "age over 57"."""
        return f"{self.field} {self.phrase}"

    def redacted_text(self, rows: float) -> str:
        """The text for a Markdown summary, if so many rows meet the condition."""
        if rows >= FEW_ROWS or self.op == "!=" or self.value is None:
            return self.text
        return f"{self.field} is {'a rare value' if self.op == '==' else 'in a narrow range'}"

    def clause(self, rows: float) -> str:
        cut = self.op in ("<=", ">") and rows >= FEW_ROWS
        return f"{self.field} is {self.phrase}" if cut else self.redacted_text(rows)

    def summary(self) -> dict[str, Any]:
        return {"field": self.field, "op": self.op, "value": self.value}


def all_of(conditions: Sequence[Condition], rows: float = np.inf) -> str:
    """Conditions as one clause. Given the `rows` that meet them, it is fit for Markdown."""
    if rows >= FEW_ROWS and len(conditions) == 2 and conditions[0].field == conditions[1].field:
        low, high = sorted(conditions, key=lambda each: each.op != ">")
        if (low.op, high.op) == (">", "<="):
            return f"{low.clause(rows)} and {high.phrase}"
    return " and ".join(dict.fromkeys(condition.clause(rows) for condition in conditions))


def at_value(kind: Number, op: str, number: float) -> Condition:
    number = float(number)
    whole = number.is_integer() and abs(number) < 1e15
    shown = (
        written_time(number, kind.time_kind) if kind.time_kind else int(number) if whole else number
    )
    return Condition(kind.name, op, shown, number, kind.time_kind)


def round_cut(cut: float, kind: Number) -> float:
    """With no more detail than the field's spread calls for."""
    if kind.time_kind:
        unit = next((unit for unit in TIME_UNITS if TIME_STEPS * unit <= kind.scale), 1e-6)
        return float(cut // unit * unit)  # down, so that the last day of 9999 stays a date
    digits = 4 + max(0, int(np.log10(1 + abs(kind.centre) / kind.scale)))
    return float(f"{cut:.{digits}g}")
