"""Values and numbers as they stand in sentences."""

import math
from collections.abc import Iterable, Sequence

# As many as a 32-bit number has. Further digits are mostly the noise of binary fractions.
DIGITS = 7


def listed(values: Iterable[object], most: int = 6) -> str:
    """The first few values, quoted, for a message."""
    quoted = [repr(value) for value in values]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def in_prose(phrases: Sequence[str], conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    *first, last = phrases
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def shortened(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `2,000 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def number_text(number: float) -> str:
    """Rounded to DIGITS, except that a large amount keeps its cents."""
    whole = math.ceil(math.log10(abs(number))) if 1 < abs(number) < 1e15 else 0
    return f"{number:.{max(DIGITS, whole + 2)}g}"


def percent(share: float | None, decimals: int = 0) -> str:
    """A share in words that never round something to nothing, or a part to the whole."""
    if share is None:
        return "n/a"
    least = 10.0**-decimals
    if 0 < 100 * share < least / 2:
        return f"<{least:.{decimals}f}%"
    if 0 < 100 - 100 * share <= least / 2:
        return f">{100 - least:.{decimals}f}%"
    return f"{share:.{decimals if 0 < share < 1 else 0}%}"


def points(change: float) -> str:
    """A change of a share, in percentage points."""
    return f"{100 * change:+.2f}"


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a terminal shows them and obeys none."""
    return text.translate(_SPELT_OUT)


_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_SPELT_OUT = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}
