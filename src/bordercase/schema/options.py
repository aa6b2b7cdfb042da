"""What a user can say about an input, where its columns do not speak for themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bordercase.base.spelling import normalize_name
from bordercase.schema.classes import Name

LISTS = ("scores", "show")


@dataclass(frozen=True)
class ColumnOptions:
    """The options that a tree keeps, so that its recipient need not repeat them."""

    id_column: str | None = None
    label_column: str | None = None
    text_column: str | None = None
    image_column: str | None = None
    scores: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    kind: str | None = None
    predicted_column: str | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> "ColumnOptions":
        def typed(name: str, value: Any) -> Any:
            return as_names(value) if name in LISTS else str(value)

        return ColumnOptions(**{n: typed(n, v) for n, v in options.items() if v is not None})

    def given(self) -> dict[str, str | list[str]]:
        """The options that are set, as JSON holds them."""
        return {name: list(v) if name in LISTS else v for name, v in vars(self).items() if v}

    def completed(self, known: "ColumnOptions", columns: Sequence[str]) -> "ColumnOptions":
        """With the `known` columns for the options that are not set, where the file has them."""
        present = {normalize_name(column) for column in columns}
        usable: dict[str, Any] = {}
        for name, value in known.given().items():
            wanted = value if name in LISTS else [str(value)]
            found = tuple(column for column in wanted if normalize_name(column) in present)
            if name == "show" or (name != "kind" and len(found) == len(wanted)):
                usable[name] = found if name in LISTS else value
        return replace(self, **{name: v for name, v in usable.items() if not getattr(self, name)})


NO_OPTIONS = ColumnOptions()


@dataclass(frozen=True)
class ReadOptions:
    """All that a reader was told. `read_predictions` describes each option."""

    columns: ColumnOptions = NO_OPTIONS
    classes: Any = None
    threshold: float | None = None
    shareable: tuple[str, ...] = ()
    cost: str | None = None
    ignore: tuple[str, ...] = ()
    encoding: str | None = None
    classes_suffice: bool = False
    show_if_present: tuple[str, ...] = ()
    given_as_scores: bool = False  # a data frame, whose numbers are scores unless named otherwise
    ids_from_index: bool = False  # the id column is a data frame's index
    # Those of the tree that the rows are for.
    known: ColumnOptions = NO_OPTIONS
    known_classes: tuple[Name, ...] = ()

    @staticmethod
    def of(**options: Any) -> "ReadOptions":
        """From the keyword arguments of `read_predictions`. `like` is a tree's cases."""
        like = options.pop("like", None)
        own = {name: options.pop(name) for name in ReadOptions.__annotations__ if name in options}
        own |= {
            name: as_names(own.get(name)) for name in ("shareable", "ignore", "show_if_present")
        }
        if like is not None:  # its fields are shown, however they came
            own["known"] = replace(like.schema.options, show=like.schema.fields)
            own["known_classes"] = like.schema.classes
        return ReadOptions(ColumnOptions.of(options), **own)


def as_names(names: Any) -> tuple[str, ...]:
    """One name, several or None, as a tuple."""
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))
