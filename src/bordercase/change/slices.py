"""Slices: conditions on a field that set a region's rows apart from others of their old class."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammainc

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.change.conditions import Condition
from bordercase.change.field_table import FieldTable
from bordercase.change.significance import ALPHA

# A region of fewer rows names no field; of its peers, at most MAX_SAMPLE rows are looked at.
MIN_ROWS, MAX_SAMPLE = 20, 100_000
MOST_SLICES = 3
# Added to the rows expected, so that a handful of rows makes no slice. More favours broad ones.
SMOOTHING = 5
# Bands that a numeric field is cut into, and bands of the old margin.
CUTS, BANDS = 40, 10
# A condition that the region's rows meet less than this many times as often tells a reader nothing.
LEAST_RATIO = 1.25


class Slice(NamedTuple):
    """A condition that a region's rows meet more often than other rows of their class and label.

    Attributes:
        rule: The condition.
        inside: The share of the described rows that meet it.
        outside: The share of those other rows that do.
    """

    rule: Condition
    inside: float
    outside: float
    rows: float  # the distinct rows of both kinds that do

    @property
    def field(self) -> str:
        """The field's name."""
        return self.rule.field

    @property
    def condition(self) -> str:
        return self.rule.phrase

    @property
    def ratio(self) -> float | None:
        """`inside` divided by `outside`. None if no other row meets the condition."""
        return self.inside / self.outside if self.outside else None

    @property
    def text(self) -> str:
        """The condition and its ratio in words."""
        return f"{self.rule.text}: {self._often}"

    @property
    def redacted_text(self) -> str:
        """The text without a value that only a few rows have."""
        return f"{self.rule.redacted_text(self.rows)}: {self._often}"

    @property
    def _often(self) -> str:
        return f"{self.ratio:.{int(self.ratio < 9.5)}f}x as often" if self.ratio else "only here"

    def summary(self) -> dict[str, Any]:
        names = ("condition", "inside", "outside", "ratio", "text")
        return self.rule.summary() | {name: getattr(self, name) for name in names}


def sample_of(peers: Ints) -> Ints:
    """A sample of a region's peers, in random order."""
    return peers[np.random.default_rng(0).permutation(len(peers))[:MAX_SAMPLE]]


def find_slices(
    fields: FieldTable, inside: Mask, margin: Floats, repeats: float = 1
) -> tuple[Slice, ...]:
    """The arguments have a value for each row in a `sample_of` the peers. A row counts 1/`repeats`.

    Rows that the old model was unsure of change whatever the cause. So a condition counts only
    the changes beyond those that the old margin predicts. It is chosen on half of the rows, and is
    named only if it holds on the other half, from which its figures come too.
    """
    searched, expected = np.arange(len(fields)) % 2 == 0, np.empty(len(fields))
    for half in (searched, ~searched):
        expected[half] = _rate_by_margin(inside[half], margin[half])
    surplus = np.stack([inside, expected]).astype(np.float32) * searched
    names = fields.table.columns
    best = [found for name in names for found in _best(fields, name, searched, surplus)]
    slices = {}
    for _, condition in sorted(best, key=lambda found: -found[0])[:MOST_SLICES]:
        meets = fields.meets(condition)
        held = meets & ~searched
        within, without = (
            float(held[side].sum() / max(1, (~searched)[side].sum())) for side in (inside, ~inside)
        )
        # A Poisson tail with this mean is heavier than the true one, so the test is conservative.
        seen, mean = inside[held].sum() / repeats, expected[held].sum() / repeats
        if within > LEAST_RATIO * without and gammainc(seen, mean) < ALPHA:
            found = Slice(condition, within, without, meets.sum() / repeats)
            slices[found] = _excess_z_score(inside[meets].sum(), expected[meets].sum())
    return tuple(sorted(slices, key=slices.__getitem__, reverse=True))


def _excess_z_score(seen: float, expected: float) -> float:
    """The region's rows beyond those expected, in standard deviations."""
    return float((seen - expected) / np.sqrt(expected + SMOOTHING))


def _rate_by_margin(inside: Mask, margin: Floats) -> Array:
    """The bands share the region's rows evenly, so that they are narrow where it matters."""
    if not inside.any():
        return np.zeros(len(inside))
    bounds = np.quantile(margin[inside], np.linspace(0, 1, BANDS + 1)[1:])
    band = np.searchsorted(bounds, margin)
    return np.asarray(np.bincount(band, inside)[band] / np.bincount(band)[band])


def _best(
    fields: FieldTable, name: str, searched: Mask, counts: Array
) -> list[tuple[float, Condition]]:
    """The field's condition, if any, with the most surplus. `counts` has rows seen and expected."""
    conditions = fields.conditions(name, [searched], CUTS)
    totals = (np.einsum("ij,j->i", counts, fields.meets(c).astype(np.float32)) for c in conditions)
    scored = zip((_excess_z_score(*each) for each in totals), conditions, strict=True)
    return [max(scored, key=lambda found: found[0])] if conditions else []
