"""Finding where a model's inputs hold the fields, texts and images that a tree's cases show."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted, listed
from bordercase.base.tensors import to_numpy
from bordercase.io.images import Picture, pixels_of
from bordercase.models.inputs import items_among, row_count
from bordercase.reasons.columns import WHOLE, as_array, column_keys, columns_of
from bordercase.rows.items import Items, as_fields, as_items, as_texts
from bordercase.rows.predictions import Predictions
from bordercase.schema.column_names import find_column, may_have_a_role
from bordercase.schema.values import as_series, is_present
from bordercase.tree.fields import as_text, number_array

NO_ITEMS = (
    "The tree's cases have no fields, texts or images, so there is nothing to borrow. Build it "
    "with show= (--show) or items=."
)
NOT_FOUND = {
    "fields": "the fields {}: pass a data frame with those columns",
    "texts": "texts: pass the texts themselves, and a pipeline or function that tokenizes them",
    "images": "images: pass them as arrays, PIL images or paths",
}


class Layout(NamedTuple):
    """The keys of the inputs' columns that hold each kind of item; None where none does."""

    fields: dict[str, Any]  # by the tree's name for each
    texts: Any = None
    images: Any = None
    flat_shape: tuple[int, ...] | None = None  # the shape of an image that is one flat row
    guessed: bool = False  # whether the fields were taken by their order alone

    @property
    def kinds(self) -> list[str]:
        keys = {"fields": self.fields or None, "texts": self.texts, "images": self.images}
        return [kind for kind, key in keys.items() if key is not None]

    def items(self, inputs: Any, given: Items) -> Items:
        """The `given` items, and those of the inputs that they lack."""
        count, items = row_count(inputs), given
        if self.fields and given.fields is None:
            items = replace(items, fields=as_fields(self.fields_in(inputs), count))
        if self.texts is not None and given.texts is None:
            items = replace(items, texts=as_texts(columns_of(inputs, [self.texts])[0], count))
        if self.images is not None and given.images is None:
            found = self.image_items(inputs)
            items = replace(items, images=found.images, brightness=found.brightness)
        return items

    def fields_in(self, inputs: Any) -> dict[str, Any]:
        """Each field's column."""
        return dict(zip(self.fields, columns_of(inputs, [*self.fields.values()]), strict=True))

    def images_in(self, inputs: Any) -> Any:
        """Their column of images, with flat rows of pixels in the shape of an image."""
        [images] = columns_of(inputs, [self.images])
        if not self.flat_shape:
            return images
        flat = as_array(images)
        pixels = np.ascontiguousarray(flat, float if flat.dtype == object else None)
        return pixels.reshape(-1, *self.flat_shape)

    def image_items(self, inputs: Any) -> Items:
        return as_items(self.images_in(inputs), row_count(inputs))

    def covers(self, batch: Any) -> bool:
        """Whether the items are all that the inputs have."""
        shown = [*self.fields.values(), self.texts, self.images]
        return WHOLE in shown or set(column_keys(batch) or range(_width(batch))) <= set(shown)

    def has_files(self, batch: Any) -> bool:
        if self.images is None or self.flat_shape:
            return False
        return isinstance(next(iter(columns_of(batch, [self.images])[0])), str | os.PathLike)


def find_layout(cases: Predictions, batch: Any, given: Items, names: Sequence[Any]) -> Layout:
    """`batch` is the first rows of the inputs, and `given` their items, if any came with them.

    `names` are those of the model's own columns, if it knows them.
    """
    kinds, keys = cases.items.kinds, column_keys(batch)
    if not kinds:
        raise InputError(NO_ITEMS)
    layout = Layout({})
    if "images" in kinds:
        layout = _images(cases, batch, keys)
    if "fields" in kinds and layout.images is not WHOLE:
        layout = _with_fields(layout, cases.schema.fields, batch, given.fields, names)
        if given.fields is not None:
            _check_shown(layout.fields_in(batch), given.fields)
    if "texts" in kinds:
        free = [key for key in keys if key not in (*layout.fields.values(), layout.images)]
        layout = layout._replace(texts=_texts(cases, batch, free, given.texts, bool(keys)))
    if not layout.kinds:
        wanted = (NOT_FOUND[kind].format(listed(cases.schema.fields)) for kind in kinds)
        raise InputError(
            "The inputs hold nothing that could be borrowed from the tree's cases. "
            f"Those have {'; or '.join(wanted)}."
        )
    return layout


def _with_fields(
    layout: Layout,
    fields: Sequence[str],
    batch: Any,
    shown: pl.DataFrame | None,
    names: Sequence[Any],
) -> Layout:
    """By the inputs' names, the model's names, the values of the `shown` fields, or by order."""
    keys, width = column_keys(batch), _width(batch)
    found = _by_name(fields, keys, keys)
    if found or not width:
        return layout._replace(fields=found)
    found = _by_name(fields, names, range(width) if len(names) == width else ())
    found = found or _by_value(batch, keys or range(width), shown)
    has_names = any(isinstance(key, str) and not key.startswith("column_") for key in keys)
    if found or has_names or width != len(fields):
        return layout._replace(fields={name: found[name] for name in found if name in fields})
    in_order = dict(zip(fields, keys or range(width), strict=True))
    return layout._replace(fields=in_order, guessed=True)


def _by_name(fields: Sequence[str], names: Sequence[Any], keys: Sequence[Any]) -> dict[str, Any]:
    # LightGBM spells a space as an underscore, which `find_column` allows for.
    key_of = dict(zip(map(str, names), keys, strict=False))
    found = {field: find_column(field, [*key_of]) for field in fields}
    return {field: key_of[name] for field, name in found.items() if name is not None}


def _width(batch: Any) -> int:
    """The columns of a table or a matrix; 0 for any other batch."""
    if isinstance(batch, list):
        first = to_numpy(batch[0])
        return len(first) if isinstance(first, list | tuple) or np.ndim(first) == 1 else 0
    shape: Any = getattr(batch, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 0


def _by_value(batch: Any, keys: Sequence[Any], shown: pl.DataFrame | None) -> dict[str, Any]:
    """Each field for which just one column has the same values."""
    if shown is None:
        return {}
    columns = [as_series(each, len(shown), "the inputs") for each in columns_of(batch, keys)]
    if len(columns) == shown.width and all(map(_same, columns, shown)):
        return dict(zip(shown.columns, keys, strict=True))
    found = {
        field.name: [key for key, each in zip(keys, columns, strict=True) if _same(each, field)]
        for field in shown
    }
    if unclear := [name for name, same in found.items() if len(same) > 1]:
        raise InputError(
            f"Several columns of the inputs have the values of {listed(unclear)}. Pass the inputs "
            "as a data frame, with a function that turns it into what the model takes."
        )
    return {name: same[0] for name, same in found.items() if same}


def _same(column: pl.Series, field: pl.Series) -> bool:
    if column.dtype.is_numeric():
        own, shown = number_array(column), number_array(field)
        return bool(np.allclose(own, shown, rtol=1e-5, atol=0, equal_nan=True))
    return as_text(column).equals(as_text(field))


def _check_shown(columns: Mapping[str, Any], shown: pl.DataFrame) -> None:
    for name, column in columns.items():
        if name in shown.columns and not _same(as_series(column, len(shown), name), shown[name]):
            raise InputError(
                f"The field {name!r} has other values in items than in the inputs, so the cases' "
                "values would mean something else to the model. Pass the inputs as the tree shows "
                "them, and a model or function that does any scaling or encoding itself."
            )


def _texts(
    cases: Predictions, batch: Any, free: list[Any], given: pl.Series | None, named: bool
) -> Any:
    if not named:
        return WHOLE if _holds_texts(batch) else None
    columns = dict(zip(free, columns_of(batch, free), strict=True))
    found = [key for key, column in columns.items() if _holds_texts(column)]
    if given is not None:
        return next((k for k in found if as_texts(columns[k], len(given)).equals(given)), None)
    name = cases.schema.options.text_column or "text"
    by_name = _by_name([name], found, found)
    found = list(by_name.values()) or [key for key in found if not may_have_a_role(str(key))]
    if len(found) > 1:
        raise InputError(
            f"The tree has texts, and {counted(len(found), 'column')} could hold them: "
            f"{listed(found)}. Say which, as with items=inputs[{found[0]!r}]."
        )
    return next(iter(found), None)


def _holds_texts(column: Any) -> bool:
    cells = (
        column.ravel() if isinstance(column, np.ndarray) and column.shape[1:] == (1,) else column
    )
    if len(getattr(cells, "shape", (0,))) != 1:
        return False
    return isinstance(next(filter(is_present, cells), None), str)


def _images(cases: Predictions, batch: Any, keys: list[Any]) -> Layout:
    if not keys and _holds_images(batch):
        return Layout({}, images=WHOLE)
    shape = pixels_of(first_picture(cases).image(), 0).shape
    columns = (
        zip(keys, columns_of(batch, keys), strict=True) if len(keys) < math.prod(shape) else ()
    )
    for key, column in (*columns, (WHOLE, batch)):
        if key is not WHOLE and _holds_images(column):
            return Layout({}, images=key)
        if _width(column) == math.prod(shape):
            return Layout({}, images=key, flat_shape=_image_shape(as_array(column), shape))
    return Layout({})


def first_picture(cases: Predictions) -> Picture:
    return next(filter(None, (cases.row(at).item.image for at in range(len(cases)))))


def _holds_images(column: Any) -> bool:
    if len(getattr(column, "shape", ())) > 2:  # also a shape that would pass for a sequence
        return True
    if isinstance(column, Mapping) or items_among(column) is None:
        return isinstance(column, list) and np.ndim(to_numpy(column[0])) > 1
    first = next(filter(is_present, column))
    return not isinstance(first, str) or os.path.isfile(first)  # noqa: PTH113 (Path raises if long)


def _image_shape(rows: Array, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Channels last or first: whichever makes pixels more like those below them."""
    height, width, channels = shape
    if channels == 1:
        return height, width
    some = rows[:16].astype(float)
    last = np.abs(np.diff(some.reshape(-1, *shape), axis=1)).mean()
    first = np.abs(np.diff(some.reshape(-1, channels, height, width), axis=2)).mean()
    return shape if last <= first else (channels, height, width)
