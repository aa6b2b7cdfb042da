"""An image as a point: its edges, its light and dark, and its colours, each on a coarse grid."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from bordercase.base.arrays import Array, Floats
from bordercase.base.errors import InputError
from bordercase.base.threads import in_parallel
from bordercase.io.images import THUMBNAIL, Brightness, channels_last, thumbnail_pixels
from bordercase.kernels.compile import kernel
from bordercase.kernels.distance import at_unit_length

# Every image is first stretched to a square of this side.
SIDE = 28
# The side of each part's grid. A finer one tells more shapes apart, and forgives less of a shift.
EDGE_CELLS, SHADE_CELLS, COLOUR_CELLS = 7, 12, 4
DIRECTIONS = 8
IMAGE_WIDTH = DIRECTIONS * EDGE_CELLS**2 + SHADE_CELLS**2 + 2 * COLOUR_CELLS**2
# What shades and colours count for, beside edges that have length 1.
SHADE_WEIGHT, COLOUR_WEIGHT = 1.4, 2.5
# The share of their mean that is taken out of an image's edges. With none, an even texture is a
# little like every photo, and such blurs become the cases. With all, textures count for nothing.
CENTRING = 0.65
# Edges fainter than this in all are rounding, and are not brought to length 1.
FAINTEST = 0.05
# The pixel values that are described at once. More takes more memory, and less more calls.
BLOCK_VALUES = 200_000
# The shares of red and of blue in how light a colour looks. Green has the rest.
RED_LUMA, BLUE_LUMA = 0.299, 0.114


def describe_images(images: Array, brightness: Brightness | None) -> Floats:
    """A point of length 1 for each image, or zeros if it is missing or cannot be read.

    An image is described as a tree would store it, so a case has the same point as its row.
    """
    points = np.zeros((len(images), IMAGE_WIDTH), np.float32)
    step = max(1, BLOCK_VALUES // max(np.prod(images.shape[1:], dtype=int), 3 * SIDE**2))

    def describe(start: int) -> None:
        found, squares = _squares(images[start : start + step], brightness)
        if found:
            points[start + np.array(found)] = _describe(squares)

    list(in_parallel(describe, range(0, len(images), step)))
    return points


def _squares(images: Array, brightness: Brightness | None) -> tuple[list[int], Floats]:
    """Which of the images can be read, and those as images x channels x SIDE x SIDE."""
    if images.ndim > 1 and max(images.shape[1:]) <= THUMBNAIL:
        with suppress(ValueError):  # they are small and of one shape, so all go at once
            pixels = channels_last(images, leading=1)
            if pixels.dtype != np.uint8:
                pixels = (brightness or Brightness.of(list(pixels))).as_bytes(pixels)
            return list(range(len(images))), _square(pixels)
    squares = {}
    for at, image in enumerate(images):
        with suppress(InputError):  # it is reported if its row is ever shown
            squares[at] = _square(thumbnail_pixels(image, at, brightness)[None])[0]
    return list(squares), np.array(np.broadcast_arrays(*squares.values()))


def _square(pixels: Array) -> Floats:
    """Values from -0.5 to 0.5. What is transparent becomes 0, a grey on which any ink shows."""
    planes: Array = np.moveaxis(pixels, 3, 1).astype(np.float32, order="C") / 255
    colours = planes[:, :3] - np.float32(0.5)
    return _resized(colours * planes[:, 3:] if planes.shape[1] == 4 else colours, SIDE)


def _describe(squares: Floats) -> Floats:
    count, shades = len(squares), squares[:, 0]
    colours = np.zeros((count, 2, COLOUR_CELLS, COLOUR_CELLS), np.float32)
    if squares.shape[1] == 3:  # as differences, so that grey gives exactly what one channel does
        red, green, blue = np.moveaxis(squares, 1, 0)
        shades = green + RED_LUMA * (red - green) + BLUE_LUMA * (blue - green)
        colours = _resized(np.stack([red - green, (red + green) / 2 - blue], axis=1), COLOUR_CELLS)
    gradients = np.zeros((count, DIRECTIONS, SIDE, SIDE), np.float32)
    _bin_gradients(np.ascontiguousarray(shades), gradients)
    # A power below 1 keeps one strong outline from drowning the finer edges.
    edges = _resized(gradients, EDGE_CELLS).reshape(count, -1)
    edges = np.sqrt(edges * np.sqrt(edges))
    edges -= CENTRING * edges.mean(axis=1, keepdims=True)
    parts = (
        edges / np.maximum(np.linalg.norm(edges, axis=1, keepdims=True), FAINTEST),
        _resized(shades, SHADE_CELLS) * (SHADE_WEIGHT / SHADE_CELLS),
        colours * (COLOUR_WEIGHT / COLOUR_CELLS),
    )
    return at_unit_length(np.hstack([part.reshape(count, -1) for part in parts]))


@kernel
def _bin_gradients(shades: Floats, out: Floats) -> None:
    """Each pixel's gradient is the sum of one step along an axis and one along a diagonal."""
    for n in range(len(shades)):
        for y in range(SIDE):
            for x in range(SIDE):
                across = shades[n, y, min(x + 1, SIDE - 1)] - shades[n, y, max(x - 1, 0)]
                down = shades[n, min(y + 1, SIDE - 1), x] - shades[n, max(y - 1, 0), x]
                axis = int(across < 0) if abs(across) > abs(down) else 2 + int(down < 0)
                diagonal = 4 + 2 * int(across < 0) + int(down < 0)
                out[n, axis, y, x] = abs(abs(across) - abs(down))
                out[n, diagonal, y, x] = min(abs(across), abs(down)) * 2**0.5


def _resized(planes: Floats, side: int) -> Floats:
    """The last two axes brought to `side`. A plane's result does not depend on the others."""
    height, width = planes.shape[-2:]
    return _bilinear(height, side) @ planes @ _bilinear(width, side).T


@lru_cache(maxsize=1024)
def _bilinear(before: int, after: int) -> Floats:
    """The weights of `before` pixels in each of `after`. Shrinking averages all that it covers."""
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    weights = 1 - np.abs(np.arange(before) - centres[:, None]) / max(1, before / after)
    weights = weights.clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
