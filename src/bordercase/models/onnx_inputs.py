"""A batch in the types and shapes that an ONNX model asks for."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.io.images import CHANNELS, image_of, pixels_of
from bordercase.schema.classes import plain
from bordercase.schema.column_names import find_column

TYPES = {"float": "float32", "double": "float64", "string": "object"}
# sklearn-onnx puts an underscore for each such character in a name, and before a leading digit.
NOT_IN_IDENTIFIER = re.compile(r"[^\w+]|^(?=[0-9])")


class InputSpec(NamedTuple):
    """One input of a model. None stands for a size that it leaves open."""

    name: str
    dtype: np.dtype[Any]
    rows: int | None
    shape: tuple[int | None, ...]  # of one row
    column: str | None = None  # that it is given, if the user has named one

    @staticmethod
    def of(declared: Any) -> "InputSpec":
        kind = declared.type.removeprefix("tensor(").removesuffix(")")
        sizes = [size if isinstance(size, int) and size > 0 else None for size in declared.shape]
        try:
            dtype = np.dtype(TYPES.get(kind, kind))
        except (TypeError, ValueError, SyntaxError):
            raise InputError(f"The model takes a {declared.type}, which no array is.") from None
        return InputSpec(declared.name, dtype, next(iter(sizes), None), tuple(sizes[1:]))

    @property
    def takes_text(self) -> bool:
        return self.dtype.kind == "O"

    @property
    def width(self) -> int | None:
        """The number of columns, if it takes a table and states that."""
        return self.shape[0] if len(self.shape) == 1 else None

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] in CHANNELS and self.shape[2] not in CHANNELS

    def column_among(self, columns: Sequence[Any]) -> Any:
        """The column of its name, as that is or as sklearn-onnx spells it."""
        spelt = {NOT_IN_IDENTIFIER.sub("_", str(name)): name for name in columns}
        spelt |= {str(name): name for name in columns}
        return spelt.get(find_column(self.column or self.name, list(spelt)) or "")


class PixelScaling(NamedTuple):
    """How pixels from 0 to 255 become a model's input: (pixel / 255 * white - mean) / std."""

    white: float = 1
    mean: Sequence[float] = (0,)
    std: Sequence[float] = (1,)

    @staticmethod
    def of(white: str | None, mean: str | None, std: str | None) -> "PixelScaling | None":
        """From numbers with commas between them; None if none is given."""
        if not (white or mean or std):
            return None
        try:
            [top], means, stds = (
                [float(number) for number in text.split(",")]
                for text in (white or "1", mean or "0", std or "1")
            )
            if np.isfinite([top, *means, *stds]).all() and min(top, *stds) > 0:
                return PixelScaling(top, means, stds)
        except ValueError:
            pass
        raise InputError("--white, --mean and --std take numbers; the first and last above 0.")

    def scaled(self, images: Array, spec: InputSpec) -> Array:
        axis = 1 if spec.channels_first else -1
        channels = images.shape[axis] if images.ndim == 4 else 1
        if {len(self.mean), len(self.std)} - {1, channels}:
            raise InputError(f"--mean and --std take one number, or one a channel: {channels}.")
        shape = (-1, 1, 1) if spec.channels_first else (-1,)
        mean, std = (np.reshape(each, shape).astype(np.float32) for each in (self.mean, self.std))
        return np.asarray((images.astype(np.float32) / (255 / self.white) - mean) / std)


def input_feed(
    batch: Any, specs: Sequence[InputSpec], pixels: PixelScaling | None
) -> dict[str, Array]:
    """Each input from the column of its name; a model's only input from the whole batch."""
    columns = list(batch if isinstance(batch, Mapping) else getattr(batch, "columns", ()))
    found = {spec.name: spec.column_among(columns) for spec in specs}
    # A lone input is usually called X, and so may be one of the columns that it takes.
    takes_all = len(specs) == 1 and len(columns) == specs[0].width and hasattr(batch, "columns")
    if None not in found.values() and not (takes_all and len(columns) > 1):
        return {spec.name: _converted(batch[found[spec.name]], spec, pixels) for spec in specs}
    if len(specs) > 1 or isinstance(batch, Mapping):
        absent = [name for name, column in found.items() if column is None]
        raise InputError(f"The model takes its inputs by name, and no column is {listed(absent)}.")
    return {specs[0].name: _converted(batch, specs[0], pixels)}


def _converted(values: Any, spec: InputSpec, pixels: PixelScaling | None) -> Array:
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    if spec.takes_text:
        cells = np.asarray(values, object)
        texts = [_as_text(cell) for cell in cells.flat]
        return _reshaped(np.array(texts, object).reshape(cells.shape), spec)
    first: Any = next(iter(values)) if len(getattr(values, "shape", (0,))) == 1 else None
    is_file = isinstance(first, str) and os.path.isfile(first)  # noqa: PTH113 (Path raises if long)
    if is_file or isinstance(first, os.PathLike) or is_loaded(first, "PIL.Image", "Image"):
        values, pixels = _read_images(values, spec), pixels or PixelScaling()
    try:
        array = np.asarray(
            values.to_list() if np.ndim(first) and hasattr(values, "to_list") else values
        )
        array = _reshaped(array if array.dtype.kind in "biuf" else array.astype(float), spec)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"The model's input {spec.name!r} takes numbers: {error}.") from None
    if spec.dtype.kind == "f":
        array = array if pixels is None else pixels.scaled(array, spec)
        return array.astype(spec.dtype, copy=False)
    with np.errstate(invalid="ignore"):
        whole = array.astype(spec.dtype, copy=False)
    if not np.array_equal(whole, array):
        raise InputError(f"The model's input {spec.name!r} takes {spec.dtype}, which not all are.")
    return whole


def _as_text(cell: Any) -> str:
    """A gap is empty. One gap makes a column of codes a column of floats, so 7.0 is "7"."""
    value = plain(cell)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def _reshaped(array: Array, spec: InputSpec) -> Array:
    """Axes of length 1 come and go, channels move, and rows are flattened or folded."""

    def fits(shape: tuple[int, ...]) -> bool:
        return len(shape) == len(spec.shape) and all(
            wanted in (None, size) for wanted, size in zip(spec.shape, shape, strict=True)
        )

    forms = [array, array[..., None], array[:, None]]
    if array.ndim == 4:
        forms += [np.moveaxis(array, 3, 1), np.moveaxis(array, 1, 3)]
    if array.ndim > 1:
        forms += [array.squeeze(axis) for axis in (1, -1) if array.shape[axis] == 1]
    if len(spec.shape) == 1:
        forms.append(array.reshape(len(array), -1))
    sizes = [size or 0 for size in spec.shape]
    if array.ndim == 2 and array.shape[1] == math.prod(sizes):
        forms.append(array.reshape(len(array), *sizes))
    found = next((form for form in forms if fits(form.shape[1:])), None)
    if found is None and spec.shape:
        wanted = " x ".join(str(size or "any") for size in spec.shape)
        given = " x ".join(map(str, array.shape[1:])) or "1"
        raise InputError(
            f"The model's input {spec.name!r} takes {wanted} values a row, but these have {given}."
        )
    return array if found is None else found


def _read_images(sources: Any, spec: InputSpec) -> Array:
    """Image files as bytes, with the channels and the size that the model states."""
    from PIL import Image

    sizes = spec.shape[1:] + spec.shape[:1] if spec.channels_first else spec.shape
    height, width, channels = (*sizes, 1)[:3] if len(sizes) > 1 else (None, None, None)
    images = []
    for source in sources:
        if source is None:
            raise InputError("An image's path is missing. Fill it in or drop the row.")
        pixels = pixels_of(source, str(source))
        if pixels.dtype != np.uint8:
            raise InputError(f"The image {source} has over 8 bits. Pass an array of its pixels.")
        image = image_of(pixels)
        image = image.convert({1: "L", 3: "RGB", 4: "RGBA"}.get(channels or 0, image.mode))
        size = (width or image.width, height or image.height)
        images.append(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    if len({image.shape for image in images}) > 1:
        raise InputError("The images differ in size, and the model states none. Make them alike.")
    return np.stack(images)
