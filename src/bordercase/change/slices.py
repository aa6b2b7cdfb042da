"""Slices: conditions on a field that set a region's rows apart from others of their old class."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import pdtrc

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.change.significance import ALPHA
from bordercase.tree.fields import Category, Number, as_number, as_text, detect_field
from bordercase.tree.time_fields import written_time

# A region of fewer rows names no field; of its old class, at most MAX_SAMPLE rows are looked at.
MIN_ROWS, MAX_SAMPLE = 20, 100_000
MOST_SLICES = 3
# Added to the rows expected, so that a handful of rows makes no slice. More favours broad ones.
SMOOTHING = 5
# Cuts that are tried in a numeric field, and bands of the old margin.
CUTS, BANDS = 40, 10
# What a cut in a date or a duration may be rounded to, in seconds.
TIME_UNITS = (86_400, 3600, 60, 1, 1e-3)


class Slice(NamedTuple):
    field: str
    condition: str  # such as "over 57" or "is Sales"
    inside: float  # the share of the region's rows that meet it
    outside: float  # the share of the other rows of the old class that do

    @property
    def ratio(self) -> float | None:
        return self.inside / self.outside if self.outside else None

    @property
    def text(self) -> str:
        return f"{self.field} {self.condition}: {self._often}"

    @property
    def outline(self) -> str:
        """The text without a category's value, which may be some row's item."""
        return (
            f"a value of {self.field}: {self._often}" if self.condition[:3] == "is " else self.text
        )

    @property
    def _often(self) -> str:
        return f"{self.ratio:.{int(self.ratio < 9.5)}f}x as often" if self.ratio else "only here"


def can_stand_out(rows: int, peers: int) -> bool:
    """For a region of so many rows, among so many of its old class."""
    return MIN_ROWS <= rows < peers


def sample_of(peers: Ints) -> Ints:
    """A sample of the rows of an old class, in random order."""
    return peers[np.random.default_rng(0).permutation(len(peers))[:MAX_SAMPLE]]


def find_slices(table: pl.DataFrame, inside: Mask, margin: Floats) -> tuple[Slice, ...]:
    """The arguments have a value for each row of the region's old class in its `sample_of`.

    Rows that the old model was unsure of change whatever the cause. So a condition counts only
    the changes beyond those that the old margin predicts. It is chosen on half of the rows, and is
    named only if it holds on the other half, from which its figures come too.
    """
    finding = np.arange(len(table)) % 2 == 0
    expected = np.empty(len(table))
    for half in (finding, ~finding):
        expected[half] = _rate_by_margin(inside[half], margin[half])
    best = [_best_condition(column, finding, inside, expected) for column in table]
    slices = {}
    for _, name, condition, meets in sorted(best, key=lambda found: -found[0])[:MOST_SLICES]:
        held = meets & ~finding
        within, without = (
            held[side].sum() / max(1, (~finding)[side].sum()) for side in (inside, ~inside)
        )
        # A Poisson tail is heavier than the true one, so the test errs on the safe side.
        if within > without and pdtrc(inside[held].sum() - 1, expected[held].sum()) < ALPHA:
            found = Slice(name, condition, float(within), float(without))
            slices[found] = _excess_z_score(meets, inside, expected)
    return tuple(sorted(slices, key=slices.__getitem__, reverse=True))


def _excess_z_score(rows: Mask, inside: Mask, expected: Array) -> float:
    """The region's rows among these beyond those expected, in standard deviations."""
    due = expected[rows].sum()
    return float((inside[rows].sum() - due) / np.sqrt(due + SMOOTHING))


def _rate_by_margin(inside: Mask, margin: Floats) -> Array:
    """The bands share the region's rows evenly, so that they are narrow where it matters."""
    if not inside.any():
        return np.zeros(len(inside))
    bounds = np.quantile(margin[inside], np.linspace(0, 1, BANDS + 1)[1:])
    band = np.searchsorted(bounds, margin)
    return np.asarray(np.bincount(band, inside)[band] / np.bincount(band)[band])


def _best_condition(
    column: pl.Series, finding: Mask, inside: Mask, expected: Array
) -> tuple[float, str, str, Mask]:
    """This field's condition with the most surplus among the `finding` rows, and who meets it."""
    field = detect_field(column.filter(finding))
    if isinstance(field, Category):
        text = as_text(column)
        conditions = {
            f"is {'missing' if v is None else v}": text.eq_missing(v).to_numpy()
            for v in field.values
        }
    else:
        values = as_number(column, field.time_kind).to_numpy()
        cuts = np.unique(np.nanquantile(values[finding], np.linspace(0, 1, CUTS), method="lower"))
        conditions = {"is missing": np.isnan(values)}
        over = "after" if field.time_kind == "date" else "over"
        for cut, shown in (_rounded(cut, field) for cut in cuts):
            conditions |= {f"{over} {shown}": values > cut, f"up to {shown}": values <= cut}
    gains = {
        condition: _excess_z_score(meets & finding, inside, expected)
        for condition, meets in conditions.items()
    }
    condition = max(gains, key=gains.__getitem__)
    return gains[condition], column.name, condition, conditions[condition]


def _rounded(cut: float, field: Number) -> tuple[float, str]:
    """A cut with no more detail than the field's spread calls for, and how it is written."""
    if field.time_kind:
        unit = next((unit for unit in TIME_UNITS if CUTS * unit <= field.scale), 1e-6)
        cut = cut // unit * unit  # down, so that the last day of 9999 stays a date
        return cut, written_time(cut, field.time_kind)
    digits = 4 + max(0, int(np.log10(1 + abs(field.centre) / field.scale)))
    cut = float(f"{cut:.{digits}g}")
    return cut, f"{cut:.15g}"
