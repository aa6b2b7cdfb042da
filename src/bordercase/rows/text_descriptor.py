"""A text as a point: the character n-grams of its words, hashed into a fixed number of columns.

N-grams need no vocabulary, work in any script, and match across inflections and typing errors.
"""

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel
from bordercase.kernels.distance import at_unit_length

# More columns mean fewer chance matches between unrelated n-grams, and slower searches.
TEXT_WIDTH = 1024
# The characters that are read of each text.
MOST_CHARACTERS = 5000
# An n-gram is 3 to 5 letters long, or 1 or 2 of the characters from FIRST_IDEOGRAPH on (Chinese,
# Japanese, Korean and emoji), which each say as much as several letters.
LETTER, IDEOGRAPH, SHORTEST, LONGEST = 2, 5, 5, 10
FIRST_IDEOGRAPH, SPACE = 0x2E80, ord(" ")
NOT_IN_A_WORD = r"[^\p{L}\p{M}\p{N}\p{So}]+"
# An n-gram counts once in a text. So many bits of its hash tell whether it has been seen.
SEEN_BITS = 16
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def describe_texts(texts: pl.Series) -> Floats:
    """A point of length 1 for each text, or zeros if it has no word."""
    folded = texts.fill_null("").str.head(MOST_CHARACTERS).str.normalize("NFKC").str.to_lowercase()
    words = (" " + folded + " ").str.replace_all(NOT_IN_A_WORD, " ")
    characters = np.frombuffer(bytearray("".join(words), "utf-32-le"), np.int32)
    ends = np.cumsum(words.str.len_chars().to_numpy(), dtype=np.int64)
    counts = np.zeros((len(texts), TEXT_WIDTH), np.float32)
    _count_ngrams(characters, ends, np.full(1 << SEEN_BITS, -1, np.int32), counts)
    return at_unit_length(counts)


@kernel
def _count_ngrams(characters: Array, ends: Ints, last_seen: Ints, counts: Floats) -> None:
    """An n-gram may start or end with the space beside its word. Its hash also gives it a sign."""
    for row in range(len(ends)):
        for first in range(ends[row - 1] if row else 0, ends[row]):
            code, length = np.uint64(0), 0
            for at in range(first, ends[row]):
                length += LETTER if characters[at] < FIRST_IDEOGRAPH else IDEOGRAPH
                if length > LONGEST:
                    break
                code = (code ^ (code >> np.uint64(29)) ^ np.uint64(characters[at])) * HASH_FACTOR
                bits = np.int64(code >> np.uint64(64 - SEEN_BITS))
                if length >= SHORTEST and last_seen[bits] != row:
                    last_seen[bits] = row
                    counts[row, (bits >> 1) % TEXT_WIDTH] += 1 - 2 * (bits & 1)
                if at > first and characters[at] == SPACE:
                    break
