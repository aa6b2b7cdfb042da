"""Groups counted over all the rows, and judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.change.evidence import Changes, Evidence
from bordercase.change.groups.group import FIELDS, Group
from bordercase.change.groups.named import Partition
from bordercase.change.groups.search import Candidate
from bordercase.change.materiality import Outcomes, harmed_in_label, harmed_overall
from bordercase.change.paired_fields import FieldSource
from bordercase.change.significance import ALPHA, PairedTests
from bordercase.change.transitions import Transitions
from bordercase.change.verdicts import BETTER, UNCLEAR, UNLABELLED, WORSE
from bordercase.schema.classes import MISSING, Name

ROWS, RIGHT, OLD, NEW = range(4)


@dataclass(frozen=True, eq=False)
class Tally:
    """A partition's groups, by class."""

    partition: Partition
    # 4 x groups x classes: rows by label, those that were right, rows by old and by new class.
    counts: Array
    changed: Changes  # the changed rows in any group, with or without a label
    numbers: Ints  # their groups
    evidence: Evidence
    classes: Sequence[Name]

    @cached_property
    def moves(self) -> tuple[Array, Array]:
        """The broken rows and the fixed ones: groups x classes."""
        broken, fixed = (
            _crossed(self.numbers[rows], self.changed.labels[rows], self.counts[0].shape)
            for rows in (self.changed.broken, self.changed.fixed)
        )
        return broken, fixed

    def tests(self) -> tuple[PairedTests, PairedTests]:
        """Of each group, and of each label in each group."""
        groups, count = self.counts[0].shape
        changes = self.evidence.changes
        own = changes.select(changes.find(self.changed.positions))
        numbers = self.numbers[self.changed.find(own.positions)].astype(int)
        losses = own.losses(self.evidence.costs)
        by_label = own.tests(numbers * count + own.labels, losses, groups * count)
        return own.tests(numbers, losses, groups), by_label

    def harmed(self) -> tuple[Array, Array, Array]:
        """Whether each group fell by enough, whether it rose so, and which labels in it fell."""
        broken, fixed = self.moves
        costs, tolerance = self.evidence.costs, self.evidence.tolerance
        labels = Outcomes._make(each * costs for each in (*self.counts[:2], broken - fixed))
        whole = Outcomes._make(each.sum(axis=1) for each in labels)
        others = Outcomes._make(each[:, ::-1] for each in labels) if len(costs) == 2 else None
        undone = Outcomes(whole.rows, whole.right - whole.lost, -whole.lost)
        in_label = harmed_in_label(labels, others, tolerance)
        return harmed_overall(whole, tolerance), harmed_overall(undone, tolerance), in_label

    def group(
        self,
        number: int,
        label: int | None,
        p_value: float | None,
        verdict: str,
        found_by: str | None,
    ) -> Group:
        """`found_by` is None for a named group."""
        own = slice(None) if label is None else slice(label, label + 1)
        counts = self.counts[:, number]
        labelled, right = counts[:2, own].sum(axis=1).tolist()
        broken, fixed = (int(each[number, own].sum()) for each in self.moves)
        changed = self.changed.select(np.flatnonzero(self.numbers == number))
        changed = changed if label is None else changed.select(changed.labels == label)
        size = int(counts[OLD].sum())
        old_rates, new_rates = (
            dict(zip(self.classes, (side / size).tolist(), strict=True)) for side in counts[OLD:]
        )
        is_labelled = verdict != UNLABELLED
        return Group(
            conditions=self.partition.groups[number] if found_by in (None, FIELDS) else (),
            label=None if label is None else self.classes[label],
            found_by=found_by or FIELDS,
            named=found_by is None,
            rows=size if label is None else labelled,
            distinct_rows=size / self.evidence.repeats,
            changed=len(changed.positions),
            old_rates=old_rates,
            new_rates=new_rates,
            fixed=fixed if is_labelled else None,
            broken=broken if is_labelled else None,
            old_accuracy=right / labelled if is_labelled else None,
            new_accuracy=(right - broken + fixed) / labelled if is_labelled else None,
            p_value=p_value if is_labelled else None,
            verdict=verdict,
            broken_positions=changed.positions[changed.broken & (verdict == WORSE)],
        )


def tally_groups(
    partitions: Sequence[Partition],
    source: FieldSource,
    transitions: Transitions,
    evidence: Evidence,
    classes: Sequence[Name],
) -> list[Tally]:
    """In one pass over the fields that they need."""
    if not partitions:
        return []
    counts = [np.zeros((4, len(each.groups), len(classes)), int) for each in partitions]
    changed: list[list[Array]] = [[] for _ in partitions]
    names, start = sorted(set().union(*(each.fields for each in partitions))), 0
    for table in source.blocks(slice(None), names):
        block, start = slice(start, start + len(table)), start + len(table)
        for partition, total, found in zip(partitions, counts, changed, strict=True):
            numbers = partition.numbers(table)
            rows = np.flatnonzero(numbers >= 0)
            numbers, rows = numbers[rows], rows + block.start
            _, old, new, labels, _ = Changes.at(transitions, rows)
            lines = labels, np.where(old == labels, labels, MISSING), old, new
            total += [_crossed(numbers, line, total[0].shape) for line in lines]
            found.append(np.array([rows[old != new], numbers[old != new]]))
    tallies = []
    for partition, total, (rows, numbers) in zip(
        partitions, counts, map(np.hstack, changed), strict=True
    ):
        own = Changes.at(transitions, rows)
        tallies.append(Tally(partition, total, own, numbers, evidence, classes))
    return tallies


def confirm_candidates(
    candidates: Sequence[Candidate], tallies: Sequence[Tally], found_by: str
) -> list[Group]:
    """The groups that a search proposed and that all rows bear out. Their tallies come first."""
    groups = []
    for (_, label, correction), tally in zip(candidates, tallies, strict=False):
        overall, by_label = tally.tests()
        fell, _, labels_fell = tally.harmed()
        p_value, loss, _ = (each[label or 0] for each in (overall if label is None else by_label))
        is_large = fell[0] if label is None else labels_fell[0, label]
        if is_large and loss > 0 and p_value * correction < ALPHA:
            groups.append(tally.group(0, label, float(p_value * correction), WORSE, found_by))
    return groups


def judge_named(tally: Tally, fields: int) -> Iterator[Group]:
    """Each named group that has rows, and before it any of its labels that is worse.

    The error rate is shared by so many `fields`, and in each by the groups and their labels.
    """
    overall, by_label = (tests.corrected() for tests in tally.tests())
    p_values = np.minimum(1, 2 * fields * overall.p_values)
    fell, rose, labels_fell = tally.harmed()
    label_p_values = 2 * fields * by_label.p_values.reshape(labels_fell.shape)
    labels_worse = (
        labels_fell & (label_p_values < ALPHA) & (by_label.loss.reshape(labels_fell.shape) > 0)
    )
    outcomes = [
        ~tally.counts[ROWS].any(axis=1),
        (p_values < ALPHA) & fell & (overall.loss > 0),
        (p_values < ALPHA) & rose & (overall.loss < 0),
    ]
    verdicts = np.select(outcomes, [UNLABELLED, WORSE, BETTER], UNCLEAR).tolist()
    for number in np.flatnonzero(tally.counts[OLD].any(axis=1)).tolist():
        labels = np.flatnonzero(labels_worse[number]).tolist()
        if verdicts[number] == WORSE or not labels:
            yield tally.group(number, None, float(p_values[number]), verdicts[number], None)
            continue
        for label in labels:
            yield tally.group(number, label, float(label_p_values[number, label]), WORSE, None)
        whole = tally.group(number, None, float(label_p_values[number, labels].min()), WORSE, None)
        yield replace(whole, through_label=True)


def _crossed(numbers: Ints, classes: Ints, shape: tuple[int, ...]) -> Array:
    """Rows by group and class. A negative class is none."""
    known = classes >= 0
    cells = numbers[known].astype(int) * shape[1] + classes[known]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
