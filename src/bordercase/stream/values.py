"""One value of a feature: a number, or a category."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np

from bordercase.base.errors import InputError
from bordercase.schema.classes import Name
from bordercase.stream.classes import single, spelling

# Beyond this, squares overflow.
LARGEST = 1e150
NUMBERS = (float, int, Real, np.bool_, Decimal)
IF_CATEGORIES = "If they are categories, say so with categorical= (--categorical)."
PLAIN = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
GROUPED = re.compile(r"[-+$€£ ]*\d{1,3}([,.' ]\d{3})+([.,]\d+)?|[-+]?[$€£] ?[\d.,]+")


def is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS) and type(value).__name__ != "timedelta64"


def is_present(value: Any) -> bool:
    with suppress(InputError):
        return single(value) is not None
    return True


def as_number(value: Any) -> float:
    if type(value) is float or is_number(value):
        if abs(value) > LARGEST:
            raise InputError(f"{value} is too large. Leave the cell empty if it is not known.")
        return float(value)
    if (name := single(value)) is not None:
        raise InputError(f"{name!r:.40} is not a number, and earlier values were. {IF_CATEGORIES}")
    return math.nan


def hashed(category: Name) -> float:
    """48 bits, which a float holds exactly."""
    return float(int.from_bytes(blake2b(spelling(category).encode(), digest_size=6).digest()))


def check_category(value: Name, first: Name) -> None:
    """A column of numbers that starts with a stray text must not pass for categories."""
    if str(value).startswith(("{", "[")):
        raise InputError(f"{value!r:.40} is several values. Give each a column. {IF_CATEGORIES}")
    if GROUPED.fullmatch(str(value)) and not PLAIN.fullmatch(str(value).replace(",", " ")):
        raise InputError(
            f"{value!r} looks like a number. Write it in plain digits. {IF_CATEGORIES}"
        )
    if PLAIN.fullmatch(str(value)) and not PLAIN.fullmatch(str(first)):
        raise InputError(
            f"{value!r} is a number, and the only value before it was {first!r:.40}. If that "
            f"stands for a gap, leave its cell empty. {IF_CATEGORIES}"
        )
