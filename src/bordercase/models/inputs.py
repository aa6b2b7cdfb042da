"""A model's inputs: cut into batches, and searched for the images or texts among them."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, is_tensor
from bordercase.io.images import CHANNELS, SUFFIXES

# Rows in a batch: of a table, and of images, texts or tokens. More are faster and take more memory.
TABLE_BATCH, HEAVY_BATCH = 4096, 64
# The shortest side of an array that is taken for an image.
MIN_IMAGE_SIDE = 4
# What a batch that is a dict calls its images or texts.
ITEM_KEYS = ("image", "images", "img", "pixel_values", "text", "texts")


class PositionalInputs(tuple[Any, ...]):
    """A batch for a model that takes several arguments."""


class InputBatch(NamedTuple):
    inputs: Any
    rows: int


class Batches:
    """Inputs that can be sliced by row. A data set may also know its targets, ids and classes."""

    inputs: Any = None
    ids: list[Any] | None = None
    classes: Any = None

    def __init__(self, inputs: Any, batch_size: int | None) -> None:
        self.inputs = inputs.tocsr() if hasattr(inputs, "tocsr") else inputs
        self.rows: int | None = row_count(self.inputs)
        self.batch_size = batch_size or (TABLE_BATCH if _is_table(inputs) else HEAVY_BATCH)
        if is_loaded(inputs, "xgboost", "DMatrix"):  # not every one of them can be sliced
            self.batch_size = row_count(inputs)

    def __iter__(self) -> Iterator[InputBatch]:
        rows = self.rows or 0
        for start in range(0, rows, self.batch_size):
            stop = min(start + self.batch_size, rows)
            whole = stop - start == rows
            batch = self.inputs if whole else take_rows(self.inputs, slice(start, stop))
            yield InputBatch(batch, stop - start)

    def take(self, positions: Ints) -> Any:
        """These rows as one batch."""
        if is_loaded(self.inputs, "xgboost", "DMatrix"):
            raise InputError("A DMatrix cannot be changed. Pass the table that it was made from.")
        return take_rows(self.inputs, positions)

    def items(self) -> Any:
        return items_among(self.inputs)

    def targets(self) -> Array | None:
        return None


def row_count(inputs: Any) -> int:
    if isinstance(inputs, PositionalInputs):
        return row_count(inputs[0])
    if isinstance(inputs, Mapping):
        counts = {row_count(column) for column in inputs.values()}
        if len(counts) != 1:
            raise InputError("A dict of inputs must hold arrays or lists of the same length.")
        return counts.pop()
    if is_loaded(inputs, "xgboost", "DMatrix"):
        return int(inputs.num_row())
    shape = getattr(inputs, "shape", None)
    sliceable = hasattr(inputs, "tocsr") or all(
        hasattr(inputs, method) for method in ("__getitem__", "__len__")
    )
    if isinstance(inputs, str | bytes) or shape == () or not sliceable:
        raise InputError(
            f"The inputs must be sliceable by row; a {type(inputs).__name__} is not. "
            "Pass a list, an array or a data frame."
        )
    rows: int = shape[0] if shape else len(inputs)
    if not rows:
        raise InputError("There are no rows in the inputs.")
    return rows


def take_rows(inputs: Any, rows: slice | Ints) -> Any:
    if isinstance(inputs, PositionalInputs):
        return PositionalInputs(take_rows(each, rows) for each in inputs)
    if isinstance(inputs, Mapping):
        return {name: take_rows(column, rows) for name, column in inputs.items()}
    if not (isinstance(rows, slice) or hasattr(inputs, "shape")):
        return [inputs[position] for position in rows]
    return (inputs.tocsr() if hasattr(inputs, "tocsr") else getattr(inputs, "iloc", inputs))[rows]


def own_copy(batch: Any) -> Any:
    """What a model may change in place, as with `pixels /= 255`, and leave the inputs alone."""
    if type(batch) in (list, PositionalInputs):
        return type(batch)(map(own_copy, batch))
    if type(batch) is dict:
        return {name: own_copy(each) for name, each in batch.items()}
    if is_tensor(batch):
        return batch.clone()
    return batch.copy() if hasattr(batch, "shape") and hasattr(batch, "copy") else batch


def select_columns(batch: Any, names: Sequence[str]) -> Any:
    """Of a data frame, the columns that a model was fitted to, if it has them all."""
    columns = list(getattr(batch, "columns", ()))
    # LightGBM spells a space as an underscore.
    found = {str(name).replace(" ", "_"): name for name in columns} | {n: n for n in columns}
    if not len(names) or not all(name in found for name in names):
        return batch
    wanted = [found[name] for name in names]
    return batch if wanted == columns else batch[wanted]


def _is_table(inputs: Any) -> bool:
    tokens = is_tensor(inputs) and not inputs.is_floating_point()
    return len(getattr(inputs, "shape", ())) == 2 and not tokens


def items_among(inputs: Any) -> Any:
    """The inputs if they are images or texts. Nothing else becomes an item unasked."""
    if isinstance(inputs, Mapping):
        tensors = (inputs[key] for key in ITEM_KEYS if key in inputs)
        return next((each for each in map(items_among, tensors) if each is not None), None)
    shape = getattr(inputs, "shape", (0,))
    if len(shape) > 1:
        return inputs if _is_image(shape[1:], getattr(inputs, "dtype", None)) else None
    if not hasattr(inputs, "__iter__"):
        return None
    present = (each for each in islice(inputs, 100) if not isinstance(each, float | None))
    return inputs if _is_item(next(present, None)) else None


def _is_item(value: Any) -> bool:
    if isinstance(value, str | os.PathLike):
        # A file that is no image is no text either, and an image's address is not opened.
        named_as_image = bool(re.search(SUFFIXES, os.fspath(value)))
        is_file = os.path.isfile(value)  # noqa: PTH113 (Path raises for a long text)
        return named_as_image if is_file else isinstance(value, str) and not named_as_image
    return is_loaded(value, "PIL.Image", "Image") or _is_image(
        getattr(value, "shape", ()), getattr(value, "dtype", None)
    )


def _is_image(shape: tuple[int, ...], dtype: Any) -> bool:
    """Without channels it must be square or of bytes, or a sequence would pass for one."""
    if len(shape) == 2:
        return min(shape) >= MIN_IMAGE_SIDE and (
            shape[0] == shape[1] or str(dtype).endswith("uint8")
        )
    return len(shape) == 3 and any(
        channels in CHANNELS and min(sides) >= MIN_IMAGE_SIDE
        for channels, *sides in (shape, shape[::-1])
    )
