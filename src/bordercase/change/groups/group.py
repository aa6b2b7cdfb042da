"""A group of rows, and how it fared."""

from dataclasses import dataclass
from typing import Any

from bordercase.base.arrays import Ints
from bordercase.base.formatting import percent, printable
from bordercase.change.by_class import change_in_words
from bordercase.change.conditions import FEW_ROWS, Condition, all_of
from bordercase.schema.classes import Name

FIELDS = "fields"
# The classes whose rates a table for people shows.
MOVED_CLASSES = 3


@dataclass(frozen=True, eq=False, repr=False)
class Group:
    """Rows that meet some conditions, or that look alike: all of them, or those of one label.

    Attributes:
        conditions: What its rows have in common. Empty if it was found by likeness.
        label: The label of its rows, or None if it takes those of any label.
        found_by: "fields", "features", "images" or "texts".
        named: Whether it was asked for with `by`.
        rows: The number of its rows.
        changed: Those that changed class.
        old_rates: Of all rows that meet the conditions, the share that the old model gives each
            class.
        new_rates: The same for the new model.
        fixed: Its rows that only the new model gets right. None without labels, like the next four.
        broken: Its rows that only the old model gets right.
        old_accuracy: The old model's accuracy on its rows.
        new_accuracy: The new model's.
        p_value: Of the change, allowing for all the groups that were tried.
        verdict: "worse", "better", "no clear change" or "unlabelled".
    """

    conditions: tuple[Condition, ...]
    label: Name | None
    found_by: str
    named: bool
    rows: int
    distinct_rows: float  # that meet the conditions, of any label
    changed: int
    old_rates: dict[Name, float]
    new_rates: dict[Name, float]
    fixed: int | None
    broken: int | None
    old_accuracy: float | None
    new_accuracy: float | None
    p_value: float | None
    verdict: str
    broken_positions: Ints  # among the common rows; kept only for a group that is worse
    through_label: bool = False  # it is worse only within a label, which is a group of its own

    @property
    def rare(self) -> bool:
        return self.distinct_rows < FEW_ROWS

    @property
    def name(self) -> str:
        """The group in words."""
        return self._name(self.where)

    @property
    def redacted_name(self) -> str:
        """The name without a value that only a few rows have."""
        return self._name(all_of(self.conditions, self.distinct_rows))

    def _name(self, conditions: str) -> str:
        rows = "rows" if self.label is None else f"“{self.label}” rows"
        return (
            f"{rows} where {conditions}"
            if conditions
            else f"{self.rows:,} {rows} with similar {self.found_by}"
        )

    @property
    def fall(self) -> str:
        return change_in_words(self.old_accuracy, self.new_accuracy, self.broken, self.fixed)

    @property
    def answers(self) -> list[str]:
        """How often each model gives the classes whose rates moved most."""
        old, new = self.old_rates, self.new_rates
        moved = sorted(old, key=lambda name: -abs(new[name] - old[name]))[:MOVED_CLASSES]
        shown = (name for name in old if name in moved)
        return [f"“{name}” {percent(old[name], 1)} to {percent(new[name], 1)}" for name in shown]

    @property
    def where(self) -> str:
        """Its conditions in words."""
        return all_of(self.conditions)

    def summary(self) -> dict[str, Any]:
        names = ["label", "rows", "fixed", "broken", "p_value", "verdict", "found_by", "named"]
        names += ["changed", "old_accuracy", "new_accuracy"]
        rates = {
            name: {str(key): rate for key, rate in getattr(self, name).items()}
            for name in ("old_rates", "new_rates")
        }
        own = {"conditions": [each.summary() for each in self.conditions], "text": self.name}
        return own | {name: getattr(self, name) for name in names} | rates

    def __repr__(self) -> str:
        return f"<Group: {printable(self.name)}, {self.rows:,} rows, {self.verdict}>"
