"""The rows to review, each with trusted rows to compare it with."""

from dataclasses import dataclass

import numpy as np

from bordercase.audit.decisions_file import DROP, KEEP, RELABEL, SKIP
from bordercase.audit.label_errors import AuditedRows, probability_of
from bordercase.audit.review import Review
from bordercase.base.arrays import Array, Ints
from bordercase.rows.predictions import Chunk, Row
from bordercase.schema.classes import Name
from bordercase.sources.fetching import rows_at
from bordercase.sources.per_row import Arrays, PerRow
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import BottomK

# A trusted row's label is at most this likely to be wrong, and the model agrees with it.
TRUSTED = 0.1
# A class's surest rows, of which the nearest in the features is shown. More look more like the
# suspect, and less like their class.
CANDIDATES = 50
# What is kept of a row in doubt.
DOUBTED = np.dtype(
    [
        ("skipped", "?"),
        ("key", "u8"),
        ("at", "i8"),
        ("label", "i4"),
        ("other", "i4"),
        ("odds", "f4"),
        ("suspect", "?"),
    ]
)


@dataclass(frozen=True, eq=False)
class ReviewEntry:
    """A row whose label is in doubt, beside a trusted row of either class, if there is one.

    Attributes:
        row: The row in doubt.
        label: Its label, spelt as that class is.
        suggested: The likeliest other class.
        error_probability: The probability that the label is wrong.
        suspect: Whether that is above `Audit.suspect_above`.
        probable: Whether it is a suspect, by scores that can tell wrong labels from the model's
            mistakes.
        like_label: A trusted row that has the same label.
        like_suggested: A trusted row of the suggested class.
    """

    row: Row
    label: Name
    suggested: Name
    error_probability: float
    suspect: bool
    probable: bool
    like_label: Row | None
    like_suggested: Row | None

    @property
    def claim(self) -> str:
        """The doubt in words."""
        likely = "probably" if self.probable else "perhaps"
        return f"Labelled “{self.label}”, but {likely} “{self.suggested}”"


@dataclass(frozen=True, eq=False)
class ReviewShortlist:
    """The undecided rows most in doubt, and for each class those whose labels are safest.

    The worst come first, but a suspect that was skipped comes after the other suspects.
    """

    doubted: Array
    trusted: Ints
    classes: Ints  # of the trusted

    @staticmethod
    def of(audited: PerRow, cutoff: float, review: Review, most: int) -> "ReviewShortlist":
        quotas = np.full(len(audited.source.classes), CANDIDATES)
        decided, skipped = review.positions(KEEP, RELABEL, DROP), review.positions(SKIP)

        def step(chunk: Chunk, arrays: Arrays) -> tuple[Array, tuple[Ints, Ints, Array]]:
            own = AuditedRows(chunk, cutoff, *arrays)
            return _worst(own, decided, skipped, most), _safest(own, quotas)

        doubted, safest = np.empty(0, DOUBTED), BottomK(quotas)
        for worst, safe in audited.each(step, "Ranking the labels"):
            both = np.concatenate([doubted, worst])
            doubted = both[np.lexsort((both["key"], both["skipped"], ~both["suspect"]))[:most]]
            safest.offer(*safe)
        return ReviewShortlist(doubted, *safest.kept()[:2])

    def entries(self, source: RowSource, most: int, conclusive: bool) -> list[ReviewEntry]:
        doubted, classes = self.doubted[:most], source.classes
        rivals = CANDIDATES if source.schema.feature_count > 0 else 2  # one may be the row itself
        codes = np.union1d(doubted["label"], doubted["other"]).tolist()
        trusted = {code: self.trusted[self.classes == code][:rivals].tolist() for code in codes}
        wanted = [*doubted["at"].tolist(), *(at for own in trusted.values() for at in own)]
        rows = dict(zip(wanted, rows_at(source, wanted), strict=True))

        def beside(at: int, code: int) -> Row | None:
            return _nearest(rows[at], [rows[other] for other in trusted[code] if other != at])

        def entry(at: int, a: int, b: int, probability: float, suspect: bool) -> ReviewEntry:
            doubt = probability, suspect, suspect and conclusive
            return ReviewEntry(
                rows[at], classes[a], classes[b], *doubt, beside(at, a), beside(at, b)
            )

        places = (doubted[name] for name in ("at", "label", "other"))
        columns = *places, probability_of(doubted["odds"]), doubted["suspect"]
        return list(map(entry, *(column.tolist() for column in columns)))


def _worst(audited: AuditedRows, decided: Ints, skipped: Ints, most: int) -> Array:
    codes, most = audited.chunk.rows.code_column, most + len(skipped)
    at = np.flatnonzero(audited.suspect | (audited.disagrees & (codes >= 0)))
    keys = audited.keys()[at[~np.isin(audited.chunk.start + at, decided)]]
    keys = np.partition(keys, most)[:most] if len(keys) > most else keys
    at, worst = audited.rows_of(keys).astype(int), np.empty(len(keys), DOUBTED)
    worst["key"], worst["at"], worst["label"] = keys, audited.chunk.start + at, codes[at]
    worst["other"], worst["odds"] = audited.alternative[at], audited.odds[at]
    worst["suspect"], worst["skipped"] = audited.suspect[at], np.isin(worst["at"], skipped)
    return worst


def _safest(audited: AuditedRows, quotas: Ints) -> tuple[Ints, Ints, Array]:
    doubt, safest = probability_of(audited.odds), BottomK(quotas)
    at = np.flatnonzero(~audited.disagrees & (doubt <= TRUSTED))
    safest.offer(audited.chunk.start + at, audited.chunk.rows.code_column[at], doubt[at])
    return safest.kept()


def _nearest(row: Row, others: list[Row]) -> Row | None:
    """In the features; without any, the first. All the rows are of one `Predictions`."""
    if not others or (features := row.rows.features) is None:
        return next(iter(others), None)
    points = features[[other.position for other in others]].astype(np.float64)
    return others[int(np.linalg.norm(points - features[row.position], axis=1).argmin())]
