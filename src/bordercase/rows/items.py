"""What a person looks at for each row: an image, a text, named fields, or several of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.io.images import SUFFIXES, Brightness, Picture, brightness_of, picture_of
from bordercase.schema.classes import Name, plain
from bordercase.schema.named_columns import dicts_as_columns
from bordercase.schema.values import as_series, check_length, is_categorical, series_of

KINDS = ("images", "texts", "fields")


@dataclass(frozen=True)
class Item:
    """What a person looks at in one row. A part that the row lacks is None.

    Attributes:
        image: Its image.
        text: Its text.
        fields: Its fields by name.
    """

    image: Picture | None = None
    text: str | None = None
    fields: Mapping[str, Name | None] | None = None

    @property
    def empty(self) -> bool:
        return self == Item()


@dataclass(frozen=True, eq=False)
class Items:
    """The items of many rows. Image files are opened only for the rows that are asked for.

    Attributes:
        images: An image or an image's file for each row, or None.
        texts: A text for each row, or None.
        fields: A column for each field, or None.
    """

    images: Array | None = None
    texts: pl.Series | None = None
    fields: pl.DataFrame | None = None
    brightness: Brightness | None = None  # of the whole set that these rows are from

    @property
    def kinds(self) -> list[str]:
        """Which of "images", "texts" and "fields" the rows have."""
        return [kind for kind in KINDS if getattr(self, kind) is not None]

    def select(self, rows: slice | Ints) -> "Items":
        return replace(self, **{kind: getattr(self, kind)[rows] for kind in self.kinds})

    def judged(self) -> "Items":
        """With the brightness of these images, which every part of them then keeps."""
        return self if self.images is None else replace(self, brightness=brightness_of(self.images))

    def one(self, row: int, row_id: object) -> Item:
        image = None if self.images is None else self.images[row]
        picture = None if image is None else picture_of(image, row_id, self.brightness)
        return Item(picture, self.text_at(row), self.fields_at(row))

    def text_at(self, row: int) -> str | None:
        return None if self.texts is None else self.texts[row]

    def fields_at(self, row: int) -> dict[str, Name | None] | None:
        if self.fields is None:
            return None
        # Of the values that a field can hold, only an infinite number is not plain already.
        cells = (plain(cell) if type(cell) is float else cell for cell in self.fields.row(row))
        return dict(zip(self.fields.columns, cells, strict=True))

    @staticmethod
    def of(items: Sequence[Item]) -> "Items":
        """Single items gathered again. The result refers to no file and to no larger array."""
        images, texts = [item.image for item in items], [item.text for item in items]
        fields = [item.fields or {} for item in items]
        columns = {name: series_of(each[name] for each in fields) for name in fields[0]}
        return Items(
            _objects(images) if any(images) else None,
            pl.Series(texts, dtype=pl.String) if any(text is not None for text in texts) else None,
            pl.DataFrame(columns) if columns else None,
        )


NO_ITEMS = Items()


def as_items(values: Any, rows: int) -> Items:
    """Fields from a data frame or dicts, texts from strings, images from anything else."""
    if isinstance(values, Items):
        return values
    return _by_kind(to_numpy(values), rows).judged()


def _by_kind(values: Any, rows: int) -> Items:
    if isinstance(values, Mapping) or hasattr(values, "columns"):
        return Items(fields=as_fields(values, rows))
    check_length(values, rows, "items")
    if getattr(values, "ndim", 1) > 1:
        return Items(images=as_images(values, rows))
    first = next((each for each in values if not (each is None or isinstance(each, float))), None)
    if isinstance(first, Mapping):
        records = [each if isinstance(each, Mapping) else {} for each in values]
        return Items(fields=as_fields(dicts_as_columns(records), rows))
    if isinstance(first, bytes):
        raise InputError("Items of bytes are unclear. Decode texts, and open images with PIL.")
    if not isinstance(first, str | int | np.generic | None) and type(first).__name__ != "NAType":
        return Items(images=as_images(values, rows))
    texts = as_texts(values, rows)
    # A majority decides, so that one odd suffix cannot make a tree store paths as texts.
    if 2 * texts.str.contains(SUFFIXES).sum() > texts.replace("", None).count():
        return Items(images=as_images(texts, rows))
    return Items(texts=texts)


def categorical_among(items: Any) -> tuple[str, ...]:
    """The columns of a data frame, or of a dict, that have the categorical type of pandas."""
    if isinstance(items, Mapping):
        types = {name: getattr(column, "dtype", None) for name, column in items.items()}
    elif is_loaded(items, "pandas", "DataFrame"):
        types = dict(zip(items.columns.tolist(), items.dtypes.values, strict=True))
    else:
        return ()
    return tuple(str(name) for name, dtype in types.items() if is_categorical(dtype))


def as_texts(values: Any, rows: int) -> pl.Series:
    return as_series(values, rows, "texts").cast(pl.String)


def as_fields(table: Any, rows: int) -> pl.DataFrame | None:
    # `items` takes the columns of a pandas frame in half the time that their names would.
    columns = table.items() if hasattr(table, "items") else ((n, table[n]) for n in table.columns)
    fields: dict[str, pl.Series] = {}
    for name, column in columns:
        if str(name) in fields:
            raise InputError(f"Two fields are named {str(name)!r}. Give each a name of its own.")
        fields[str(name)] = as_series(column, rows, f"the field {name!r}")
    return pl.DataFrame(fields) if fields else None


def as_images(values: Any, rows: int, folder: str = "") -> Array:
    """An array of pixels, or of one object a row. Relative paths start from `folder`."""
    check_length(values, rows, "images")
    if getattr(values, "ndim", 1) == 1:
        return _objects(
            [
                (os.path.join(folder, each) if each else None)  # noqa: PTH118 (Path is 5x slower)
                if isinstance(each, str)
                else None
                if isinstance(each, float)  # NaN, as pandas marks a missing path
                else each
                for each in values
            ]
        )
    pixels = np.asarray(values)
    if pixels.ndim not in (3, 4) or pixels.dtype.kind not in "biuf":
        raise InputError(
            f"Items of the shape {pixels.shape} are not images. Reshape them to rows x height x "
            "width, with or without channels, or pass named fields as a data frame."
        )
    return pixels


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, dtype=object, count=len(values))
