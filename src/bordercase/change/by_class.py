"""The account of a change by class: recall and precision, old and new, with a verdict for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import percent
from bordercase.change.evidence import Changes
from bordercase.change.materiality import CLASS_FALL, is_fair_trade, is_material
from bordercase.change.significance import ALPHA, PairedTests, paired_tests
from bordercase.change.verdicts import BETTER, UNCLEAR, UNLABELLED, WORSE
from bordercase.kernels.compile import kernel
from bordercase.schema.classes import MISSING, Name


@dataclass(frozen=True)
class ClassChange:
    """How one class fared. A rate is None where it would be a share of no rows.

    Attributes:
        name: The class.
        rows: The number of rows with this label.
        old_recall: The share of those rows that the old model gets right.
        new_recall: The same for the new model.
        old_precision: Of the rows that the old model gives this class, the share that have its
            label.
        new_precision: The same for the new model.
        fixed: The rows with this label that only the new model gets right.
        broken: Those that only the old model gets right.
        recall_p_value: Of the change in recall, allowing for the number of classes.
        precision_p_value: The same for the change in precision.
        verdict: "worse", "better" or "no clear change".
        measure: "recall" or "precision": the one that the verdict is about.
        traded: Whether its recall fell clearly, but in a fair trade for that of a weaker class.
    """

    name: Name
    rows: int
    old_recall: float | None
    new_recall: float | None
    old_precision: float | None
    new_precision: float | None
    fixed: int
    broken: int
    recall_p_value: float
    precision_p_value: float
    verdict: str
    measure: str
    traded: bool

    @property
    def p_value(self) -> float:
        """The p-value of its `measure`."""
        return self.recall_p_value if self.measure == "recall" else self.precision_p_value

    @property
    def text(self) -> str:
        """The change of its `measure`, as a clause."""
        if self.measure == "recall":
            fall = change_in_words(self.old_recall, self.new_recall, self.broken, self.fixed)
            return f"accuracy on the “{self.name}” rows {fall}"
        return (
            f"of the rows that are called “{self.name}”, {percent(self.new_precision)} really are, "
            f"against {percent(self.old_precision)} before"
        )

    def summary(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name != "name"}
        return {"class": self.name, **own, "p_value": self.p_value}


def change_in_words(
    old: float | None, new: float | None, broken: int | None, fixed: int | None
) -> str:
    verb = "fell" if (new or 0) < (old or 0) else "went"
    return f"{verb} from {percent(old)} to {percent(new)} ({broken:,} broken, {fixed:,} fixed)"


def compare_classes(
    labels: Ints,
    old: Ints,
    new: Ints,
    classes: Sequence[Name],
    *,
    costs: Array | None = None,
    tolerance: float = 0.0,
    evidence: Changes | None = None,
) -> tuple[ClassChange, ...]:
    """Each class, in the order of `classes`.

    Args:
        labels: Each row's position in `classes`, or -1 if it has no label.
        old: The class that the old model gave each row, or -1 for no answer.
        new: Likewise for the new model.
        classes: Their names.
        costs: For each class, the cost of getting a row of it wrong. By default 1.
        tolerance: A change of a rate that is too small to matter.
        evidence: The changes that count in a test. By default all do.
    """
    count, changes = len(classes), Changes.among(old, new, labels)
    costs = np.ones(count) if costs is None else costs
    rows, right, called = np.zeros((3, count), int)
    _count_old(labels, old, rows, right, called)
    broken, fixed = (_counts(changes.labels[own], count) for own in (changes.broken, changes.fixed))
    now_right = right - broken + fixed
    now_called = called - _counts(changes.old, count) + _counts(changes.new, count)
    with np.errstate(invalid="ignore"):
        recalls = right / rows, now_right / rows
        precisions = right / called, now_right / now_called
    pooled = (right + now_right) / np.maximum(1, called + now_called)
    by_recall, by_precision, by_cost = _tests(evidence or changes, pooled, costs)

    def clearly(sign: int, rates: tuple[Array, Array], test: PairedTests) -> Array:
        """The rate fell, if the sign is 1, or it rose."""
        high, low = rates[::sign]
        large = is_material(high, low, CLASS_FALL, tolerance)
        return np.asarray(large & (test.p_values < ALPHA) & (sign * test.loss > 0))

    def by_precision_clearly(sign: int) -> Array:
        """Precision often pays for recall. It decides only where the two together do."""
        together = (by_cost.p_values < ALPHA) & (sign * by_cost.loss > 0)
        return np.asarray(clearly(sign, precisions, by_precision) & together)

    lower, higher = clearly(1, recalls, by_recall), clearly(-1, recalls, by_recall)
    traded = lower & _fair_trades(changes, recalls, costs)
    outcomes = [lower & ~traded, by_precision_clearly(1), higher, by_precision_clearly(-1)]
    verdicts = np.select(
        outcomes, [WORSE, WORSE, BETTER, BETTER], UNCLEAR if rows.any() else UNLABELLED
    )
    measures = np.select(outcomes, ["recall", "precision"] * 2, "recall")
    rates = (np.where(np.isnan(each), np.array(None), each) for each in (*recalls, *precisions))
    p_values = by_recall.p_values, by_precision.p_values
    columns = rows, *rates, fixed, broken, *p_values, verdicts, measures, traded
    return tuple(map(ClassChange, classes, *(column.tolist() for column in columns)))


def _counts(codes: Ints, count: int, weights: Array | None = None) -> Array:
    known = codes >= 0
    return np.bincount(codes[known], None if weights is None else weights[known], count)


@kernel
def _count_old(labels: Ints, old: Ints, rows: Ints, right: Ints, called: Ints) -> None:
    """For each class: its rows, those that the old model got right, and those that it called so."""
    for i in range(len(labels)):
        if labels[i] >= 0:
            rows[labels[i]] += 1
            right[labels[i]] += labels[i] == old[i]
        if labels[i] != MISSING and old[i] >= 0:
            called[old[i]] += 1


def _tests(
    evidence: Changes, precision: Array, costs: Array
) -> tuple[PairedTests, PairedTests, PairedTests]:
    """Of each class's recall, of its precision, and of the cost of the rows that came and went."""
    count = len(costs)
    recall = evidence.tests(evidence.labels, evidence.losses(np.ones(count)), count)
    # Each change leaves one class and enters another.
    sets = np.concatenate([evidence.old, evidence.new])
    known = sets >= 0
    right = np.concatenate([evidence.broken, evidence.fixed])[known]
    leaves = np.repeat(np.array([1, -1], np.int8), len(evidence.old))[known]
    sets, units = sets[known], None if evidence.units is None else np.tile(evidence.units, 2)[known]
    # To first order, a row that leaves lowers a precision P by (1 - P) if it was right, else by -P.
    by_precision = paired_tests(sets, leaves * (right - precision[sets]), units, count)
    by_cost = paired_tests(sets, np.tile(evidence.losses(costs), 2)[known], units, count)
    both = PairedTests(*map(np.concatenate, zip(recall, by_precision, strict=True))).corrected()
    first, second = (
        PairedTests(*(each[part] for each in both)) for part in (np.s_[:count], np.s_[count:])
    )
    return first, second, by_cost


def _fair_trades(changes: Changes, recalls: tuple[Array, Array], costs: Array) -> Array:
    """For each class, by the rows that left it or entered it."""
    count, losses = len(costs), changes.losses(costs)
    net_cost = _counts(changes.old, count, losses) + _counts(changes.new, count, losses)
    regained = changes.select(changes.fixed)
    rows = np.maximum(1, _counts(regained.old, count))
    others = _counts(regained.old, count, recalls[0][regained.labels]) / rows
    return is_fair_trade(net_cost, recalls[1], others)
