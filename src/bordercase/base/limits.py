"""How much an input may hold. Each limit lies well above real use, and is checked early."""

from bordercase.base.errors import InputError

MAX_CLASSES = 50_000
MAX_COLUMNS = 100_000
# Of a cell, and of a whole row of a text file.
MAX_CELL_BYTES = 16_000_000
# A packed file may unpack to the larger of this size and this multiple of its own.
UNPACKED_BYTES = 1_000_000_000
UNPACKED_RATIO = 100

TOO_LONG = f"longer than the limit of {MAX_CELL_BYTES // 10**6} MB"


def check_width(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(
            f"There are {count:,} {what}, and the limit is {most:,}. "
            "Are rows and columns the wrong way round?"
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(UNPACKED_BYTES, UNPACKED_RATIO * packed):
        raise InputError(
            f"It unpacks to more than the limit of {UNPACKED_BYTES / 1e9:g} GB, or "
            f"{UNPACKED_RATIO} times its own size. If it is sound, save it without compression."
        )
