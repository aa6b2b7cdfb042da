"""Which column plays which role, by its name and the options."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.schema.column_names import (
    IN_TABLES,
    SHAREABLE,
    find_column,
    find_columns,
    nearly_shareable,
    require_columns,
    synonyms_of,
)
from bordercase.schema.masks import unused_masks
from bordercase.schema.options import NO_OPTIONS, ColumnOptions, ReadOptions

_HOLDS = {"label": "labels", "predicted": "model's decisions", "scores": "scores"}


@dataclass(frozen=True)
class Roles:
    """The columns of a table, or the arrays of a file, in the input's own spelling."""

    options: ColumnOptions = NO_OPTIONS  # those given, completed by the tree's
    columns: Mapping[str, str] = field(default_factory=dict)  # by role
    masks: tuple[str, ...] = ()  # a row is shareable if all of these say so
    unused_masks: tuple[str, ...] = ()  # they seem to be masks too: see masks.py
    free: tuple[str, ...] = ()  # those that have no role and are not ignored
    scores: tuple[str, ...] = ()  # none where predicted classes stand in
    headers: tuple[Any, ...] | None = None  # what each score is called, if anything
    ignored: tuple[str, ...] = ()
    row_keys: tuple[str, ...] = ()  # without ids: columns that tell the first rows apart

    @property
    def taken(self) -> list[str]:
        """The columns that are read, but for the scores."""
        return [*self.columns.values(), *self.masks, *self.options.show, *self.row_keys]

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys([*self.scores, *self.taken]))

    def with_masks_checked(self, column: Callable[[str], Iterable[Any]]) -> "Roles":
        """With the `unused_masks` judged by their first values too, and not by name alone."""
        others = (*self.unused_masks, *self.free, *self.options.show)
        used = {*self.masks, *self.scores, *self.ignored}
        names = [name for name in dict.fromkeys(others) if name not in used]
        return replace(self, unused_masks=unused_masks(names, column))

    def only_for(self, roles: Collection[str]) -> list[str]:
        """The columns that serve these roles and nothing else. Row keys stand in for ids."""
        own = [name for role, name in self.columns.items() if role in roles]
        uses = [*self.taken, *self.scores]
        return [name for name in [*own, *self.row_keys * ("id" in roles)] if uses.count(name) == 1]


def assign_roles(
    names: Sequence[str],
    options: ReadOptions,
    own_names: Mapping[str, str] = IN_TABLES,
    unfit: Collection[str] = (),
) -> Roles:
    """Each role goes to the column that an option names, else to one of its own or a usual name.

    `own_names` has the roles that are looked for. The `unfit` columns get none by their name.
    """
    given = options.columns.completed(options.known, names)
    scores, show = (tuple(require_columns(each, names)) for each in (given.scores, given.show))
    show += tuple(filter(None, find_columns(options.show_if_present, names).values()))
    named = {role: getattr(given, f"{role}_column", None) for role in own_names}
    named["cost"] = options.cost
    columns = {role: _one(name, names) for role, name in named.items() if name is not None}
    masks = [*require_columns(options.shareable, names), find_column(SHAREABLE, names)]

    ignored = tuple(filter(None, find_columns(options.ignore, names).values()))
    spoken_for = {*columns.values(), *scores, *masks, *ignored}
    free = [name for name in names if name not in spoken_for]
    fit = [name for name in free if name not in unfit]
    found = {r: _by_name(r, own, fit, show) for r, own in own_names.items() if r not in columns}
    columns = {role: name for role, name in found.items() if name} | columns
    if columns.get("image") in show:
        raise InputError(f"The images' paths, {columns['image']!r}, cannot be shown as a field.")

    suspect = list(filter(nearly_shareable, free))
    others = {*columns.values(), *suspect, *show}
    return Roles(
        replace(given, scores=scores, show=show),
        columns,
        tuple(filter(None, masks)),
        tuple(suspect),
        tuple(name for name in free if name not in others),
        scores,
        ignored=ignored,
    )


def _by_name(role: str, own_name: str, columns: Sequence[str], show: Sequence[str]) -> str | None:
    if found := find_column(own_name, columns):
        return found
    usual = [name for name in synonyms_of(role, columns) if name not in show]
    if len(usual) > 1:
        option = "--scores" if role == "scores" else f"--{role}-column"
        raise InputError(
            f"Each of the columns {listed(usual)} could hold the {_HOLDS[role]}. "
            f"Name the right one with {option}, or call it {own_name!r}."
        )
    return usual[0] if usual else None


def _one(name: str, names: Sequence[str]) -> str:
    found = require_columns([name], names)
    if len(found) > 1:
        raise InputError(f"One column is needed here, not {listed(found)}.")
    return found[0]
