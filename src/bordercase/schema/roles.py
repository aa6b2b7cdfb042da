"""Which of a file's columns plays which role, by the options given and the tree's own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.rows.answers import COLUMNS
from bordercase.rows.predictions import Predictions
from bordercase.schema.options import DEFAULT_LAYOUT, Layout, find_column, require_columns

# What each role's column is called by default, in a table and in an .npz file.
IN_TABLES = {role: role for role in ("id", "label", "text", "image", "features")}
IN_ARRAYS = IN_TABLES | {"id": "ids", "label": "labels", "text": "texts", "image": "images"}
IN_ARRAYS |= {"scores": "scores", "classes": "classes"}


@dataclass(frozen=True)
class Request:
    """What a reader was asked for."""

    layout: Layout
    like: Predictions | None
    shareable: Sequence[str]
    cost: str | None
    classes_suffice: bool
    encoding: str | None = None
    show_if_present: Sequence[str] = ()

    @property
    def known(self) -> Layout:
        """The options of the tree's cases. Their fields are shown, however they came."""
        if self.like is None:
            return DEFAULT_LAYOUT
        fields = self.like.items.fields
        return replace(self.like.layout, show=() if fields is None else tuple(fields.columns))


@dataclass(frozen=True)
class Roles:
    layout: Layout  # in the file's own names
    columns: dict[str, str]
    masks: list[str]  # a row is shareable if all of these say so
    predicted: str | None  # a column of classes, to stand in where there are no scores

    @property
    def taken(self) -> list[str]:
        return [*self.columns.values(), *self.masks, *self.layout.show]


def assign_roles(names: list[str], defaults: Mapping[str, str], request: Request) -> Roles:
    layout = request.layout.completed(request.known, names)
    scores, show = (tuple(require_columns(each, names)) for each in (layout.scores, layout.show))
    show += tuple(filter(None, (find_column(name, names) for name in request.show_if_present)))
    named = {role: getattr(layout, f"{role}_column", None) for role in defaults}
    named["cost"] = request.cost
    columns = {role: _one(name, names) for role, name in named.items() if name is not None}
    free = [name for name in names if name not in (*columns.values(), *scores)]
    found = {role: find_column(name, free) for role, name in defaults.items()}
    columns = {role: name for role, name in found.items() if name} | columns
    if columns.get("image") in show:
        raise InputError(f"The images' paths, {columns['image']!r}, cannot be shown as a field.")
    masks = [*require_columns(request.shareable, names), find_column("shareable", names)]
    answers = (find_column(name, free) for name in COLUMNS if request.classes_suffice)
    layout = replace(layout, scores=scores, show=show)
    return Roles(layout, columns, list(filter(None, masks)), next(filter(None, answers), None))


def _one(name: str, names: list[str]) -> str:
    found = require_columns([name], names)
    if len(found) > 1:
        raise InputError(f"One column is needed here, not {listed(found)}.")
    return found[0]
