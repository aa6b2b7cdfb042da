"""Which fields of the training data changed: rescaled, rewritten, shifted, or with other values."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import kolmogorov

from bordercase.base.arrays import Array
from bordercase.base.formatting import percent
from bordercase.change.conditions import at_value, round_cut
from bordercase.change.field_table import FieldTable
from bordercase.tree.fields import Number

# The share of the rows that both sets have in which a field must differ to be reported.
REWRITTEN = 0.01
# Numbers were rescaled if most of their ratios are within SPREAD of one that is beyond FACTOR.
FACTOR, SPREAD, MOST = 1.25, 1.15, 0.8
# The largest gap between two distributions that is a shift, and the p-value that it must reach.
SHIFT, SHIFT_ALPHA = 0.1, 1e-4
QUANTILES = np.linspace(0.05, 0.95, 19)


class FieldChange(NamedTuple):
    """How one field differs between the two training sets.

    Attributes:
        field: The field's name.
        change: "rescaled", "rewritten", "shifted", "value gone", "value new" or "missing".
        text: The change in words.
        factor: By how much it was rescaled, if it was.
        value: The value that is gone or new, if one is.
    """

    field: str
    change: str
    text: str
    redacted_text: str  # the text without a value that only a few rows have
    factor: float | None = None
    value: Any = None

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name != "redacted_text"}


def _change(field: str, change: str, text: str, factor: float | None = None) -> FieldChange:
    return FieldChange(field, change, text, text, factor)


def changed_values(
    field: str, sets: tuple[FieldTable, FieldTable], common: Sequence[FieldTable]
) -> Iterator[FieldChange]:
    """At most one change. `sets` are samples of each set; `common` has any shared rows of each."""
    kind = sets[0].as_number_field(field)
    if common and (change := _in_the_same_rows(field, kind, *common)):
        yield change
    elif kind:
        old, new = (np.sort(each.numbers(field, kind.time_kind)) for each in sets)
        old, new = old[~np.isnan(old)], new[~np.isnan(new)]
        if len(old) and len(new):
            yield from _in_distribution(kind, old, new)


def _in_the_same_rows(
    field: str, kind: Number | None, old: FieldTable, new: FieldTable
) -> FieldChange | None:
    factor = None
    if kind:
        before, after = (each.numbers(field, kind.time_kind) for each in (old, new))
        close = 1e-6 * (kind.scale if kind.time_kind else np.abs(before))  # as 32-bit floats are
        differs = ~(np.abs(after - before) <= close) & ~(np.isnan(before) & np.isnan(after))
        factor = None if kind.time_kind else _common_factor(before[differs], after[differs])
    else:
        was, now = old.categories(field), new.categories(field)
        recoded = np.array([now.by_spelling.get(text, -1) for text in was.spellings])
        differs = recoded[was.codes] != now.codes
    if differs.mean() < REWRITTEN:
        return None
    where = (
        f"in {'all' if differs.all() else percent(differs.mean())} of the rows that both sets have"
    )
    if factor:
        return _change(field, "rescaled", f"{field} was {_scaled(factor)} {where}", factor)
    return _change(field, "rewritten", f"{field} has another value {where}")


def _in_distribution(kind: Number, old: Array, new: Array) -> Iterator[FieldChange]:
    """The values are sorted."""
    field, nonzero = kind.name, [values[values != 0] for values in (old, new)]
    if not kind.time_kind and all(map(len, nonzero)) and _differ(*nonzero):
        factor = _common_factor(*(np.quantile(values, QUANTILES) for values in nonzero))
        if factor:
            yield _change(field, "rescaled", f"{field} seems to be {_scaled(factor)}", factor)
            return
    if _differ(old, new):
        before, after = (
            at_value(kind, "==", round_cut(values.mean(), kind)).value for values in (old, new)
        )
        yield _change(
            field,
            "shifted",
            f"{field} is distributed otherwise: its mean went from {before} to {after}",
        )


def _differ(old: Array, new: Array) -> bool:
    """By the test of Kolmogorov and Smirnov."""
    points = np.concatenate([old, new])
    before, after = (np.searchsorted(each, points, "right") / len(each) for each in (old, new))
    gap, rows = np.abs(before - after).max(), len(old) * len(new) / len(points)
    return bool(gap >= SHIFT and kolmogorov(gap * rows**0.5) < SHIFT_ALPHA)


def _common_factor(old: Array, new: Array) -> float | None:
    with np.errstate(all="ignore"):
        ratios = np.log(new / old)
    if not len(ratios) or np.isfinite(ratios).mean() < MOST:
        return None
    middle = np.median(ratios[np.isfinite(ratios)])
    alike = np.mean(np.abs(ratios - middle) <= np.log(SPREAD)) >= MOST
    return float(np.exp(middle)) if alike and abs(middle) >= np.log(FACTOR) else None


def _scaled(factor: float) -> str:
    size = float(f"{max(factor, 1 / factor):.3g}")
    return f"{'multiplied' if factor > 1 else 'divided'} by {size:,.10g}"
