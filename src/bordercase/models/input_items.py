"""Which of a model's inputs are images or texts. Nothing else becomes an item unasked."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded
from bordercase.io.images import CHANNELS, SUFFIXES
from bordercase.schema.column_names import require_columns
from bordercase.schema.options import as_names

# The shortest side of an array that is taken for an image.
LEAST_SIDE = 4
# What a batch that is a dict calls its images or texts.
ITEM_KEYS = ("image", "images", "img", "pixel_values", "text", "texts")


def items_among(inputs: Any) -> Any:
    """The inputs if they are images or texts, and else None."""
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


def shown_fields(inputs: Any, show: Any) -> dict[str, Any]:
    if not hasattr(inputs, "columns"):
        raise InputError("show names columns of the inputs, which must then be a data frame.")
    columns = {str(name): name for name in inputs.columns}
    names = list(columns) if show is True else require_columns(as_names(show), list(columns))
    return {name: inputs[columns[name]] for name in names}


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
        return min(shape) >= LEAST_SIDE and (shape[0] == shape[1] or str(dtype).endswith("uint8"))
    return len(shape) == 3 and any(
        channels in CHANNELS and min(sides) >= LEAST_SIDE
        for channels, *sides in (shape, shape[::-1])
    )
