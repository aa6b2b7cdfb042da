"""What can be asked of a base of cases, whether it is still learning or frozen."""

from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.schema.classes import MISSING, Name
from bordercase.schema.label_encoder import LabelEncoder
from bordercase.schema.named_columns import (
    Columns,
    columns_as_dicts,
    columns_as_frame,
    feature_title,
    id_and_fields,
    is_id,
)
from bordercase.schema.values import series_of
from bordercase.stream.learner.arrays import EMPTY, CaseArrays, empty_arrays, scratch_for, widened
from bordercase.stream.learner.edits import REASONS, RECENT
from bordercase.stream.learner.encoding import FeatureEncoder
from bordercase.stream.learner.neighbors import NO_ROW, predict_rows
from bordercase.stream.learner.scaling import scale_features
from bordercase.stream.learner.vote import Case, Vote

NOT_A_CASE = np.array([NO_ROW])


class CaseBase:
    """A nearest-neighbour classifier over real rows. With no cases, it predicts None."""

    arrays: CaseArrays
    values: Array  # slots x features, before scaling
    reasons: Ints  # by slot, why the case was added
    encoder: FeatureEncoder
    classes: LabelEncoder
    numbered = True  # whether the cases' rows are places in a stream
    small = False  # whether it is a monitor's small model, in which the nearest case alone answers

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def slots(self) -> Ints:
        """The slots that hold a case, the oldest case's first."""
        rows = self.arrays.rows
        return np.argsort(rows, kind="stable")[(rows == EMPTY).sum() :]

    def predict_one(self, x: Any) -> Name | None:
        """The class of one row, or None while there are no cases.

        Args:
            x: A dict of features, or a flat list or array of them.
        """
        codes = self.predict_codes(self.encoder.encode_one(x, False), NOT_A_CASE)
        return self.classes.name_of(codes.item())

    def predict(self, X: Any) -> list[Name | None]:
        """The class of each row.

        Args:
            X: A data frame, a 2-D array or a list of dicts.
        """
        codes = self.predict_codes(self.encoder.encode(X, False))
        return list(map(self.classes.name_of, codes.tolist()))

    def predict_proba_one(self, x: Any) -> dict[Name, float]:
        """Each class's share of the vote. These are not calibrated probabilities.

        Args:
            x: One row, as for `predict_one`.
        """
        _, slots, votes = self.voters(self.encoder.encode_one(x, False))
        return self._class_shares(slots, votes)

    def explain_one(self, x: Any) -> Vote:
        """The cases behind a prediction, the most influential first.

        Args:
            x: One row, as for `predict_one`.
        """
        code, slots, votes = self.voters(self.encoder.encode_one(x, False))
        voters = tuple(zip(self.cases_in(slots), votes.tolist(), strict=True))
        shares = sorted(self._class_shares(slots, votes).items(), key=lambda each: -each[1])
        return Vote(self.classes.name_of(code), voters, {n: share for n, share in shares if share})

    @property
    def settings(self) -> dict[str, float]:
        """All that decides a prediction besides the cases."""
        voting, features = self.arrays.voting[0], self.arrays.features
        of_the_vote = () if self.small else ("recency", "sharpness", "blur")
        settings = {name: float(voting[name]) for name in of_the_vote}
        for name in self.encoder.names:
            at = self.encoder.positions.get(name, len(features))
            if at < len(features) and features["weight"][at] > 0:
                settings[f"weight of {feature_title(name)}"] = float(features["weight"][at])
                if not features["is_category"][at]:
                    settings[f"scale of {feature_title(name)}"] = float(features["scale"][at])
        return settings

    def to_polars(self) -> pl.DataFrame:
        """The cases, oldest first: row, label, the reason for adding it, and the features."""
        slots = self.slots
        table = pl.DataFrame(
            {
                "row": self.arrays.rows[slots],
                "label": series_of(self.classes.names).gather(self.arrays.labels[slots]),
                "reason": pl.Series(list(REASONS)).gather(self.reasons[slots]),
            }
        )
        return table.hstack(columns_as_frame(self.columns_of(slots), table.columns))

    def snapshot(self) -> "Snapshot":
        """A frozen copy."""
        return Snapshot(
            CaseArrays._make(array.copy() for array in self.arrays),
            self.values.copy(),
            self.reasons.copy(),
            self.encoder.copy_for(self.values),
            LabelEncoder(self.classes.names),
            self.small,
        )

    def predict_codes(self, values: Array, numbers: Ints | None = None) -> Ints:
        """The classes of encoded rows. A row whose number is given does not vote on itself."""
        codes = np.empty(len(values), np.int32)
        numbers = np.full(len(values), NO_ROW) if numbers is None else numbers
        predict_rows(self.arrays, scratch_for(self.arrays), values, numbers, codes)
        return codes

    def voters(self, row: Array, number: Ints = NOT_A_CASE) -> tuple[int, Ints, Array]:
        """Like `predict_codes` for one row, with the slots that voted and their votes."""
        scratch, code = scratch_for(self.arrays), np.empty(1, np.int32)
        neighbors = scratch.neighbors[: predict_rows(self.arrays, scratch, row, number, code)]
        return code[0], neighbors["slot"].copy(), neighbors["vote"].copy()

    def columns_of(self, slots: Ints) -> Columns:
        return self.encoder.decode(self.values[slots])

    def by_weight(self, columns: Columns) -> Columns:
        """The columns, with the features that count most first."""
        weights = self.weights
        return dict(sorted(columns.items(), key=lambda column: -weights.get(column[0], 0)))

    @property
    def weights(self) -> dict[Any, float]:
        """Each feature's share of the distance, the largest first."""
        own = zip(self.encoder.positions, self.arrays.features["weight"].tolist(), strict=False)
        weights = {name: weight for name, weight in sorted(own, key=lambda w: -w[1]) if weight}
        total = sum(weights.values())
        return {name: weight / total for name, weight in weights.items()}

    def cases_by_class(self) -> list[Case]:
        return self.cases_in(self.slots[np.argsort(self.arrays.labels[self.slots], kind="stable")])

    def cases_in(self, slots: Ints) -> list[Case]:
        cases, reasons = [], list(REASONS)
        rows = columns_as_dicts(self.by_weight(self.columns_of(slots)), len(slots))
        for slot, x in zip(slots, rows, strict=True):
            row, label = int(self.arrays.rows[slot]), self.classes.names[self.arrays.labels[slot]]
            case_id, fields = id_and_fields(x, row)
            cases.append(Case(case_id, row, label, reasons[self.reasons[slot]], fields))
        return cases

    def _class_shares(self, slots: Ints, votes: Array) -> dict[Name, float]:
        if not len(slots):
            return {}
        totals = np.bincount(self.arrays.labels[slots], votes, len(self.classes.names)).tolist()
        whole = sum(totals)  # rounding may have taken it past 1
        return {name: part / whole for name, part in zip(self.classes.names, totals, strict=True)}

    def _mark_features(self) -> None:
        """Tell the kernels which features are categories, and which is only an id."""
        features = self.arrays.features[: len(self.encoder.positions)]
        features["is_category"] = self.encoder.category_flags
        features["is_id"] = list(map(is_id, self.encoder.positions))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {counted(len(self), 'case')}>"


class Snapshot(CaseBase):
    """A base of cases that no longer changes."""

    def __init__(
        self,
        arrays: CaseArrays,
        values: Array,
        reasons: Ints,
        encoder: FeatureEncoder,
        classes: LabelEncoder,
        small: bool = False,
    ) -> None:
        self.arrays, self.values, self.reasons = arrays, values, reasons
        self.encoder, self.classes, self.small = encoder, classes, small

    @classmethod
    def of(cls, X: Any, y: Any) -> "Snapshot":
        """The plain nearest-neighbour rule over these cases, by Euclidean distance.

        Args:
            X: The cases' features: a data frame, a 2-D array or a list of dicts.
            y: Their labels.
        """
        encoder, classes = FeatureEncoder(), LabelEncoder()
        given = encoder.encode(X, True)
        (count, width), labels = given.shape, classes.encode(y, len(given))
        if not given.size or MISSING in labels:
            raise InputError("A snapshot needs cases, each with features and a label.")
        arrays, learning = widened(*empty_arrays(count), width)
        snapshot = cls(arrays, learning.values, learning.reasons, encoder, classes)
        snapshot.values[:count], snapshot.reasons[:], snapshot.numbered = given, RECENT, False
        arrays.rows[:count], arrays.labels[:count] = np.arange(count), labels
        arrays.age_factors[:count] = 1
        arrays.voting[["voters", "slots_used", "has_missing"]] = 1, count, True
        snapshot._mark_features()
        features = arrays.features
        features["centre"], features["scale"] = np.nanmean(given, axis=0), 1
        features["weight"] = np.where(features["is_category"], 0.5 * (1 - features["is_id"]), 1)
        scale_features(arrays, snapshot.values)
        return snapshot
