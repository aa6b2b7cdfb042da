"""Any image (an array, a PIL image, a file) as a small PNG of its pixels and nothing else."""

import io
import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import to_numpy

if TYPE_CHECKING:
    from PIL import Image

# The longest side that is kept. Larger shows more detail, and discloses more of it.
THUMBNAIL = 256
MAX_PIXELS = 80_000_000
FILE_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF")
SUFFIXES = r"(?i)\.(png|jpe?g|jfif|webp|gif|bmp|tiff?|p[pgb]m|avif|hei[cf]|jp2|jxl|dcm|svg)$"
CHANNELS = (1, 3, 4)
# A set's brightness is judged by at most so many images, and no more once they have so many values.
SAMPLE_IMAGES, SAMPLE_VALUES = 256, 4_000_000
# Black and white after the normalisation that most pretrained image models expect.
IMAGENET = (np.array([[0.0], [1.0]]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
# How far resampling or noise may take a value beyond black or white.
OVERSHOOT = 0.1
# A user's data set may read through one open file, so its images are fetched one at a time.
_FETCHING = threading.Lock()


@dataclass(frozen=True)
class Picture:
    """An image as PNG bytes, at most 256 pixels a side.

    Attributes:
        png: The bytes of the PNG file.
        width: In pixels.
        height: In pixels.
    """

    png: bytes = field(repr=False)
    width: int
    height: int

    def image(self) -> "Image.Image":
        """The picture as a PIL image."""
        from PIL import Image

        try:
            return Image.open(io.BytesIO(self.png), formats=["PNG"]).copy()
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(f"An image in the tree is damaged: {error}.") from None

    def _repr_png_(self) -> bytes:
        return self.png


class Brightness(NamedTuple):
    """The values of black and of white: one for each channel, or one for all.

    They are decided once, for all the images of a set.
    """

    black: Array
    white: Array

    @staticmethod
    def of(images: Sequence[Array]) -> "Brightness":
        """For images of height x width x channels. 0..1, 0..255 and -1..1 are kept as they are."""
        alike = len({image.shape[2] for image in images}) == 1
        ends = np.array([_ends(image, image.shape[2] if alike else 1) for image in images])
        lows, highs = np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])
        lows, highs = np.nan_to_num(lows), np.nan_to_num(highs)
        low, high = lows.min(), highs.max()
        if len(lows) == 3 and low < -OVERSHOOT:
            inward = (np.array([lows, highs]) - IMAGENET) * [[1], [-1]]
            if abs(inward.min()) < 0.005:  # within its bounds, and reaching one of them
                return Brightness(*IMAGENET)
        if low >= -1 - OVERSHOOT and high <= 1 + OVERSHOOT:
            low, high = (0 if low >= -OVERSHOOT else -1), 1
        elif low >= 0 and 64 <= high <= 255:  # below 64 it is a shorter scale, such as 0..16
            low, high = 0, 255
        elif low < 0 and np.ptp(lows) > 0 and np.ptp(highs) > 0 and (highs > lows).all():
            return Brightness(lows, highs)  # each channel was normalised by itself
        return Brightness(np.array([low]), np.array([high]))

    def unusual(self) -> tuple[tuple[float, ...], ...] | None:
        """As plain numbers; or None for 0..1 and 0..255, which nearly any image shows by itself."""
        ends = tuple(tuple(map(float, each)) for each in self)
        return None if ends in (((0,), (1,)), ((0,), (255,))) else ends

    def or_known(self, known: tuple[tuple[float, ...], ...]) -> "Brightness":
        """The `known` ends of the same model's other images, unless these reach far beyond."""
        other = Brightness(*map(np.array, known))
        return self if np.abs(self).max() > 4 * np.abs(other).max() else other

    def as_bytes(self, pixels: Array) -> Array:
        black, white = self
        if len(black) != pixels.shape[-1]:
            black, white = black.min(), white.max()
        shares = (pixels.astype(np.float32) - black) / np.where(white > black, white - black, 1)
        return np.asarray(np.round(np.nan_to_num(shares).clip(0, 1) * 255), np.uint8)


def _ends(image: Array, channels: int) -> tuple[Array, Array]:
    """Each channel's least and greatest finite value."""
    values = np.moveaxis(image, 2, 0).astype(np.float32, order="C").reshape(channels, -1)
    values[np.isinf(values)] = np.nan
    return np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)


def picture_of(source: Any, row: object, brightness: Brightness | None = None) -> Picture:
    """The picture of one row's image. `row` names it if the image cannot be read."""
    if isinstance(source, Picture):
        return source
    image = image_of(thumbnail_pixels(source, row, brightness))
    image.save(buffer := io.BytesIO(), "PNG")
    return Picture(buffer.getvalue(), *image.size)


def thumbnail_pixels(source: Any, row: object, brightness: Brightness | None) -> Array:
    """The pixels of a row's picture: bytes of height x width x channels."""
    from PIL import Image

    pixels = pixels_of(source.image() if isinstance(source, Picture) else source, row, THUMBNAIL)
    if pixels.dtype != np.uint8:
        pixels = (brightness or Brightness.of([pixels])).as_bytes(pixels)
    if max(pixels.shape[:2]) <= THUMBNAIL:
        return pixels
    image = image_of(pixels)
    image.thumbnail((THUMBNAIL, THUMBNAIL), Image.Resampling.LANCZOS)
    return np.atleast_3d(np.asarray(image))


def image_of(pixels: Array) -> "Image.Image":
    """From bytes of height x width x channels."""
    from PIL import Image

    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def brightness_of(images: Array) -> Brightness | None:
    """That of a sample of the images that are numbers other than bytes, if there are any."""
    if images.dtype == np.uint8:
        return None
    sample, size = [], 0
    for position in np.random.default_rng(0).choice(
        len(images), min(len(images), SAMPLE_IMAGES), replace=False
    ):
        source = images[position]
        if size < SAMPLE_VALUES and (callable(source) or hasattr(source, "shape")):
            with suppress(InputError):  # it is reported if its row is ever shown
                sample.append(pixels_of(source, position))
                size += sample[-1].size
    sample = [pixels for pixels in sample if pixels.dtype != np.uint8]
    return Brightness.of(sample) if sample else None


def pixels_of(source: Any, row: object, side: int | None = None) -> Array:
    """Height x width x channels, from a file, a PIL image, an array, or a function that gives one.

    With `side`, a JPEG file may come smaller, but no smaller than that.
    """
    from PIL import Image, UnidentifiedImageError

    if callable(source):
        with _FETCHING:
            source = source()
    source = to_numpy(source)
    is_file = isinstance(source, str | os.PathLike)
    try:
        if is_file:
            with warnings.catch_warnings():
                warnings.simplefilter("error", Image.DecompressionBombWarning)
                with Image.open(source, formats=FILE_FORMATS) as opened:
                    opened.draft(None, (side, side) if side else None)
                    pixels = _upright_pixels(opened)
        else:
            pixels = _upright_pixels(source) if isinstance(source, Image.Image) else source
        return channels_last(np.asarray(pixels))
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        problem = f"it has more than {MAX_PIXELS:,} pixels. Scale it down"
    except UnidentifiedImageError:
        problem = f"it is not an image in any of the formats {', '.join(FILE_FORMATS)}"
    except (OSError, ValueError, TypeError, SyntaxError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    named = f" {os.fspath(source)!r}" if is_file else ""
    raise InputError(f"The image{named} of row {row!r} cannot be read: {problem}.")


def _upright_pixels(image: "Image.Image") -> Array:
    from PIL import Image, ImageOps

    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image = ImageOps.exif_transpose(image)
    if image.mode not in ("L", "RGB", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.asarray(image)


def channels_last(pixels: Array, leading: int = 0) -> Array:
    """One image as height x width x channels, or as many as the `leading` axes hold."""
    shape = pixels.shape[leading:]
    if len(shape) == 3 and shape[2] not in CHANNELS and shape[0] in CHANNELS:
        pixels, shape = np.moveaxis(pixels, -3, -1), (*shape[1:], shape[0])
    if not pixels.size or not (len(shape) == 2 or shape[2:] in [(1,), (3,), (4,)]):
        raise ValueError(f"its shape {shape} is not height x width with 1, 3 or 4 channels")
    if pixels.dtype.kind not in "biuf":
        raise ValueError("its pixels are not numbers")
    return pixels[..., None] if len(shape) == 2 else pixels
