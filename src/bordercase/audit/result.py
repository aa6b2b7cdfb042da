"""The audit of a set of labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.audit.census import Census, codes_of
from bordercase.audit.noise import Noise
from bordercase.audit.queue import Doubt, Trusted
from bordercase.audit.strays import Stray, strays_of
from bordercase.data.arrays import Array, Floats, Ints, Mask
from bordercase.data.classes import MISSING, OUTSIDE, Name
from bordercase.data.columns import series_of
from bordercase.data.predictions import Predictions
from bordercase.data.result import Drawn
from bordercase.data.words import counted, listed, percent

MOST_PAIRS = 10
# The answer names a pair that has this share of the suspects. Among random slips, none should.
LEADING_PAIR = 0.15
# A queue of fewer suspects is filled up with the next most doubtful rows.
SHORTEST_QUEUE = 20
# The lower estimate of the errors is mentioned when it is under this share of the expected number.
FAR_LOWER = 0.6
# A model is weak below this agreement with the labels, and coarse if no score lies between 0 and
# the second. Higher values cast doubt on more audits, sound ones too.
WEAK, COARSE = 0.85, 0.02


class Pair(NamedTuple):
    """The suspects that have one label and one suggested class."""

    label: Name
    suggested: Name
    suspects: int


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Drawn):
    """Which labels are probably wrong. Its arrays are in the rows' order, its table worst first."""

    title = "The labels, audited"

    rows: Predictions
    census: Census
    odds: Floats  # that the label is wrong; NaN where the label is missing or is no class
    alternative: Ints  # the likeliest class other than the label
    noise: Noise
    fewest_errors: float  # if every sign of overconfidence is the model's own

    def __post_init__(self) -> None:
        self.odds.flags.writeable = self.alternative.flags.writeable = False

    @property
    def error_probability(self) -> Array:
        return _probability(self.odds)

    @cached_property
    def suspect(self) -> Mask:
        """Where the label is more likely wrong than right."""
        if self.rows.threshold is None:
            return self.odds > 1
        return (self.odds > 1) & self._disagrees  # its owner has said where one class ends

    @cached_property
    def suspects(self) -> int:
        return int(self.suspect.sum())

    @property
    def used_features(self) -> bool:
        return len(self.noise.weights) > 1

    @cached_property
    def expected_errors(self) -> float:
        return float(np.nansum(self.error_probability))

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        """The pairs of classes most often confused."""
        classes, width = self.rows.classes, len(self.rows.classes)
        cells = codes_of(self.rows)[self.suspect] * width + self.alternative[self.suspect]
        cells, counts = np.unique(cells, return_counts=True)
        return tuple(
            Pair(classes[cells[n] // width], classes[cells[n] % width], int(counts[n]))
            for n in np.argsort(-counts, kind="stable")[:MOST_PAIRS]
        )

    @cached_property
    def strays(self) -> tuple[Stray, ...]:
        """The commonest labels that are no class of the model."""
        return strays_of(self.rows)

    def queue(self, most: int) -> list[Doubt]:
        """The rows to review, worst first."""
        order, codes, classes = self._order, codes_of(self.rows), self.rows.classes
        suspect, probability = self.suspect, self.error_probability
        doubtful = (suspect | (self._disagrees & (codes >= 0)))[order]
        return [
            Doubt(
                self.rows.row(at),
                classes[codes[at]],
                classes[self.alternative[at]],
                float(probability[at]),
                bool(suspect[at]),
                self._trusted.beside(at, codes[at]),
                self._trusted.beside(at, self.alternative[at]),
            )
            for at in order[doubtful][: min(most, max(self.suspects, SHORTEST_QUEUE))]
        ]

    @property
    def sentence(self) -> str:
        labels, expected = counted(self.census.rows, "label"), round(self.expected_errors)
        if self.census.memorised:
            return (
                f"The scores look memorised: they agree with {percent(self._agreement, 1)} of "
                f"{labels}, so wrong ones may be hidden. {counted(self.suspects, 'suspect')} found."
            )
        if not self.suspects:
            rest = f"About {expected:,} may be wrong, but none" if expected else "None"
            return f"{rest} of the {labels} stands out as probably wrong."
        worst = self.pairs[0]
        leads = worst.suspects >= max(2, LEADING_PAIR * self.suspects)
        return (
            f"{self.suspects:,} of {labels} {'is' if self.suspects == 1 else 'are'} probably "
            f"wrong; expect about {counted(expected, 'wrong label')} in all."
        ) + f" Most often, “{worst.label}” should be “{worst.suggested}”." * leads

    @property
    def notes(self) -> list[str]:
        """What a reader must know before acting on the numbers."""
        census, notes = self.census, []
        if census.memorised:
            notes.append(
                "A model repeats the labels that it was trained on, wrong ones too. If it saw "
                "these rows, score them again with Predictions.from_model(..., cv=5)."
            )
        elif not self.suspects:
            notes.append(
                "Wrong labels can hide from a model that was trained on these rows, "
                "or that has learnt the same errors from others."
            )
        if missing := self._count(MISSING):
            notes.append(f"Not audited: {counted(missing, 'row')} without a label.")
        if outside := self._count(OUTSIDE):
            named = sorted(self.strays, key=lambda stray: stray.near is None)[:6]
            notes.append(
                f"Not audited: {counted(outside, 'row')} whose label is no class of the model, "
                f"such as {', '.join(stray.words for stray in named)}."
            )
        if census.never_predicted.any():
            names = listed(census.classes[c] for c in np.flatnonzero(census.never_predicted))
            notes.append(f"The model never predicts {names}, and can say little of such labels.")
        if self.suspects >= SHORTEST_QUEUE and (self._agreement < WEAK or self._is_coarse):
            notes.append(
                "The model is weak, or its scores are coarse. Mistakes that it makes with "
                "confidence look just like wrong labels: check some suspects before you trust "
                "the count, or audit with a better model."
            )
        if self.fewest_errors + SHORTEST_QUEUE < FAR_LOWER * self.expected_errors:
            notes.append(
                "Many suspects are hard rows, where the model may be the one that errs. If it is "
                f"overconfident, as few as {round(self.fewest_errors):,} labels are wrong."
            )
        return notes

    def summary(self) -> dict[str, Any]:
        return {
            "rows": len(self.rows),
            "suspects": self.suspects,
            "expected_errors": self.expected_errors,
            "audited": self.census.rows,
            "missing_labels": self._count(MISSING),
            "unknown_labels": self._count(OUTSIDE),
            "unknown": [stray._asdict() for stray in self.strays],
            "pairs": [pair._asdict() for pair in self.pairs],
            "agreement": self._agreement,
            "memorised": self.census.memorised,
            "features": self.used_features,
            "kind": self.rows.kind,
            "notes": self.notes,
        }

    def to_polars(self) -> pl.DataFrame:
        codes, order = codes_of(self.rows), self._order
        suggested = np.where(self.suspect | (codes < 0), self.alternative, codes)
        at, classes = pl.lit(pl.Series(order)), pl.lit(series_of(self.rows.classes))
        return pl.select(
            id=pl.lit(self.rows.ids).gather(at),
            label=pl.lit(self.rows.label_column).gather(at),
            suggested=classes.gather(pl.lit(pl.Series(suggested)).gather(at)),
            error_probability=pl.Series(_probability(self.odds[order]), nan_to_null=True),
            suspect=pl.Series(self.suspect[order]),
        )

    @cached_property
    def _order(self) -> Array:
        """The suspects, the other audited rows, the rest; each by its odds, then by position.

        Positive floats sort as their bits do, and sorting packed keys is much faster than an
        argsort.
        """
        keys = np.arange(len(self.odds), dtype="<u8")
        positions, ranks = keys.view("<u4").reshape(-1, 2).T
        bits = np.fmax(self.odds, 0).view(np.uint32)  # NaN becomes 0, which no odds are
        np.bitwise_or(bits, 1 << 31, out=bits, where=self.suspect)
        np.invert(bits, out=ranks)
        keys.sort()
        return np.ascontiguousarray(positions)

    @cached_property
    def _disagrees(self) -> Mask:
        return np.asarray(self.rows.decided.argmax(axis=1) != codes_of(self.rows))

    @cached_property
    def _trusted(self) -> Trusted:
        return Trusted.of(self.rows, self.error_probability)

    @property
    def _is_coarse(self) -> bool:
        some = self.rows.proba[:: 1 + len(self.rows) // 10_000]
        return bool(some.min() == 0 and some.min(where=some > 0, initial=1) >= COARSE)

    @property
    def _agreement(self) -> float:
        return 1 - self.census.disagreements / self.census.rows

    def _count(self, code: int) -> int:
        return int(np.count_nonzero(codes_of(self.rows) == code))


def _probability(odds: Array) -> Array:
    """In 64 bits, since 32 would tie the worst rows at 1."""
    probability = np.add(odds, 1, dtype=np.float64)
    return np.divide(odds, probability, out=probability)
