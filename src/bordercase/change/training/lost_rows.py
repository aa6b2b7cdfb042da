"""The groups whose share of the training rows fell by half or more."""

from collections.abc import Sequence

import numpy as np
from scipy.special import xlogy

from bordercase.base.arrays import Array, Ints
from bordercase.change.conditions import Condition, at_value, round_cut
from bordercase.change.field_table import FieldTable
from bordercase.change.groups.search import MOST_PAIRED, PAIR_DISCOUNT
from bordercase.change.groups.slice_counts import SliceCounts
from bordercase.change.significance import ALPHA

# A group has lost its rows if its share of the new set is at most this much of its old share.
KEPT = 0.5
# The most groups that are reported, and the bands that a number is cut into.
MOST_LOST, BANDS = 3, 10

Selection = tuple[tuple[Condition, ...], int | None]  # conditions, and a label or None


def lost_groups(
    both: FieldTable, names: Sequence[str], labels: Ints, old_rows: int
) -> list[Selection]:
    """The conditions and the label of each, worst first. `both` has the old rows, then the new."""
    is_old = np.arange(len(labels)) < old_rows
    conditions = [each for name in names for each in _conditions(both, name, is_old)]
    conditions.sort(key=lambda each: each.number is not None)  # of equal slices, the first is named
    classes = (
        np.unique(labels[is_old & (labels >= 0)]).tolist() if (labels[~is_old] >= 0).any() else []
    )
    if not (conditions or classes):
        return []
    singles = SliceCounts.singles([*map(both.meets, conditions), *(labels == c for c in classes)])
    shares = singles.count_among(is_old) / old_rows - singles.count_among(~is_old) / (~is_old).sum()
    paired = np.argsort(-shares[: len(conditions)], kind="stable")[:MOST_PAIRED]
    slices = singles.with_pairs(
        np.sort(np.concatenate([paired, singles.first[len(conditions) :][:MOST_PAIRED]]))
    )
    # Chernoff's bound, with Bonferroni's correction.
    needed = np.log(2 * np.where(slices.is_pair, len(slices.first), len(singles.first)) / ALPHA)
    found: list[Selection] = []
    left = np.ones(len(labels), np.bool_)
    while len(found) < MOST_LOST and (left & is_old).any():
        evidence = _evidence(
            slices.count_among(left & is_old),
            slices.count_among(left & ~is_old),
            is_old[left].mean(),
        )
        clear = evidence > needed
        slices, needed, evidence = slices.select(clear), needed[clear], evidence[clear]
        if not len(evidence):
            break
        best = int(np.argmax(evidence * np.where(slices.is_pair, PAIR_DISCOUNT, 1) - needed))
        parts = sorted({int(slices.first[best]), int(slices.second[best])})
        label = classes[parts.pop() - len(conditions)] if parts[-1] >= len(conditions) else None
        found.append((tuple(conditions[n] for n in parts), label))
        left &= ~slices.members(best, len(left))
    return found


def _conditions(both: FieldTable, name: str, is_old: Array) -> list[Condition]:
    """Rows are often dropped beyond a bound, which the new set's own ends then show."""
    found, kind = both.conditions(name, [is_old], BANDS), both.as_number_field(name)
    if kind:
        values = both.numbers(name, kind.time_kind)
        old, new = (values[rows & ~np.isnan(values)] for rows in (is_old, ~is_old))
        if len(new):
            below = old[old < new.min()]
            found.append(at_value(kind, ">", round_cut(new.max(), kind)))
            found += [at_value(kind, "<=", round_cut(below.max(), kind))] if len(below) else []
    return found


def _evidence(old: Array, new: Array, old_share: float) -> Array:
    """The log likelihood ratio against an equal share of both sets; 0 if a slice kept enough."""
    expected_old, expected_new = (
        np.maximum((old + new) * share, 1e-300) for share in (old_share, 1 - old_share)
    )
    lost = new * old_share <= KEPT * old * (1 - old_share)
    return np.asarray((xlogy(old, old / expected_old) + xlogy(new, new / expected_new)) * lost)
