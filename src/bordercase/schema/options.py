"""Which columns of a file hold what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name

LISTS = ("scores", "show")


class NoColumnError(InputError):
    """A column that was asked for and is not there."""


@dataclass(frozen=True)
class Layout:
    """The options given for reading rows. A tree keeps them, so its recipient need not."""

    id_column: str | None = None
    label_column: str | None = None
    text_column: str | None = None
    image_column: str | None = None
    scores: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    kind: str | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> "Layout":
        def typed(name: str, value: Any) -> Any:
            return as_names(value) if name in LISTS else str(value)

        return Layout(**{name: typed(name, v) for name, v in options.items() if v is not None})

    def given(self) -> dict[str, str | list[str]]:
        """The options that are set, as JSON holds them."""
        return {name: list(v) if name in LISTS else v for name, v in vars(self).items() if v}

    def completed(self, known: "Layout", columns: Sequence[str]) -> "Layout":
        """With the `known` columns for the options that are not set, where the file has them."""
        present = {normalize_name(column) for column in columns}
        usable: dict[str, Any] = {}
        for name, value in known.given().items():
            wanted = value if name in LISTS else [str(value)]
            found = tuple(column for column in wanted if normalize_name(column) in present)
            if name == "show" or (name != "kind" and len(found) == len(wanted)):
                usable[name] = found if name in LISTS else value
        return replace(self, **{name: v for name, v in usable.items() if not getattr(self, name)})


DEFAULT_LAYOUT = Layout()


def as_names(names: Any) -> tuple[str, ...]:
    """One name, several or None, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of this name: exactly, or else in any letter case and spacing."""
    if name in columns:
        return name
    matches = [column for column in columns if normalize_name(column) == normalize_name(name)]
    if len(matches) > 1:
        raise InputError(f"The columns {listed(matches)} could each be {name!r}. Rename one.")
    return matches[0] if matches else None


def require_columns(names: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The columns of these names. A name that is no column may list several, with commas."""
    found = []
    for name in names:
        for part in [name] if find_column(name, columns) else name.split(","):
            column = find_column(part.strip(), columns) or find_column(part, columns)
            if column is None:
                raise NoColumnError(f"There is no column {part!r}, only {listed(columns, 20)}.")
            found.append(column)
    return found


def check_shown(names: Sequence[str], old: Layout, new: Layout) -> None:
    """A field of two files that are compared need be in only one."""
    for name in names:
        if not (find_column(name, old.show) or find_column(name, new.show)):
            raise NoColumnError(f"There is no column {name!r} to show in either file.")
