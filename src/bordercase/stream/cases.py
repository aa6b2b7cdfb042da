"""What can be asked of a base of cases, whether it is still learning or frozen."""

from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.schema.classes import MISSING, Name
from bordercase.schema.values import series_of
from bordercase.stream.classes import Classes
from bordercase.stream.codebook import Codebook
from bordercase.stream.kernels.base import EMPTY, Base, empty_base, room_for, widened
from bordercase.stream.kernels.edits import REASONS, RECENT
from bordercase.stream.kernels.scaling import place_all
from bordercase.stream.kernels.voting import NO_ROW, predict_rows, voters_of
from bordercase.stream.shapes import Columns, frame_of, is_id, rows_of, title_of
from bordercase.stream.vote import Case, Vote

NOT_A_CASE = np.array([NO_ROW])


class CaseBase:
    """A nearest-neighbour classifier over real rows. With no cases, it predicts None."""

    base: Base
    values: Array  # by slot
    reasons: Ints
    codebook: Codebook
    classes: Classes
    numbered = True  # whether the cases' rows are places in a stream

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def slots(self) -> Ints:
        """Those that hold a case, the oldest case's first."""
        rows = self.base.rows
        return np.argsort(rows, kind="stable")[(rows == EMPTY).sum() :]

    def predict_one(self, x: Any) -> Name | None:
        """The class of one row: a dict of features, or a flat list or array of them."""
        return self.classes.name_of(
            self.codes_for(self.codebook.encode_one(x, False), NOT_A_CASE)[0]
        )

    def predict(self, X: Any) -> list[Name | None]:
        """The class of each row of a data frame, a 2-D array or a list of dicts."""
        codes = self.codes_for(self.codebook.encode(X, False))
        return list(map(self.classes.name_of, codes.tolist()))

    def predict_proba_one(self, x: Any) -> dict[Name, float]:
        """Each class's share of the vote. These are not calibrated probabilities."""
        slots, shares = self.voters(self.codebook.encode_one(x, False)[0])
        totals = np.bincount(self.base.labels[slots], shares, len(self.classes.names))
        return dict(zip(self.classes.names, totals.tolist(), strict=True)) if len(slots) else {}

    def explain_one(self, x: Any) -> Vote:
        """The cases behind a prediction, the most influential first."""
        values = self.codebook.encode_one(x, False)
        slots, shares = self.voters(values[0])
        cases = tuple(zip(self.cases_in(slots), shares.tolist(), strict=True))
        return Vote(self.classes.name_of(self.codes_for(values)[0]), cases)

    @property
    def settings(self) -> dict[str, float]:
        """All that decides a prediction besides the cases."""
        rule, axes = self.base.rule[0], self.base.axes
        settings = {name: float(rule[name]) for name in ("recency", "sharpness", "blur")}
        for name in self.codebook.names:
            place = self.codebook.places.get(name, len(axes))
            if place < len(axes) and axes["weight"][place] > 0:
                settings[f"weight of {title_of(name)}"] = float(axes["weight"][place])
                if not axes["category"][place]:
                    settings[f"scale of {title_of(name)}"] = float(axes["spread"][place])
        return settings

    def to_polars(self) -> pl.DataFrame:
        """The cases, oldest first: row, label, the reason for adding it, and the features."""
        slots = self.slots
        table = pl.DataFrame(
            {
                "row": self.base.rows[slots],
                "label": series_of(self.classes.names).gather(self.base.labels[slots]),
                "reason": pl.Series(list(REASONS)).gather(self.reasons[slots]),
            }
        )
        return table.hstack(frame_of(self.columns_of(slots), table.columns))

    def snapshot(self) -> "Snapshot":
        """A frozen copy."""
        base, values = Base._make(array.copy() for array in self.base), self.values.copy()
        classes = Classes(self.classes.names)
        return Snapshot(base, values, self.reasons.copy(), self.codebook.only_for(values), classes)

    def codes_for(self, values: Array, numbers: Ints | None = None) -> Ints:
        """The classes of encoded rows. A row whose number is given does not vote on itself."""
        found = np.empty(len(values), np.int32)
        numbers = np.full(len(values), NO_ROW) if numbers is None else numbers
        predict_rows(self.base, room_for(self.base), values, numbers, found)
        return found

    def voters(self, values: Array, number: int = NO_ROW) -> tuple[Ints, Array]:
        """The slots that vote on an encoded row, and their shares."""
        room = room_for(self.base)
        near = room.near[: voters_of(self.base, room, values, number)]
        return near["slot"].copy(), near["vote"].copy()

    def columns_of(self, slots: Ints) -> Columns:
        return self.codebook.decode(self.values[slots])

    def by_weight(self, columns: Columns) -> Columns:
        """The features that count most come first."""
        weights = dict(zip(self.codebook.places, self.base.axes["weight"], strict=False))
        return dict(sorted(columns.items(), key=lambda column: -weights.get(column[0], 0)))

    def cases_in(self, slots: Ints) -> list[Case]:
        cases, reasons = [], list(REASONS)
        for slot, fields in zip(
            slots, rows_of(self.by_weight(self.columns_of(slots)), len(slots)), strict=True
        ):
            row, label = int(self.base.rows[slot]), self.classes.names[self.base.labels[slot]]
            cases.append(Case.of(row, label, reasons[self.reasons[slot]], fields))
        return cases

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {counted(len(self), 'case')}>"


class Snapshot(CaseBase):
    """A base of cases that no longer changes."""

    def __init__(
        self, base: Base, values: Array, reasons: Ints, codebook: Codebook, classes: Classes
    ) -> None:
        self.base, self.values, self.reasons = base, values, reasons
        self.codebook, self.classes = codebook, classes

    @classmethod
    def of(cls, X: Any, y: Any) -> "Snapshot":
        """The plain nearest-neighbour rule over these cases, by Euclidean distance."""
        codebook, classes = Codebook(), Classes()
        given = codebook.encode(X, True)
        count, labels = len(given), classes.codes_of(y, len(given))
        if not given.size or MISSING in labels:
            raise InputError("A snapshot needs cases, each with features and a label.")
        base, memory = widened(*empty_base(count), given.shape[1])
        mark_axes(base, codebook)
        memory.values[:count], memory.reasons[:] = given, RECENT
        base.rows[:count], base.labels[:count], base.fade[:count] = np.arange(count), labels, 1
        base.rule["voters"], base.rule["used"], base.rule["gappy"] = 1, count, True
        base.axes["centre"], base.axes["spread"] = np.nanmean(given, axis=0), 1
        base.axes["weight"] = np.where(base.axes["category"], 0.5 * (1 - base.axes["id"]), 1)
        place_all(base, memory.values)
        snapshot = cls(base, memory.values, memory.reasons, codebook, classes)
        snapshot.numbered = False
        return snapshot


def mark_axes(base: Base, codebook: Codebook) -> None:
    """Tell the kernels which features are categories, and which is only an id."""
    base.axes["category"][: len(codebook.places)] = codebook.categories
    base.axes["id"][: len(codebook.places)] = list(map(is_id, codebook.places))
