"""Any image (an array, a PIL image, a file) as a small PNG of its pixels and nothing else."""

import io
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import to_numpy
from bordercase.io.brightness import Brightness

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


@dataclass(frozen=True)
class Picture:
    """An image as PNG bytes, at most 256 pixels a side."""

    png: bytes = field(repr=False)
    width: int
    height: int

    def image(self) -> "Image.Image":
        from PIL import Image

        try:
            return Image.open(io.BytesIO(self.png), formats=["PNG"]).copy()
        except (OSError, ValueError, SyntaxError) as error:
            raise InputError(f"An image in the tree is damaged: {error}.") from None

    def _repr_png_(self) -> bytes:
        return self.png


def picture_of(source: Any, row: object, brightness: Brightness | None = None) -> Picture:
    """The picture of one row's image. `row` names it if the image cannot be read."""
    from PIL import Image

    if isinstance(source, Picture):
        return source
    pixels = pixels_of(source, row, THUMBNAIL)
    if pixels.dtype != np.uint8:
        pixels = (brightness or Brightness.of([pixels])).as_bytes(pixels)
    image = image_of(pixels)
    image.thumbnail((THUMBNAIL, THUMBNAIL), Image.Resampling.LANCZOS)
    image.save(buffer := io.BytesIO(), "PNG")
    return Picture(buffer.getvalue(), *image.size)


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

    source = to_numpy(source() if callable(source) else source)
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
        return _channels_last(np.asarray(pixels))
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


def _channels_last(pixels: Array) -> Array:
    if pixels.ndim == 3 and pixels.shape[2] not in CHANNELS and pixels.shape[0] in CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in [(1,), (3,), (4,)]):
        raise ValueError(f"its shape {pixels.shape} is not height x width with 1, 3 or 4 channels")
    if pixels.dtype.kind not in "biuf":
        raise ValueError("its pixels are not numbers")
    return np.atleast_3d(pixels)
