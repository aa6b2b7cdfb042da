"""The feature box, and points drawn from it."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.schema.classes import plain
from bordercase.schema.named_columns import Columns, is_id
from bordercase.schema.values import is_number

# To a river model, a few whole numbers may be categories. Points are drawn from among them.
FEW_CODES = 100


class Span(NamedTuple):
    low: float
    high: float


# For each feature, the span of its numbers or a list of its categories.
FeatureBox: TypeAlias = dict[Any, Span | list[Any]]


def box_around(tables: Iterable[Columns]) -> FeatureBox:
    """The smallest box that holds these rows."""
    seen: dict[Any, list[Any]] = {}
    for columns in tables:
        for name, column in columns.items():
            if not isinstance(column, list):
                known = column[~np.isnan(column)]
                ends = known.dtype.kind == "f" and len(known)
                column = (
                    [known.min().item(), known.max().item()] if ends else np.unique(known).tolist()
                )
            seen.setdefault(name, []).extend(cell for cell in column if plain(cell) is not None)
    return {name: _extent(cells) for name, cells in seen.items() if cells and not is_id(name)}


def given_box(box: Any, around: FeatureBox) -> FeatureBox:
    """`around`, with the (low, high) pairs of `box`: a dict by feature, or a list in order."""
    if not isinstance(box, Mapping):
        if len(box) != len(around):
            raise InputError(f"The box has {len(box)} sides for {len(around)} features.")
        box = dict(zip(around, box, strict=True))
    if unknown := [name for name in box if around and name not in around]:
        raise InputError(f"The box names {listed(unknown)}, but the features are {listed(around)}.")
    for name, side in box.items():
        ends = np.shape(side) == (2,) and all(map(is_number, side))
        if not (ends and -np.inf < side[0] <= side[1] < np.inf):
            raise InputError(f"The box's side for {name!r} must be (low, high), not {side!r}.")
    return around | {name: Span(*map(float, side)) for name, side in box.items()}


def points_in(box: FeatureBox, count: int, seed: int) -> Columns:
    """Uniformly at random. The draws depend on the features' names, and not on their order."""
    rng, points = np.random.default_rng(seed), Columns()
    for name in sorted(box, key=lambda name: str(name).casefold()):
        side = box[name]
        if isinstance(side, Span):
            points[name] = rng.uniform(*side, count)
        else:
            points[name] = [side[at] for at in rng.integers(len(side), size=count)]
    return {name: points[name] for name in box}


def _extent(cells: list[Any]) -> Span | list[Any]:
    codes = all(isinstance(cell, Integral) for cell in cells) and len(set(cells)) <= FEW_CODES
    if all(map(is_number, cells)) and not codes:
        return Span(float(min(cells)), float(max(cells)))
    return [cell for _, cell in sorted({repr(cell): cell for cell in cells}.items())]
