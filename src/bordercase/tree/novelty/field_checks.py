"""Which values of a table's field are known, kept without any value or any count.

A value becomes a code: a number its bin on a coarse grid, and a category a short hash. A code is
known if several shareable training rows have it.
"""

import hashlib
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.spelling import GAPS, is_gap
from bordercase.tree.categories import Categories
from bordercase.tree.fields import Number, as_number, as_text, detect_field, number_array
from bordercase.tree.novelty.kmeans import FEWEST_ROWS
from bordercase.tree.novelty.noise import seeded_by
from bordercase.tree.time_fields import TimeKind

# A code is known from a number of rows that is drawn from this range for each code. Higher hides
# rare values better, and takes more of them for new.
KNOWN_FROM = (4, 8)
# Bins in one unit of asinh((value - centre) / scale): far out, each is 28% wider than the last.
BINS_PER_UNIT = 4
# The bin of a missing number. Those of all others are nearer to 0.
MISSING_BIN = 1 << 14
# Hashes are this many times as many as the known categories, so 1 new category in this many passes
# as known. Fewer tell less about which value a hash stands for. A 32-bit float holds MOST_HASHES.
HASHES_PER_VALUE, MOST_HASHES = 2048, 1 << 24
# Surprise is in nats. An unknown code has none if ordinary rows have one this often or more.
USUAL_SHARE = 0.03
# Each further bin between a number and the known ones adds 1 to the surprise, up to this.
FARTHEST = 6
# The coordinates of a category. More keep categories more evenly apart.
CATEGORY_WIDTH = 8
# A number's coordinate is the asinh above, cut off here, so that no field outweighs all others.
REACH = 3.0


class FieldCheck(NamedTuple):
    name: str
    centre: float  # of numbers
    scale: float  # of numbers; 0 for a category
    time_kind: TimeKind | None
    hashes: int  # how many codes a category may have; 0 for numbers
    surprise: int  # at a code that is not known
    known: Ints  # ascending

    @staticmethod
    def fit(train: pl.Series, holdout: pl.Series) -> "FieldCheck | None":
        """None for a field that cannot tell: dates, which always move on, and ids or free text."""
        text = as_text(train)
        field = detect_field(text.set(is_gap(text), None))
        time_kind = field.time_kind if isinstance(field, Number) else None
        if time_kind == "date" or len(train) < FEWEST_ROWS:
            return None
        centre, scale = _grid(as_number(train, time_kind)) if isinstance(field, Number) else (0, 0)
        hashes = 0 if scale else MOST_HASHES
        check = FieldCheck(train.name, centre, scale, time_kind, hashes, 0, np.empty(0, int))
        codes, counts = np.unique(check._read(train)[0], return_counts=True)
        random = seeded_by(codes, counts)
        known = counts >= random.integers(*KNOWN_FROM, len(codes), endpoint=True)
        if 2 * counts[known].sum() < len(train):
            return None
        hashes = min(hashes, HASHES_PER_VALUE << int(known.sum()).bit_length())
        check = check._replace(
            hashes=hashes, known=np.unique(codes[known] % hashes if hashes else codes[known])
        )
        # The counts are blurred, so that the surprise does not tell of one row with a rare value.
        unknown = np.count_nonzero(~np.isin(check._read(holdout)[0], check.known))
        share = max(
            (counts[~known].sum() + random.uniform(0.2, 3)) / len(train),
            (unknown - random.uniform(1, 4)) / len(holdout),
        )
        return check._replace(surprise=round(np.log(USUAL_SHARE / share)))

    @property
    def width(self) -> int:
        return CATEGORY_WIDTH if self.hashes else 1

    def measure(self, column: pl.Series) -> tuple[Floats, Array]:
        """Each value's coordinates, and its surprise."""
        codes, coordinates = self._read(column)
        above = np.searchsorted(self.known, codes).clip(max=len(self.known) - 1)
        gaps = np.minimum(*(np.abs(codes - self.known[at]) for at in (above, above - 1)))
        farther = 0 if self.hashes else np.minimum(gaps - 1, FARTHEST)
        return coordinates, np.where(gaps > 0, np.maximum(self.surprise + farther, 0), 0)

    def _read(self, column: pl.Series) -> tuple[Ints, Floats]:
        """Each value's code and coordinates."""
        if not self.hashes:
            numbers = number_array(column, self.time_kind)
            with np.errstate(over="ignore"):
                place = np.arcsinh((numbers - self.centre) / self.scale).clip(-1000, 1000)
            missing = np.isnan(place)
            codes = np.where(missing, MISSING_BIN, np.rint(BINS_PER_UNIT * place)).astype(int)
            place[missing] = 0
            return codes, place.clip(-REACH, REACH).astype(np.float32)[:, None]
        at, _, texts, _ = Categories.of(column)
        gapless = (None if (text or "").lower() in GAPS else text for text in texts)
        digests = np.array([_digest(self.name, text) for text in gapless], int)
        bits = digests[:, None] >> np.arange(32, 32 + CATEGORY_WIDTH) & 1
        corners = ((2 * bits - 1) / CATEGORY_WIDTH**0.5).astype(np.float32)
        return (digests % self.hashes)[at], corners.take(at, axis=0)


def _digest(field: str, value: str | None) -> int:
    return int.from_bytes(hashlib.sha256(ascii((field, value)).encode()).digest()[:7], "little")


def _grid(column: pl.Series) -> tuple[float, float]:
    """A centre and a scale that are coarse, and that no few rows set; zeros if there are none."""
    values = column.drop_nulls().to_numpy()
    middle = np.quantile(values, 0.5, method="lower")
    away = np.abs(values[values != middle] / 2 - middle / 2)  # halved, so that it cannot overflow
    if len(away) < FEWEST_ROWS:
        return 0, 0
    scale = 2.0 ** min(round(np.log2(max(np.median(away), 1e-300))) + 1, 1000)
    return float(np.rint(middle / scale) * scale), scale
