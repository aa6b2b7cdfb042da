"""The parts of an image: a grid of patches, which can come from the same place in a case."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bordercase.base.arrays import Array, members_of
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.io.images import Brightness, channels_last, image_of, picture_of, pixels_of
from bordercase.reasons.columns import as_array, columns_of, like, like_column, with_columns
from bordercase.reasons.layout import Layout
from bordercase.reasons.parts import (
    Choices,
    Constraints,
    Donors,
    Edits,
    ItemParts,
    distances_by_likeness,
)
from bordercase.rows.items import Item
from bordercase.rows.predictions import Predictions

# Patches along a side. More show finer reasons, and take more calls. None is under 2 pixels wide.
GRID, LEAST_SIDE = 7, 2
# The cases whose patches are tried. More find smaller changes, and take more calls.
DONOR_CASES = 4
# An image of more pixels than this is likely for a slow model, and so by default gets fewer calls,
# and a page asks about fewer rows.
LARGE_PIXELS, LARGE_CALLS, LARGE_SAMPLE = 100 * 100, 700, 3
BYTES = Brightness(np.array([0.0]), np.array([255.0]))
# The key in a PIL image's `info` that holds the path of the file that it is a changed copy of.
SOURCE = "bordercase_source"
MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class PatchParts(ItemParts):
    """`layout` says where the inputs have the images, and `brightness` what their values mean."""

    noun, plural = "patch", "patches"
    max_calls = 2000
    sampled_rows = 6

    def __init__(
        self,
        cases: Predictions,
        layout: Layout,
        constraints: Constraints,
        batch: Any,
        brightness: Brightness | None,
    ) -> None:
        self.cases, self.layout, self.fixed = cases, layout, set(constraints.fixed)
        self.brightness = brightness or BYTES
        self.case_pixels = lru_cache(maxsize=2 * DONOR_CASES)(self._case_pixels)
        self.opened = lru_cache(maxsize=2)(lambda path: pixels_of(path, os.fspath(path)))
        *sides, self.channels = self._pixels(self._images(batch)[0]).shape
        self.grid = max(1, min(GRID, min(sides) // LEAST_SIDE))
        if sides[0] * sides[1] > LARGE_PIXELS:
            self.max_calls, self.sampled_rows = LARGE_CALLS, LARGE_SAMPLE
        self.shared_names = [
            f"row {down}, column {across}"
            for down, across in product(range(1, self.grid + 1), repeat=2)
        ]

    def distances(self, batch: Any, rows: Predictions) -> Array:
        return distances_by_likeness(rows, self.cases, "images")

    def choices(self, batch: Any, donors: Donors) -> Choices:
        has_image = np.array([each is not None for each in self.cases.items.images])  # type: ignore[union-attr]
        cases = np.where(has_image[donors.cases], donors.cases, np.nan)
        borrowed = np.repeat(cases[:, None, :], len(self.shared_names), axis=1)
        is_fixed = np.array([name in self.fixed for name in self.shared_names])
        allowed = np.where(is_fixed[:, None], np.nan, borrowed)
        sizes = np.ones(borrowed.shape[:2])
        return Choices.whole(borrowed, allowed, allowed[:, :, :DONOR_CASES], sizes, 0 * sizes)

    def write(self, batch: Any, edits: Edits) -> Any:
        [column] = columns_of(batch, [self.layout.images])
        images = self._images(batch)
        if isinstance(images, np.ndarray):
            self._paste(channels_last(stack := images.copy(), leading=1), edits)
            flat = self.layout.flat_shape
            changed = like(stack.reshape(len(stack), -1) if flat else stack, column)
        else:
            by_row = dict(edits.by_row())
            objects = [self._edited(image, by_row.get(row)) for row, image in enumerate(images)]
            changed = like_column(objects, column)
        return with_columns(batch, {self.layout.images: changed})

    def described(self, batch: Any, edits: Edits) -> list[dict[str, Any]]:
        names, cases = self.shared_names, map(self.cases.id_at, edits.values.astype(int).tolist())
        pairs = zip(edits.parts.tolist(), cases, strict=True)
        return [{"part": names[part], "from": None, "to": f"case {case}"} for part, case in pairs]

    def item(self, batch: Any, into: Item) -> Item:
        pixels = self._pixels(self._images(batch)[0])
        return replace(into, image=picture_of(pixels, 0, self.brightness))

    def extent(self, batch: Any) -> tuple[int, int]:
        sizes = (self._pixels(image).size for image in self._images(batch))
        return len(self.shared_names), 4 * max(sizes)  # as the model's 32-bit floats

    def _images(self, batch: Any) -> Any:
        """One array for images of one shape in one array, and else a list."""
        column = self.layout.images_in(batch)
        return as_array(column) if len(getattr(column, "shape", ())) > 1 else list(column)

    def _pixels(self, image: Any) -> Array:
        """Height x width x channels. Of an array, it is a view."""
        if image is None:
            raise InputError("An image of the inputs is missing. Fill it in or drop the row.")
        return self.opened(image) if _is_path(image) else pixels_of(image, 0)

    def _edited(self, image: Any, edits: Edits | None) -> Any:
        """Even an unchanged file is opened, since a model takes paths or images, not both."""
        if edits is None:
            return _like_image(self._pixels(image), image) if _is_path(image) else image
        pixels = self._pixels(image).copy()
        self._paste(pixels[None], edits._replace(rows=np.zeros_like(edits.rows)))
        return _like_image(pixels, image)

    def _paste(self, pixels: Array, edits: Edits) -> None:
        """Into images x height x width x channels, all the edits of one case and patch at once."""
        boxes = patch_boxes(self.grid, *pixels.shape[1:3])
        for key, members in members_of(edits.values.astype(int) * len(boxes) + edits.parts):
            case, part = divmod(key, len(boxes))
            borrowed = self.case_pixels(case, pixels.shape[1:], pixels.dtype)
            pixels[(edits.rows[members], *boxes[part])] = borrowed[boxes[part]]

    def _case_pixels(self, case: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """A case's image, stretched to this shape and in the inputs' own scale."""
        from PIL import Image

        height, width, channels = shape
        image = self.cases.row(case).item.image.image()  # type: ignore[union-attr]
        image = image.convert(MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.atleast_3d(np.asarray(image))
        if dtype == np.uint8:
            return pixels
        black, white = self.brightness
        values = black + pixels / np.float32(255) * (white - black)
        return np.asarray(values if dtype.kind == "f" else values.round(), dtype)


@contextmanager
def as_files(batch: Any, key: Any) -> Iterator[Any]:
    """For a model that opens its images itself: the batch with paths of temporary PNG files."""
    [column] = columns_of(batch, [key])
    with TemporaryDirectory(prefix="bordercase-") as folder:
        paths = []
        for row, image in enumerate(column):
            image.save(path := Path(folder) / f"{row}.png", compress_level=0)
            paths.append(str(path) if isinstance(image.info.get(SOURCE), str) else path)
        yield with_columns(batch, {key: like_column(paths, column)})


@lru_cache(maxsize=16)
def patch_boxes(grid: int, height: int, width: int) -> list[tuple[slice, slice]]:
    """Each patch's rows and columns of pixels."""
    downs, acrosses = (
        [slice(*ends) for ends in pairwise(side * line // grid for line in range(grid + 1))]
        for side in (height, width)
    )
    return list(product(downs, acrosses))


def _is_path(image: Any) -> bool:
    return isinstance(image, str | os.PathLike)


def _like_image(pixels: Array, original: Any) -> Any:
    if _is_path(original) or is_loaded(original, "PIL.Image", "Image"):
        image = image_of(pixels)
        if source := original if _is_path(original) else original.info.get(SOURCE):
            image.info[SOURCE] = source
        return image
    array = np.array(to_numpy(original))
    pixels_of(array, 0)[...] = pixels
    return like(array, original)
