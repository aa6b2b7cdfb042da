"""The error raised for bad input."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from bordercase.base.formatting import in_prose


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, a remedy."""


class RowError(InputError):
    """Bad input in one row. A reader catches it to name the file's line instead of the row."""

    def __init__(self, row: int, problem: str, column: object = None) -> None:
        super().__init__(int(row), problem, column)
        self.row, self.problem, self.column = int(row), problem, column

    def placed(self, place: str, column: object) -> "PlaceError":
        return PlaceError(place if column is None else f"{place}, column {column}", self.problem)

    def at(self, place: str) -> str:
        return str(self.placed(place, self.column))

    def __str__(self) -> str:
        return self.at(f"Row {self.row}")


class PlaceError(InputError):
    """Bad input at a place in a file, such as `line 7`. The file's name goes before it."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(place, problem)

    def __str__(self) -> str:
        return ": ".join(self.args)


@contextmanager
def naming_file(name: object) -> Iterator[None]:
    """Put the file's name before any bad input that is found inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}{',' if isinstance(error, PlaceError) else ':'} {error}") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None


def one_of(value: Any, name: str, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be {in_prose([*map(repr, choices)], 'or')}, not {value!r}.")
    return value


def fraction(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a share from 0 to 1, not {value!r}.")
    return float(value)


def whole_number(value: Any, name: str, least: float = -math.inf, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if not least <= int(value) <= most:
        bound = f"at least {least:,}" if int(value) < least else f"at most {most:,}"
        raise InputError(f"{name} must be {bound}, not {value}.")
    return int(value)
