"""`Schema`: what an input means. It is decided once, and holds for all of the input's rows."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bordercase.schema.classes import Name
from bordercase.schema.options import NO_OPTIONS, ColumnOptions
from bordercase.schema.roles import Roles
from bordercase.schema.scores import Kind, ScoreScale


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What each column is, what the classes are, and how the scores read."""

    classes: tuple[Name, ...]
    named: bool  # whether the input named the classes; if not, they are matched by position
    scale: ScoreScale
    one_column: bool = False  # the scores came as those of the second class alone
    threshold: float | None = None
    label_spellings: dict[str, str] = field(default_factory=dict)  # as 1 for 1.0
    decided_as: tuple[Name, ...] = ()  # what the input's decisions call each class

    roles: Roles = field(default_factory=Roles)
    options: ColumnOptions = NO_OPTIONS  # for reading more rows like these
    paths: tuple[Path, ...] = ()  # the files that the rows came from, which no output may replace

    # What the rows have beside their scores.
    has_ids: bool = False  # a row's number is not its identity
    # Ids were "found" in a column, "given" as an argument, or are "incidental", as a pandas index
    # is. A tree's file holds incidental ones "hashed".
    id_origin: Literal["found", "given", "incidental", "hashed"] = "found"
    has_decisions: bool = False
    has_labels: bool = False
    has_mask: bool = False
    has_cost: bool = False
    feature_count: int = 0
    feature_names: tuple[str, ...] | None = None
    item_kinds: tuple[str, ...] = ()  # of "images", "texts" and "fields"
    fields: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()  # fields whose type says that their numbers are only codes
    # In a tree's cases: the values of black and of white in its training images, if those are not
    # the usual ones. A few later images could not tell them.
    pixel_range: tuple[tuple[float, ...], ...] | None = None

    @property
    def kind(self) -> Kind:
        return self.scale.kind
